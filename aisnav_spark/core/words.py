"""Normalisation of names and descriptions, so that case, accents and punctuation do not affect a comparison."""

import re
import unicodedata

_CAMEL_CASE_BOUNDARY_PATTERN = re.compile(r"(?<=[a-z])(?=[A-Z])")
_ACCENT_PATTERN = re.compile("[\u0300-\u036f]")  # the combining marks of Latin, Greek and Cyrillic
_WORD_PATTERN = re.compile(r"[^\W_]+")


def split_words(text: str) -> list[str]:
    """Return the words of `text` in any script, in lower case and without accents. camelCase is two words."""
    unaccented_text = _ACCENT_PATTERN.sub("", unicodedata.normalize("NFKD", text))
    spaced_text = _CAMEL_CASE_BOUNDARY_PATTERN.sub(" ", unicodedata.normalize("NFC", unaccented_text))
    return _WORD_PATTERN.findall(spaced_text.casefold())
