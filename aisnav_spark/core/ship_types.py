"""Vessel types, from AIS type codes or from the words that exports use."""

import re
from collections.abc import Sequence
from typing import TYPE_CHECKING

from aisnav_spark.core.words import split_words

if TYPE_CHECKING:
    import pyarrow as pa

# Each type's codes (ITU-R M.1371, and NOAA's four-digit codes before 2018).
_CODES_BY_TYPE = {
    "fishing": (30, 1001, 1002),
    "tug": (31, 32, 52, 1023, 1025),
    "military": (35, 1021),
    "sailing": (36,),
    "pleasure": (37, 1019),
    "high_speed": tuple(range(40, 50)),
    "service": (33, 34, 50, 51, 53, 54, 55, 58),
    "passenger": (*range(60, 70), 1012, 1013, 1014, 1015),
    "tanker": (*range(80, 90), 1017, 1024),
    "cargo": (*range(70, 80), 1003, 1004, 1016),
}
TYPE_NAMES = (*_CODES_BY_TYPE, "other")
_TYPES_BY_CODE = {code: name for name, codes in _CODES_BY_TYPE.items() for code in codes}
MAX_TYPE_CODE_DIGITS = 4

# Patterns for a description's words, in lower case and without accents. The first type that matches applies, so a
# vessel's purpose precedes its subject ("fishery patrol"), and a liquid precedes "carrier".
_DESCRIPTION_PATTERNS = (
    ("military", r"militar|\bnaval|\bnavy|war ?ship|frigate|destroyer|corvette|aircraft carrier|军|軍|군함"),
    ("service", r"patrol|fish\w* (protection|inspection)"),
    ("other", r"\bresearch|\bsurvey|\bseismic|\bdrill|\bplatform|fish farm|\bbuoy$"),
    (
        "fishing",
        r"fish|trawl|\bsein(e|er)s?\b|long ?line|gill ?net|jigger|troller|pole and line|pots and traps|fixed gear"
        r"|fisch|fisk|visser|peche|chalut|\bpes[cq]|渔|漁|捕捞|어선",
    ),
    (
        "tug",
        r"\btug|\btow(s|ing|boat|age)?\b|\bpush|anchor handl|\bahts\b"
        r"|schlepp|sleepb|remor|remolc|rimorch|拖|曳|예선|예인",
    ),
    ("sailing", r"\bsail|segel|voilier|velero|zeil|帆|범선"),
    ("pleasure", r"pleasure|yacht|recreation|leisure|cabin cruiser|sportboot|plaisance|recreo|diporto|游艇|娱乐|요트"),
    ("high_speed", r"\bhsc\b|high ?speed|hydrofoil|hovercraft|高速|고속"),
    (
        "service",
        r"\bpilot|rescue|\bsar\b|dredg|\bdiv(e|ing)\b|\btender|anti ?pollution|pollution control|oil (spill|recovery)"
        r"|\blaw\b|police|coast ?guard|medical|hospital|\bservice|lotse|bagger|\bdrag[au]|引航|疏浚|搜救|执法|도선",
    ),
    ("passenger", r"passenger|ferry|cruise|\b(ro ?)?pax\b|passag|pasaj|passegg|fahrgast|\bfahre|客|여객"),
    (
        "tanker",
        r"tank|\b(lng|lpg|leg|co2|vlcc|ulcc|vlgc|oil|crude|gas|chemicals?|products? carrier|bitumen|asphalt)\b|bunker"
        r"|petrol|citerne|cisterna|油|液化|化学品|タンカ|유조|탱커",
    ),
    (
        "cargo",
        r"cargo|container|bulk|carrier|reefer|\bro ?ro\b|roll on|freight|livestock|heavy (lift|load)|\bpctc\b"
        r"|fracht|vracht|\bcarg[au]|货|貨|集装箱|コンテナ|화물|컨테이너",
    ),
)
_NEGATED_WORD_PATTERN = re.compile(r"\b(non ?|not (a |an )?)\w+|非\w+")  # "non-fishing"
# Descriptions that give no type. GeoJSON and message feeds also have a key named `type`.
_NO_TYPE_PATTERN = re.compile(
    r"(not available|unavailable|unknown|unspecified|undefined|not (defined|specified|set)|default|no data|未知)\b.*"
    r"|feature|point|ais|(\w+ )*position( report)?|"
)


def classify_ship_type(declared_type: str) -> str | None:
    """Return the type name for a type code or a free-text description, or None if it says that the type is unknown."""
    if declared_type.isdecimal():
        is_code = len(declared_type) <= MAX_TYPE_CODE_DIGITS
        return _TYPES_BY_CODE.get(int(declared_type), "other") if is_code else "other"
    description = " ".join(split_words(declared_type))
    if _NO_TYPE_PATTERN.fullmatch(description):
        return None
    description = _NEGATED_WORD_PATTERN.sub("", description)
    return next((name for name, pattern in _DESCRIPTION_PATTERNS if re.search(pattern, description)), "other")


def match_vessel_types(vessels: pa.Table, types: Sequence[str | int]) -> list[bool]:
    """Whether each row of `vessels` has one of `types`, which are names or codes."""
    return [row["type"] in types or row["type_code"] in types for row in vessels.to_pylist()]
