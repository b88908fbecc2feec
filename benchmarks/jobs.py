"""Benchmarks free text, ranking, survival, several targets and several quantiles.

Times are CPU seconds of `fit` on one thread. Figures at the defaults are means over three splits.
"""

import argparse
import warnings
from importlib import import_module
from pathlib import Path

JOBS = ("text", "ranking", "survival", "several_targets", "quantiles")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="a folder of real tables, with jobs/ inside")
    parser.add_argument("--jobs", nargs="+", choices=JOBS, default=JOBS)
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    for job in options.jobs:
        import_module(f"tasks.{job}").run(options.data)


if __name__ == "__main__":
    main()
