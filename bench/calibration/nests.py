"""The nests that the cost model is calibrated on, some written and some generated, and shapes for each."""

import math
import random
from dataclasses import dataclass

Shape = tuple[int, int, int]

GENERATED = 48
SHAPES_PER_NEST = 8
MOST_ITERATIONS = 2e7
MOST_ELEMENTS = 1.5e6
LONGEST_WINDOW = 11
PRELUDE = "#include <math.h>\n#define FOR(i, n) for (int i = 0; i < (n); i++)\n"


@dataclass(frozen=True)
class Nest:
    name: str
    element: str
    # The size of each loop around the deepest statement. A capital K is a short window.
    loops: str
    body: str

    def source(self, name: str) -> str:
        pointers = ", ".join(f"{self.element} *{array}" for array in "cab")
        return f"__attribute__((aligned(64))) void {name}(int m, int n, int k, {pointers}) {{ {self.body} }}\n"

    def shapes(self) -> list[Shape]:
        """Even in the logarithm of each length, with every other one about as long as it is broad. The last n is a power of two."""
        generator = random.Random(self.name)
        found: list[Shape] = []
        while len(found) < SHAPES_PER_NEST:
            scale = generator.uniform(0.5, 7.5)
            powers = [
                scale + generator.uniform(-0.3, 0.3) if len(found) % 2 else generator.uniform(0, 10) for _ in "mnk"
            ]
            m, n, k = (round(math.exp(power)) if size in self.loops else 1 for size, power in zip("mnk", powers))
            k = generator.randint(1, LONGEST_WINDOW) if "K" in self.loops else k
            iterations = math.prod({"m": m, "n": n}.get(size, k) for size in self.loops)
            n = 1 << n.bit_length() - 1 if len(found) == SHAPES_PER_NEST - 1 else n
            square = n * n if self.loops.count("n") > 1 else m * m if self.loops.count("m") > 1 else 0
            has_interior = min(m, n) > 2 or INTERIOR not in self.body
            if (
                has_interior
                and 20 <= iterations <= MOST_ITERATIONS
                and max(m * n, m * k, n * k, square) <= MOST_ELEMENTS
            ):
                found += [(m, n, k)] * ((m, n, k) not in found)
        return found


INTERIOR = "for (int i = 1; i < m - 1; i++) for (int j = 1; j < n - 1; j++)"
WRITTEN = [
    Nest("product", "float", "mnk", "FOR(i, m) FOR(j, n) { float s = 0; FOR(l, k) s += a[i*k + l] * b[l*n + j]; c[i*n + j] = s; }"),
    Nest("update", "double", "mnk", "FOR(i, m) FOR(l, k) FOR(j, n) c[i*n + j] += a[i*k + l] * b[l*n + j];"),
    Nest("dots", "int", "mnk", "FOR(i, m) FOR(j, n) { int s = 0; FOR(l, k) s += a[i*k + l] * b[j*k + l]; c[i*n + j] = s; }"),
    Nest("gram", "double", "mmn", "FOR(i, m) FOR(j, i + 1) { double s = 0; FOR(l, n) s += a[i*n + l] * a[j*n + l]; c[i*m + j] = s; }"),
    Nest("rows", "double", "mn", "FOR(i, m) { double s = 0; FOR(j, n) s += a[i*n + j] * b[j]; c[i] = s; }"),
    Nest("columns", "double", "mn", "FOR(i, m) FOR(j, n) c[j] += a[i*n + j] * b[i];"),
    Nest("turn", "float", "mn", "FOR(i, m) FOR(j, n) c[j*m + i] = a[i*n + j];"),
    Nest("outer", "double", "mn", "FOR(i, m) FOR(j, n) c[i*n + j] += a[i] * b[j];"),
    Nest("totals", "float", "mn", "FOR(j, n) { float s = 0; FOR(i, m) s += a[i*n + j]; c[j] = s; }"),
    Nest("scan", "float", "mn", "FOR(i, m) { float s = 0; FOR(j, n) c[i*n + j] = s += a[i*n + j]; }"),
    Nest("unit", "float", "mn", "FOR(i, m) { float s = 1; FOR(j, n) s += a[i*n + j] * a[i*n + j]; s = 1 / sqrtf(s); FOR(j, n) c[i*n + j] = a[i*n + j] * s; }"),
    Nest("peak", "float", "mn", "FOR(i, m) { float t = -2; int at = 0; FOR(j, n) if (a[i*n + j] > t) t = a[i*n + j], at = j; c[i] = at; }"),
    Nest("align", "int", "mn", f"{INTERIOR} {{ int u = c[(i-1)*n + j], v = c[i*n + j-1], d = c[(i-1)*n + j-1] + (a[i] != b[j]); u = (u < v ? u : v) + 1; c[i*n + j] = d < u ? d : u; }}"),
    Nest("taps", "float", "mn", "FOR(i, m) { float s = 0; FOR(j, n) s += a[i + j] * b[j]; c[i] = s; }"),
    Nest("window", "float", "mnKK", "FOR(i, m) FOR(j, n) { float s = 0; FOR(v, k) FOR(u, k) s += a[(i+v)*(n+k) + j+u] * b[v*k + u]; c[i*n + j] = s; }"),
    Nest("relax", "double", "kmn", f"FOR(t, k) {{ {INTERIOR} c[i*n + j] = .25 * (a[i*n + j-1] + a[i*n + j+1] + a[(i-1)*n + j] + a[(i+1)*n + j]); double *w = a; a = c; c = w; }}"),
    Nest("in_place", "double", "kmn", f"FOR(t, k) {INTERIOR} c[i*n + j] = .25 * (c[i*n + j-1] + c[i*n + j+1] + c[(i-1)*n + j] + c[(i+1)*n + j]);"),
    Nest("eliminate", "double", "nnn", "FOR(l, n) for (int i = l + 1; i < n; i++) { double f = c[i*n + l] /= c[l*n + l]; for (int j = l + 1; j < n; j++) c[i*n + j] -= f * c[l*n + j]; }"),
    Nest("paths", "int", "nnn", "FOR(l, n) FOR(i, n) FOR(j, n) { int d = c[i*n + l] + c[l*n + j]; c[i*n + j] = d < c[i*n + j] ? d : c[i*n + j]; }"),
    Nest("solve", "double", "mmn", "FOR(i, m) { FOR(j, n) c[i*n + j] = b[i*n + j]; FOR(l, i) FOR(j, n) c[i*n + j] -= 1e-3 * a[i*m + l] * c[l*n + j]; }"),
    Nest("pairs", "double", "mnk", "FOR(i, m) FOR(l, k) FOR(j, n) { double x = a[2*(i*k + l)], y = a[2*(i*k + l) + 1], u = b[2*(l*n + j)], v = b[2*(l*n + j) + 1]; c[2*(i*n + j)] += x*u - y*v; c[2*(i*n + j) + 1] += x*v + y*u; }"),
    Nest("forces", "float", "mn", "FOR(i, m) { float f = 0; FOR(j, n) { float x = a[3*i] - b[3*j], y = a[3*i + 1] - b[3*j + 1], r = x*x + y*y + .1f; f += x / (r * sqrtf(r)); } c[i] = f; }"),
    Nest("grey", "short", "mn", "FOR(i, m) FOR(j, n) c[i*n + j] = (77 * a[3*(i*n + j)] + 150 * a[3*(i*n + j) + 1] + 29 * a[3*(i*n + j) + 2]) >> 8;"),
    Nest("lines", "double", "mn", "FOR(j, n) for (int i = 1; i < m; i++) c[i*n + j] = (a[i*n + j] - c[(i-1)*n + j]) / (b[i*n + j] + 3);"),
]  # fmt: skip


