"""Each command that only reads, and its call in the API, on the demo's lake and on 240M rows."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from aisnav_spark import Aisnav
from aisnav_spark.lake.lake import Lake
from benchmarks.large import measure_large_run
from benchmarks.measure import Rows, measure_aisnav, run_warm_up_demo, time_call

type Query = tuple[list[object], Callable[[], object]]  # a command's arguments, and the same call in the API


def _list_queries(lake_path: Path, directory: Path) -> dict[str, Query]:
    lake = Lake(lake_path)
    api = Aisnav(lake_path)
    sail = lake.collect_table("sails", ["sail_id", "vessel_id"]).sort_by("sail_id").to_pylist()[0]
    route = lake.collect_table("routes").sort_by([("n_legs", "descending")]).to_pylist()[0]
    ports = {port["port_id"]: port for port in lake.collect_table("ports").to_pylist()}
    origin, destination = (ports[route[name]]["name"] for name in ("origin_id", "destination_id"))
    day = str(next(iter(lake.count_rows_by_day("positions"))))

    def build_export(layer_name: str, suffix: str, **filters: str) -> Query:
        output_file = directory / f"{layer_name}{suffix}"
        options = [text for name, value in filters.items() for text in (f"--{name}", value)]
        return ["export", layer_name, "--out", output_file, *options], partial(
            api.export, layer_name, output_file, **filters
        )

    page_file, document_file = directory / "report.html", directory / "report.pdf"
    return {
        "`status`": (["status"], api.status),
        "`stats harbours`": (["stats", "harbours"], partial(api.get_statistics, "harbours")),
        "`stats lanes --by day`": (["stats", "lanes", "--by", "day"], partial(api.get_statistics, "lanes", "day")),
        "`similar`": (["similar", sail["sail_id"]], partial(api.similar, sail["sail_id"])),
        "`eta`": (["eta"], api.eta),
        "`path`": (["path", "--from", origin, "--to", destination], partial(api.find_path, origin, destination)),
        "`export routes`": build_export("routes", ".geojson"),
        "`export legs`, one day": build_export("legs", ".parquet", start=day, end=day),
        "`export sails`, one day": build_export("sails", ".parquet", start=day, end=day),
        "`export density`": build_export("density", ".tif"),
        "`report --vessel`": (
            ["report", "--vessel", sail["vessel_id"], "--out", page_file],
            partial(api.report, page_file, vessels=[sail["vessel_id"]]),
        ),
        "`report` as PDF": (["report", "--out", document_file], partial(api.report, document_file)),
    }


def generate_rows(directory: Path) -> Rows:
    lake_paths = [run_warm_up_demo(), measure_large_run().lake_path]
    queries_by_lake = [_list_queries(lake_path, directory) for lake_path in lake_paths]
    yield "", "Demo: command", "Demo: API", "240M: command", "240M: API"
    for label in queries_by_lake[0]:
        cells: list[object] = []
        for lake_path, queries in zip(lake_paths, queries_by_lake, strict=True):
            arguments, call_api = queries[label]
            cells += [measure_aisnav(*arguments, "--lake", lake_path), f"{time_call(call_api).seconds:.2f} s"]
        yield label, *cells
