"""The life cycle of the class archive, with a shell script in place of `java`."""

import os

import pytest

from aisnav_spark.spark.class_archive import ClassArchive

FAKE_JAVA = """#!/bin/sh
for option; do :; done
echo classes > "${option#*=}"
exit $FAKE_EXIT_STATUS
"""


@pytest.fixture
def create_archive(tmp_path):
    java = tmp_path / "java"
    java.write_text(FAKE_JAVA)
    java.chmod(0o755)
    (tmp_path / "a.jar").touch()
    return lambda *options: ClassArchive.from_jvm([str(java), *options], [tmp_path / "a.jar"], tmp_path / "cache")


def update_archive(archive, line_count):
    """Return whether a build ran."""
    class_list = archive.directory.parent / "classes.txt"
    class_list.write_text("java/lang/Object\n" * line_count + "java/la")
    process = archive.update_in_background(class_list)
    return process is not None and process.wait() == 0


def test_only_a_much_longer_class_list_replaces_the_archive(create_archive):
    archive = create_archive()
    assert [update_archive(archive, count) for count in (1000, 1005, 2000, 1000)] == [True, False, True, False]
    assert [file.name for file in archive.directory.iterdir()] == [f"{archive.key}-2000.jsa"]
    assert f"SharedArchiveFile={archive.find_file()}" in archive.build_java_options("classes.txt")


def test_a_failed_build_leaves_no_archive_and_is_retried_after_the_timeout(create_archive, monkeypatch):
    archive = create_archive()
    monkeypatch.setenv("FAKE_EXIT_STATUS", "1")
    update_archive(archive, 100)
    monkeypatch.delenv("FAKE_EXIT_STATUS")
    assert not update_archive(archive, 100)
    assert "SharedArchiveFile" not in archive.build_java_options("classes.txt")
    (list_file,) = archive.directory.iterdir()
    os.utime(list_file, (0, 0))
    assert update_archive(archive, 100)


def test_a_modified_jar_has_another_archive(create_archive, tmp_path):
    update_archive(create_archive(), 100)
    os.utime(tmp_path / "a.jar", (0, 0))
    assert create_archive().find_file() is None


def test_the_least_recently_used_archives_are_removed(create_archive):
    archives = [create_archive(f"-Xmx{size_gb}g") for size_gb in range(1, 5)]
    for index, archive in enumerate(archives):
        update_archive(archive, 100)
        os.utime(archive.find_file(), (index, index))
    update_archive(archives[-1], 100)
    assert [bool(archive.find_file()) for archive in archives] == [False, True, True, True]


def test_an_unwritable_cache_is_ignored(create_archive):
    archive = create_archive()
    archive.directory.touch()
    assert not update_archive(archive, 100)
    assert archive.find_file() is None
