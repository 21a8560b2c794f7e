"""Any sequence of changes to the input files leaves the lake equal to a fresh load of the files that stand."""

import os
import shutil
from collections import Counter
from dataclasses import replace

import pyarrow as pa
import pytest
from hypothesis import example, given

from aisnav_spark import Aisnav
from aisnav_spark.config import Region
from aisnav_spark.core.arrow import get_array
from aisnav_spark.core.blocks import deserialise_tables
from aisnav_spark.core.timestamps import DAY_US, to_day_number
from aisnav_spark.ingest.duplicates import PurgeFilter, mark_records_in_ranges, resolve_duplicates, to_position_records
from aisnav_spark.ingest.revisions import compare_versions, sum_comparisons
from aisnav_spark.ingest.sources.inspection import hash_file_ends
from aisnav_spark.ingest.sources.source import make_file_id
from aisnav_spark.ingest.task_output import OutputKind, filter_output
from aisnav_spark.lake.schemas import POSITIONS
from aisnav_spark.pipeline import load_plan
from aisnav_spark.pipeline.moves import find_moves
from aisnav_spark.pipeline.removal import match_files
from aisnav_spark.pipeline.source_plan import rename_records, select_sources_to_read
from harness.lakes import read_sorted_rows, read_table
from tests.ingest.reader import make_source, scan_content
from tests.pipeline.file_operations import InputFile, InputFiles, operation_lists


