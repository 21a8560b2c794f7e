"""`aisnav sweep`: trials of codebook sizes and numbers of topics on the training set. It changes no table."""

import io
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.csv
from pyspark.sql import functions as F

from aisnav_spark.config import FlatSettings, Settings, resolve_settings
from aisnav_spark.core.errors import UserError
from aisnav_spark.core.progress import Progress
from aisnav_spark.export.output_file import open_atomic_output
from aisnav_spark.geo import sphere
from aisnav_spark.lake.lake import Lake
from aisnav_spark.lake.stages import SAILS_STAGE, needs_full_build
from aisnav_spark.patterns.codebook import COURSE_COLUMN, LON_LAT, choose_codebook_size, fit_codebook, to_physical_units
from aisnav_spark.patterns.documents import encode_documents
from aisnav_spark.patterns.topics import MAX_WEIGHT_COUNTS
from aisnav_spark.pipeline.job import Job
from aisnav_spark.pipeline.launch_plan import LaunchPlan
from aisnav_spark.pipeline.stages.patterns import choose_engine, collect_training_set, fit_topics
from aisnav_spark.report.extent import MapExtent
from aisnav_spark.report.figures import to_data_url
from aisnav_spark.spark.launcher import LaunchOptions
from aisnav_spark.studies import sweep_plots, sweep_trials
from aisnav_spark.studies.results import Row, Section, render_study_page

_HOLD_OUT_INTERVAL = 10  # every tenth sail is held out
_MIN_SAILS = _HOLD_OUT_INTERVAL
_HEATMAP_CELL_M = 10_000  # as in the patterns paper's section 4.1
# The numbers of topics of the two models in the "split" figure.
_COARSE_TOPIC_COUNT = 20
_FINE_TOPIC_COUNT = 120

# By the name of the figure, which is also that of its table if it has one.
_SECTIONS = {
    "heatmap": Section(title="Where the positions are", text="All positions, counted in cells of 10 km."),
    "codebooks": Section(
        title="Codebook size",
        text="B⁴ codes are asked for, and there cannot be more than distinct samples. "
        "Errors are root mean squares; RRMSE is relative to each feature's own.",
    ),
    "reconstruction": Section(
        title="A sail, and its codes", text="A long sail that turns, and what PQk-means codebooks decode it to."
    ),
    "topics": Section(
        title="Number of topics",
        text="Fitted on nine sails in ten. Perplexity is on the tenth, and lower is better. Divergence is in bits.",
    ),
    "split": Section(
        title="A coarse topic, and finer ones",
        text="The three topics of a larger model that take most from one of a smaller.",
    ),
}


class _SweepResult(NamedTuple):
    rows: list[Row]  # one for each trial
    pngs: dict[str, bytes]  # by keys of `_SECTIONS`


def _plot_position_density(job: Job, samples: list[np.ndarray]) -> bytes:
    """Count all the lake's positions by cell, and plot the extent of `samples`."""
    extent = MapExtent.from_points(to_physical_units(np.vstack(samples))[:, LON_LAT])
    _, south, _, north = extent.box
    cell_height_deg = np.degrees(_HEATMAP_CELL_M / sphere.EARTH_RADIUS_M)
    cell_width_deg = cell_height_deg / np.cos(np.radians((south + north) / 2))
    column = F.floor(F.col("lon") / float(cell_width_deg)).alias("column")
    row = F.floor(F.col("lat") / float(cell_height_deg)).alias("row")
    cell_counts = job.read_frame("positions").groupBy(column, row).count().toArrow()
    return sweep_plots.plot_heatmap(
        cells=np.column_stack([cell_counts["column"], cell_counts["row"]]),
        counts=cell_counts["count"].to_numpy(),
        cell_size_deg=np.array([cell_width_deg, cell_height_deg]),
        extent=extent,
    )


def _score_example_sail(sail_samples: np.ndarray) -> float:
    """Return the range of the sail's course, up to 180°, times the logarithm of its number of samples."""
    course_deg = np.unwrap(to_physical_units(sail_samples)[:, COURSE_COLUMN], period=360)
    return float(np.ptp(course_deg).clip(max=180) * np.log(len(sail_samples)))


def _run_codebook_sweep(samples: list[np.ndarray], seed: int) -> _SweepResult:
    all_samples = np.vstack(samples)
    example_sail = max(samples, key=_score_example_sail)
    fit_codebook(all_samples[:100], 4, "pqkmeans", seed)  # so that no trial's time includes loading the kernels
    rows = []
    reconstructions = {}
    for method in ("pqkmeans", "kmeans"):
        for precision in sweep_trials.PRECISIONS:
            row, codebook = sweep_trials.run_codebook_trial(all_samples, precision, method, seed)
            rows.append(row)
            if method == "pqkmeans":
                reconstructions[f"B = {precision}"] = codebook.centres[codebook.encode_samples(example_sail)]
    pngs = {
        "codebooks": sweep_plots.plot_metrics(rows, "B", ("seconds", "error_m", "rrmse_course", "rrmse_speed")),
        "reconstruction": sweep_plots.plot_reconstructions(example_sail, reconstructions),
    }
    return _SweepResult(rows=rows, pngs=pngs)


