"""Print the table of docs/performance.md on the report with its print maps."""

import tempfile
from pathlib import Path

import geopandas as gpd
import numpy as np
import shapely
from common import cpu_seconds, print_heading, print_library_jobs, print_row, read_arguments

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


def measure_report(name, study):
    result = study.run(progress=False)
    with tempfile.TemporaryDirectory() as folder:
        taken = cpu_seconds(lambda: write_report(result, Path(folder)))
        size = Path(folder, "report.html").stat().st_size
    print_row(name, f"{taken:.1f}", f"{size / 1e6:.1f}")


def small(data):
    measure_report("Easthampton", Study.from_file(data / "easthampton" / "study.toml"))
    measure_report("100,000 synthetic parcels", synthetic_parcels(317))


def large(data):
    measure_report("Wuhan", Study.from_file(data / "wuhan" / "study.toml", {"run.runs": 4}))
    measure_report("1,000,000 synthetic parcels", synthetic_parcels(1000))
    measure_report("50 million synthetic cells", synthetic_grid(7100))


def main():
    data, parts = read_arguments(__doc__, [small], on_request=[large])
    print_library_jobs(data)
    print_heading("Study", "Seconds", "Page, MB")
    for part in parts:
        part(data)


if __name__ == "__main__":
    main()
