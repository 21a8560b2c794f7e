"""The stages that follow ingest, the state that a lake stores for each, and the test of whether one is stale.

A state is stored as JSON in `runs.stages`, under its fields' aliases, which are part of the lake's format.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import date
from typing import Any

from pydantic import BaseModel, ConfigDict, Field

from aisnav_spark.config import Engine, Settings
from aisnav_spark.core.dataset_files import hash_dataset
from aisnav_spark.core.ids import hash_content
from aisnav_spark.lake.lake import Lake

INGEST = "ingest"
# Raise this when a release changes a stage's results. A lake's next `run` or `update` then builds its stages again.
METHOD_VERSION = 3
_MAX_LATER_FILE_COUNT = 100  # every row of `runs` stores them; removing an older file costs a refit


class StoredState(BaseModel):
    model_config = ConfigDict(validate_by_name=True, serialize_by_alias=True)

    seconds: float | None = None  # the duration of the stage's last execution


class IngestState(StoredState):
    load_count: int | None = Field(default=None, alias="loads")
    layouts: list[dict[str, Any]] | None = None  # see `pipeline.layout_memory`; release 0.1.0 did not store them
    inferred_layouts: list[dict[str, Any]] = []  # the same with the inferred units, for the live job


class Drift(BaseModel):
    """The share of traffic that a model does not explain: at its fit, and on the days of the last update."""

    at_fit: float
    now: float


class StageState(StoredState):
    settings_hash: str | None = Field(default=None, alias="made_with")  # None forces a full build
    fit_hash: str | None = Field(default=None, alias="fitted")
    later_file_ids: list[int] = []  # the latest of the files that were first loaded after the fit
    pending_days: list[date] = []  # loaded since the stage last ran
    drift: Drift | None = None
    min_fit_position_count: int = 0  # `update` fits an empty model again only when the lake has this many positions


class SailsState(StageState):
    cleaning_hash: str | None = Field(default=None, alias="cleaning")  # of the settings that `fragments` depends on
    cut_times: list[str] | None = Field(default=None, alias="cuts")  # select.start and select.end in ISO 8601
    paper_point_counts: dict[str, int] | None = Field(
        default=None, alias="steps"
    )  # left after each of the paper's filters


class DensityState(StageState):
    cell_m: float | None = None


class RoutesState(StageState):
    unrouted_share: float | None = Field(default=None, alias="unrouted")  # of the legs, at the fit


class LanesState(StageState):
    off_lane_share: float | None = None  # of the distance sailed, at the fit


class PatternsState(StageState):
    engine: Engine | None = None  # that fitted the model
    spacing_m: float | None = None  # between a sail's samples; None for raw features
    max_code_distance: float | None = Field(
        default=None, alias="reach"
    )  # a sample further from its code is unexplained
    # The codebook's quantisation errors: root mean squares, and the same relative to each feature's own.
    error_m: float | None = None
    error_deg: float | None = None
    error_kn: float | None = None
    rrmse_lon: float | None = None
    rrmse_lat: float | None = None
    rrmse_course: float | None = None
    rrmse_speed: float | None = None


@dataclass(frozen=True)
class Stage[State: StageState]:
    """A stage's declaration. The module `pipeline.stages.<name>` implements it."""

    name: str
    state_type: type[State]
    setting_sections: frozenset[str]  # a change in one of these invalidates the stage
    tables: frozenset[str]  # those that a full build writes
    dependencies: tuple[Stage[Any], ...] = ()
    model_table: str | None = None  # holds the fitted model, if the stage has one
    package: str | None = None  # that holds its kernels, if that is not `name`

    @property
    def transforms_module(self) -> str:
        return f"aisnav_spark.{self.package or self.name}.transforms"

    def read_state(self, lake: Lake) -> State:
        return self.state_type.model_validate(lake.stage_states.get(self.name, {}))

    def write_state(self, lake: Lake, state: State) -> None:
        """Set the state that the lake's open transaction will commit."""
        lake.stage_states[self.name] = state.model_dump(mode="json", exclude_unset=True)


