"""Density as a Cloud-Optimised GeoTIFF, written from its occupied cells one tile at a time."""

import math
import tempfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
import rasterio
import rasterio.shutil
from rasterio.transform import Affine
from rasterio.windows import Window

from aisnav_spark.core.arrow import get_array
from aisnav_spark.core.errors import UserError
from aisnav_spark.traffic.density_grid import CRS, CRS_CENTRED_ON_ANTIMERIDIAN, DensityGrid

_BAND_UNITS = {"hours": "vessel-hours per cell", "transits": "transits per cell"}  # by column, in order of band
_TILE_PIXELS = 512  # on each side
_MAX_PIXEL_COUNT = 2**36  # the world at 100 m. GDAL visits every tile, even an empty one.
_CACHE_BYTES = 2**26  # GDAL's default grows with the machine's memory


@dataclass(frozen=True, kw_only=True)
class _SparseRaster:
    crs: str
    transform: Affine
    width: int
    height: int
    # One entry for each occupied cell.
    columns: np.ndarray
    rows: np.ndarray
    band_values: list[np.ndarray]


def write_density_raster(path: Path, cells: pa.Table, grid: DensityGrid) -> None:
    """Write a band of `hours` and one of `transits`. `cells` also has `cell_x` and `cell_y`, and at least one row.

    A cell without traffic is 0, which is also the no-data value, so that the map under it shows. An overview's pixel is
    the mean of all its cells, empty ones too. So it has the same unit, and the same total once weighted by area.
    """
    raster = _build_sparse_raster(cells, grid)
    if raster.width * raster.height > _MAX_PIXEL_COUNT:
        raise UserError(
            f"At {grid.cell_m:g} m, this traffic spans {raster.width:,} × {raster.height:,} cells, too many for a "
            "raster. Export it as .gpkg, or choose larger cells with `aisnav density --set density.cell_m=METRES`."
        )
    overview_count = max(math.ceil(math.log2(max(raster.width, raster.height) / _TILE_PIXELS)), 0)
    with rasterio.Env(GDAL_CACHEMAX=_CACHE_BYTES), tempfile.TemporaryDirectory(dir=path.parent) as directory:
        base_path = f"{directory}/density.tif"
        for level in range(overview_count + 1):
            _write_level(base_path + ".ovr" * level, raster, factor=2**level)  # GDAL follows this chain of names
        rasterio.shutil.copy(
            base_path,
            path,
            driver="COG",
            blocksize=_TILE_PIXELS,
            compress="deflate",
            overviews="force_use_existing",
            sparse_ok=True,
            bigtiff="if_safer",
        )


def _build_sparse_raster(cells: pa.Table, grid: DensityGrid) -> _SparseRaster:
    """Crop to the cells. The projection is centred on 180° if that makes the raster less than half as wide."""
    x = get_array(cells, "cell_x").astype(np.int64)
    y = get_array(cells, "cell_y").astype(np.int64)
    shifted_x = x % grid.column_count - grid.column_count // 2
    is_across_antimeridian = 2 * np.ptp(shifted_x) < np.ptp(x)
    if is_across_antimeridian:
        x = shifted_x
    return _SparseRaster(
        crs=CRS_CENTRED_ON_ANTIMERIDIAN if is_across_antimeridian else CRS,
        transform=Affine(grid.side_m, 0, x.min() * grid.side_m, 0, -grid.side_m, (y.max() + 1) * grid.side_m),
        width=int(np.ptp(x)) + 1,
        height=int(np.ptp(y)) + 1,
        columns=x - x.min(),
        rows=y.max() - y,
        band_values=[get_array(cells, name) for name in _BAND_UNITS],
    )


def _write_level(path: str, raster: _SparseRaster, factor: int) -> None:
    """Write the raster, reduced by about `factor`, as a GeoTIFF that stores only its occupied tiles."""
    width = math.ceil(raster.width / factor)
    height = math.ceil(raster.height / factor)
    column_scale = raster.width / width
    row_scale = raster.height / height
    tile_columns, columns = np.divmod(((raster.columns + 0.5) / column_scale).astype(np.int64), _TILE_PIXELS)
    tile_rows, rows = np.divmod(((raster.rows + 0.5) / row_scale).astype(np.int64), _TILE_PIXELS)
    tile_keys = tile_rows * width + tile_columns
    order = np.argsort(tile_keys, kind="stable")
    profile = {
        "width": width,
        "height": height,
        "count": len(_BAND_UNITS),
        "dtype": "float32",
        "nodata": 0,
        "crs": raster.crs,
        "transform": raster.transform @ Affine.scale(column_scale, row_scale),
        "blockxsize": _TILE_PIXELS,
        "blockysize": _TILE_PIXELS,
    }
    with rasterio.open(
        path, "w", "GTiff", tiled=True, sparse_ok=True, compress="zstd", zstd_level=1, **profile
    ) as file:
        file.descriptions = tuple(_BAND_UNITS)
        file.units = tuple(_BAND_UNITS.values())
        for indexes in np.split(order, np.flatnonzero(np.diff(tile_keys[order])) + 1):
            left = tile_columns[indexes[0]] * _TILE_PIXELS
            top = tile_rows[indexes[0]] * _TILE_PIXELS
            window = Window(left, top, _TILE_PIXELS, _TILE_PIXELS).crop(height, width)
            pixels = rows[indexes] * window.width + columns[indexes]
            sums = [np.bincount(pixels, values[indexes], window.width * window.height) for values in raster.band_values]
            means = np.reshape(sums, (-1, window.height, window.width)) / (column_scale * row_scale)
            file.write(means.astype(np.float32), window=window)
