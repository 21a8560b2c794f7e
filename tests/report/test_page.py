"""The page's views and navigation, in Chromium."""

import re
from datetime import timedelta

import pytest
from playwright.sync_api import expect

from aisnav_spark import Aisnav
from aisnav_spark.lake.lake import Lake
from aisnav_spark.queries.page.limits import PageLimits
from aisnav_spark.queries.page.page_data import read_page_data
from aisnav_spark.queries.view import LakeView
from aisnav_spark.report.templates import render_page
from tests.report.pages import (
    MISSING_DAY_COUNT,
    MOORED_VESSEL_ID,
    NAME_WITH_MARKUP,
    evaluate_module,
    get_tab,
    get_viewport,
    open_page,
)

DETAIL_TEXT_BY_TAB = {
    "Traffic": "Berths and anchorages",
    "Lanes": "Lateral distribution",
    "Routes": "Functional boxplot",
    "Patterns": "Example sails",
    "Harbours": "Waiting times",
    "Ports": "Leaving for",
    "Zones": "each day",
    "Watch list": "End, UTC",
    "Vessels": "Timeline",
}


def move_focus_to(page, selector):
    """Press Tab until the focus is on an element that matches `selector`."""
    for _ in range(40):
        if page.evaluate("(selector) => document.activeElement.matches(selector)", selector):
            return
        page.keyboard.press("Tab")
    raise AssertionError(f"The Tab key does not reach {selector}")


def press_enter_on_element(page, selector):
    move_focus_to(page, selector)
    page.keyboard.press("Enter")


def click_element(page, selector):
    page.locator(selector).first.click()


@pytest.mark.parametrize(
    ("width", "activate"), [(1280, click_element), (320, click_element), (1280, press_enter_on_element)]
)
def test_each_view_lists_and_opens_its_items(page, report_url, width, activate):
    open_page(page, report_url, width)
    panel = page.locator("#panel")

    def open_tab(label):
        expect(get_tab(page, label)).to_be_in_viewport(ratio=1)
        page.locator("#search").focus()
        activate(page, f"nav a[href='{get_tab(page, label).get_attribute('href')}']")
        expect(get_tab(page, label)).to_have_attribute("aria-current", "page")

    for tab_label, detail_text in DETAIL_TEXT_BY_TAB.items():
        open_tab(tab_label)
        activate(page, "#panel a.item")
        expect(panel).to_contain_text(detail_text)
        assert get_viewport(page)["resolution"] * width < 5e6  # a jump at 180° would zoom out to the whole world
        assert page.evaluate("document.documentElement.scrollWidth") <= width
        assert panel.evaluate("(panel) => panel.scrollWidth <= panel.clientWidth")
        assert page.locator("b").count() == 0

    activate(page, "#panel a.action")
    expect(panel).to_contain_text("Day after")
    activate(page, "#panel a[href^='#sails']")
    expect(panel).to_contain_text("Mix of patterns")
    page.reload()
    expect(page.locator("h2")).to_contain_text(NAME_WITH_MARKUP)
    open_tab("Data")
    expect(panel.get_by_role("row", name="rejected")).to_contain_text("2")


def test_the_test_lake_has_rejected_rows(spark, report_lake):
    """With `spark`, the process that already has a session builds the lake."""
    assert report_lake.count_rows("rejects") == 2


def test_a_route_lists_every_outlier_with_its_own_url(page, report_lake, report_url):
    legs = report_lake.collect_table("legs", where=[("is_outlier", "==", True)]).to_pylist()
    worst = max(legs, key=lambda leg: leg["deviation_m"])
    (route,) = report_lake.collect_table("routes", where=[("route_id", "==", worst["route_id"])]).to_pylist()
    open_page(page, f"{report_url}#routes/{route['route_id']}")
    expect(page.locator("#panel")).to_contain_text(f"Transit time of all {route['n_legs']} legs")
    expect(page.get_by_role("img", name="Transit times")).to_contain_text("median")
    for button in page.locator(".more:visible").all():
        button.click()
    expect(page.locator("a[href^='#outliers']")).to_have_count(route["n_outliers"])

    click_element(page, f"a[href='#outliers/{worst['leg_id']}']")
    expect(page).to_have_url(f"{report_url}#outliers/{worst['leg_id']}")
    expect(page.locator("#panel")).to_contain_text(f"{worst['start_time']:%Y-%m-%d %H:%M}")


def test_a_vessel_that_never_sailed_is_found_with_its_moored_day(page, report_lake, report_url):
    open_page(page, report_url)
    page.get_by_label("Search").fill(MOORED_VESSEL_ID)
    page.keyboard.press("Enter")
    expect(page).to_have_url(f"{report_url}#vessels/{MOORED_VESSEL_ID}")
    day = max(report_lake.count_rows_by_day("positions"))
    expect(page.locator("#panel summary")).to_contain_text(f"{day}stayed")
    expect(page.locator("#panel")).to_contain_text("00:00–23:55 Stationary")


def test_one_search_finds_places_harbours_routes_and_coordinates(page, demo):
    open_page(page, f"file://{demo}/report.html")
    page.get_by_label("Search").fill("  jersey CITY")
    for heading in ("Harbours", "Places", "Ports", "Routes"):
        expect(page.get_by_role("heading", name=heading)).to_be_visible()
    page.get_by_label("Search").fill("40.7N 74.02W")
    page.keyboard.press("Enter")
    expect(page.locator("h2")).to_have_text("40.7000°N 74.0200°W")