SAILS_STAGE = Stage(
    name="sails",
    state_type=SailsState,
    setting_sections=frozenset({"sails", "select"}),
    tables=frozenset({"fragments", "dropped", "sails"}),
)
DENSITY_STAGE = Stage(
    name="density",
    state_type=DensityState,
    setting_sections=frozenset({"density"}),
    tables=frozenset({"density"}),
    dependencies=(SAILS_STAGE,),
    model_table="density",  # its model is the cell size
    package="traffic",
)
ROUTES_STAGE = Stage(
    name="routes",
    state_type=RoutesState,
    setting_sections=frozenset({"seed", "ports", "routes"}),
    tables=frozenset({"ports", "visits", "legs", "routes"}),
    dependencies=(SAILS_STAGE,),
    model_table="ports",
)
CALLS_STAGE = Stage(
    name="calls",
    state_type=StageState,
    setting_sections=frozenset(),
    tables=frozenset({"port_calls"}),
    dependencies=(SAILS_STAGE, ROUTES_STAGE),
    package="traffic",
)
LANES_STAGE = Stage(
    name="lanes",
    state_type=LanesState,
    setting_sections=frozenset(),
    tables=frozenset({"lanes", "lane_passages", "daily_distances", "path_edges"}),
    dependencies=(SAILS_STAGE,),
    model_table="lanes",
)
PATTERNS_STAGE = Stage(
    name="patterns",
    state_type=PatternsState,
    setting_sections=frozenset({"seed", "codebook", "patterns"}),
    tables=frozenset({"codebook", "topics", "patterns", "sail_topics"}),
    dependencies=(SAILS_STAGE,),
    model_table="topics",
)
ZONES_STAGE = Stage(
    name="zones",
    state_type=StageState,
    setting_sections=frozenset({"zones"}),
    tables=frozenset({"zones", "zone_contacts", "zone_events"}),
    dependencies=(SAILS_STAGE,),
    package="traffic",
)
ANOMALIES_STAGE = Stage(
    name="anomalies",
    state_type=StageState,
    setting_sections=frozenset({"seed", "anomalies"}),
    tables=frozenset({"baseline", "anomalies"}),
    dependencies=(SAILS_STAGE, ROUTES_STAGE, LANES_STAGE, PATTERNS_STAGE),
    model_table="baseline",
)
ENCOUNTERS_STAGE = Stage(
    name="encounters",
    state_type=StageState,
    setting_sections=frozenset(),
    tables=frozenset({"encounter_spans", "anomalies"}),
    dependencies=(SAILS_STAGE, ROUTES_STAGE),
    package="anomalies",
)
ZONE_ENTRIES_STAGE = Stage(
    name="zone_entries",
    state_type=StageState,
    setting_sections=frozenset(),
    tables=frozenset({"zone_entry_spans", "anomalies"}),
    dependencies=(SAILS_STAGE, ZONES_STAGE),
    package="anomalies",
)
# In order of execution.
STAGES: tuple[Stage[Any], ...] = (
    SAILS_STAGE,
    ROUTES_STAGE,
    CALLS_STAGE,
    LANES_STAGE,
    PATTERNS_STAGE,
    ZONES_STAGE,
    ANOMALIES_STAGE,
    ENCOUNTERS_STAGE,
    ZONE_ENTRIES_STAGE,
    DENSITY_STAGE,
)


def read_ingest_state(lake: Lake) -> IngestState:
    return IngestState.model_validate(lake.stage_states.get(INGEST, {}))


def record_load(lake: Lake, changed_days: set[date], seconds: float, new_file_ids: Sequence[int] = ()) -> None:
    """Count a load, and add `changed_days` and `new_file_ids` to the state of each stage that has run."""
    for stage in list_executed_stages(lake):
        state = stage.read_state(lake)
        state.pending_days = sorted({*state.pending_days, *changed_days})
        if stage.model_table:
            state.later_file_ids = [*state.later_file_ids, *new_file_ids][-_MAX_LATER_FILE_COUNT:]
        stage.write_state(lake, state)
    ingest_state = read_ingest_state(lake)
    ingest_state.load_count = (ingest_state.load_count or 0) + 1
    ingest_state.seconds = seconds
    lake.stage_states[INGEST] = ingest_state.model_dump()


