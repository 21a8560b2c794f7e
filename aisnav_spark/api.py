"""The Python API: the commands, on the caller's own session and DataFrames."""

import difflib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from html import escape
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypedDict, Unpack
from uuid import uuid4

import pyarrow as pa

from aisnav_spark import config
from aisnav_spark.core.errors import UserError
from aisnav_spark.core.progress import Progress
from aisnav_spark.lake.lake import Lake
from aisnav_spark.lake.schemas import LIVE_TABLES, TABLES
from aisnav_spark.lake.stages import STAGES
from aisnav_spark.queries import eta, export, report, similar, status
from aisnav_spark.queries.view import LakeView, wrap_scalar

if TYPE_CHECKING:
    import geopandas
    import pandas
    from pyspark.sql import DataFrame, SparkSession
    from pyspark.sql.streaming.query import StreamingQuery


class Filter(TypedDict, total=False):
    vessels: Sequence[str]
    types: Sequence[str | int]
    start: date | str | float
    end: date | str | float


@dataclass(frozen=True, repr=False)
class Map:
    """A notebook shows this as the report."""

    html: str

    def _repr_html_(self) -> str:
        style = "width:100%;height:700px;border:0"
        return f'<iframe srcdoc="{escape(self.html)}" sandbox="allow-scripts" style="{style}"></iframe>'


class Aisnav:
    """A lake and its operations. Bad input or settings raise `UserError`, and change nothing.

    `settings` are as for `--set`, flat or by section. Without `spark`, the active session is used, or a local one is
    started when something needs it.
    """

    def __init__(
        self,
        lake: str | Path,
        spark: SparkSession | None = None,
        settings: Mapping[str, Any] | None = None,
        preset: str | None = None,
    ) -> None:
        self._location = lake
        self._spark = spark
        self._overrides = config.parse_overrides(preset) | config.flatten_settings(settings or {})
        config.resolve_settings(self._overrides)

    def _activate_session(self) -> None:
        if self._spark:
            from aisnav_spark.spark.session import set_active_session

            set_active_session(self._spark)

    @property
    def _lake(self) -> Lake:
        self._activate_session()
        return Lake(self._location)

    def _run_pipeline(self, command: str, inputs: Sequence[str | Path | DataFrame]) -> dict[str, Any]:
        from aisnav_spark.pipeline.run import run_pipeline

        lake = self._lake
        paths = [str(source) for source in inputs if isinstance(source, str | Path)]
        input_frames = [source for source in inputs if not isinstance(source, str | Path)]
        # Unique names, so that a later DataFrame is never treated as a correction of an earlier one.
        frames = {f"DataFrame {uuid4().hex[:8]}": frame for frame in input_frames}
        run_pipeline(lake, command, paths, STAGES, self._overrides, Progress(), frames, is_api_call=True)
        return status.get_status(lake, {}) | {"skipped_files": lake.skipped_files}

    def run(self, *inputs: str | Path | DataFrame) -> dict[str, Any]:
        """Load the inputs, fit all models, and draw the map.

        Returns `status()`, with the `skipped_files` and why, and the path or URL of the `map`.
        """
        result = self._run_pipeline("run", inputs)
        return result | {"map": report.write_default_report(self._lake, {})}

    def update(self, *inputs: str | Path | DataFrame) -> dict[str, Any]:
        """Load the inputs, and apply the stored models to them. Returns the same as `run`, without `map`."""
        return self._run_pipeline("update", inputs)

    def remove(self, *files: str | Path) -> dict[str, Any]:
        """Take the rows of loaded files out of the lake, and repair the results. Returns the same as `update`."""
        return self._run_pipeline("remove", files)

    def status(self) -> dict[str, Any]:
        return status.get_status(self._lake, self._overrides)

    def table(self, name: str) -> DataFrame:
        """A table as it is stored, at the last finished run."""
        from aisnav_spark.spark.launcher import LaunchOptions
        from aisnav_spark.spark.session import get_user_session

        if name not in (names := [*TABLES, *LIVE_TABLES, "runs"]):
            raise UserError(f"There is no table {name}. Choose one of: {', '.join(names)}.")
        lake = self._lake
        lake.require_results()
        return lake.read_frame(get_user_session(LaunchOptions()), name)

    def geo(self, name: str, **filters: Unpack[Filter]) -> geopandas.GeoDataFrame:
        """A layer as `export` gives it, in memory."""
        import geopandas

        rows = pa.concat_tables(export.iter_layer_batches(self._open_view(filters), name)).to_pandas()
        if "geometry" in rows:
            rows["geometry"] = geopandas.GeoSeries.from_wkb(rows["geometry"], crs="EPSG:4326")
        return geopandas.GeoDataFrame(rows)

    def export(self, name: str, out: str | Path, **filters: Unpack[Filter]) -> int:
        """Write a layer to `out`, and return its row count."""
        return export.export_layer(self._open_view(filters), name, str(out))

    def get_statistics(
        self, subject: str, by: str | Sequence[str] = (), names: str | Sequence[str] = (), **filters: Unpack[Filter]
    ) -> pandas.DataFrame:
        """What `aisnav stats` gives for the `subject` "harbours", "zones" or "lanes"."""
        from aisnav_spark.queries.stats import compute_statistics

        statistics = compute_statistics(self._open_view(filters), subject, wrap_scalar(by), wrap_scalar(names))
        return statistics.to_pandas(date_as_object=False)

    def report(self, out: str | Path | None = None, **filters: Unpack[Filter]) -> str:
        """Write the report, and return its path or URL."""
        return report.write_report(self._open_view(filters), str(out) if out else None)

    def map(self, **filters: Unpack[Filter]) -> Map:
        return Map(report.render_html(self._open_view(filters)))

    def similar(self, sail_id: str, top: int = 10) -> list[dict[str, Any]]:
        return similar.find_similar_sails(self._lake, sail_id, top)

    def eta(self) -> list[dict[str, Any]]:
        return eta.estimate_arrivals(self._lake, self._overrides)

    def find_path(
        self, origin: str | Sequence[float], destination: str | Sequence[float], type: str | int | None = None
    ) -> dict[str, Any] | None:
        """Return what `aisnav path --json` prints. An endpoint is `(lon, lat)`, or the name of a port or harbour."""
        from aisnav_spark.queries.path import find_path

        self._activate_session()
        return find_path(self._location, origin, destination, type)

    def watch(self, stream: DataFrame, name: str, alert: Callable[[dict[str, Any]], None] = print) -> StreamingQuery:
        """Start detecting anomalies in `stream` with the stored models. The same `name` resumes its checkpoint."""
        from aisnav_spark.pipeline.watch import start_stream

        return start_stream(self._lake, stream, name, self._overrides, alert, Progress().log_message, once=False)

    def _open_view(self, filters: Filter) -> LakeView:
        names = list(Filter.__annotations__)
        for name in filters.keys() - names:
            suggestion = "".join(f" Did you mean {close}?" for close in difflib.get_close_matches(name, names, n=1))
            raise UserError(f"There is no filter {name}.{suggestion} The filters are {', '.join(names)}.")
        return LakeView(self._lake, self._overrides, **filters)
