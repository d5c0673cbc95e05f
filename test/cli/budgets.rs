//! Running out of a budget leaves a nest alone and says so, and nothing depends on the clock.

use crate::{Folder, SUM, assert_has};

/// A function with `body` in a nest that gains from an interchange, `nests` times over, each with its number for `@`.
fn function(name: &str, nests: usize, body: &str) -> String {
    let nest = format!("for (long j = 0; j < n; j++) for (long i = 0; i < n; i++) {{ {body} }}\n");
    let all: String = (0..nests).map(|at| nest.replace('@', &at.to_string())).collect();
    format!("void {name}(long n, unsigned (*a)[64], unsigned (*b)[64]) {{\n{all}}}\n")
}

#[test]
fn any_budget_gives_the_right_result_and_a_verdict() {
    let folder = Folder::new();
    folder.run("clang-22 -c main.c");
    let verdicts = [1, 3000, 10_000, 20_000, 40_000, 80_000, 5_000_000].map(|budget| {
        let flags = "-O3 -march=x86-64 -Rpass=polynest -Rpass-missed=polynest";
        let built = folder.run(&format!("polynest --force --budget={budget} cc {flags} main.o product.c && ./a.out"));
        assert_eq!(built.out, SUM, "{budget}");
        let verdict = built.err.lines().find(|line| line.contains("product.c:3:")).unwrap_or_default().to_owned();
        assert!(verdict.contains("transformed") || verdict.contains("budget"), "{budget}: {}", built.err);
        verdict
    });
    assert_has(&verdicts[0], "more operations than the budget allows");
    assert_has(&verdicts[verdicts.len() - 1], "jammed by");
}

#[test]
fn a_function_shares_a_budget_among_its_nests_but_not_with_the_next_function() {
    let folder = Folder::new();
    folder
        .write("many.c", function("many", 20, "a[i][j] += b[i][j] ^ @;") + &function("next", 1, "a[i][j] -= b[i][j];"));
    let flags = "-O3 -Rpass=polynest -Rpass-missed=polynest -S -emit-llvm";
    let remarks = folder.run(&format!("polynest --budget=150000 cc {flags} many.c")).err;
    let verdict =
        |line: usize| remarks.lines().find(|it| it.starts_with(&format!("many.c:{line}:"))).unwrap_or_default();
    assert_has(verdict(2), "transformed");
    assert_has(verdict(21), "more operations than the budget allows");
    assert_has(verdict(24), "transformed");
}

#[test]
fn the_last_of_a_files_budget_goes_to_deep_nests() {
    let terms: String = (0..120).map(|at| format!("(b[i + {at}][j] >> {}) ^ ", at % 7)).collect();
    let shallow = |at: usize| function(&format!("shallow_{at}"), 1, &format!("a[i][j] += {terms}{at};"));
    let folder = Folder::new();
    let explain = |source: String| {
        folder.write("file.c", source);
        folder.run("polynest explain --cpu x86-64-v3 file.c").out
    };
    let told = explain((1..75).map(shallow).collect::<String>() + "#include \"product.c\"\n");
    assert_has(&told, "in product: transformed");
    let refused = told.split("\n\n").find(|it| it.contains("the file's budget")).unwrap_or_default();
    assert_has(refused, "try       raise --budget, or split the file");
    let number = refused.split(['_', ':']).nth(2).and_then(|text| text.parse().ok());
    assert_has(&explain(shallow(number.expect(refused))), ": transformed\n");
}

#[test]
fn code_that_would_grow_too_much_is_left_alone() {
    let folder = Folder::new();
    let terms: Vec<_> = (0..60).map(|at| format!("(b[i + {at}][j] >> {})", at % 7)).collect();
    folder.write("wide.c", function("wide", 1, &format!("a[i][j] += {};", terms.join(" ^ "))));
    let flags = "-O3 -march=x86-64 -Rpass-missed=polynest -S -emit-llvm";
    let remarks = folder.run(&format!("polynest --force --vector-width=64 cc {flags} wide.c")).err;
    assert_has(&remarks, "the new code would be larger than the budget allows");
}

#[test]
fn narrower_vectors_are_taken_where_the_widest_need_too_much_code() {
    let flags = "-O3 -march=znver4 -Rpass=polynest -Rpass-analysis=polynest -S -emit-llvm -I \"$ROOT\"/test/programs";
    let remarks =
        Folder::new().run(&format!("polynest --force cc {flags} \"$ROOT\"/test/programs/model/row_tables.c")).err;
    assert_has(&remarks, "wider vectors would need more code than the budget allows");
}

