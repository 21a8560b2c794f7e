"""A lake's status, read without Spark: as the dictionary that `status --json` prints, and as text."""

from collections import Counter
from collections.abc import Collection
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from aisnav_spark import config
from aisnav_spark.core.arrow import count_values
from aisnav_spark.lake.backend import Condition
from aisnav_spark.lake.damage import DamagedTableError, describe_damaged_tables
from aisnav_spark.lake.lake import Lake
from aisnav_spark.lake.schemas import LIVE_TABLES, TABLES
from aisnav_spark.lake.stages import (
    DENSITY_STAGE,
    LANES_STAGE,
    PATTERNS_STAGE,
    ROUTES_STAGE,
    SAILS_STAGE,
    DensityState,
    Drift,
    PatternsState,
    SailsState,
    find_stale_stages,
)
from aisnav_spark.queries.lane_shares import ALL_TYPES, LANE_SHARE_TABLES, compute_lane_shares
from aisnav_spark.sails.points import MIN_DISTANCE_M

type Status = dict[str, Any]

# The possible statuses of an input row. `files` has a column `rows_<status>` for each.
_ROW_STATUS_LABELS = {
    "kept": "kept",
    "duplicate": "duplicate",
    "rejected": "rejected",
    "outside": "outside the region",
    "other": "with no vessel position",
}
_RUN_COLUMNS = ("run", "command", "start_time", "end_time", "failure", "aisnav_version")
_DRIFT_LABELS = {
    PATTERNS_STAGE.name: "of new traffic fits no pattern",
    ROUTES_STAGE.name: "of new legs follow no route",
    LANES_STAGE.name: "of new distance is on no lane",
}
_MAX_DRIFT_INCREASE = 0.15  # exceeds the random variation between days, except where traffic is very sparse
# A table is necessarily empty if its source is, and then needs no explanation.
_SOURCE_TABLES = {"sails": "positions", "ports": "positions", "legs": "ports", "routes": "legs", "lanes": "sails"}
_MAX_LISTED_REJECT_REASONS = 5
_MAX_LISTED_VESSEL_TYPES = 6
_LABEL_WIDTH = 9


def get_status(lake: Lake, overrides: config.FlatSettings) -> Status:
    """Return the status. `overrides` apply over the stored settings, and can make stages stale."""
    lake.require_results()
    settings = config.resolve_settings(lake.settings, overrides)
    try:
        return _read_status(lake, settings)
    except DamagedTableError:  # that table is now known to be damaged, and is not read again
        return _read_status(lake, settings)


def _read_status(lake: Lake, settings: config.Settings) -> Status:
    damaged = lake.list_damaged_tables()
    files = TABLES["files"].empty_table() if "files" in damaged else lake.collect_table("files")
    table_sizes = {name: lake.count_rows(name) for name in TABLES if name in lake.versions}
    days = [] if "positions" in damaged else list(lake.count_rows_by_day("positions"))
    runs = [_summarise_run(run) for run in lake.runs]
    drifts = _read_drifts(lake)
    has_lane_shares = "lanes" in table_sizes and damaged.keys().isdisjoint(LANE_SHARE_TABLES)
    return {
        "lake": lake.location,
        "last_run": runs[-1],
        "failures": [run for run in runs if run["failure"]],
        "days": [days[0], days[-1]] if days else [],
        "rows": {name: sum(files[f"rows_{name}"].to_pylist()) for name in ("read", *_ROW_STATUS_LABELS)},
        "reject_reasons": _count_reject_reasons(files),
        "drop_reasons": _count_drop_reasons(lake),
        "tables": table_sizes,
        "outlier_legs": 0 if "legs" in damaged else lake.count_rows("legs", [("is_outlier", "==", True)]),
        "legs_without_route": 0 if "legs" in damaged else lake.count_rows("legs", [("route_id", "==", None)]),
        "routed_distance_share": None if "legs" in damaged or "sails" in damaged else _compute_routed_share(lake),
        "lane_distance_shares": compute_lane_shares(lake) if has_lane_shares else {},
        "live": _read_live_status(lake, damaged),
        "damaged": damaged,
        "stale": find_stale_stages(lake, settings),
        "drift": {stage_name: drift.model_dump() for stage_name, drift in drifts.items()},
        "refit": any(drift.now > drift.at_fit + _MAX_DRIFT_INCREASE for drift in drifts.values()),
        "notes": [] if damaged else _explain_empty_tables(table_sizes, settings),
        "stages": lake.stage_states,
        "settings": settings.model_dump(mode="json"),
        "versions": lake.versions,
    }


