"""Each stage's kernels on a tiny fleet, which makes numba compile and cache them for the types that the stage uses.

`python -m` this module with a name in `CHAINS`. Different chains share few kernels, so they can run in parallel.
"""

import sys
from collections.abc import Callable

import numpy as np
import pyarrow as pa
import shapely

from aisnav_spark.anomalies.calibration import fit_baseline
from aisnav_spark.anomalies.events import detect_candidates
from aisnav_spark.anomalies.fixes import FIX_SCHEMA, Fixes
from aisnav_spark.anomalies.fleet import Fleet
from aisnav_spark.anomalies.ports_and_routes import PortsAndRoutes
from aisnav_spark.anomalies.recurrence import Recurrences
from aisnav_spark.anomalies.surprise import CodeStatistics
from aisnav_spark.config import Settings
from aisnav_spark.core.arrow import build_table, get_array
from aisnav_spark.core.timestamps import DAY_US, SECOND_US
from aisnav_spark.geo import coastline, gazetteer, sphere
from aisnav_spark.ingest.formats.archive import read_file
from aisnav_spark.ingest.sources.source import ReadOptions, Source
from aisnav_spark.lake.schemas import POSITIONS
from aisnav_spark.lanes.discovery import sample_tiles
from aisnav_spark.lanes.matching import LaneIndex
from aisnav_spark.lanes.passages import PassageFinder
from aisnav_spark.lanes.sample import SEGMENT
from aisnav_spark.lanes.sections import index_traffic
from aisnav_spark.lanes.tracing import trace_streams
from aisnav_spark.paths.edges import build_edge_table, merge_edge_sums, sum_edges
from aisnav_spark.paths.finder import PathFinder
from aisnav_spark.patterns import sparse
from aisnav_spark.patterns.codebook import build_feature_vectors, fit_codebook
from aisnav_spark.patterns.documents import encode_documents
from aisnav_spark.patterns.topics import TrainingSchedule
from aisnav_spark.ports.port import Port, PortIndex
from aisnav_spark.report.page.tracks import TrackPoints
from aisnav_spark.routes.curves import CURVE
from aisnav_spark.routes.fitting import fit_routes, score_legs
from aisnav_spark.routes.legs import find_visits_and_legs
from aisnav_spark.routes.route import Route, RouteRow
from aisnav_spark.sails.fragments import POSITION_COLUMNS, cut_day
from aisnav_spark.sails.points import POINT
from aisnav_spark.sails.track import sort_fragments
from aisnav_spark.traffic.density import compute_density
from aisnav_spark.traffic.density_grid import DensityGrid

_SETTINGS = Settings()
_VESSEL_COUNT = 12
_FIX_COUNT = 60  # of each vessel, one a minute
_STOP_MINUTES = 10
_DAY_NUMBER = 20_000
_CODE_COUNT = 16
# A labelled value and a clock message, so that the kernels for both are compiled.
_NMEA_LOG = b"$GPZDA,120000,14,11,2023,,*4D\n!AIVDM,1,1,,B,177KQJ5000G?tO`K>RA1wUbN0TKH,0*5C ppm: 1.2\n"


def _build_positions() -> pa.Table:
    """Vessels wait, sail east at 10 kn on parallel lines 11 m apart, and wait again."""
    vessel_indexes, minutes = np.indices((_VESSEL_COUNT, _FIX_COUNT)).reshape(2, -1)
    sailed_minutes = np.clip(minutes - _STOP_MINUTES, 0, _FIX_COUNT - 2 * _STOP_MINUTES)
    is_moving = sailed_minutes == minutes - _STOP_MINUTES
    columns = {
        "vessel_id": (219_000_001 + vessel_indexes).astype(str),
        "time": _DAY_NUMBER * DAY_US + 60 * SECOND_US * minutes,
        "lon": sailed_minutes / 360,
        "lat": vessel_indexes / 10_000,
        "sog_kn": 10.0 * is_moving,
        "cog_deg": 90.0,
    }
    return build_table(POSITIONS, columns, len(minutes))


def _build_features() -> np.ndarray:
    positions = _build_positions()
    xyz = sphere.to_xyz(get_array(positions, "lon"), get_array(positions, "lat"))
    return build_feature_vectors(xyz, np.full(len(xyz), 90.0), np.full(len(xyz), 10.0))


def _build_lanes() -> pa.Table:
    centreline = shapely.linestrings([(0, 0), (0.1, 0)]).wkb
    fence_m = [[500.0, 500.0]]
    return pa.table(
        {"lane_id": ["lane"], "centreline": [centreline], "fence_left_m": fence_m, "fence_right_m": fence_m}
    )


def _run_lane_index_kernels() -> None:
    index = LaneIndex(_build_lanes())
    xyz = sphere.to_xyz(np.array([0.01, 0.02]), np.zeros(2))
    index.locate_positions(xyz, np.full(len(xyz), 90.0))
    index.clip_steps(xyz[:1], xyz[1:])


def _run_lane_tracing_kernels() -> None:
    """Each vessel is one long segment, so that the kernels for sails need not be compiled first."""
    segments = np.zeros(_VESSEL_COUNT, SEGMENT)
    lat = np.arange(_VESSEL_COUNT) / 10_000
    segments["start"] = sphere.to_xyz(np.full(_VESSEL_COUNT, 0.1), lat)
    segments["end"] = sphere.to_xyz(np.full(_VESSEL_COUNT, 0.2), lat)
    segments["vessel_hash"] = np.arange(_VESSEL_COUNT)
    segments["priority"] = lat
    trace_streams(segments, index_traffic(segments, np.ones(_VESSEL_COUNT)))


