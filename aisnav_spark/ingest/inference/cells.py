"""Conversion of columns of any type to numbers or text. An invalid cell becomes null and does not affect the others."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from aisnav_spark.ingest.inference.column_names import NULL_STRINGS

_NUMBER_PATTERN = r"^[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d{1,3})?$"
_NUMBER_PADDING = " \t\u00a0'\"°"
_UNICODE_MINUS = "\u2212"
_FULL_WIDTH_PATTERN = r"[\x{ff01}-\x{ff5e}]"
# Numbers as a spreadsheet displays them. One comma or point before three digits is a decimal separator.
_DISPLAYED_NUMBER_PATTERN = (
    r"^[-+(]?"
    r"(?:(?P<grouped>[1-9]\d{0,2}(?:(?:\.\d{3}){2,}|(?:[ '\x{a0}\x{202f}]\d{3})+))|(?P<plain>\d+))"
    r"(?P<fraction>\.\d*)?(?:[-)]| ?(?i:kn|kts?|knots?|m))?$"
)
_MAX_INTEGER = 1e18  # fits in int64
_CAST_SLICE_ROWS = 2048  # an invalid cell sends only this many rows of a batch to the regular expressions
_NULL_STRING_ARRAY = pa.array(NULL_STRINGS)
_NULL_STRING = pa.scalar(None, pa.string())


def parse_numbers(column: pa.Array) -> np.ndarray:
    """Convert to float64, with NaN for a cell that is not a finite number. Accepts a decimal comma.

    The result may be a read-only view of `column`.
    """
    if pa.types.is_float32(column.type):
        column = column.cast(pa.string())  # keeps 8.8 from becoming 8.800000190734863
    parsed = try_cast(column, pa.float64())
    if parsed.null_count > column.null_count:
        is_unparsed = pc.and_(parsed.is_null(), column.is_valid())
        parsed = pc.replace_with_mask(parsed, is_unparsed, _parse_formatted_numbers(column.filter(is_unparsed)))
    numbers = parsed.to_numpy(zero_copy_only=False)
    is_infinite = np.isinf(numbers)
    return np.where(is_infinite, np.nan, numbers) if is_infinite.any() else numbers


def _parse_formatted_numbers(column: pa.Array) -> pa.Array:
    text = pc.utf8_trim(normalise_full_width(to_strings(column)), _NUMBER_PADDING)
    text = pc.replace_substring(text, ",", ".")
    text = pc.replace_substring(text, _UNICODE_MINUS, "-")
    is_number = pc.match_substring_regex(text, _NUMBER_PATTERN)
    numbers = pc.if_else(is_number, text, None).cast(pa.float64())
    if not is_number.false_count:
        return numbers
    is_unparsed = pc.invert(is_number.fill_null(True))
    distinct_values, value_indices = encode_dictionary(text.filter(is_unparsed))
    return pc.replace_with_mask(numbers, is_unparsed, _parse_displayed_numbers(distinct_values).take(value_indices))


def _parse_displayed_numbers(text: pa.Array) -> pa.Array:
    """Parse numbers with thousands separators, a unit of AIS's, a trailing minus sign, or brackets that negate."""
    if not matches_pattern(text, _DISPLAYED_NUMBER_PATTERN).any():  # much faster than extraction
        return pa.nulls(len(text), pa.float64())
    groups = extract_groups(text, _DISPLAYED_NUMBER_PATTERN)
    digits = pc.coalesce(groups["plain"], pc.replace_substring_regex(groups["grouped"], r"\D", ""))
    magnitudes = pc.binary_join_element_wise(digits, groups["fraction"].fill_null(""), "").cast(pa.float64())
    is_negative = matches_pattern(text, r"^-|-$|^\(.*\)$")
    has_one_bracket = matches_pattern(text, r"^\(") != matches_pattern(text, r"\)")
    return pc.if_else(has_one_bracket, None, pc.if_else(is_negative, pc.negate(magnitudes), magnitudes))


def normalise_full_width(strings: pa.Array) -> pa.Array:
    """Convert the full-width digits and punctuation of East Asian input methods to ASCII."""
    if not pc.string_is_ascii(strings).false_count:
        return strings
    return pc.if_else(matches_pattern(strings, _FULL_WIDTH_PATTERN), pc.utf8_normalize(strings, "NFKC"), strings)


