"""Lane and node IDs that are stable from one fit to the next."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np
import pandas as pd
import pyarrow as pa

from aisnav_spark.core.arrow import get_array
from aisnav_spark.core.ids import hash_content, inherit_ids
from aisnav_spark.geo import sphere
from aisnav_spark.lanes.matching import INDEX_COLUMNS, LaneIndex, decode_centrelines, locate_ends

_NODE_COLUMNS = ("from_node_id", "to_node_id")
IDENTITY_COLUMNS = ("lane_id", *_NODE_COLUMNS, "length_m", *INDEX_COLUMNS)

_MIN_OVERLAP_SHARE = 0.5  # of the longer lane, so that at most one part of a divided lane keeps its ID
# A node may move by the greater of these. A junction at an acute angle is poorly located along its lanes.
_MAX_NODE_SHIFT_WIDTHS = 3
_MAX_NODE_SHIFT_SHARE = 0.1  # of a lane's length
_HASH_DECIMALS = -1  # the hashed coordinates are rounded to 10 m


def assign_ids(lanes: pa.Table, previous_lanes: pa.Table) -> pa.Table:
    """Set `lane_id`, and replace the provisional node IDs, with those of `previous_lanes` or else content hashes.

    Args:
        lanes: Has the `IDENTITY_COLUMNS` other than `lane_id`.
        previous_lanes: Has `IDENTITY_COLUMNS`.
    """
    xyz, lane_of_point = decode_centrelines(lanes)
    overlaps = _measure_overlaps(xyz, lane_of_point, previous_lanes)
    point_bounds = np.searchsorted(lane_of_point, np.arange(len(lanes)))
    lines = np.split(xyz.round(_HASH_DECIMALS).astype(np.int64), point_bounds)[1:]
    content_ids = [hash_content(*line.ravel().tolist()) for line in lines]
    lane_ids = inherit_ids(content_ids, _match_lanes(lanes, previous_lanes, overlaps))
    node_ids = _assign_node_ids(lanes, previous_lanes, overlaps, content_ids)
    id_columns = {"lane_id": lane_ids, **dict(zip(_NODE_COLUMNS, node_ids.T, strict=True))}
    columns = dict(zip(lanes.column_names, lanes.columns, strict=True))
    return pa.table(columns | {name: pa.array(ids, pa.string()) for name, ids in id_columns.items()})


def _measure_overlaps(xyz: np.ndarray, lane_of_point: np.ndarray, previous_lanes: pa.Table) -> pd.DataFrame:
    """Return a row for each lane and previous lane whose fence its centreline follows for `overlap_m`."""
    starts = np.flatnonzero(np.diff(lane_of_point) == 0)
    parts = LaneIndex(previous_lanes).clip_steps(xyz[starts], xyz[starts + 1])
    rows = pd.DataFrame(
        {
            "lane_index": lane_of_point[starts[parts["step_index"]]],
            "previous_index": parts["lane_index"],
            "overlap_m": parts["along_m"][:, 1] - parts["along_m"][:, 0],
            "offset_m": np.abs(parts["offset_m"]).mean(axis=1),
            "width_m": parts["fence_width_m"],
        }
    )
    groups = rows.groupby(["lane_index", "previous_index"], as_index=False)
    return groups.agg({"overlap_m": "sum", "offset_m": "mean", "width_m": "mean"})


def _match_lanes(lanes: pa.Table, previous_lanes: pa.Table, overlaps: pd.DataFrame) -> list[tuple[float, int, str]]:
    """Return candidates for `inherit_ids`. The distance adds the shift in widths to the share that does not overlap."""
    length_m = get_array(lanes, "length_m")[overlaps["lane_index"]]
    previous_length_m = get_array(previous_lanes, "length_m")[overlaps["previous_index"]]
    share = overlaps["overlap_m"] / np.maximum(length_m, previous_length_m)
    distance = 1 - share + overlaps["offset_m"] / overlaps["width_m"]
    previous_ids = get_array(previous_lanes, "lane_id")[overlaps["previous_index"]]
    is_match = share > _MIN_OVERLAP_SHARE
    return list(zip(distance[is_match], overlaps["lane_index"][is_match], previous_ids[is_match], strict=True))


def _get_node_ids(lanes: pa.Table) -> np.ndarray:
    return np.column_stack([get_array(lanes, name) for name in _NODE_COLUMNS])


def _assign_node_ids(
    lanes: pa.Table, previous_lanes: pa.Table, overlaps: pd.DataFrame, lane_content_ids: Sequence[str]
) -> np.ndarray:
    """Return two IDs for each lane. Only the same ends of overlapping lanes match, so opposite lanes swap no nodes."""
    node_index = pd.factorize(_get_node_ids(lanes).ravel())[0].reshape(-1, 2)
    ends_by_node = defaultdict(list)
    for (lane_index, end), node in np.ndenumerate(node_index):
        ends_by_node[node].append((lane_content_ids[lane_index], end))
    content_ids = [hash_content(*min(ends_by_node[node])) for node in range(len(ends_by_node))]

    lane_indexes = overlaps["lane_index"].to_numpy()
    previous_indexes = overlaps["previous_index"].to_numpy()
    shift_m = sphere.compute_distance_m(locate_ends(lanes)[lane_indexes], locate_ends(previous_lanes)[previous_indexes])
    max_shift_m = np.maximum(
        _MAX_NODE_SHIFT_WIDTHS * overlaps["width_m"].to_numpy(),
        _MAX_NODE_SHIFT_SHARE * get_array(lanes, "length_m")[lane_indexes],
    )
    is_match = shift_m <= max_shift_m[:, None]
    previous_ids = _get_node_ids(previous_lanes)[previous_indexes]
    matches = zip(shift_m[is_match], node_index[lane_indexes][is_match], previous_ids[is_match], strict=True)
    return np.array(inherit_ids(content_ids, matches), object)[node_index]