def generated(number: int) -> Nest:
    """Two or three loops in any order around one statement, whose arrays each follow one or two of them."""
    generator = random.Random(number)
    element = generator.choice(["float", "float", "double", "double", "int", "short"])
    is_real = element in ("float", "double")
    sizes = dict(zip("ijl", "mnk"[: generator.choice([2, 2, 3])]))

    def cell(array: str, counters: list[str], reach: int = 0) -> str:
        places = [f"({counter} + {generator.randint(0, reach)})" for counter in counters]
        return (
            f"{array}[{places[0]} * ({sizes[counters[-1]]} + {reach}) + {places[1]}]"
            if places[1:]
            else f"{array}[{places[0]}]"
        )

    def counters(rank: int) -> list[str]:
        chosen = generator.sample(list(sizes), rank)
        return sorted(chosen) if generator.random() < 0.7 else chosen

    written, first, second = counters(generator.choice([1, 2, 2])), counters(2), counters(generator.choice([1, 2]))
    if {*written, *first, *second} != set(sizes):
        second = sorted(set(sizes) - {*written, *first})
    reach = generator.choice([0, 0, 2])
    value = " + ".join(cell("a", first, reach) for _ in range(1 + 2 * reach))
    operations = ["({}) * {}", "({}) * {}", "({}) - {}", "({0}) * ({0}) + 3 * {1}", "(({0}) > {1} ? ({0}) : {1})"]
    operations += ["({}) / ({} + 3)"] if is_real else ["(({}) ^ {}) >> 1"]
    value = generator.choice(operations).format(value, cell("b", second))
    target = cell("c", written)
    updates = [f"{target} += {value};"] * 3 + [f"{{ {element} v = {value}; {target} = v < {target} ? v : {target}; }}"]
    statement = generator.choice(updates + [f"{target} = {value};"] * 4 * (len(written) == len(sizes)))
    order = list(sizes) if generator.random() < 0.6 else generator.sample(list(sizes), len(sizes))
    loops = " ".join(f"FOR({counter}, {sizes[counter]})" for counter in order)
    return Nest(f"generated{number}", element, "".join(sizes.values()), f"{loops} {statement}")


NESTS = WRITTEN + [generated(number) for number in range(GENERATED)]
