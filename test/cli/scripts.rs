//! Schedule scripts: each step, the way through export and back, and every kind of refusal.

use serde_json::Value;

use crate::{Folder, assert_has};

const CC: &str = "cc -O2 -march=x86-64-v3";
/// How often `scripted.c` calls each of its functions.
const CALLS: u32 = 3;

struct Scripted {
    folder: Folder,
    results: String,
}

impl Scripted {
    fn new() -> Self {
        let folder = Folder::new();
        let results = folder.run("clang-22 -O1 -march=x86-64-v3 scripted.c -o plain; ./plain").out;
        Self { folder, results }
    }

    fn build(&self, function: &str, steps: &str) -> String {
        self.folder.write("s/my.schedule", format!("nest {function}#0\n{steps}\n"));
        format!("polynest --only-function {function} --count-runs --schedules s {CC} -Rpass=polynest scripted.c -o new")
    }

    /// Requires the plain build's results, new code in so many calls, and a verdict with this text.
    #[track_caller]
    fn runs(&self, function: &str, steps: &str, runs: u32, verdict: &str) {
        assert_has(&self.folder.run(&self.build(function, steps)).err, verdict);
        let run = self.folder.run("OMP_NUM_THREADS=3 ./new");
        assert_eq!((run.out, run.err), (self.results.clone(), format!("{runs}\n")), "{steps}");
    }

    #[track_caller]
    fn refuses(&self, function: &str, steps: &str, parts: &[&str]) {
        self.folder.refuse(&format!("rm -f new; {}", self.build(function, steps)), parts);
        assert!(!self.folder.path("new").exists());
    }
}

#[test]
fn each_step_does_what_it_says_and_keeps_the_results() {
    let scripted = Scripted::new();
    let time_tiles = "tile t 4\nfuse i, i2\nskew i by 2*t\nskew i by 1 in S1\ntile i 64";
    for (function, steps, verdict) in [
        ("product", "permute k j i", "reordered to k j i"),
        ("product", "tile i 5, j 7", "i and j tiled"),
        ("product", "jam i 3", "i jammed by 3"),
        ("product", "vectorize j 12 lanes 4", "j vectorized by 12"),
        ("product", "distribute S0 {\npermute j i\n}\npermute i k j", "reordered to i k j"),
        ("product", "tile j 16, k 8\npack a, b inside k_tile\njam i 2\nvectorize j 8", "a and b packed"),
        ("product", "parallel i pieces 2 when height >= 10", "i in parallel"),
        ("product", "vectors always, lanes 2\nbudget 9000000\npermute i k j", "j vectorized by 2"),
        ("relax", "skew column by row\npermute column row", "column skewed"),
        ("relax", "split row < 2\npermute row\nvectorize column 4", "row split at the border"),
        ("relax", "sweep S0 at (row + 1) / 3", "transformed"),
        ("relax", "reverse column\npermute column row", "reordered to column row"),
        ("scan", "split i >= n / 2", "i split"),
        ("smooth", &format!("{time_tiles}\npermute t\nrestore i"), "i fused"),
        ("smooth", &format!("{time_tiles}\nwavefront t_tile, i_tile"), "t in parallel"),
        ("rows", "expand line\nparallel i", "i in parallel"),
        ("rows", "privatize line\ndistribute i {\nparallel i\n}", "i in parallel"),
    ] {
        scripted.runs(function, steps, CALLS, verdict);
    }
}

#[test]
fn the_first_version_whose_condition_holds_runs() {
    let scripted = Scripted::new();
    // The heights are 3, 32 and 61, and n is 9 more.
    scripted.runs("product", "when height < 4\nkeep\nwhen height % 2 == 0 or n < 0\njam i 2", 1, "jammed");
    scripted.runs(
        "product",
        "when volume(height, n) > 1312\njam i 2\nwhen min(height, n) == 32\nkeep\notherwise",
        2,
        "",
    );
    // The product of the lengths is a multiple of 2^64, and negative lengths count as none.
    let huge = ["height * 65536"; 4].join(", ");
    scripted.runs("product", &format!("when volume({huge}, height - 3) >= 9\njam i 2"), 2, "jammed");
    scripted.runs("product", "when volume(4 - height, 13 - n) >= 1\njam i 2", 1, "jammed");
}

