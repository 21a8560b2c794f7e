"""`spark-submit jobs/update.py ARGS` is `aisnav update ARGS` on the submitted Spark."""

from aisnav_spark.cli import main

main("update")
