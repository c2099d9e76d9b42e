"""With NUMBA_DISABLE_JIT=1 the kernels run as plain Python, which is how they are debugged."""

import os
import subprocess
import sys
from unittest.mock import patch

import pandas as pd
import pytest

from parcelca.models import MODELS
from tests.towns import REPOSITORY, grid_study, parcel_study, town, town_parcels

SCRIPT = """
import sys, pandas
from tests.runtime.test_without_jit import MODELS, simulate
pandas.to_pickle({model: simulate(model) for model in MODELS}, sys.argv[1])
"""


def simulate(model):
    maps, slope = town(shape=(8, 10))
    if list(MODELS).index(model) % 2:
        study = parcel_study(town_parcels(maps, slope), model=model)
    else:
        study = grid_study(maps, slope, model=model)
    with patch("parcelca.factors.curves.CELLS_AT_UNIT_SPACING", 100):  # Python is slow.
        return study.run(workers=1, progress=False).cells


@pytest.fixture(scope="module")
def interpreted(tmp_path_factory):
    path = tmp_path_factory.mktemp("interpreted") / "cells.pickle"
    command = [sys.executable, "-W", "error::RuntimeWarning", "-c", SCRIPT, path]
    subprocess.run(command, env=os.environ | {"NUMBA_DISABLE_JIT": "1"}, cwd=REPOSITORY, check=True)
    return pd.read_pickle(path)


@pytest.mark.parametrize("model", MODELS)
def test_plain_python_gives_the_compiled_result(interpreted, model):
    expected = simulate(model)
    assert expected["freq_change"].any()
    pd.testing.assert_frame_equal(interpreted[model], expected)
