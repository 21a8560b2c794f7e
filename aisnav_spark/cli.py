"""The `aisnav` command. Each handler imports what it needs, so that start-up is quick."""

import functools
import gc
import io
import math
import os
import sys
import time
import traceback
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from aisnav_spark.core.errors import IgnoredFilterWarning, UserError, summarise_error
from aisnav_spark.core.interrupts import handle_interrupts, is_interrupted
from aisnav_spark.core.terminal import escape_controls, format_cell, print_json, print_line, print_lines, print_table

if TYPE_CHECKING:
    from aisnav_spark.lake.lake import Lake
    from aisnav_spark.queries.view import LakeView

EXIT_FAILURE = 1
EXIT_USER_ERROR = 2
EXIT_SKIPPED_FILES = 3
_STAGE_NAMES_BY_COMMAND = {"zones": ["zones", "zone_entries"]}  # the commands that run more than their own stage
SAMPLE_FILE = Path(__file__).parent / "data" / "new-york-2020-12-week.csv.gz"


@dataclass(frozen=True)
class Invocation:
    """The options that every command takes."""

    command: str
    location: str
    overrides: dict[str, Any]

    @functools.cached_property
    def lake(self) -> Lake:
        from aisnav_spark.lake.lake import Lake

        return Lake(self.location)


@click.group(context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="aisnav")
def aisnav() -> None:
    """Turn raw AIS into sails, navigation patterns and shipping routes, as Delta tables and a map."""


def register_command(name: str, default_lake: str = "lake") -> Callable[[Callable[..., int | None]], click.Command]:
    """Register a command with the common options, which its handler receives as an `Invocation`."""

    def register_handler(handler: Callable[..., int | None]) -> click.Command:
        @aisnav.command(name)
        @click.option(
            "--lake", default=default_lake, show_default=True, metavar="DIR_OR_URL", help="Where the tables are."
        )
        @click.option("--config", type=click.Path(path_type=Path), metavar="FILE.toml", help="Settings to change.")
        @click.option("--preset", metavar="NAME", help="Start from a named set of settings.")
        @click.option("--set", "assignments", multiple=True, metavar="SECTION.KEY=VALUE", help="Change one setting.")
        @functools.wraps(handler)
        def call_handler(
            lake: str, config: Path | None, preset: str | None, assignments: Sequence[str], **options: Any
        ) -> int | None:
            try:
                from aisnav_spark.config import parse_overrides

                overrides = parse_overrides(preset, config, assignments)
                return handler(Invocation(command=name, location=lake, overrides=overrides), **options)
            except KeyboardInterrupt as interrupt:
                raise click.Abort from interrupt  # click's own conversion prints an empty line

        return call_handler

    return register_handler


def _add_filter_options(handler: Callable[..., None]) -> Callable[..., None]:
    """Add the options that select vessels and a time range, which `handler` receives as a `LakeView`."""

    @click.option("--vessel", "vessels", multiple=True, metavar="ID_OR_NAME", help="Only this vessel; may be repeated.")
    @click.option("--type", "types", multiple=True, metavar="TYPE", help="Only this type, such as tanker or 80.")
    @click.option("--start", metavar="TIME", help="Only from this time on (ISO 8601; UTC unless it says otherwise).")
    @click.option("--end", metavar="TIME", help="Only before this time. The same date as --start selects that day.")
    @functools.wraps(handler)
    def call_handler(invocation: Invocation, vessels: Any, types: Any, start: Any, end: Any, **options: Any) -> None:
        from aisnav_spark.queries.view import LakeView

        handler(LakeView(invocation.lake, invocation.overrides, vessels, types, start, end), **options)

    return call_handler


_json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON, for programs.")


def _run_stages(invocation: Invocation, inputs: Sequence[str] = (), with_report: bool = False) -> int:
    """Run the stage that the command is named after or, for `run`, `update`, `remove` and `demo`, all of them."""
    from aisnav_spark.core.progress import Progress
    from aisnav_spark.lake.stages import INGEST, STAGES
    from aisnav_spark.pipeline.run import run_pipeline
    from aisnav_spark.queries.status import format_status, get_status

    stage_names = _STAGE_NAMES_BY_COMMAND.get(invocation.command, [invocation.command])
    named_stages = [stage for stage in STAGES if stage.name in stage_names]
    stages = named_stages if named_stages or invocation.command == INGEST else STAGES
    progress = Progress()
    run_pipeline(invocation.lake, invocation.command, inputs, stages, invocation.overrides, progress)
    summary = format_status(get_status(invocation.lake, {}))
    if with_report:
        from aisnav_spark.queries.report import write_default_report

        with progress.track_stage("report"):
            summary += f"\nMap       {write_default_report(invocation.lake, {})}"
    print_lines(summary)
    for file, reason in invocation.lake.skipped_files.items():
        progress.log_message(f"Skipped {file}: {reason}.")
    return EXIT_SKIPPED_FILES if invocation.lake.skipped_files else 0


