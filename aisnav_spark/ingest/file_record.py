"""A row of the `files` table: which version of a file was loaded, with which options, and what became of its rows."""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, replace
from datetime import date, datetime
from typing import Any

import pyarrow as pa

from aisnav_spark.core.timestamps import to_datetime
from aisnav_spark.ingest.duplicates import to_earlier_version_id
from aisnav_spark.ingest.sources.source import ReadOptions, Source
from aisnav_spark.ingest.split_statistics import ScannedFile
from aisnav_spark.lake.schemas import FILES


@dataclass(frozen=True, kw_only=True)
class FileRecord:
    """The fields are the table's columns, except where noted. `rows_read` is the sum of the other five counts."""

    file: str
    rows_read: int
    rows_kept: int
    rows_duplicate: int  # valid rows that did not survive `duplicates.resolve_duplicates`
    rows_rejected: int
    rows_outside: int
    rows_other: int
    reject_reasons: dict[str, int]
    kept_by_day: dict[date, int]
    start_time: datetime | None  # None, like `end_time`, if the file has no position and no vessel details
    end_time: datetime | None
    file_id: int
    size_bytes: int
    fingerprint: str  # the column `stamp`
    read_options_json: str  # the column `read_with`
    content_hash: str | None

    @classmethod
    def from_scan(cls, file: ScannedFile) -> FileRecord:
        """All positions count as duplicates, until `update_kept_counts` is told how many were stored."""
        status_counts = file.count_row_statuses()
        reject_counts = file.count_reject_reasons()
        times = [to_datetime(time_us) for split in file.splits for time_us in split.time_range_us or ()]
        return cls(
            file=file.source.file,
            rows_read=status_counts.total() - status_counts["blank"],
            rows_kept=0,
            rows_duplicate=status_counts["position"],
            rows_rejected=reject_counts.total(),
            rows_outside=status_counts["outside"],
            rows_other=status_counts["other"] + status_counts["details"],
            reject_reasons=dict(sorted(reject_counts.items())),
            kept_by_day={},
            start_time=min(times, default=None),
            end_time=max(times, default=None),
            file_id=file.source.file_id,
            size_bytes=file.source.size_bytes,
            fingerprint=file.source.fingerprint,
            read_options_json=file.source.read_options.model_dump_json(),
            content_hash=file.source.content_hash,
        )

    @property
    def read_options(self) -> ReadOptions:
        return ReadOptions.model_validate_json(self.read_options_json)

    @property
    def version_ids(self) -> tuple[int, int]:
        """The values of `file_id` that the file's stored rows can have."""
        return self.file_id, to_earlier_version_id(self.file_id)

    @property
    def has_mixed_versions(self) -> bool:
        """Whether release 0.1.0 left an earlier version's positions among this one's, under the same `file_id`."""
        return sum(self.kept_by_day.values()) > self.rows_kept

    def has_same_content(self, source: Source) -> bool:
        """A source has a `content_hash` only if its name, size or fingerprint is new."""
        has_same_hash = source.content_hash in (None, self.content_hash)
        return self.size_bytes == source.size_bytes and self.fingerprint == source.fingerprint and has_same_hash

    def select_covered_days(self, days: Iterable[date]) -> set[date]:
        """Return those of `days` that overlap the file's time range."""
        if self.start_time is None or self.end_time is None:
            return set()
        first_day = self.start_time.date()
        last_day = self.end_time.date()
        return {day for day in days if first_day <= day <= last_day}

    def add_previous_counts(self, previous: FileRecord) -> FileRecord:
        """Extend this record of a Delta table's new rows by the `previous` record of its earlier ones."""
        times = [time for time in (self.start_time, self.end_time, previous.start_time, previous.end_time) if time]
        reject_counts = Counter(self.reject_reasons) + Counter(previous.reject_reasons)
        return replace(
            self,
            rows_read=self.rows_read + previous.rows_read,
            rows_kept=self.rows_kept + previous.rows_kept,
            rows_duplicate=self.rows_duplicate + previous.rows_duplicate,
            rows_rejected=self.rows_rejected + previous.rows_rejected,
            rows_outside=self.rows_outside + previous.rows_outside,
            rows_other=self.rows_other + previous.rows_other,
            reject_reasons=dict(sorted(reject_counts.items())),
            kept_by_day=previous.kept_by_day,
            start_time=min(times, default=None),
            end_time=max(times, default=None),
        )

    def update_kept_counts(self, rewritten_days: Collection[date], kept_counts: Mapping[date, int]) -> FileRecord:
        """Divide the valid rows into kept and duplicate again, given the `kept_counts` on `rewritten_days`."""
        unchanged_counts = {day: count for day, count in self.kept_by_day.items() if day not in rewritten_days}
        kept_by_day = dict(sorted({**unchanged_counts, **kept_counts}.items()))
        valid_count = self.rows_kept + self.rows_duplicate
        kept_count = min(sum(kept_by_day.values()), valid_count)
        return replace(self, kept_by_day=kept_by_day, rows_kept=kept_count, rows_duplicate=valid_count - kept_count)


_COLUMNS_BY_FIELD = {"fingerprint": "stamp", "read_options_json": "read_with"}


def decode_file_records(table: pa.Table) -> dict[str, FileRecord]:
    """Return the rows of the `files` table by `file`."""
    records = {}
    for row in table.to_pylist(maps_as_pydicts="strict"):
        renamed_fields = {field: row.pop(column) for field, column in _COLUMNS_BY_FIELD.items()}
        records[row["file"]] = FileRecord(**row, **renamed_fields)
    return records


def encode_file_records(records: Iterable[FileRecord]) -> pa.Table:
    rows: list[dict[str, Any]] = [
        {_COLUMNS_BY_FIELD.get(field, field): value for field, value in vars(record).items()} for record in records
    ]
    return pa.Table.from_pylist(rows, FILES)
