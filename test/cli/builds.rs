//! Unusual builds that work with the stock compiler: new code asks nothing more of the linker, the stack or the target.

use crate::{Folder, PRODUCT_NEST, SUM, assert_has};

const AARCH64: &str = "--target=aarch64-linux-gnu -fuse-ld=lld-22";
const VARIANTS: [&str; 2] = ["", "--force"];

#[test]
fn a_program_without_a_c_library_links_and_runs_the_new_code() {
    let folder = Folder::new();
    let builds = [("-march=x86-64-v3 -static", ""), ("-static-pie -fPIE", ""), ("-static -ffreestanding", "")];
    let aarch64 = format!("{AARCH64} -static -moutline-atomics");
    for (flags, launcher) in builds.into_iter().chain([(aarch64.as_str(), "qemu-aarch64")]) {
        let build = "polynest --force --count-runs cc -O3 -nostdlib -fuse-ld=lld-22";
        folder.run(&format!("{build} {flags} no_libc.c product.c && {launcher} ./a.out"));
    }
}

#[test]
fn rust_without_the_standard_library_links_and_runs_the_new_code() {
    let flags = "--edition=2021 -O -Cpanic=abort -Clink-arg=-nostdlib -Clink-arg=-Wl,-u,polynest_runs";
    Folder::new().run(&format!("polynest --count-runs rustc {flags} no_std.rs && ./no_std"));
}

#[test]
fn new_code_has_no_undefined_symbols() {
    let folder = Folder::new();
    folder.write(
        "copies.c",
        "void turn(int n, float **to, float **from, char (*marks)[64]) {
           for (int j = 0; j < n; j++)
             for (int i = 0; i < n; i++) to[i][j] = from[i][j], marks[i][j] = 0;
         }",
    );
    let aarch64 = "--target=aarch64-linux-gnu -moutline-atomics";
    for flags in ["-fstack-protector-strong -fPIC", "-fno-builtin -fstack-clash-protection", aarch64] {
        for source in ["product.c", "copies.c"] {
            let built = folder
                .run(&format!("polynest --force cc -O3 {flags} -Rpass=polynest -c -emit-llvm {source} -o new.bc"));
            assert_has(&built.err, "transformed");
            // The second round of passes is the one that turns loops into calls.
            let symbols = folder.run(&format!("clang-22 -O3 {flags} -w -c new.bc && llvm-nm-22 -u new.o")).out;
            assert_eq!(symbols, "", "{flags} {source}");
        }
    }
}

#[test]
fn a_real_time_function_neither_allocates_nor_starts_threads() {
    let folder = Folder::new();
    folder.run("sed -i 's/\\*c) {/*c) __attribute__((nonblocking)) {/' product.c");
    for options in ["", "--force --parallel"] {
        let flags = "-O3 -march=x86-64-v3 -fsanitize=realtime -Rpass=polynest";
        let run = folder.run(&format!("polynest {options} cc {flags} main.c product.c && OMP_NUM_THREADS=3 ./a.out"));
        assert_has(&run.err, PRODUCT_NEST);
        assert_eq!(run.out, SUM);
    }
}

#[test]
fn frames_stay_small() {
    let folder = Folder::new();
    let source = "\"$ROOT\"/bench/everyday/lu_factor_row_pointers.c";
    // With -pg no function is a leaf, so none hides a part of its frame in the red zone.
    let frames = |compiler: &str| {
        folder.run(&format!("{compiler} -O3 -march=x86-64-v4 -pg -fstack-usage -c {source} -o lu.o"));
        let usage = crate::text(&folder.read("lu.su"));
        let bytes = |line: &str| line.split('\t').nth(1).unwrap().parse::<u32>().unwrap();
        usage.lines().filter(|line| line.contains("_kernel")).map(bytes).collect::<Vec<_>>()
    };
    let (plain, ours) = (frames("clang-22"), frames("polynest cc"));
    assert!(ours.len() > 1 && ours[0] <= plain[0] + 64 && ours.iter().all(|&bytes| bytes < 2048), "{plain:?} {ours:?}");
    folder.run("polynest cc -O3 -march=x86-64-v4 -Wframe-larger-than=160 -Werror -c product.c");
}

#[test]
fn objects_share_one_pool_and_a_shared_library_exports_none() {
    let folder = Folder::new();
    folder.run("sed s/product/other/ product.c > other.c");
    let polynest = "polynest cc -O3 -march=x86-64-v3";
    let zeros = |build: &str| {
        let sizes = folder.run(&format!("{polynest} {build} -o out && llvm-size-22 out")).out;
        sizes.lines().last().unwrap().split_whitespace().nth(2).unwrap().parse::<u64>().unwrap() >> 20
    };
    for flags in ["-shared -fPIC -flto=thin", "-shared -fPIC"] {
        let one = zeros(&format!("{flags} product.c"));
        assert!(one > 0 && zeros(&format!("{flags} product.c other.c")) == one, "{flags}");
        assert!(!folder.run("llvm-nm-22 -D out").out.contains("polynest"));
    }
    assert_eq!(folder.run("clang-22 main.c ./out -o main && ./main").out, SUM);
}

