"""Precedence and validation of settings."""

from datetime import UTC, date, datetime

import pytest

from aisnav_spark import UserError, config


def test_later_sources_of_settings_win(tmp_path):
    (tmp_path / "a.toml").write_text("[sails]\nmin_points = 7\nmax_gap_s = 60")
    overrides = config.parse_overrides("paper", tmp_path / "a.toml", ["sails.max_gap_s=90", "patterns.topics=default"])
    settings = config.resolve_settings({"seed": 3, "sails.min_points": 1}, overrides)
    assert (settings.seed, settings.sails.method, settings.sails.min_points) == (3, "paper", 7)
    assert (settings.sails.max_gap_s, settings.patterns.topics) == (90, None)


@pytest.mark.parametrize("assignment", ["region.bbox=1,2,3", "seed", "input.timezone=Mars", "select.vessel_types=boat"])
def test_a_bad_setting_is_named(assignment):
    with pytest.raises(UserError, match=assignment.partition("=")[0]):
        config.parse_overrides(assignments=[assignment])


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("20201205", "2020-12-05"),
        ('"20201205"', "2020-12-05"),
        ("2020-12-05", "2020-12-05"),
        ("2020", "2020-01-01"),
        ("2020-12", "2020-12-01"),
        ("202012051430", "2020-12-05T14:30"),
        ("20201205143015", "2020-12-05T14:30:15"),
        ("20201205T143000+0100", "2020-12-05T13:30"),
        ("2020-12-05 14:30", "2020-12-05T14:30"),
        ("2020-12-05T14:30:00-05:00", "2020-12-05T19:30"),
        ("1607126400", "2020-12-05"),
        ("1607126400.5", "2020-12-05T00:00:00.5"),
        ("1607126400000", "2020-12-05"),
        ("946684800", "2000-01-01"),
        ("0", "1970-01-01"),
    ],
)
@pytest.mark.parametrize("name", ["start", "end"])
def test_a_time_bound_is_parsed(name, text, expected):
    settings = config.resolve_settings(config.parse_overrides(assignments=[f"select.{name}={text}"]))
    assert getattr(settings.select, name) == datetime.fromisoformat(expected).replace(tzinfo=UTC)


@pytest.mark.parametrize("value", [202012, "202012", 2020.12, 20201305, 5122020, "05122020", 12, -1, True, "soon", []])
def test_a_mistyped_date_is_not_an_epoch_time(value):
    with pytest.raises(UserError, match=r"select\.end cannot be .*: give a date such as"):
        config.resolve_settings({"select.end": value})


@pytest.mark.parametrize(
    ("start", "end", "expected_end"),
    [
        ("2020-12-05", "2020-12-05", "2020-12-06"),
        (20201205, date(2020, 12, 5), "2020-12-06"),
        ("2020-12-05T00:00:00Z", 20201205, "2020-12-06"),
        ("2020-02", "2020-02", "2020-03-01"),
        (2020, 2020, "2021-01-01"),
        ("2020-12-04", "2020-12-05", "2020-12-05"),
    ],
)
def test_the_end_is_exclusive_unless_its_period_begins_at_the_start(start, end, expected_end):
    settings = config.resolve_settings({"select.start": start}, {"select.end": end})
    assert settings.select.end == datetime.fromisoformat(expected_end).replace(tzinfo=UTC)
    assert config.resolve_settings(config.flatten_settings(settings.model_dump(mode="json"))) == settings


@pytest.mark.parametrize("end", ["2020-12-04", "2020-12-05T00:00"])
def test_an_empty_time_range_names_only_its_bounds(end):
    with pytest.raises(UserError) as error:
        config.resolve_settings({"select.start": "2020-12-05", "select.end": end, "select.vessel_types": "tug"})
    assert str(error.value) == (
        f"The setting select.end cannot be {end!r}: "
        "the end is exclusive, and must be after the start, 2020-12-05 00:00:00 UTC."
    )


def test_stored_time_bounds_keep_the_json_that_is_hashed():
    select = config.resolve_settings(
        {"select.start": "1970-08-22T19:26:45Z", "select.end": "2020-12-05T00:00:00Z"}
    ).select
    expected_json = '{"start":"1970-08-22T19:26:45Z","end":"2020-12-05T00:00:00Z","vessel_types":[]}'
    assert select.model_dump_json() == expected_json