def record_detail_changes(lake: Lake, days: Collection[date]) -> None:
    """Make `days`, on which only `vessel_history` has changed, pending for the stages that store values from it."""
    for stage in list_executed_stages(lake):
        if stage in (CALLS_STAGE, ENCOUNTERS_STAGE, ZONE_ENTRIES_STAGE):
            state = stage.read_state(lake)
            state.pending_days = sorted({*state.pending_days, *days})
            stage.write_state(lake, state)


def invalidate_stages(lake: Lake, stages: Collection[Stage[Any]] = STAGES) -> None:
    """Force a full build of each of `stages` at its next execution."""
    for stage in list_executed_stages(lake):
        if stage in stages:
            state = stage.read_state(lake)
            state.settings_hash = None
            stage.write_state(lake, state)


def invalidate_fits(lake: Lake, file_ids: Collection[int]) -> None:
    """Force a full build of each stage whose model may have been fitted on any of `file_ids`."""
    for stage in list_executed_stages(lake):
        state = stage.read_state(lake)
        if stage.model_table and not set(file_ids) <= set(state.later_file_ids):
            state.settings_hash = None
            stage.write_state(lake, state)


def list_executed_stages(lake: Lake) -> list[Stage[Any]]:
    return [stage for stage in STAGES if stage.name in lake.stage_states]


def _hash_user_file(settings: Settings, stage: Stage[Any]) -> str | None:
    """Hash the file that the stage's own settings name, if any."""
    if "ports" in stage.setting_sections:
        return hash_dataset(settings.ports.file)
    return hash_dataset(settings.zones.file) if "zones" in stage.setting_sections else None


def _hash_with_fitted_engine(lake: Lake, settings: Settings) -> str:
    """Hash the patterns stage's settings with the stored model's engine, so that `auto` accepts either one."""
    patterns = settings.patterns.model_copy(update={"engine": PATTERNS_STAGE.read_state(lake).engine or "sparse"})
    return compute_settings_hash(lake, settings.model_copy(update={"patterns": patterns}), PATTERNS_STAGE)


def compute_settings_hash(lake: Lake, settings: Settings, stage: Stage[Any]) -> str:
    """Hash the stage's settings, its dependencies' settings, and the fits of the models that it builds on."""
    if stage is PATTERNS_STAGE and settings.patterns.engine == "auto":
        return _hash_with_fitted_engine(lake, settings)
    dependency_hashes = [compute_settings_hash(lake, settings, dependency) for dependency in stage.dependencies]
    fit_hashes = [dependency.read_state(lake).fit_hash for dependency in stage.dependencies if dependency.model_table]
    # Lakes that are older than `ports.mode` keep their hashes, and so does any lake on which it has no effect.
    excluded_settings = None if settings.ports.file and settings.ports.mode == "merge" else {"ports": {"mode"}}
    settings_json = settings.model_dump_json(include=set(stage.setting_sections), exclude=excluded_settings)
    return hash_content(
        METHOD_VERSION, *dependency_hashes, *fit_hashes, settings_json, _hash_user_file(settings, stage)
    )


def compute_fit_hash(lake: Lake, settings: Settings, stage: Stage[Any]) -> str:
    """Identify a fit by its settings and by the number of loads before it."""
    return hash_content(compute_settings_hash(lake, settings, stage), read_ingest_state(lake).load_count)


def needs_full_build(lake: Lake, settings: Settings, stage: Stage[Any]) -> bool:
    """Whether the stage needs a full build, because it has not run with these settings and upstream models."""
    return stage.read_state(lake).settings_hash != compute_settings_hash(lake, settings, stage)


def find_stale_stages(lake: Lake, settings: Settings) -> list[str]:
    """Return the names of the stages that are outdated or have pending days."""
    return [
        stage.name for stage in STAGES if needs_full_build(lake, settings, stage) or stage.read_state(lake).pending_days
    ]
