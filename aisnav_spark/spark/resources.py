"""The memory and cores that a local Spark may use."""

import math
import re
from dataclasses import dataclass

from aisnav_spark.core.errors import UserError

# With this option the JVM logs its resources, after it has applied CPU affinity and cgroup v1 and v2 limits.
RESOURCE_LOG_OPTION = "-Xlog:gc+init"
_MB_PER_UNIT = {"K": 1 / 1024, "M": 1, "G": 1024}
_BASE_HEAP_MB = 2048
_HEAP_MB_PER_CORE = 1024
_MIN_HEAP_MB = 512  # Spark refuses to start with less than 450 MB
_MEMORY_MB_PER_CORE = 1024  # each core runs a Python worker, outside the heap


@dataclass(frozen=True, kw_only=True)
class ResourceLimits:
    memory_mb: int
    processor_count: int

    @classmethod
    def from_java_log(cls, log: str) -> ResourceLimits:
        """Parse the output of a JVM that was started with `RESOURCE_LOG_OPTION`."""
        memory = re.search(r"\] Memory: (\d+)([KMG])", log)
        processors = re.search(r"\] CPUs: \d+ total, (\d+) available", log)
        if not memory or not processors:
            raise UserError(
                f"`java {RESOURCE_LOG_OPTION} -version` reports no memory or processor count. "
                "Point JAVA_HOME at a HotSpot JVM, such as OpenJDK or Temurin."
            )
        return cls(memory_mb=int(int(memory[1]) * _MB_PER_UNIT[memory[2]]), processor_count=int(processors[1]))

    @property
    def core_count(self) -> int:
        """The number of parallel tasks. A container with only a memory limit has all of the host's processors."""
        return min(self.processor_count, math.ceil(self.memory_mb / _MEMORY_MB_PER_CORE))

    @property
    def heap_mb(self) -> int:
        """A quarter of the memory, or up to half of it to reach 2 GB, and at most 2 GB plus 1 GB per core."""
        affordable_mb = max(self.memory_mb // 4, min(self.memory_mb // 2, _BASE_HEAP_MB), _MIN_HEAP_MB)
        return min(affordable_mb, _BASE_HEAP_MB + _HEAP_MB_PER_CORE * self.core_count)
