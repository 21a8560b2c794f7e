"""Settings: one typed, frozen object, filled from defaults, the lake's stored settings, a preset, TOML and `--set`."""

import codecs
import difflib
import tomllib
from collections.abc import Mapping, Sequence
from datetime import MAXYEAR, UTC, datetime
from pathlib import Path
from typing import Annotated, Any, Literal
from zoneinfo import available_timezones

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    PositiveFloat,
    PositiveInt,
    ValidationError,
    ValidationInfo,
    field_validator,
)

from aisnav_spark.core.errors import UserError
from aisnav_spark.core.ship_types import TYPE_NAMES
from aisnav_spark.core.time_bounds import parse_time_bound

FlatSettings = dict[str, Any]


def _coerce_to_list(value: Any) -> Any:
    if isinstance(value, str):
        return [item.strip() for item in value.split(",")]
    return [value] if isinstance(value, int) else value


Engine = Literal["mllib", "sparse"]
Column = PositiveInt | str | None
AbsolutePath = Annotated[str, AfterValidator(lambda path: str(Path(path).expanduser().resolve()))]


class Section(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


class Columns(Section):
    """A header name or a 1-based number for each field. Unset fields are found by their names."""

    vessel_id: Column = None
    time: Column = None
    lon: Column = None
    lat: Column = None
    sog_kn: Column = None
    cog_deg: Column = None
    heading_deg: Column = None
    status: Column = None


class Input(Section):
    """How to decode values. An unset option is inferred from the file's layout or values, or the file is refused."""

    encoding: str = "utf-8"  # of text that has no byte-order mark
    time_format: str | None = None
    timezone: str = "UTC"  # of times that name no zone, so that every machine reads them alike
    units_per_degree: PositiveFloat | None = None
    units_per_knot: PositiveFloat | None = None
    units_per_course_degree: PositiveFloat | None = None

    @field_validator("encoding")
    @classmethod
    def _validate_encoding(cls, value: str) -> str:
        """Return Python's name for it, so that two spellings of one encoding compare as equal."""
        try:
            "text".encode(value)  # also fails for a codec that is not a text encoding, such as zlib
        except LookupError, ValueError:
            raise ValueError("give the name of a text encoding, such as cp1252, cp949, gbk or shift_jis") from None
        return codecs.lookup(value).name.removesuffix("-sig")

    @field_validator("time_format")
    @classmethod
    def _validate_time_format(cls, value: str | None) -> str | None:
        named_formats = (None, "day_first", "month_first", "epoch_s", "epoch_ms", "epoch_us", "epoch_ns")
        if value in named_formats:
            return value
        if value is None or "%" not in value:
            raise ValueError(
                f"give a strptime pattern such as %d/%m/%Y %H:%M, or one of {', '.join(named_formats[1:])}"
            )
        datetime.strptime(datetime.now(UTC).strftime(value), value)  # raises on an unknown directive
        return value

    @field_validator("timezone")
    @classmethod
    def _validate_timezone(cls, value: str) -> str:
        if value != "UTC" and value not in available_timezones():
            raise ValueError("give an IANA time zone such as Europe/Oslo")
        return value


class Region(Section):
    bbox: Annotated[tuple[float, float, float, float], BeforeValidator(_coerce_to_list)] | None = None

    @field_validator("bbox")
    @classmethod
    def _validate_bbox(cls, box: tuple[float, float, float, float] | None) -> tuple[float, float, float, float] | None:
        if box and not (abs(box[0]) <= 180 and abs(box[2]) <= 180 and -90 <= box[1] < box[3] <= 90):
            raise ValueError("give [west, south, east, north] in degrees, with south below north")
        return box


class Select(Section):
    """Which of the stored positions are analysed."""

    start: datetime | None = None
    end: datetime | None = None
    vessel_types: Annotated[tuple[int | str, ...], BeforeValidator(_coerce_to_list)] = ()

    @field_validator("vessel_types")
    @classmethod
    def _validate_vessel_types(cls, values: tuple[int | str, ...]) -> tuple[int | str, ...]:
        types = tuple(int(v) if str(v).isdigit() else str(v).lower() for v in values)
        if any(isinstance(t, str) and t not in TYPE_NAMES for t in types):
            raise ValueError(f"give AIS type codes, or some of {', '.join(TYPE_NAMES)}")
        return types

    @field_validator("start", mode="before")
    @classmethod
    def _parse_start(cls, value: object) -> datetime | None:
        return None if value is None else parse_time_bound(value).time

    @field_validator("end", mode="before")
    @classmethod
    def _parse_end(cls, value: object, info: ValidationInfo) -> datetime | None:
        """The end is exclusive, except that a day, month or year that begins at `start` is included."""
        if value is None:
            return None
        start = info.data.get("start")
        end, duration = parse_time_bound(value)
        if end == start and end.year < MAXYEAR:  # the sum could overflow in that year
            end += duration
        if start and end <= start:
            raise ValueError(f"the end is exclusive, and must be after the start, {start:%Y-%m-%d %H:%M:%S} UTC")
        return end


class Sails(Section):
    method: Literal["clean", "paper"] = "clean"  # the paper cleans no track, and leaves out what has no heading
    max_gap_s: PositiveFloat = 7500  # a satellite's hourly fix may be missed once
    min_points: PositiveInt = 5  # fewer do not define a path
    min_stop_s: PositiveFloat = 300  # longer than a ferry's call at a pier
    max_speed_kn: PositiveFloat = 60  # above the fastest ferries


class Codebook(Section):
    method: Literal["pqkmeans", "kmeans"] = "pqkmeans"
    features: Literal["scaled", "raw"] = "scaled"  # raw: every report as (lon, lat, heading, speed)
    size: Annotated[int, Field(ge=2, le=2**20)] | None = None  # unset: grows with the root of the data


class Patterns(Section):
    topics: Annotated[int, Field(ge=2, le=1000)] | None = None  # unset: more than needed, and the unused are dropped
    engine: Literal["auto", Engine] = "auto"  # MLlib on a provided session, and sparse in aisnav's own local Spark


class Ports(Section):
    file: AbsolutePath | None = None
    mode: Literal["replace", "merge"] = "replace"  # what the ports of `file` do to the found ones


class Zones(Section):
    file: AbsolutePath | None = None


class Routes(Section):
    method: Literal["along", "anchored"] = "along"  # measured along a reference track, or along a compass axis
    min_legs: Annotated[int, Field(ge=3)] = 10  # quartiles of fewer curves are mostly chance


class Anomalies(Section):
    # The share of normal sails that may be flagged. The default keeps the list short enough to review.
    false_alarm_rate: Annotated[float, Field(gt=0, le=0.5)] = 0.01


class Density(Section):
    cell_m: Annotated[float, Field(ge=10, le=200_000)] | None = None  # unset: follows the lengths of the sails


class Settings(Section):
    seed: Annotated[int, Field(ge=0, lt=2**31)] = 0
    columns: Columns = Columns()
    input: Input = Input()
    region: Region = Region()
    select: Select = Select()
    sails: Sails = Sails()
    codebook: Codebook = Codebook()
    patterns: Patterns = Patterns()
    ports: Ports = Ports()
    zones: Zones = Zones()
    routes: Routes = Routes()
    anomalies: Anomalies = Anomalies()
    density: Density = Density()


def flatten_settings(layer: Mapping[str, Any], prefix: str = "") -> FlatSettings:
    """Nested settings as one mapping from `section.key` to value."""
    flat: FlatSettings = {}
    for key, value in layer.items():
        flat |= flatten_settings(value, f"{prefix}{key}.") if isinstance(value, Mapping) else {prefix + key: value}
    return flat


DEFAULTS = flatten_settings(Settings().model_dump(mode="json"))
_PAPER_PRESET: FlatSettings = {
    "sails.method": "paper",
    "sails.max_gap_s": 3600,
    "sails.min_points": 3000,
    "codebook.method": "pqkmeans",
    "codebook.features": "raw",
    "codebook.size": 24**4,
    "patterns.topics": 80,
    "patterns.engine": "sparse",  # MLlib's dense matrices make each step over so many codes take most of a minute
    "routes.method": "anchored",
}
PRESETS = {"default": {key: DEFAULTS[key] for key in _PAPER_PRESET}, "paper": _PAPER_PRESET}


def parse_overrides(
    preset: str | None = None, config: Path | None = None, assignments: Sequence[str] = ()
) -> FlatSettings:
    """Parse and validate the settings that one command overrides. Precedence rises from preset to file to --set."""
    if preset is not None and preset not in PRESETS:
        raise UserError(f"There is no preset {preset!r}. Choose one of: {', '.join(PRESETS)}.")
    layer = dict(PRESETS[preset]) if preset else {}
    if config:
        try:
            layer |= flatten_settings(tomllib.loads(config.read_text(encoding="utf-8-sig")))
        except (OSError, ValueError) as error:
            raise UserError(f"Cannot read the settings in {config}: {error}. Give a TOML file.") from error
    for assignment in assignments:
        key, separator, text = (token.strip() for token in assignment.partition("="))
        if not separator:
            raise UserError(f"--set {assignment} has no value. Write it as --set section.key=value.")
        try:
            layer[key] = tomllib.loads(f"value = {text}")["value"]
        except tomllib.TOMLDecodeError:
            layer[key] = text
    resolve_settings(layer)
    return layer


def resolve_settings(*layers: FlatSettings) -> Settings:
    """Settings from flat layers over the defaults. The value `default` undoes what an earlier layer set."""
    nested: FlatSettings = {}
    for key, value in {key: value for layer in layers for key, value in layer.items()}.items():
        if key not in DEFAULTS:
            suggestions = difflib.get_close_matches(key, DEFAULTS, n=1)
            remedy = f"Did you mean {suggestions[0]}?" if suggestions else f"The settings are: {', '.join(DEFAULTS)}."
            raise UserError(f"There is no setting {key}. {remedy}")
        if value != "default":
            section, _, name = key.rpartition(".")
            (nested.setdefault(section, {}) if section else nested)[name] = value
    try:
        return Settings.model_validate(nested)
    except ValidationError as error:
        first_error = error.errors()[0]
        key = ".".join(str(part) for part in first_error["loc"][:2])
        reason = first_error["msg"].removeprefix("Value error, ")
        value = first_error["input"]
        value_text = repr(value) if isinstance(value, str) else str(value)  # the `repr` of a TOML date is Python code
        raise UserError(f"The setting {key} cannot be {value_text}: {reason}.") from error
