import sys

import matplotlib
import pytest
from hypothesis import HealthCheck, settings

from parcelca.cli import main
from parcelca.report.terminal import COMPILING

matplotlib.use("Agg")
settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    max_examples=40,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("seeded")


@pytest.fixture
def parcelca(monkeypatch, capsys):
    """Calls a command, and returns its status, its output and its errors."""

    def call(*arguments):
        monkeypatch.setattr(sys, "argv", ["parcelca", *map(str, arguments)])
        with pytest.raises(SystemExit) as stop:
            main()
        printed = capsys.readouterr()
        return stop.value.code, printed.out, printed.err.replace(f"{COMPILING}\n", "")

    return call
