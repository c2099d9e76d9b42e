"""Print the default model's scores on four grids, beside those of FUTURES.

FUTURES knows only urban land, which stays urban, and land that is not. The studies are cut down
to that task.
"""

from dataclasses import replace

import numpy as np
import rasterio
from common import print_heading, print_row, read_arguments
from scipy import ndimage

from parcelca import Raster, Study

OPEN, URBAN, WATER = 1, 2, 3
CLASSES = {
    "open": {"role": "open", "codes": [OPEN]},
    "urban": {"role": "urban", "codes": [URBAN]},
    "water": {"role": "fixed", "codes": [WATER]},
}
CODES = {"plum_island": (2, None), "wuhan": (4, 6), "milan": (1, None), "warsaw": (1, None)}
"""Of urban land and of water."""
FUTURES = {"plum_island": 0.039, "wuhan": 0.218, "milan": 0.037, "warsaw": 0.074}
"""Its figures of merit, as measured on the same years with the consensus of ten runs."""


def urban_task(data, name):
    """Water is where it was at the start."""
    study, (urban, water) = Study.from_file(data / name / "study.toml"), CODES[name]
    layers = {}
    for year, file in study.settings.tables["land_use"].items():
        with rasterio.open(data / name / file) as source:
            layers[int(year)] = Raster(source.read(1, masked=True), source.transform, source.crs)
    start, maps, is_urban, is_water = study.settings.run.simulate[0], {}, False, False
    for year, layer in sorted(layers.items()):
        is_urban |= layer.values.data == urban
        if year == start:
            is_water = (layer.values.data == water) & ~is_urban
        maps[year] = np.where(is_urban, URBAN, OPEN).astype(np.uint8)
    for year, layer in layers.items():
        values = np.where(is_water, np.uint8(WATER), maps[year])
        maps[year] = replace(layer, values=np.ma.array(values, mask=layer.values.mask))
    classes = CLASSES if water else {k: CLASSES[k] for k in ("open", "urban")}
    return study.with_settings(
        {"land_use": maps, "classes": classes, "model": {"name": "learned"}, "run.runs": 20}
    )


def count_patches(space, cells):
    is_new = np.zeros(space.size, np.uint8)
    is_new[cells] = 1
    return ndimage.label(np.ma.filled(space.to_map(is_new).values, 0), np.ones((3, 3)))[1]


def measure(study):
    """The figure of merit, the Brier skill, and the patches of the observed growth and of a run."""
    fitted = study.fit(progress=False)
    metrics, inputs = fitted.run(progress=False).metrics, fitted.inputs
    observed = np.flatnonzero(inputs.scheme.convertible[inputs.start, fitted.validation.observed])
    runs = (fitted.simulation().run(study.settings.run.seed, run).cells for run in range(3))
    simulated = np.mean([count_patches(inputs.space, cells) for cells in runs])
    return metrics["fom"], metrics["brier_skill"], count_patches(inputs.space, observed), simulated


def main():
    data, _ = read_arguments(__doc__)
    print_heading(
        "Urban growth", "FoM", "Over FUTURES'", "Brier skill", "Patches seen", "In a run", "Factor"
    )
    ratios, factors = [], []
    for name, peer in FUTURES.items():
        fom, skill, observed, simulated = measure(urban_task(data, name))
        ratios.append(fom / peer)
        factors.append(max(observed / simulated, simulated / observed))
        counts = f"{observed:,}", f"{simulated:,.0f}", f"{factors[-1]:.2f}"
        print_row(name.replace("_", " ").title(), fom, f"{ratios[-1]:.2f}", skill, *counts)
    factor = np.exp(np.log(factors).mean())
    print_row("**Mean**", "", f"{np.mean(ratios):.2f}", "", "", "", f"{factor:.2f}")


if __name__ == "__main__":
    main()