#[test]
fn the_pool_is_reached_in_every_code_model_and_behind_large_arrays() {
    let folder = Folder::new();
    folder.write("large.c", "char large[3u << 30];");
    for flags in ["", "-fno-pic -no-pie", "-mcmodel=medium", "-mcmodel=large"] {
        let build = format!("polynest --force cc -O3 -march=x86-64-v3 {flags} main.c product.c large.c");
        assert_eq!(folder.run(&format!("{build} && ./a.out")).out, SUM, "{flags}");
        assert_has(&folder.run("llvm-nm-22 a.out").out, "polynest.pool");
    }
}

#[test]
fn kernel_code_gets_neither_vector_registers_nor_a_pool() {
    let folder = Folder::new();
    let aarch64 = |flags| format!("--target=aarch64-linux-gnu -march=armv9-a {flags}");
    let x86 = |flags| format!("-march=x86-64-v4 {flags}");
    let (no_floats, general) = ("-mno-implicit-float", "-mgeneral-regs-only");
    for options in VARIANTS {
        for flags in [x86(no_floats), x86(general), aarch64(no_floats), aarch64(general)] {
            let code = folder.run(&format!("polynest {options} cc -O3 {flags} -S integers.c -o -")).out;
            let is_vector = |word: &str| {
                word.trim_start_matches(['%', '{']).starts_with(['x', 'y', 'z']) && word.contains("mm")
                    || word.starts_with(['v', 'z', 'q'])
                        && word[1..].starts_with(|letter: char| letter.is_ascii_digit())
            };
            assert!(!code.split_whitespace().any(is_vector) && !code.contains("pool"), "{options} {flags}:\n{code}");
        }
        for flags in ["-mcmodel=kernel -fno-pic", "-mno-red-zone", "--target=aarch64-none-elf"] {
            assert!(!folder.run(&format!("polynest {options} cc -O3 {flags} -S product.c -o -")).out.contains("pool"));
        }
    }
}

#[test]
fn other_targets_are_left_alone_with_a_reason() {
    let folder = Folder::new();
    for target in ["bpf", "riscv64-linux-gnu", "i686-linux-gnu"] {
        let flags = format!("-O2 --target={target} -S integers.c -o -");
        let built = folder.run(&format!("polynest --force cc -Rpass-missed=polynest {flags}"));
        assert_has(&built.err, "x86-64 and AArch64");
        assert_eq!(built.out, folder.run(&format!("clang-22 -Rpass-missed=polynest {flags}")).out);
    }
}

#[test]
fn the_preferred_vector_width_is_a_limit() {
    let folder = Folder::new();
    for (width, source, widest) in [
        ("none", "integers.c", "%zmm"),
        ("512", "product.c", "%zmm"),
        ("256", "product.c", "%ymm"),
        ("256", "integers.c", "%ymm"),
        ("128", "product.c", "%xmm"),
    ] {
        let flags = format!("-O3 -march=skylake-avx512 -mprefer-vector-width={width}");
        let code = folder.run(&format!("polynest cc {flags} -S {source} -o -")).out;
        assert_has(&code, "product.polynest");
        assert_eq!(["%zmm", "%ymm", "%xmm"].into_iter().find(|name| code.contains(name)), Some(widest), "{source}");
    }
}

#[test]
fn the_processor_to_tune_for_gives_the_caches() {
    let folder = Folder::new();
    let loops = |options: &str, flags: &str| {
        folder.run(&format!("polynest {options} explain --loops product.c -- -march=x86-64-v3 {flags}")).out
    };
    let tuned = loops("", "-mtune=sapphirerapids");
    assert_eq!(tuned, loops("--l1-size=48K --l2-size=2M --l3-size=32M", "-mtune=sapphirerapids"));
    assert_ne!(tuned, loops("", ""));
}

#[test]
fn inline_functions_link_from_several_objects() {
    let folder = Folder::new();
    folder.run("sed 's/^void/extern \"C\" __attribute__((noinline)) inline void/' product.c > product.h");
    for name in ["first", "second"] {
        folder.write(&format!("{name}.cpp"), format!("#include \"product.h\"\nauto {name} = product;"));
    }
    folder.run("clang-22 -c main.c");
    for flags in ["", "-flto -fuse-ld=lld-22 -Wl,-u,first"] {
        let run = folder.run(&format!("polynest --force c++ -O3 -g {flags} first.cpp second.cpp main.o && ./a.out"));
        assert_eq!(run.out, SUM);
        assert_has(&folder.run("llvm-nm-22 a.out").out, "product.polynest");
    }
}

#[test]
fn new_code_aligns_the_stack_that_an_entry_point_has_left() {
    let folder = Folder::new();
    folder.write(
        "entry.c",
        "float a[300 * 300] = {3}, c[300 * 300];
        volatile int size = 300;
        extern long polynest_runs;
        __attribute__((noinline)) void square(int n, const float *a, float *c) {
          for (int i = 0; i < n; i++)
            for (int j = 0; j < n; j++)
              for (int k = 0; k < n; k++) c[i * n + j] += a[i * n + k] * a[k * n + j];
        }
        void _start(void) {
          square(size, a, c);
          __asm__ volatile(\"syscall\" : : \"a\"(60), \"D\"(c[0] != 9 || polynest_runs != 1));
        }",
    );
    folder.run("polynest --count-runs cc -O3 -nostdlib -static entry.c && ./a.out");
    assert_has(&folder.run("polynest cc -O3 -S -emit-llvm entry.c -o -").out, "\"stackrealign\"");
}
