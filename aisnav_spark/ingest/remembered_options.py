"""The `columns.*` and `input.*` settings that a lake remembers, each for the layout that it was given for.

A file's layout is known only once it has been read, and it may not be readable without those settings. So a new file
is read with the likeliest settings first, and again if its layout turns out to have others.
"""

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import PurePosixPath

from pydantic import BaseModel

from aisnav_spark.config import Columns, Input
from aisnav_spark.ingest.inference.signature import LayoutSignature
from aisnav_spark.ingest.sources.source import ReadOptions, Source
from aisnav_spark.ingest.split_statistics import ScannedFile

_MIN_SIMILAR_NAME_SHARE = 0.5
_UNIT_SETTINGS = ("units_per_degree", "units_per_knot", "units_per_course_degree")


class RememberedLayout(BaseModel):
    signature: LayoutSignature
    columns: Columns = Columns()
    input: Input = Input()
    file: str  # that the settings were given for

    def is_neighbour(self, file: str) -> bool:
        """Whether `file` has the directory and suffix of this layout's."""
        path = PurePosixPath(file)
        layout_path = PurePosixPath(self.file)
        return path.parent == layout_path.parent and path.suffix == layout_path.suffix

    def has_options(self, options: ReadOptions) -> bool:
        return self.columns == options.columns and self.input == options.input


def record_layouts(layouts: Sequence[RememberedLayout], files: Iterable[ScannedFile]) -> list[RememberedLayout]:
    """Make the settings that `files` were read with those of their layouts. Default settings need no entry."""
    layouts = list(layouts)
    for file in files:
        if signature := file.find_signature():
            options = file.source.read_options
            layouts = [layout for layout in layouts if not layout.signature.matches_layout(signature)]
            if options.columns != Columns() or options.input != Input():
                layouts.append(
                    RememberedLayout(
                        signature=signature, columns=options.columns, input=options.input, file=file.source.file
                    )
                )
    return layouts


def record_inferred_layouts(
    layouts: Sequence[RememberedLayout], files: Iterable[ScannedFile]
) -> list[RememberedLayout]:
    """Like `record_layouts`, with the units that `files` were found to have, which a lone message cannot show."""
    return record_layouts(layouts, filter(None, map(_apply_inferred_units, files)))


def _apply_inferred_units(file: ScannedFile) -> ScannedFile | None:
    """Return `file` with its units among its options, or None if no vessel in it moves."""
    split = next((split for split in file.splits if split.evidence["speed_under_way"]), None)
    if not split or not split.applied_encoding or split.signature != file.find_signature():
        return None
    factors = {name: factor for name in _UNIT_SETTINGS if (factor := getattr(split.applied_encoding, name)) != 1}
    options = file.source.read_options
    options = options.model_copy(update={"input": options.input.model_copy(update=factors)})
    return replace(file, source=replace(file.source, read_options=options))


def describe_unapplied_layouts(layouts: Sequence[RememberedLayout], new_files: Sequence[ScannedFile]) -> Iterator[str]:
    """For each layout, name one new file that resembles its files, but was read without its settings."""
    for layout in layouts:
        for file in new_files:
            signature = file.find_signature()
            if not signature or layout.has_options(file.source.read_options):
                continue
            has_similar_names = signature.compute_shared_share(layout.signature) >= _MIN_SIMILAR_NAME_SHARE
            if has_similar_names or layout.is_neighbour(file.source.file):
                yield f"{file.source.file} has another layout than {layout.file}, so it is read without its settings."
                break


@dataclass(frozen=True, kw_only=True)
class OptionMemory:
    """A lake's remembered layouts, and the settings of one command, which outweigh them."""

    layouts: Sequence[RememberedLayout]
    requested: ReadOptions
    overridden_keys: Collection[str]  # the keys of `requested` that this command gives

    def select_options(self, signature: LayoutSignature) -> ReadOptions:
        matches = (layout for layout in reversed(self.layouts) if layout.signature.matches_layout(signature))
        return self._build_options(next(matches, None))

    def list_candidates(self, file: str) -> list[ReadOptions]:
        """Return all distinct options, beginning with those of its neighbours, and then the defaults."""
        neighbours = [layout for layout in reversed(self.layouts) if layout.is_neighbour(file)]
        return list(dict.fromkeys(map(self._build_options, [*neighbours, None, *reversed(self.layouts)])))

    def _build_options(self, layout: RememberedLayout | None) -> ReadOptions:
        remembered = ReadOptions(
            columns=layout.columns if layout else Columns(),
            input=layout.input if layout else Input(),
            region=self.requested.region,
        )
        return remembered.apply_overrides(self.requested, self.overridden_keys)


@dataclass
class OptionSearch:
    """The attempts at one new file. `source` has the options to read it with."""

    source: Source
    memory: OptionMemory
    error: str | None = None  # to report if no attempt succeeds
    _untried_options: list[ReadOptions] = field(init=False)
    _is_final: bool = False

    def __post_init__(self) -> None:
        first_options, *self._untried_options = self.memory.list_candidates(self.source.file)
        self.source = replace(self.source, read_options=first_options)

    def plan_next_attempt(self, outcome: ScannedFile | str) -> bool:
        """Take the last attempt's file or error. Return True if `source` has changed, and must be read again."""
        if isinstance(outcome, str):
            self.error = outcome if self._is_final else self.error or outcome
            if self._is_final or not self._untried_options:
                return False
            options = self._untried_options.pop(0)
        else:
            signature = outcome.find_signature()
            if self._is_final or not signature:
                return False
            options = self.memory.select_options(signature)
            if options == self.source.read_options:
                return False
            self._is_final = True
        self.source = replace(self.source, read_options=options)
        return True
