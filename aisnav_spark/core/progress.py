"""Progress on stderr: a spinner or a bar on a terminal, and one line for each finished stage anywhere."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import NamedTuple

import rich.progress
from rich.console import Console

from aisnav_spark.core.terminal import escape_controls

_POLL_INTERVAL_S = 0.5
_MIN_BAR_DELAY_S = 2  # a shorter step would only flicker


class StepProgress(NamedTuple):
    """A stage runs in steps, each of which is a pass over its data in tasks of about equal size."""

    step_id: int
    finished_task_count: int
    task_count: int


@dataclass(frozen=True)
class Workload:
    total: float  # 0 if it is unknown
    unit: str
    poll_step: Callable[[], StepProgress | None]  # returns None between steps

    def format_amount(self, step: StepProgress) -> str:
        if not self.total:
            return f"{step.finished_task_count:,} of {step.task_count:,} tasks"
        return f"{self.total * step.finished_task_count / step.task_count:,.0f} of {self.total:,.0f} {self.unit}"


class Progress:
    def __init__(self) -> None:
        self._console = Console(stderr=True, markup=False, highlight=False, soft_wrap=True, emoji=False)

    @contextmanager
    def track_stage(self, name: str, workload: Workload | None = None) -> Iterator[None]:
        start_s = time.monotonic()
        if workload and self._console.is_interactive:
            with self._show_bar(name, workload):
                yield
        else:
            with self._console.status(name):
                yield
        self.log_message(f"{name:<9} done in {time.monotonic() - start_s:.1f} s")

    def log_message(self, message: str) -> None:
        self._console.print(escape_controls(message))

    @contextmanager
    def _show_bar(self, name: str, workload: Workload) -> Iterator[None]:
        display = rich.progress.Progress(
            rich.progress.SpinnerColumn(),
            rich.progress.TextColumn(name),
            rich.progress.BarColumn(),
            rich.progress.TextColumn("{task.description}"),
            rich.progress.TimeRemainingColumn(),
            console=self._console,
            transient=True,
        )
        has_finished = threading.Event()
        with display:
            threading.Thread(target=_update_bar, args=(display, workload, has_finished), daemon=True).start()
            try:
                yield
            finally:
                has_finished.set()


def _update_bar(display: rich.progress.Progress, workload: Workload, has_finished: threading.Event) -> None:
    """Show each long step's progress, and a pulsing bar otherwise, until `has_finished` is set."""
    bar_id = display.add_task("", total=None)
    step_id = None
    step_start_s = time.monotonic()
    with suppress(Exception):  # the stage itself reports a failure of Spark
        while not has_finished.wait(_POLL_INTERVAL_S):
            step = workload.poll_step()
            if (step.step_id if step else None) != step_id:
                step_id = step.step_id if step else None
                step_start_s = time.monotonic()
                display.remove_task(bar_id)  # the time left is estimated for each step
                bar_id = display.add_task("", total=None)
            if step and time.monotonic() - step_start_s >= _MIN_BAR_DELAY_S:
                amount = workload.format_amount(step)
                display.update(bar_id, description=amount, completed=step.finished_task_count, total=step.task_count)
