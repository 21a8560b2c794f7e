"""The check that a file's metadata declares longitude and latitude in WGS84."""

import re
from collections.abc import Mapping
from typing import Any

from aisnav_spark.ingest.inference.points import WGS84_SRIDS
from aisnav_spark.ingest.limits import InvalidFileError

WGS84_CRS_CODES = ("CRS84", *map(str, WGS84_SRIDS))


def check_declared_crs(crs: Mapping[str, Any]) -> None:
    """Raise `InvalidFileError` if GeoJSON's `crs` or Esri's `spatialReference` names another system."""
    properties = crs.get("properties")
    name = properties.get("name", properties.get("code")) if isinstance(properties, dict) else crs.get("wkid")
    if name is not None and re.split(r"[:/]", str(name))[-1] not in WGS84_CRS_CODES:
        raise InvalidFileError(f"its geometry is in {str(name)[:100]}. Convert it to WGS84")
