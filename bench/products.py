#!/usr/bin/env python3
"""Time the textbook matrix product under plain clang, Polly and polynest, beside single-threaded OpenBLAS.

Prints a Markdown table of GFLOP/s, each the best of several runs, with progress on standard error.
The exit status is 1 if a result of polynest's differs from the plain build's in any bit.
"""
import argparse
import itertools
import os
import re
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

HERE = Path(__file__).resolve().parent
CLANG = "clang-22"
FLAGS = ["-O3", "-march=native"]
TYPES = {"f32": "float", "f64": "double"}
ORDERS = ["".join(order) for order in itertools.permutations("ijk")]
# Primes, so that no tile divides them.
DEFAULT_SHAPE = (997, 1009, 1013)
# The flat subscripts are ints.
LARGEST_SIZE = 46340
# OpenBLAS falls back to an old kernel on a processor that it does not know, so each one that can run is tried.
OPENBLAS_KERNELS = {"SkylakeX": "avx512vl", "Haswell": "avx2", "Zen": "avx2", "Sandybridge": "avx"}

Command = Sequence[str | Path]
Rows = Iterator[tuple[dict[str, str], bool]]


@dataclass(frozen=True)
class Run:
    gflops: float
    result: str
    note: str


def execute(command: Command, **variables: str) -> subprocess.CompletedProcess[str]:
    inherited = {name: value for name, value in os.environ.items() if name != "OPENBLAS_CORETYPE"}
    try:
        done = subprocess.run(command, env=inherited | variables, capture_output=True, text=True)
    except OSError as error:
        sys.exit(f"cannot run {command[0]}: {error.strerror}")
    if done.returncode:
        sys.exit(f"{' '.join(map(str, command))} ended with status {done.returncode}\n{done.stderr}")
    return done


def processor(field: str) -> str:
    found = re.search(rf"^{field}\s*: (.*)$", Path("/proc/cpuinfo").read_text(), re.MULTILINE)
    return found[1] if found else ""


@dataclass(frozen=True)
class Bench:
    """Builds and times products of one element type and shape."""

    args: argparse.Namespace
    element: str
    shape: tuple[int, int, int]
    program: Path

    def build(self, compiler: Command, *arguments: str | Path) -> None:
        execute([*compiler, *FLAGS, f"-DREAL={TYPES[self.element]}", HERE / "product_main.c", *arguments, "-o", self.program])

    def build_loops(self, compiler: Command, order: str) -> None:
        loops = [f"-D{level}={index}" for level, index in zip(["OUTER", "MIDDLE", "INNER"], order)]
        self.build(compiler, *loops, HERE / "product.c")

    def time(self, label: str, **variables: str) -> Run:
        print(f"{self.element} {label}: ", end="", file=sys.stderr, flush=True)
        done = execute([self.program, *map(str, self.shape), str(self.args.runs)], **variables)
        seconds, result = done.stdout.split()
        rows, columns, depth = self.shape
        gflops = 2 * rows * columns * depth / max(float(seconds), 1e-9) / 1e9
        print(f"{gflops:.1f} GFLOP/s", file=sys.stderr)
        return Run(gflops, result, done.stderr.strip())

    def loops(self, name: str, compiler: Command, order: str) -> Run:
        self.build_loops(compiler, order)
        return self.time(f"{order} {name}")

    def openblas(self) -> Run:
        self.build([CLANG], HERE / "product_openblas.c", "-lopenblas")
        features = processor("flags").split()
        choices: list[dict[str, str]] = [{}]
        choices += [{"OPENBLAS_CORETYPE": name} for name, needs in OPENBLAS_KERNELS.items() if needs in features]
        runs = [self.time(" ".join(["OpenBLAS", *choice.values()]), OPENBLAS_NUM_THREADS="1", **choice) for choice in choices]
        return max(runs, key=lambda run: run.gflops)

    def against_peers(self) -> Rows:
        """Yields each loop order's cells, and whether its bits are the plain build's."""
        library = self.openblas()
        for order in self.args.orders:
            plain = self.loops("clang", [CLANG], order)
            polly = self.loops("Polly", [CLANG, "-mllvm", "-polly"], order)
            ours = self.loops("polynest", [self.args.polynest, "cc"], order)
            yield {
                "Order": order,
                "clang": f"{plain.gflops:.1f}",
                "Polly": f"{polly.gflops:.1f}",
                "polynest": f"{ours.gflops:.1f}",
                "OpenBLAS": f"{library.gflops:.1f} ({library.note})",
                "Over clang": f"{ours.gflops / plain.gflops:.1f}x",
                "Of OpenBLAS": f"{ours.gflops / library.gflops:.0%}",
            }, ours.result == plain.result

    def across_threads(self) -> Rows:
        """The same, for one --parallel build on one thread and on two."""
        for order in self.args.orders:
            plain = self.loops("clang", [CLANG], order)
            self.build_loops([self.args.polynest, "--parallel", "cc"], order)
            one, two = (self.time(f"{order} polynest, threads={count}", OMP_NUM_THREADS=count) for count in "12")
            yield {
                "Order": order,
                "clang": f"{plain.gflops:.1f}",
                "One thread": f"{one.gflops:.1f}",
                "Two threads": f"{two.gflops:.1f}",
                "Two over one": f"{two.gflops / one.gflops:.2f}x",
            }, one.result == two.result == plain.result


def print_table(rows: list[dict[str, str]]) -> None:
    widths = {name: max(len(name), *(len(row[name]) for row in rows)) for name in rows[0]}
    heading = {name: name for name in widths}
    rule = {name: "-" * (width - 1) + ":" for name, width in widths.items()}
    for row in [heading, rule, *rows]:
        print("| " + " | ".join(row[name].rjust(width) for name, width in widths.items()) + " |", flush=True)


def count(text: str) -> int:
    if not text.isdigit() or not 1 <= int(text) <= LARGEST_SIZE:
        raise argparse.ArgumentTypeError(f"expected a whole number from 1 to {LARGEST_SIZE}")
    return int(text)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--polynest", default=HERE.parent / "target/release/polynest", help="the program to measure")
    parser.add_argument("--size", type=count, nargs="+", help="square sizes, such as 2048 3000 (default: 997x1009x1013)")
    parser.add_argument("--types", nargs="+", choices=TYPES, default=list(TYPES))
    parser.add_argument("--orders", nargs="+", choices=ORDERS, default=ORDERS)
    parser.add_argument("--runs", type=count, default=20, help="at most this many runs of each build (default: 20)")
    parser.add_argument("--parallel", action="store_true", help="compare one thread with two, in place of the peers")
    return parser.parse_args()


def main() -> int:
    args = parse_arguments()
    version = execute([args.polynest, "--version"]).stdout.strip()
    all_same = True
    with tempfile.TemporaryDirectory() as folder:
        for shape in [(size,) * 3 for size in args.size] if args.size else [DEFAULT_SHAPE]:
            rows = []
            for element in args.types:
                bench = Bench(args, element, shape, Path(folder) / "product")
                for cells, same in bench.across_threads() if args.parallel else bench.against_peers():
                    rows.append({"Type": element, **cells, "Bits": "same" if same else "DIFFER"})
                    all_same &= same
            print(f"\nGFLOP/s at {' x '.join(map(str, shape))}, {' '.join(FLAGS)}, {processor('model name')}, {version}\n")
            print_table(rows)
    return 0 if all_same else 1


if __name__ == "__main__":
    sys.exit(main())
