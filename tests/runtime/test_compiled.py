"""The kernel cache, on a copy of the package that holds one tiny kernel and its callee."""

import os
import shutil
import subprocess
import sys

import pytest

from parcelca.runtime.compiled import PACKAGE

KERNEL = """
from parcelca.runtime.compiled import kernel
from parcelca.steps import step

@kernel
def advance(x):
    return x + step.size()
"""
CALLEE = "from parcelca.runtime.compiled import inner\n@inner\ndef size():\n    return {}\n"
SCRIPT = """
from parcelca.runtime.compiled import on_first_compile
from parcelca.tiny import advance
with on_first_compile(lambda: print("compiled")):
    print(advance(1))
"""


class Installation:
    def __init__(self, folder):
        self.package, self.home = folder / "site" / "parcelca", folder / "home"
        for name in ("runtime", "steps"):
            (self.package / name).mkdir(parents=True)
        for name in ("__init__.py", "version.py", "runtime/compiled.py"):
            shutil.copy(PACKAGE / name, self.package / name)
        (self.package / "tiny.py").write_text(KERNEL)
        self.upgrade(1)

    def upgrade(self, step):
        (self.package / "steps" / "step.py").write_text(CALLEE.format(step))

    def start(self, **variables):
        inherited = {k: v for k, v in os.environ.items() if not k.startswith("NUMBA_")}
        home = {"HOME": str(self.home), "XDG_CACHE_HOME": str(self.home)}
        return subprocess.Popen(
            [sys.executable, "-B", "-W", "error", "-c", SCRIPT],
            cwd=self.package.parent,
            env=inherited | home | variables,
            stdout=subprocess.PIPE,
            text=True,
        )

    def run(self, **variables):
        return self.start(**variables).communicate()[0].split()


@pytest.fixture
def installed(tmp_path):
    return Installation(tmp_path)


def test_a_damaged_file_costs_one_compile(installed):
    assert installed.run() == ["compiled", "2"]
    (file,) = installed.package.rglob("*.nbc")
    assert len(str(file.relative_to(installed.package.parent))) < 80
    whole = file.read_bytes()
    for damaged in (b"", whole[: len(whole) // 2], whole[:500] + b"garbled!" + whole[508:]):
        file.write_bytes(damaged)
        assert installed.run() == ["compiled", "2"]
    assert installed.run() == ["2"]


@pytest.mark.skipif(sys.platform == "win32", reason="the user's folder cannot be moved there")
def test_an_upgraded_callee_replaces_the_kernel_of_a_read_only_installation(installed):
    (installed.package / "__pycache__").write_text("Not even root can make a folder here.")
    assert installed.run() == ["compiled", "2"]
    installed.upgrade(5)
    assert installed.run() == ["compiled", "6"]
    assert installed.run() == ["6"]
    assert len(list(installed.home.rglob("*.nbc"))) == 1


def test_two_processes_share_a_chosen_folder_and_clear_it_of_unused_files(installed, tmp_path):
    folder = tmp_path / "chosen" / "parcelca"
    folder.mkdir(parents=True)
    for name in ("old.nbc", "recent.nbc"):
        (folder / name).touch()
    os.utime(folder / "old.nbc", (0, 0))
    both = [installed.start(NUMBA_CACHE_DIR=str(folder.parent)) for _ in range(2)]
    assert [process.communicate()[0].split()[-1] for process in both] == ["2", "2"]
    assert len(list(folder.iterdir())) == 2
    assert not (folder / "old.nbc").exists()


def test_another_process_compiles_a_kernel_that_this_one_then_only_loads(tmp_path):
    installation = Installation(tmp_path)
    (installation.package / "other.py").write_text(KERNEL)
    (installation.package / "ahead.py").write_text("from parcelca.tiny import advance\nadvance(1)")
    script = """
from parcelca import other, tiny
from parcelca.runtime.compiled import compiling_apart, on_first_compile
with compiling_apart("parcelca.ahead", "parcelca.tiny"):
    other.advance(1)
    with on_first_compile(lambda: print("compiled")):
        print(tiny.advance(1))
"""
    where = {"PYTHONPATH": str(tmp_path / "site"), "NUMBA_CACHE_DIR": str(tmp_path / "cache")}
    done = subprocess.check_output(
        [sys.executable, "-c", script], cwd=tmp_path, env=os.environ | where
    )
    assert done.split() == [b"2"]


def test_warming_up_runs_to_its_end():
    """Its output is thrown away, so a fault in it would only show as a slow first run."""
    done = subprocess.run([sys.executable, "-m", "parcelca.engine.warm_up"], capture_output=True)
    assert (done.returncode, done.stderr) == (0, b"")