#[test]
fn an_illegal_step_names_its_line_and_the_dependence_that_it_breaks() {
    let scripted = Scripted::new();
    let reversed =
        ["s/my.schedule:3: `permute column row`: it breaks a dependence on grid", "row = 1, column = 1) writes grid"];
    scripted.refuses("relax", "\npermute column row", &reversed);
    for (function, steps, cause) in [
        ("relax", "jam row 2", "the other way round"),
        ("relax", "parallel row", "at the same time"),
        ("scan", "vectorize i 4", "dependence on total"),
        ("smooth", "permute t\nfuse i, i2", "dependence on now"),
        ("smooth", "distribute S1", "dependence on now"),
        ("smooth", "pack now", "copies the element"),
        ("product", "split k >= 2", "is not in loop k"),
        ("product", "privatize c", "no long loop fills c"),
        ("product", "inline c", "c is no array of the function's own"),
        ("product", "contract c", "c is no matrix of the function's own"),
        ("smooth", "prune", "no sum over a sweep"),
        ("product", "roll", "not independent copies"),
        ("product", "expand c", "no loop uses c as scratch"),
        ("product", "partials", "no reduction"),
        ("product", "regular", "no table of neighbours"),
        ("product", "block k 16", "no loop inside k updates an array from a pivot"),
        ("product", "permute i q", "no loop q; its loops are i, j, k"),
        ("product", "jam i 2\ntile i 4", "already placed loop i"),
        ("product", "jam i 4000", "from 1 to 64"),
        ("product", "pack b\nvectorize j 8", "inside a tile of loop j"),
        ("product", "parallel i\nparallel j", "parallel too"),
        ("product", "when depth < 4", "no size depth; its sizes are height, n"),
        ("product", "permute i\nkeep", "only step"),
        ("product", "tile i, 4", "my.schedule:2: expected a whole number"),
        ("product", "skew j by -j", "`skew j by -j`: a skew has cancelled"),
        ("product", "when n < 9\nkeep\nwhen n < 8", "4: this version could never run"),
        ("product", "when nothing < 9\nkeep", "no size nothing"),
        ("product", "jam i 64\njam j 64", "512 unrolled copies"),
        ("twice", "tile j 16384\npack b\ntile j 5000\npack a\njam i 2\nvectorize j 16", "inside different tiles"),
    ] {
        scripted.refuses(function, steps, &["polynest: error: s/my.schedule:", cause]);
    }
}

#[test]
fn the_manual_s_example_runs() {
    let (folder, manual) = (Folder::new(), include_str!("../../docs/scripts.md"));
    let block = |language: &str| manual.split(&format!("```{language}\n")).nth(1).unwrap().split("```").next().unwrap();
    folder.write("example.c", block("c"));
    folder.write("schedules/example.schedule", block("schedule").replace('\n', "\r\n"));
    folder.write(
        "caller.c",
        r#"#include <stdio.h>
        void product(int, int, const float *, const float *, float *);
        __attribute__((weak)) long polynest_runs;
        float a[9 * 300], b[300 * 300], c[9 * 300];
        int main(void) {
          for (int i = 0; i < 300 * 300; i++) a[i % 2700] = i % 11 * 0.1f, b[i] = i % 7 * 0.3f;
          product(3, 300, a, b, c), product(9, 299, a, b, c);
          for (int i = 0; i < 2700; i++) printf("%a\n", c[i]);
          fprintf(stderr, "%ld", polynest_runs);
        }"#,
    );
    let plain = folder.run("clang-22 -c caller.c; clang-22 -O3 example.c caller.o; ./a.out").out;
    let new = folder.run("polynest --count-runs --schedules schedules cc -O3 example.c caller.o; ./a.out");
    assert_eq!((new.out, &new.err[..]), (plain, "2"));
    let explained = folder.run("polynest --schedules schedules explain --format json example.c").out;
    let nest = &serde_json::from_str::<Value>(&explained).unwrap()["nests"][0];
    assert_eq!(
        nest["script"].as_str().unwrap().split_once('\n').unwrap().1,
        block("schedule").split_once('\n').unwrap().1
    );
}

#[test]
fn an_export_gives_the_same_object_without_its_options() {
    let folder = Folder::new();
    for options in [
        "",
        "--force --parallel --tile-size=8 --vector-width=4",
        "--l1-size=4K --l2-size=16K --parallel",
        "--budget=9000",
    ] {
        folder.run(&format!("rm -rf s; polynest {options} --export-schedules s {CC} -c scripted.c -o first.o"));
        assert_eq!(folder.run(&format!("polynest --schedules s {CC} -c scripted.c -o second.o")).err, "");
        assert!(folder.read("first.o") == folder.read("second.o"), "{options}");
    }
}

