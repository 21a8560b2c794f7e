"""Class-data sharing: an archive of parsed and verified classes, which the JVM maps in place of reading jars.

Every JVM lists the classes that it loads. If the archive has far fewer, a detached process builds a new one after the
command has exited. So the archive of a failed or short command is replaced after the first longer one.
"""

import os
import subprocess
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from aisnav_spark.core.ids import hash_content
from aisnav_spark.core.interrupts import is_interrupted

_RETAINED_ARCHIVE_COUNT = 3  # one for each class path: Spark alone, with Delta, and with S3. Each takes about 200 MB.
_MIN_GROWTH_FACTOR = 1.03  # a shorter class list does not justify another build
_BUILD_TIMEOUT_S = 600  # an older temporary file belongs to a build that failed or was killed
# Arguments: the class list, the temporary file, the archive, and then the command that writes the temporary file.
_BUILD_SCRIPT = """
list=$1 temporary=$2 archive=$3
shift 3
nice "$@" && mv -f "$temporary" "$archive" && rm "$list"
rm -f "$temporary"
"""


@dataclass(frozen=True)
class ClassArchive:
    java_command: Sequence[str]  # the executable, and the options that an archive depends on
    directory: Path
    key: str

    @classmethod
    def from_jvm(cls, java_command: Sequence[str], jars: Sequence[Path], directory: Path) -> ClassArchive:
        """The JVM rejects an archive after it or a jar has been modified, so their times are part of the key."""
        files = [Path(java_command[0]), *jars]
        key = hash_content(*java_command, *(file.stat().st_mtime_ns for file in files))
        return cls(java_command=java_command, directory=directory, key=key)

    def find_file(self) -> Path | None:
        """Return the archive with the most classes. Its name is `<key>-<length of its class list>.jsa`."""
        return max(self.directory.glob(f"{self.key}-*.jsa"), key=_parse_line_count, default=None)

    def build_java_options(self, class_list: Path) -> str:
        """Return the options that use the archive, unless it is invalid, and that write `class_list`."""
        options = [f"-XX:DumpLoadedClassList={class_list}"]
        if file := self.find_file():
            with suppress(OSError):
                os.utime(file)  # `_remove_outdated_files` keeps the most recently used
            options += [f"-XX:SharedArchiveFile={file}", "-XX:+VerifySharedSpaces"]
        return " ".join(f'"{option}"' for option in options)  # Spark splits them at unquoted spaces

    def update_in_background(self, class_list: Path) -> subprocess.Popen[bytes] | None:
        """Start a build if `class_list` is much longer than the archive's, and return its process."""
        if is_interrupted():  # Ctrl-C leaves no process running
            return None
        with suppress(OSError):  # a read-only or full cache only costs speed
            lines = class_list.read_bytes().splitlines(keepends=True)[:-1]  # the JVM may be writing the last one
            file = self.find_file()
            self.directory.mkdir(parents=True, exist_ok=True)
            self._remove_outdated_files(current_file=file)
            if len(lines) > _MIN_GROWTH_FACTOR * (_parse_line_count(file) if file else 0):
                return self._start_build(lines)
        return None

    def _start_build(self, lines: Sequence[bytes]) -> subprocess.Popen[bytes]:
        """Raise `FileExistsError` if another build is running. After a failure, that lasts for `_BUILD_TIMEOUT_S`."""
        list_file = self.directory / f"{self.key}.list.tmp"
        with list_file.open("xb") as stream:
            stream.writelines(lines)
        temporary_file = self.directory / f"{self.key}.{os.getpid()}.tmp"
        archive_file = self.directory / f"{self.key}-{len(lines)}.jsa"
        dump_options = [
            "-Xshare:dump",
            f"-XX:SharedClassListFile={list_file}",
            f"-XX:SharedArchiveFile={temporary_file}",
        ]
        return subprocess.Popen(
            [
                "sh",
                "-c",
                _BUILD_SCRIPT,
                "sh",
                list_file,
                temporary_file,
                archive_file,
                *self.java_command,
                *dump_options,
            ],
            cwd=self.directory,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )

    def _remove_outdated_files(self, current_file: Path | None) -> None:
        for file in self.directory.glob("*.tmp"):
            if time.time() - file.stat().st_mtime > _BUILD_TIMEOUT_S:
                file.unlink()
        for file in self.directory.glob(f"{self.key}-*.jsa"):
            if current_file and _parse_line_count(file) < _parse_line_count(current_file):
                file.unlink()
        archives = sorted(self.directory.glob("*.jsa"), key=lambda file: file.stat().st_mtime)
        for file in archives[:-_RETAINED_ARCHIVE_COUNT]:
            file.unlink()


def _parse_line_count(archive_file: Path) -> int:
    return int(archive_file.stem.rpartition("-")[2])
