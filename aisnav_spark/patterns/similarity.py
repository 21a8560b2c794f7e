"""The similarity of sails: the cosine between mixes of topics selects candidates, and shared codes rank them.

The cosine alone is 1 for any two sails within one pattern, even at its opposite ends.
"""

from collections.abc import Callable, Iterable
from itertools import product

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy.sparse import csr_array

from aisnav_spark.core.arrow import get_matrix
from aisnav_spark.geo import sphere

MAIN_TOPIC_COLUMNS = ["main_topics", "main_shares"]
CODE_COLUMNS = ["codes", "code_counts", "cells"]

_COSINE_DECIMALS = 12  # so that cosines that differ only by rounding error are ties
_MAIN_SHARE_DECIMALS = 4
_MIN_MAIN_SHARE = 0.01  # of a sail's largest share; smaller ones hardly change a cosine

# Where traffic is sparse, a code spans tens of kilometres. Cells are cubes of a fixed size, which tell if sails meet.
_MAX_MEETING_DISTANCE_M = 5000
_CELL_M = _MAX_MEETING_DISTANCE_M / (2 * np.sqrt(3))  # that distance is the diagonal of two adjacent cells
_CELLS_PER_AXIS = 2**14  # more than span the Earth
_CELL_STRIDES = _CELLS_PER_AXIS ** np.arange(3)
_CELL_COUNT = _CELLS_PER_AXIS**3
_ADJACENT_CELL_OFFSETS = np.array(list(product((-1, 0, 1), repeat=3))) @ _CELL_STRIDES


def group_values(row_indexes: np.ndarray, values: np.ndarray, row_count: int) -> pa.ListArray:
    """Return a list of `values` for each row. `row_indexes` must be ascending."""
    return pa.ListArray.from_arrays(np.searchsorted(row_indexes, np.arange(row_count + 1)).astype(np.int32), values)


def _flatten_column(table: pa.Table, name: str) -> tuple[np.ndarray, np.ndarray]:
    """Return the row index and the value of each element of a column of lists."""
    return pc.list_parent_indices(table[name]).to_numpy(), pc.list_flatten(table[name]).to_numpy()


