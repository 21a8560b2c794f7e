import numpy as np
import pyarrow as pa
import pytest

from aisnav_spark.core.timestamps import DAY_US
from aisnav_spark.geo import sphere
from aisnav_spark.patterns.codebook import POSITION
from aisnav_spark.patterns.descriptions import describe_topics, summarise_topics
from aisnav_spark.patterns.documents import encode_documents
from harness.lakes import read_table
from tests.patterns.builders import KM_PER_DEGREE, make_equator_codebook, make_equator_samples, make_uniform_model

CODE_COUNT = 101
HOUR_US = DAY_US // 24
EASTWARD = np.arange(21)


def name_kilometre(xyz, port_radius_m):
    return f"km {sphere.to_lonlat(xyz)[0] * KM_PER_DEGREE:.0f}"


def describe_sails(paths_km, codes_by_topic=(range(CODE_COUNT),), start_hours=0, duration_hours=1):
    samples = [make_equator_samples(path_km) for path_km in paths_km]
    start_us = np.broadcast_to(start_hours, len(samples)) * HOUR_US
    start_lon, start_lat = sphere.to_lonlat(np.array([sail[0, POSITION] for sail in samples]))
    end_lon, end_lat = sphere.to_lonlat(np.array([sail[-1, POSITION] for sail in samples]))
    sails = pa.table(
        {
            "sail_id": list(map(str, range(len(samples)))),
            "type": ["tug"] * len(samples),
            "distance_m": [1000.0 * len(sail) for sail in samples],
            "start_time": start_us,
            "end_time": start_us + duration_hours * HOUR_US,
            "start_lon": start_lon,
            "start_lat": start_lat,
            "end_lon": end_lon,
            "end_lat": end_lat,
        }
    )
    model = make_uniform_model(CODE_COUNT, *codes_by_topic)
    documents = encode_documents(samples, make_equator_codebook(CODE_COUNT))
    topics = summarise_topics(model, sails, samples, documents, model.infer_mixes(documents))
    return describe_topics(topics, name_kilometre)["description"].to_pylist()


@pytest.mark.parametrize(
    ("paths_km", "expected_start"),
    [
        ([EASTWARD] * 4, "From km 0 to km 20, heading east at 10 kn; mostly tug vessels"),
        ([EASTWARD[::-1]] * 4, "From km 20 to km 0, heading west"),
        ([EASTWARD, EASTWARD[::-1]] * 2, "Between km 0 and km 20, both ways"),
        ([np.r_[EASTWARD, EASTWARD[::-1]]] * 4, "Between km 0 and km 20, both ways"),
        ([EASTWARD] * 9 + [np.arange(101)], "From km 0 to km 20"),
        (np.arange(100).reshape(10, 10), "Various trips"),
    ],
)
def test_description_states_only_a_trip_that_the_sails_make(paths_km, expected_start):
    (description,) = describe_sails(paths_km)
    assert description.startswith(expected_start)


def test_trip_is_the_part_of_the_sails_in_the_topic_and_needs_own_sails():
    main, minor = describe_sails([np.arange(101)] * 3, codes_by_topic=[range(71), range(71, 101)])
    assert main.startswith("From km 0 to km 70")
    assert minor.startswith("Various trips in the waters of km 71 and km 100")


@pytest.mark.parametrize(
    ("start_hours", "duration_hours", "expected_clause"),
    [
        (range(24), 1, "at all hours"),
        ([7], 48 * 24, "at all hours"),
        (range(3, 21), 1, "quiet 21:00–03:00 UTC"),
        (range(10, 28), 1, "quiet 04:00–10:00 UTC"),
        ([22, 22], 6, "busiest 22:00–04:00 UTC"),
    ],
)
def test_description_states_the_hours_of_the_sails(start_hours, duration_hours, expected_clause):
    paths_km = [EASTWARD] * len(start_hours)
    (description,) = describe_sails(paths_km, start_hours=start_hours, duration_hours=duration_hours)
    assert f"; {expected_clause};" in description


def test_description_names_the_port_and_direction(updated):
    port_names = read_table(updated, "ports")["name"].to_pylist()
    gate_name = next(name for name in port_names if name.endswith("gate"))
    topics = read_table(updated, "topics").to_pylist()
    tanker_descriptions = [topic["description"] for topic in topics if topic["vessel_types"][:1] == ["tanker"]]
    assert any(text.startswith(f"From {gate_name} to ") and "heading east" in text for text in tanker_descriptions)