def _read_live_status(lake: Lake, damaged_names: Collection[str]) -> Status:
    """Return the row count of each readable live table, and of each reject reason, the most frequent first."""
    names = [name for name in LIVE_TABLES if name not in damaged_names and lake.get_version(name) is not None]
    reject_counts = count_values(lake.scan_table("live_rejects", ["reason"]) if "live_rejects" in names else ())
    return {
        "tables": {name: lake.count_rows(name) for name in names},
        "reject_reasons": dict(reject_counts.most_common()),
    }


def _sum_distance_m(lake: Lake, table_name: str, *conditions: Condition) -> float:
    batches = lake.scan_table(table_name, ["distance_m"], conditions)
    return sum(pc.sum(batch["distance_m"], min_count=0).as_py() for batch in batches)


def _compute_routed_share(lake: Lake) -> float | None:
    """Return the share of the distance sailed that lies on legs with a route, or None if nothing sailed.

    Legs include the gaps between sails, so where they are longer in all, they are the total.
    """
    total_m = max(_sum_distance_m(lake, "sails"), _sum_distance_m(lake, "legs"))
    return round(_sum_distance_m(lake, "legs", ("route_id", "!=", None)) / total_m, 4) if total_m else None


def _summarise_run(run: dict[str, Any]) -> dict[str, Any]:
    return {name: run[name] for name in _RUN_COLUMNS} | {"skipped_files": dict(run["skipped_files"])}


def _read_drifts(lake: Lake) -> dict[str, Drift]:
    drifts = {
        PATTERNS_STAGE.name: PATTERNS_STAGE.read_state(lake).drift,
        ROUTES_STAGE.name: ROUTES_STAGE.read_state(lake).drift,
        LANES_STAGE.name: LANES_STAGE.read_state(lake).drift,
    }
    return {stage_name: drift for stage_name, drift in drifts.items() if drift is not None}


def _count_reject_reasons(files: pa.Table) -> dict[str, int]:
    """Return the number of rejected rows for each reason, the most frequent first."""
    counts = Counter[str]()
    for file_counts in files["reject_reasons"].to_pylist():
        counts += Counter(dict(file_counts))
    return dict(counts.most_common())


def _count_drop_reasons(lake: Lake) -> dict[str, int]:
    """Return the number of dropped positions for each reason that occurs, the most frequent first."""
    counts = count_values(lake.scan_table("dropped", ["reason"]))
    return dict(sorted(counts.items(), key=lambda item: (-item[1], item[0])))


def _explain_no_sails(settings: config.Settings) -> str:
    if settings.sails.method == "paper":
        return "No sails, so no patterns: the row counts after each filter show which one removed the last rows."
    scope = " among those that the select settings allow" if settings.select != config.Select() else ""
    return (
        f"No sails, so no patterns: no vessel{scope} moved {MIN_DISTANCE_M} m in "
        f"{settings.sails.min_points} reports (sails.min_points) at most {settings.sails.max_gap_s:g} s apart "
        "(sails.max_gap_s)."
    )