class MemoryLake:
    """Executes the plans with the kernels alone."""

    def __init__(self):
        self.records = {}
        self.positions = POSITIONS.empty_table()
        self.rejects = []  # the file name of each

    def load_files(self, files):
        contents = {path: file.to_csv().encode() for path, file in files.items()}

        def hash_prefix(source, size_bytes):
            is_prefix = size_bytes <= source.size_bytes
            return hash_file_ends(pa.BufferReader(contents[source.file]), size_bytes) if is_prefix else None

        sources = [
            make_source(path, size_bytes=len(contents[path]), fingerprint=str(file.version), file_id=make_file_id(path))
            for path, file in sorted(files.items())
        ]
        sources = [replace(source, content_hash=hash_prefix(source, source.size_bytes)) for source in sources]
        moves = find_moves(sources, self.records, has_file=files.__contains__, hash_prefix=hash_prefix)
        stored = replace(self._get_stored_inputs(), records=rename_records(self.records, moves), moves=moves)
        sources = select_sources_to_read(sources, stored.records, overridden_keys=())
        results = [scan_content(contents[source.file], source) for source in sources]
        scanned_files = [result.files[0] for result in results]
        new_records = [
            deserialise_tables(filter_output(result.output, OutputKind.POSITIONS)["payload"]) for result in results
        ]

        changed_records = load_plan.select_changed_records(scanned_files, stored.records)
        stored_records = to_position_records(self.positions, PurgeFilter())
        is_compared = mark_records_in_ranges(stored_records, load_plan.get_time_ranges_us(changed_records))
        comparisons = sum_comparisons(
            compare_versions(pa.concat_tables([stored_records.filter(is_compared), *new_records]))
        )
        comparisons = {record.file_id: comparisons[record.file_id] for record in changed_records}
        assert not any(
            load_plan.is_revision_ambiguous(record, comparisons[record.file_id]) for record in changed_records
        )
        self._execute_plan(load_plan.plan_load(scanned_files, comparisons, stored, Region()), new_records)
        self.rejects += [source.file for source in sources]
        return [source.file for source in sources]

    def remove_file(self, path):
        stored = self._get_stored_inputs()
        self._execute_plan(load_plan.plan_removal([self.records[path]], stored.row_counts_by_day, stored), [])

    def get_contents(self):
        """Return the tables, with names in place of file IDs."""
        names = {file_id: record.file for record in self.records.values() for file_id in record.version_ids}
        positions = [
            (row["vessel_id"], row["time"], row["lon"], row["lat"], names[row["file_id"]], len(row["copies"] or ()))
            for row in self.positions.to_pylist()
        ]
        files = [(name, record.rows_read, record.start_time) for name, record in sorted(self.records.items())]
        return sorted(positions), files, sorted(self.rejects)

    def _get_stored_inputs(self):
        row_counts = Counter(self.positions["day"].to_pylist())
        return load_plan.StoredInputs(records=self.records, row_counts_by_day=row_counts, region=Region())

    def _execute_plan(self, plan, new_records):
        is_merged = pa.array([day in plan.merged_days for day in self.positions["day"].to_pylist()], pa.bool_())
        records = pa.concat_tables([to_position_records(self.positions.filter(is_merged), plan.purge), *new_records])
        tables = [self.positions.filter(pa.compute.invert(is_merged))]
        for day in map(to_day_number, plan.changed_days):
            if len(day_records := records.filter(get_array(records, "time") // DAY_US == day)):
                tables.append(resolve_duplicates(day, day_records, plan.file_ranks))
        self.positions = pa.concat_tables(tables)
        self.records = {record.file: record for record in plan.file_records}
        self.rejects = [name for old_name in self.rejects if (name := plan.renamed_rejects.get(old_name, old_name))]


@given(operation_lists)
@example([("add", 0), ("add", 3), ("rename", 0), ("add", 0), ("shift_times", 1), ("remove", 2)])
def test_any_sequence_of_changes_plans_the_same_lake_as_a_fresh_load(operations):
    inputs = InputFiles()
    lake = MemoryLake()
    for operation, choice in operations:
        if removed_path := inputs.apply_operation(operation, choice):
            lake.remove_file(removed_path)
        lake.load_files(inputs.files)
    fresh_lake = MemoryLake()
    fresh_lake.load_files(inputs.files)
    assert lake.get_contents() == fresh_lake.get_contents()


def test_a_correction_spares_the_earlier_log_of_the_same_name_that_it_overlapped():
    first_log = InputFile(vessel=1, row_count=20)
    second_log = InputFile(vessel=2, row_count=10, version=1)
    corrected_log = replace(second_log, offset_s=86_400, version=2)
    lake = MemoryLake()
    for log in (first_log, second_log, corrected_log):
        lake.load_files({"log.csv": log})
    expected_lake = MemoryLake()
    expected_lake.load_files({"a.csv": first_log, "b.csv": corrected_log})
    assert [row[:4] for row in lake.get_contents()[0]] == [row[:4] for row in expected_lake.get_contents()[0]]

    lake.remove_file("log.csv")
    assert lake.get_contents() == ([], [], [])


def test_files_that_change_while_they_move_are_recognised():
    files = {name: InputFile(vessel, row_count=6) for vessel, name in enumerate(["same", "grown", "corrected"])}
    lake = MemoryLake()
    lake.load_files({f"old/2023/{name}": file for name, file in files.items()})
    files["grown"] = replace(files["grown"], row_count=9, version=1)
    files["corrected"] = replace(files["corrected"], offset_s=3600, version=1)
    moved_files = {f"new/2023/{name}": file for name, file in files.items()}
    assert lake.load_files(moved_files) == ["new/2023/corrected", "new/2023/grown"]
    fresh_lake = MemoryLake()
    fresh_lake.load_files(moved_files)
    assert lake.get_contents() == fresh_lake.get_contents()


def test_a_new_file_with_the_base_name_of_a_deleted_one_is_another_file():
    lake = MemoryLake()
    lake.load_files({"monday/data.csv": InputFile(vessel=1, row_count=6)})
    lake.load_files({"tuesday/data.csv": InputFile(vessel=2, row_count=6)})
    assert sorted(lake.records) == ["monday/data.csv", "tuesday/data.csv"]


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("/data/a [1].csv", ["/data/a [1].csv"]),
        ("/data/", ["/data/a [1].csv", "/data/2023/b.csv"]),
        ("/data/*/*.csv", ["/data/2023/b.csv"]),
        ("file:///data/2023/b.csv", ["/data/2023/b.csv"]),
        ("s3a://ais/raw", ["s3a://ais/raw/c.csv"]),
        ("DataFrame 1f", ["DataFrame 1f"]),
        ("/dat", []),
        ("", []),
    ],
)
def test_remove_matches_names_directories_and_globs(name, expected, monkeypatch):
    monkeypatch.chdir("/")
    assert match_files(name, ["/data/a [1].csv", "/data/2023/b.csv", "s3a://ais/raw/c.csv", "DataFrame 1f"]) == expected


