"""Commands cut down to the stages that a test asserts on."""

from aisnav_spark.core.progress import Progress
from aisnav_spark.lake.lake import Lake
from aisnav_spark.pipeline.run import run_pipeline


def update_stages(lake_path, input_file, stages):
    """As `aisnav update`, for `stages` and their dependencies alone."""
    run_pipeline(Lake(lake_path), "update", [str(input_file)], stages, {}, Progress())