@contextmanager
def _suspend_garbage_collection() -> Iterator[None]:
    """Imports create many objects and little garbage. Freezing them also spares the collection at exit."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


def _print_rows(rows: list[dict[str, Any]], columns: Sequence[str], as_json: bool, empty_message: str) -> None:
    if as_json:
        print_json(rows)
    elif rows:
        print_table(rows, columns)
    else:
        print_line(empty_message)


@register_command("demo", default_lake="demo-lake")
def handle_demo(invocation: Invocation) -> int:
    """Run everything on the bundled week of New York Harbor."""
    return _run_stages(invocation, [str(SAMPLE_FILE)], with_report=True)


@register_command("run")
@click.argument("inputs", nargs=-1, metavar="[INPUT]...")
def handle_run(invocation: Invocation, inputs: Sequence[str]) -> int:
    """Load files, directories, globs or URLs, fit the models, and draw the map."""
    return _run_stages(invocation, inputs, with_report=True)


@register_command("update")
@click.argument("inputs", nargs=-1, metavar="[INPUT]...")
def handle_update(invocation: Invocation, inputs: Sequence[str]) -> int:
    """Load what is new, and apply the present models to it."""
    return _run_stages(invocation, inputs)


@register_command("ingest")
@click.argument("inputs", nargs=-1, required=True, metavar="INPUT...")
def handle_ingest(invocation: Invocation, inputs: Sequence[str]) -> int:
    """Load files, directories, globs or URLs into positions."""
    return _run_stages(invocation, inputs)


@register_command("remove")
@click.argument("files", nargs=-1, required=True, metavar="FILE...")
def handle_remove(invocation: Invocation, files: Sequence[str]) -> int:
    """Take the rows of loaded files out of the lake, and repair the results."""
    return _run_stages(invocation, files)


@register_command("sails")
def handle_sails(invocation: Invocation) -> int:
    """Clean the tracks and cut them into sails."""
    return _run_stages(invocation)


@register_command("patterns")
def handle_patterns(invocation: Invocation) -> int:
    """Fit the codebook and the navigation patterns."""
    return _run_stages(invocation)


@register_command("lanes")
def handle_lanes(invocation: Invocation) -> int:
    """Find the network of shipping lanes, and each vessel's passages on them."""
    return _run_stages(invocation)


@register_command("routes")
def handle_routes(invocation: Invocation) -> int:
    """Find ports, legs and routes."""
    return _run_stages(invocation)


@register_command("calls")
def handle_calls(invocation: Invocation) -> int:
    """List the vessels' calls at harbours."""
    return _run_stages(invocation)


@register_command("density")
def handle_density(invocation: Invocation) -> int:
    """Count vessel-hours and transits on a grid."""
    return _run_stages(invocation)


@register_command("zones")
def handle_zones(invocation: Invocation) -> int:
    """Count the crossings of the lines in zones.file, and the stays in its areas."""
    from aisnav_spark.config import resolve_settings

    if not resolve_settings(invocation.lake.settings).zones.file and "zones.file" not in invocation.overrides:
        raise UserError("There are no zones to count. Give lines or polygons with --set zones.file=FILE.")
    return _run_stages(invocation)


@register_command("report")
@click.option(
    "--out",
    metavar="FILE",
    help="An .html, .pdf or .png file.  [default: report.html in the lake, or report-FILTER.html]",
)
@_add_filter_options
def handle_report(view: LakeView, out: str | None) -> None:
    """Draw the results: a map to explore, or pages to print."""
    from aisnav_spark.queries.report import write_report

    print_line(write_report(view, out))


@register_command("export")
@click.argument("table")
@click.option(
    "--out", required=True, metavar="FILE", help="A .geojson, .gpkg, .parquet, .csv or .xlsx file; .tif for density."
)
@_add_filter_options
def handle_export(view: LakeView, table: str, out: str) -> None:
    """Write a table for GIS or a spreadsheet, or `all` to one GeoPackage."""
    from aisnav_spark.core.progress import Progress
    from aisnav_spark.queries.export import export_layer

    with warnings.catch_warnings(record=True, action="always", category=IgnoredFilterWarning) as caught_warnings:
        row_count = export_layer(view, table, out)
    for warning in caught_warnings:
        Progress().log_message(str(warning.message))
    print_line(f"{row_count:,} rows in {out}")


