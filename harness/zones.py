"""The zones' kernels chained without Spark."""

import numpy as np

from aisnav_spark.core.arrow import get_array
from aisnav_spark.core.timestamps import DAY_US
from aisnav_spark.lake.schemas import ZONE_EVENTS
from aisnav_spark.traffic.zone_contacts import find_daily_contacts
from aisnav_spark.traffic.zone_events import build_events, describe_shapes
from aisnav_spark.traffic.zone_index import ZoneIndex
from harness.kernels import SETTINGS


def find_zone_events(fragments, zones, settings=SETTINGS):
    """Return the rows of `zone_events`, in order of entry."""
    day_numbers = np.unique(get_array(fragments, "start_time") // DAY_US).tolist()
    contacts = find_daily_contacts(fragments, day_numbers, ZoneIndex(zones), settings)
    events = build_events(contacts, describe_shapes(zones)) if len(contacts) else ZONE_EVENTS.empty_table()
    return events.sort_by([(name, "ascending") for name in ("entry_time", "zone_id", "vessel_id")])
