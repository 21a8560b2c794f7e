"""The examples run, and the references match the code."""

import inspect
import re
import shlex
import shutil
import subprocess
import tomllib
from pathlib import Path

import click

from aisnav_spark import Aisnav, cli, config, transforms
from aisnav_spark.export.layers import LAYERS
from aisnav_spark.ingest.reports import FIRST_REJECT_CODE, ROW_STATUSES
from aisnav_spark.lake.schemas import LIVE_TABLES, RUNS, TABLES
from aisnav_spark.ports.port import PORT_KINDS
from aisnav_spark.sails.points import DROP_REASONS, STATES
from aisnav_spark.spark.launcher import get_maven_packages

ROOT = Path(__file__).parents[1]


def read_page(name):
    return (ROOT / "docs" / f"{name}.md").read_text()


def find_code_spans(text):
    return set(re.findall(r"`([^`\n]+)`", text))


def find_code_blocks(name, language):
    return re.findall(rf"```{language}\n(.*?)```", read_page(name), re.DOTALL)


def test_the_tutorial_and_the_api_examples_run(spark, tmp_path, monkeypatch, aisnav):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(ROOT / "aisnav_spark/data", "aisnav_spark/data")
    for line in "".join(find_code_blocks("tutorial", "sh")).splitlines():
        program, *arguments = shlex.split(line)
        if program == "scripts/aisnav":
            assert aisnav(*arguments, "--set", "patterns.engine=sparse").status == 0, line
        else:
            subprocess.run(line, shell=True, check=True)
    assert Path("weekend.pdf").read_bytes().startswith(b"%PDF")
    namespace = {}
    # Spark resolves a relative path against the directory that it was started in.
    exec("".join(find_code_blocks("api", "python")).replace('csv("downloads', f'csv("{tmp_path}/downloads'), namespace)
    assert namespace["busiest"]["n_legs"] > 250 and len(namespace["ports"]) > 50
    assert namespace["legs"].where("route_id IS NOT NULL").count() > 0.5 * namespace["legs"].count() > 100
    stored = namespace["harbour"].table("legs").where("start_time >= '2020-12-07'")
    transform_legs, stored_legs = (
        {*legs.select("leg_id", "route_id").collect()} for legs in (namespace["legs"], stored)
    )
    assert (
        len(transform_legs & stored_legs) > 0.95 * len(transform_legs | stored_legs) > 200
    )  # all but those that began before the day


def test_every_command_is_listed_with_its_options():
    listed = {
        row[0]: find_code_spans(row[1])
        for row in re.findall(r"^\| `([a-z]+)[^|]*\|[^|]*\|([^|]*)\|$", read_page("commands"), re.M)
    }
    options = {
        name: {p.opts[0] for p in command.params if isinstance(p, click.Option)}
        for name, command in cli.aisnav.commands.items()
    }
    assert listed == {name: flags - {"--lake", "--config", "--preset", "--set"} for name, flags in options.items()}
    assert set(LAYERS) <= find_code_spans(read_page("commands"))


def test_every_setting_is_listed_and_the_example_file_has_the_defaults():
    assert find_code_spans(" ".join(re.findall(r"^\| (`[^|]*)", read_page("settings"), re.M))) == set(config.DEFAULTS)
    example = config.flatten_settings(
        tomllib.loads(re.sub(r"(?m)^# (?=\w+ = )", "", (ROOT / "conf/aisnav.toml").read_text()))
    )
    assert set(example) == set(config.DEFAULTS)
    assert config.resolve_settings(example) == config.Settings()


def test_tables_reasons_jars_and_the_api_are_listed():
    for name, schema in (TABLES | LIVE_TABLES | {"runs": RUNS}).items():
        (row,) = re.findall(rf"^\| [^|]*`{name}`[^|]*\|[^|]*\|(.*)\|$", read_page("tables"), re.M)
        values = {*STATES, *DROP_REASONS.values(), *PORT_KINDS}
        assert find_code_spans(row) - values <= set(schema.names), name
    assert set(ROW_STATUSES[FIRST_REJECT_CODE:]) <= find_code_spans(read_page("inputs"))
    assert all(
        jar in (ROOT / "conf/spark-defaults.conf").read_text() for jar in get_maven_packages(with_s3=True).split(",")
    )
    assert set(re.findall(r"`([a-z_]+)\(", read_page("api"))) == {name for name in vars(Aisnav) if name[0] != "_"}
    functions = (
        name for name, f in inspect.getmembers(transforms, inspect.isfunction) if f.__module__ == transforms.__name__
    )
    assert all(name in read_page("api") for name in functions if name[0] != "_")


def test_links_lead_to_files():
    for file in (ROOT / "README.md", *ROOT.glob("docs/*.md")):
        assert all((file.parent / link).exists() for link in re.findall(r"\]\((?!https:)([^)#]+)", file.read_text())), (
            file
        )
