"""The neighbours of a grid cell, as steps down and across."""

import numpy as np

from parcelca.errors import InputError, suggestion
from parcelca.space.neighbourhood import reach

MOST_CELLS_ACROSS = 201


def edge_distance(down: np.ndarray, across: np.ndarray, width: float, height: float) -> np.ndarray:
    """Metres between the edges of two cells that are so many steps apart."""
    return np.hypot(np.maximum(abs(down) - 1, 0) * height, np.maximum(abs(across) - 1, 0) * width)


def radius_offsets(radius: float, width: float, height: float) -> tuple[np.ndarray, np.ndarray]:
    """The cells whose edge is within `radius` metres."""
    down, across = _square(int(reach(radius) // min(width, height)) + 1)
    near = edge_distance(down, across, width, height) <= reach(radius)
    return down[near], across[near]


def window_offsets(window: str, size: int) -> tuple[np.ndarray, np.ndarray]:
    """A square (Moore), diamond (von Neumann) or circle that is `size` cells across."""
    norms = {"moore": np.inf, "von_neumann": 1, "circle": 2}
    if window not in norms:
        raise InputError(f"there is no window '{window}'. {suggestion(window, norms)}")
    if size < 3 or size % 2 == 0:
        raise InputError(f"a window is an odd number of cells across, 3 or more, not {size}.")
    down, across = _square(size // 2)
    near = np.linalg.norm([down, across], norms[window], axis=0) <= size // 2
    return down[near], across[near]


def _square(half: int) -> tuple[np.ndarray, np.ndarray]:
    if 2 * half + 1 > MOST_CELLS_ACROSS:
        raise InputError(
            f"the neighbourhood would be {2 * half + 1:,} cells across, and the limit is "
            f"{MOST_CELLS_ACROSS}. Lower its radius or size."
        )
    down, across = np.mgrid[-half : half + 1, -half : half + 1].reshape(2, -1)
    others = (down != 0) | (across != 0)
    return down[others], across[others]
