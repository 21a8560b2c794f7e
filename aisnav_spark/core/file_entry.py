"""An entry of a directory listing, on any file system."""

from dataclasses import dataclass


@dataclass(frozen=True)
class FileEntry:
    name: str  # the path relative to the listed directory
    size_bytes: int
    modified_s: float