@register_command("stats")
@click.argument("subject", type=click.Choice(["harbours", "zones", "lanes"]))
@click.option(
    "--by",
    "groupings",
    multiple=True,
    type=click.Choice(["day", "week", "month", "type", "length"]),
    help="Group by a period or a class of vessel; may be repeated.",
)
@click.option(
    "--name", "names", multiple=True, metavar="NAME_OR_ID", help="Only this harbour, zone or lane; may be repeated."
)
@click.option("--out", metavar="FILE", help="A .csv or .xlsx file.")
@_json_option
@_add_filter_options
def handle_stats(
    view: LakeView, subject: str, groupings: Sequence[str], names: Sequence[str], out: str | None, as_json: bool
) -> None:
    """Count the calls at harbours, the crossings and stays of zones, or the passages of lanes."""
    from aisnav_spark.queries.stats import compute_statistics
    from aisnav_spark.queries.stats_output import print_statistics, write_statistics

    statistics = compute_statistics(view, subject, groupings, names)
    if out:
        write_statistics(statistics, subject, out)
        print_line(f"{len(statistics):,} rows in {out}", to_stderr=as_json)
    if as_json:
        print_json(statistics.to_pylist())
    elif not out:
        print_statistics(statistics, subject)


@register_command("status")
@_json_option
def handle_status(invocation: Invocation, as_json: bool) -> None:
    """Show what the lake holds, and its row counts by status."""
    from aisnav_spark.queries.status import format_status, get_status

    status = get_status(invocation.lake, invocation.overrides)
    if as_json:
        print_json(status)
    else:
        print_lines(format_status(status))


@register_command("similar")
@click.argument("sail_id")
@click.option("--top", type=click.IntRange(1, 100_000), default=10, show_default=True, help="The number of sails.")
@_json_option
def handle_similar(invocation: Invocation, sail_id: str, top: int, as_json: bool) -> None:
    """List the sails that share the most of one sail's positions, courses and speeds."""
    from aisnav_spark.queries.similar import find_similar_sails

    columns = ("sail_id", "similarity", "vessel_id", "name", "start_time", "end_time")
    _print_rows(find_similar_sails(invocation.lake, sail_id, top), columns, as_json, "No other sail is similar.")


@register_command("eta")
@_json_option
def handle_eta(invocation: Invocation, as_json: bool) -> None:
    """Estimate the destinations and arrival times of the vessels under way."""
    from aisnav_spark.queries.eta import estimate_arrivals

    forecast_columns = ("destination", "destination_kind", "probability", "eta", "eta_low", "eta_high")
    state_columns = ("lon", "lat", "speed_kn", "broadcast_destination", "forecast_time")
    columns = ("vessel_id", "name", *forecast_columns, *state_columns)
    _print_rows(
        estimate_arrivals(invocation.lake, invocation.overrides),
        columns,
        as_json,
        "No vessel is under way at the end of the data where earlier legs passed. "
        "To ask about an earlier time, give --set select.end=TIME.",
    )


@register_command("path")
@click.option("--from", "origin", required=True, metavar="LON,LAT_OR_NAME", help="A position, a port or a harbour.")
@click.option("--to", "destination", required=True, metavar="LON,LAT_OR_NAME", help="The same.")
@click.option(
    "--type", "vessel_type", metavar="TYPE", help="Whose traffic to follow.  [default: cargo, tanker and undeclared]"
)
@_json_option
@click.option("--out", metavar="FILE", help="Also write the line to a .geojson, .gpkg, .parquet or .csv file.")
def handle_path(
    invocation: Invocation, origin: str, destination: str, vessel_type: str | None, as_json: bool, out: str | None
) -> None:
    """Find the way that ships take between two points, with its length and duration."""
    with _suspend_garbage_collection():
        from aisnav_spark.queries.path import NO_PATH_MESSAGE, find_path, format_path, write_path

        path = find_path(invocation.location, origin, destination, vessel_type)
    if out:
        write_path(path, out)
    if as_json:
        print_json(path, indent=None)
    else:
        print_lines(format_path(path) if path else NO_PATH_MESSAGE)


@register_command("watch")
@click.argument("source")
@click.option("--once", is_flag=True, help="Stop when the files that are there have been read.")
@_json_option
def handle_watch(invocation: Invocation, source: str, once: bool, as_json: bool) -> None:
    """Raise alerts from the files that arrive in a directory."""
    from aisnav_spark.pipeline.watch import watch_directory

    def print_alert(event: dict[str, Any]) -> None:
        columns = ("start_time", "vessel_id", "name", "kind", "explanation")
        if as_json:
            print_json(event, indent=None)
        else:
            print_line("  ".join(format_cell(event[column]) for column in columns if event[column] is not None))

    log_message = functools.partial(print_line, to_stderr=True)
    try:
        watch_directory(invocation.lake, source, invocation.overrides, print_alert, log_message, once)
    except KeyboardInterrupt:  # Ctrl-C is the normal way to stop
        log_message(f"Stopped watching {source}")


