//! What keeps builds short: LLVM leaves finished code alone, and equal nests share their work and their code.

use crate::{Folder, assert_has};

/// A matrix product whose names all end in `tag`.
fn product(tag: &str, real: &str) -> String {
    let text = "__attribute__((noinline)) void product@(int n@, const REAL *a@, const REAL *b@, REAL *c@) {
        for (int i@ = 0; i@ < n@; i@++) for (int j@ = 0; j@ < n@; j@++) for (int k@ = 0; k@ < n@; k@++)
          c@[i@ * n@ + j@] += a@[i@ * n@ + k@] * b@[k@ * n@ + j@]; }";
    text.replace('@', tag).replace("REAL", real).replace('\n', " ") + "\n"
}

fn versions(folder: &Folder, object: &str) -> Vec<String> {
    let symbols = folder.run(&format!("llvm-nm-22 --just-symbol-name {object}")).out;
    symbols.lines().filter(|name| name.contains(".polynest")).map(Into::into).collect()
}

#[test]
fn llvm_does_not_optimize_a_finished_version_again() {
    let folder = Folder::new();
    folder.write("one.c", product("", "float"));
    let flags = "-O3 -march=x86-64-v3 -Xclang -fdebug-pass-manager -S -emit-llvm";
    let log = folder.run(&format!("polynest cc {flags} one.c")).err;
    let runs = |pass: &str, function: &str| log.matches(&format!("Running pass: {pass} on {function} ")).count();
    assert_eq!(runs("InstCombinePass", "product.polynest"), 1, "{log}");
    for pass in ["SLPVectorizerPass", "LoopVectorizePass", "LoopUnrollPass", "LoopLoadEliminationPass"] {
        assert_eq!((runs(pass, "product.polynest"), runs(pass, "product.original")), (0, 1), "{pass}");
    }
}

#[test]
fn strength_reduction_finds_nothing_to_do_in_a_version() {
    let folder = Folder::new();
    folder.write("one.c", product("", "float"));
    folder.run("polynest cc -O3 -march=x86-64-v3 -S -emit-llvm one.c");
    let counters = |function: &str| {
        let reduce = format!("llvm-extract-22 --func={function} one.ll | opt-22 -S -passes=loop-reduce");
        folder.run(&reduce).out.matches("%lsr.iv").count()
    };
    assert_eq!(counters("product.polynest"), 0);
    assert!(counters("product.original") > 0);
}

/// Its later passes must not undo what was priced either.
#[test]
fn llvm_makes_no_branches_of_a_versions_selects() {
    let folder = Folder::new();
    // In the source's order, a running maximum goes through the 8 lanes of each vector.
    folder.write("s/align.schedule", "nest align#0\n");
    let source = "\"$ROOT\"/bench/everyday/local_alignment.cpp";
    let all = folder.run(&format!("polynest --schedules s c++ -O3 -march=znver2 -S {source} -o -")).out;
    let version = all.split(".polynest:").nth(1).and_then(|rest| rest.split(".cfi_endproc").next()).unwrap_or_default();
    assert!(version.matches("cmov").count() >= 8, "{version}");
}

