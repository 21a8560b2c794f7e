"""What makes two files one layout, so that the settings given for the first suit the second."""

import statistics

import pyarrow as pa
from pydantic import BaseModel

from aisnav_spark.ingest.inference.cells import to_strings
from aisnav_spark.ingest.inference.column_names import identify_column, normalise_name
from aisnav_spark.ingest.inference.layout import Layout

_CORE_FIELDS = ("vessel_id", "time", "date", "lon", "lat", "sog_kn", "cog_deg")  # the settings apply to these
_MIN_SHARED_NAME_SHARE = 0.75  # a source may add a column, and JSON has optional keys
_SAMPLED_TIME_COUNT = 21


class LayoutSignature(BaseModel):
    """The default stands for NMEA, which has no columns."""

    names: list[str] = []  # normalised; a table without a header has its columns' numbers
    core_names: list[str] = []  # those of them that denote one of `_CORE_FIELDS`
    epoch_digit_count: int = 0  # tells seconds from milliseconds; 0 if the times are not numbers

    @classmethod
    def from_table(cls, layout: Layout, times: pa.Array) -> LayoutSignature:
        sampled_times = to_strings(times.drop_null()[:_SAMPLED_TIME_COUNT]).to_pylist()
        whole_parts = [time.strip().replace(",", ".").partition(".")[0] for time in sampled_times]
        digit_counts = [len(part) if part.isdecimal() and len(part) > len("yyyy") else 0 for part in whole_parts]
        header = layout.header if any(layout.header) else [str(number) for number, _ in enumerate(layout.header, 1)]
        core_names = (name for name in header if (match := identify_column(name)) and match.field in _CORE_FIELDS)
        return cls(
            names=sorted(set(map(normalise_name, header))),
            core_names=sorted(set(map(normalise_name, core_names))),
            epoch_digit_count=statistics.median_high(digit_counts or [0]),
        )

    def compute_shared_share(self, other: LayoutSignature) -> float:
        """Of the names in either signature, return the share that are in both."""
        all_names = {*self.names, *other.names}
        return len(set(self.names) & set(other.names)) / len(all_names) if all_names else 1

    def matches_layout(self, other: LayoutSignature) -> bool:
        has_header = not all(map(str.isdecimal, self.names))
        has_similar_names = self.compute_shared_share(other) >= (_MIN_SHARED_NAME_SHARE if has_header else 1)
        return (
            has_similar_names
            and self.core_names == other.core_names
            and self.epoch_digit_count == other.epoch_digit_count
        )
