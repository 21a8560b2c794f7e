"""The printed report: its text in any script, its maps, and its pages on lakes with and without the traffic tables."""

import re
import shutil
from itertools import pairwise
from pathlib import Path

import matplotlib
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.text import Text

from aisnav_spark import Aisnav
from aisnav_spark.lake.lake import Lake
from aisnav_spark.lake.stages import record_load
from aisnav_spark.queries.report_tables import read_report_tables, summarise_lake
from aisnav_spark.queries.report_traffic import read_traffic_figures
from aisnav_spark.queries.view import LakeView
from aisnav_spark.report.pdf import document, layout, text
from aisnav_spark.report.pdf.density_map import build_density_image
from aisnav_spark.report.pdf.maps import split_regions
from aisnav_spark.report.traffic import DensityFigures
from aisnav_spark.traffic.density_grid import DensityGrid

pytestmark = pytest.mark.filterwarnings("error:Glyph .* missing")

JEBEL_ALI = "ميناء جبل علي"
DAMMAM = "الدمام"
NAMES = ["横浜 ふ頭", "부산항", "上海洋山 臺灣", "Новороссийск", JEBEL_ALI, "חיפה", "แหลมฉบัง", "मुंबई", "$a^$\x1b"]


@pytest.fixture
def page():
    with matplotlib.rc_context({"font.family": text.register_font_families()}):
        figure = layout.create_page("", "")
        FigureCanvasAgg(figure)
        yield figure


def list_texts_from_left(figure):
    drawn_texts = [(item.get_window_extent(), item.get_text()) for item in figure.texts if item.get_text()]
    drawn_texts.sort(key=lambda pair: pair[0].x0)
    assert all(left.x1 <= right.x0 + 1 for (left, _), (right, _) in pairwise(drawn_texts))
    return [string for _, string in drawn_texts]


def draw_pages(lake_path, **filters):
    """Return the strings on each page, by its title."""
    view = LakeView(Lake(lake_path), {}, **filters)
    tables = read_report_tables(view)
    pages = document._iter_pages(tables, summarise_lake(view), read_traffic_figures(view), max_gap_s=7500)
    return {page.texts[0].get_text(): [item.get_text() for item in page.findobj(Text)] for page in pages}


def test_right_to_left_names_do_not_reorder_a_table_row(page):
    columns = [layout.Column("", 0.2, "name")] * 3
    layout.draw_table(page, 0.5, columns, [(JEBEL_ALI, "→", DAMMAM)])
    assert list_texts_from_left(page) == [JEBEL_ALI, "→", DAMMAM]


def test_sentence_that_begins_with_a_right_to_left_name_runs_from_the_left(page):
    text.draw_sentence(page, 0.1, 0.5, f"{JEBEL_ALI} 12 km NW to {DAMMAM}, eastbound", size_pt=8)
    assert list_texts_from_left(page) == [JEBEL_ALI, "12 km NW to", DAMMAM, ", eastbound"]


@pytest.mark.parametrize("name", ["横浜" * 40, "x" * 200, JEBEL_ALI * 10])
def test_long_name_is_cut_to_its_width(page, name):
    truncated = text.truncate_text(name, max_width_pt=100, size_pt=8)
    assert truncated.endswith("…")
    assert 80 < text.measure_width_pt(truncated, size_pt=8) <= 100


def test_distant_regions_get_a_map_each_and_a_stray_point_none():
    offsets = np.random.default_rng(0).uniform(-1, 1, (1000, 2))
    points = np.vstack([offsets + np.array([180, -20]), offsets[:300] + np.array([150, 30]), [[100, 0]]])
    boxes = [extent.box % 360 for extent in split_regions(points)]
    assert np.allclose(boxes, np.array([[179, -21, 181, -19], [149, 29, 151, 31]]) % 360, atol=0.1)


@pytest.mark.parametrize(("width_in", "expected_hours_per_km2"), [(10, 40), (0.4, 10)])
def test_density_is_in_hours_per_square_kilometre_across_the_antimeridian(width_in, expected_hours_per_km2):
    grid = DensityGrid(500)
    cells = pa.table({"cell_x": [-grid.column_count // 2 + 10], "cell_y": [10], "hours": [10.0]})
    density = DensityFigures(grid=grid, cells=cells, type_totals=pd.DataFrame(), hours_series=pd.DataFrame())
    image = build_density_image(density, (179.8, -0.2, 180.2, 0.2), width_in)
    ((row, column),) = np.argwhere(image.hours_per_km2)
    assert image.hours_per_km2[row, column] == pytest.approx(expected_hours_per_km2, rel=1e-3)
    assert [image.lon_edges[column], image.lat_edges[row]] == pytest.approx([180.05, 0.04], abs=0.01)


def test_lake_without_traffic_tables_prints_names_in_any_script(tmp_path, caplog):
    shutil.unpack_archive(Path(__file__).parents[1] / "fixtures/lake-format-1.tar.xz", tmp_path)
    lake = Lake(tmp_path / "lake")
    with lake.open_transaction("run"):
        ports = lake.collect_table("ports")
        names = pa.array(np.resize(NAMES, len(ports)).tolist())
        lake.write_table("ports", ports.set_column(ports.column_names.index("name"), "name", names))
        topics = lake.collect_table("topics")
        descriptions = pa.repeat(" ".join(NAMES), len(topics))
        lake.write_table("topics", topics.set_column(1, "description", descriptions))
    pdf = Path(Aisnav(lake.location).report(tmp_path / "report.pdf")).read_bytes()
    assert len(re.findall(rb"/Type /Page\b", pdf)) == 2
    assert b"NotoSansCJK" in pdf
    assert b"LastResort" not in pdf
    assert "findfont" not in caplog.text


def test_pages_show_the_figures_of_the_tables(demo):
    lake = Lake(demo)
    pages = draw_pages(demo)
    assert {"Vessel traffic", "Port calls and waiting times", "Routes and patterns"} <= pages.keys()
    assert ("Busiest lanes" in pages) == (lake.count_rows("lanes") > 0)
    assert f"{lake.collect_table('density')['hours'].to_numpy().sum():,.0f}" in pages["Vessel traffic"]
    arrivals = lake.collect_table("port_calls").to_pandas().query("not is_arrival_truncated")
    call_counts = arrivals.value_counts(["harbour_name", "harbour_id"])
    (harbour_name, _), call_count = next(call_counts.items())
    assert {harbour_name, f"{call_count:,}"} <= set(pages["Port calls and waiting times"])


def test_lake_of_stopped_vessels_whose_days_await_an_update_is_drawn(demo, tmp_path):
    lake = Lake(shutil.copytree(demo, tmp_path / "lake"))
    with lake.open_transaction("ingest"):
        lake.clear_tables("sails", "ports", "routes", "topics", "patterns", "lanes")
        record_load(lake, set(lake.count_rows_by_day("positions")), seconds=0)
    pages = draw_pages(lake.location)
    assert list(pages) == ["Vessel traffic"]
    assert {"No days with data", "Vessel-hours per km², over the whole period"} <= set(pages["Vessel traffic"])


def test_filter_that_matches_nothing_says_so(demo):
    pages = draw_pages(demo, end="2000")
    assert "There is no traffic to count." in pages["Vessel traffic"]
    assert "Port calls and waiting times" not in pages
