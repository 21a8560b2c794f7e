"""Storing a lake's remembered layouts, and reading new files with their settings."""

from collections.abc import Collection, Iterable, Mapping, Sequence

from aisnav_spark.config import Settings, flatten_settings
from aisnav_spark.core.errors import UserError
from aisnav_spark.ingest.file_record import FileRecord
from aisnav_spark.ingest.remembered_options import OptionMemory, OptionSearch, RememberedLayout, record_layouts
from aisnav_spark.ingest.sources.scan import Scan
from aisnav_spark.ingest.sources.source import ReadOptions, Source
from aisnav_spark.ingest.sources.storage import InputStorage
from aisnav_spark.ingest.split_statistics import ScannedFile
from aisnav_spark.lake.lake import Lake
from aisnav_spark.lake.stages import INGEST, read_ingest_state
from aisnav_spark.pipeline.job import Job


def read_layouts(lake: Lake) -> list[RememberedLayout] | None:
    """Return None for a lake that only release 0.1.0 has loaded."""
    layouts = read_ingest_state(lake).layouts
    return None if layouts is None else [RememberedLayout.model_validate(layout) for layout in layouts]


def read_inferred_layouts(lake: Lake) -> list[RememberedLayout]:
    return [RememberedLayout.model_validate(layout) for layout in read_ingest_state(lake).inferred_layouts]


def write_layouts(lake: Lake, layouts: Iterable[RememberedLayout]) -> None:
    _write_layout_list(lake, "layouts", layouts)


def write_inferred_layouts(lake: Lake, layouts: Iterable[RememberedLayout]) -> None:
    _write_layout_list(lake, "inferred_layouts", layouts)


def _write_layout_list(lake: Lake, key: str, layouts: Iterable[RememberedLayout]) -> None:
    dumped_layouts = [layout.model_dump(mode="json", exclude_defaults=True) for layout in layouts]
    lake.stage_states[INGEST] = lake.stage_states.get(INGEST, {}) | {key: dumped_layouts}


def list_read_keys(settings: Settings) -> list[str]:
    """Return the `columns.*` and `input.*` keys that do not have their defaults."""
    return list(flatten_settings(settings.model_dump(include={"columns", "input"}, exclude_defaults=True)))


def open_memory(
    job: Job, storage: InputStorage, records: Mapping[str, FileRecord], overridden_keys: Collection[str]
) -> OptionMemory:
    layouts = read_layouts(job.lake)
    if layouts is None:
        layouts = _migrate_settings(job, storage, records, overridden_keys)
    return OptionMemory(
        layouts=layouts, requested=ReadOptions.from_settings(job.settings), overridden_keys=overridden_keys
    )


def _migrate_settings(
    job: Job, storage: InputStorage, records: Mapping[str, FileRecord], overridden_keys: Collection[str]
) -> list[RememberedLayout]:
    """Release 0.1.0 stored settings for all layouts. Bind them to that of the latest file that was read with them."""
    unbound_keys = [key for key in list_read_keys(job.stored_settings) if key not in overridden_keys]
    if not unbound_keys:
        return []
    options = ReadOptions.from_settings(job.stored_settings)
    configured_records = [record for record in records.values() if record.read_options == options and record.end_time]
    for record in sorted(configured_records, key=lambda record: record.end_time or 0, reverse=True):
        if storage.has_file(record.file):
            scan = Scan(storage, bucket_count=1)
            scan.read_sources(storage.list_sources([record.file], options).sources)
            scan.release()
            if layouts := record_layouts([], scan.accepted_files):
                return layouts
    raise UserError(
        f"The lake remembers {', '.join(unbound_keys)}, but the files that they were given for are gone, so "
        f"their layout is unknown. Give each once more, or as --set {unbound_keys[0]}=default."
    )


def scan_sources(scan: Scan, sources: Sequence[Source], new_files: Collection[str], memory: OptionMemory) -> None:
    """Read `sources`. Those in `new_files` end up with the options of their layouts."""
    searches = {source.file: OptionSearch(source, memory) for source in sources if source.file in new_files}
    scan.read_sources([searches[source.file].source if source.file in searches else source for source in sources])
    while searches:
        outcomes: dict[str, ScannedFile | str] = {
            file.source.file: file for file in scan.accepted_files
        } | scan.errors_by_file
        retried_searches = {
            file: search for file, search in searches.items() if search.plan_next_attempt(outcomes[file])
        }
        for file, search in searches.items():
            if search.error and file in scan.errors_by_file:
                scan.errors_by_file[file] = search.error
        searches = retried_searches
        scan.withdraw_files([search.source for search in searches.values()])
        scan.read_sources([search.source for search in searches.values()])
