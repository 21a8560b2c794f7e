"""Conversion of a format-1 checkpoint's state, which is one value for all vessels."""

import io

import numpy as np
import pyarrow as pa

from aisnav_spark.streaming.clock import FeedClock, summarise_reports
from aisnav_spark.streaming.detector import StreamingDetector
from aisnav_spark.streaming.feed import FeedState
from aisnav_spark.streaming.serialisation import read_table


def convert_format_1_state(payload: bytes) -> tuple[FeedState, StreamingDetector]:
    """Convert an npz archive of three Arrow tables and two arrays, which only their order identifies."""
    *table_arrays, coverage_keys, position_keys = np.load(io.BytesIO(payload)).values()
    fixes, open_episodes, emitted_events = map(read_table, table_arrays)
    detector = StreamingDetector.from_tables(
        {
            "fixes": fixes,
            "open_episodes": open_episodes,
            "emitted_events": emitted_events,
            "position_keys": pa.table({"key": position_keys}),
        }
    )
    return FeedState(clock=FeedClock().add_reports(summarise_reports(fixes)), coverage_keys=coverage_keys), detector
