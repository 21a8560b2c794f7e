"""Recognising loaded files under new names, so that a move or a rename loads nothing twice."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from datetime import timedelta
from itertools import takewhile
from typing import NamedTuple

from aisnav_spark.core.timestamps import to_us
from aisnav_spark.ingest.file_record import FileRecord
from aisnav_spark.ingest.sources.source import Source
from aisnav_spark.ingest.split_statistics import ScannedFile

_MAX_ZONE_OFFSET = timedelta(hours=14)


class _DirectoryMove(NamedTuple):
    old_prefix: str
    new_prefix: str


def find_moves(
    sources: Sequence[Source],
    records: Mapping[str, FileRecord],
    has_file: Callable[[str], bool],
    hash_prefix: Callable[[Source, int], str | None],
) -> dict[str, str]:
    """Return the new name of each recorded file that has moved, by its old name.

    A source with a new name is a recorded file that is no longer under its old name, if either has the other's content,
    or it has the same base name and has only grown, or its directory has moved by these rules.

    Args:
        sources: The listed inputs. Those that are new or changed have a `content_hash`.
        records: The lake's `files` table, by name.
        has_file: Whether a name that is not among `sources` exists.
        hash_prefix: Gives the `content_hash` that a source had at a smaller size.
    """
    sources_by_file = {source.file: source for source in sources}
    unmatched_sources = {source.file: source for source in sources if source.file not in records}
    moves: dict[str, str] = {}

    def is_vacated(record: FileRecord) -> bool:
        if source := sources_by_file.get(record.file):
            return bool(source.content_hash and record.content_hash) and source.content_hash != record.content_hash
        return not has_file(record.file)

    def match_sources(list_candidates: Callable[[Source], Iterator[FileRecord]]) -> None:
        for source in list(unmatched_sources.values()):
            candidates = (record for record in list_candidates(source) if record.file not in moves)
            if record := next(filter(is_vacated, candidates), None):
                moves[record.file] = unmatched_sources.pop(source.file).file

    records_by_size = defaultdict(list)
    latest_records_by_base_name = {}
    for record in sorted(records.values(), key=lambda record: to_us(record.end_time) if record.end_time else 0):
        records_by_size[record.size_bytes].append(record)
        if record.file not in sources_by_file:
            latest_records_by_base_name[_get_base_name(record.file)] = record

    def list_equal_records(source: Source) -> Iterator[FileRecord]:
        equal_records = (record for record in records_by_size[source.size_bytes] if _is_same_file(record, source))
        base_name = _get_base_name(source.file)
        return iter(sorted(equal_records, key=lambda record: _get_base_name(record.file) != base_name))

    def list_prefix_records(source: Source) -> Iterator[FileRecord]:
        record = latest_records_by_base_name.get(_get_base_name(source.file))
        if record and record.content_hash and hash_prefix(source, record.size_bytes) == record.content_hash:
            yield record

    match_sources(list_equal_records)
    match_sources(list_prefix_records)
    directory_moves = {_find_directory_move(old, new) for old, new in moves.items()}

    def list_sibling_records(source: Source) -> Iterator[FileRecord]:
        for old_prefix, new_prefix in sorted(filter(None, directory_moves)):
            old_file = old_prefix + source.file.removeprefix(new_prefix)
            if source.file.startswith(f"{new_prefix}/") and old_file in records and old_file not in sources_by_file:
                yield records[old_file]

    match_sources(list_sibling_records)
    return moves


def find_changed_moves(
    files: Sequence[ScannedFile], records: Mapping[str, FileRecord], has_file: Callable[[str], bool]
) -> dict[str, str]:
    """Return the moves that only a scan shows, as `find_moves` does.

    A new file is a recorded one that is gone if it has its base name, and may cover the same period.
    """
    records_by_base_name = defaultdict(list)
    for record in records.values():
        records_by_base_name[_get_base_name(record.file)].append(record)
    moves: dict[str, str] = {}
    for file in files:
        new_record = FileRecord.from_scan(file)
        namesakes = [] if new_record.file in records else records_by_base_name[_get_base_name(new_record.file)]
        for record in namesakes:
            if record.file not in moves and _has_similar_period(record, new_record) and not has_file(record.file):
                moves[record.file] = new_record.file
                break
    return moves


def _has_similar_period(record: FileRecord, other: FileRecord) -> bool:
    """Whether half of the shorter time range is in the other, or they are as long and within a time zone's offset."""
    if not (record.start_time and record.end_time and other.start_time and other.end_time):
        return False
    durations = record.end_time - record.start_time, other.end_time - other.start_time
    overlap = min(record.end_time, other.end_time) - max(record.start_time, other.start_time)
    is_shifted = durations[0] == durations[1] and abs(record.start_time - other.start_time) <= _MAX_ZONE_OFFSET
    return overlap > min(durations) / 2 or is_shifted


def _get_base_name(file: str) -> str:
    return file.rpartition("/")[2]


def _is_same_file(record: FileRecord, source: Source) -> bool:
    """Compare files of equal size. Release 0.1.0 stored no hash, so the modification time or the name decides."""
    if record.content_hash:
        return record.content_hash == source.content_hash
    return record.fingerprint == source.fingerprint or _get_base_name(record.file) == _get_base_name(source.file)


def _find_directory_move(old_file: str, new_file: str) -> _DirectoryMove | None:
    """Strip the components that both paths end with. None if the base names differ."""
    old_parts = old_file.split("/")
    new_parts = new_file.split("/")
    common_count = sum(takewhile(bool, map(str.__eq__, reversed(old_parts), reversed(new_parts), strict=False)))
    if not common_count:
        return None
    return _DirectoryMove("/".join(old_parts[:-common_count]), "/".join(new_parts[:-common_count]))
