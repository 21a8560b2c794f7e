"""Deciding what a load or a removal changes in the lake, with no I/O and no Spark. `load_writer` executes the plan."""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import date, datetime
from typing import TypedDict

from aisnav_spark.config import Region
from aisnav_spark.core.timestamps import to_date, to_us
from aisnav_spark.ingest.duplicates import PurgeFilter
from aisnav_spark.ingest.file_record import FileRecord
from aisnav_spark.ingest.revisions import Revision, VersionComparison
from aisnav_spark.ingest.sources.source import Source
from aisnav_spark.ingest.split_statistics import ScannedFile

AMBIGUOUS_REVISION_REASON = (
    "it has changed, and its rows do not show whether it corrects the version in the lake or follows it. "
    "To replace that version, run `aisnav remove` on the file and load it again. To keep both, give it a new name"
)

_MIN_WINDOW_OVERLAP = 0.1  # shared rows for each missing one; fewer may be chance, and not a rolling window


class SplitOffset(TypedDict):
    file_id: int
    file: str
    start_byte: int
    preceding_line_count: int


@dataclass(frozen=True, kw_only=True)
class StoredInputs:
    """What the lake holds before the load."""

    records: Mapping[str, FileRecord]  # by name; a moved file is under its new one
    row_counts_by_day: Mapping[date, int]  # of `positions`
    region: Region
    moves: Mapping[str, str] = field(default_factory=dict)  # the new name of each moved file, by its old name


@dataclass(frozen=True, kw_only=True)
class LoadPlan:
    messages: Sequence[str] = ()
    invalidates_stages: bool = False

    # `files`
    file_records: list[FileRecord]  # the whole table, sorted by name, before the kept rows are recounted

    # `positions`
    row_counts_by_day: dict[date, int]  # the days to rewrite, each with its number of new and stored rows
    merged_days: set[date]  # those of them that have stored positions
    purge: PurgeFilter

    # `rejects`
    has_rejects: bool = False  # in any of the scanned files
    renamed_rejects: Mapping[str, str | None]  # by stored file name: the new name, or None to delete its rejects
    split_offsets: Sequence[SplitOffset] = ()

    # `vessel_history`
    history_file_ids: Sequence[int]  # the stored rows that may change have one of these IDs
    history_start: datetime | None = None  # and do not end on a day before this time's
    replaced_history: Sequence[FileRecord] = ()  # the file's stored rows within the record's time range are deleted
    succeeded_history: Sequence[FileRecord] = ()  # see `transforms.retire_history`
    removed_file_ids: Sequence[int] = ()

    @property
    def changed_days(self) -> set[date]:
        return set(self.row_counts_by_day)

    @property
    def file_ranks(self) -> dict[int, int]:
        return {file_id: rank for rank, record in enumerate(self.file_records) for file_id in record.version_ids}


def select_changed_records(files: Sequence[ScannedFile], records: Mapping[str, FileRecord]) -> list[FileRecord]:
    """Return the stored records of those `files` whose rows must be compared with the stored version's."""
    return [
        record
        for file in files
        if (record := records.get(file.source.file))
        and not file.source.is_incremental
        and not record.has_same_content(file.source)
    ]


def is_revision_ambiguous(record: FileRecord, comparison: VersionComparison) -> bool:
    """Whether the changed file of `record` must be refused, because either choice could lose or double its rows."""
    revision = comparison.classify_revision()
    return revision is Revision.AMBIGUOUS or (revision is Revision.CORRECTION and record.has_mixed_versions)


def plan_load(
    scanned_files: Sequence[ScannedFile],
    comparisons: Mapping[int, VersionComparison],
    stored: StoredInputs,
    region: Region,
) -> LoadPlan:
    """Plan the load of `scanned_files` into a lake.

    New positions are merged with the stored ones of the same days. Stored positions are purged in three cases: they lie
    outside `region`, their file is corrected, or it is reloaded with other options and still has all its rows.
    Otherwise a file that has lost rows keeps its stored positions, since the lake may be their only copy.

    Args:
        scanned_files: The files that passed validation, and whose revision is not ambiguous.
        comparisons: By file ID, for the records that `select_changed_records` gives.
        stored: What the lake holds.
        region: The region of this command.
    """
    new_records = {file.source.file: _build_record(file, stored) for file in scanned_files}
    reloads = [
        _Reload(
            source=file.source,
            stored_record=stored.records[file.source.file],
            new_record=new_records[file.source.file],
            comparison=comparisons.get(file.source.file_id),
        )
        for file in scanned_files
        if file.source.file in stored.records and not file.source.is_incremental
    ]
    replaced_records = [reload.stored_record for reload in reloads if reload.replaces_stored_rows]
    reloaded_records = [reload.new_record for reload in reloads]

    has_region_changed = region != stored.region
    new_row_counts = _count_positions_by_day(scanned_files)
    changed_days = set(new_row_counts) | _find_reordered_days(stored)
    if has_region_changed:
        changed_days |= stored.row_counts_by_day.keys()
    for record in (*replaced_records, *reloaded_records):
        changed_days |= record.select_covered_days(stored.row_counts_by_day)

    known_files = [file for file in scanned_files if file.source.file in stored.records]
    start_times = [record.start_time for record in (*replaced_records, *map(FileRecord.from_scan, known_files))]
    all_records = {**stored.records, **new_records}
    return LoadPlan(
        messages=[message for reload in reloads if (message := reload.describe_outcome())],
        # The models were fitted on other waters, or on misread values.
        invalidates_stages=has_region_changed
        or any(reload.is_reconfigured and reload.replaces_stored_rows for reload in reloads),
        file_records=[all_records[name] for name in sorted(all_records)],
        row_counts_by_day={
            day: new_row_counts[day] + stored.row_counts_by_day.get(day, 0) for day in sorted(changed_days)
        },
        merged_days=changed_days & stored.row_counts_by_day.keys(),
        purge=PurgeFilter(
            bbox=region.bbox,
            time_ranges_us=get_time_ranges_us(replaced_records),
            succeeded_ranges_us=get_time_ranges_us(reloaded_records),
        ),
        has_rejects=any(file.count_reject_reasons() for file in scanned_files),
        renamed_rejects=_plan_reject_renames(stored, {reload.source.file for reload in reloads}),
        split_offsets=[offset for file in scanned_files for offset in _list_split_offsets(file)],
        history_file_ids=[file_id for file in known_files for file_id in new_records[file.source.file].version_ids],
        history_start=min(filter(None, start_times), default=None),
        replaced_history=replaced_records,
        succeeded_history=reloaded_records,
    )


