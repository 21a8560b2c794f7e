"""Find the sails that are most similar to a given sail, without Spark."""

from functools import partial
from typing import Any

import pyarrow as pa

from aisnav_spark.core.errors import UserError
from aisnav_spark.lake.backend import Condition
from aisnav_spark.lake.lake import Lake
from aisnav_spark.patterns import similarity
from aisnav_spark.queries.vessel_names import read_vessel_names

_SAIL_COLUMNS = ["sail_id", "vessel_id", "start_time", "end_time"]
_SIMILARITY_DECIMALS = 6
_CANDIDATE_COUNT = 10_000  # more than the mean pattern's sails, in a lake of a million


def _read_query(lake: Lake, sail_id: str) -> pa.Table:
    """Return the `sail_id` and `MAIN_TOPIC_COLUMNS` of one sail."""
    for batch in lake.scan_table(
        "sail_topics", ["sail_id", *similarity.MAIN_TOPIC_COLUMNS], [("sail_id", "==", sail_id)]
    ):
        if len(batch):
            return batch
    raise UserError(f"No sail with patterns has the ID {sail_id}. `aisnav export sails --out sails.csv` lists them.")


def _match_by_cosine(lake: Lake, sail_id: str, max_count: int) -> list[tuple[str, float]]:
    query = lake.collect_table("sail_topics", ["topics"], [("sail_id", "==", sail_id)])
    batches = lake.scan_table("sail_topics", ["sail_id", "topics"], [("sail_id", "!=", sail_id)])
    matches = similarity.select_candidates(batches, partial(similarity.compute_cosines, query), max_count)
    return [(match["sail_id"], match["cosine"]) for match in matches.to_pylist()]


def _match_by_codes(lake: Lake, query: pa.Table, max_count: int) -> list[tuple[str, float]]:
    sail_id = query["sail_id"][0].as_py()
    batches = lake.scan_table("sail_topics", query.column_names)
    get_cosines = partial(similarity.compute_main_cosines, query)
    candidate_ids = similarity.select_candidates(batches, get_cosines, _CANDIDATE_COUNT + max_count)["sail_id"]
    is_selected: Condition = ("sail_id", "in", pa.array([sail_id, *candidate_ids.to_pylist()]))
    candidates = lake.collect_table("sail_topics", ["sail_id", *similarity.CODE_COLUMNS], [is_selected]).sort_by(
        "sail_id"
    )
    sail_ids = candidates["sail_id"].to_pylist()
    query_index = sail_ids.index(sail_id)
    (similarities,) = similarity.compute_similarities(candidates.slice(query_index, 1), candidates)
    match_indexes = similarity.rank_matches(similarities, query_index, max_count)
    return [(sail_ids[index], float(similarities[index])) for index in match_indexes]


def find_similar_sails(lake: Lake, sail_id: str, max_count: int) -> list[dict[str, Any]]:
    """Return up to `max_count` other sails whose similarity is positive, in descending order of it, ties by ID."""
    lake.require_results("sail_topics")
    sail_id = sail_id.strip().lower()
    query = _read_query(lake, sail_id)
    if similarity.has_codes(query):
        matches = _match_by_codes(lake, query, max_count)
    else:
        matches = _match_by_cosine(lake, sail_id, max_count)

    match_ids = pa.array([match_id for match_id, _ in matches], pa.string())
    sails = lake.collect_table("sails", _SAIL_COLUMNS, [("sail_id", "in", match_ids)])
    sails_by_id = {sail["sail_id"]: sail for sail in sails.to_pylist()}
    vessel_names = read_vessel_names(lake, sails["vessel_id"].unique())
    return [
        {
            "sail_id": match_id,
            "similarity": round(score, _SIMILARITY_DECIMALS),
            **sail,
            "name": vessel_names.get(sail["vessel_id"]),
        }
        for match_id, score in matches
        if (sail := sails_by_id.get(match_id))
    ]
