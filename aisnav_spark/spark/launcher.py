"""A quiet local Spark, on loopback and sized to the machine or its container."""

import atexit
import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from enum import IntEnum, auto
from functools import cache
from importlib.metadata import version
from pathlib import Path
from urllib.parse import unquote, urlsplit

import pyspark
from platformdirs import user_cache_path, user_log_path
from pyspark import SparkConf, SparkContext
from pyspark.errors import PySparkRuntimeError
from pyspark.find_spark_home import _find_spark_home
from pyspark.java_gateway import launch_gateway

from aisnav_spark.core.errors import UserError
from aisnav_spark.core.ids import hash_content
from aisnav_spark.spark import worker_daemon
from aisnav_spark.spark.class_archive import ClassArchive
from aisnav_spark.spark.resources import RESOURCE_LOG_OPTION, ResourceLimits

_UNUSED_JARS = (
    "io.unitycatalog:unitycatalog-client",
    "io.unitycatalog:unitycatalog-hadoop",
    "io.delta:delta-kernel-unitycatalog",
    "io.delta:delta-kernel-defaults",
)
_RETAINED_LOG_COUNT = 20
_MIN_JAVA_VERSION = 25
_INSTALL_JAVA = (
    "Install it with `sudo apt install openjdk-25-jre-headless` (Debian, Ubuntu, WSL) or "
    "`brew install --cask temurin@25` (macOS), or point JAVA_HOME at it."
)
_IVY_HINT = (
    " The first run that needs Delta's jars fetches them from Maven Central. "
    "Behind a mirror, set spark.jars.ivySettings in $SPARK_CONF_DIR/spark-defaults.conf."
)

_JAVA_OPTIONS = "-XX:+UseParallelGC -XX:ReservedCodeCacheSize=256m -Darrow.enable_unsafe_memory_access=true"
# Python workers keep what one batch frees for the next, since fresh pages are slow, above all on virtual machines.
_MEMORY_REUSE_VARIABLES = {
    "MALLOC_TRIM_THRESHOLD_": "1000000000",
    "MALLOC_MMAP_THRESHOLD_": "1000000000",
    "MIMALLOC_PURGE_DELAY": "10000",
}

_C1_ONLY_OPTION = " -XX:TieredStopAtLevel=1"
_QUICK_PLANNING_SETTINGS = {
    "spark.sql.maxPlanStringLength": "0",
    "spark.sql.adaptive.enabled": "false",
    "spark.sql.constraintPropagation.enabled": "false",
    "spark.sql.codegen.wholeStage": "false",
    "spark.shuffle.compress": "false",  # the largest shuffles are of blocks, which are compressed already
}
_INTERPRETER_SETTINGS = {"spark.sql.codegen.factoryMode": "NO_CODEGEN"}
_DELTA_SETTINGS = {
    "spark.sql.extensions": "io.delta.sql.DeltaSparkSessionExtension",
    "spark.sql.catalog.spark_catalog": "org.apache.spark.sql.delta.catalog.DeltaCatalog",
    "spark.databricks.delta.snapshotPartitions": "1",
}
_IVY_SETTINGS = {
    "spark.jars.excludes": ",".join(_UNUSED_JARS),
    "spark.jars.ivySettings": str(Path(__file__).parents[1] / "data" / "ivysettings.xml"),
}
_CLASS_PATH = "spark.driver.extraClassPath"
_PACKAGES = "spark.jars.packages"


class JobSize(IntEnum):
    """How much optimisation pays off before a job ends."""

    SMALL = auto()  # none: expressions are interpreted
    MEDIUM = auto()  # expressions are compiled
    LARGE = auto()  # queries are also compiled whole, and replanned as they run


@dataclass(frozen=True)
class LaunchOptions:
    size: JobSize = JobSize.LARGE
    use_quick_jit: bool = False  # whether to run without Java's optimising compiler
    with_delta: bool = True
    with_s3: bool = False  # only with Delta
    worker_modules: Sequence[str] = ()  # imported once, before the Python workers are forked


def get_maven_packages(with_s3: bool) -> str:
    """The Maven coordinates that match the installed Spark. S3's SDK is 690 MB, so only its users fetch it."""
    spark_release = ".".join(version("pyspark").split(".")[:2])
    delta = f"io.delta:delta-spark_{spark_release}_2.13:{version('delta-spark')}"
    if not with_s3:
        return delta
    client = next(Path(pyspark.__file__).parent.glob("jars/hadoop-client-api-*.jar"))
    return f"{delta},org.apache.hadoop:hadoop-aws:{client.stem.rpartition('-')[2]}"


