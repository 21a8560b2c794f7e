"""The command line, before any data are read."""

import os
import subprocess
import sys


def test_missing_java_is_one_line_that_says_how_to_get_it(tmp_path):
    environment = os.environ | {"JAVA_HOME": str(tmp_path)}
    result = subprocess.run(
        [sys.executable, "-m", "aisnav_spark", "demo"], cwd=tmp_path, env=environment, capture_output=True, text=True
    )
    assert (result.returncode, result.stderr.count("\n")) == (2, 1)
    assert "apt install" in result.stderr and not list(tmp_path.iterdir())
