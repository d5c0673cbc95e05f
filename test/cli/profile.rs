//! `--profile` and `polynest report`.

use serde_json::{Value, json};

use crate::{Folder, assert_has};

const BUILD: &str = "polynest --profile cc -O3 -march=x86-64-v3 three_nests.c -o profiled";

fn nests(folder: &Folder) -> Vec<Value> {
    let report: Value = serde_json::from_str(&folder.run("polynest report --format json").out).unwrap();
    assert_eq!(report["version"], 1);
    report["nests"].as_array().unwrap().clone()
}

#[track_caller]
fn nest_in(nests: &[Value], function: &str) -> Value {
    let found = nests.iter().find(|nest| nest["function"].as_str().unwrap().ends_with(function));
    found.unwrap_or_else(|| panic!("no nest in {function}: {nests:#?}")).clone()
}

fn counts(nest: &Value) -> [u64; 2] {
    ["calls", "new_code_calls"].map(|key| nest[key].as_u64().unwrap())
}

#[test]
fn runs_add_up_to_exact_counts_with_their_failures_and_sizes() {
    let folder = Folder::new();
    let plain = folder.run("clang-22 -O3 -march=x86-64-v3 three_nests.c && ./a.out && ./a.out").out;
    let profiled = folder.run(&format!("{BUILD} && ./profiled && ./profiled"));
    assert_eq!((profiled.out, profiled.err), (plain, String::new()));

    let all = nests(&folder);
    assert!(all.is_sorted_by(|one, other| one["seconds"].as_f64() >= other["seconds"].as_f64()));
    let [product, chain, columns] = ["product", "chain", "add_columns"].map(|function| nest_in(&all, function));
    assert_eq!([&product, &chain, &columns].map(counts), [[6, 4], [600_000, 0], [6, 4]]);
    assert_eq!(product["guard_failures"], json!([{"check": "there is enough work", "calls": 2}]));
    assert_eq!(product["sizes"], json!([{"name": "n", "least": 2, "greatest": 160}]));
    assert_eq!((&product["line"], product["source"].as_array().unwrap().len()), (&json!(6), 3));
    assert_eq!((&chain["verdict"], &chain["guard_failures"]), (&json!("left-alone"), &json!([])));
    assert_eq!(columns["guard_failures"], json!([{"check": "to does not overlap from", "calls": 2}]));

    let text = folder.run("polynest report").out;
    for part in ["three_nests.c:6 in product: transformed", "ran in 4 of 6 calls", "steps = 1 to 3", "nest product#0"] {
        assert_has(&text, part);
    }
    let page = folder.run("polynest report --format html").out;
    assert_has(&page, "&lt;b&gt;bold");
    assert_has(&page, "<circle");
    assert!(!page.contains("<b>"));

    assert_has(&text, "pass arrays that lie apart");
    folder.run(&format!("sed -i 's/N, c + 1, c/N, a, c/' three_nests.c && {BUILD} && ./profiled"));
    assert_eq!(counts(&nest_in(&nests(&folder), "add_columns")), [3, 3]);
}

#[test]
fn damaged_and_stale_files_are_named_and_the_others_are_read() {
    let folder = Folder::new();
    folder.refuse("polynest report", &["no profile in polynest-profile", "--profile"]);
    folder.run(&format!("{BUILD} && POLYNEST_PROFILE=deep/er ./profiled"));
    let damage =
        "cd deep/er; truncate -s -8 chain-*; sed -i '1s/1/7/' product-*; : > empty.profile; echo no > x.profile";
    let report = folder.run(&format!("({damage}); polynest report deep/er"));
    assert_has(&report.out, "in add_columns");
    for (file, cause) in
        [("chain-", "truncated"), ("product-", "version 7"), ("empty", "truncated"), ("x.", "no profile")]
    {
        assert!(report.err.lines().any(|line| line.contains(file) && line.contains(cause)), "{}", report.err);
    }

    let other_build = BUILD.replace("--profile", "--profile --vector-width=2");
    let report = folder
        .run(&format!("./profiled; touch -d yesterday polynest-profile/*; {other_build}; ./profiled; polynest report"));
    assert_has(&report.err, "another build of its nest has run");
    assert_eq!(counts(&nest_in(&nests(&folder), "product"))[0], 3);
    folder.refuse("echo >> three_nests.c; polynest report", &["three_nests.c has changed"]);

    let blocked = folder.run("POLYNEST_PROFILE=three_nests.c/inside ./profiled");
    assert_eq!((blocked.out, blocked.err.lines().count()), (folder.run("./profiled").out, 1));
}

#[test]
fn threads_children_and_libraries_count_in_one_folder() {
    let folder = Folder::new();
    folder.write(
        "chain.c",
        "double chain(int n, double x) { for (int i = 0; i < n; i++) x = 3.9 * x * (1 - x); return x; }",
    );
    folder.write(
        "many.c",
        "#include <errno.h>\n#include <pthread.h>\n#include <sys/wait.h>\n#include <unistd.h>
        double chain(int, double);
        static void *work(void *unused) {
          errno = 77;
          for (int call = 0; call < 50000; call++) chain(3, 0.3);
          if (errno != 77) _exit(1);
          return 0;
        }
        int main(void) {
          if (chdir(\"bin\")) return 1;
          work(0);
          int child = fork();
          pthread_t other;
          pthread_create(&other, 0, work, 0), work(0), pthread_join(other, 0);
          if (child) waitpid(child, 0, 0);
          _exit(0);
        }",
    );
    folder.run(
        "polynest --profile cc -O2 -fPIC -shared chain.c -o libchain.so
         polynest --profile cc -O2 many.c -L. -lchain -Wl,-rpath,\"$PWD\" -pthread -o many
         ./many & ./many; wait $!",
    );
    let all = nests(&folder);
    assert_eq!(counts(&nest_in(&all, "chain"))[0], 2 * 5 * 50_000);
}

#[test]
fn each_language_is_profiled_and_only_on_request() {
    let folder = Folder::new();
    folder.write(
        "rows.cpp",
        "#include <stdexcept>
        [[gnu::noinline]] void check(int i) { if (i == 5) throw std::range_error(\"five\"); }
        [[gnu::noinline]] int rows(int n) { try { for (int i = 0; i < n; i++) check(i); } catch (...) { return 1; } return 0; }
        int main(int argc, char **) { return rows(argc + 2) + rows(argc + 8) != 1; }",
    );
    folder.write(
        "columns.f90",
        "program columns
          real :: x = 0.3
          do i = 1, 100000 + command_argument_count()
            x = 3.9 * x * (1 - x)
          end do
          print *, x
        end",
    );
    folder.write(
        "steps.rs",
        "#[inline(never)] fn steps(n: usize, mut x: f64) -> f64 { for _ in 0..n { x = 3.9 * x * (1.0 - x); } x }
        fn main() { let n = std::env::args().count(); println!(\"{}\", steps(n + 9, 0.3) + steps(n + 99, 0.4)); }",
    );
    folder.run(
        "polynest --profile c++ -O2 -flto rows.cpp -o rows; polynest --profile fc -O2 columns.f90 -o columns
         polynest --profile rustc -O steps.rs; ./rows; ./columns; ./steps",
    );
    let all = nests(&folder);
    assert_eq!(["rows", "steps"].map(|function| counts(&nest_in(&all, function))[0]), [2, 2]);
    assert!(all.iter().any(|nest| nest["file"] == "columns.f90" && nest["calls"] == 1));
    assert!(!folder.run("polynest cc -O2 -S three_nests.c -o -").out.contains("profile"));
}
