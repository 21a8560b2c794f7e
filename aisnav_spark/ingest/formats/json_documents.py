"""Streaming a JSON document as JSON Lines, with one line for each of its records.

A record is a top-level value or an element of an array, at any depth, that has a time with a position or a vessel ID,
or that holds an NMEA sentence. The other elements of its array count as records too, so that they are rejected with a
reason. What encloses the records is dropped, except for an MMSI.

ijson parses the document's structure. Inside an array of records, msgspec splits whole windows of text, which is
many times faster.
"""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain
from typing import Any

import ijson
import msgspec
import pyarrow as pa
import pyarrow.compute as pc

from aisnav_spark.config import Columns
from aisnav_spark.ingest.formats.coordinate_systems import check_declared_crs
from aisnav_spark.ingest.formats.json_columns import flatten_object, parse_value
from aisnav_spark.ingest.formats.json_lines import list_keys
from aisnav_spark.ingest.formats.nmea_log_format import has_ais_sentence
from aisnav_spark.ingest.formats.streams import read_first_bytes
from aisnav_spark.ingest.formats.text import HEAD_BYTES
from aisnav_spark.ingest.inference.layout import Layout, infer_layout, make_missing_columns_error
from aisnav_spark.ingest.limits import MAX_COLUMNS, MAX_JSON_DEPTH, MAX_JSON_PENDING_BYTES, InvalidFileError

_SAMPLE_LINES = 20
_WINDOW_BYTES = 2**16
# Above a document there may be comments, a Markdown code fence, or lines that are not a table's, such as HTTP headers.
_DOCUMENT_START = re.compile(
    rb"(?:(?://|#)[^\n]*\n|(?![ \r]*[\[{]|data:)[^\n,;|\t!]*\n){0,%d}\s*" % _SAMPLE_LINES + rb'(?=\[\s*[\[\]{"]|\{\s*")'
)
_CODE_FENCE = b"```"
_CONTAINER_OPENING = re.compile(r"[\[{]\s*$|\[\s*\{")  # unlike the first line of JSON Lines, even if that is truncated
_RECORD_BOUNDARY = re.compile(rb"(?<=\})\s*,?\s*(?=\{)|(?<=\])\s*,\s*(?=\[)|\n(?=[\[{])")
# Python writes NaN and Infinity, which are not JSON, and ijson's parser fails on a number that exceeds 64 bits.
_UNPARSABLE_NUMBER_PATTERN = (
    r"([:,\[]\s*)-?(?:NaN|Infinity|\d{20}[\d.eE+-]*|9\d{18}|[\d.]+[eE]\+?(?:[3-9]\d\d|\d{4,}))(\s*[,}\]])"
)
# It also fails on half of a surrogate pair. Group 1 is an escape that is valid.
_UNPAIRED_SURROGATE = re.compile(r"(\\\\|\\ud[89ab]..\\ud[c-f]..)|\\ud[89a-f][0-9a-f]{2}", re.IGNORECASE)
_CRS_KEYS = ("crs", "spatialReference")  # of GeoJSON before RFC 7946, and of Esri's JSON
_RAW_ARRAY_DECODER = msgspec.json.Decoder(list[msgspec.Raw])
_RAW_VALUE_DECODER = msgspec.json.Decoder(msgspec.Raw)


def is_json_document(head: bytes, column_mapping: Columns) -> bool:
    """Whether UTF-8 text that starts with `head` is JSON whose records are not each a whole line."""
    start = _DOCUMENT_START.match(head)
    if not start:
        return False
    lines = head[start.end() :].decode(errors="replace").strip().split("\n", _SAMPLE_LINES)[:_SAMPLE_LINES]
    values = [parse_value(line.rstrip()) for line in lines]
    if lines[0].startswith("["):
        is_array_of_scalars = type(values[0]) is list and not any(type(item) in (dict, list) for item in values[0])
        return not (is_array_of_scalars and len(lines) > 1)
    objects = [value for value in values if type(value) is dict]
    if not objects or any(map(_CONTAINER_OPENING.search, lines[: values.index(objects[0])])):
        return True
    is_single_response = len(lines) == 1 and not _is_record(objects[0], column_mapping)
    return is_single_response or any(
        _has_nested_records(value, column_mapping) and not _is_position_report(value, column_mapping)
        for value in objects
    )


def convert_to_lines(chunks: Iterable[bytes], column_mapping: Columns) -> Iterator[bytes]:
    """Yield the records of a document in UTF-8. Raise `InvalidFileError` if it is invalid, or has no record."""
    extractor = _RecordExtractor(column_mapping)
    try:
        for window in _iter_windows(_skip_preamble(chunks)):
            if records := extractor.parse_window(window):
                yield b"\n".join([*records, b""])
        extractor.close()
    except ijson.JSONError as error:
        cause = error.args[0].decode(errors="replace") if isinstance(error.args[0], bytes) else str(error)
        reason, _, excerpt = cause.partition("\n")
        location = " ".join(excerpt.partition("\n")[0].split())
        raise InvalidFileError(
            f"it is invalid or truncated JSON ({reason.rstrip('.')}), at {location!r}. Correct it, or fetch it again"
        ) from error