def _run_topic_sweep(job: Job, samples: list[np.ndarray]) -> _SweepResult:
    settings = job.settings
    training_samples = [sail_samples for index, sail_samples in enumerate(samples) if index % _HOLD_OUT_INTERVAL]
    max_code_count = settings.codebook.size or choose_codebook_size(sum(map(len, samples)))
    codebook = fit_codebook(np.vstack(training_samples), max_code_count, settings.codebook.method, settings.seed)
    code_count = len(codebook.centres)
    documents = encode_documents(training_samples, codebook)
    held_out = encode_documents(samples[::_HOLD_OUT_INTERVAL], codebook)
    rows = []
    plotted_models = {}
    for topic_count in sweep_trials.TOPIC_COUNTS:
        if topic_count * code_count > MAX_WEIGHT_COUNTS[choose_engine(job)]:
            job.log_message(
                f"Stopped before {topic_count} topics, which are too many for {code_count:,} codes "
                "with this patterns.engine."
            )
            break
        fit_model = partial(fit_topics, job, documents, code_count, topic_count)
        row, model = sweep_trials.run_topics_trial(fit_model, held_out, settings.seed)
        rows.append(row)
        if topic_count <= _COARSE_TOPIC_COUNT:
            plotted_models["coarse"] = model
        elif topic_count <= _FINE_TOPIC_COUNT:
            plotted_models["fine"] = model
    pngs = {
        "topics": sweep_plots.plot_metrics(rows, "K", ("mean_js_divergence", "perplexity", "seconds")),
        "split": sweep_plots.plot_topic_split(plotted_models["coarse"], plotted_models["fine"], codebook),
    }
    return _SweepResult(rows=rows, pngs=pngs)


def _check_sails(lake: Lake, settings: Settings) -> None:
    if needs_full_build(lake, settings, SAILS_STAGE):
        raise UserError("The lake's sails were cut with other settings. Run `aisnav sails` with these ones first.")
    sail_count = lake.count_rows("sails")
    if sail_count < _MIN_SAILS:
        raise UserError(f"A sweep needs {_MIN_SAILS} sails, and the lake has {sail_count}. Load more data.")


def _to_csv(rows: list[Row]) -> bytes:
    buffer = io.BytesIO()
    pyarrow.csv.write_csv(pa.Table.from_pylist(rows), buffer)
    return buffer.getvalue()


def _render_index(tables: dict[str, list[Row]], pngs: dict[str, bytes], topic_count: int, sail_count: int) -> str:
    recommendation = Section(
        title=f"Recommended: {topic_count} topics",
        text=f"On {sail_count:,} sails, that is the fewest whose perplexity is within 3% "
        "of the best quarter of trials.",
    )
    sections = [recommendation]
    for name, section in _SECTIONS.items():
        sections.append({**section, "image": to_data_url(pngs[name]), "rows": tables.get(name)})
    return render_study_page("aisnav sweep", sections)


def run_sweep(lake: Lake, overrides: FlatSettings, output_directory: str | None, progress: Progress) -> dict[str, Any]:
    """Write CSV tables, PNG figures and `index.html`, and return the tables, the recommendation and the page's path."""
    lake.require_results("sails")
    settings = resolve_settings(lake.settings, overrides)
    output_directory = (output_directory or f"{lake.location}/sweep").rstrip("/")
    _check_sails(lake, settings)
    launch_plan = LaunchPlan(LaunchOptions(with_delta=False))
    job = Job(lake, settings, settings, progress.log_message, launch_plan)
    with progress.track_stage("sample"):
        samples = collect_training_set(job).samples
        heatmap_png = _plot_position_density(job, samples)
    with progress.track_stage("codebooks"):
        codebook_sweep = _run_codebook_sweep(samples, settings.seed)
    with progress.track_stage("topics"):
        topic_sweep = _run_topic_sweep(job, samples)

    tables = {"codebooks": codebook_sweep.rows, "topics": topic_sweep.rows}
    pngs = {"heatmap": heatmap_png, **codebook_sweep.pngs, **topic_sweep.pngs}
    topic_count = sweep_trials.choose_topic_count(topic_sweep.rows)
    files = {
        **{f"{name}.png": png for name, png in pngs.items()},
        **{f"{name}.csv": _to_csv(rows) for name, rows in tables.items()},
        "index.html": _render_index(tables, pngs, topic_count, len(samples)).encode(),
    }
    for file_name, content in files.items():
        with open_atomic_output(f"{output_directory}/{file_name}") as file:
            file.write_bytes(content)
    return tables | {"recommended_topics": topic_count, "page": f"{output_directory}/index.html"}
