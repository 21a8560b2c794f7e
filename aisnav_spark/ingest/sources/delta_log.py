"""Finding the data files that hold the rows which a Delta table has gained since a version."""

from collections.abc import Iterable
from typing import Any
from urllib.parse import unquote

import orjson

type _FileAction = dict[str, Any]  # the body of an `add` or `remove` action in Delta's log


def find_new_files(commits: Iterable[bytes]) -> set[str]:
    """Return the paths of the latest version's data files that may hold rows added by `commits`.

    A file is new if a commit adds it with `dataChange`, or if a compaction writes it in a partition from which it
    removes a new file. Tracking rows through compaction avoids the files that a vacuum may have deleted.

    Args:
        commits: The JSON log entries after the version that was last loaded, in order.
    """
    new_paths: set[str] = set()
    for commit in commits:
        actions = [orjson.loads(line) for line in commit.splitlines() if line.strip()]
        additions = [action["add"] for action in actions if action.get("add")]
        removals = {unquote(action["remove"]["path"]): action["remove"] for action in actions if action.get("remove")}
        compacted_partitions = {_get_partition(removal) for path, removal in removals.items() if path in new_paths}
        for addition in additions:
            path = unquote(addition["path"])
            if path in removals:  # removed and added in one commit: only its deletion vector changed
                del removals[path]
                continue
            # A removal that records no partition (None) may belong to any.
            has_compacted_rows = bool(compacted_partitions & {_get_partition(addition), None})
            if addition["dataChange"] or has_compacted_rows:
                new_paths.add(path)
        new_paths -= removals.keys()
    return new_paths


def _get_partition(action: _FileAction) -> frozenset[tuple[str, str]] | None:
    values = action.get("partitionValues")
    return None if values is None else frozenset(values.items())
