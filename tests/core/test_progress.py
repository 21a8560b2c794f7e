"""Progress on a terminal and elsewhere."""

import threading

from aisnav_spark.core import progress
from aisnav_spark.core.progress import Progress, StepProgress, Workload


def test_a_terminal_shows_the_rows_done(monkeypatch, capsys):
    for name, value in {"TTY_COMPATIBLE": "1", "TTY_INTERACTIVE": "1", "TERM": "xterm"}.items():
        monkeypatch.setenv(name, value)
    monkeypatch.setattr(progress, "_POLL_INTERVAL_S", 0.001)
    monkeypatch.setattr(progress, "_MIN_BAR_DELAY_S", 0)
    polls = threading.Semaphore(0)

    def poll_step():
        polls.release()
        return StepProgress(step_id=7, finished_task_count=1, task_count=4)

    with Progress().track_stage("sails", Workload(total=8000, unit="rows", poll_step=poll_step)):
        assert polls.acquire(timeout=10) and polls.acquire(timeout=10)
    assert "2,000 of 8,000 rows" in capsys.readouterr().err


def test_a_log_has_one_line_for_each_stage(capsys):
    with Progress().track_stage("sails", Workload(total=8000, unit="rows", poll_step=lambda: None)):
        pass
    (line,) = capsys.readouterr().err.splitlines()
    assert line.startswith("sails     done in ")
