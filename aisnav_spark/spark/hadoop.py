"""The driver's access to files at any URL, through Hadoop and with Spark's credentials."""

import io
import re
from functools import cached_property
from pathlib import Path
from typing import Any, cast

import pyarrow as pa
from py4j.protocol import Py4JJavaError
from pyspark.errors import PySparkException
from pyspark.sql import SparkSession

from aisnav_spark.core.file_entry import FileEntry
from aisnav_spark.spark.arrow_storage import LOCAL_STORAGE, ArrowStorage, translate_s3a_settings

JAVA_ERRORS = (Py4JJavaError, PySparkException)
_FILE_STATUS = re.compile(r"path=(.*?); isDirectory=false; length=(\d+);.*?modification_time=(\d+);", re.DOTALL)


class HadoopFileSystem:
    def __init__(self, spark: SparkSession) -> None:
        self.spark = spark
        self._jvm = cast(Any, spark._jvm)
        self.path = self._jvm.org.apache.hadoop.fs.Path
        self._conf = spark._jsparkSession.sessionState().newHadoopConf()

    def get_file_system(self, url: str) -> Any:
        return self.path(url).getFileSystem(self._conf)

    def find_arrow_storage(self, url: str) -> ArrowStorage | None:
        """Return the storage through which Arrow opens `url`, or None if only Hadoop can open it faithfully."""
        if url.startswith("file:"):
            return LOCAL_STORAGE
        return self._s3_storage if url.startswith("s3a://") else None

    @cached_property
    def _s3_storage(self) -> ArrowStorage | None:
        defaults = self._jvm.org.apache.hadoop.conf.Configuration(False)
        defaults.addResource("core-default.xml")
        keys = self._conf.getValByRegex(r"^(fs\.s3a\.|hadoop\.security\.credential\.provider\.path)").keySet()
        changed_keys = (key for key in keys if self._conf.getRaw(key) != defaults.getRaw(key))
        return translate_s3a_settings({key: self._conf.get(key) for key in changed_keys})

    def has_path(self, url: str) -> bool:
        return self.get_file_system(url).exists(self.path(url))

    def list_directory(self, directory_url: str) -> list[FileEntry]:
        statuses = (
            self.get_file_system(directory_url).listStatus(self.path(directory_url))
            if self.has_path(directory_url)
            else ()
        )
        return [
            FileEntry(
                name=status.getPath().getName(),
                size_bytes=status.getLen(),
                modified_s=status.getModificationTime() / 1000,
            )
            for status in statuses
        ]

    def list_files_recursively(self, directory_url: str) -> list[FileEntry]:
        """The listing crosses py4j as one string, since calls are slow."""
        if not self.has_path(directory_url):
            return []
        file_system = self.get_file_system(directory_url)
        directory = file_system.makeQualified(self.path(directory_url))
        statuses = self._jvm.org.apache.hadoop.util.functional.RemoteIterators.toList(
            file_system.listFiles(directory, True)
        )
        prefix = f"{directory.toString()}/"
        return [
            FileEntry(name=url.removeprefix(prefix), size_bytes=int(size_bytes), modified_s=int(modified_ms) / 1000)
            for url, size_bytes, modified_ms in _FILE_STATUS.findall(statuses.toString())
        ]

    def clear_delta_cache(self) -> None:
        """Make delta-spark read the logs again. It assumes that they only grow."""
        self._jvm.org.apache.spark.sql.delta.DeltaLog.clearCache()

    def get_delta_version(self, table_url: str) -> int | None:
        """Return a table's latest version. The log's listing crosses py4j as one string, since calls are slow."""
        log_url = f"{table_url}/_delta_log"
        if not self.has_path(log_url):
            return None
        statuses = self._jvm.org.apache.commons.lang3.ArrayUtils.toString(
            self.get_file_system(log_url).listStatus(self.path(log_url))
        )
        return max(map(int, re.findall(r"/_delta_log/(\d{20})\.json;", statuses)), default=None)

    def open_file(self, url: str) -> pa.NativeFile:
        file_system = self.get_file_system(url)
        path = self.path(url)
        return pa.PythonFile(_JavaInputStream(file_system.open(path), file_system.getFileStatus(path).getLen()), "r")

    def write_file(self, url: str, content: bytes, overwrite: bool = True) -> None:
        """Without `overwrite`, exactly one of several writers succeeds, also on S3."""
        builder = self.get_file_system(url).createFile(self.path(url)).recursive().overwrite(overwrite)
        stream = builder.opt("fs.option.create.conditional.overwrite", str(not overwrite).lower()).build()
        stream.write(content)
        stream.close()

    def upload_file(self, file: Path, url: str) -> None:
        self.get_file_system(url).copyFromLocalFile(False, True, self.path(f"file:{file}"), self.path(url))

    def rename_file(self, url: str, new_url: str) -> None:
        if not self.get_file_system(url).rename(self.path(url), self.path(new_url)):
            raise OSError(f"Cannot rename {url} to {new_url}")

    def remove_path(self, url: str) -> None:
        self.get_file_system(url).delete(self.path(url), True)


def extract_java_cause(error: Exception) -> str:
    """The innermost message of a JVM failure, on one line."""
    trace = (isinstance(error, PySparkException) and getattr(error, "_stackTrace", None)) or str(error)
    causes = re.findall(r"(?:Exception|Error): ([^\n]+)", trace)
    return (causes[-1] if causes else trace.strip().splitlines()[0]).strip().rstrip(".")[:200]


class _JavaInputStream(io.RawIOBase):
    def __init__(self, stream: Any, size_bytes: int) -> None:
        self._stream = stream
        self._size_bytes = size_bytes

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def read(self, size: int = -1) -> bytes:
        return bytes(self._stream.readNBytes(size if size >= 0 else self._size_bytes))

    def seek(self, offset: int, whence: int = 0) -> int:
        self._stream.seek(offset + (0, self.tell(), self._size_bytes)[whence])
        return self.tell()

    def tell(self) -> int:
        return self._stream.getPos()

    def close(self) -> None:
        if not self.closed:
            self._stream.close()
        super().close()
