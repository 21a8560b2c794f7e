"""Spark properties for an aisnav process that starts its own Spark."""

import os
from collections.abc import Mapping
from pathlib import Path

type SparkProperties = Mapping[str, object]


def configure_spark(
    directory: Path, properties: SparkProperties, environment: Mapping[str, str] = os.environ
) -> dict[str, str]:
    """Write `properties` to spark-defaults.conf in `directory`, and return an environment in which Spark reads it."""
    (directory / "spark-defaults.conf").write_text("".join(f"{key} {value}\n" for key, value in properties.items()))
    return {**environment, "SPARK_CONF_DIR": str(directory)}