@register_command("maintain")
@click.option(
    "--keep-days", type=click.FloatRange(0), default=7, show_default=True, help="Retention time of old versions' files."
)
@click.option(
    "--prune-live-days",
    type=click.IntRange(0),
    metavar="N",
    help="Delete the live positions over N days old that `update` has loaded.",
)
def handle_maintain(invocation: Invocation, keep_days: float, prune_live_days: int | None) -> None:
    """Compact the tables, and delete unreferenced files."""
    if prune_live_days is not None:
        from aisnav_spark.pipeline.live_retention import prune_live_positions

        print_line(f"Live positions pruned: {prune_live_positions(invocation.lake, prune_live_days):,}")
    invocation.lake.maintain_tables(math.ceil(24 * keep_days))
    print_line(f"Compacted and vacuumed {invocation.lake.location}")


@register_command("sweep")
@click.option("--out", metavar="DIR", help="For tables, plots and a page.  [default: sweep in the lake]")
@_json_option
def handle_sweep(invocation: Invocation, out: str | None, as_json: bool) -> None:
    """Try codebook sizes and numbers of topics, and recommend one."""
    from aisnav_spark.core.progress import Progress
    from aisnav_spark.studies.sweep import run_sweep

    results = run_sweep(invocation.lake, invocation.overrides, out, Progress())
    if as_json:
        print_json(results)
    else:
        print_line(f"Recommended: --set patterns.topics={results['recommended_topics']}")
        print_line(results["page"])


@register_command("compare")
@click.option("--out", metavar="FILE.html", help="[default: compare.html in the lake]")
@_json_option
def handle_compare(invocation: Invocation, out: str | None, as_json: bool) -> None:
    """Compare the methods with the papers' baselines, on one page."""
    from aisnav_spark.studies.compare import run_comparison

    results = run_comparison(invocation.lake, invocation.overrides, out)
    if as_json:
        print_json(results)
    else:
        print_line(results["page"])


@register_command("simulate")
@click.option("--out", type=click.Path(path_type=Path), default="simulated", show_default=True, help="A new directory.")
@click.option(
    "--format", "file_format", type=click.Choice(["csv", "parquet", "nmea"]), default="csv", show_default=True
)
@click.option("--rows", type=click.IntRange(1, 10**10), help="About how many reports.  [default: 40 legs each way]")
@click.option("--days", type=click.IntRange(1, 3660), default=7, show_default=True, help="Over which voyages start.")
@click.option("--centre", type=(float, float), default=(-12, 48), show_default=True, metavar="LON LAT")
@click.option("--plant-from", type=click.IntRange(0), metavar="DAYS", help="Plant anomalies after so many days.")
def handle_simulate(
    invocation: Invocation,
    out: Path,
    file_format: Any,
    rows: int | None,
    days: int,
    centre: tuple[float, float],
    plant_from: int | None,
) -> None:
    """Write seeded traffic, with its truth beside it."""
    from aisnav_spark.config import resolve_settings
    from aisnav_spark.simulate.traffic import simulate_traffic

    report_count = simulate_traffic(
        out, file_format, rows, days, centre, resolve_settings(invocation.overrides).seed, plant_from
    )
    print_line(f"{report_count:,} reports in {out.resolve()}")


def _report_error(error: Exception) -> int:
    """Print the message for `error`, and return the exit status."""
    if isinstance(error, click.ClickException):
        usage_message = io.StringIO()
        error.show(usage_message)
        print_lines(usage_message.getvalue(), to_stderr=True)
        return EXIT_USER_ERROR
    if isinstance(error, UserError):
        print_lines(str(error), to_stderr=True)
        return EXIT_USER_ERROR
    from platformdirs import user_log_path

    log_name = f"failure-{time.strftime('%Y%m%d-%H%M%S')}-{os.getpid()}.log"
    log_file = user_log_path("aisnav", ensure_exists=True) / log_name
    trace_lines = "".join(traceback.format_exception(error)).split("\n")
    log_file.write_text("\n".join(map(escape_controls, trace_lines)))
    print_line(f"aisnav failed with {summarise_error(error)}", to_stderr=True)
    print_line(f"The lake holds its last finished results. See {log_file}.", to_stderr=True)
    return EXIT_FAILURE


def execute_command(arguments: Sequence[str]) -> int:
    """Run one command, and return its exit status. Raises `KeyboardInterrupt` after Ctrl-C."""
    try:
        return aisnav.main(list(arguments), "aisnav", standalone_mode=False) or 0
    except Exception as error:
        if isinstance(error, click.Abort) or is_interrupted():
            raise KeyboardInterrupt from error
        return _report_error(error)


def main(*arguments: str) -> None:
    """Success returns without `sys.exit`, which hosted Spark platforms count as a failure."""
    with handle_interrupts():
        if status := execute_command([*arguments, *sys.argv[1:]]):
            sys.exit(status)
