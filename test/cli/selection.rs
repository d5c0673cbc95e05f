//! Choosing functions by name and by marks in the source.

use crate::{Folder, lines_named};

#[test]
fn c_and_cxx_functions_are_chosen_even_where_they_would_be_inlined() {
    let folder = Folder::new();
    let [plain, wanted, shift] = [4, 5, 8];
    for (options, transformed) in [
        ("", &[plain, wanted, shift][..]),
        ("--only-marked", &[wanted]),
        ("--only-marked --only-function plain", &[plain, wanted]),
        ("--only-function shift --only-function unwanted", &[shift]),
        ("--only-function _Z5plainiPf", &[plain]),
        ("--skip-function grid::shift --skip-function wanted", &[plain]),
    ] {
        let remarks = folder.run(&format!("polynest --force {options} c++ -O2 -c -Rpass=polynest marks.cpp")).err;
        let remarks: String = remarks.lines().filter(|line| line.contains("remark:")).collect();
        assert_eq!(lines_named(&remarks, "marks.cpp"), transformed, "{options}");
    }
}

#[test]
fn fortran_procedures_are_chosen_by_their_source_names() {
    let folder = Folder::new();
    for (options, transformed) in
        [("", &[7][..]), ("--only-function Grid::SHIFT", &[7]), ("--skip-function shift", &[])]
    {
        let remarks = folder.run(&format!("polynest --force {options} fc -O2 -c -Rpass=polynest marks.f90")).err;
        assert_eq!(lines_named(&remarks, "marks.f90"), transformed, "{options}");
    }
}

#[test]
fn rust_functions_are_chosen_under_either_mangling() {
    let folder = Folder::new();
    let remarks = "-Cdebuginfo=1 -Clink-arg=-Wl,--opt-remarks-filename,remarks,--opt-remarks-passes,polynest";
    for (options, flags, transformed) in [
        ("", "", "shift"),
        ("--only-function marks::shift", "-Csymbol-mangling-version=v0", "shift"),
        ("--skip-function shift", "", ""),
    ] {
        folder.run(&format!("rm -f remarks*; polynest --force {options} rustc -O {remarks} {flags} marks.rs"));
        let records = folder.run("cat remarks*").out;
        let passed = || records.split("--- !").filter(|record| record.starts_with("Passed"));
        let names: String =
            ["shift", "scale"].into_iter().filter(|name| passed().any(|record| record.contains(name))).collect();
        assert_eq!(names, transformed, "{options} {flags}");
    }
}
