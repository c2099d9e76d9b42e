"""Print the table of docs/maps.md: CPU seconds and sizes of the page with its print maps."""

import tempfile
import threading
import time
from pathlib import Path

import geopandas as gpd
import numpy as np
import psutil
import shapely
from yardsticks import data_folder, easthampton_lots

from parcelca import Study
from parcelca.report.pages.run import write_report


def synthetic_parcels(across):
    """A square town of lots with twelve corners each."""
    rng = np.random.default_rng(0)
    x, y = 30.0 * np.indices((across, across)).reshape(2, -1)
    lots = shapely.buffer(shapely.points(x + 500_000, y + 5_000_000), 14, quad_segs=3)
    hills = np.sin(x / 700) * np.cos(y / 900)
    use = np.where(hills + rng.normal(0, 0.3, len(x)) > 0.5, "built", "open")
    layer = gpd.GeoDataFrame({"use": use, "hills": hills}, geometry=lots, crs="EPSG:32631")
    return Study(
        cells={"file": layer},
        land_use={2020: {"column": "use"}},
        drivers={"hills": {"column": "hills"}},
        model={"name": "acca", "radius": 5, "learner": "logistic", "steps_per_year": 1},
        demand={"gain_ha": {"built": len(x) / 400}},
        run={"simulate": [2020, 2030], "runs": 4},
    )


def synthetic_grid(across):
    wave = np.sin(np.arange(across, dtype=np.float32) / 150)
    hills = np.outer(wave, wave)
    use = np.digitize(hills, [0.7, 0.8]).astype(np.uint8)
    roles = ("fixed", "open", "urban")
    return Study(
        cells={"file": use, "cell_size": 30},
        land_use={2020: use},
        classes={role: {"role": role, "codes": [code]} for code, role in enumerate(roles)},
        drivers={"hills": hills},
        model={"name": "acca", "learner": "logistic", "steps_per_year": 1},
        demand={"gain_ha": {"urban": across}},
        run={"simulate": [2020, 2025], "runs": 1},
    )


def measured(outcome, folder):
    """CPU seconds, and the most bytes that the process took in addition."""
    process, done = psutil.Process(), threading.Event()
    memory = [process.memory_info().rss]

    def watch():
        while not done.wait(0.02):
            memory.append(process.memory_info().rss)

    threading.Thread(target=watch, daemon=True).start()
    began = time.process_time()
    write_report(outcome, folder)
    done.set()
    return time.process_time() - began, max(memory) - memory[0]


def main():
    data = data_folder(__doc__)
    lots = easthampton_lots(data).geometry.to_numpy()
    began = time.process_time()  # Q in CPU seconds, like all else here.
    shapely.STRtree(lots).query(lots, predicate="dwithin", distance=250)
    q = time.process_time() - began
    studies = {
        "Easthampton": lambda: Study.from_file(data / "easthampton" / "study.toml"),
        "Wuhan": lambda: Study.from_file(data / "wuhan" / "study.toml", {"run.runs": 4}),
        "100,000 synthetic parcels": lambda: synthetic_parcels(317),
        "1,000,000 synthetic parcels": lambda: synthetic_parcels(1000),
        "50 million synthetic cells": lambda: synthetic_grid(7100),
    }
    print(f"Q = {q:.2f} s\n")
    print("| Study | Seconds | In Q | Added memory, MB | Page, MB |\n|---|--:|--:|--:|--:|")
    for name, study in studies.items():
        with tempfile.TemporaryDirectory() as folder:
            taken, memory = measured(study().run(progress=False), Path(folder))
            size = Path(folder, "report.html").stat().st_size
        row = f"{taken:.1f} | {taken / q:.1f} | {memory / 1e6:.0f} | {size / 1e6:.1f}"
        print(f"| {name} | {row} |", flush=True)


if __name__ == "__main__":
    main()
