#!/usr/bin/env python3
"""Time the spellings of each computation in bench/respellings, built plainly and through polynest.

A program prints a line `FAMILY SPELLING HASH` and a time for each spelling. The table gives the speed-up over the plain
build, and the speed as a share of the family's fastest. The exit status is 1 if two hashes of one family differ.
"""

import re
import statistics
import sys
import tempfile
from pathlib import Path

from everyday import LANGUAGES, arguments
from products import execute

# A family and one of its spellings.
Name = tuple[str, str]


def measure(compiler: list[str], source: Path, runs: int, folder: Path, hashes: dict[str, str]) -> dict[Name, float]:
    """The least seconds of each spelling. `hashes` has the result of each family that was met before."""
    program = folder / "program"
    flags = {".rs": [], ".f90": ["-fopenmp", "-module-dir", str(folder)]}.get(source.suffix, ["-fopenmp"])
    execute([*compiler, source, *LANGUAGES[source.suffix][2], *flags, "-o", program])
    least: dict[Name, float] = {}
    for _ in range(runs):
        done = execute([program], OMP_NUM_THREADS="1")
        times = map(float, re.findall(r"seconds=([0-9.]+)", done.stderr))
        for line, seconds in zip(done.stdout.splitlines(), times, strict=True):
            family, spelling, result = line.split()
            if hashes.setdefault(family, result) != result:
                sys.exit(f"{source.name}: with {compiler[0]}, the result of {spelling} differs")
            least[family, spelling] = min(seconds, least.get((family, spelling), seconds))
    return least


def main() -> None:
    args = arguments(__doc__, "respellings")
    print("| Family | Spelling | Speed-up | Share of the best |\n|---|---|--:|--:|")
    rows = []
    for source in (source for source in args.sources if source.suffix in LANGUAGES):
        stock, subcommand, _ = LANGUAGES[source.suffix]
        hashes: dict[str, str] = {}
        with tempfile.TemporaryDirectory() as folder:
            plain = measure([stock], source, args.runs, Path(folder), hashes)
            optimized = measure([str(args.polynest), subcommand], source, args.runs, Path(folder), hashes)
        for (family, spelling), seconds in optimized.items():
            best = min(other for name, other in optimized.items() if name[0] == family)
            rows.append((plain[family, spelling] / seconds, best / seconds))
            print(f"| {family} | {spelling} | {rows[-1][0]:.2f} | {rows[-1][1]:.2f} |", flush=True)
    speed_up, share = map(statistics.geometric_mean, zip(*rows))
    print(f"| **Geometric mean** | | **{speed_up:.2f}** | **{share:.2f}** |")


if __name__ == "__main__":
    main()
