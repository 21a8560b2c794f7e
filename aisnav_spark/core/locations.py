"""Paths and URLs, as users give them."""

import re
from pathlib import Path
from urllib.parse import unquote, urlsplit

from aisnav_spark.core.errors import UserError

_URL_PREFIX = re.compile(r"[a-z][a-z0-9+]*://|(file|dbfs|hdfs):/")
_USER_AND_PASSWORD = re.compile(r"[^/]*//[^/@]*:(?!\d+/)[^@]*@")  # the look-ahead excludes a port number
_CREDENTIAL_PARAMETER = re.compile(r"sig|token|key|credential", re.IGNORECASE)


def to_local_path(location: str | Path) -> Path | None:
    """Return the absolute path, or None for a remote URL. Raises `UserError` if a URL holds a credential."""
    text = str(location)
    if not _URL_PREFIX.match(text):
        return Path(text).expanduser().resolve()
    url = urlsplit(text)
    if _USER_AND_PASSWORD.match(text) or _CREDENTIAL_PARAMETER.search(url.query):
        raise UserError("A URL holds a credential. Put it in Spark's settings, and leave it out of the URL.")
    return Path(unquote(url.path)).resolve() if url.scheme == "file" else None


def to_hadoop_url(location: str | Path) -> str:
    """A bare path always refers to the driver's file system, whatever the cluster's default file system is."""
    path = to_local_path(location)
    return f"file:{path}" if path else str(location).rstrip("/")
