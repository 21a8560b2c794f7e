"""Accepting, retrying or failing each file, by the statistics of all its splits."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from aisnav_spark.ingest.inference.encoding import ValueEncoding, infer_encoding
from aisnav_spark.ingest.inference.motion import deserialise_sample, merge_samples
from aisnav_spark.ingest.limits import InvalidFileError
from aisnav_spark.ingest.sources.source import Source
from aisnav_spark.ingest.split_statistics import ScannedFile
from aisnav_spark.ingest.stray_days import find_stray_days

_REMEDIES_BY_REJECT_REASON = {
    "no_time": "Rows need a date and time; NMEA needs the receive time that a logger or tag block adds, "
    "or RMC, ZDA or base station messages that agree. For an unusual spelling, set input.time_format",
    "no_position": "Check columns.lon and columns.lat",
    "position_out_of_range": "Coordinates must be WGS84 degrees; check columns.lon and columns.lat",
    "bad_mmsi": "An MMSI has up to nine digits, and is not 0; check columns.vessel_id",
    "no_vessel_id": "Check columns.vessel_id",
    "wrong_field_count": "Each row needs as many fields as the header",
}
_DEFAULT_REMEDY = "Check that it is AIS data, and whole"
_MAX_EXAMPLE_CHARS = 120  # of a rejected row that a message quotes


@dataclass(frozen=True)
class ReadResult[Output]:
    """Files that were read together, and their task output: a DataFrame or an Arrow table."""

    files: Sequence[ScannedFile]
    output: Output
    discarded_file_ids: Sequence[int] = ()  # files that have rows in `output`, but failed validation or were retried


@dataclass(frozen=True)
class ReadFailure:
    """A file that loads nothing."""

    source: Source
    reason: str  # the cause and the remedy, as in an `InvalidFileError`


type ReadOutcome[Output] = ReadResult[Output] | ReadFailure


def read_and_validate[Output](
    sources: Sequence[Source],
    read_sources: Callable[[Sequence[Source]], Iterable[ReadOutcome[Output]]],
    require_positions: bool = True,
) -> Iterator[ReadOutcome[Output]]:
    """Read `sources`, and yield each exactly once: among a result's `files`, or as a failure.

    A split infers its value encoding from its own rows. If that differs from the encoding that the whole file
    implies, the file is read a second time with the latter. A file with stray dates is read again to reject them.
    A file in which a multi-line row spans two splits is read again as one split.

    Args:
        sources: The files to read.
        read_sources: Reads the given files, in one result or several, and yields a failure for each that it cannot.
        require_positions: Whether a file that has rows but no position fails. A stream's micro-batch may have none.
    """
    for outcome in read_sources(sources):
        if isinstance(outcome, ReadFailure):
            yield outcome
            continue
        accepted_files = []
        retry_sources = []
        for file in outcome.files:
            try:
                retry_source = _plan_retry(file, require_positions)
            except InvalidFileError as error:
                yield ReadFailure(file.source, str(error))
                continue
            if retry_source:
                retry_sources.append(retry_source)
            else:
                accepted_files.append(file)
        if accepted_files:
            discarded_file_ids = sorted(_get_file_ids(outcome.files) - _get_file_ids(accepted_files))
            yield ReadResult(files=accepted_files, output=outcome.output, discarded_file_ids=discarded_file_ids)
        if retry_sources:
            yield from read_and_validate(retry_sources, read_sources, require_positions)


def _get_file_ids(files: Iterable[ScannedFile]) -> set[int]:
    return {file.source.file_id for file in files}


def _plan_retry(file: ScannedFile, require_positions: bool) -> Source | None:
    """Return the source to read again, or None to accept `file`. Raise `InvalidFileError` if it is invalid."""
    if file.source.is_splittable and any(split.ends_inside_row for split in file.splits):
        return replace(file.source, is_splittable=False)
    encodings = _infer_member_encodings(file)
    _check_readable(file, encodings)
    is_retry = bool(file.source.member_encodings)
    has_wrong_encoding = any(
        split.applied_encoding and split.applied_encoding != encodings[split.member] for split in file.splits
    )
    if has_wrong_encoding and not is_retry:
        return replace(file.source, member_encodings=encodings)
    row_counts_by_day = sum((split.dated_row_counts_by_day for split in file.splits), Counter[int]())
    if not file.source.stray_days and (stray_days := find_stray_days(row_counts_by_day)):
        return replace(file.source, stray_days=stray_days)
    if require_positions and not file.source.is_incremental and (reason := _explain_empty_result(file)):
        raise InvalidFileError(reason)
    return None


def _infer_member_encodings(file: ScannedFile) -> dict[str, ValueEncoding]:
    encodings = {}
    for member, splits in file.group_splits_by_member().items():
        declared_encoding = next((split.declared_encoding for split in splits if split.declared_encoding), None)
        if declared_encoding:
            evidence = sum((split.evidence for split in splits), Counter[str]())
            motion_sample = merge_samples(deserialise_sample(split.motion_sample) for split in splits)
            encodings[member] = infer_encoding(declared_encoding, evidence, motion_sample)
    return encodings


def _check_readable(file: ScannedFile, encodings: Mapping[str, ValueEncoding]) -> None:
    """Raise `InvalidFileError` if a split failed, or if a member's encoding is ambiguous."""
    for split in file.splits:
        if split.error:
            raise InvalidFileError(split.error)
    for member, encoding in encodings.items():
        if error := encoding.ambiguity_error:
            raise InvalidFileError(f"in its member {member}, {error}" if member else error)


def _explain_empty_result(file: ScannedFile) -> str | None:
    """Say why a file has rows but no position. None if it is empty, or holds vessel details or another region."""
    status_counts = file.count_row_statuses()
    reject_counts = file.count_reject_reasons()
    has_positions = status_counts["position"] or status_counts["outside"]
    is_details_file = status_counts["details"] > reject_counts.total()
    if has_positions or is_details_file:
        return None
    if reject_counts:
        reason, row_count = reject_counts.most_common(1)[0]
        example = next(split.reject_examples[reason] for split in file.splits if reason in split.reject_examples)
        remedy = _REMEDIES_BY_REJECT_REASON.get(reason, _DEFAULT_REMEDY)
        return (
            f"it yields no position: {row_count:,} rows are rejected as {reason}, "
            f"such as {example[:_MAX_EXAMPLE_CHARS]!r}. {remedy}"
        )
    if status_counts["other"]:
        return "none of its rows is a vessel's position report. Give a file that has some"
    return None
