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
