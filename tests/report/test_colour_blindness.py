"""The palettes as Chromium's own simulation of colour blindness shows them."""

import io
from itertools import combinations

import numpy as np
import pytest
from PIL import Image, ImageCms

from parcelca.io.writing import palette
from parcelca.report.maps import layers, plan_layers

LEAST_DIFFERENCE = 6
"""In CIELAB, where about 2.3 can just be noticed."""
BACKDROP = [layers.FIXED, layers.ESTABLISHED, layers.PROTECTED, palette.UNCHANGED, palette.WATER]
FREQUENCY, AGREEMENT, DIFFERENCE, CONSTRAINED = (
    [colour for _, colour in classes]
    for classes in (
        palette.FREQUENCY_CLASSES.values(),
        palette.AGREEMENT_CLASSES.values(),
        layers.DIFFERENCE_CLASSES,
        plan_layers.CONSTRAINED_SHARES.values(),
    )
)
SEEN_TOGETHER = [
    [*FREQUENCY, *BACKDROP],
    [*AGREEMENT, layers.UNSCORED, *BACKDROP],
    [*DIFFERENCE, *BACKDROP],
    [*palette.DISTINCT[:7], *BACKDROP],
    [*palette.LIGHT_TO_DARK, *BACKDROP],
    [*CONSTRAINED, *BACKDROP],
    palette.SOFT[:7],
]
ORDERED = [FREQUENCY, CONSTRAINED, palette.LIGHT_TO_DARK, DIFFERENCE[2::-1], DIFFERENCE[3:]]


@pytest.fixture(scope="module", params=["protanopia", "deuteranopia", "tritanopia"])
def seen(request, browser):
    """By colour, its L, a and b."""
    colours = sorted({"#b04a00", "#5f7d00"}.union(*SEEN_TOGETHER))
    swatches = "".join(f'<div style="height: 4px; background: {c}"></div>' for c in colours)
    with browser.new_context(offline=True, viewport={"width": 8, "height": 400}) as context:
        (page := context.new_page()).set_content(f'<body style="margin: 0">{swatches}')
        vision = {"type": request.param}
        context.new_cdp_session(page).send("Emulation.setEmulatedVisionDeficiency", vision)
        image = Image.open(io.BytesIO(page.screenshot())).convert("RGB")
    profiles = map(ImageCms.createProfile, ("sRGB", "LAB"))
    lab = ImageCms.profileToProfile(image, *profiles, outputMode="LAB")
    values = np.array([lab.getpixel((4, 4 * row + 2)) for row in range(len(colours))])
    return request.param, dict(zip(colours, values * (100 / 255, 1, 1), strict=True))


def too_alike(colours, lab):
    differences = {(a, b): np.linalg.norm(lab[a] - lab[b]) for a, b in combinations(colours, 2)}
    return {
        pair: round(found, 1) for pair, found in differences.items() if found < LEAST_DIFFERENCE
    }


def test_the_colours_of_one_map_stay_apart(seen):
    vision, lab = seen
    assert bool(too_alike(["#b04a00", "#5f7d00"], lab)) == (vision == "deuteranopia")
    assert {k: v for colours in SEEN_TOGETHER for k, v in too_alike(colours, lab).items()} == {}


def test_ordered_classes_run_from_light_to_dark(seen):
    for colours in ORDERED:
        assert np.diff([seen[1][colour][0] for colour in colours]).max() < -5
