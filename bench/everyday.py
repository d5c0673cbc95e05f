#!/usr/bin/env python3
"""Time the programs in bench/everyday, built plainly and through polynest.

Prints a Markdown table, a row at a time. The exit status is 1 if an output differs from the plain build's.
"""
import argparse
import re
import resource
import statistics
import sys
import tempfile
from pathlib import Path

from products import CLANG, FLAGS, HERE, count, execute

# The stock compiler, polynest's subcommand and the flags. Flang's default contraction would let bits change.
LANGUAGES = {
    ".c": (CLANG, "cc", [*FLAGS, "-lm"]),
    ".cpp": ("clang++-22", "c++", FLAGS),
    ".f90": ("flang-22", "fc", [*FLAGS, "-ffp-contract=off"]),
    ".rs": ("rustc", "rustc", ["-Copt-level=3", "-Ctarget-cpu=native"]),
}


def processor_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def build(compiler: list[str], source: Path, program: Path) -> float:
    """Returns the processor time that the build took."""
    modules = ["-module-dir", str(program.parent)] if source.suffix == ".f90" else []
    start = processor_seconds()
    execute([*compiler, source, *LANGUAGES[source.suffix][2], *modules, "-o", program])
    return processor_seconds() - start


def compare(source: Path, polynest: str, runs: int, folder: Path) -> tuple[float, float]:
    """The speed-up of the program's kernel, and the factor by which its build slows."""
    stock, subcommand, _ = LANGUAGES[source.suffix]
    programs = [folder / "plain", folder / "optimized"]
    builds = [build([stock], source, programs[0]), build([polynest, subcommand], source, programs[1])]
    done = [execute([program]) for _ in range(runs) for program in programs]
    if len({run.stdout for run in done}) > 1:
        sys.exit(f"{source.name}: the outputs differ")
    seconds = [float(re.findall(r"seconds=([0-9.]+)", run.stderr)[0]) for run in done]
    return min(seconds[0::2]) / min(seconds[1::2]), builds[1] / builds[0]


def arguments(description: str, folder: str) -> argparse.Namespace:
    """The command line of a benchmark whose programs are by default those in `folder`."""
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("sources", type=Path, nargs="*", default=sorted((HERE / folder).iterdir()))
    parser.add_argument("--polynest", default=HERE.parent / "target/release/polynest", help="the program to measure")
    parser.add_argument("--runs", type=count, default=5, help="the runs of each build (default: 5)")
    return parser.parse_args()


def main() -> None:
    args = arguments(__doc__, "everyday")
    print("| Program | Speed-up | Build time |\n|---|--:|--:|")
    ratios = []
    with tempfile.TemporaryDirectory() as folder:
        for source in filter(lambda source: source.suffix in LANGUAGES, args.sources):
            ratios.append(compare(source, args.polynest, args.runs, Path(folder)))
            print(f"| {source.name} | {ratios[-1][0]:.2f} | {ratios[-1][1]:.1f} |", flush=True)
    speed_up, build_time = map(statistics.geometric_mean, zip(*ratios))
    print(f"| **Geometric mean** | **{speed_up:.2f}** | **{build_time:.1f}** |")


if __name__ == "__main__":
    main()
