//! Versions for AVX2 and AVX-512: which builds get them, which processors run them, and what scripts say of them.

use serde_json::Value;

use crate::{Folder, assert_has};

const PROCESSORS: [&str; 3] = ["Nehalem", "SandyBridge", "Haswell"];
/// Prints a hash of a product that rounds, and then the runs of new code.
const CALLER: &str = r#"#include <stdio.h>
    void product(int, const double *, const double *, double *);
    __attribute__((weak)) long polynest_runs;
    double a[50 * 50], c[50 * 50];
    int main(int argc, char **argv) {
      for (int i = 0; i < 50 * 50; i++) a[i] = (i % 29 - 14) / 13.0;
      product(49 + argc, a, a, c);
      unsigned long hash = 0;
      for (int i = 0; i < sizeof c; i++) hash = hash * 31 + ((unsigned char *)c)[i];
      printf("%lx %ld", hash, polynest_runs);
    }"#;

impl Folder {
    fn instruction_sets(&self, options: &str, flags: &str) -> String {
        let json = self.run(&format!("polynest {options} explain --format json product.c -- -O3 {flags}")).out;
        let sets = &serde_json::from_str::<Value>(&json).unwrap()["nests"][0]["instruction_sets"];
        sets.as_array().unwrap().iter().filter_map(Value::as_str).collect::<Vec<_>>().join(" ")
    }

    /// Builds `caller.o`, and returns the plain build's hash.
    fn with_caller(&self) -> String {
        self.write("caller.c", CALLER);
        self.run("clang-22 -c caller.c; clang-22 -O3 product.c caller.o; ./a.out").out.replace(" 0", "")
    }

    fn on_each_processor(&self) -> [String; 3] {
        PROCESSORS.map(|cpu| self.run(&format!("qemu-x86_64 -cpu {cpu} ./a.out")).out)
    }
}

#[test]
fn flags_and_options_decide_which_sets_a_nest_may_have() {
    let folder = Folder::new();
    folder.write("s/product.schedule", "nest product#0\npermute i k\nvectorize j 8");
    for (flags, sets) in [
        ("", "avx512 avx2 base"),
        ("-march=nocona -mtune=haswell", "avx512 avx2 base"),
        ("-march=x86-64-v3", "avx512 base"),
        ("-mno-avx512f", "avx2 base"),
        ("-mno-fma", "avx2 base"),
        ("-mprefer-vector-width=256", "avx2 base"),
        ("-march=haswell", "base"),
        ("-march=native", "base"),
        ("-mno-avx2", "base"),
        ("-mno-sse4.1", "base"),
        ("-mprefer-vector-width=128", "base"),
        ("-mno-red-zone", "base"),
        ("-Os", "base"),
        ("-mllvm -polynest-no-dispatch -fplugin=$POLYNEST_PLUGIN", "base"),
    ] {
        assert_eq!(folder.instruction_sets("--schedules s", flags), sets, "{flags}");
    }
    assert_eq!(folder.instruction_sets("--no-dispatch", ""), "base");
    assert_eq!(folder.instruction_sets("--force", "-mgeneral-regs-only"), "base");
    folder.run("sed -i 's/^void/__attribute__((target(\"no-avx\"))) void/' product.c");
    assert_eq!(folder.instruction_sets("", ""), "base");
}

#[test]
fn a_version_runs_only_where_the_processor_has_its_instructions() {
    let folder = Folder::new();
    let hash = folder.with_caller();
    let build = |options: &str, steps: &str| {
        folder.write("s/product.schedule", format!("nest product#0\n{steps}"));
        folder.run(&format!("polynest {options} --schedules s cc -O3 -Rpass-missed=polynest product.c caller.o")).err
    };
    for (steps, runs) in [
        ("instructions avx2\njam i 2\nvectorize j 8", [0, 0, 1]),
        ("instructions avx512\nvectorize j 8", [0, 0, 0]),
        ("otherwise\ninstructions avx512\nvectorize j 8\nwhen n > 9\ninstructions avx2\notherwise\nkeep", [0, 0, 1]),
        ("when n > 9\ninstructions avx2\nvectorize j 8\notherwise\njam i 2", [1, 1, 1]),
    ] {
        build("--count-runs", steps);
        assert_eq!(folder.on_each_processor(), runs.map(|runs| format!("{hash} {runs}")), "{steps}");
    }
    assert_has(&build("--no-dispatch", "instructions avx2"), "asks for instructions that this build may not use");

    build("--profile", "instructions avx2");
    assert_has(&folder.run("qemu-x86_64 -cpu Nehalem ./a.out; polynest report").out, "the processor has AVX2");
    folder.write("s/product.schedule", "nest product#0\ninstructions neon");
    folder.refuse("polynest --schedules s cc -O3 -c product.c", &["product.schedule:2:", "avx512, avx2 or base"]);
}

#[test]
fn an_export_names_the_sets_and_gives_the_same_object() {
    let folder = Folder::new();
    for (options, named) in [("", "avx512 avx2"), ("--no-dispatch", "base")] {
        folder.run(&format!("rm -rf s; polynest {options} --export-schedules s cc -O3 -c product.c -o first.o"));
        folder.run("polynest --schedules s cc -O3 -c product.c -o second.o; cmp first.o second.o");
        assert_eq!(folder.run("sed -n 's/^ *instructions//p' s/* | uniq | xargs").out.trim(), named);
    }
}

#[test]
fn the_versions_survive_lto_and_need_nothing_from_a_library_or_its_loader() {
    let folder = Folder::new();
    let expected = format!("{} 1", folder.with_caller());
    for build in [
        "cc -O3 -flto -fuse-ld=lld-22 product.c caller.o",
        "cc -O3 -fPIC -shared product.c -o product.so; clang-22 caller.o ./product.so",
    ] {
        folder.run(&format!("polynest --count-runs {build}"));
        assert_eq!(folder.run("./a.out").out, expected, "{build}");
        assert!(folder.on_each_processor().iter().all(|output| *output == expected), "{build}");
    }
    folder.run("polynest --count-runs cc -O3 -static -ffreestanding -nostdlib -fuse-ld=lld-22 no_libc.c product.c");
    folder.on_each_processor();
    assert_has(&folder.run("llvm-objdump-22 -d --disassemble-symbols=product.polynest.avx2 a.out").out, "vzeroupper");
}