def _explain_empty_tables(table_sizes: dict[str, int], settings: config.Settings) -> list[str]:
    """Return the cause of each empty table whose source table is not empty too."""
    explanations = {
        "positions": "No positions: the files hold none" + (" inside region.bbox." if settings.region.bbox else "."),
        "sails": _explain_no_sails(settings),
        "ports": "No ports, so no legs or routes: vessels do not stop, or leave the area, at any one location often "
        "enough. Load more data, or give your own ports with ports.file.",
        "legs": "No legs, so no routes: no vessel's track goes from one port to another.",
        "routes": f"No routes: no two ports have {settings.routes.min_legs} similar legs (routes.min_legs).",
        "lanes": "No lanes: too few vessels follow any one line. Load more data with `aisnav run`.",
    }
    empty_tables = [name for name in explanations if table_sizes.get(name) == 0]
    return [explanations[name] for name in empty_tables if _SOURCE_TABLES.get(name) not in empty_tables]


def _format_count(count: int, noun: str) -> str:
    return f"{count:,} {noun}" if count == 1 else f"{count:,} {noun}s"


def _format_reject_reasons(counts: dict[str, int]) -> str:
    return ", ".join(f"{count:,} {reason}" for reason, count in list(counts.items())[:_MAX_LISTED_REJECT_REASONS])


def _describe_live_tables(live_status: Status) -> str:
    nouns = {"live_positions": "position", "live_anomalies": "event", "live_rejects": "reject"}
    counts = ", ".join(_format_count(live_status["tables"].get(name, 0), noun) for name, noun in nouns.items())
    return counts + (f": {_format_reject_reasons(reasons)}" if (reasons := live_status["reject_reasons"]) else "")


def _describe_input(status: Status) -> dict[str, str]:
    if "files" in status["damaged"]:
        return {}
    row_counts = status["rows"]
    table_sizes = status["tables"]
    breakdown = ", ".join(
        f"{row_counts[name]:,} {label}"
        for name, label in _ROW_STATUS_LABELS.items()
        if row_counts[name] or name == "kept"
    )
    files = _format_count(table_sizes["files"], "file")
    lines = {"Input": f"{files}, {_format_count(row_counts['read'], 'row')}: {breakdown}"}
    if status["reject_reasons"]:
        lines["Rejected"] = _format_reject_reasons(status["reject_reasons"])
    if status["days"]:
        first_day, last_day = status["days"]
        positions = _format_count(table_sizes["positions"], "position")
        vessels = _format_count(table_sizes["vessels"], "vessel")
        lines["Traffic"] = f"{positions}, {vessels}, {first_day} to {last_day}"
    return lines


def _describe_paper_filters(status: Status, point_counts: dict[str, int]) -> str:
    """List the rows that remain after each filter of `sails.method = paper`."""
    row_counts = status["rows"]
    valid_count = row_counts["read"] - row_counts["rejected"] - row_counts["other"]
    in_region_count = row_counts["kept"] + row_counts["duplicate"]
    sails = _format_count(status["tables"]["sails"], "sail")
    min_points = status["settings"]["sails"]["min_points"]
    steps = (
        f"{row_counts['read']:,} rows read",
        f"{valid_count:,} valid",
        f"{in_region_count:,} in the region",
        f"{point_counts['selected']:,} distinct",
        f"{point_counts['with_heading']:,} with a heading",
        f"{point_counts['moving']:,} with a speed above 0",
        f"{point_counts['in_sails']:,} in {sails} of at least {min_points:,} points",
    )
    return ", then ".join(steps)


def _describe_sails(status: Status) -> dict[str, str]:
    table_sizes = status["tables"]
    state = SailsState.model_validate(status["stages"].get(SAILS_STAGE.name, {}))
    lines = {}
    if state.paper_point_counts:
        lines["Filters"] = _describe_paper_filters(status, state.paper_point_counts)
    if "sails" in table_sizes:
        dropped = _format_count(table_sizes["dropped"], "position")
        reasons = ", ".join(f"{count:,} {reason}" for reason, count in status["drop_reasons"].items())
        lines["Sails"] = f"{table_sizes['sails']:,}; {dropped} dropped" + (f": {reasons}" if reasons else "")
    return lines


