import signal
import subprocess
import sys

import psutil
import pytest

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the limits are those of Linux")

ULIMIT = "psutil.Process().rlimit(psutil.RLIMIT_AS, (300_000_000,) * 2)"
CONTAINER = "limits.CONTAINER_LIMITS = ['memory.max']"
RETRY_FOR_EVER = """
held = []
while True:
    try:
        held.append(mmap.mmap(-1, 2**25))
    except OSError:
        time.sleep(0.01)
"""


def start_watched(folder, limit, work):
    (folder / "memory.max").write_text("500000000\n")
    script = "\n".join(
        [
            "import mmap, os, sys, time, psutil",
            "from parcelca.runtime import limits",
            f"os.chdir({str(folder)!r})",
            limit,
            "limits.fork_watchdog()",
            work,
        ]
    )
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    return subprocess.Popen([sys.executable, "-c", script], text=True, **pipes)


@pytest.mark.parametrize(
    ("limit", "work"),
    [
        (ULIMIT, "os.abort()"),
        (ULIMIT, "mmap.mmap(-1, 10**9)"),
        (ULIMIT, RETRY_FOR_EVER),
        (CONTAINER, "os.kill(os.getpid(), 9)"),
    ],
)
def test_running_into_a_limit_ends_with_a_message(tmp_path, limit, work):
    process = start_watched(tmp_path, limit, work)
    _, errors = process.communicate(timeout=60)
    assert process.returncode == 2
    assert "out of memory" in errors
    assert "Traceback" not in errors


@pytest.mark.parametrize(
    ("limit", "work", "status"),
    [(ULIMIT, "", 0), (ULIMIT, "sys.exit(2)", 2), (CONTAINER, "1 / 0", 1)],
)
def test_other_endings_pass_through(tmp_path, limit, work, status):
    process = start_watched(tmp_path, limit, work)
    assert "memory" not in process.communicate(timeout=60)[1]
    assert process.returncode == status


@pytest.mark.parametrize("name", ["SIGINT", "SIGKILL"])
def test_stopping_the_watchdog_stops_the_work(tmp_path, name):
    process = start_watched(tmp_path, CONTAINER, "print(flush=True); time.sleep(600)")
    process.stdout.readline()
    assert psutil.Process(process.pid).children()
    process.send_signal(signal.Signals[name])
    assert "memory" not in process.communicate(timeout=60)[1]  # The child holds the pipes too.


@pytest.mark.parametrize("megabytes", [100, 400])
def test_a_command_whose_libraries_do_not_fit_is_refused(tmp_path, megabytes):
    limited = ["bash", "-c", f'ulimit -v {megabytes * 1024}; exec "$@"', "bash"]
    command = [sys.executable, "-m", "parcelca", "demo", tmp_path]
    done = subprocess.run([*limited, *command], capture_output=True, text=True, timeout=120)
    assert (done.returncode, "Traceback" in done.stderr) == (2, False)
    assert "memory" in done.stderr
