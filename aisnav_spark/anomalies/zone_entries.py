"""The kind `zone_entry`: a vessel in a zone that has `alert`, or above the `max_speed_kn` of a zone."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from aisnav_spark.anomalies.explanations import Explanation, describe_place, format_duration
from aisnav_spark.anomalies.fixes import Fixes
from aisnav_spark.anomalies.kinds import ZONE_ENTRY, compute_score
from aisnav_spark.anomalies.spans import (
    ENTRY,
    SPEEDING,
    build_anomaly_row,
    build_steps,
    concatenate_spans,
    index_vessels,
    list_span_rows,
    merge_spans,
)
from aisnav_spark.config import Sails
from aisnav_spark.core.arrow import build_table, get_array
from aisnav_spark.core.timestamps import DAY_US
from aisnav_spark.lake.schemas import ANOMALIES, ANOMALY_SPANS
from aisnav_spark.traffic.zone import Zone
from aisnav_spark.traffic.zone_contacts import find_contacts
from aisnav_spark.traffic.zone_index import ZoneIndex
from aisnav_spark.traffic.zone_steps import Steps

_MIN_INTERPOLATED_STEP_S = 600  # a vessel may have sailed round a zone in a longer step, so the sentence mentions it
_MIN_STATED_DURATION_S = 60
_MODEST_STAY_S = 3600  # adds 1 to the size of an entry, which starts at 1
_MODEST_EXCESS_KN = 10  # has size 1, so that a fast ferry's every trip does not outrank a casualty
_MAX_SIZE = 6  # so that a vessel moored in a zone for weeks does not outrank every casualty


class AlertZones:
    """The zones that have `alert` or `max_speed_kn`, indexed."""

    def __init__(self, zones: Sequence[Zone] = ()) -> None:
        self.zones_by_id = {zone.zone_id: zone for zone in zones if zone.alert or zone.max_speed_kn}
        alert_zones = [zone for zone in zones if zone.alert]
        self._alert_index = ZoneIndex(alert_zones) if alert_zones else None
        zones_by_limit = defaultdict(list)
        for zone in zones:
            if zone.max_speed_kn:
                zones_by_limit[zone.max_speed_kn].append(zone)
        self._indexes_by_limit = {limit_kn: ZoneIndex(group) for limit_kn, group in zones_by_limit.items()}

    def __len__(self) -> int:
        return len(self.zones_by_id)

    def find_spans(self, steps: Steps, day: int | None = None) -> pa.Table:
        """Return rows of `ANOMALY_SPANS` for the contacts of `steps` with the zones.

        A step passes a limit if both its fixes do. So one wrong speed does not, nor a vessel that slows down in time.
        """
        tables = []
        if self._alert_index and len(steps.start):
            tables.append(_convert_contacts(find_contacts(steps, self._alert_index, day), ENTRY))
        for limit_kn, index in self._indexes_by_limit.items():
            is_fast = (np.minimum(steps.start_speed_kn, steps.end_speed_kn) > limit_kn) & (
                steps.end_us > steps.start_us
            )
            if is_fast.any():
                contacts = find_contacts(steps.select_steps(is_fast), index, day)
                tables.append(_convert_contacts(contacts.filter(contacts["entry_time"].is_valid()), SPEEDING))
        return merge_spans(concatenate_spans(tables))

    def find_day_spans(self, day: int, fixes: Fixes, settings: Sails) -> pa.Table:
        """Return the spans of the steps that end on day number `day`. `fixes` include the lookback before it."""
        return self.find_spans(build_steps(fixes, get_array(fixes.table, "time") // DAY_US == day, settings), day)

    def build_events(self, spans: pa.Table, vessels: pa.Table) -> pa.Table:
        """Return a row of `ANOMALIES` for each of the merged `spans` that touches its zone, if that still exists."""
        span_rows = list_span_rows(spans.filter(spans["first_time"].is_valid()))
        vessels_by_id = index_vessels(vessels, (span["vessel_id"] for span in span_rows))
        rows = []
        for span in span_rows:
            if zone := self.zones_by_id.get(span["subject_id"]):
                sentence, size = (_explain_entry if span["rule"] == ENTRY else _explain_speeding)(span, zone)
                score = compute_score(
                    ZONE_ENTRY, min(size, _MAX_SIZE), length_m=vessels_by_id[span["vessel_id"]]["length_m"] or math.nan
                )
                rows.append(build_anomaly_row(span, ZONE_ENTRY, score, sentence))
        return pa.Table.from_pylist(rows, ANOMALIES)


def _convert_contacts(contacts: pa.Table, rule: str) -> pa.Table:
    """Only an entry's span includes the zone's margin, so that leaving by less does not end it."""
    start_column, end_column = ("start_time", "end_time") if rule == ENTRY else ("entry_time", "exit_time")
    columns = {
        **{name: contacts[name] for name in ("vessel_id", "lon", "lat", "day")},
        "subject_id": contacts["zone_id"],
        "rule": rule,
        "start_time": contacts[start_column],
        "end_time": contacts[end_column],
        "first_time": contacts["entry_time"],
        "last_time": contacts["exit_time"],
        "step_s": contacts["entry_step_s"],
        "speed_kn": contacts["peak_speed_kn"],
    }
    return build_table(ANOMALY_SPANS, columns)


def _describe_interpolation(span: Mapping[str, Any]) -> str:
    if span["step_s"] <= _MIN_INTERPOLATED_STEP_S:
        return ""
    return f", by the straight line between two fixes {format_duration(span['step_s'])} apart"


def _explain_entry(span: Mapping[str, Any], zone: Zone) -> Explanation:
    if zone.kind == "line":
        return Explanation(
            f'Crossed "{zone.name}" {describe_place(span["xyz"])}{_describe_interpolation(span)}', size=1
        )
    verb = "Entered" if span["first_time"] > span["start_time"] else "Appeared in"
    sentence = f'{verb} "{zone.name}" {describe_place(span["xyz"])}{_describe_interpolation(span)}'
    if span["duration_s"] >= _MIN_STATED_DURATION_S:
        sentence += f", and stayed {format_duration(span['duration_s'])}"
    return Explanation(sentence, size=1 + span["duration_s"] / _MODEST_STAY_S)


def _explain_speeding(span: Mapping[str, Any], zone: Zone) -> Explanation:
    limit_kn = zone.max_speed_kn
    assert limit_kn
    preposition = "across" if zone.kind == "line" else "in"
    return Explanation(
        f'Made up to {span["speed_kn"]:.1f} kn {preposition} "{zone.name}", where the limit is {limit_kn:g} kn, '
        f"starting {describe_place(span['xyz'])}{_describe_interpolation(span)}",
        size=(span["speed_kn"] - limit_kn) / _MODEST_EXCESS_KN,
    )
