"""Write a simulation of any size: one file of reports for each day, and the ground truth in `_truth`."""

import json
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv

from aisnav_spark.core.arrow import get_array, split_groups
from aisnav_spark.core.errors import UserError
from aisnav_spark.core.timestamps import DAY_S
from aisnav_spark.geo import sphere
from aisnav_spark.simulate.fleet import Vessel, build_fleet, simulate_vessel
from aisnav_spark.simulate.formats import Format, ReportFileWriter
from aisnav_spark.simulate.sea import LANES, PORTS, project_to_sphere

TRUTH_DIRECTORY = "_truth"
CHART_FILE = "chart.geojson"
TRIPS_FILE = "trips.csv"
_CHUNK_ROW_COUNT = 1_000_000  # bounds the memory that a large simulation needs
_MAX_CENTRE_LAT = 89  # east and north are undefined at a pole
_CHART_DECIMALS = 7


def simulate_traffic(
    output_directory: Path,
    file_format: Format,
    row_count: int | None,
    day_count: int,
    centre: tuple[float, float],
    seed: int,
    plant_from: int | None = None,
) -> int:
    """Write simulated traffic and its ground truth, and return the number of reports.

    Args:
        output_directory: A new or empty directory.
        row_count: The approximate number of reports, or None for the default fleet.
        day_count: Voyages start within this many days, and may end later.
        centre: The longitude and latitude of the sea's centre.
        plant_from: Plant anomalies in the voyages that start after this many days, or none if it is None.
    """
    centre_lon, centre_lat = centre
    if abs(centre_lon) > 180 or abs(centre_lat) > _MAX_CENTRE_LAT:
        raise UserError(
            f"--centre is {centre_lon:g} {centre_lat:g}. "
            f"Give a longitude within ±180 and a latitude within ±{_MAX_CENTRE_LAT}."
        )
    if output_directory.is_file() or (output_directory.exists() and any(output_directory.iterdir())):
        raise UserError(f"{output_directory} is not an empty directory. Give --out a new one.")
    truth_directory = output_directory / TRUTH_DIRECTORY
    truth_directory.mkdir(parents=True)
    (truth_directory / CHART_FILE).write_text(json.dumps(_build_chart(centre)))

    fleet = build_fleet(row_count, day_count, plant_from, seed)
    daily_writer = _DailyWriter(output_directory, file_format)
    written_count = 0
    with (truth_directory / TRIPS_FILE).open("wb") as trips_file:
        for reports, trips in _iter_chunks(fleet, centre, seed):
            pyarrow.csv.write_csv(trips, trips_file, pyarrow.csv.WriteOptions(include_header=written_count == 0))
            daily_writer.write(reports)
            written_count += len(reports)
    daily_writer.close()
    return written_count


class _DailyWriter:
    """Distributes chunks of reports to one file for each day."""

    def __init__(self, directory: Path, file_format: Format) -> None:
        self._directory = directory
        self._format = file_format
        self._writers_by_day: dict[int, ReportFileWriter] = {}

    def write(self, reports: pa.Table) -> None:
        """Write a chunk that is sorted by time, and close the files of earlier days: later chunks start later."""
        days = get_array(reports, "time_s") // DAY_S
        for day_reports in split_groups(reports.append_column("day", [days]), ["day"]):
            day = day_reports["day"][0].as_py()
            if day not in self._writers_by_day:
                path = self._directory / f"ais-{np.datetime64(day, 'D')}.{self._format}"
                self._writers_by_day[day] = ReportFileWriter(path, self._format)
            self._writers_by_day[day].write(day_reports)
        for finished_day in [day for day in self._writers_by_day if day < days[0]]:
            self._writers_by_day.pop(finished_day).close()

    def close(self) -> None:
        for writer in self._writers_by_day.values():
            writer.close()


def _iter_chunks(fleet: list[Vessel], centre: tuple[float, float], seed: int) -> Iterator[tuple[pa.Table, pa.Table]]:
    """Yield the reports, sorted by time, and the true trips of consecutive groups of vessels."""
    report_tables = []
    trip_rows = []
    row_count = 0
    for vessel in fleet:
        trips, reports = simulate_vessel(vessel, centre, seed)
        report_count = len(reports["time_s"])
        identity = {"mmsi": vessel.mmsi, "name": f"SIMULATED {vessel.number}", "type": vessel.ship_type}
        identity_columns = {name: pa.repeat(value, report_count) for name, value in identity.items()}
        report_tables.append(pa.table(reports | identity_columns))
        trip_rows += [{"vessel": vessel.number, "mmsi": vessel.mmsi, **trip} for trip in trips]
        row_count += report_count
        if row_count >= _CHUNK_ROW_COUNT or vessel is fleet[-1]:
            yield pa.concat_tables(report_tables).sort_by("time_s"), pa.Table.from_pylist(trip_rows)
            report_tables = []
            trip_rows = []
            row_count = 0


def _build_chart(centre: tuple[float, float]) -> dict[str, object]:
    """Return the true ports and lanes as GeoJSON."""

    def build_feature(geometry_type: str, points_m: np.ndarray, **properties: str) -> dict[str, object]:
        lonlat = np.stack(sphere.to_lonlat(project_to_sphere(points_m, centre)), axis=-1)
        geometry = {"type": geometry_type, "coordinates": lonlat.round(_CHART_DECIMALS).tolist()}
        return {"type": "Feature", "properties": properties, "geometry": geometry}

    ports = [build_feature("Point", port.position_m, name=name, kind=port.kind) for name, port in PORTS.items()]
    lanes = [
        build_feature("LineString", lane.line_m, name=lane.name, origin=lane.origin, destination=lane.destination)
        for lane in LANES
    ]
    return {"type": "FeatureCollection", "features": ports + lanes}