def build_similarity_columns(
    positions: list[np.ndarray], documents: pa.Table, mixes: np.ndarray
) -> dict[str, pa.Array]:
    """Return the `MAIN_TOPIC_COLUMNS` and `CODE_COLUMNS` of `sail_topics`, whose size does not depend on the model's.

    Args:
        positions: The xyz of each sail's samples.
        documents: Those sails' documents.
        mixes: Their mixes (sails × topics).
    """
    sail_count = len(mixes)
    mix_rows, topics = np.nonzero(mixes >= _MIN_MAIN_SHARE * mixes.max(axis=1, keepdims=True))
    cells = (np.floor(np.vstack(positions) / _CELL_M).astype(np.int64) + _CELLS_PER_AXIS // 2) @ _CELL_STRIDES
    sample_rows = np.repeat(np.arange(sail_count), [len(xyz) for xyz in positions])
    is_cell_entered = (np.diff(cells, prepend=-1) != 0) | (np.diff(sample_rows, prepend=-1) != 0)
    return {
        "main_topics": group_values(mix_rows, topics, sail_count),
        "main_shares": group_values(mix_rows, mixes[mix_rows, topics].round(_MAIN_SHARE_DECIMALS), sail_count),
        "codes": documents["codes"],
        "code_counts": documents["counts"],
        "cells": group_values(sample_rows[is_cell_entered], cells[is_cell_entered], sail_count),
    }


def has_codes(sail_topics: pa.Table) -> bool:
    """Whether `build_similarity_columns` filled the rows, as it did not with raw features or in release 0.1.0."""
    return not sail_topics["main_topics"].null_count


def compute_cosines(query: pa.Table, batch: pa.Table) -> np.ndarray:
    """Return the cosine between the `topics` of the one row of `query` and those of each row of `batch`."""
    return sphere.to_unit_vector(get_matrix(batch, "topics")) @ sphere.to_unit_vector(get_matrix(query, "topics"))[0]


def compute_main_cosines(query: pa.Table, batch: pa.Table) -> np.ndarray:
    """Approximate `compute_cosines` from the `MAIN_TOPIC_COLUMNS`."""
    rows, topics = _flatten_column(batch, "main_topics")
    shares = pc.list_flatten(batch["main_shares"]).to_numpy()
    query_topics = get_matrix(query, "main_topics")[0]
    query_shares = sphere.to_unit_vector(get_matrix(query, "main_shares"))[0]
    unit_mix = np.bincount(query_topics, query_shares, topics.max(initial=0) + 1)
    norms = np.sqrt(np.bincount(rows, shares**2, len(batch)))
    return np.bincount(rows, shares * unit_mix[topics] / norms[rows], len(batch))


def select_candidates(
    batches: Iterable[pa.Table], get_cosines: Callable[[pa.Table], np.ndarray], limit: int
) -> pa.Table:
    """Return `sail_id` and `cosine` for the `limit` rows with the highest cosines, highest first, ties by ID."""
    best = pa.schema({"sail_id": pa.string(), "cosine": pa.float64()}).empty_table()
    for batch in filter(len, batches):
        cosines = get_cosines(batch).round(_COSINE_DECIMALS)
        min_cosine = best["cosine"][-1].as_py() if len(best) == limit else 0
        candidates = pa.table({"sail_id": batch["sail_id"], "cosine": cosines}).filter(cosines >= min_cosine)
        best = pa.concat_tables([best, candidates]).sort_by([("cosine", "descending"), ("sail_id", "ascending")])[
            :limit
        ]
    return best


def _count_shared_keys(
    left: tuple[np.ndarray, np.ndarray], right: tuple[np.ndarray, np.ndarray], shape: tuple[int, int]
) -> np.ndarray:
    """Return the number of equal pairs of keys for each pair of rows. Both sides are (row indexes, keys)."""
    left_rows, left_keys = left
    right_rows, right_keys = right
    keys, columns = np.unique(np.concatenate([left_keys, right_keys]), return_inverse=True)
    left_columns, right_columns = np.split(columns, [len(left_keys)])
    left_matrix = csr_array((np.ones(len(left_rows), np.float32), (left_rows, left_columns)), (shape[0], len(keys)))
    right_matrix = csr_array((np.ones(len(right_rows), np.float32), (right_columns, right_rows)), (len(keys), shape[1]))
    return (left_matrix @ right_matrix).toarray()


def _list_sample_keys(sails: pa.Table) -> tuple[np.ndarray, np.ndarray]:
    """Return each sample's row index and key. A sail's nth sample of a code has the same key as another sail's nth."""
    rows, codes = _flatten_column(sails, "codes")
    counts = pc.list_flatten(sails["code_counts"]).to_numpy()
    occurrences = np.arange(counts.sum()) - np.repeat(np.cumsum(counts) - counts, counts)
    return np.repeat(rows, counts), occurrences << 32 | np.repeat(codes, counts)


def compute_similarities(queries: pa.Table, candidates: pa.Table) -> np.ndarray:
    """Return the similarity of each pair of rows of `sail_topics` (queries × candidates), from their `CODE_COLUMNS`.

    It is the weighted Jaccard index of their counts of each code v, or 0 unless they pass through adjacent cells:

        Σ_v min(a[v], b[v]) / Σ_v max(a[v], b[v])
    """
    shape = (len(queries), len(candidates))
    query_samples = _list_sample_keys(queries)
    candidate_samples = _list_sample_keys(candidates)
    shared_counts = _count_shared_keys(query_samples, candidate_samples, shape)
    query_counts = np.bincount(query_samples[0], minlength=len(queries)).astype(np.float32)
    candidate_counts = np.bincount(candidate_samples[0], minlength=len(candidates)).astype(np.float32)

    rows, cells = _flatten_column(queries, "cells")
    adjacent_keys = pc.unique(((rows * _CELL_COUNT + cells)[:, None] + _ADJACENT_CELL_OFFSETS).ravel()).to_numpy()
    adjacent_cells = np.divmod(adjacent_keys, _CELL_COUNT)
    do_sails_meet = _count_shared_keys(adjacent_cells, _flatten_column(candidates, "cells"), shape) > 0
    return do_sails_meet * shared_counts / (query_counts[:, None] + candidate_counts - shared_counts)


def rank_matches(similarities: np.ndarray, query_index: int, limit: int) -> list[int]:
    """Return the indexes of up to `limit` positive `similarities`, highest first, ties in order, without the query."""
    indexes = np.flatnonzero(similarities > 0)
    indexes = indexes[indexes != query_index]
    if len(indexes) > limit:
        indexes = indexes[similarities[indexes] >= np.partition(similarities[indexes], -limit)[-limit]]
    return indexes[np.argsort(-similarities[indexes], kind="stable")[:limit]].tolist()
