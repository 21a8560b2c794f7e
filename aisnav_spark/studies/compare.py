"""`aisnav compare`: one page that compares a lake's results with the papers' baselines, without Spark."""

from pathlib import Path
from typing import Any

import numpy as np

from aisnav_spark.config import FlatSettings, resolve_settings
from aisnav_spark.core.arrow import get_matrix
from aisnav_spark.core.errors import UserError
from aisnav_spark.export.output_file import open_atomic_output
from aisnav_spark.lake.lake import Lake
from aisnav_spark.lake.stages import find_stale_stages
from aisnav_spark.patterns.documents import build_raw_samples
from aisnav_spark.queries.view import LakeView
from aisnav_spark.report.figures import to_data_url
from aisnav_spark.routes.curves import decode_curve
from aisnav_spark.simulate import scoring
from aisnav_spark.simulate.scoring import Truth
from aisnav_spark.simulate.traffic import TRUTH_DIRECTORY
from aisnav_spark.studies import baselines
from aisnav_spark.studies.pattern_comparison import compare_patterns
from aisnav_spark.studies.results import Comparison, Section, render_study_page
from aisnav_spark.studies.route_comparison import RouteSample, compare_centrelines, compare_outliers

# The baselines run in this process, so their input is bounded.
_MAX_SAILS = 2000
_MAX_VECTORS = 20_000
_MAX_ROUTES = 12
_MAX_LEGS_PER_ROUTE = 600
_MIN_LEGS_PER_ROUTE = 3  # with fewer, the covariance of length and duration is singular

_SAIL_COLUMNS = ["sail_id", "vessel_id", "start_time", "end_time", "fragment_ids"]
_LEG_COLUMNS = [
    "leg_id",
    "vessel_id",
    "origin_id",
    "destination_id",
    "start_time",
    "end_time",
    "distance_m",
    "is_outlier",
    "geometry",
]


def _load_truth(lake: Lake) -> Truth | None:
    """Return the simulation's ground truth, if all the lake's files came from one simulation."""
    directories = {Path(file).parent for file in lake.collect_table("files", ["file"])["file"].to_pylist()}
    if len(directories) != 1:
        return None
    (directory,) = directories
    return Truth.from_directory(directory) if (directory / TRUTH_DIRECTORY).is_dir() else None


def _build_section(title: str, text: str, comparison: Comparison) -> Section:
    return Section(title=title, text=text, rows=comparison.rows, image=to_data_url(comparison.png))


def _build_patterns_section(view: LakeView, truth: Truth | None) -> Section:
    seed = view.settings.seed
    sails = view.sample_table("sails", _MAX_SAILS, _SAIL_COLUMNS)
    sail_ids = sails["sail_id"].combine_chunks()
    sail_topics = view.lake.collect_table("sail_topics", where=[("sail_id", "in", sail_ids)]).sort_by("sail_id")
    vectors_by_sail = [build_raw_samples(points) for points in view.read_sail_points(sails)]
    sail_indexes = np.repeat(np.arange(len(vectors_by_sail)), [len(vectors) for vectors in vectors_by_sail])
    selected = np.sort(np.random.default_rng(seed).permutation(len(sail_indexes))[:_MAX_VECTORS])
    comparison = compare_patterns(
        vectors=np.vstack(vectors_by_sail)[selected],
        sail_indexes=sail_indexes[selected],
        mixes=get_matrix(sail_topics, "topics"),
        patterns=view.lake.collect_table("patterns"),
        true_lanes=scoring.match_true_lanes(sails.to_pandas(), truth) if truth else None,
        seed=seed,
    )
    text = (
        f"Baselines get {len(selected):,} standardised (lon, lat, heading, speed) vectors of {len(sails):,} sails: "
        f"DBSCAN with eps {baselines.DBSCAN_EPS} and {baselines.DBSCAN_MIN_SAMPLES} samples, "
        f"drawn where a cluster has {baselines.MIN_PLOTTED_CLUSTER_SIZE}; "
        f"and {baselines.MIXTURE_COMPONENT_COUNT} Gaussians, "
        f"each drawn by its top {baselines.PLOTTED_VECTORS_PER_COMPONENT}."
    )
    return _build_section("Patterns", text, comparison)


def _sample_busiest_routes(view: LakeView, truth: Truth | None) -> list[RouteSample]:
    ports = view.lake.collect_table("ports").to_pandas()
    port_names = dict(zip(ports["port_id"], ports["name"], strict=True))
    true_port_names = scoring.match_true_ports(ports, truth) if truth else {}
    routes = view.lake.collect_table("routes").sort_by([("n_legs", "descending"), ("route_id", "ascending")])
    samples = []
    for route in routes[:_MAX_ROUTES].to_pylist():
        route_id = route["route_id"]
        legs = view.sample_table("legs", _MAX_LEGS_PER_ROUTE, _LEG_COLUMNS, ("route_id", "==", route_id)).to_pandas()
        legs = legs[legs["geometry"].map(lambda wkb: len(decode_curve(wkb)) > 1)]
        if truth:
            legs = scoring.match_true_trips(legs, truth, true_port_names).query("lane != ''")
            legs = legs.assign(is_detour=(legs["detour_m"] > 0) | (legs["planted"] == "off_route"))
        if len(legs) < _MIN_LEGS_PER_ROUTE:
            continue
        true_lane = None
        if truth:
            _, _, true_lane = truth.lanes[legs["lane"].mode()[0]]
        title = f"{port_names[route['origin_id']]} → {port_names[route['destination_id']]}"
        samples.append(RouteSample(route=route, title=title, legs=legs, true_lane=true_lane))
    return samples


def _build_route_sections(samples: list[RouteSample]) -> list[Section]:
    sample_text = f"Up to {_MAX_LEGS_PER_ROUTE} legs of each of the {len(samples)} busiest routes."
    outliers_text = "The fence is at 1.5 by modified band depth; Mahalanobis distance is on length and duration."
    centrelines_text = (
        "Each method is fitted to half of the legs, and measured against the other half. "
        "The density method blurs the track length per cell, and takes the skeleton."
    )
    return [
        _build_section("Outliers", f"{sample_text} {outliers_text}", compare_outliers(samples)),
        _build_section("Centrelines", f"{sample_text} {centrelines_text}", compare_centrelines(samples)),
    ]


def run_comparison(lake: Lake, overrides: FlatSettings, output_path: str | None) -> dict[str, Any]:
    """Write the page, and return each section's rows under its title in lower case, with the path under "page"."""
    view = LakeView(lake, overrides)
    output_path = output_path or f"{lake.location}/compare.html"
    if not output_path.lower().endswith((".html", ".htm")):
        raise UserError(f"The comparison is an HTML page, which {output_path} does not name. End the name in .html.")
    truth = _load_truth(lake)
    sections = []
    if lake.count_rows("topics") and "patterns" not in find_stale_stages(lake, resolve_settings(lake.settings)):
        sections.append(_build_patterns_section(view, truth))
    if route_samples := _sample_busiest_routes(view, truth):
        sections.extend(_build_route_sections(route_samples))
    if not sections:
        raise UserError("The lake has neither current patterns nor routes to compare. `aisnav status` says why.")
    with open_atomic_output(output_path) as file:
        file.write_text(render_study_page("aisnav beside the papers' baselines", sections), "utf-8")
    return {section["title"].lower(): section["rows"] for section in sections} | {"page": output_path}
