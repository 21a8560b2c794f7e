"""Density rasters, read back with GDAL."""

import numpy as np
import pyarrow as pa
import pytest
import rasterio
import rasterio.warp

from aisnav_spark.core.errors import UserError
from aisnav_spark.export.raster import write_density_raster
from aisnav_spark.traffic.density_grid import DensityGrid
from harness.lakes import read_table


def write_points(path, points, cell_m):
    """Give the cell of the nth point n hours and 10 n transits."""
    grid = DensityGrid(cell_m)
    x, y = np.floor(grid.project_points(*np.transpose(points))).astype(np.int32)
    hours = np.arange(1.0, len(points) + 1)
    write_density_raster(path, pa.table({"cell_x": x, "cell_y": y, "hours": hours, "transits": 10 * hours}), grid)


@pytest.mark.parametrize(
    ("points", "expected_epsg", "max_width"),
    [
        ([(4.3, 51.3)], 6933, 1),
        ([(-1.5, 50.1), (4.3, 51.3), (4.3, 58)], 6933, 600),
        ([(179.999, -17), (-179.999, -17), (-175, -21)], None, 500),
        ([(-179, 60), (-70, -55), (0.1, 0.1), (104, 1), (179, 80)], 6933, 35_000),
    ],
)
def test_values_lie_at_their_coordinates(tmp_path, points, expected_epsg, max_width):
    path = tmp_path / "density.tif"
    write_points(path, points, cell_m=1000)
    assert list(tmp_path.iterdir()) == [path]
    assert path.stat().st_size < 200_000
    with rasterio.open(path) as raster:
        assert raster.tags(ns="IMAGE_STRUCTURE")["LAYOUT"] == "COG"
        assert raster.descriptions == ("hours", "transits")
        assert raster.crs.to_epsg() == expected_epsg
        assert raster.res == pytest.approx((1000, 1000), rel=1e-4)
        assert raster.width <= max_width
        x, y = rasterio.warp.transform("EPSG:4326", raster.crs, *zip(*points, strict=True))
        values = [pixel.tolist() for pixel in raster.sample(zip(x, y, strict=True))]
    assert values == [[number, 10 * number] for number in range(1, len(points) + 1)]


def test_overviews_keep_the_unit_and_the_total(tmp_path):
    path = tmp_path / "density.tif"
    write_points(path, [(0.01, 50), (0.02, 50), (25, 55)], cell_m=1000)
    with rasterio.open(path) as raster:
        assert raster.overviews(1) == [2, 4, 8]
    for level in range(3):
        with rasterio.open(path, overview_level=level) as overview:
            cells_per_pixel = np.prod(overview.res) / 1000**2
            assert overview.read().sum(axis=(1, 2)) * cells_per_pixel == pytest.approx([6, 60], rel=1e-3)


def test_exported_raster_has_the_stored_totals(updated, tmp_path, aisnav):
    expected = read_table(updated, "density").to_pandas()[["hours", "transits"]].sum().to_numpy()
    assert aisnav("export", "density", "--out", tmp_path / "a.tif", "--lake", updated).status == 0
    with rasterio.open(tmp_path / "a.tif") as raster:
        assert raster.read().sum(axis=(1, 2)) == pytest.approx(expected, rel=1e-5)


def test_too_many_cells_are_refused_with_a_remedy(tmp_path):
    with pytest.raises(UserError, match=r"density\.cell_m"):
        write_points(tmp_path / "density.tif", [(-100, -50), (0, 0), (100, 50)], cell_m=10)
