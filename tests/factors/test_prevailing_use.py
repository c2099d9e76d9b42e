import numpy as np
import pandas as pd
import pytest

from parcelca import InputError
from parcelca.factors.prevailing_use import prevailing_use


def use_of(people, jobs, **thresholds):
    table = pd.DataFrame([jobs], index=["007"], columns=["offices", "shops", "works"][: len(jobs)])
    return prevailing_use([people], table, [2], **thresholds)["007"]


@pytest.mark.parametrize(
    ("people", "jobs", "expected"),
    [
        (0, [0, 0, 0], "empty"),
        (19, [0, 1, 0], "empty"),
        (20, [0, 1, 0], "sparse residence"),
        (499, [0, 50, 0], "sparse residence"),
        (500, [0, 50, 0], "dense residence"),
        (90, [2, 3, 5], "residence + works"),
        (70, [5, 20, 5], "residence + shops"),
        (69, [5, 21, 5], "shops"),
        (0, [0, 19, 0], "empty"),
        (0, [40, 9, 51], "works"),
        (0, [40, 10, 50], "offices + works"),
        (0, [50, 10, 40], "offices + works"),
        (0, [50], "offices"),
    ],
)
def test_each_level_on_both_sides_of_its_threshold(people, jobs, expected):
    assert use_of(people, jobs) == expected


def test_thresholds_are_parameters():
    assert use_of(90, [2, 3, 5], residential_above=0.8, dense_from=40) == "dense residence"
    assert use_of(0, [40, 10, 50], lead_above=0.05) == "works"


def test_missing_and_impossible_numbers():
    assert pd.isna(use_of(10, [np.nan, 1]))
    with pytest.raises(InputError, match="0 or more"):
        use_of(-9999, [1])
    with pytest.raises(InputError, match="each zone"):
        prevailing_use([1, 2], pd.DataFrame({"shops": [1]}), [1])