#[test]
fn equal_nests_share_their_versions() {
    const MAIN: &str = "int printf(const char *, ...);
        extern long polynest_runs __attribute__((weak));
        float a[10000], b[10000], c[10000];
        int main(int count, char **words) {
          for (int i = 0; i < 10000; i++) a[i] = i % 7, b[i] = i % 5;
          product_1(100, a, b, c);
          product_1(20, a, b, c);
          long before = &polynest_runs ? polynest_runs : 0;
          product_2(90, b, a, c);
          product_2(50, c, a, c + 1);
          unsigned hash = 0;
          for (int i = 0; i < 10000; i++) hash = hash * 31 + ((unsigned *)c)[i];
          printf(\"%u\\n\", hash);
          return &polynest_runs && polynest_runs != before + 1;
        }";
    let folder = Folder::new();
    folder.write("all.c", product("_1", "float") + &product("_2", "float") + &product("_3", "double") + MAIN);
    let expected = folder.run("clang-22 -O3 all.c && ./a.out").out;
    for debug in ["", "-g"] {
        let built = folder.run(&format!("polynest --count-runs cc -O3 {debug} all.c && ./a.out"));
        assert_eq!(built.out, expected);
        let versions = versions(&folder, "a.out").join(" ");
        assert_has(&versions, "product_1.polynest");
        assert_has(&versions, "product_3.polynest");
        assert!(!versions.contains("product_2"), "{versions}");
    }
}

/// With this budget, a function has enough for the search of only a few nests.
#[test]
fn a_nest_that_equals_an_earlier_one_needs_no_search_and_keeps_its_own_names() {
    let folder = Folder::new();
    let nest = |at| {
        format!("for (long j{at} = 0; j{at} < n; j{at}++) for (long i = 0; i < n; i++) a[i][j{at}] += b[i][j{at}];\n")
    };
    let nests: String = (0..20).map(|at| nest(at) + "pause();\n").collect();
    folder.write(
        "many.c",
        format!("int pause(void); void many(long n, unsigned (*a)[64], unsigned (*b)[64]) {{\n{nests}}}"),
    );
    let told = folder.run("polynest --budget=150000 explain many.c -- -O3 -march=x86-64-v3").out;
    assert_eq!(told.matches("in many: transformed").count(), 20, "{told}");
    let last = told.split("many.c:").last().unwrap_or_default();
    assert!(last.contains(" j19") && !last.contains("j0"), "{last}");
}

#[test]
fn a_precedent_gives_the_script_that_the_search_would() {
    let folder = Folder::new();
    folder.write("alone.c", product("_2", "float"));
    folder.write("second.c", product("_1", "float") + &product("_2", "float"));
    let verdict = |file: &str| {
        let told = folder.run(&format!("polynest explain {file} -- -O3 -march=x86-64-v3")).out;
        told.split("in product_2: ").nth(1).unwrap_or_default().to_owned()
    };
    let alone = verdict("alone.c");
    assert_has(&alone, "inside k_2_tile");
    assert_eq!(alone, verdict("second.c"));
}

/// The copies meet their sizes in another order, and have other sizes beside them. Only one search fits the budget.
#[test]
fn the_copies_of_an_inlined_nest_share_one_search() {
    const CALLS: [&str; 6] = ["l, m, n", "m, n, l", "n, l, m", "m, l, n", "n, m, l", "l, n, m"];
    let calls: String = CALLS.iter().map(|sizes| format!("product({sizes}, a, b, c); pause(c);\n")).collect();
    let folder = Folder::new();
    folder.write(
        "copies.c",
        format!(
            "int printf(const char *, ...);
             extern long polynest_runs __attribute__((weak));
             float left[9000], right[9000], sums[9000];
             unsigned hash;
             __attribute__((noinline)) void pause(void *c) {{
               for (int i = 0; i < 9000; i++) hash = hash * 31 + ((volatile unsigned *)c)[i]; }}
             static inline __attribute__((always_inline)) void product(long p, long q, long r, float *a, float *b, float *c) {{
               for (long i = 0; i < p; i++) for (long j = 0; j < q; j++) for (long k = 0; k < r; k++)
                 c[i * q + j] += a[i * r + k] * b[k * q + j]; }}
             __attribute__((noinline)) void layers(long l, long m, long n, float *a, float *b, float *c) {{ {calls} }}
             int main(void) {{
               for (int i = 0; i < 9000; i++) left[i] = i % 7 * 0.3f, right[i] = i % 5 * 0.7f;
               layers(90, 61, 75, left, right, sums);
               printf(\"%u\\n\", hash);
               return &polynest_runs && polynest_runs < 6;
             }}"
        ),
    );
    let expected = folder.run("clang-22 -O3 copies.c && ./a.out").out;
    let built = folder.run("polynest --count-runs --budget=400000 cc -O3 -Rpass=polynest copies.c && ./a.out");
    assert_eq!(built.out, expected);
    assert_eq!(built.err.matches("jammed by").count(), CALLS.len(), "{}", built.err);
}

#[test]
fn nothing_is_searched_in_a_cold_function_or_in_a_fill_that_runs_once() {
    let folder = Folder::new();
    let fill = "for (int i = 0; i < 300; i++) for (int j = 0; j < 300; j++) grid[AT] = i * j % count;\n";
    let (rows, columns) = (fill.replace("AT", "i][j"), fill.replace("AT", "j][i"));
    let main =
        format!("int grid[300][300], pause(void); int main(int count, char **words) {{\n{rows}pause();\n{columns}}}\n");
    folder.write("cold.c", format!("__attribute__((cold)) {}{main}", product("", "float")));
    let remarks = folder.run("polynest cc -O3 -march=x86-64-v3 -Rpass=polynest -Rpass-missed=polynest -c cold.c").err;
    let verdict =
        |line: usize| remarks.lines().find(|it| it.starts_with(&format!("cold.c:{line}:"))).unwrap_or_default();
    assert_has(verdict(1), "the function is cold");
    assert_has(verdict(3), "it runs once, and only fills arrays");
    assert_has(verdict(5), "estimated");
}
