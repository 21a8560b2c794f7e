"""The stages' implementations: one module for each stage that `lake.stages` declares, and one for ingest."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import date
from importlib import import_module

from aisnav_spark.lake.stages import Stage, StageState
from aisnav_spark.pipeline.job import Job


@dataclass(frozen=True)
class StageImplementation[State: StageState]:
    """Both functions take the job and the changed days with their adjacent days, and return the stage's new state.

    The runner sets the state's hashes, pending days and duration.
    """

    build: Callable[[Job, set[date]], State]  # fits the model, and writes the stage's tables in full
    repair: Callable[[Job, set[date]], State]  # applies the stored model to the changed days


def load_implementation[State: StageState](stage: Stage[State]) -> StageImplementation[State]:
    """Import the stage's module, so that a command pays only for the libraries of the stages that it runs."""
    return import_module(f"{__name__}.{stage.name}").IMPLEMENTATION
