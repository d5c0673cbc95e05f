#!/usr/bin/env python3
"""Times the candidate scripts of varied nests at varied shapes, and reports the cost model's error and its regret.

The error of an estimate is its ratio to the measured cycles, or the inverse if that is greater. The regret at a shape is
the time of the default build over the best time of any candidate or of the original loops. The constants of the model
are fitted on the nests with even numbers, so the figures to quote are those of the others.
"""

import argparse
import hashlib
import json
import re
import statistics
import subprocess
import tempfile
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

from calibration.nests import NESTS, PRELUDE, Nest, Shape

CLOCK = Path(__file__).resolve().parent / "calibration" / "clock.c"
PASSES = 3


@dataclass
class Variant:
    """A nest as the plain build has it, as the default build has it, or under one script."""

    nest: Nest
    kind: str
    script: str = ""
    estimates: list[float | None] = field(default_factory=list)
    cycles: list[float] = field(default_factory=list)

    @property
    def name(self) -> str:
        return f"{self.kind}_{hashlib.sha1((repr(self.nest) + self.script).encode()).hexdigest()[:12]}"

    def errors(self) -> Iterable[tuple[Shape, float]]:
        """Estimated over measured cycles."""
        both = zip(self.nest.shapes(), self.estimates, self.cycles)
        return ((shape, estimate / cycles) for shape, estimate, cycles in both if estimate)


def variants_of(nest: Nest, args: argparse.Namespace, folder: Path) -> list[Variant]:
    source = folder / "nest.c"
    source.write_text(PRELUDE + nest.source("nest"))
    sizes = [f"--estimate=m={m},n={n},k={k}" for m, n, k in nest.shapes()]
    command = [args.polynest, *sizes, "explain", "--format=json", source, "--", *args.flags]
    verdicts = json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)["nests"]
    whole = [it["estimates"] for it in verdicts if it.get("estimates") and it["depth"] == 0 and not it["partial_copy"]]
    if len(whole) != 1:
        print(f"{nest.name} is left out: LLVM has not left it one nest with a model")
        return []
    scripts = [Variant(nest, "script", it["script"], it["cycles"]) for it in whole[0]["candidates"]]
    chosen = "".join(it["script"] or "" for it in verdicts)
    return [Variant(nest, "plain", estimates=whole[0]["original"]), Variant(nest, "default", chosen), *scripts]


def build(variants: list[Variant], args: argparse.Namespace, folder: Path) -> Path:
    objects = []
    for kind in ("plain", "default", "script"):
        own, source = [it for it in variants if it.kind == kind], folder / f"{kind}.c"
        source.write_text(PRELUDE + "".join(it.nest.source(it.name) for it in own))
        for variant in own if kind == "script" else []:
            script = re.sub(r"^nest nest#", f"nest {variant.name}#", variant.script)
            (folder / f"{variant.name}.schedule").write_text(script)
        schedules = ["--schedules", folder] * (kind == "script")
        compiler = ["clang-22"] if kind == "plain" else [args.polynest, *schedules, "cc"]
        objects.append(source.with_suffix(".o"))
        subprocess.run([*compiler, "-O3", *args.flags, "-c", source, "-o", objects[-1]], check=True)
    # This flag links the code that makes subnormal results zero.
    subprocess.run(
        ["clang-22", "-O2", "-mdaz-ftz", "-rdynamic", CLOCK, *objects, "-lm", "-o", folder / "clock"], check=True
    )
    return folder / "clock"


def measure(variants: list[Variant], clock: Path) -> dict[str, list[float]]:
    ordered = sorted(variants, key=lambda variant: variant.nest.element)
    calls = [(variant, shape) for variant in ordered for shape in variant.nest.shapes()]
    lines = "".join(f"{it.name} {it.nest.element} {m} {n} {k}\n" for it, (m, n, k) in calls)
    runs = [subprocess.run([clock], input=lines, text=True, check=True, stdout=subprocess.PIPE) for _ in range(PASSES)]
    timings: dict[str, list[float]] = {}
    for (variant, _), *cycles in zip(calls, *(run.stdout.split() for run in runs)):
        timings.setdefault(variant.name, []).append(min(map(float, cycles)))
    return timings


def report(label: str, groups: list[list[Variant]]) -> None:
    errors = sorted(max(error, 1 / error) for group in groups for variant in group for _, error in variant.errors())
    shapes = [times for group in groups for times in zip(*(variant.cycles for variant in group))]
    regrets = [default / min(plain, default, *scripts) for plain, default, *scripts in shapes]
    ranked = []
    for plain, _, *scripts in groups:
        for at in range(len(plain.cycles)):
            rivals = [(it.estimates[at] or float("inf"), it.cycles[at]) for it in [plain, *scripts]]
            ranked.append(min(rivals)[1] / min(cycles for _, cycles in rivals))
    gains = [plain / default for plain, default, *_ in shapes]
    print(
        f"{label}: {len(groups)} nests, {len(shapes)} shapes, {len(errors)} timings\n"
        f"  error: median {statistics.median(errors):.2f}, nine in ten under {errors[len(errors) * 9 // 10]:.2f}\n"
        f"  regret: mean {statistics.mean(ranked):.2f} for the script that the model ranks first at each shape, "
        f"{statistics.mean(regrets):.2f} for the default build\n"
        f"  default build: gain {statistics.geometric_mean(gains):.2f}, {sum(gain < 0.9 for gain in gains)} under 0.9"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--polynest", type=lambda path: Path(path).resolve(), default="target/release/polynest")
    parser.add_argument("--flags", type=str.split, default=["-march=native"], help="for the compiler")
    parser.add_argument("--timings", type=Path, help="keeps timings, so that a changed model needs only the new ones")
    parser.add_argument("--table", type=Path, help="gets every estimate and timing, as JSON")
    args = parser.parse_args()
    timings = json.loads(args.timings.read_text()) if args.timings and args.timings.exists() else {}
    with tempfile.TemporaryDirectory() as name:
        groups = [variants_of(nest, args, Path(name)) for nest in NESTS]
        variants = [variant for group in groups for variant in group]
        missing = list({variant.name: variant for variant in variants if variant.name not in timings}.values())
        timings |= measure(missing, build(missing, args, Path(name)))
    for variant in variants:
        variant.cycles = timings[variant.name]
    if args.timings:
        args.timings.write_text(json.dumps(timings))
    if args.table:
        rows = [vars(it) | {"nest": it.nest.name, "shapes": it.nest.shapes()} for it in variants]
        args.table.write_text(json.dumps(rows))
    report("fitted on", [group for group in groups[0::2] if group])
    report("held out", [group for group in groups[1::2] if group])


if __name__ == "__main__":
    main()
