"""What a task counts in one split of a file, and the totals over a file's splits.

A split is a run of lines of a file or of one zip member, or a run of Parquet row groups.
"""

from collections import Counter, defaultdict
from dataclasses import dataclass

from pydantic import BaseModel, ConfigDict

from aisnav_spark.ingest.inference.encoding import ValueEncoding
from aisnav_spark.ingest.inference.signature import LayoutSignature
from aisnav_spark.ingest.reports import FIRST_REJECT_CODE, ROW_STATUS_CODES
from aisnav_spark.ingest.sources.source import Source

_LABELS_BY_EXPECTED_FIELD = {"sog_kn": "speed", "cog_deg": "course", "type": "ship type"}
_REMEDIES_BY_EXPECTED_FIELD = {
    "sog_kn": "give --set columns.sog_kn=...",
    "cog_deg": "give --set columns.cog_deg=...",
    "type": "rename it to ship_type",
}
EXPECTED_FIELDS = tuple(_LABELS_BY_EXPECTED_FIELD)  # a file that lacks one may have it under an unknown name
_MAX_LISTED_COLUMNS = 20
_MAX_COLUMN_NAME_CHARS = 30


class SplitStatistics(BaseModel):
    """Sent from a task to the driver as JSON."""

    model_config = ConfigDict(ser_json_bytes="base64", val_json_bytes="base64")

    member: str = ""  # the name in a zip archive
    member_index: int = 0  # an archive may repeat a name
    start_byte: int = 0  # 0 for the first split of each member; otherwise distinct in the file, and ascending
    line_count: int = 0
    ends_inside_row: bool = False  # a quoted cell with a line break may continue in the next split
    row_status_counts: Counter[str] = Counter()
    reject_examples: dict[str, str] = {}  # the text of one row for each reject reason
    position_counts_by_day: Counter[int] = Counter()  # days count from 1970
    dated_row_counts_by_day: Counter[int] = Counter()  # also of vessel details, and of positions outside the region
    time_range_us: tuple[int, int] | None = None  # of the positions and vessel details
    evidence: Counter[str] = Counter()  # the input of `infer_encoding`
    motion_sample: bytes = b""  # its other input; see `motion.deserialise_sample`
    declared_encoding: ValueEncoding | None = None  # what the header and the settings fix
    applied_encoding: ValueEncoding | None = None  # what the split was decoded with
    missing_fields: list[str] = []  # the EXPECTED_FIELDS for which the split has no column
    unused_columns: list[str] = []  # the names that denote no field, if `missing_fields` has any
    signature: LayoutSignature = LayoutSignature()
    is_mapped: bool = False  # the `columns.*` settings match the header
    has_boundaries: bool = False  # NMEA lines were deferred to `nmea_splits.make_boundary_kernel`
    is_data: bool = True  # False for a zip member that was skipped
    error: str | None = None  # the message of an `InvalidFileError`


@dataclass(frozen=True)
class ScannedFile:
    source: Source
    splits: list[SplitStatistics]

    def count_row_statuses(self) -> Counter[str]:
        return sum((split.row_status_counts for split in self.splits), Counter())

    def count_reject_reasons(self) -> Counter[str]:
        counts = self.count_row_statuses()
        return Counter(
            {status: count for status, count in counts.items() if ROW_STATUS_CODES[status] >= FIRST_REJECT_CODE}
        )

    def find_signature(self) -> LayoutSignature | None:
        """Return the signature of the first split that has valid rows, or None if none has."""
        splits = (split for split in self.splits if split.dated_row_counts_by_day)
        first_split = min(splits, key=lambda split: (split.member_index, split.start_byte), default=None)
        return first_split.signature if first_split else None

    def group_splits_by_member(self) -> dict[str, list[SplitStatistics]]:
        splits_by_member = defaultdict(list)
        for split in self.splits:
            splits_by_member[split.member].append(split)
        return splits_by_member

    def describe_unused_columns(self) -> str | None:
        """Name the unrecognised columns of a table that loaded without speed, course or ship type. None otherwise."""
        missing_fields: set[str] = set()
        unused_columns: list[str] = []
        for splits in self.group_splits_by_member().values():
            # In JSON, a key may occur in one split alone.
            decoded_splits = [split for split in splits if split.applied_encoding]
            member_fields = {
                name for name in EXPECTED_FIELDS if all(name in split.missing_fields for split in decoded_splits)
            }
            member_columns = [name for split in decoded_splits for name in split.unused_columns]
            if member_fields and member_columns:
                missing_fields |= member_fields
                unused_columns += member_columns
        if not unused_columns:
            return None
        fields = [name for name in EXPECTED_FIELDS if name in missing_fields]
        labels = " or ".join(_LABELS_BY_EXPECTED_FIELD[name] for name in fields)
        names = [repr(name[:_MAX_COLUMN_NAME_CHARS]) for name in dict.fromkeys(unused_columns)]
        if len(names) > _MAX_LISTED_COLUMNS:
            names[_MAX_LISTED_COLUMNS:] = [f"and {len(names) - _MAX_LISTED_COLUMNS} more"]
        remedy = " or ".join(_REMEDIES_BY_EXPECTED_FIELD[name] for name in fields)
        return f"No column was recognised as {labels}. Left unused: {', '.join(names)}. To use one, {remedy}"

    def count_preceding_lines(self) -> dict[int, int]:
        """Map each split's `start_byte` to the number of lines before it, in its own member for a zip archive."""
        preceding_line_counts = {}
        line_counts_by_member = Counter[int]()
        for split in sorted(self.splits, key=lambda split: split.start_byte):
            preceding_line_counts[split.start_byte] = (
                line_counts_by_member[split.member_index] if split.start_byte else 0
            )
            line_counts_by_member[split.member_index] += split.line_count
        return preceding_line_counts
