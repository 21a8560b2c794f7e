"""The error that a user can correct, and one-line summaries of others."""

import re
import traceback

_MAX_SUMMARY_CHARS = 300
_SPARK_MODULES = ("py4j.", "pyspark.")
# The line of a Java or Python stack trace that names an exception, with any package and any frames left out.
_EXCEPTION_LINE = re.compile(
    r"^(?:Caused by: |: |  )?(?:[\w$]+\.)*([A-Z][\w$]*(?:Exception|Error)|Arrow[A-Z]\w+|Exception)(: .*\S)?\s*$",
    re.MULTILINE,
)
_WRAPPER_NAMES = ("PythonException", "Py4JJavaError")
# As the operating system, HDFS and MinIO word it.
_DISK_FULL = re.compile(
    r"No space left on device|Disk quota exceeded|DiskSpace quota of \S+ is exceeded|minimum free drive threshold"
)
_SPARK_SCRATCH_WRITER = re.compile(r"org\.apache\.spark\.(?:storage|shuffle|util\.collection)\.")


class UserError(Exception):
    """Bad input or settings. The message names the cause and the remedy, and the lake is unchanged."""


def format_error_chain(error: BaseException) -> str:
    """Return the messages of `error` and its causes, with the stack traces that they carry from the JVM or a worker."""
    cause = format_error_chain(error.__cause__) if error.__cause__ else ""
    return "\n".join(
        ["".join(traceback.format_exception_only(error)), getattr(error, "_stackTrace", None) or "", cause]
    )


def find_innermost_cause(trace: str) -> str | None:
    """Return the last exception in a Java or Python stack trace, as its class name and message."""
    causes = [name + message for name, message in _EXCEPTION_LINE.findall(trace) if name not in _WRAPPER_NAMES]
    return causes[-1] if causes else None


def summarise_error(error: BaseException) -> str:
    """Return one line. For a failure in the JVM or in a worker, that is its innermost cause."""
    is_from_spark = type(error).__module__.startswith(_SPARK_MODULES)
    if is_from_spark and (cause := find_innermost_cause(format_error_chain(error))):
        return cause[:_MAX_SUMMARY_CHARS]
    first_line = "".join(str(error).strip().splitlines()[:1])
    return f"{type(error).__name__}: {first_line[:_MAX_SUMMARY_CHARS]}"


def explain_full_disk(error: BaseException, lake_location: str) -> UserError | None:
    """Return an error that names the full location and the remedy, if `error` was caused by a lack of space."""
    trace = format_error_chain(error)
    is_explained = isinstance(error, UserError) and str(error).startswith("Cannot write")
    if is_explained or not (match := _DISK_FULL.search(trace)):
        return None
    filename = str(error.filename) if isinstance(error, OSError) and error.filename else lake_location
    if _SPARK_SCRATCH_WRITER.search(trace):
        location = "Spark's scratch directory"
        remedy = "Free some space there, or set SPARK_LOCAL_DIRS to a larger disk."
    elif filename.startswith(lake_location):
        location = lake_location
        remedy = "Free some space: `aisnav maintain --keep-days 0` deletes the lake's unused files."
    else:
        location = filename
        remedy = "Free some space there."
    return UserError(f"Cannot write to {location}: {match[0]}. The lake holds its last finished results. {remedy}")


class IgnoredFilterWarning(UserWarning):
    """A layer is whole, because its rows have nothing for the filter to select by."""
