"""`spark-submit jobs/watch.py ARGS` is `aisnav watch ARGS` on the submitted Spark."""

from aisnav_spark.cli import main

main("watch")
