"""The peers of `sails`. Each reads a CSV file, splits tracks at gaps, writes them, and prints the number of sails.

Usage: python -m benchmarks.splitters PEER CSV_FILE OUTPUT_FILE

All read NOAA's layout, and DuckDB also reads Brest's.
The whole process is timed, so each function imports only its own library.
"""

import sys
from datetime import timedelta
from pathlib import Path

_MAX_GAP = timedelta(seconds=7500)  # the default of sails.max_gap_s
_SPLIT_QUERY = f"""
    WITH distinct_rows AS (
        SELECT DISTINCT ON (MMSI, BaseDateTime, LON, LAT) MMSI, BaseDateTime, LON, LAT, SOG, COG, Heading FROM reports
    ), steps AS (
        SELECT *, epoch(BaseDateTime - lag(BaseDateTime) OVER (PARTITION BY MMSI ORDER BY BaseDateTime)) AS step_s
        FROM distinct_rows
    )
    SELECT *, count_if(step_s > {_MAX_GAP.seconds}) OVER (PARTITION BY MMSI ORDER BY BaseDateTime) AS sail FROM steps
"""
_BREST_AS_NOAA_COLUMNS = """
    sourcemmsi AS MMSI, make_timestamp(t * 1000000) AS BaseDateTime, lon AS LON, lat AS LAT,
    speedoverground AS SOG, courseoverground AS COG, trueheading AS Heading
"""
_COLUMNS = ["MMSI", "BaseDateTime", "LAT", "LON", "SOG", "COG", "Heading"]  # the file's first columns, in order


def split_with_duckdb(csv_file: str, output_file: str) -> int:
    import duckdb

    reports = duckdb.read_csv(csv_file)
    if "sourcemmsi" in reports.columns:
        reports = reports.select(_BREST_AS_NOAA_COLUMNS)
    reports.query("reports", _SPLIT_QUERY).write_parquet(output_file)
    return len(duckdb.read_parquet(output_file).select("MMSI, coalesce(sail, 0)").distinct())


def split_with_tracktable(csv_file: str, output_file: str) -> int:
    from tracktable.applications.assemble_trajectories import AssembleTrajectoryFromPoints
    from tracktable.domain.terrestrial import TrajectoryPointReader, TrajectoryWriter

    with Path(csv_file).open("rb") as source, Path(output_file).open("wb") as sink:
        source.readline()  # the header
        reader = TrajectoryPointReader()
        reader.input = source
        reader.object_id_column = _COLUMNS.index("MMSI")
        reader.timestamp_column = _COLUMNS.index("BaseDateTime")
        reader.coordinates[0] = _COLUMNS.index("LON")
        reader.coordinates[1] = _COLUMNS.index("LAT")

        assembler = AssembleTrajectoryFromPoints()
        assembler.input = reader
        assembler.separation_time = _MAX_GAP
        assembler.minimum_length = 2

        writer = TrajectoryWriter(sink)
        sail_count = 0
        for trajectory in assembler.trajectories():
            writer.write(trajectory)
            sail_count += 1
    return sail_count


def split_with_movingpandas(csv_file: str, output_file: str) -> int:
    import movingpandas
    import pandas

    reports = pandas.read_csv(csv_file, usecols=_COLUMNS, parse_dates=["BaseDateTime"], engine="c")
    tracks = movingpandas.TrajectoryCollection(reports, "MMSI", t="BaseDateTime", x="LON", y="LAT")
    sails = movingpandas.ObservationGapSplitter(tracks).split(gap=_MAX_GAP, n_processes=None)
    sails.to_traj_gdf().to_parquet(output_file)
    return len(sails)


_SPLITTERS = {"DuckDB": split_with_duckdb, "Tracktable": split_with_tracktable, "MovingPandas": split_with_movingpandas}

if __name__ == "__main__":
    peer_name, *files = sys.argv[1:]
    print(_SPLITTERS[peer_name](*files))
