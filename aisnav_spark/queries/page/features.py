"""Read the page's routes, lanes, ports, harbours and zones, each with its daily counts."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from aisnav_spark.core.arrow import get_array, to_list_array
from aisnav_spark.core.timestamps import SECOND_US
from aisnav_spark.export.layers import look_up_port_names
from aisnav_spark.queries import stats_subjects
from aisnav_spark.queries.page.counts import DailyCounter, attach_counts
from aisnav_spark.queries.page.limits import PageLimits
from aisnav_spark.queries.stats_quantiles import compute_quantile
from aisnav_spark.report.page.transit_times import TransitHistograms

_LANE_COLUMNS = (
    *("lane_id", "name", "from_node_id", "to_node_id", "centreline", "corridor_90", "width_90_m", "length_m"),
    *("speed_p10_kn", "speed_p50_kn", "speed_p90_kn", "length_mix", "offset_quantiles_m"),
    *("offset_mean_m", "offset_std_m"),
)
_PORT_COLUMNS = ("port_id", "name", "kind", "lon", "lat", "harbour_id", "harbour_name", "locode")
_HARBOUR_STATISTICS = ("berth_median_h", "anchored_median_h", "anchored_p90_h")


def _count_events(events: pa.Table) -> dict[str, np.ndarray]:
    return {"count": np.ones(len(events), int)}


@dataclass(frozen=True, kw_only=True)
class FeatureReader:
    counter: DailyCounter
    limits: PageLimits

    def _attach_counts(self, features: pa.Table, counts: pa.Table, max_features: int) -> pa.Table:
        features = features.sort_by(features.column_names[0])  # so that ties do not depend on the files' order
        return attach_counts(features, counts, max_features, self.limits.daily_count_rows)

    def read_ports(self) -> pa.Table:
        visits = self.counter.scan_events("visits", "arrival_time", ["port_id"])
        counts = self.counter.sum_events(visits, "arrival_time", ["port_id"], _count_events)
        return self._attach_counts(
            self.counter.view.lake.collect_table("ports", _PORT_COLUMNS), counts, self.limits.ports
        )

    def read_connections(self, ports: pa.Table) -> tuple[pa.Table, int]:
        """Return the pairs of `ports` that have legs, and the number of pairs before the limits."""
        id_columns = ["origin_id", "destination_id"]
        legs = self.counter.scan_events("legs", "start_time", id_columns)
        counts = self.counter.sum_events(legs, "start_time", id_columns, _count_events)
        pairs = counts.group_by(id_columns).aggregate([]).sort_by([(name, "ascending") for name in id_columns])
        pair_count = len(pairs)
        for name in id_columns:
            pairs = pairs.filter(pc.is_in(pairs[name], ports["port_id"].combine_chunks()))
        return self._attach_counts(pairs, counts, len(pairs)), pair_count

    def read_routes(self) -> pa.Table:
        """Return all columns of `routes`, with `transit_range_s` and the `transit_counts` of equal bins within it."""
        routes = self.counter.view.lake.collect_table("routes")
        histograms = TransitHistograms(routes)

        def measure_legs(legs: pa.Table) -> dict[str, np.ndarray]:
            duration_s = (get_array(legs, "end_time") - get_array(legs, "start_time")) / SECOND_US
            histograms.add_legs(legs["route_id"], duration_s)
            return _count_events(legs) | {"outliers": legs["is_outlier"].fill_null(False).to_numpy()}

        legs = self.counter.scan_events("legs", "start_time", ["route_id", "end_time", "is_outlier"])
        counts = self.counter.sum_events(legs, "start_time", ["route_id"], measure_legs)
        routes = routes.append_column("transit_range_s", to_list_array(histograms.ranges_s))
        routes = routes.append_column("transit_counts", to_list_array(histograms.counts))
        return self._add_route_names(self._attach_counts(routes, counts, self.limits.routes))

    def _add_route_names(self, routes: pa.Table) -> pa.Table:
        """A route keeps its name even if the page leaves out its ports."""
        ports = self.counter.view.lake.collect_table("ports", _PORT_COLUMNS)
        for end in ("origin", "destination"):
            names = look_up_port_names(routes, f"{end}_id", ports)
            routes = routes.drop_columns(f"{end}_harbour_id").append_column(f"{end}_name", names)
        return routes

    def count_sails(self) -> pa.Table:
        sails = self.counter.scan_events("sails", "start_time", [])
        return self.counter.sum_events(sails, "start_time", [], lambda rows: {"value": np.ones(len(rows), int)})

    def read_lanes(self) -> pa.Table:
        lake = self.counter.view.lake
        lanes = lake.collect_table("lanes", _LANE_COLUMNS)
        if not len(lanes):
            return lanes
        subject = stats_subjects.read_lane_subject(lake)
        counts = self.counter.sum_subject(subject, lambda measures: {"count": measures["passages"]})
        return self._attach_counts(lanes, counts, self.limits.lanes)

    def read_harbours(self) -> tuple[pa.Table, int]:
        """Return the harbours, and their number before the limits."""
        view = self.counter.view
        if "port_calls" not in view.lake.versions:
            return pa.table({"harbour_id": pa.array([], pa.string())}), 0

        subject = stats_subjects.read_harbour_subject(view.lake)
        sample_frames = []

        def select_measures(measures: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
            sample_frames.append(
                pd.DataFrame({name: measures[name] for name in ("feature", *subject.list_sample_names())})
            )
            return {
                "count": measures["calls"],
                "anchored": measures["anchored_calls"],
                "waits": ~np.isnan(measures["anchored"]),
                "wait_h": np.nan_to_num(measures["anchored"]),
            }

        counts = self.counter.sum_subject(subject, select_measures)
        samples = pd.concat(sample_frames, ignore_index=True)
        harbours = pa.table({name: pa.array(values, pa.string()) for name, values in subject.features.items()})
        for name in _HARBOUR_STATISTICS:
            hours = compute_quantile(samples, ["feature"], subject.quantiles[name]).reindex(range(len(harbours)))
            harbours = harbours.append_column(name, pa.array(hours, pa.float64()))
        return self._attach_counts(harbours, counts, self.limits.ports), len(harbours)

    def read_zones(self) -> pa.Table:
        lake = self.counter.view.lake
        zones = lake.collect_table("zones")
        if not len(zones):
            return zones

        def select_measures(measures: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
            sums = {name: values for name, values in measures.items() if name in stats_subjects.DIRECTIONS}
            return {"count": measures["crossings"] | measures["stays"]} | sums

        counts = self.counter.sum_subject(stats_subjects.read_zone_subject(lake), select_measures)
        return self._attach_counts(zones, counts, self.limits.lanes)
