import json

from aisnav_spark.ingest.sources.delta_log import find_new_files


def build_commit(added=(), removed=(), is_data_change=True):
    """A path's first letter is its partition."""
    actions = [
        {action_name: {"path": path, "dataChange": is_data_change, "partitionValues": {"p": path[0]}}}
        for action_name, paths in {"add": added, "remove": removed}.items()
        for path in paths
    ]
    return "\n".join(map(json.dumps, actions)).encode()


def test_a_compacted_file_is_new_only_if_its_partition_had_a_new_file():
    append = build_commit(added=["a2"])
    compaction = build_commit(added=["a3", "b3"], removed=["a1", "a2", "b1", "b2"], is_data_change=False)
    assert find_new_files([append, compaction]) == {"a3"}


def test_a_new_deletion_vector_does_not_change_the_new_files():
    append = build_commit(added=["a2"])
    deletion = build_commit(added=["a1", "a2"], removed=["a1", "a2"])
    assert find_new_files([append, deletion]) == {"a2"}
