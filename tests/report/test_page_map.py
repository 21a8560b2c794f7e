"""The page's map, layers and time control, in Chromium."""

import io
import re
from datetime import UTC, datetime, timedelta

import numpy as np
import pytest
from matplotlib.image import imread
from playwright.sync_api import expect

from aisnav_spark import Aisnav
from aisnav_spark.lake.lake import Lake
from aisnav_spark.queries.density import read_density_grid, sum_density
from aisnav_spark.queries.view import LakeView
from aisnav_spark.report.page.projection import project_points
from tests.report.pages import evaluate_module, get_tab, locate_position, open_page, set_layer

LAND_RGB = (246, 243, 234)
SEA_RGB = (220, 235, 243)


def read_colour(page, position):
    x, y = locate_position(page, position)
    image = imread(io.BytesIO(page.screenshot(clip={"x": x, "y": y, "width": 1, "height": 1})))
    return tuple(np.rint(255 * image[0, 0, :3]).astype(int).tolist())


def show_position(page, position, resolution):
    evaluate_module(page, "map/map.js", "module.setViewport(argument)", {"center": position, "resolution": resolution})


def project_position(lon, lat):
    return project_points(np.array([[lon, lat]]))[0].tolist()


def test_the_period_and_types_give_the_figures_of_stats(page, report_lake, report_url):
    day = list(report_lake.count_rows_by_day("positions"))[2].isoformat()
    api = Aisnav(report_lake.location)
    open_page(page, f"{report_url}#harbours")
    page.get_by_label("First day").fill(day)
    page.get_by_label("Last day").fill(day)
    page.get_by_text("All types").click()
    page.get_by_label("cargo").check()
    expect(page).to_have_url(f"{report_url}#harbours?from={day}&to={day}&types=cargo")
    harbours = api.get_statistics("harbours", types=["cargo"], start=day, end=day).query("calls > 0")
    assert re.findall(r"(\d+) calls?", page.locator("#panel").inner_text()) == list(map(str, harbours["calls"]))

    get_tab(page, "Lanes").click()
    page.reload()
    lane = api.get_statistics("lanes", types=["cargo"], start=day, end=day).iloc[0]
    rate = re.search(r"([\d.]+) ships a day", page.locator(f"a[href='#lanes/{lane.lane_id}']").inner_text())[1]
    assert float(rate) == pytest.approx(lane.passages_per_day, rel=0.05)
    get_tab(page, "Patterns").click()
    expect(page.locator("#panel .notice")).to_contain_text("The filter does not apply")
    page.get_by_role("button", name="Reset").click()
    expect(page).to_have_url(f"{report_url}#patterns")


def test_dates_can_be_typed_digit_by_digit(page, report_url, report_lake):
    first_day, last_day = (
        list(report_lake.count_rows_by_day("positions"))[2],
        max(report_lake.count_rows_by_day("positions")),
    )
    open_page(page, report_url)
    for label, day in (("First day", first_day), ("Last day", last_day - timedelta(1))):
        page.get_by_label(label).focus()
        page.keyboard.type(f"{day:%m%d%Y}")
    expect(page).to_have_url(f"{report_url}#traffic?from={first_day}&to={last_day - timedelta(1)}")


def test_playback_shows_each_vessel_where_it_was(page, demo):
    time = datetime(2020, 12, 3, 15, tzinfo=UTC)
    sails = Lake(demo).collect_table("sails", where=[("start_time", "<", time), ("end_time", ">=", time)])
    open_page(page, f"file://{demo}/report.html")
    page.get_by_role("slider").fill(str(int(time.timestamp())))
    expect(page.locator("#clock")).to_have_text("2020-12-03 15:00 UTC")
    canvas = page.locator("canvas.playback[data-vessel-count]")
    assert int(canvas.get_attribute("data-vessel-count")) >= 0.8 * len(sails) > 5  # some are in a hole, or out of view

    page.get_by_role("button", name="Play").click()
    expect(page.locator("#clock")).not_to_have_text("2020-12-03 15:00 UTC")
    page.get_by_role("button", name="Stop").click()
    expect(canvas).to_be_hidden()


