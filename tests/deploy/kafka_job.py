"""Sends rounds of messages to a Kafka topic, and starts and stops `watch` after each.

The arguments are the lake, the broker, and a pickled list of rounds, each a list of (partition, value). In the first
round, the query fails after it has appended its positions, and before Spark commits the micro-batch.
"""

import pickle
import sys
from pathlib import Path
from unittest.mock import patch

import pytest
from pyspark.errors import StreamingQueryException

from aisnav_spark import Aisnav
from aisnav_spark.lake.lake import Lake
from aisnav_spark.spark.launcher import JobSize, LaunchOptions
from aisnav_spark.spark.session import get_user_session

TOPIC = "ais"
append_live_rows = Lake.append_live_rows


def append_and_fail(lake, name, *arguments):
    append_live_rows(lake, name, *arguments)
    if name == "live_positions":
        raise OSError("injected failure")


def run_rounds(lake, broker, rounds_file):
    spark = get_user_session(LaunchOptions(size=JobSize.SMALL, use_quick_jit=True))
    options = {"kafka.bootstrap.servers": broker}

    def watch_topic():
        stream = spark.readStream.format("kafka").options(**options, subscribe=TOPIC, startingOffsets="earliest")
        query = Aisnav(lake, spark).watch(stream.load(), TOPIC)
        query.processAllAvailable()
        query.stop()

    for round_index, messages in enumerate(pickle.loads(Path(rounds_file).read_bytes())):
        rows = spark.createDataFrame(messages, "partition int, value binary").coalesce(1)
        rows.write.format("kafka").options(**options, topic=TOPIC).save()
        if round_index:
            watch_topic()
            continue
        expected_failure = pytest.raises(StreamingQueryException, match="injected failure")
        with patch.object(Lake, "append_live_rows", append_and_fail), expected_failure:
            watch_topic()


if __name__ == "__main__":
    run_rounds(*sys.argv[1:])
