"""`run` and `update`, each killed at ten random times. A table that does not recover stops the benchmark."""

import random
import shutil
from pathlib import Path

from benchmarks.inputs import SEED, simulate_sea
from benchmarks.measure import Rows, run_in_process
from harness.kills import kill_and_recover
from harness.lakes import SPARSE_ENGINE_ARGUMENTS, count_delta_commits

_KILLS_PER_COMMAND = 10
_MAX_DELAY_S = 2  # from a Delta commit to the kill


def generate_rows(directory: Path) -> Rows:
    rng = random.Random(SEED)
    sea_directory = directory / "sea"
    day_files = simulate_sea(sea_directory, row_count=50_000, day_count=2)
    initial_lake = directory / "initial"
    run_in_process("update", *day_files[:2], "--lake", initial_lake, *SPARSE_ENGINE_ARGUMENTS)

    yield "Command", "Kills", "Tables left half-done by each", "Recovered to identical tables"
    for command in ("run", "update"):
        expected_lake = shutil.copytree(initial_lake, directory / command)
        run_in_process(command, sea_directory, "--lake", expected_lake)
        job_commit_count = count_delta_commits(expected_lake) - count_delta_commits(initial_lake)
        schedule = [(rng.randrange(job_commit_count), rng.uniform(0, _MAX_DELAY_S)) for _ in range(_KILLS_PER_COMMAND)]
        uncommitted_counts = []
        for index, (commit_count, delay_s) in enumerate(sorted(schedule)):
            uncommitted_tables = kill_and_recover(
                [command, sea_directory],
                initial_lake=initial_lake,
                expected_lake=expected_lake,
                lake_path=directory / f"{command}-{index}",
                commit_count=commit_count,
                delay_s=delay_s,
            )
            uncommitted_counts.append(len(uncommitted_tables))
        yield f"`{command}`", _KILLS_PER_COMMAND, ", ".join(map(str, uncommitted_counts)), len(uncommitted_counts)
