"""`spark-submit jobs/maintain.py ARGS` is `aisnav maintain ARGS` on the submitted Spark."""

from aisnav_spark.cli import main

main("maintain")
