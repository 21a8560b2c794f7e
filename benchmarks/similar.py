"""`similar` on a lake that holds a million sails, each along a random part of one lane of 240 topics."""

from pathlib import Path

import numpy as np
import pyarrow as pa

from aisnav_spark.core.arrow import build_table, to_list_array
from aisnav_spark.core.ids import hash_content
from aisnav_spark.geo import sphere
from aisnav_spark.lake.lake import Lake
from aisnav_spark.lake.schemas import SAIL_TOPICS, SAILS
from aisnav_spark.patterns.similarity import build_similarity_columns
from benchmarks.inputs import SEED
from benchmarks.measure import Rows, measure_aisnav

_SAIL_COUNT = 1_000_000
_SAILS_PER_BATCH = 20_000
_TOPIC_COUNT = 240
_CODES_PER_TOPIC = 68  # for nearly the largest default codebook
_CODE_COUNT = _TOPIC_COUNT * _CODES_PER_TOPIC
_CODE_SPACING_DEG = 0.005
_CODES_PER_SAIL = 40
_QUERY_INDEX = _SAIL_COUNT // 2  # finding the middle sail takes the mean time
_NEIGHBOUR_COUNT = 10  # the default of --top


def _build_sail_topics(sail_ids: list[str], first_codes: np.ndarray) -> pa.Table:
    """Each sail has one sample of each of `_CODES_PER_SAIL` consecutive codes."""
    codes = first_codes[:, None] + np.arange(_CODES_PER_SAIL)
    mixes = np.zeros((len(codes), _TOPIC_COUNT))
    np.add.at(mixes, (np.arange(len(codes))[:, None], codes // _CODES_PER_TOPIC), 1 / _CODES_PER_SAIL)
    code_positions = sphere.to_xyz(np.arange(_CODE_COUNT) * _CODE_SPACING_DEG, np.zeros(_CODE_COUNT))
    documents = pa.table({"codes": to_list_array(codes), "counts": to_list_array(np.ones_like(codes))})
    columns = build_similarity_columns(list(code_positions[codes]), documents, mixes)
    return build_table(SAIL_TOPICS, {"sail_id": sail_ids, "topics": to_list_array(mixes), **columns})


def _write_lake(lake: Lake, sail_ids: list[str], first_codes: np.ndarray) -> None:
    sails = build_table(SAILS, {"sail_id": sail_ids, "vessel_id": "219000001", "start_time": 0, "end_time": 0})
    batches = [slice(start, start + _SAILS_PER_BATCH) for start in range(0, _SAIL_COUNT, _SAILS_PER_BATCH)]
    sail_topics = pa.concat_tables(_build_sail_topics(sail_ids[batch], first_codes[batch]) for batch in batches)
    with lake.open_transaction("run"):
        lake.write_table("sails", sails)
        lake.write_table("sail_topics", sail_topics)


def generate_rows(directory: Path) -> Rows:
    sail_ids = list(map(hash_content, range(_SAIL_COUNT)))
    first_codes = np.random.default_rng(SEED).integers(_CODE_COUNT - _CODES_PER_SAIL, size=_SAIL_COUNT)
    _write_lake(Lake(directory / "lake"), sail_ids, first_codes)
    offsets = np.abs(first_codes - first_codes[_QUERY_INDEX])
    max_offset = np.sort(offsets)[_NEIGHBOUR_COUNT]  # the first is the query itself
    nearest_ids = {sail_ids[index] for index in np.flatnonzero(offsets <= max_offset) if index != _QUERY_INDEX}
    query = measure_aisnav("similar", sail_ids[_QUERY_INDEX], "--json", "--lake", directory / "lake")
    yield "Sails", "Time and memory", "The true ten nearest found"
    yield f"{_SAIL_COUNT:,}", query, sum(sail_id in query.output for sail_id in nearest_ids)
