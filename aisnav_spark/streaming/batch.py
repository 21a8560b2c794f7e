"""What parsing yields for a part of a micro-batch, whether that holds files, messages or typed rows."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

import pyarrow as pa
import pyarrow.compute as pc

from aisnav_spark.core.arrow import TIMESTAMP, build_table, get_array
from aisnav_spark.core.blocks import deserialise_tables
from aisnav_spark.core.timestamps import DAY_US
from aisnav_spark.ingest.remembered_options import OptionMemory
from aisnav_spark.ingest.sources.source import ReadOptions, Source
from aisnav_spark.ingest.task_output import MAX_REJECT_CHARS, OutputKind, filter_output
from aisnav_spark.lake.schemas import LIVE_TABLES
from aisnav_spark.streaming.vessels import select_details

# A line of a message. `file` and `line` locate the message, and `received_time` is the source's own time for it.
LINE_SCHEMA = pa.schema({"text": pa.string(), "file": pa.string(), "line": pa.int64(), "received_time": TIMESTAMP})
_MAX_LEAD_DAYS = 1  # a local time that is taken for UTC is at most 14 hours ahead


@dataclass(frozen=True, kw_only=True)
class ParseContext:
    memory: OptionMemory
    batch_time_us: int = 0  # when Spark planned the micro-batch, which a replay keeps
    unit_evidence: Mapping[str, Counter[str]] = field(default_factory=dict)  # of earlier files, by layout

    def build_source(self, file: str, read_options: ReadOptions, size_bytes: int = 0) -> Source:
        last_plausible_day = self.batch_time_us // DAY_US + _MAX_LEAD_DAYS
        return Source(
            file=file,
            source_type="text",
            size_bytes=size_bytes,
            read_options=read_options,
            last_plausible_day=last_plausible_day,
        )


@dataclass
class ParsedBatch:
    positions: list[pa.Table] = field(default_factory=list)  # of `POSITION_RECORD_SCHEMA`
    details: list[pa.Table] = field(default_factory=list)  # of `DETAILS_SCHEMA`
    rejects: list[pa.Table] = field(default_factory=list)  # of `live_rejects`, without `time`
    unpaired_parts: list[pa.Table] = field(default_factory=list)  # of `LINE_SCHEMA`; another batch may complete them
    line_count: int = 0  # of NMEA
    notes: list[str] = field(default_factory=list)
    unit_evidence: list[tuple[str, Counter[str]]] = field(default_factory=list)  # by layout

    def add_batch(self, other: ParsedBatch) -> None:
        for name, value in vars(other).items():
            setattr(self, name, getattr(self, name) + value)

    def add_task_output(self, output: pa.Table, origins: pa.Table | str) -> None:
        """Add rows of `TASK_OUTPUT_SCHEMA`.

        `origins` is the name of their file, or a table with `file` and `line` that their line numbers index.
        """
        self.positions += _read_payloads(output, OutputKind.POSITIONS)
        self.details += map(select_details, _read_payloads(output, OutputKind.HISTORY))
        for rejects in _read_payloads(output, OutputKind.REJECTS):
            columns = {name: rejects[name] for name in ("member", "line", "reason", "text")}
            if isinstance(origins, str):
                columns["file"] = origins
            else:
                columns |= {name: origins[name].take(get_array(rejects, "line")) for name in ("file", "line")}
            self.rejects.append(build_table(LIVE_TABLES["live_rejects"], columns))

    def reject_lines(self, lines: pa.Table, reason: str) -> None:
        """Reject `lines`, which have `text`, `file` and `line`."""
        if len(lines):
            text = pc.utf8_slice_codeunits(lines["text"], 0, MAX_REJECT_CHARS)
            columns = {"file": lines["file"], "line": lines["line"], "reason": reason, "text": text}
            self.rejects.append(build_table(LIVE_TABLES["live_rejects"], columns))


def concatenate_tables(tables: Iterable[pa.Table], schema: pa.Schema) -> pa.Table:
    return pa.concat_tables([schema.empty_table(), *tables])


def _read_payloads(output: pa.Table, kind: OutputKind) -> list[pa.Table]:
    payloads = filter_output(output, kind)["payload"]
    return [deserialise_tables(payloads)] if len(payloads) else []
