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
    let report = folder.run(&format!("./profiled; {other_build}; ./profiled; polynest report"));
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

#[test]
fn a_nest_in_a_loop_is_counted_exactly_on_any_thread() {
    let folder = Folder::new();
    folder.write(
        "rounds.c",
        "#include <pthread.h>
        __attribute__((noinline)) int rounds(int n, float *cells, float *volatile *targets, volatile int *last) {
          for (int round = 0;; round++) {
            float *to = targets[round % 3];
            for (int j = 0; j < n; j++)
              for (int i = 0; i < n; i++) to[i * n + j] += cells[i * n + j];
            if (round == *last) return round;
          }
        }
        static void *work(void *unused) {
          float cells[128] = {0}, *targets[] = {cells + 1, cells + 64, cells + 64};
          volatile int last = 29999, n = 4;
          rounds(n, cells, targets, &last);
          return 0;
        }
        int main(void) {
          pthread_t other;
          pthread_create(&other, 0, work, 0), work(0), pthread_join(other, 0);
        }",
    );
    let build = "polynest --force --profile cc -O2 -pthread rounds.c";
    assert_has(&folder.run(&format!("{build} -S -o -; {build}; ./a.out")).out, "profile.leave.batch.new");
    let inner = nests(&folder).into_iter().find(|nest| nest["line"] == 5).unwrap();
    assert_eq!(counts(&inner), [60_000, 40_000]);
    assert_eq!(inner["guard_failures"][0]["calls"], 20_000);
}

#[test]
fn sizes_in_memory_are_recorded_where_the_guard_may_load_them() {
    let folder = Folder::new();
    folder.write(
        "fields.c",
        "struct shape { int rows, columns; };
        __attribute__((noinline)) void fields(const struct shape *outer, const struct shape *inner, char *cells) {
          for (int i = 0; i < outer->rows; i++)
            for (int j = 0; j < inner->columns; j++) cells[i * 64 + j] += 1;
        }
        __attribute__((noinline)) void sheltered(int n, int m, const struct shape *shape, char *cells) {
          for (int i = 0; i < n; i++)
            for (int k = i; k < m; k++)
              for (int j = 0; j < shape->columns; j++) cells[k * 64 + j] += 1;
        }
        int main(int argc, char **argv) {
          static char cells[4096];
          struct shape small = {argc + 2, argc + 4}, large = {argc + 30, argc + 40};
          fields(&small, &small, cells), fields(&large, &large, cells);
          sheltered(argc + 1, argc - 1, argc ? 0 : &small, cells), sheltered(argc, argc + 6, &large, cells);
        }",
    );
    folder.write(
        "vectors.cpp",
        "#include <vector>
        [[gnu::noinline]] void vectors(std::vector<std::vector<char>> &rows) {
          for (std::size_t i = 0; i < rows.size(); i++)
            for (std::size_t j = 0; j < rows[0].size(); j++) rows[i][j] += 1;
        }
        int main(int argc, char **) { std::vector rows(argc + 20, std::vector<char>(argc + 50)); vectors(rows); }",
    );
    folder.run("polynest --profile cc -O2 fields.c; ./a.out; polynest --profile c++ -O2 vectors.cpp; ./a.out");
    let all = nests(&folder);
    for (function, expected) in
        [("fields", [[3, 31], [5, 41]]), ("sheltered", [[0, 7], [41, 41]]), ("vectors", [[21, 21], [51, 51]])]
    {
        let own = all.iter().filter(|nest| nest["function"] == function && nest["depth"] == 0);
        let sizes: Vec<_> = own.flat_map(|nest| nest["sizes"].as_array().unwrap()).collect();
        for [least, greatest] in expected {
            let is_it = |size: &&Value| size["least"] == least && size["greatest"] == greatest;
            assert!(sizes.iter().any(is_it), "{function}: {least} to {greatest} in {sizes:?}");
        }
    }
}

