"""The rows that the `select.*` settings allow."""

from dataclasses import dataclass
from datetime import datetime

import pyarrow as pa
import pyarrow.compute as pc


@dataclass(frozen=True, kw_only=True)
class Selection:
    """None means no limit. Fragments are cut at `start` and `end`, so none is partly selected."""

    start: datetime | None
    end: datetime | None
    vessel_ids: pa.Array | None = None

    def filter_rows(self, rows: pa.Table, time_column: str = "start_time") -> pa.Table:
        if self.start:
            rows = rows.filter(pc.greater_equal(rows[time_column], self.start))
        if self.end:
            rows = rows.filter(pc.less(rows[time_column], self.end))
        if self.vessel_ids is not None:
            rows = rows.filter(pc.is_in(rows["vessel_id"], self.vessel_ids))
        return rows