def _build_local_settings(options: LaunchOptions, limits: ResourceLimits) -> dict[str, str]:
    core_count = limits.core_count
    java = _JAVA_OPTIONS + " -XX:+UseTransparentHugePages" * (sys.platform == "linux")
    return {
        **(_QUICK_PLANNING_SETTINGS if options.size < JobSize.LARGE else {}),
        **(_INTERPRETER_SETTINGS if options.size == JobSize.SMALL else {}),
        **(_DELTA_SETTINGS if options.with_delta else {}),
        **{f"spark.executorEnv.{name}": value for name, value in _MEMORY_REUSE_VARIABLES.items()},
        "spark.master": f"local[{core_count}]",
        "spark.app.name": "aisnav",
        "spark.driver.host": "127.0.0.1",
        "spark.driver.bindAddress": "127.0.0.1",
        "spark.driver.memory": f"{limits.heap_mb}m",
        "spark.driver.extraJavaOptions": java + _C1_ONLY_OPTION * options.use_quick_jit,
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
        # Spark keeps these for its UI even when that is off, and a live job makes them without end.
        **dict.fromkeys(("spark.ui.retainedJobs", "spark.ui.retainedStages", "spark.sql.ui.retainedExecutions"), "50"),
        "spark.python.daemon.module": worker_daemon.__name__,
        f"spark.executorEnv.{worker_daemon.PRELOADED_MODULES_VARIABLE}": " ".join(options.worker_modules),
        "spark.sql.artifact.isolation.enabled": "false",  # or each cloned session starts its own Python workers
        "spark.sql.shuffle.partitions": str(core_count if options.size < JobSize.LARGE else 16 * core_count),
        "spark.sql.sources.parallelPartitionDiscovery.threshold": "100000",  # the driver lists local files faster
        # Hadoop opens bz2 files and those of `watch`. Its checksummed file system fails on a name with a colon.
        "spark.hadoop.fs.file.impl": "org.apache.hadoop.fs.RawLocalFileSystem",
        # Buffering an upload on disk requires the checksummed file system, so uploads are buffered on the heap.
        "spark.hadoop.fs.s3a.fast.upload.buffer": "array",
        "spark.hadoop.fs.s3a.multipart.size": "16M",
        "spark.hadoop.fs.azure.data.blocks.buffer": "array",
    }


def _read_user_setting_keys() -> set[str]:
    defaults = Path(os.environ.get("SPARK_CONF_DIR", os.devnull), "spark-defaults.conf")
    return set(re.findall(r"^\s*(spark\.[\w.]+)", defaults.read_text(), re.MULTILINE)) if defaults.is_file() else set()


def _locate_java() -> str | None:
    home = os.environ.get("JAVA_HOME")
    return shutil.which(Path(home, "bin", "java") if home else "java")


@cache
def _describe_java(java: str | None) -> str:
    """Return what the JVM prints about its version and its resources, or "" if `java` is None."""
    if not java:
        return ""
    result = subprocess.run([java, RESOURCE_LOG_OPTION, "-version"], capture_output=True, text=True, check=False)
    return result.stdout + result.stderr


def find_java() -> Path:
    """Return the executable that Spark will run. Raises `UserError` if it is missing or too old."""
    java = _locate_java()
    match = re.search(r'version "(\d+)', _describe_java(java))
    if not java or not match or int(match[1]) < _MIN_JAVA_VERSION:
        raise UserError(f"aisnav needs Java {_MIN_JAVA_VERSION} or later. {_INSTALL_JAVA}")
    return Path(java).resolve()


def read_resource_limits() -> ResourceLimits:
    """Return this process's limits, from the JVM's container support. Call `find_java` first, to check the JVM."""
    return ResourceLimits.from_java_log(_describe_java(_locate_java()))


def get_log_directory() -> Path:
    return user_log_path("aisnav", ensure_exists=True)


def _create_log_path() -> Path:
    for old_log in sorted(get_log_directory().glob("spark-*.log"))[:-_RETAINED_LOG_COUNT]:
        old_log.unlink(missing_ok=True)
    return get_log_directory() / f"spark-{time.strftime('%Y%m%d-%H%M%S')}-{os.getpid()}.log"


