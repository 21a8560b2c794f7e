"""What a repair must know about the rows that it does not read, or that are gone. It is stored in `runs.stages`."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from datetime import date, datetime
from typing import Any

import pyarrow as pa
from pydantic import BaseModel

from aisnav_spark.lake.backend import Condition
from aisnav_spark.lake.lake import Lake
from aisnav_spark.lake.stages import CALLS_STAGE, LANES_STAGE, PATTERNS_STAGE, ROUTES_STAGE, SAILS_STAGE, Stage

_STATE_KEY = "repair"
_HAS_SEVERAL_TRACKS: Condition = ("day_track", ">=", 1)


class RepairState(BaseModel):
    """A field is None in a lake that no release with this state has written."""

    shared_ids: list[str] | None = None  # that have ever had several tracks on one day
    # By stage, until it next runs: the vessels that lost all their fragments on its pending days.
    removed_ids: dict[str, list[str]] = {}
    # What the stored anomalies were detected with.
    end_of_data: datetime | None = None
    route_count: int | None = None


def read_repair_state(lake: Lake) -> RepairState:
    return RepairState.model_validate(lake.stage_states.get(_STATE_KEY, {}))


def update_repair_state(lake: Lake, **fields: Any) -> None:
    lake.stage_states[_STATE_KEY] = read_repair_state(lake).model_copy(update=fields).model_dump(mode="json")


def list_vessel_ids(lake: Lake, days: Collection[date] | None, conditions: Sequence[Condition] = ()) -> set[str]:
    """Return the IDs of the fragments that meet `conditions` on `days`, or on any day if that is None."""
    if days is not None:
        conditions = [*conditions, ("day", "in", pa.array(sorted(days), pa.date32()))]
    tables = lake.scan_table("fragments", ["vessel_id"], conditions)
    return {vessel_id for table in tables for vessel_id in table["vessel_id"].unique().to_pylist()}


def list_shared_ids(lake: Lake) -> set[str]:
    shared_ids = read_repair_state(lake).shared_ids
    return list_vessel_ids(lake, None, [_HAS_SEVERAL_TRACKS]) if shared_ids is None else set(shared_ids)


@contextmanager
def record_fragment_changes(lake: Lake, days: Collection[date]) -> Iterator[None]:
    """Record the IDs that the block's replacement of `days` in `fragments` removes from those days, or finds shared."""
    shared_ids = list_shared_ids(lake)
    vanished_ids = list_vessel_ids(lake, days)
    yield
    if vanished_ids:
        vanished_ids -= list_vessel_ids(lake, days)
    removed_ids = read_repair_state(lake).removed_ids
    for stage in (SAILS_STAGE, ROUTES_STAGE, CALLS_STAGE, LANES_STAGE, PATTERNS_STAGE):
        if stage.name in lake.stage_states:
            removed_ids[stage.name] = sorted(vanished_ids.union(removed_ids.get(stage.name, [])))
    shared_ids |= list_vessel_ids(lake, days, [_HAS_SEVERAL_TRACKS])
    update_repair_state(lake, shared_ids=sorted(shared_ids), removed_ids=removed_ids)


def pop_removed_ids(lake: Lake, stage: Stage[Any]) -> set[str]:
    """Return the vessels that were removed from the stage's pending days, and clear that record."""
    removed_ids = read_repair_state(lake).removed_ids
    vessel_ids = set(removed_ids.pop(stage.name, []))
    update_repair_state(lake, removed_ids=removed_ids)
    return vessel_ids
