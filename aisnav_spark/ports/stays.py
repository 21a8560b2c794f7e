"""Open stays: halts that last until a vessel's final fix, and are so long that later fixes cannot relocate them."""

import numpy as np
import pyarrow as pa

from aisnav_spark.config import Sails
from aisnav_spark.core.arrow import TIMESTAMP, build_table
from aisnav_spark.ports.events import HALT, HALT_LOCATION_WINDOW_US, find_events
from aisnav_spark.sails.track import iter_track_batches

STAY_SCHEMA = pa.schema({"vessel_id": pa.string(), "end_time": TIMESTAMP})


def find_open_stays(fragments: pa.Table, settings: Sails, change_start_us: int) -> pa.Table:
    """Return the vessels whose `fragments` are one halt, of which `HALT_LOCATION_WINDOW_US` precede `change_start_us`.

    `fragments` is as for `iter_tracks`, and has no shared ID.
    """
    tables = [STAY_SCHEMA.empty_table()]
    for tracks in iter_track_batches(fragments, settings):
        events = find_events(tracks)
        halts = events[events["kind"] == HALT]
        is_from_track_start = np.isin(halts["first_index"], tracks.track_bounds)
        is_to_track_end = np.isin(halts["last_index"] + 1, tracks.track_bounds)

        time_us = tracks.points["time_us"]
        unchanged_time_us = np.where(time_us < change_start_us, time_us, time_us.min())
        last_unchanged_us = np.maximum.reduceat(unchanged_time_us, tracks.track_bounds[:-1])
        unchanged_duration_us = last_unchanged_us[tracks.find_track_indexes(halts["first_index"])] - halts["time_us"]

        stays = halts[is_from_track_start & is_to_track_end & (unchanged_duration_us >= HALT_LOCATION_WINDOW_US)]
        columns = {"vessel_id": tracks.find_vessel_ids(stays["first_index"]), "end_time": time_us[stays["last_index"]]}
        tables.append(build_table(STAY_SCHEMA, columns))
    return pa.concat_tables(tables)
