"""The `spark.python.daemon.module` of a local Spark. It imports the libraries once, and every worker is a fork of it.

Nothing is computed before the fork, so neither Arrow nor numba has started a thread pool.
"""

import gc
import os
import sys
from importlib import import_module

PRELOADED_MODULES_VARIABLE = "AISNAV_PRELOADED_MODULES"  # names, separated by spaces


def run_daemon() -> None:
    # Spark puts its own copy of pyspark first. That zip file has no bytecode, so every import would compile it.
    sys.path[:] = [entry for entry in sys.path if not entry.endswith(("pyspark.zip", "-src.zip", ".jar"))]
    gc.disable()
    for name in ("pyspark.worker", "pandas", *os.environ.get(PRELOADED_MODULES_VARIABLE, "").split()):
        import_module(name)
    if "numba" in sys.modules:
        from numba.core.registry import cpu_target

        cpu_target.target_context.refresh()  # imports numba's implementations, as the first call of a kernel would
    gc.freeze()  # a worker runs a full collection after every task, which now skips the modules' objects
    gc.enable()
    import_module("pyspark.daemon").manager()


if __name__ == "__main__":
    run_daemon()
