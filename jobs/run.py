"""`spark-submit jobs/run.py INPUT... --lake DIR` is `aisnav run` on the submitted Spark."""

from aisnav_spark.cli import main

main("run")