/// For this processor, the search's best is a wavefront of 32 rows.
#[test]
fn a_forced_nest_keeps_its_order_where_the_best_needs_too_much_code() {
    let flags = "-O3 -march=znver2 -Rpass=polynest -S -emit-llvm -I \"$ROOT\"/test/programs";
    let remarks =
        Folder::new().run(&format!("polynest --force cc {flags} \"$ROOT\"/test/programs/model/row_tables.c")).err;
    assert_has(&remarks, "row_tables.c:10:3: remark: transformed");
}

#[test]
fn a_guard_that_would_grow_too_much_leaves_the_nest_alone() {
    let folder = Folder::new();
    let each = |text: fn(usize) -> String| (0..60).map(text).collect::<String>();
    let (arrays, body) = (each(|at| format!(", unsigned *a{at}")), each(|at| format!("a{at}[i] += {at} + 1;")));
    folder.write("arrays.c", format!("void arrays(long n{arrays}) {{ for (long i = 0; i < n; i++) {{ {body} }} }}"));
    let remarks = folder.run("polynest --force cc -O3 -Rpass-missed=polynest -S -emit-llvm arrays.c").err;
    assert_has(&remarks, "too many run-time checks");
}

#[test]
fn the_same_input_gives_the_same_bytes() {
    let folder = Folder::new();
    let compile = "polynest --force --parallel cc -O3 -g -I \"$ROOT\"/test/programs -S -emit-llvm -o - \
                   \"$ROOT\"/test/programs/guard/row_tables.c";
    let first = folder.run(compile).out;
    assert_has(&first, "GOMP_parallel");
    (0..2).for_each(|_| assert!(folder.run(compile).out == first, "two builds differ"));
}

#[test]
fn thin_lto_gives_the_same_bytes_on_any_number_of_threads() {
    let folder = Folder::new();
    folder.run("for k in 1 2 3; do sed s/product/product$k/ product.c > copy$k.c; done");
    folder.run("polynest cc -O2 -g -fPIC -flto=thin -c copy?.c");
    let link = |jobs: usize| {
        folder.run(&format!("polynest --force cc -O2 -flto=thin -shared -Wl,--thinlto-jobs={jobs} copy?.o -o all.so"));
        folder.read("all.so")
    };
    assert!(link(1) == link(3), "the two links differ");
    // Only new code reserves scratch.
    assert_has(&folder.run("llvm-nm-22 all.so").out, "polynest.pool");
}

#[test]
fn a_function_gets_the_same_code_whatever_comes_before_it() {
    let folder = Folder::new();
    folder.write("other.c", function("other", 2, "a[i][j] += b[i][j];") + "#include \"product.c\"\n");
    let code = |source: &str| {
        folder.run(&format!("polynest --force cc -O3 -ffunction-sections -c {source} -o code.o"));
        folder.run("llvm-objdump-22 -d --disassemble-symbols=product code.o").out
    };
    assert_eq!(code("product.c"), code("other.c"));
}

/// Each link uses the one before it twice, so a walk that does not share its results never ends.
#[test]
fn long_chains_of_values_are_walked_once() {
    let links = |link: fn(usize) -> String| (0..64).map(link).collect::<String>();
    let rules = links(|r| format!("if (a[i][{r}] & 1 && b[i][{r}] > 9) x += a[i][{r}] / b[i][{r}];"));
    let bounds = links(|r| format!("t = x < y + b[0][{r}] ? x : y + b[0][{r}], y = y > x - {r} ? y : x - {r}, x = t;"));
    let quotients = links(|r| format!("x = x / {} + x % {};", r % 20 * 2 + 3, r % 20 * 2 + 5));
    let products = links(|r| format!("t = x * y + {r}, y = x * x + y, x = t;"));
    let nest = "for (long j = 0; j < y; j++) for (long i = 0; i < x; i++) a[i][j] += b[i][j];";
    for body in [
        format!("unsigned x = 0; for (long i = 0; i < n; i++) {{ {rules} }} a[0][0] = x;"),
        format!("long x = n, y = m, t; {bounds} {nest}"),
        format!("for (long i = 0; i < n; i++) {{ unsigned long x = i + m; {quotients} a[0][i] += b[0][x]; }}"),
        format!("unsigned long x = n, y = m, t; {products} {nest}"),
    ] {
        let folder = Folder::new();
        folder
            .write("chain.c", format!("void chain(long n, long m, unsigned (*a)[64], unsigned (*b)[64]) {{ {body} }}"));
        let flags = "-O3 -c -Rpass=polynest -Rpass-missed=polynest -Rpass-analysis=polynest";
        let remarks = folder.run(&format!("ulimit -v 3000000; polynest --force cc {flags} chain.c")).err;
        assert_has(&remarks, "chain.c:1:");
        assert!(!remarks.contains("internal error"), "{remarks}");
    }
}
