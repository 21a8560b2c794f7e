"""Known column names, unit suffixes and source conventions. To support another source, extend these tables."""

import re
from dataclasses import dataclass
from functools import lru_cache

from aisnav_spark.core.words import split_words
from aisnav_spark.ingest.inference.translated_names import TRANSLATED_NAMES_BY_FIELD

# Normalised names without a unit suffix. If two columns match one field, the name listed first has priority.
_NAMES_BY_FIELD = {
    "vessel_id": "mmsi sourcemmsi mmsinumber mmsino mmsinr userid ssvid vesselmmsi shipmmsi mmsiid vesselid "
    "shipid craftid vehicleid deviceid trackid trajectoryid trajid tripid segid vessel ship",
    "time": "basedatetime timeutc datetimeutc timestamputc aispostimestamp dtposutc positiontimestamp positiontime "
    "datetime timestamp tstamp time msgtime rxtime receivedat receivetime recordedat datetimestamp utc epoch "
    "epochtime unixtime unixtimestamp timestampexternal postime utctime utcdatetime utctimestamp messagetime "
    "reporttime fixtime gpstime timereceived receivedtime received dateandtime lastupdate updatetime ts t dt "
    "timeofday clock",
    "date": "date utcdate day",
    "lon": "lon longitude lng long londd longitudedd x",
    "lat": "lat latitude latdd latitudedd y",
    "lon_hemisphere": "ew eastwest eorw ewindicator lonew longew longitudeew lonhemisphere longitudehemisphere lonhem "
    "londir longdir londirection longitudedir longitudedirection lonref longituderef",
    "lat_hemisphere": "ns northsouth nors nsindicator latns latitudens lathemisphere latitudehemisphere lathem "
    "latdir latdirection latitudedir latitudedirection latref latituderef",
    "lon_minutes": "lonmin longmin lonminutes longminutes longitudemin longitudeminutes",
    "lat_minutes": "latmin latminutes latitudemin latitudeminutes",
    "lon_seconds": "lonsec longsec lonseconds longseconds longitudesec longitudeseconds",
    "lat_seconds": "latsec latseconds latitudesec latitudeseconds",
    "geometry": "geometry geom thegeom wkbgeometry geog geography wkb ewkb wkt ewkt point position location",
    "sog_kn": "sog speedoverground speed spd groundspeed velocity",
    "cog_deg": "cog courseoverground course crs bearing",
    "heading_deg": "trueheading heading hdg th",
    "status": "navigationalstatus navigationstatus navstatus navstat status",
    "message_type": "messageid messagetype msgtype msgid messagenr aismessagetype",
    "station": "typeofmobile",
    "name": "vesselname shipname name",
    "type": "vesseltypecode shiptypecode shiptype vesseltype shipandcargotype shipstaticdatatype "
    "aistype aisshiptype shiptypeais typeofship typeofshipandcargo typeandcargo shiptypetext vesselclass typename",
    "generic_type": "type",  # the ship type or the message type; `message_types.py` decides from its values
    "is_scaled": "scaled",  # gpsd and AIS-catcher: false if the values are raw AIS integers
    "call_sign": "callsign",
    "imo": "imo imonumber imonr imono",
    "length_m": "length shiplength vessellength loa lengthoverall",
    "width_m": "width shipwidth vesselwidth beam breadth",
    "to_bow": "tobow dimensiona dimensiontobow dimbow dima sizea a",
    "to_stern": "tostern dimensionb dimensiontostern dimstern dimb sizeb b",
    "to_port": "toport dimensionc dimensiontoport dimport dimc sizec c",
    "to_starboard": "tostarboard dimensiond dimensiontostarboard dimstarboard dimd sized d",
    "draught_m": "draught draft maximumstaticdraught",
    "destination": "destination dest",
}
INDEX_NAMES = ("uid", "objectid", "id")  # names of `vessel_id` that may instead hold a row index
MMSI_NAMES = (
    *("mmsi", "sourcemmsi", "mmsinumber", "mmsino", "mmsinr", "userid", "ssvid", "vesselmmsi", "shipmmsi", "mmsiid"),
    *("mmsinummer", "numerommsi", "mmsi号", "船舶mmsi", "mmsi番号", "mmsi번호"),
)

# Maps a suffix of a column name to the number of the file's units in one of the field's (degree, knot or metre).
# None leaves the scale to be inferred from the file's values.
type _UnitSuffixes = dict[str, float | None]

