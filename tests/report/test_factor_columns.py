"""The factors that models hand to the report."""

from tests import towns


def test_suitability_and_occurrence_follow_the_planted_slope():
    slope = towns.town()[1].ravel()
    for model, column in (("mugica", "suitability"), ("acca", "occurrence_houses")):
        factor = towns.grid_study(model=model).run().cells[column]
        assert factor.between(0, 1).all()
        assert factor[slope < -1].mean() > 2 * factor[slope > 1].mean()