def _run_ingest_kernels() -> None:
    read_options = ReadOptions.from_settings(_SETTINGS)
    source = Source(file="feed.nmea", source_type="text", size_bytes=len(_NMEA_LOG), read_options=read_options)
    list(read_file(pa.BufferReader(_NMEA_LOG), source, bucket_count=1))


def _run_sails_and_legs_kernels() -> None:
    positions = _build_positions()
    fragments = cut_day(_DAY_NUMBER, positions.select(POSITION_COLUMNS), _SETTINGS.sails)
    xyz = sphere.to_xyz(get_array(positions, "lon"), get_array(positions, "lat"))
    ports = [
        Port(kind="berth", centre=xyz[index], sites=xyz[[index]], site_radius_m=1000.0, port_id=str(index))
        for index in (0, -1)
    ]
    find_visits_and_legs(sort_fragments(fragments), PortIndex(ports), _SETTINGS.sails)
    list(sample_tiles([sort_fragments(fragments)], _SETTINGS.sails))
    PassageFinder(_build_lanes(), _SETTINGS.sails).find_passages(sort_fragments(fragments))
    compute_density(fragments, _DAY_NUMBER * DAY_US, (_DAY_NUMBER + 1) * DAY_US, DensityGrid(100), _SETTINGS.sails)


def _run_patterns_kernels() -> None:
    features = _build_features()
    codebook = fit_codebook(features, _CODE_COUNT, _SETTINGS.codebook.method, _SETTINGS.seed)
    documents = encode_documents(np.split(features, _VESSEL_COUNT), codebook)
    code_count = len(codebook.centres)
    schedule = TrainingSchedule.from_corpus_size(len(documents), code_count, topic_count=None, engine="sparse")
    model = sparse.fit_lda(documents, code_count, schedule, _SETTINGS.seed)
    model.infer_mixes(documents)
    model.concentration.flags.writeable = False  # as in a stored model; numba treats that as another type
    model.infer_mixes(documents)


def _run_routes_kernels() -> list[RouteRow]:
    positions = _build_positions()
    points = np.zeros(len(positions), CURVE)
    points["xyz"] = sphere.to_xyz(get_array(positions, "lon"), get_array(positions, "lat"))
    curves = np.split(points, _VESSEL_COUNT)
    ids = {"route_id": "route", "origin_id": "west", "destination_id": "east"}
    rows = [row | ids for row in fit_routes(curves, _SETTINGS.routes.min_legs)]
    score_legs(curves, [Route.from_row(row) for row in rows])
    return rows


def _run_routes_and_anomalies_kernels() -> None:
    positions = _build_positions()
    ports_and_routes = PortsAndRoutes(ports=[], route_rows=_run_routes_kernels(), settings=_SETTINGS.sails)
    fixes = Fixes.from_positions(positions.select(FIX_SCHEMA.names).cast(FIX_SCHEMA), _SETTINGS.sails)
    sails = pa.table(
        {
            "sail_id": positions["vessel_id"][::_FIX_COUNT],
            "vessel_id": positions["vessel_id"][::_FIX_COUNT],
            "start_time": positions["time"][::_FIX_COUNT],
            "end_time": positions["time"][_FIX_COUNT - 1 :: _FIX_COUNT],
        }
    )
    centres = _build_features()[:_FIX_COUNT]
    baseline = fit_baseline(
        fixes,
        silence_s=np.zeros(len(fixes.table)),
        sails=sails,
        outlier_legs=sails[:0],
        ports_and_routes=ports_and_routes,
        codes=CodeStatistics.from_codebook(centres, np.full(len(centres), 1 / len(centres))),
        fleet=Fleet(),
        recurrences=Recurrences(),
        false_alarm_rate=_SETTINGS.anomalies.false_alarm_rate,
    )
    detect_candidates(fixes, float(fixes.time_s.max()), ports_and_routes, baseline)


def _run_paths_kernels() -> None:
    fragments = cut_day(_DAY_NUMBER, _build_positions().select(POSITION_COLUMNS), _SETTINGS.sails)
    edges = build_edge_table(merge_edge_sums(sum_edges(sort_fragments(fragments), {}, _SETTINGS.sails)))
    PathFinder(edges).find_path((0, 0), (0.1, 0))


def _run_report_kernels() -> None:
    xy = np.zeros((1, 2), int)
    flags = np.ones(1, bool)
    tracks = TrackPoints(points=np.zeros(1, POINT), xy=xy, is_still=flags, follows_hole=flags, ranges_by_vessel={})
    tracks.select_vertices(np.zeros(0, int), max_vertices=1)


def _build_geographic_caches() -> None:
    coastline.classify_shore_proximity(np.zeros(1), np.zeros(1), within_m=1)
    gazetteer.look_up_keys([])


# The slowest to compile come first.
CHAINS: dict[str, Callable[[], None]] = {
    "paths": _run_paths_kernels,
    "sails": _run_sails_and_legs_kernels,
    "anomalies": _run_routes_and_anomalies_kernels,
    "lanes": _run_lane_tracing_kernels,
    "patterns": _run_patterns_kernels,
    "lane_index": _run_lane_index_kernels,
    "geography": _build_geographic_caches,
    "ingest": _run_ingest_kernels,
    "report": _run_report_kernels,
}

if __name__ == "__main__":
    CHAINS[sys.argv[1]]()
