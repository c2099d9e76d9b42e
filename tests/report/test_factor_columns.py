"""The factors that models hand to the report."""

from parcelca.report.maps.layers import ResultMap
from parcelca.report.maps.viewer import viewer_data
from tests import towns


def test_suitability_and_occurrence_follow_the_planted_slope():
    slope = towns.town()[1].ravel()
    for model, column in (("mugica", "suitability"), ("acca", "occurrence_houses")):
        factor = towns.grid_study(model=model).run().cells[column]
        assert factor.between(0, 1).all()
        assert factor[slope < -1].mean() > 2 * factor[slope > 1].mean()


def test_a_driver_that_is_named_like_a_factor_of_the_model_has_a_map_of_its_own():
    drivers = {"suitability": towns.raster(towns.town()[1])}
    data = viewer_data(ResultMap(towns.grid_study(model="mugica", drivers=drivers).run()))
    views = {view["name"]: view["panes"][0]["layer"] for view in data["views"]}
    given, fitted = (data["layers"][views[name]] for name in ("Suitability", "Suitability, fitted"))
    assert given["codes"] != fitted["codes"]
