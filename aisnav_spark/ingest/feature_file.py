"""A user's GIS file as features in WGS84: what the readers of `ports.file` and `zones.file` share."""

import json
import math
import warnings
import zipfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import TYPE_CHECKING, Any

import numpy as np
import shapely

from aisnav_spark.core.dataset_files import list_dataset_files
from aisnav_spark.core.errors import UserError
from aisnav_spark.ingest.inference.column_names import normalise_name

if TYPE_CHECKING:
    from geopandas import GeoDataFrame

MAX_FILE_MB = 100  # the whole World Port Index is 3 MB
MAX_FEATURE_COUNT = 20_000  # bounds the index that each worker builds
MAX_VERTEX_COUNT = 2_000_000
_MAX_PROJECTED_EDGE_M = 1000.0  # reprojection bends a straight edge of this length by centimetres
_GEOJSON_SUFFIXES = (".geojson", ".json")
_GEOPARQUET_SUFFIXES = (".parquet", ".geoparquet")  # pyogrio's GDAL has no Parquet driver
# GDAL finds a column `WKT` by itself. These are the names that GeoPandas, PostGIS and QGIS's clipboard give it.
_CSV_OPEN_OPTIONS = {"GEOM_POSSIBLE_NAMES": "geometry,geom,the_geom,wkt_geom", "KEEP_GEOM_COLUMNS": "NO"}


@dataclass(frozen=True, kw_only=True)
class Feature:
    geometry: shapely.Geometry | None
    properties: Mapping[str, str]  # the non-empty values, by normalised name
    location: str  # in the file, such as "line 4" or "feature 2"

    @classmethod
    def from_values(cls, geometry: shapely.Geometry | None, values: Mapping[str, Any], location: str) -> Feature:
        texts = {normalise_name(name): text for name, value in values.items() if (text := _format_value(value))}
        return cls(geometry=geometry, properties=texts, location=location)

    def get_property(self, *aliases: str) -> str:
        """Return the value of the first of the normalised names `aliases` that has one, or an empty string."""
        return next((self.properties[alias] for alias in aliases if alias in self.properties), "")

    def format_label(self, name: str) -> str:
        """Identify the feature in an error message."""
        return f"{self.location} ({name!r})" if name else self.location


def _format_value(value: object) -> str:
    is_missing = value is None or (isinstance(value, float) and math.isnan(value))
    return "" if is_missing else str(value).strip()


@contextmanager
def check_feature_file(path: Path, setting_name: str, remedy: str) -> Iterator[None]:
    """Check the dataset's size, and raise each fault that the block finds in it as a `UserError`."""
    try:
        if not path.exists():
            raise ValueError("it does not exist")
        if sum(file.stat().st_size for file in list_dataset_files(path)) > MAX_FILE_MB * 1_000_000:
            raise ValueError(f"it is larger than the limit of {MAX_FILE_MB} MB")
        yield
    except UnicodeDecodeError as error:
        raise UserError(f"Cannot use {setting_name} {path}: its text is not UTF-8. Save it as UTF-8.") from error
    except (OSError, ValueError, RecursionError, zipfile.BadZipFile, shapely.errors.ShapelyError) as error:
        raise UserError(f"Cannot use {setting_name} {path}: {str(error).rstrip('.')}. {remedy}") from error


def read_features(path: Path) -> list[Feature]:
    """Read every layer that has geometries. One without a coordinate system is taken to be in WGS84."""
    from pyogrio.errors import DataLayerError, DataSourceError
    from pyproj.exceptions import ProjError

    try:
        with warnings.catch_warnings(action="ignore"):  # GDAL's, about open rings, measures and repeated IDs
            layers = _read_layers(path)
        if (feature_count := sum(map(len, layers.values()))) > MAX_FEATURE_COUNT:
            raise ValueError(f"it has more than the limit of {MAX_FEATURE_COUNT:,} features")
        if path.suffix.lower() in _GEOJSON_SUFFIXES:
            _check_geojson_feature_count(path, feature_count)
        if sum(layer.count_coordinates().sum() for layer in layers.values()) > MAX_VERTEX_COUNT:
            raise ValueError(f"it has more than the limit of {MAX_VERTEX_COUNT:,} vertices")
        return [
            feature
            for name, layer in layers.items()
            for feature in _list_features(layer, f" of layer {name}" if len(layers) > 1 else "")
        ]
    except (DataLayerError, DataSourceError, ProjError) as error:
        reason = str(error).partition("; It might help")[0]  # the rest is advice on GDAL's own syntax for paths
        raise ValueError(reason.replace(f"'{path}'", "it is")) from error


