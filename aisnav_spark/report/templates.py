"""Render HTML templates to self-contained pages, with their libraries, scripts, styles and data inline."""

import base64
import re
from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader

from aisnav_spark.report.page.packing import pack_data

_ASSET_DIRECTORY = Path(__file__).parent / "assets"
_SCRIPT_DIRECTORY = _ASSET_DIRECTORY / "scripts"
_RELATIVE_IMPORT = re.compile(r'(?<=from ")\.[^"]+\.js(?=")')


def _read_asset(name: str) -> str:
    return (_ASSET_DIRECTORY / name).read_text("utf-8")


def render_template(template_name: str, **variables: Any) -> str:
    environment = Environment(loader=FileSystemLoader(_ASSET_DIRECTORY), autoescape=True)
    return environment.get_template(template_name).render(**variables, read_asset=_read_asset)


def _get_module_name(path: Path) -> str:
    return path.resolve().relative_to(_SCRIPT_DIRECTORY.resolve()).as_posix()


def _build_module_url(path: Path) -> str:
    """A module at a data URL cannot resolve a relative path, so it imports by the names of the import map."""
    source = _RELATIVE_IMPORT.sub(lambda match: _get_module_name(path.parent / match[0]), path.read_text("utf-8"))
    source += f"\n//# sourceURL={_get_module_name(path)}"
    return f"data:text/javascript;base64,{base64.b64encode(source.encode()).decode()}"


def render_page(page_data: dict[str, Any]) -> str:
    module_urls = {_get_module_name(path): _build_module_url(path) for path in sorted(_SCRIPT_DIRECTORY.rglob("*.js"))}
    return render_template("page.html", packed=pack_data(page_data), import_map={"imports": module_urls})
