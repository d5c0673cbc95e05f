//! Installed and packaged trees, and what the program says about itself.

use crate::{Folder, PRODUCT_NEST, SUM, assert_has};

/// Make, told that the artifacts under test are built.
const MAKE: &str = "make -C \"$ROOT\" --old-file=build PROGRAM=\"$(command -v polynest)\" PLUGIN=\"$POLYNEST_PLUGIN\"";

#[track_caller]
fn check_tree(folder: &Folder, tree: &str) {
    let compile = format!("'{tree}/bin/polynest' --force cc -O2 -Rpass=polynest main.c product.c");
    let run = folder.run(&format!("unset POLYNEST_PLUGIN; {compile}; ./a.out"));
    assert_eq!(run.out, SUM);
    assert_has(&run.err, PRODUCT_NEST);
}

#[test]
fn an_installed_tree_can_be_moved_and_removed() {
    let folder = Folder::new();
    folder.run(&format!("{MAKE} install DESTDIR=\"$PWD/stage\" PREFIX=/opt; mv stage/opt 'new, place'"));
    check_tree(&folder, "new, place");
    folder.run("unset POLYNEST_PLUGIN; 'new, place/bin/polynest' cc -O2 -flto=thin main.c product.c");
    let plugin =
        folder.run("unset POLYNEST_PLUGIN; ln -s \"$PWD/new, place/bin/polynest\" link; ./link plugin-path").out;
    assert!(plugin.ends_with("/new, place/lib/polynest/libpolynest.so\n"), "{plugin}");
    assert_has(&folder.run("cat new*/share/man/man1/polynest.1").out, "\\-\\-emit");
    assert_has(&folder.run("cat new*/share/bash-completion/completions/polynest").out, "--skip-function");
    assert_eq!(folder.run(&format!("{MAKE} -s uninstall PREFIX=\"$PWD/new, place\"; find new* -type f")).out, "");
}

#[test]
fn the_tarball_and_the_package_work() {
    let folder = Folder::new();
    folder.run(&format!(
        "{MAKE} dist CARGO_TARGET_DIR=\"$PWD\"; mkdir tree; tar -C tree --strip-components=1 -xf dist/*.tar.gz"
    ));
    check_tree(&folder, "tree");
    let dependencies = folder.run("dpkg-deb --extract dist/*.deb package; dpkg-deb --field dist/*.deb Depends").out;
    ["libllvm22", "clang-22", "lld-22"].iter().for_each(|package| assert_has(&dependencies, package));
    check_tree(&folder, "package/usr");
}

#[test]
fn the_two_programs_that_cargo_installs_are_the_whole_product() {
    let folder = Folder::new();
    folder.run("cp \"$(command -v polynest)\" bin; clang-22 -O1 -gline-tables-only -c -emit-llvm product.c");
    for action in ["cc -c product.c", "opt product.bc"] {
        folder.refuse(&format!("unset POLYNEST_PLUGIN; polynest {action}"), &["libpolynest.so", "POLYNEST_PLUGIN"]);
    }
    folder.run("cp \"$(command -v polynest-plugin)\" bin");
    check_tree(&folder, ".");
    assert_has(&folder.run("unset POLYNEST_PLUGIN; polynest --force opt product.bc --remarks").err, PRODUCT_NEST);
    folder.refuse("polynest-plugin", &["run polynest"]);
    folder.refuse("POLYNEST_PLUGIN=main.c polynest opt product.bc", &["cannot load", "main.c"]);
}

#[test]
fn the_program_starts_without_llvm() {
    let libraries = Folder::new().run("llvm-readelf-22 --needed-libs \"$(command -v polynest)\"").out;
    assert!(libraries.contains("libc.so") && !libraries.contains("LLVM"), "{libraries}");
}

#[test]
fn the_program_runs_on_the_oldest_processors() {
    let folder = Folder::new();
    folder.run("clang-22 -O1 -gline-tables-only -c -emit-llvm product.c");
    let run = folder.run("qemu-x86_64 -cpu qemu64 \"$(command -v polynest)\" --force opt product.bc --remarks");
    assert_has(&run.err, PRODUCT_NEST);
}

#[test]
fn version_and_help_are_complete() {
    let folder = Folder::new();
    let version = folder.run("polynest --version").out;
    ["LLVM 22.", "isl 0.", "IMath-32"].iter().for_each(|part| assert_has(&version, part));
    let help = folder.run("polynest --help").out;
    let commands =
        help.lines().skip_while(|line| *line != "Commands:").skip(1).map_while(|line| line.split_whitespace().next());
    let (_, examples) = help.split_once("Examples:").unwrap();
    let names: Vec<&str> = commands.filter(|name| *name != "help").collect();
    assert!(names.contains(&"opt"));
    names.iter().for_each(|name| assert_has(examples, &format!(" {name}")));
}

#[test]
fn the_manual_lists_every_option() {
    let folder = Folder::new();
    let (help, manual) = (folder.run("polynest --help").out, folder.run("cat \"$ROOT/docs/options.md\"").out);
    let options = help.lines().filter_map(|line| line.split_whitespace().next()).filter(|word| word.starts_with("--"));
    assert!(options.inspect(|option| assert_has(&manual, &format!("`{option}"))).count() > 0);
}