_DEGREE_SUFFIXES: _UnitSuffixes = dict.fromkeys(
    ["deg", "degree", "degrees", "dd", "decimal", "decimaldegrees", "wgs84", "degtrue", "true", "grad", "度", "도"]
)
_TRANSLATED_KNOT_SUFFIXES = ("knoten", "nds", "noeuds", "nœuds", "nudos", "nodi", "knop", "节", "節", "ノット", "노트")
_METRE_SUFFIXES: _UnitSuffixes = {
    "m": 1,
    "meters": 1,
    "metres": 1,
    "米": 1,
    "metersx10": 10,
    "x10": 10,
    "ft": 1 / 0.3048,
}
_UNIT_SUFFIXES_BY_FIELD: dict[str, _UnitSuffixes] = {
    "time": dict.fromkeys(["utc", "gmt", "z", "iso", "iso8601", "s", "sec", "seconds", "ms", "epoch", "unix"]),
    "date": dict.fromkeys(["utc", "gmt"]),
    "lon": _DEGREE_SUFFIXES | {"e": None, "dege": None, "e6": 1e6, "e7": 1e7},
    "lat": _DEGREE_SUFFIXES | {"n": None, "degn": None, "e6": 1e6, "e7": 1e7},
    "sog_kn": dict.fromkeys(["kn", "kt", "kts", "knot", "knots", *_TRANSLATED_KNOT_SUFFIXES], 1.0)
    | {"knotsx10": 10, "x10": 10, "kmh": 1.852, "kph": 1.852, "ms": 1852 / 3600, "mps": 1852 / 3600, "mph": 1.150779},
    "cog_deg": _DEGREE_SUFFIXES | {"t": None, "x10": 10},
    "heading_deg": _DEGREE_SUFFIXES,
    "length_m": _METRE_SUFFIXES,
    "width_m": _METRE_SUFFIXES,
    "draught_m": _METRE_SUFFIXES,
}


@dataclass(frozen=True, kw_only=True)
class ColumnMatch:
    """The field that a column name denotes."""

    field: str
    rank: int  # the index of `base_name` among the field's names; the lowest has priority
    base_name: str  # normalised, without the unit suffix
    unit_factor: float | None  # the file's units in one of the field's, if the suffix declares it


def normalise_name(name: str) -> str:
    """Convert to lower case, and keep only the letters and digits of any script, without accents."""
    return "".join(split_words(name))


def _list_names(field: str, english_names: str) -> list[str]:
    """Return the normalised names of `field`, from the highest priority to the lowest."""
    translated_names = map(normalise_name, TRANSLATED_NAMES_BY_FIELD.get(field, "").split())
    return [*english_names.split(), *translated_names, *(INDEX_NAMES if field == "vessel_id" else ())]


def _build_match_table() -> dict[str, ColumnMatch]:
    """Index every known name, with and without each unit suffix. In a collision, the name without a suffix is kept."""
    with_suffix = {}
    without_suffix = {}
    for field, names in _NAMES_BY_FIELD.items():
        for rank, name in enumerate(_list_names(field, names)):
            without_suffix[name] = ColumnMatch(field=field, rank=rank, base_name=name, unit_factor=None)
            for suffix, factor in _UNIT_SUFFIXES_BY_FIELD.get(field, {}).items():
                with_suffix[name + suffix] = ColumnMatch(field=field, rank=rank, base_name=name, unit_factor=factor)
    return with_suffix | without_suffix


_MATCHES_BY_NAME = _build_match_table()


@dataclass(frozen=True, kw_only=True)
class SourceProfile:
    """The conventions of a known source that cannot be inferred from its values."""

    signature: tuple[str, ...]  # the profile applies to a header that has all these normalised names
    is_day_first: bool | None = None
    has_signed_course: bool = False


SOURCE_PROFILES = (
    SourceProfile(signature=("basedatetime",), has_signed_course=True),  # NOAA stored course in 12 signed bits
    SourceProfile(signature=("timestamp", "typeofmobile"), is_day_first=True),  # Danish Maritime Authority
    SourceProfile(signature=("craftid", "timestamp"), is_day_first=True),  # Australian Maritime Safety Authority
    SourceProfile(signature=("aispostimestamp",), is_day_first=True),  # VesselsValue
)

NULL_STRINGS = ("", "unknown", "undefined", "none", "null", "nan", "n/a", "na", "not available", "\\n")
_NON_ASCII_PATTERN = re.compile(r"[^\x00-\x7f]")


@lru_cache(maxsize=10_000)
def identify_column(column_name: str) -> ColumnMatch | None:
    """Look up a column's field. A nested column matches by the last two components of its path, else by the last.

    A name in two scripts, such as "纬度 (lat)", also matches by its ASCII part.
    """
    path = column_name.split(".")
    names = ["".join(path[-2:]), path[-1]]
    ascii_names = [_NON_ASCII_PATTERN.sub("", name) for name in names if not name.isascii()]
    matches = (_MATCHES_BY_NAME.get(normalise_name(name)) for name in (*names, *ascii_names))
    return next(filter(None, matches), None)
