"""The files that make up one GIS dataset, such as a shapefile with its attributes and its coordinate system."""

import hashlib
from pathlib import Path

_SIDECAR_SUFFIXES = {
    ".shp": (".shx", ".dbf", ".prj", ".cpg"),
    ".tab": (".dat", ".map", ".id"),
    ".mif": (".mid",),
    ".csv": (".csvt", ".prj"),
    ".gml": (".xsd",),
    ".gpkg": (".gpkg-wal",),  # holds the saved edits while a GIS has the file open
}


def list_dataset_files(path: Path) -> list[Path]:
    """Return `path` and its sidecar files or, for a directory, the files in it. Empty if `path` does not exist."""
    if path.is_dir():
        return sorted(file for file in path.iterdir() if file.is_file())
    suffixes = _SIDECAR_SUFFIXES.get(path.suffix.lower(), ())
    sidecars = [path.with_suffix(suffix.upper() if path.suffix.isupper() else suffix) for suffix in suffixes]
    return [file for file in (path, *sidecars) if file.is_file()] if path.is_file() else []


def hash_dataset(location: str | None) -> str | None:
    """Return the SHA-256 of the dataset's concatenated files, or None if there is no such dataset."""
    if not location or not (files := list_dataset_files(Path(location))):
        return None
    digest = hashlib.sha256()
    for file in files:
        digest.update(file.read_bytes())
    return digest.hexdigest()
