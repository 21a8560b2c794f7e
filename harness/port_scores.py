"""A lake's ports and visits against what the vessels themselves reported."""

import pandas as pd

from aisnav_spark.geo import coastline

AT_ANCHOR_STATUS = 1
MOORED_STATUS = 5
_MAX_REPORT_S = 3600  # a report counts until the vessel's next, for at most this long
_MIN_PASSING_SPEED_KN = 5
_OPEN_SEA_DISTANCE_M = 1500


def locate_reports(reports: pd.DataFrame, visits: pd.DataFrame, ports: pd.DataFrame) -> pd.DataFrame:
    """Add each report's `duration_s`, and the `visit_index` and `kind` of the visit that it lies in, if any."""
    reports = reports.sort_values("time")
    next_time = reports.groupby("vessel_id")["time"].shift(-1)
    reports["duration_s"] = (next_time - reports["time"]).dt.total_seconds().clip(upper=_MAX_REPORT_S).fillna(0)
    visits = visits.merge(ports[["port_id", "kind"]]).sort_values("arrival_time").reset_index(names="visit_index")
    located = pd.merge_asof(reports, visits, left_on="time", right_on="arrival_time", by="vessel_id")
    located.loc[located["time"] > located["departure_time"], ["visit_index", "kind"]] = None
    return located


def compute_time_share(located_reports: pd.DataFrame, status: int, kind: str) -> float:
    """Of the time with the reported `status`, return the share that lies in visits to ports of `kind`."""
    reports = located_reports[located_reports["status"] == status]
    return reports["duration_s"][reports["kind"] == kind].sum() / reports["duration_s"].sum()


def compute_passing_share(located_reports: pd.DataFrame) -> float:
    """Of the visits to berths and anchorages, return the share in which the vessel never reported a low speed."""
    min_speed_kn = located_reports[located_reports["kind"] != "gate"].groupby("visit_index")["sog_kn"].min()
    return (min_speed_kn >= _MIN_PASSING_SPEED_KN).mean()


def count_open_sea_berths(ports: pd.DataFrame) -> int:
    berths = ports[ports["kind"] == "berth"]
    is_near_shore, is_on_land = coastline.classify_shore_proximity(
        berths["lon"].to_numpy(), berths["lat"].to_numpy(), _OPEN_SEA_DISTANCE_M
    )
    return int((~is_near_shore & ~is_on_land).sum())
