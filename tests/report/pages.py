"""What the tests of the page share."""

from harness.browser import DRAWN_MAP_SELECTOR

NAME_WITH_MARKUP = "</script><b>=1+1 $x$"  # HTML, a spreadsheet formula and Matplotlib's mathtext
MOORED_VESSEL_ID = "338000001"
MISSING_DAY_COUNT = 3


def open_page(page, url, width=1280):
    page.set_viewport_size({"width": width, "height": 800})
    page.goto(url)
    page.wait_for_selector(DRAWN_MAP_SELECTOR)


def get_tab(page, label):
    return page.get_by_role("navigation").get_by_text(label)


def evaluate_module(page, module_name, expression, argument=None):
    """Evaluate `expression`, in which `module` is one of the page's scripts, and `argument` is given."""
    return page.evaluate(
        f"async (argument) => {{ const module = await import('{module_name}'); return {expression}; }}", argument
    )


def get_viewport(page):
    return evaluate_module(page, "map/map.js", "module.getViewport()")


def locate_position(page, position):
    """Return the window's pixel at a position on the map."""
    expression = "(module.map.renderSync(), module.map.getPixelFromCoordinate(argument))"
    x, y = evaluate_module(page, "map/map.js", expression, position)
    box = page.locator("#map").bounding_box()
    return box["x"] + x, box["y"] + y


def set_layer(page, label, is_shown):
    page.get_by_text("Layers", exact=True).click()
    page.get_by_label(label, exact=True).set_checked(is_shown)
    page.keyboard.press("Escape")
