"""Parsing of navigational statuses, from AIS codes or from the descriptions that exports use."""

import re
from collections.abc import Mapping

import numpy as np
import pyarrow as pa

from aisnav_spark.core.words import split_words
from aisnav_spark.ingest.inference.cells import map_distinct_values, parse_numbers

_CODE_PATTERN = re.compile(r"\s*\+?0*([0-9]{1,2})(?:[.,][0-9]*)?\s*(?:$|[-:=( ]+[^\W\d])")  # "5.0" or "5 - Moored"
# (AIS code, pattern) for a description in lower case, without accents or spaces. The first that matches applies, so a
# specific status precedes "under way", which its description may contain.
_DESCRIPTION_PATTERNS = (
    (2, "notundercommand|^nuc$|manovrierunfahig|nonmaitre|singobierno|失控|運転不自由|조종불능"),
    (None, "^(not|non|no[a-z]*data|unmoor)"),
    (4, "constrain|draught|draft|tiefgang|tirantdeau|calado|吃水|喫水|흘수"),
    (3, "restrict|limitedman|manovrierbehindert|restreinte|restringida|受限|操縦性能制限|조종제한"),
    (1, "anchor|anker|ankar|mouillage|fondead|fundead|ancora|锚|錨|묘박|투묘"),
    (5, "moor|berth|docked|festgemacht|amarr|atracad|ormegg|gemeerd|fortøy|靠泊|系泊|係留|계류"),
    (6, "aground|grounded|aufgrund|echoue|varad|encallad|搁浅|座礁|乗り?揚|좌초"),
    (7, "fish|fisch|peche|pesca|捕捞|捕鱼|漁ろう|漁労|어로"),
    (8, "sailing|undersail|bysail|usingsail|segel|voile|avela|帆|범주"),
    (9, "hsc|highspeed"),
    (10, "wig|winginground"),
    (11, "towingastern"),
    (12, "pushingahead|towingalongside"),
    (14, "sart|epirb"),
    (0, "engine|underway|infahrt|enroute|navegando|ennavegacion|navigazione|在航|航行中|機走|항해중"),
)


def parse_navigational_statuses(columns: Mapping[str, pa.Array], row_count: int) -> np.ndarray:
    """Return each row's AIS code, or NaN. `columns` are keyed by field."""
    if "status" not in columns:
        return np.full(row_count, np.nan)
    return parse_numbers(map_distinct_values(columns["status"], _parse_navigational_status, pa.float64()))


def _parse_navigational_status(text: str) -> int | None:
    if match := _CODE_PATTERN.match(text):
        return int(match[1])
    description = "".join(split_words(text))
    return next((code for code, pattern in _DESCRIPTION_PATTERNS if re.search(pattern, description)), None)
