//! The plugin inside clang, flang and opt, with no driver around it.

use crate::{Folder, PRODUCT_NEST, assert_has};

const CLANG: &str = "clang-22 -fpass-plugin=\"$POLYNEST_PLUGIN\" -Rpass=polynest -c";
const OPT: &str = "opt-22 -load-pass-plugin=\"$POLYNEST_PLUGIN\" -pass-remarks=polynest -disable-output";

#[test]
fn the_pass_runs_from_o2_upwards() {
    let folder = Folder::new();
    for (level, runs) in [("0", false), ("1", false), ("2", true), ("3", true), ("s", true), ("z", true)] {
        let passes = folder.run(&format!("{CLANG} -O{level} -Xclang -fdebug-pass-manager product.c")).err;
        assert_eq!(passes.contains("Polynest on product"), runs, "-O{level}");
    }
}

#[test]
fn opt_runs_it_alone_and_in_the_default_pipeline() {
    let folder = Folder::new();
    folder.run("clang-22 -O1 -gline-tables-only -S -emit-llvm product.c");
    for passes in ["polynest", "default<O3>"] {
        assert_has(&folder.run(&format!("{OPT} -polynest-force -passes='{passes}' product.ll")).err, PRODUCT_NEST);
    }
}

#[test]
fn opt_says_why_it_can_do_nothing_and_what_would_work() {
    let folder = Folder::new();
    let opt = |name: &str, flags: &str, passes: &str| {
        let make_ir = format!("clang-22 {flags} -gline-tables-only -S -emit-llvm {name}.c");
        folder.run(&format!("{make_ir}; {OPT} -passes='{passes}' {name}.ll")).err
    };
    let advised = "-O3 -Xclang -disable-llvm-passes";
    folder.write("scale.c", "void product(int n, float *a) { for (int i = 0; i < n; i++) a[i] *= 3; }");
    for (flags, cause) in [("", "it is optnone"), (advised, "still in memory"), ("-O3", "already vectorized")] {
        let note = opt("scale", flags, "polynest");
        assert_eq!(note.lines().count(), 1, "{note}");
        ["note: loops in product stay", cause, "-passes='default<O3>'"].iter().for_each(|part| assert_has(&note, part));
        assert_eq!(note.contains(advised), flags != advised);
    }
    for remarks in [opt("product", advised, "default<O3>"), opt("product", "-O1", "polynest")] {
        assert!(remarks.contains(PRODUCT_NEST) && !remarks.contains("note:"), "{remarks}");
    }
}

#[test]
fn options_come_from_mllvm_and_from_the_variable() {
    let folder = Folder::new();
    for (variable, flags, transformed) in [
        ("--force", "", true),
        ("", "-mllvm -polynest-force", true),
        ("--force --skip-function product", "", false),
        ("--force", "-mllvm -polynest-skip-function=product", false),
        ("--force --only-function=other", "-mllvm -polynest-only-function=product", true),
    ] {
        let remarks = folder.run(&format!("POLYNEST_OPTIONS='{variable}' {CLANG} -O2 {flags} product.c")).err;
        assert_eq!(remarks.contains(PRODUCT_NEST), transformed, "{variable} {flags}");
    }
}

#[test]
fn bad_options_fail_without_a_crash_report_or_an_output() {
    let folder = Folder::new();
    let compile = format!("{CLANG} -O2 product.c");
    folder.refuse(&format!("{compile} -mllvm -polynest-tile-size=0"), &["-polynest-tile-size", "above zero"]);
    folder.refuse(&format!("{compile} -mllvm -polynest-forse"), &["-polynest-forse", "-polynest-force"]);
    folder.refuse(&format!("POLYNEST_OPTIONS=--fast {compile}"), &["POLYNEST_OPTIONS", "--fast"]);
    folder.refuse(&format!("POLYNEST_OPTIONS=\"'\" {compile}"), &["POLYNEST_OPTIONS", "quote"]);
    assert_eq!(folder.run("ls product*").out, "product.c\n");
}

#[test]
fn functions_that_are_left_alone_compile_to_the_same_code() {
    let folder = Folder::new();
    for flags in ["-O2", "-O3 -march=native -g", "-Os"] {
        folder.run(&format!("clang-22 {flags} -c untouched.c -o plain.o; {CLANG} {flags} untouched.c"));
        assert!(folder.read("plain.o") == folder.read("untouched.o"), "{flags}");
    }
}

#[test]
fn a_host_with_another_llvm_is_told_so() {
    let folder = Folder::new();
    folder.write("old.c", "void LLVMContextCreate(void) {}");
    folder.write("old.map", "LLVM_19 { global: *; };");
    folder.write(
        "host.c",
        "#include <dlfcn.h>
        struct info { void *fields[4]; };
        int main(int argc, char **argv) {
          ((struct info (*)(void))dlsym(dlopen(argv[1], RTLD_NOW), \"llvmGetPassPluginInfo\"))();
        }",
    );
    folder.run("clang-22 -shared old.c -Wl,--version-script=old.map -o libLLVM-19.so; clang-22 host.c ./libLLVM-19.so");
    folder.refuse("./a.out \"$POLYNEST_PLUGIN\"", &["for LLVM 22.", "libLLVM-19.so"]);
}

#[test]
fn our_isl_never_meets_the_one_in_libllvm() {
    let folder = Folder::new();
    for artifact in ["\"$POLYNEST_PLUGIN\"", "\"$(command -v polynest-plugin)\""] {
        let symbols = folder.run(&format!("llvm-nm-22 --dynamic --just-symbol-name {artifact}")).out;
        assert_has(&symbols, "LLVM");
        assert_eq!(symbols.lines().find(|symbol| symbol.starts_with("isl_")), None, "{artifact}");
    }
}
