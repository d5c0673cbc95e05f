//! `polynest opt`: its inputs, outputs, errors and notes.

use crate::{Folder, PRODUCT_NEST, SUM, assert_has};

/// A folder with `product.ll` and `product.bc` as they leave clang's front end.
fn with_ir() -> Folder {
    let folder = Folder::new();
    folder.run(
        "clang-22 -O3 -gline-tables-only -Xclang -disable-llvm-passes -S -emit-llvm product.c; llvm-as-22 product.ll",
    );
    folder
}

#[test]
fn every_output_format_makes_a_working_program() {
    let folder = with_ir();
    for (arguments, output) in [
        ("product.ll -O3", "out.o"),
        ("product.bc -O2 --cpu native", "out.s"),
        ("product.ll -O3", "out.bc"),
        ("product.bc -O2", "out.ll"),
    ] {
        let run = folder
            .run(&format!("polynest --force opt {arguments} -o {output} --remarks; clang-22 main.c {output}; ./a.out"));
        assert_eq!(run.out, SUM);
        assert_has(&run.err, PRODUCT_NEST);
    }
    assert!(folder.read("out.o").starts_with(b"\x7fELF") && folder.read("out.bc").starts_with(b"BC"));
}

#[test]
fn pipes_work_at_both_ends() {
    let run = with_ir()
        .run("polynest --force opt - --emit bc < product.ll | polynest opt - | clang-22 main.c -x ir -; ./a.out");
    assert_eq!(run.out, SUM);
}

#[test]
fn without_a_level_only_ssa_form_is_added() {
    let folder = Folder::new();
    folder.write("in.ll", "define i32 @f(i32 %x) {\n %p = alloca i32\n store i32 %x, ptr %p\n %v = load i32, ptr %p\n %same = add i32 %v, 0\n ret i32 %same\n}");
    let ir = folder.run("polynest opt in.ll").out;
    assert!(ir.contains("%same = add i32 %x, 0") && !ir.contains("alloca"), "{ir}");
}

#[test]
fn cpu_replaces_the_processor_in_the_ir() {
    let folder = with_ir();
    assert!(!folder.run("polynest opt product.ll -O3 --emit asm").out.contains("vfmadd"));
    assert_has(&folder.run("polynest opt product.ll -O3 --emit asm --cpu haswell").out, "vfmadd");
}

#[test]
fn other_targets_compile() {
    let script = "clang-22 --target=aarch64-linux-gnu -O1 -c -emit-llvm product.c; polynest opt product.bc --emit asm --cpu neoverse-n1";
    assert_has(&Folder::new().run(script).out, "fmadd\td");
}

#[test]
fn bad_input_is_named_and_leaves_no_output() {
    let folder = with_ir();
    folder
        .run("head -c 900 product.bc > cut.bc; head -n 12 product.ll > cut.ll; touch empty.ll; clang-22 -c product.c");
    folder.write("invalid.ll", "define i32 @f() {\n %a = add i32 %b, 1\n %b = add i32 1, 1\n ret i32 %a\n}");
    folder.write("alien.ll", "target triple = \"alien-unknown-none\"");
    folder.write("noise.ll", (1..=255).cycle().take(50_000).collect::<Vec<u8>>());
    folder.write(
        "bad_asm.ll",
        "define void @f() {\n call void asm sideeffect \"no_such_instruction\", \"\"()\n ret void\n}",
    );
    for (arguments, parts) in [
        ("missing.ll", &["missing.ll", "No such file"][..]),
        ("bin", &["bin", "directory"]),
        ("empty.ll", &["empty.ll is empty"]),
        ("- < empty.ll", &["<stdin> is empty"]),
        ("cut.bc", &["cut.bc is truncated"]),
        ("cut.ll", &["cannot parse", "cut.ll:13"]),
        ("noise.ll", &["cannot parse", "noise.ll"]),
        ("product.c", &["cannot parse", "product.c:1"]),
        ("product.o", &["machine code", "-emit-llvm"]),
        ("invalid.ll", &["not valid IR", "does not dominate"]),
        ("alien.ll", &["unknown target", "alien"]),
        ("bad_asm.ll", &["no_such_instruction"]),
        ("product.ll --cpu pentium9", &["unknown processor 'pentium9'"]),
        ("product.ll --cpu neoverse-n1", &["unknown processor", "x86_64"]),
        ("product.ll --fast", &["--fast"]),
        ("product.ll -O4", &["'4'", "2, 3"]),
    ] {
        folder.refuse(&format!("polynest opt {arguments} -o out.o"), parts);
        assert!(!folder.path("out.o").exists(), "{arguments}");
    }
}

#[test]
fn newer_bitcode_names_both_versions() {
    let folder = with_ir();
    let bytes = folder.read("product.bc");
    // Bitcode opens with its producer in six-bit characters, of which the digits are 52 to 61.
    let mut bits: Vec<bool> = bytes.iter().flat_map(|byte| (0..8).map(move |bit| byte >> bit & 1 == 1)).collect();
    let encode = |codes: [u8; 3]| codes.map(|code| [0, 1, 2, 3, 4, 5].map(|bit| code >> bit & 1 == 1)).concat();
    let (version_22, version_23) = (encode([54, 54, 62]), encode([54, 55, 62]));
    let at = bits.windows(version_22.len()).position(|window| window == version_22).unwrap();
    bits[at..at + version_23.len()].copy_from_slice(&version_23);
    let pack = |byte: &[bool]| byte.iter().rev().fold(0, |packed, &bit| packed << 1 | u8::from(bit));
    folder.write("newer.bc", bits.chunks(8).map(pack).collect::<Vec<u8>>());
    folder.refuse("polynest opt newer.bc", &["LLVM 23.", "LLVM 22."]);
}

#[test]
fn outputs_are_replaced_whole_or_left_alone() {
    let folder = with_ir();
    folder.write("out.ll", "old");
    folder.refuse("polynest opt product.c -o out.ll", &["cannot parse"]);
    assert_eq!(folder.read("out.ll"), b"old");
    folder.refuse("polynest opt product.ll -o nowhere/out.ll", &["cannot write nowhere/out.ll"]);
    folder.refuse("polynest opt product.ll -o out.txt", &["out.txt", "--emit"]);
    folder.run("ln -s out.ll link.ll; polynest opt product.ll -o link.ll; test -L link.ll; grep -q define out.ll");
    folder.run("mkfifo pipe.ll; polynest opt product.ll -o pipe.ll & grep -q define pipe.ll; wait; test -p pipe.ll");
}

#[test]
fn unusable_ir_gets_advice() {
    let folder = Folder::new();
    for (flags, cause) in [("-O0", "optnone"), ("-O3", "already vectorized")] {
        let note = folder.run(&format!("clang-22 {flags} -S -emit-llvm main.c; polynest opt main.ll -o out.ll")).err;
        assert_has(&note, cause);
        assert_has(&note, "-disable-llvm-passes");
    }
    assert_eq!(with_ir().run("polynest opt product.ll -O3 -o out.ll").err, "");
}
