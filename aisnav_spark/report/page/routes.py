"""Routes and their outliers, with the series of their charts."""

from collections import defaultdict

import numpy as np
import pyarrow as pa

from aisnav_spark.report.extent import MapExtent
from aisnav_spark.report.page.boxplot import build_bands, build_outlier_curve
from aisnav_spark.report.page.projection import project_positions, project_shapes
from aisnav_spark.routes.route import Route

_MAX_CHART_STATIONS = 60
_SHAPE_COLUMNS = ("centreline", "corridor", "corridor_50")
_UNUSED_COLUMNS = (
    *("n_legs", "n_outliers", "vessel_mix", "speed_profile_kn", "fence_left_m", "fence_right_m"),
    *("offset_quantiles_m", "end_zones_m", "remaining_s", "axis_deg"),
)


def convert_routes(
    routes: pa.Table, outliers: pa.Table, extent: MapExtent, max_vertices: int
) -> tuple[pa.Table, pa.Table]:
    """Return both tables as the page has them. Each of `outliers` is on one of `routes`."""
    models = {}
    route_columns = defaultdict(list)
    for row in routes.select([name for name in routes.column_names if not name.startswith("daily_")]).to_pylist():
        route = models[row["route_id"]] = Route.from_row(row)
        stations = np.unique(np.linspace(0, len(route.line) - 1, _MAX_CHART_STATIONS).round().astype(int))
        series = build_bands(route, stations) | {"speeds_kn": np.round(row["speed_profile_kn"], 1)[stations].tolist()}
        for name, values in series.items():
            route_columns[name].append(values)
    routes = project_shapes(routes.drop_columns(list(_UNUSED_COLUMNS)), _SHAPE_COLUMNS, extent, max_vertices)
    for name, column in route_columns.items():
        routes = routes.append_column(name, pa.array(column))

    curves = [build_outlier_curve(models[leg["route_id"]], leg) for leg in outliers.to_pylist()]
    for name in ("along_shares", "offsets_m"):
        outliers = outliers.append_column(name, pa.array([curve[name] for curve in curves], pa.list_(pa.float64())))
    outliers = project_positions(outliers, extent, "deviation_")
    return routes, project_shapes(outliers, ["geometry"], extent, max_vertices)