def _skip_preamble(chunks: Iterable[bytes]) -> Iterator[bytes]:
    _, chunks = read_first_bytes(chunks, HEAD_BYTES)
    first_chunk = next(chunks)
    start = _DOCUMENT_START.match(first_chunk)
    return chain([first_chunk[start.end() if start else 0 :]], chunks)


def _iter_windows(chunks: Iterable[bytes]) -> Iterator[bytes]:
    """Regroup `chunks` into windows of about _WINDOW_BYTES that end, where possible, before what may be a record."""
    remainder = b""
    for chunk in chunks:
        text = remainder + chunk
        start = 0
        while len(text) - start > 2 * _WINDOW_BYTES:
            search_range = (start + _WINDOW_BYTES, start + 2 * _WINDOW_BYTES)
            boundary = _RECORD_BOUNDARY.search(text, *search_range)
            end = boundary.end() if boundary else text.rfind(b",", *search_range) + 1 or search_range[1]
            yield text[start:end]
            start = end
        remainder = text[start:]
    yield remainder.rstrip().removesuffix(_CODE_FENCE)


def _replace_unparsable_values(window: bytes) -> bytes:
    """One value that ijson cannot parse must not make the whole document invalid."""
    text = pa.array([_UNPAIRED_SURROGATE.sub(lambda match: match[1] or "?", window.decode(errors="replace"))])
    for _ in range(2):  # adjacent matches share a comma
        text = pc.replace_substring_regex(text, _UNPARSABLE_NUMBER_PATTERN, r"\1null\2")
    return text[0].as_buffer().to_pybytes()


def _infer_record_layout(value: dict[str, Any], column_mapping: Columns) -> Layout:
    return infer_layout(list_keys(value)[:MAX_COLUMNS], column_mapping)


def _is_record(value: Any, column_mapping: Columns) -> bool:
    if type(value) is dict:
        layout = _infer_record_layout(value, column_mapping)
        has_vessel_id = "vessel_id" in layout.columns and not layout.has_generic_id_column
        has_position = "lon" in layout.columns or "geometry" in layout.columns
        if "time" in layout.columns and (has_vessel_id or has_position):
            return True
    return has_ais_sentence(str(value))


def _is_position_report(value: Any, column_mapping: Columns) -> bool:
    """Such an object is a record even if it encloses others, as a latest position may enclose the earlier ones."""
    if type(value) is not dict:
        return False
    named_members = {key: child for key, child in value.items() if not key.isdecimal()}
    return _infer_record_layout(named_members, column_mapping).columns.keys() >= {"vessel_id", "time", "lon", "lat"}


def _has_nested_records(value: dict[str, Any], column_mapping: Columns, depth: int = 1) -> bool:
    """Whether `value` has, at any depth, an object that is a record in an array or under a numeric key."""
    for key, child in value.items():
        elements = child[:1] if type(child) is list else [child] if key.isdecimal() else []
        if any(type(element) is dict and _is_record(element, column_mapping) for element in elements):
            return True
        for element in elements or [child]:
            if (
                type(element) is dict
                and depth < MAX_JSON_DEPTH
                and _has_nested_records(element, column_mapping, depth + 1)
            ):
                return True
    return False


def _has_empty_array(value: Any) -> bool:
    return type(value) is dict and [] in value.values()


@dataclass
class _Container:
    """An array or object that is not yet closed."""

    value: Any
    is_in_record: bool = False
    key: str = ""  # of an object's current member
    is_record_array: bool = False
    encloses_records: bool = False
    inherited_members: bytes = b""  # appended to each record: the MMSI of an enclosing object, if they have none