def _describe_patterns(status: Status) -> dict[str, str]:
    table_sizes = status["tables"]
    if "topics" not in table_sizes:
        return {}
    state = PatternsState.model_validate(status["stages"].get(PATTERNS_STAGE.name, {}))
    codebook = _format_count(table_sizes["codebook"], "code")
    if state.error_m is not None:
        codebook += f"; quantisation error {state.error_m:,.0f} m, {state.error_deg:.1f}°, {state.error_kn:.1f} kn"
    return {"Codebook": codebook, "Patterns": f"{table_sizes['topics']:,}"}


def _describe_routes(status: Status) -> dict[str, str]:
    table_sizes = status["tables"]
    if "routes" not in table_sizes or "legs" in status["damaged"]:
        return {}
    outliers = _format_count(status["outlier_legs"], "outlier")
    unrouted = f"{status['legs_without_route']:,} on no route (too few similar legs)"
    routes = f"{table_sizes['routes']:,} between {_format_count(table_sizes['ports'], 'port')}"
    if status["routed_distance_share"] is not None:
        routes += f"; they explain {status['routed_distance_share']:.0%} of the distance sailed"
    return {
        "Routes": routes,
        "Legs": f"{table_sizes['legs']:,}, including {outliers} and {unrouted}",
    }


def _describe_density(status: Status) -> dict[str, str]:
    state = DensityState.model_validate(status["stages"].get(DENSITY_STAGE.name, {}))
    return {"Density": f"cells of {state.cell_m:,g} m"} if state.cell_m else {}


def _describe_lanes(status: Status) -> dict[str, str]:
    table_sizes = status["tables"]
    if "lanes" not in table_sizes:
        return {}
    text = f"{table_sizes['lanes']:,}, with {_format_count(table_sizes['lane_passages'], 'passage')}"
    shares = dict(status["lane_distance_shares"])
    if table_sizes["lanes"] and shares:
        text += f"; they carry {shares.pop(ALL_TYPES):.0%} of the distance sailed"
        if list(shares) != ["unknown"]:
            type_shares = list(shares.items())[:_MAX_LISTED_VESSEL_TYPES]
            text += f" ({', '.join(f'{vessel_type} {share:.0%}' for vessel_type, share in type_shares)})"
    return {"Lanes": text}


def _describe_drift(status: Status) -> str:
    shares = "; ".join(
        f"{drift['now']:.0%} {_DRIFT_LABELS[stage_name]} ({drift['at_fit']:.0%} when fitted)"
        for stage_name, drift in status["drift"].items()
    )
    advice = "Refit with `aisnav run`" if status["refit"] else "No need to refit"
    return f"{shares}. {advice}"


def describe_status(status: Status) -> dict[str, str]:
    """Return the text of each line of the status by its label, apart from the lake's location and the notes."""
    lines = _describe_input(status) | _describe_sails(status) | _describe_patterns(status) | _describe_routes(status)
    lines |= _describe_lanes(status)
    lines |= _describe_density(status)
    if zone_count := status["tables"].get("zones"):
        lines["Zones"] = f"{zone_count:,}, with {status['tables']['zone_events']:,} crossings and stays"
    if "port_calls" in status["tables"]:
        lines["Calls"] = f"{status['tables']['port_calls']:,} at harbours"
    if "anomalies" in status["tables"]:
        lines["Anomalies"] = f"{_format_count(status['tables']['anomalies'], 'event')} on the watch list"
    if status["live"]["tables"]:
        lines["Live"] = _describe_live_tables(status["live"])
    if status["drift"]:
        lines["Drift"] = _describe_drift(status)
    if failure := status["last_run"]["failure"]:
        lines["Failed"] = f"The last job did not finish, and left these results unchanged. {failure}"
    if status["damaged"]:
        lines["Damaged"] = describe_damaged_tables(status["damaged"])
    if status["stale"]:
        lines["Stale"] = f"{', '.join(status['stale'])}: `aisnav run` brings these stages up to date"
    return lines


def format_status(status: Status) -> str:
    lines = {"Lake": status["lake"]} | describe_status(status)
    labelled_lines = [f"{label:<{_LABEL_WIDTH}} {text}" for label, text in lines.items()]
    return "\n".join([*labelled_lines, *status["notes"]])
