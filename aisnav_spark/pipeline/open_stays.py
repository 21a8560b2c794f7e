"""The vessels that lay still before the changed days, and still do. Their repair reads none of their older rows.

Such a vessel keeps its visits and legs. If it is at a port, only the departure time of its last visit changes.
"""

import math
from datetime import date, timedelta

import pyarrow as pa
import pyarrow.compute as pc

from aisnav_spark.core.arrow import build_table
from aisnav_spark.core.timestamps import DAY_US, to_midnight, to_us
from aisnav_spark.lake.backend import Condition
from aisnav_spark.lake.schemas import VISITS
from aisnav_spark.pipeline.job import Job
from aisnav_spark.pipeline.repair import MAX_TIME_US, RepairScope, build_windows
from aisnav_spark.pipeline.repair_scopes import scan_scope_fragments
from aisnav_spark.pipeline.repair_state import list_shared_ids, list_vessel_ids
from aisnav_spark.ports.events import HALT_LOCATION_WINDOW_US
from aisnav_spark.ports.stays import STAY_SCHEMA
from aisnav_spark.ports.transforms import collect_open_stays
from aisnav_spark.sails.transforms import TRACK_COLUMNS

# The location window must fit between two fixes of these days.
_EVIDENCE_DURATION = timedelta(days=math.ceil(HALT_LOCATION_WINDOW_US / DAY_US) + 1)


def find_open_stay_visits(job: Job, changed_days: set[date]) -> tuple[set[str], pa.Table]:
    """Return the IDs of the vessels in an open stay, and the stays' rows of `visits` with their new departure times."""
    lake = job.lake
    change_start = to_midnight(min(changed_days))
    evidence_start = change_start - _EVIDENCE_DURATION

    def list_ids(name: str, condition: Condition) -> list[str]:
        return lake.collect_table(name, ["vessel_id"], [condition])["vessel_id"].unique().to_pylist()

    candidate_ids = list_vessel_ids(lake, [evidence_start.date()]).difference(
        list_shared_ids(lake),
        list_ids("sails", ("end_time", ">=", evidence_start)),
        list_ids("visits", ("arrival_time", ">=", evidence_start)),
    )
    stays = STAY_SCHEMA.empty_table()
    if candidate_ids:
        windows = build_windows(
            pa.array(candidate_ids),
            since_us=to_us(evidence_start),
            until_us=MAX_TIME_US,
            last_end_us=MAX_TIME_US,
            margin_days=0,
        )
        fragments = scan_scope_fragments(job, TRACK_COLUMNS, RepairScope.from_windows(windows), changed_days)
        stays = collect_open_stays(fragments, job.settings.sails, to_us(change_start))

    stay_ids = stays["vessel_id"].combine_chunks()
    visits = lake.collect_table(
        "visits", where=[("vessel_id", "in", stay_ids), ("departure_time", ">=", evidence_start)]
    )
    departure_times = stays["end_time"].take(pc.index_in(visits["vessel_id"], stay_ids))
    columns = {name: visits[name] for name in visits.column_names}
    # The stored visit has a course out if the days on which the vessel left have been removed.
    columns |= {"departure_time": departure_times, "course_out_deg": None}
    return set(stay_ids.to_pylist()), build_table(VISITS, columns)