#[test]
fn a_program_keeps_its_own_names_for_what_the_library_has() {
    let folder = Folder::new();
    folder.write(
        "own.c",
        "#include <string.h>
        extern char **environ;
        double open[9], close[9];
        char *getenv(const char *name) {
          size_t length = strlen(name);
          for (char **at = environ; *at; at++)
            if (!strncmp(*at, name, length) && (*at)[length] == '=') return *at + length + 1;
          return 0;
        }
        int main(int argc, char **argv) {
          for (int day = 1; day < 8 + argc; day++) close[day] = close[day - 1] * open[day];
        }",
    );
    folder.run("polynest --profile cc -O2 own.c; ./a.out");
    assert_eq!(counts(&nest_in(&nests(&folder), "main"))[0], 1);
}

#[test]
fn a_call_that_never_ends_is_no_failure_of_its_guard() {
    let folder = Folder::new();
    folder.write(
        "cut.c",
        "#include <signal.h>\n#include <sys/mman.h>\n#include <unistd.h>
        void product(int, const double *, const double *, double *);
        static void end(int signal) { _exit(0); }
        int main(void) {
          static double a[99 * 99];
          signal(SIGSEGV, end);
          product(99, a, a, mmap(0, sizeof a, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
          return 1;
        }",
    );
    folder.run("polynest --profile cc -O2 cut.c product.c; ./a.out");
    let nest = nest_in(&nests(&folder), "product");
    assert_eq!((counts(&nest), &nest["guard_failures"]), ([1, 0], &json!([])));
}

#[test]
fn two_builds_of_a_file_in_one_program_count_once_each() {
    let folder = Folder::new();
    folder.write(
        "typed.c",
        "static __attribute__((noinline)) T chain(int n, T x) { for (int i = 0; i < n; i++) x = 3 * x * (1 - x); return x; }
        T NAME(int n) { return chain(n, 0.3); }",
    );
    folder.write("inlined.c", "double steps(int n, double x) { for (int i = 0; i < n; i++) x *= 1 - x; return x; }");
    folder.write(
        "both.c",
        "float narrow(int); double wide(int), steps(int, double);
        int main(int argc, char **argv) { return narrow(argc + 5) + wide(argc + 6) + steps(argc + 7, 0.5) > 9; }",
    );
    folder.run(
        "cc() { polynest --profile cc -O2 \"$@\"; }
         cc -c -DT=float -DNAME=narrow typed.c -o narrow.o; cc -c -DT=double -DNAME=wide typed.c -o wide.o
         cc -flto -fuse-ld=lld both.c inlined.c narrow.o wide.o; ./a.out",
    );
    assert_eq!(folder.run("polynest report").err, "");
    let calls = |file: &str| nests(&folder).iter().filter(|it| it["file"] == file).map(|it| counts(it)[0]).sum::<u64>();
    assert_eq!(["typed.c", "inlined.c"].map(calls), [2, 1]);
    assert_eq!(nests(&folder).iter().map(|nest| counts(nest)[0]).sum::<u64>(), 3);
}

#[test]
fn a_build_that_cannot_be_profiled_says_why_once() {
    let folder = Folder::new();
    folder.write("two.c", "void f(int n, int *a) { while (n--) a[n] *= n; }\nvoid g(int *a) { while (*a) *a++ = 2; }");
    for (flags, cause) in [
        ("-ffreestanding", "the C library"),
        ("--target=x86_64-unknown-freebsd", "the target is x86_64-unknown-freebsd"),
        ("--target=i686-linux-gnu", "on x86-64 or AArch64"),
    ] {
        let build =
            format!("clang-22 -fpass-plugin=\"$POLYNEST_PLUGIN\" -mllvm -polynest-profile -O2 -S two.c {flags} -o -");
        let run = folder.run(&build);
        assert_has(&run.err, "warning: --profile leaves out f");
        assert_has(&run.err, cause);
        assert_eq!((run.err.lines().count(), run.out.contains("profile")), (1, false));
    }
}