def _check_geojson_feature_count(path: Path, read_count: int) -> None:
    """GDAL skips, without a warning, each member of `features` whose `type` is not exactly "Feature"."""
    text = path.read_text(encoding="utf-8-sig").strip("\x1e \t\r\n")
    document, _ = json.JSONDecoder(strict=False).raw_decode(text)  # the first document, if there is one on each line
    if (skipped_count := len(document.get("features", ())) - read_count) > 0:
        raise ValueError(f'{skipped_count:,} of its features lack "type": "Feature"')


def _read_layers(path: Path) -> dict[str, GeoDataFrame]:
    import geopandas
    import pyogrio

    if path.suffix.lower() in _GEOPARQUET_SUFFIXES:
        return {path.stem: geopandas.read_parquet(path)}
    open_options = _CSV_OPEN_OPTIONS if path.suffix.lower() in (".csv", ".tsv") else {}
    layers = {
        prefix + name: pyogrio.read_dataframe(
            source, layer=index, on_invalid="fix", max_features=MAX_FEATURE_COUNT + 1, **open_options
        )
        for prefix, source in _list_sources(path).items()
        for index, (name, geometry_type) in enumerate(pyogrio.list_layers(source))
        if geometry_type is not None or open_options
    }
    return {name: layer for name, layer in layers.items() if isinstance(layer, geopandas.GeoDataFrame)}


def _list_sources(path: Path) -> dict[str, str]:
    """Return the paths for GDAL to open, by a prefix for their layers' names.

    GDAL looks only in the root of a zip file, but compressing a directory puts its shapefiles below that. A member
    whose name starts with a dot is macOS's metadata.
    """
    if path.suffix.lower() != ".zip":
        return {"": str(path)}
    with zipfile.ZipFile(path) as archive:
        members = list(map(PurePosixPath, archive.namelist()))
    directories = {member.parent for member in members if member.match("[!.]*.shp", case_sensitive=False)}
    if not directories - {PurePosixPath()}:
        return {"": str(path)}
    return {
        f"{directory}/": str(PurePosixPath("/vsizip/{" + str(path) + "}", directory))
        for directory in sorted(directories)
    }


def _list_features(layer: GeoDataFrame, location_suffix: str) -> list[Feature]:
    attributes = layer.drop(columns=layer.active_geometry_name)
    with np.errstate(invalid="ignore"):  # for infinities
        attributes = attributes.convert_dtypes()  # a column of integers with nulls is read as floats
    records = attributes.astype(object).where(attributes.notna(), None).to_numpy()
    return [
        Feature.from_values(
            geometry, dict(zip(attributes.columns, record, strict=True)), f"feature {number}{location_suffix}"
        )
        for number, (geometry, record) in enumerate(zip(_convert_to_wgs84(layer), records, strict=True), 1)
    ]


def _convert_to_wgs84(layer: GeoDataFrame) -> np.ndarray:
    geometries = layer.geometry.force_2d()
    if layer.crs is None or not (layer.crs.is_projected or layer.crs.is_geographic):
        return geometries.to_numpy()
    if layer.crs.is_projected:
        max_edge_length = _MAX_PROJECTED_EDGE_M / layer.crs.axis_info[0].unit_conversion_factor
        added_vertex_count = geometries.length.sum() / max_edge_length
        if not added_vertex_count <= MAX_VERTEX_COUNT:
            raise ValueError(f"reprojecting it needs more than the limit of {MAX_VERTEX_COUNT:,} vertices")
        geometries = geometries.segmentize(max_edge_length)
    return geometries.to_crs("EPSG:4326").to_numpy()