def write_inputs(root, inputs):
    """Replace the directory `root` with `inputs`. A file's version is its modification time."""
    shutil.rmtree(root, ignore_errors=True)
    for path, file in inputs.files.items():
        (root / path).parent.mkdir(parents=True, exist_ok=True)
        (root / path).write_text(file.to_csv())
        os.utime(root / path, (file.version, file.version))


@pytest.mark.usefixtures("spark")
def test_a_sequence_of_changes_writes_the_same_tables_as_a_fresh_load(tmp_path, aisnav):
    lake = tmp_path / "lake"
    root = tmp_path / "inputs"
    inputs = InputFiles()
    operations_by_load = [
        [("add", 0), ("add", 3), ("add", 1), ("add", 2)],
        [("move_directory", 0), ("grow", 3), ("shift_times", 1)],
        [("rename", 0), ("shift_positions", 0), ("remove", 1)],
    ]
    for operations in operations_by_load:
        for operation, choice in operations:
            if removed_path := inputs.apply_operation(operation, choice):
                assert aisnav("remove", root / removed_path, "--lake", lake).status == 0
        write_inputs(root, inputs)
        assert aisnav("ingest", root, "--lake", lake).status == 0
    assert aisnav("ingest", root, "--lake", tmp_path / "fresh").status == 0
    ignored_columns = {
        "positions": ("file_id", "copies"),
        "files": ("file_id",),
        "vessel_history": ("file_id",),
        "rejects": (),
        "vessels": (),
    }
    for name, columns in ignored_columns.items():
        assert read_sorted_rows(lake, name, *columns) == read_sorted_rows(tmp_path / "fresh", name, *columns), name


@pytest.mark.usefixtures("spark")
def test_an_ambiguous_change_is_refused_until_the_file_is_removed(tmp_path, aisnav):
    lake = tmp_path / "lake"
    file = tmp_path / "log.csv"
    file.write_text(InputFile(vessel=1, row_count=20).to_csv())
    assert aisnav("ingest", file, "--lake", lake).status == 0

    file.write_text(InputFile(vessel=1, row_count=8, offset_s=60).to_csv())
    result = aisnav("ingest", file, "--lake", lake)
    assert (result.status, len(read_table(lake, "positions"))) == (2, 20)
    assert "`aisnav remove`" in result.err

    assert f"Did you mean {file}?" in aisnav("remove", "log.csv", "--lake", lake).err
    Aisnav(lake).remove(file)
    assert [len(read_table(lake, name)) for name in ("positions", "files", "rejects", "vessels")] == [0] * 4

    (lake / "incoming").mkdir()
    file.rename(lake / "incoming" / "log.csv")
    assert aisnav("ingest", tmp_path, "--lake", lake).status == 0
    assert read_table(lake, "files")["file"].to_pylist() == [str(lake / "incoming" / "log.csv")]
    assert len(read_table(lake, "positions")) == 8


@pytest.mark.usefixtures("spark")
def test_a_moved_correction_a_lost_input_and_a_new_region_lose_and_double_nothing(tmp_path, aisnav):
    lake = tmp_path / "lake"

    def load_log(directory_name, log, *options):
        write_inputs(tmp_path / "inputs", InputFiles(files={f"{directory_name}/log.csv": log}))
        return aisnav("ingest", tmp_path / "inputs", "--lake", lake, *options)

    corrected_log = InputFile(vessel=1, row_count=6, offset_s=-5 * 3600, version=1)
    assert load_log("old", InputFile(vessel=1, row_count=6)).status == 0
    assert "has been corrected" in load_log("new", corrected_log).err
    assert len(read_table(lake, "positions")) == 6

    shutil.rmtree(tmp_path / "inputs")
    shutil.rmtree(lake / "positions/day=2023-01-13")
    result = aisnav("sails", "--lake", lake)
    assert result.status == 3
    assert "6 of its positions are lost" in result.err
    assert load_log("restored", corrected_log).status == 0
    assert len(read_table(lake, "positions")) == 6

    next_log = InputFile(vessel=2, row_count=6, offset_s=86_400, version=2)
    assert load_log("restored", next_log).status == 0
    assert "6 come from earlier versions" in load_log("restored", next_log, "--set", "region.bbox=5,49,5.05,51").err
    assert len(read_table(lake, "positions")) == 12