def try_cast(column: pa.Array, data_type: pa.DataType) -> pa.Array:
    """Cast `column`, with nulls in place of each slice of `_CAST_SLICE_ROWS` rows that has an invalid value."""
    try:
        column[:1].cast(data_type, safe=False)  # fails early, since a cast formats an error for every invalid value
        return column.cast(data_type, safe=False)
    except pa.ArrowInvalid, pa.ArrowNotImplementedError:
        if len(column) <= _CAST_SLICE_ROWS:
            return pa.nulls(len(column), data_type)
    slices = [column.slice(start, _CAST_SLICE_ROWS) for start in range(0, len(column), _CAST_SLICE_ROWS)]
    return pa.concat_arrays([try_cast(values, data_type) for values in slices])


def to_strings(column: pa.Array) -> pa.Array:
    """Convert to text. Whole floats get no decimal point, since exports store an integer column with nulls as float."""
    if pa.types.is_binary(column.type):
        return decode_utf8(column)
    if not pa.types.is_floating(column.type):
        return column.cast(pa.string())
    is_integer = pc.and_(pc.equal(pc.floor(column), column), pc.less(pc.abs(column), _MAX_INTEGER))
    integer_text = pc.if_else(is_integer, column, None).cast(pa.int64(), safe=False).cast(pa.string())
    float_text = pc.if_else(pc.is_nan(column), None, column).cast(pa.string())
    return pc.coalesce(integer_text, float_text)


def matches_pattern(strings: pa.Array, pattern: str) -> np.ndarray:
    """Whether each string contains the regular expression `pattern`; False for null."""
    return _to_mask(pc.match_substring_regex(strings, pattern))


def extract_groups(strings: pa.Array, pattern: str) -> dict[str, pa.Array]:
    """Return the text of each named group of `pattern`, with null where the group is empty or `pattern` fails."""
    matches = pc.extract_regex(strings, pattern)
    return {
        group.name: pc.if_else(pc.equal(text, ""), _NULL_STRING, text)
        for group, text in zip(matches.type, matches.flatten(), strict=True)
    }


def is_digits(strings: pa.Array) -> np.ndarray:
    """Whether each string is one or more ASCII digits; False for null."""
    return _to_mask(pc.ascii_is_decimal(strings))


def _to_mask(flags: pa.Array) -> np.ndarray:
    return (flags.fill_null(False) if flags.null_count else flags).to_numpy(zero_copy_only=False)


def mask_null_strings(strings: pa.Array) -> pa.Array:
    """Replace `NULL_STRINGS`, in any case, with null."""
    return pc.if_else(pc.is_in(pc.ascii_lower(strings), _NULL_STRING_ARRAY), _NULL_STRING, strings)


def encode_dictionary(column: pa.Array) -> tuple[pa.Array, np.ndarray]:
    """Return the distinct values, null included, and each row's index among them."""
    encoded = pc.dictionary_encode(column, null_encoding="encode")
    return encoded.dictionary, encoded.indices.to_numpy()


def map_distinct_values(column: pa.Array, convert: Callable[[str], Any], result_type: pa.DataType) -> pa.Array:
    """Map a low-cardinality column, calling `convert` once for the text of each distinct value ("" for null)."""
    distinct_values, value_indices = encode_dictionary(column)
    converted = [convert(text or "") for text in to_strings(distinct_values).to_pylist()]
    return pa.array(converted, result_type).take(value_indices)


def repair_utf8(column: pa.Array) -> pa.Array:
    """Replace the invalid bytes of a text column, which Parquet's readers do not check. Other types are unchanged."""
    return decode_utf8(column.view(pa.binary())) if pa.types.is_string(column.type) else column


def decode_utf8(lines: pa.Array) -> pa.Array:
    """Decode binary lines, replacing invalid byte sequences with U+FFFD."""
    try:
        return lines.cast(pa.string())
    except pa.ArrowInvalid:
        return pa.array(
            [None if line is None else line.decode(errors="replace") for line in lines.to_pylist()], pa.string()
        )
