"""What a command needs from Spark."""

import pytest

from aisnav_spark.config import resolve_settings
from aisnav_spark.lake.lake import Lake
from aisnav_spark.lake.stages import STAGES
from aisnav_spark.pipeline.launch_plan import plan_launch


@pytest.fixture
def plan(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "tables/day/_delta_log").mkdir(parents=True)
    (tmp_path / "files").mkdir()
    (tmp_path / "files/a.csv").write_text("mmsi")

    def plan_run(name, engine="auto", is_api_call=False):
        settings = resolve_settings({"patterns.engine": engine})
        return plan_launch(Lake("lake"), settings, [name], STAGES, is_update=False, is_api_call=is_api_call)

    return plan_run


@pytest.mark.parametrize("name", ["tables", "tables/day", "files/*.csv", "s3a://bucket/a.csv", "database.table"])
def test_a_possible_delta_table_needs_delta(plan, name):
    assert plan(name).needs_delta and plan(name).options.with_delta


def test_local_files_need_no_delta(plan):
    assert (plan("files").options.with_delta, plan("files").input_bytes) == (False, 4)


def test_the_api_starts_delta_without_requiring_it(plan):
    launch_plan = plan("files", is_api_call=True)
    assert launch_plan.options.with_delta and not launch_plan.needs_delta


def test_mllib_keeps_the_optimising_compiler(plan):
    assert plan("files").options.use_quick_jit
    assert not plan("files", engine="mllib").options.use_quick_jit


def test_hidden_directories_are_not_counted(plan, tmp_path):
    (tmp_path / "files/.snapshot").mkdir()
    (tmp_path / "files/.snapshot/parent").symlink_to("..")
    assert plan("files").input_bytes == 4