def test_density_is_that_of_the_table_in_hours_per_square_kilometre(page, report_lake, report_url):
    grid = read_density_grid(report_lake)
    cells = sum_density(LakeView(report_lake, {})).to_pandas()
    open_page(page, report_url)
    for side in (cells.query("cell_x > 0"), cells.query("cell_x < 0")):  # of 180°
        cell = side.loc[side["hours"].idxmax()]
        lat = grid.to_latitudes(np.array([cell.cell_y + 0.5]))[0]
        west, _, east, _ = evaluate_module(page, "data.js", "module.data.bounds")
        x, y = project_position(grid.to_longitudes(cell.cell_x + 0.5), lat)
        world_m = 2 * project_position(180, 0)[0]
        position = [x + world_m * round(((west + east) / 2 - x) / world_m), y]
        show_position(page, position, resolution=grid.cell_m / 20)
        page.mouse.move(0, 0)
        page.mouse.move(*locate_position(page, position))
        expect(page.locator("#coordinates")).to_contain_text("h/km²")
        value = re.search(r"([\d,.]+) h/km²", page.locator("#coordinates").inner_text())[1]
        assert float(value.replace(",", "")) == pytest.approx(cell.hours / (grid.cell_m / 1000) ** 2, rel=0.08)


def test_the_legend_and_the_map_follow_the_layers(page, demo):
    open_page(page, f"file://{demo}/report.html#ports")
    legend = page.locator("#legend")
    position = evaluate_module(page, "data.js", "module.data.ports.find((port) => port.kind === 'berth').position")
    show_position(page, position, resolution=5)
    assert max(read_colour(page, position)) < 60
    expect(legend).to_contain_text("berth")
    expect(legend).not_to_contain_text("lane")

    set_layer(page, "Ports", False)
    assert max(read_colour(page, position)) > 100
    expect(legend).not_to_contain_text("berth")
    set_layer(page, "Lanes", True)
    expect(legend).to_contain_text("lane")


def test_an_event_is_above_ports_and_can_be_filtered_by_kind(page, report_lake, report_url):
    events = report_lake.collect_table("anomalies").sort_by([("score", "descending"), ("anomaly_id", "ascending")])
    event = events.to_pylist()[0]
    open_page(page, f"{report_url}#watch", width=390)
    expect(page.locator("#legend-entries")).to_be_hidden()
    page.locator(f"#kind-{event['kind']}").check()
    expect(page.locator("#panel .subtitle")).to_contain_text(f"{events['kind'].to_pylist().count(event['kind'])} event")

    move_port = (
        "Object.defineProperty(module.data.ports[0], 'position', { value: module.data.events[0].position }).position"
    )
    position = evaluate_module(page, "data.js", move_port)
    set_layer(page, "Ports", True)
    show_position(page, position, resolution=5)
    page.mouse.click(*locate_position(page, position))
    expect(page).to_have_url(re.compile(f"#watch/{event['anomaly_id']}"))
    expect(page.get_by_role("row", name="End, UTC")).to_contain_text(f"{event['end_time']:%Y-%m-%d %H:%M}")
    expect(page.get_by_role("row", name="°S").last).to_contain_text(re.compile(r"\d\d:\d\d:\d\d"))


def test_there_is_a_coast_at_every_zoom(page, demo):
    open_page(page, f"file://{demo}/report.html")
    for label in ("Place names", "Grid of coordinates"):
        set_layer(page, label, False)
    for lon, lat, resolution, expected in [
        (-73.95, 40.65, 20, LAND_RGB),  # Brooklyn
        (-78, 41, 1000, LAND_RGB),
        (-70, 38, 1000, SEA_RGB),
        (10, 20, 20_000, LAND_RGB),  # the Sahara
    ]:
        show_position(page, project_position(lon, lat), resolution)
        assert read_colour(page, project_position(lon, lat)) == expected


def test_the_online_map_is_requested_only_when_chosen_and_is_credited(page, demo):
    open_page(page, f"file://{demo}/report.html")
    headers = {"Access-Control-Allow-Origin": "*"}
    tile_json = {"tiles": ["https://tiles.openfreemap.org/planet/1/{z}/{x}/{y}.pbf"], "maxzoom": 14}
    page.route("https://tiles.openfreemap.org/planet", lambda route: route.fulfill(json=tile_json, headers=headers))
    page.route("https://tiles.openfreemap.org/**/*.pbf", lambda route: route.fulfill(body=b"", headers=headers))
    with page.expect_request("**/*.pbf"):
        set_layer(page, "Online base map, with rivers and docks", True)
    expect(page.locator("#online-credit")).to_have_text("OpenFreeMap © OpenMapTiles Data from OpenStreetMap")
    expect(page.locator("#online-credit")).to_be_visible()