def plan_removal(records: Sequence[FileRecord], days: Collection[date], stored: StoredInputs) -> LoadPlan:
    """Plan the removal of every version of the files in `records`, whose positions lie on `days`."""
    removed_names = {record.file for record in records}
    file_ids = [file_id for record in records for file_id in record.version_ids]
    return LoadPlan(
        file_records=[stored.records[name] for name in sorted(stored.records.keys() - removed_names)],
        row_counts_by_day={day: stored.row_counts_by_day[day] for day in sorted(days)},
        merged_days=set(days),
        purge=PurgeFilter(file_ids=file_ids),
        renamed_rejects={record.file: None for record in records if record.rows_rejected},
        history_file_ids=file_ids,
        removed_file_ids=file_ids,
    )


def get_time_ranges_us(records: Iterable[FileRecord]) -> dict[int, tuple[int, int]]:
    return {
        record.file_id: (to_us(record.start_time), to_us(record.end_time))
        for record in records
        if record.start_time and record.end_time
    }


@dataclass(frozen=True, kw_only=True)
class _Reload:
    """A recorded file that was read again in full."""

    source: Source
    stored_record: FileRecord
    new_record: FileRecord
    comparison: VersionComparison | None  # None if the content is the same, or neither version has a position

    @property
    def is_correction(self) -> bool:
        return self.comparison is not None and self.comparison.classify_revision() is Revision.CORRECTION

    @property
    def is_reconfigured(self) -> bool:
        stored_options = self.stored_record.read_options
        options = self.source.read_options
        return stored_options.columns != options.columns or stored_options.input != options.input

    @property
    def is_intact(self) -> bool:
        """Whether the source has all the rows that the lake has of it. A Delta table may have dropped old ones."""
        has_fewer_rows = self.new_record.rows_read < self.stored_record.rows_read
        has_dropped_rows = self.source.source_type == "delta" and has_fewer_rows
        has_same_content = self.stored_record.has_same_content(self.source)
        return has_same_content and not has_dropped_rows and not self.stored_record.has_mixed_versions

    @property
    def replaces_stored_rows(self) -> bool:
        return self.is_correction or (self.is_intact and self.source.read_options != self.stored_record.read_options)

    def describe_outcome(self) -> str | None:
        name = self.source.file
        if self.is_correction:
            return f"{name} has been corrected, so its rows replace those of its earlier version."
        if self.comparison:
            keeps_unrelated_rows = self.comparison.shared_count < _MIN_WINDOW_OVERLAP * self.comparison.missing_count
        else:
            keeps_unrelated_rows = self.is_reconfigured and not self.is_intact
        if keeps_unrelated_rows:
            return (
                f"{name} has changed, and its earlier positions stay as they were read. "
                "If they are wrong, run `aisnav remove` on it, and load it again."
            )
        return None


def _build_record(file: ScannedFile, stored: StoredInputs) -> FileRecord:
    record = FileRecord.from_scan(file)
    previous_record = stored.records.get(record.file)
    if not previous_record:
        return record
    content_hash = record.content_hash or previous_record.content_hash  # an unchanged file is not hashed again
    record = replace(record, content_hash=content_hash)
    return record.add_previous_counts(previous_record) if file.source.is_incremental else record


def _find_reordered_days(stored: StoredInputs) -> set[date]:
    """Return the days whose files have another order of names after the moves, since it ranks their duplicates."""
    old_names = {new_name: old_name for old_name, new_name in stored.moves.items()}
    names_by_day: dict[date, list[str]] = {day: [] for day in stored.row_counts_by_day}
    for name in sorted(stored.records) if old_names else ():
        for day in stored.records[name].select_covered_days(names_by_day):
            names_by_day[day].append(old_names.get(name, name))
    return {day for day, names in names_by_day.items() if names != sorted(names)}


def _plan_reject_renames(stored: StoredInputs, reloaded_files: Collection[str]) -> dict[str, str | None]:
    old_names = {new_name: old_name for old_name, new_name in stored.moves.items()}
    return {
        old_names.get(name, name): None if name in reloaded_files else name
        for name, record in stored.records.items()
        if record.rows_rejected and (name in reloaded_files or name in old_names)
    }


def _count_positions_by_day(files: Sequence[ScannedFile]) -> Counter[date]:
    counts = Counter[date]()
    for file in files:
        for split in file.splits:
            counts.update({to_date(day): count for day, count in split.position_counts_by_day.items()})
    return counts


def _list_split_offsets(file: ScannedFile) -> list[SplitOffset]:
    preceding_line_counts = file.count_preceding_lines() or {0: 0}  # an empty file has no split
    return [
        SplitOffset(
            file_id=file.source.file_id, file=file.source.file, start_byte=start_byte, preceding_line_count=line_count
        )
        for start_byte, line_count in preceding_line_counts.items()
    ]
