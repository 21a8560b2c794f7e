"""`spark-submit jobs/ingest.py INPUT... --lake DIR` is `aisnav ingest` on the submitted Spark."""

from aisnav_spark.cli import main

main("ingest")
