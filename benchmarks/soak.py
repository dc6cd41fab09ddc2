"""Memory through the tests' month of faults. The simulator shares the process, so only the growth tells anything."""

import logging
import tempfile
from pathlib import Path

import psutil

from benchmarks.harness import show
from tests.support.agent import NOW, rig_for
from tests.support.soak import DAY, SETTINGS, add_faults, changing_estate, month


def main() -> None:
    logging.disable()
    resident = {}
    with tempfile.TemporaryDirectory() as folder, rig_for(changing_estate(1), Path(folder), **SETTINGS) as rig:
        list(add_faults(rig.simulator, 1))
        for _ in month(rig, 1, is_faulty=True):
            rig.simulator.log.clear()
            resident[(rig.clock.minute - NOW) // DAY] = psutil.Process().memory_info().rss / 1e6
    show("soak: memory on days 10, 20 and 30", ", ".join(f"{resident[day]:.0f} MB" for day in (10, 20, 30)))


if __name__ == "__main__":
    main()
