"""Write simulated reports as CSV or Parquet with NOAA's column names, or as NMEA."""

from pathlib import Path
from typing import Literal

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet

from aisnav_spark.simulate.nmea import encode_position_reports, encode_static_reports

Format = Literal["csv", "parquet", "nmea"]
_NOAA_COLUMN_NAMES = {
    "mmsi": "MMSI",
    "time": "BaseDateTime",
    "lat": "LAT",
    "lon": "LON",
    "sog_kn": "SOG",
    "cog_deg": "COG",
    "heading_deg": "Heading",
    "name": "VesselName",
    "type": "VesselType",
}


class ReportFileWriter:
    """Appends tables of reports to one file. A Parquet file is complete only after `close`."""

    def __init__(self, path: Path, file_format: Format) -> None:
        self._path = path
        self._format = file_format
        self._has_csv_header = False
        self._parquet_writer: pyarrow.parquet.ParquetWriter | None = None

    def write(self, reports: pa.Table) -> None:
        match self._format:
            case "csv":
                self._write_csv(reports)
            case "parquet":
                self._write_parquet(reports)
            case "nmea":
                self._write_nmea(reports)

    def close(self) -> None:
        if self._parquet_writer:
            self._parquet_writer.close()

    def _write_csv(self, reports: pa.Table) -> None:
        iso_time = pc.replace_substring(reports["time_s"].cast(pa.timestamp("s")).cast(pa.string()), " ", "T")
        options = pyarrow.csv.WriteOptions(
            include_header=not self._has_csv_header, quoting_style="none", quoting_header="none"
        )
        with self._path.open("ab") as file:
            pyarrow.csv.write_csv(_to_noaa_columns(reports, iso_time), file, options)
        self._has_csv_header = True

    def _write_parquet(self, reports: pa.Table) -> None:
        table = _to_noaa_columns(reports, reports["time_s"].cast(pa.timestamp("s")))
        if self._parquet_writer is None:
            self._parquet_writer = pyarrow.parquet.ParquetWriter(self._path, table.schema)
        self._parquet_writer.write_table(table)

    def _write_nmea(self, reports: pa.Table) -> None:
        with self._path.open("ab") as file:
            file.write(encode_static_reports(reports))
            file.write(encode_position_reports(reports))


def _to_noaa_columns(reports: pa.Table, time: pa.ChunkedArray) -> pa.Table:
    return reports.append_column("time", time).select(list(_NOAA_COLUMN_NAMES)).rename_columns(_NOAA_COLUMN_NAMES)