class _RecordExtractor:
    """Builds values from ijson's events, and outputs each as soon as it is known to be a record."""

    def __init__(self, column_mapping: Columns) -> None:
        self.record_count = 0
        self._column_mapping = column_mapping
        self._events = ijson.sendable_list()
        self._parser = ijson.basic_parse_coro(self._events, multiple_values=True, use_float=True)
        self._stack = [_Container([])]  # the first holds the top-level values
        self._records: list[Any] = []  # of the current window, as bytes or `msgspec.Raw`
        self._pending_bytes = 0  # parsed since the last record
        self._is_between_values = False
        self._first_object: dict[str, Any] | None = None  # that is an array's element; for an error message

    def parse_window(self, window: bytes) -> list[Any]:
        """Return the records that end in `window`, each without line breaks."""
        self._records = []
        if not self._split_records(window):
            self._parse_events(window)
        self.record_count += len(self._records)
        self._pending_bytes = 0 if self._records else self._pending_bytes + len(window)
        if self._pending_bytes > MAX_JSON_PENDING_BYTES:
            self._check_columns()
            raise InvalidFileError(
                f"it has more than the limit of {MAX_JSON_PENDING_BYTES:,} bytes of JSON without an AIS record. "
                "Save the records as JSON Lines"
            )
        return self._records

    def close(self) -> None:
        """Raise `InvalidFileError` if there was no record, unless the document has an empty array for them."""
        self._parser.close()
        self._check_columns()
        top_level_values = self._stack[0].value
        if not self.record_count and any(top_level_values) and not any(map(_has_empty_array, top_level_values)):
            raise InvalidFileError("its JSON has no AIS record. Give objects that have an MMSI, a time and a position")

    def _check_columns(self) -> None:
        """Raise the error that names the missing columns, if there are objects and none was a record."""
        if not self.record_count and self._first_object:
            layout = _infer_record_layout(self._first_object, self._column_mapping)
            raise make_missing_columns_error(layout, list_keys(self._first_object))

    def _split_records(self, window: bytes) -> bool:
        """Output `window` if it is a run of whole records. ijson skips it, since its state would not change."""
        container = self._stack[-1]
        if not (container.is_record_array and self._is_between_values):
            return False
        text = window.rstrip()
        if b"\n" in text or b"\r" in text:
            text = text.replace(b"\n", b"\t").replace(b"\r", b"\t")  # white space too, and as invalid in a string
        try:
            if len(self._stack) == 1:
                records = _RAW_VALUE_DECODER.decode_lines(text)
            elif text.endswith(b","):
                records = _RAW_ARRAY_DECODER.decode(b"[%b]" % text[:-1])
            else:
                return False
        except ValueError, RecursionError:
            return False
        self._append_records(records, container)
        return True

    def _parse_events(self, window: bytes) -> None:
        if window:  # ijson takes no bytes for the end of the input
            self._parser.send(_replace_unparsable_values(window))
        for event, value in self._events:
            if event == "map_key":
                self._stack[-1].key = value
            elif event in ("start_map", "start_array"):
                self._open_container({} if event == "start_map" else [])
            elif event in ("end_map", "end_array"):
                self._close_container()
            else:
                self._add_value(value)
        ends_after_container = bool(self._events) and self._events[-1][0] in ("end_map", "end_array")
        separator = b"" if len(self._stack) == 1 else b","
        self._is_between_values = ends_after_container and bool(
            re.search(rb"[}\]]\s*%b\s*\Z" % separator, window[-256:])
        )
        self._events.clear()

    def _open_container(self, value: Any) -> None:
        if len(self._stack) > MAX_JSON_DEPTH:
            raise InvalidFileError(f"its JSON is nested deeper than the limit of {MAX_JSON_DEPTH} levels. Flatten it")
        parent = self._stack[-1]
        self._stack.append(_Container(value, is_in_record=parent.is_in_record or parent.is_record_array))

    def _close_container(self) -> None:
        container = self._stack.pop()
        if not container.encloses_records:
            self._add_value(container.value)
            return
        self._stack[-1].encloses_records = True
        if _is_position_report(container.value, self._column_mapping):
            self._records.append(msgspec.json.encode(container.value))

    def _add_value(self, value: Any) -> None:
        """Output a complete `value` if it is a record, and otherwise add it to its container."""
        parent = self._stack[-1]
        is_element = type(parent.value) is list
        if parent.is_record_array:
            self._append_records([msgspec.json.encode(value)], parent)
        elif not parent.is_in_record and self._is_record_candidate(value) and _is_record(value, self._column_mapping):
            parent.encloses_records = True
            parent.is_record_array = is_element
            parent.inherited_members = self._find_inherited_members(value)
            earlier_values = [item for item in parent.value if type(item) is dict] if is_element else []
            self._append_records([msgspec.json.encode(item) for item in (*earlier_values, value)], parent)
        elif is_element:
            parent.value.append(value)
            if not self._first_object and type(value) is dict and not _has_empty_array(value):
                self._first_object = value
        else:
            parent.value[parent.key] = value
            if parent.key in _CRS_KEYS and type(value) is dict:
                check_declared_crs(value)

    def _is_record_candidate(self, value: Any) -> bool:
        """An object may also be keyed by its MMSI. A sentence in an object's array belongs to that object."""
        parent = self._stack[-1]
        if type(parent.value) is dict:
            return type(value) is dict and parent.key.isdecimal()
        if type(value) is str:
            return len(self._stack) == 2 and not parent.value and has_ais_sentence(value)
        return type(value) in (dict, list)

    def _find_inherited_members(self, record: Any) -> bytes:
        """A track may state its MMSI once, before the array of its positions."""
        if type(record) is not dict or _infer_record_layout(record, self._column_mapping).has_mmsi_column:
            return b""
        for container in reversed(self._stack):
            if type(container.value) is dict:
                layout = _infer_record_layout(container.value, self._column_mapping)
                if layout.has_mmsi_column:
                    key = layout.header[layout.columns["vessel_id"]]
                    return b"," + msgspec.json.encode({key: flatten_object(container.value).get(key)})[1:-1]
        return b""

    def _append_records(self, records: list[Any], container: _Container) -> None:
        if members := container.inherited_members:
            records = [text[:-1] + members + b"}" if text.endswith(b"}") else text for text in map(bytes, records)]
        self._records += records