def _get_jar_list_path(packages: str) -> Path:
    return user_cache_path("aisnav") / f"jars-{hash_content(packages, *_UNUSED_JARS)}.txt"


def _read_resolved_jars(packages: str) -> list[Path]:
    """Return the jars that Ivy resolved `packages` to at an earlier start, or none if any of them is missing."""
    with suppress(OSError):
        jars = [Path(line) for line in _get_jar_list_path(packages).read_text().splitlines()]
        if all(jar.is_file() for jar in jars):
            return jars
    return []


def _write_resolved_jars(packages: str, context: SparkContext) -> None:
    urls = context.getConf().get("spark.jars", "").split(",")
    path = _get_jar_list_path(packages)
    temporary_path = path.with_suffix(f".{os.getpid()}.tmp")
    with suppress(OSError):  # a read-only cache only costs speed
        path.parent.mkdir(parents=True, exist_ok=True)
        temporary_path.write_text("\n".join(unquote(urlsplit(url).path) for url in urls))
        temporary_path.replace(path)


def _enable_class_sharing(settings: dict[str, str], java: Path, extra_jars: Sequence[Path], class_list: Path) -> None:
    """Add the class path and the archive to `settings`, and update the archive when Python exits."""
    spark_jar_directory = Path(os.environ["SPARK_HOME"], "jars").resolve()
    # An archive's class path must be a prefix of the JVM's, and cannot hold Spark's configuration directory.
    settings[_CLASS_PATH] = os.pathsep.join(map(str, [spark_jar_directory / "*", *extra_jars]))
    archive = ClassArchive.from_jvm(
        java_command=[str(java), f"-Xmx{settings['spark.driver.memory']}", "-cp", settings[_CLASS_PATH]],
        jars=[*sorted(spark_jar_directory.glob("*.jar")), *extra_jars],
        directory=user_cache_path("aisnav") / "classes",
    )
    settings["spark.driver.extraJavaOptions"] += f" {archive.build_java_options(class_list)}"
    atexit.register(archive.update_in_background, class_list)


def start_local_spark(java: Path, options: LaunchOptions) -> SparkContext:
    user_keys = _read_user_setting_keys()
    if not user_keys.isdisjoint(_DELTA_SETTINGS):  # the user's values may name Delta's classes
        options = replace(options, with_delta=True)
    private_directory = Path(tempfile.mkdtemp(prefix="aisnav-", dir="/tmp"))  # short enough for a socket's path
    atexit.register(shutil.rmtree, private_directory, ignore_errors=True)
    settings = _build_local_settings(options, read_resource_limits()) | {
        # Linux's TCP can deadlock when Java and a Python worker both send faster than the other reads.
        "spark.python.unix.domain.socket.enabled": "true",
        "spark.python.unix.domain.socket.dir": str(private_directory),
    }
    os.environ["SPARK_LOCAL_IP"] = "127.0.0.1"
    os.environ["PYSPARK_PYTHON"] = sys.executable
    os.environ["SPARK_HOME"] = _find_spark_home()  # or spark-submit starts another Python to find it
    # Only Ivy's jars reach the executors of another master, and combine with the user's own.
    can_cache_jars = user_keys.isdisjoint({"spark.master", "spark.jars", "spark.jars.excludes", _PACKAGES, _CLASS_PATH})
    packages = get_maven_packages(options.with_s3)
    extra_jars = _read_resolved_jars(packages) if options.with_delta and can_cache_jars else []
    needs_ivy = options.with_delta and not extra_jars
    if needs_ivy or _PACKAGES in user_keys:
        settings |= _IVY_SETTINGS
    if needs_ivy:
        settings[_PACKAGES] = packages
    else:
        _enable_class_sharing(settings, java, extra_jars, class_list=private_directory / "classes.txt")
    conf = SparkConf(loadDefaults=False).setAll(
        [(key, value) for key, value in settings.items() if key not in user_keys]
    )
    log = _create_log_path()
    with log.open("wb") as log_stream:
        try:
            gateway = launch_gateway(conf, {"stdout": log_stream, "stderr": log_stream})
        except PySparkRuntimeError as error:
            raise UserError(f"Spark did not start; see {log}.{_IVY_HINT * needs_ivy}") from error
    context = SparkContext(gateway=gateway)
    if needs_ivy and can_cache_jars:
        _write_resolved_jars(packages, context)
    return context
