"""The live job against the Kafka broker of `scripts/kafka`, on loopback. This runs with `scripts/test -m cluster`."""

import os
import pickle
import shutil
import socket
import subprocess
import sys
from datetime import UTC, datetime, timedelta
from importlib.metadata import version
from pathlib import Path

import psutil
import pytest

from aisnav_spark import Aisnav
from aisnav_spark.spark.launcher import get_maven_packages
from harness.kills import kill_process_tree, wait_until
from harness.lakes import read_sorted_rows
from harness.spark_conf import configure_spark
from tests.lake.test_format_1 import ARCHIVE, LIVE_POSITION_COUNT
from tests.streaming.builders import MMSI, START_S, encode_json, encode_position, encode_static_report

pytestmark = [pytest.mark.cluster, pytest.mark.xdist_group("spark")]
KAFKA_SCRIPT = Path(__file__).parents[2] / "scripts/kafka"
KAFKA_JOB = Path(__file__).with_name("kafka_job.py")
BROKER_PORT = 19092


def is_broker_listening():
    with socket.socket() as client:
        return client.connect_ex(("127.0.0.1", BROKER_PORT)) == 0


@pytest.fixture
def broker(tmp_path):
    command = [KAFKA_SCRIPT, tmp_path / "kafka", str(BROKER_PORT)]
    server = psutil.Popen(command, env=os.environ | {"AISNAV_PYTHON": sys.executable})
    wait_until(is_broker_listening, server)
    assert server.poll() is None
    yield f"127.0.0.1:{BROKER_PORT}"
    kill_process_tree(server)


def build_shared_id_messages(minutes):
    """The vessel reports from two places in turn."""
    return [
        encode_json(time=START_S + 60 * minute, lon=11.5 + 0.002 * minute, lat=56 + minute % 2) for minute in minutes
    ]


def test_bad_records_and_a_failed_batch_lose_and_repeat_nothing(broker, tmp_path):
    shutil.unpack_archive(ARCHIVE, tmp_path)
    lake = tmp_path / "lake"
    first_part, last_part = encode_static_report(name="ANNA")
    bad_values = [None, "", "a\x00b", '{"mmsi": ', "x" * 500_000, encode_json(time="2099-01-01T00:00:01")]
    two_sentences = f"{encode_position(MMSI + 1)}\r\n{encode_position(MMSI + 2)}"
    rounds = [
        [(0, value) for value in (*bad_values, two_sentences, first_part)]
        + [(1, value) for value in build_shared_id_messages(range(4))],
        [(1, value) for value in (last_part, *build_shared_id_messages(range(3, 10)))],  # minute 3 is a duplicate
    ]
    encoded_rounds = [
        [(partition, None if value is None else value.encode()) for partition, value in messages] for messages in rounds
    ]
    rounds_file = tmp_path / "rounds.pickle"
    rounds_file.write_bytes(pickle.dumps(encoded_rounds))
    packages = f"{get_maven_packages(with_s3=False)},org.apache.spark:spark-sql-kafka-0-10_2.13:{version('pyspark')}"
    environment = configure_spark(tmp_path, {"spark.jars.packages": packages})

    start_time = datetime.now(UTC)
    command = [sys.executable, KAFKA_JOB, lake, broker, rounds_file]
    job = subprocess.run(command, env=environment, capture_output=True, text=True, check=False)
    assert job.returncode == 0, job.stderr[-5000:]

    positions = read_sorted_rows(lake, "live_positions")
    assert len(positions) == LIVE_POSITION_COUNT + 2 + 10
    sentence_times = [row["time"] for row in positions if row["vessel_id"] in (str(MMSI + 1), str(MMSI + 2))]
    assert [timedelta() < time - start_time < timedelta(hours=1) for time in sentence_times] == [True, True]
    rejects = sorted((row["file"], row["line"], row["reason"]) for row in read_sorted_rows(lake, "live_rejects"))
    reasons = ["empty_record", "empty_record", "unknown_format", "bad_json", "line_too_long", "stray_date"]
    assert rejects == [("ais-0", offset, reason) for offset, reason in enumerate(reasons)]
    assert Aisnav(lake).status()["live"]["tables"]["live_rejects"] == len(bad_values)
    assert [(row["name"], row["ship_type"]) for row in read_sorted_rows(lake, "live_vessels")] == [("ANNA", "70")]
    assert [row["kind"] for row in read_sorted_rows(lake, "live_anomalies")] == ["shared_id"]
    assert "'name': 'ANNA', 'type': 'cargo'" in job.stdout
