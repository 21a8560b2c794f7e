"""Join the days' contacts into crossings and stays."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import shapely
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from aisnav_spark.core.arrow import build_table, get_array
from aisnav_spark.core.runs import mark_run_starts
from aisnav_spark.lake.schemas import ZONE_EVENTS
from aisnav_spark.traffic.zone import Zone
from aisnav_spark.traffic.zone_index import Shape, list_shapes

_SHAPE_COLUMNS = ["zone_id", "part"]
_ENTRY_COLUMNS = ("lon", "lat", "speed_kn", "course_deg", "entry_step_s")


def name_directions(line: shapely.LineString) -> tuple[str, str]:
    """Return the directions of a crossing from the line's left to its right, and of the opposite one.

    They are the compass points nearest to the perpendicular of the chord from end to end, so a line has only two.
    """
    if line.is_closed:
        return ("outbound", "inbound") if shapely.is_ccw(line) else ("inbound", "outbound")
    (start_lon, start_lat), (end_lon, end_lat) = shapely.get_coordinates(line)[[0, -1]]
    east = (end_lon - start_lon) * np.cos(np.radians((start_lat + end_lat) / 2))
    north = end_lat - start_lat
    if abs(east) >= abs(north):
        return ("southbound", "northbound") if east > 0 else ("northbound", "southbound")
    return ("eastbound", "westbound") if north > 0 else ("westbound", "eastbound")


def describe_shapes(zones: Sequence[Zone]) -> pd.DataFrame:
    """Return what `build_events` needs of each shape, indexed by `zone_id` and `part`."""

    def describe_shape(shape: Shape) -> dict[str, object]:
        is_area = shape.zone.kind == "area"
        rightward, leftward = (None, None) if is_area else name_directions(shape.geometry)
        return {
            "zone_id": shape.zone.zone_id,
            "part": shape.part,
            "zone_name": shape.zone.name,
            "is_area": is_area,
            "rightward": rightward,
            "leftward": leftward,
        }

    return pd.DataFrame(map(describe_shape, list_shapes(zones))).set_index(_SHAPE_COLUMNS)


def _label_chains(contacts: pa.Table) -> np.ndarray:
    """Give one label to consecutive contacts: the open end of one is the same fix as the open start of the next."""

    def select_open_ends(prefix: str) -> pd.DataFrame:
        rows = np.flatnonzero(get_array(contacts, f"is_{prefix}_open"))
        fix_columns = {f"{prefix}_{name}": name for name in ("time", "lon", "lat")}
        ends = contacts.select(["vessel_id", *_SHAPE_COLUMNS, *fix_columns]).take(rows).rename_columns(fix_columns)
        return ends.to_pandas().assign(**{f"{prefix}_row": rows})

    links = select_open_ends("end").merge(select_open_ends("start"))
    graph = coo_array((np.ones(len(links)), (links["end_row"], links["start_row"])), shape=(len(contacts),) * 2)
    return connected_components(graph, directed=False)[1]


def build_events(contacts: pa.Table, shapes: pd.DataFrame) -> pa.Table:
    """Return the rows of `ZONE_EVENTS` for all the contacts of some vessels.

    A chain of contacts with an area is a stay, from its first touch to its last. One with a line is a crossing if it
    ends on the other side, unless the track begins or ends stopped within the margin, where the side is uncertain.
    """
    labels = _label_chains(contacts)
    order = np.lexsort((get_array(contacts, "day"), labels))
    contacts = contacts.take(order)
    is_first = mark_run_starts(labels[order])
    chain_firsts = np.flatnonzero(is_first)
    chain_lasts = np.flatnonzero(np.roll(is_first, -1))

    touches = contacts.filter(contacts["entry_time"].is_valid())
    touch_chains = (np.cumsum(is_first) - 1)[contacts["entry_time"].is_valid().to_numpy()]
    is_first_touch = mark_run_starts(touch_chains)
    first_touches = np.flatnonzero(is_first_touch)
    last_touches = np.flatnonzero(np.roll(is_first_touch, -1))
    starts = contacts.take(chain_firsts[touch_chains[first_touches]])
    ends = contacts.take(chain_lasts[touch_chains[first_touches]])
    shape_rows = shapes.loc[pd.MultiIndex.from_frame(starts.select(_SHAPE_COLUMNS).to_pandas())]
    is_area = shape_rows["is_area"].to_numpy()
    entries = touches.take(np.where(is_area, first_touches, last_touches))
    exit_times = touches["exit_time"].take(last_touches)

    net_crossings = np.add.reduceat(get_array(touches, "net_crossings"), first_touches)
    is_side_uncertain = get_array(starts, "is_start_moored") | get_array(ends, "is_end_moored")
    is_crossing = (net_crossings != 0) & ~is_side_uncertain
    begins_inside = (
        get_array(starts, "is_start_open") & pc.equal(starts["start_time"], entries["entry_time"]).to_numpy()
    )
    ends_inside = get_array(ends, "is_end_open") & pc.equal(ends["end_time"], exit_times).to_numpy()
    peak_speed_kn = np.fmax.reduceat(get_array(touches, "peak_speed_kn"), first_touches)
    columns = {
        **{name: entries[name] for name in ("zone_id", "vessel_id", *_ENTRY_COLUMNS)},
        "zone_name": shape_rows["zone_name"].to_numpy(),
        "kind": np.where(is_area, "stay", "crossing"),
        "entry_time": pc.if_else(is_area, entries["entry_time"], exit_times),
        "exit_time": exit_times,
        "direction": np.where(net_crossings > 0, shape_rows["rightward"], shape_rows["leftward"]),
        "along_m": np.where(is_area, np.nan, get_array(entries, "along_m")),
        "peak_speed_kn": np.where(is_area, peak_speed_kn, np.nan),
        "is_truncated": is_area & (begins_inside | ends_inside),
        "is_entry_truncated": is_area & begins_inside,
    }
    return build_table(ZONE_EVENTS, columns).filter(is_area | is_crossing)
