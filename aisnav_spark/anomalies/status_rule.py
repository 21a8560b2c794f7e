"""The rule for a navigational status that declares a casualty."""

from typing import NamedTuple

import numpy as np

from aisnav_spark.anomalies.fixes import Fixes
from aisnav_spark.anomalies.ports_and_routes import PortsAndRoutes
from aisnav_spark.anomalies.rules import SUSTAINED_FIX_COUNT, build_marks
from aisnav_spark.core.arrow import get_array

_MIN_DURATION_S = 1200  # a wrong choice in the transponder's menu is corrected sooner


class AlertStatus(NamedTuple):
    label: str
    max_speed_kn: float  # a faster vessel has set the status by mistake
    ignored_port_kind: str | None  # near such a port the status is left over from a stay; None is any port


# By the code in ITU-R M.1371. A ship that is not under command may be under tow, or at anchor.
ALERT_STATUSES = {
    2: AlertStatus(label="not under command", max_speed_kn=8, ignored_port_kind="berth"),
    6: AlertStatus(label="aground", max_speed_kn=1, ignored_port_kind=None),
}


def mark_status_alerts(fixes: Fixes, ports_and_routes: PortsAndRoutes) -> np.ndarray:
    """Mark consecutive fixes outside ports that have one of `ALERT_STATUSES` for `_MIN_DURATION_S`.

    No fix with that status in the lookback may exceed its `max_speed_kn`. The magnitude is 1, and the value is the
    status.
    """
    statuses = get_array(fixes.table, "status")
    return np.concatenate(
        [_mark_status(fixes, ports_and_routes, code, np.flatnonzero(statuses == code)) for code in ALERT_STATUSES]
    )


def _mark_status(fixes: Fixes, ports_and_routes: PortsAndRoutes, code: int, fix_indexes: np.ndarray) -> np.ndarray:
    status = ALERT_STATUSES[code]
    is_too_fast = fixes.speed_kn[fix_indexes] > status.max_speed_kn
    latest_fast_fix = np.maximum.accumulate(np.where(is_too_fast, fix_indexes, -1))
    fix_indexes = fix_indexes[latest_fast_fix < fixes.lookback_start[fix_indexes]]
    fix_indexes = fix_indexes[~ports_and_routes.is_near_port(fixes.xyz[fix_indexes], status.ignored_port_kind)]

    # A fix that reports no status, such as one from another source, does not interrupt a run.
    reported_count = np.cumsum(fixes.table["status"].is_valid().to_numpy())[fix_indexes] if len(fix_indexes) else []
    is_run_start = np.diff(reported_count, prepend=-1) != 1
    run_starts = np.maximum.accumulate(np.where(is_run_start, np.arange(len(fix_indexes)), 0))
    firsts = np.maximum(run_starts, np.searchsorted(fix_indexes, fixes.lookback_start[fix_indexes]))
    first_fix = fix_indexes[firsts]
    is_long = fixes.time_s[fix_indexes] - fixes.time_s[first_fix] >= _MIN_DURATION_S
    is_marked = is_long & (np.arange(len(fix_indexes)) - firsts + 1 >= SUSTAINED_FIX_COUNT)
    return build_marks(
        first_fix=first_fix[is_marked], last_fix=fix_indexes[is_marked], peak_fix=first_fix[is_marked], value=code
    )