def test_back_restores_the_search_the_scroll_position_and_the_map(page, demo):
    open_page(page, f"file://{demo}/report.html#vessels")
    page.get_by_label("Search").fill("36")
    page.locator(".more").first.click()
    page.locator("#map").press("+")
    page.wait_for_function("async () => !(await import('map/map.js')).map.getView().getAnimating()")
    evaluate_module(page, "map/map.js", "module.setViewport({ center: [-8240000, 4960000], resolution: 30 })")
    evaluate_module(page, "map/map.js", "module.map.getView().cancelAnimations()")
    item = page.locator("#panel a.item").nth(40)
    item.scroll_into_view_if_needed()
    expected = (page.locator("#panel").evaluate("(panel) => panel.scrollTop"), get_viewport(page))
    item.click()
    assert expected[0] > 500 and get_viewport(page) != expected[1]

    page.go_back()
    expect(page.get_by_label("Search")).to_have_value("36")
    assert (page.locator("#panel").evaluate("(panel) => panel.scrollTop"), get_viewport(page)) == expected
    expect(item).to_be_focused()


def test_long_lists_are_short_and_can_be_sorted(page, demo):
    sail_counts = LakeView(Lake(demo), {}).count_values("sails", "vessel_id")
    ((vessel_id, sail_count),) = sail_counts.most_common(1)
    open_page(page, f"file://{demo}/report.html#vessels/{vessel_id}")
    assert 0 < page.locator("#panel a[href^='#sails']").count() < sail_count / 2

    get_tab(page, "Routes").click()
    page.get_by_label("Sort by").select_option("Longest")
    longest_route = max(Lake(demo).collect_table("routes").to_pylist(), key=lambda route: route["length_m"])
    expect(page.locator("#panel .item").first).to_have_attribute("href", f"#routes/{longest_route['route_id']}")


def test_similar_sails_are_those_of_the_command(page, demo):
    sail_id = Lake(demo).collect_table("topics")["example_sail_ids"][0][0].as_py()
    open_page(page, f"file://{demo}/report.html#sails/{sail_id}")
    actual = re.findall(r"similarity (\d\.\d\d)", page.locator("#panel").inner_text())
    expected = [row["similarity"] for row in Aisnav(demo).similar(sail_id, top=5)]
    assert list(map(float, actual)) == pytest.approx(expected, abs=0.006)


def test_missing_days_are_drawn_and_named(page, report_lake, report_url):
    last_day = max(report_lake.count_rows_by_day("positions"))
    open_page(page, f"{report_url}#data")
    expect(page.locator(".missing-days rect")).to_have_count(1)
    expect(page.locator("#panel")).to_contain_text(f"to {last_day - timedelta(1)}")
    heading = page.get_by_role("heading", name="missing days").inner_text()
    assert int(heading.split()[0]) >= MISSING_DAY_COUNT  # a day with only a few strays is missing too


def test_a_wrong_url_gets_a_message(page, report_url):
    open_page(page, report_url)
    for fragment, message in {
        "routes/nothing": "no route with the ID nothing",
        "vessels/%E0%A4": "no vessel with the ID",
        "constructor": "no view named constructor",
        "watch?to=1999-01-01": "to=1999-01-01 is not valid",
        "lanes?types=tankr": "types=tankr is not valid",
    }.items():
        page.goto(f"{report_url}#{fragment}")
        expect(page.locator("#panel .notice").first).to_contain_text(message)


def test_each_view_says_what_a_large_lake_leaves_out(page, report_lake, tmp_path):
    limits = PageLimits(track_points=40_000, vessels=1, routes=2, lanes=2, ports=3, events=2, timed_rows=5)
    (tmp_path / "page.html").write_text(render_page(read_page_data(LakeView(report_lake, {}), limits)))
    open_page(page, f"file://{tmp_path}/page.html")
    expect(page.locator("#panel")).to_contain_text("tracks from")
    assert page.evaluate(
        "+document.querySelectorAll('.figures strong')[1].textContent"
    ) > 0.98 * report_lake.count_rows("sails")
    for tab_label in ("Lanes", "Routes", "Ports", "Watch list", "Vessels"):
        get_tab(page, tab_label).click()
        expect(page.locator("#panel .notice").first).to_contain_text(re.compile(r"holds [\d,]+ of"))
        click_element(page, "#panel a.item")
        expect(page.locator("#panel .back")).to_be_visible()


def test_a_page_with_no_matching_traffic_opens_every_view(page, demo, tmp_path):
    open_page(page, f"file://{Aisnav(demo).report(tmp_path / 'page.html', start='2021-01-01')}")
    for tab_label in (*DETAIL_TEXT_BY_TAB, "Data"):
        get_tab(page, tab_label).click()
        expect(page.locator("h2")).to_have_text(tab_label)
    expect(page.get_by_role("button", name="Play")).to_be_disabled()


def test_navigation_works_in_a_notebook_iframe(page, demo):
    page.set_content(Aisnav(demo).map(end="2020-12-02")._repr_html_())
    iframe = page.frame_locator("iframe")
    get_tab(iframe, "Ports").click()
    expect(iframe.locator("#panel")).to_contain_text("visits")
