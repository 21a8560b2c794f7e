"""Deciding which of the listed inputs to read, with which options, and under which file ID."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

from aisnav_spark.ingest.file_record import FileRecord
from aisnav_spark.ingest.sources.source import Source, make_file_id


def rename_records(records: Mapping[str, FileRecord], moves: Mapping[str, str]) -> dict[str, FileRecord]:
    """Give moved files their new names. They keep their IDs, so their stored rows stay as they are."""
    renamed_records = (replace(record, file=moves.get(name, name)) for name, record in records.items())
    return {record.file: record for record in renamed_records}


def select_sources_to_read(
    sources: Sequence[Source],
    records: Mapping[str, FileRecord],
    overridden_keys: Collection[str],
    reread_files: Collection[str] = (),
) -> list[Source]:
    """Return the sources that are new, that have new content or new options, or that are among `reread_files`.

    A file that was loaded before keeps its ID and its stored options, except for the settings in `overridden_keys`.
    """
    used_ids = {file_id for record in records.values() for file_id in record.version_ids}
    selected_sources = []
    for source in sources:
        if record := records.get(source.file):
            read_options = record.read_options.apply_overrides(source.read_options, overridden_keys)
            source = replace(source, file_id=record.file_id, read_options=read_options)
            is_unchanged = record.has_same_content(source) and read_options == record.read_options
            if is_unchanged and source.file not in reread_files:
                continue
        else:
            while source.file_id in used_ids:  # a file that had this name has moved
                source = replace(source, file_id=make_file_id(str(source.file_id)))
        selected_sources.append(source)
    return selected_sources
