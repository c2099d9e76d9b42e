"""Time MUGICA's whole calibration design on Easthampton, from the files to the report."""

import os
import platform
import time
from tempfile import TemporaryDirectory

from yardsticks import data_folder, q_seconds

from parcelca import Study


def main():
    data = data_folder(__doc__)
    study = Study.from_file(data / "easthampton" / "study.toml", {"model": {"name": "mugica"}})
    study.with_settings({"run.runs": 1}).run(progress=False)  # Compiles the kernels.
    q = q_seconds(data)
    wall, cpu = time.perf_counter(), time.process_time()
    found = study.calibrate(progress=False)
    with TemporaryDirectory() as folder:
        found.save(folder)
    wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
    print(f"{platform.machine()}, {os.cpu_count()} cores; Q = {q:.2f} s")
    print(f"{len(found.table)} versions, {len(found.runs):,} runs, and the later period:")
    print(f"wall {wall:.1f} s = {wall / q:.1f} Q; CPU {cpu:.1f} s = {cpu / q:.1f} Q")


if __name__ == "__main__":
    main()