#[test]
fn names_come_from_the_source_and_outlast_flags_and_edits_elsewhere() {
    let folder = Folder::new();
    folder.run("polynest --export-schedules s cc -O3 -march=x86-64-v4 -c scripted.c");
    let exported = String::from_utf8(folder.read("s/product.0.schedule")).unwrap();
    // Stored scripts hold this fingerprint, so it may change only with their format.
    assert_has(
        &exported,
        "nest product#0\nformat 1\nfingerprint bdc270ce\nlevel O3\nloops i, j, k\narrays c, a, b\nsizes height, n\n",
    );
    assert!(!folder.run("llvm-readelf-22 -S scripted.o").out.contains("debug"));

    let source = String::from_utf8(folder.read("scripted.c")).unwrap();
    let (first, added) =
        ("  for (int i = 0; i < height; i++)\n", "  for (int z = 1; z < n; z++)\n    printf(\"%d\", z);\n");
    folder.write("edited.c", format!("\n\nint added;\n{}", source.replace(first, &format!("{added}{first}"))));
    for flags in ["-O2 -g scripted.c", "-O3 -march=znver3 -gline-tables-only scripted.c", "-O3 edited.c"] {
        let messages =
            folder.run(&format!("polynest --only-function product --schedules s cc -Rpass=polynest -c {flags}")).err;
        assert_has(&messages, "schedule imported");
    }

    folder.write("stale.c", source.replace("b[k * n + j]", "b[j * n + k]"));
    folder.refuse("polynest --schedules s cc -O3 -c stale.c", &["s/product.0.schedule:1: the script is stale"]);
    folder.write("s/product.0.schedule", "\nnest product#3\njam i 2");
    folder
        .refuse("polynest --schedules s cc -O3 -c scripted.c", &["product.0.schedule:2: it matches no nest", "has #0"]);
    folder.write("s/product.0.schedule", "nest product#3\nkeep");
    assert_has(
        &folder.run("polynest --schedules s cc -O3 -c scripted.c").err,
        "warning: s/product.0.schedule:1: it matches no",
    );
}

#[test]
fn scripts_work_in_every_language_and_through_the_plugin_alone() {
    let folder = Folder::new();
    folder.write(
        "turn.cpp",
        "namespace m { template <class T> void turn(int n, T *a, const T *b) {
        for (int i = 0; i < n; i++) for (int j = 0; j < n; j++) a[i * n + j] += b[j * n + i]; }
        template void turn(int, float *, const float *); template void turn(int, double *, const double *); }",
    );
    folder.write("turn.f90", "subroutine turn(n, a, b)\nreal a(n, n), b(n, n)\ndo i = 1, n\ndo j = 1, n\na(i, j) = b(i, j) + 1\nend do\nend do\nend");
    folder.write(
        "turn.rs",
        "#[inline(never)] pub fn turn(n: usize, a: &mut [[f32; 900]]) {
        for i in 0..900 { for row in &mut a[n..] { row[i] += 1.0 } } }
        fn main() { turn(std::env::args().count(), &mut vec![[0.0; 900]; std::env::vars().count()]) }",
    );
    let plugin =
        "clang-22 -O2 -fplugin=$POLYNEST_PLUGIN -fpass-plugin=$POLYNEST_PLUGIN -mllvm -polynest-OPTION=s -c product.c";
    for (command, count) in [
        ("polynest --no-dispatch --OPTION s c++ -O2 -c turn.cpp", 2),
        ("POLYNEST_OPTIONS='--OPTION s' polynest fc -O2 -c turn.f90", 1),
        ("polynest --OPTION s --only-function turn rustc -O turn.rs", 1),
        (plugin, 1),
    ] {
        let build = |option: &str| {
            format!(
                "{} -o out",
                command.replace("OPTION ", &format!("{option} ")).replace("OPTION=", &format!("{option}="))
            )
        };
        folder.run(&format!(
            "rm -rf s; {}; mv out first; {}; cmp out first",
            build("export-schedules"),
            build("schedules")
        ));
        assert_eq!(folder.run("grep -L '^keep' s/* || true").out.lines().count(), count, "{command}");
        folder.run("for file in $(grep -L '^keep' s/*); do echo 'jam nowhere 2' >> $file; done");
        assert_has(&folder.run(&format!("! {}", build("schedules"))).err, "the nest has no loop nowhere");
    }
}

