"""The compilation of all kernels at a first run."""

from types import SimpleNamespace

import pytest

from aisnav_spark.core.progress import Progress
from aisnav_spark.pipeline import compilation
from aisnav_spark.pipeline.kernel_chains import CHAINS


@pytest.fixture(scope="module")
def compilation_marker():
    """The chains run in this process, where they can fail a test, so the jobs that other tests start skip them."""
    with pytest.MonkeyPatch.context() as monkeypatch:
        monkeypatch.setattr(compilation, "subprocess", SimpleNamespace(run=lambda *_, **__: None))
        compilation.compile_kernels_once(Progress())


@pytest.mark.parametrize("name", CHAINS)
def test_chain_runs(name, compilation_marker):
    CHAINS[name]()


def test_chains_run_again_only_for_another_marker(tmp_path, monkeypatch):
    chain_names = []
    fake_subprocess = SimpleNamespace(run=lambda command, **_: chain_names.append(command[-1]))
    monkeypatch.setattr(compilation, "subprocess", fake_subprocess)
    monkeypatch.setattr(compilation, "PACKAGE_DIRECTORY", tmp_path)
    (tmp_path / "outdated_kernel.nbi").touch()
    for marker in ("a.compiled", "a.compiled", "b.compiled"):
        monkeypatch.setattr(compilation, "get_compilation_marker_path", lambda marker=marker: tmp_path / marker)
        compilation.compile_kernels_once(Progress())
    assert sorted(chain_names) == sorted([*CHAINS] * 2)
    assert [file.name for file in tmp_path.iterdir()] == ["b.compiled"]