#[test]
fn every_order_of_a_product_s_loops_gets_one_script() {
    let (folder, orders) = (Folder::new(), ["ijk", "ikj", "jik", "jki", "kij", "kji"]);
    let function = |order: &str| {
        let loops: String = order.chars().map(|it| format!("for (int {it} = 0; {it} < n; {it}++) ")).collect();
        format!(
            "void {order}(int n, float a[n][n], float b[n][n], float c[n][n]) {{ {loops}c[i][j] += a[i][k] * b[k][j]; }}\n"
        )
    };
    folder.write("orders.c", orders.map(function).concat());
    folder.run(&format!("polynest --export-schedules s {CC} -c orders.c"));
    let steps = orders.map(|order| folder.run(&format!("grep '^ ' s/{order}.0.schedule")).out);
    assert!(steps[0].contains("jam i") && steps.iter().all(|own| *own == steps[0]), "{steps:#?}");
}

#[test]
fn a_chosen_schedule_keeps_its_kernel_through_jscop_with_its_script_or_without() {
    let folder = Folder::new();
    let steps = |options: &str| {
        folder.run(&format!("polynest --no-dispatch {options} explain product.c -- -march=x86-64-v3")).out
    };
    // A file holds the version for typical sizes, which is the one with tiles.
    let kernel = |text: String| {
        let lines = text
            .split("when ")
            .find(|version| version.contains("tile j"))
            .unwrap_or_default()
            .lines()
            .map(str::trim)
            .filter(|line| ["tile j", "pack", "jam", "vectorize"].iter().any(|it| line.starts_with(it)));
        lines.map(String::from).collect::<Vec<_>>()
    };
    let chosen = kernel(steps("--export-jscop j --jscop-schedule chosen"));
    assert_eq!(chosen.len(), 4, "{chosen:?}");
    assert_eq!(kernel(steps("--import-jscop j")), chosen);
    folder.run("grep -q polynest_script j/*; sed -i s/polynest_script/other/ j/*");
    assert_eq!(kernel(steps("--import-jscop j")), chosen);
    folder.run("sed -i 's/other/polynest_script/; s,)/6),)/5),' j/*");
    assert_has(&steps("--import-jscop j"), "jam i 5");
}

#[test]
fn a_typed_script_keeps_its_function_from_being_inlined_and_an_exported_one_says_when_it_was() {
    let folder = Folder::new();
    let source = String::from_utf8([folder.read("product.c"), folder.read("main.c")].concat()).unwrap();
    folder.write("whole.c", source.replacen("void product", "static void product", 1));
    let build = "polynest --schedules s cc -O2 -Rpass=polynest whole.c; ./a.out";
    folder.write("s/product.schedule", "nest product#0\npermute k i j");
    let run = folder.run(build);
    assert_has(&run.err, "reordered to k i j");
    assert_eq!(run.out, crate::SUM);
    folder.write("s/product.schedule", "nest product#0\nfingerprint 1\npermute k i j");
    assert_has(&folder.run(build).err, "warning: s/product.schedule:1: it matches no nest: its function is inlined");
}

#[test]
fn a_script_finds_its_own_nest_among_lookalikes() {
    let folder = Folder::new();
    let nest =
        |array: &str| format!("for (int i = 0; i < n; i++) for (int j = 0; j < n; j++)\n{array}[j * n + i] += 1;\n");
    let source = |nests: &str| {
        format!(
            "static __attribute__((noinline)) void work(int n, float *a, float *b) {{\n{nests}}}\nvoid *use = work;"
        )
    };
    folder.write("one/u.c", source(&nest("a")));
    folder.write("two/u.c", source("for (int i = 1; i < n; i++) a[i] = a[i - 1] * b[i];"));
    let build =
        |option: &str| folder.run(&format!("polynest --{option} s cc -O2 -Rpass=polynest -c one/u.c two/u.c")).err;
    build("export-schedules");
    assert!(!build("schedules").contains("warning"));
    folder.write("one/u.c", source(&(nest("b") + &nest("a"))));
    let messages = build("schedules");
    let imported: Vec<_> = messages.lines().filter(|line| line.contains("schedule imported")).collect();
    assert!(matches!(imported[..], [only] if only.starts_with("one/u.c:4:")), "{messages}");

    // At -O3 LLVM makes a nest for each value of the flag.
    let flagged = "void f(int n, int flag, float *a) { for (int i = 0; i < n; i++) for (int j = 0; j < n; j++)
        if (flag) a[j * n + i] += 1; else a[j * n + i + 1] *= 3; }";
    folder.write("flag.c", flagged);
    let messages =
        folder.run("polynest --export-schedules t cc -O3 -c flag.c; polynest --schedules t cc -O2 -c flag.c").err;
    assert_has(&messages, "f.0.schedule:1: its nest was different at the level of the export");
}
