//! `polynest tune`. The programs make their clocks up, so nothing here depends on the machine's speed.

use std::fs;

use polynest::trials::sealed;

use crate::{Folder, assert_has};

const MAKEFILE: &str = "tuned: tuned.c\n\tpolynest cc -O2 -march=x86-64-v3 -Rpass=polynest $< -o $@\n";
const SCRIPT: &str = "won/scale.0.schedule";

fn tune(build: &str, run: &str) -> String {
    format!("polynest tune --build '{build}' --run '{run}' --dir won")
}

#[test]
fn make_gets_a_winner_that_no_faulty_candidate_can_be() {
    let folder = Folder::new();
    folder.write("Makefile", MAKEFILE);
    let modified = || fs::metadata(folder.path("tuned.c")).unwrap().modified().unwrap();
    let before = modified();
    let told = folder.run(&tune("make", "./tuned faults"));
    assert_has(&told.out, &format!("tuned.c:20 in scale: 2.00x with {SCRIPT}"));
    for fault in ["round 1: timing", "the program fails", "prints another result, at `sum 16", "the program hangs"] {
        assert_has(&told.err, fault);
    }
    assert_eq!(told.err.matches("fault of polynest").count(), 3, "{}", told.err);
    assert_eq!(modified(), before);

    let first_version = |text: &str| text.split("when ").nth(1).unwrap().to_owned();
    let script = String::from_utf8(folder.read(SCRIPT)).unwrap();
    assert_has(&script, "when n >= 2001 and n <= 8004");
    for fault in fs::read_dir(folder.path("won/.tuning/faults")).unwrap() {
        assert_ne!(first_version(&fs::read_to_string(fault.unwrap().path()).unwrap()), first_version(&script));
    }
    let tuned = folder.read("tuned");
    folder.run("POLYNEST_OPTIONS=\"--schedules '$PWD/won'\" make -B");
    assert!(folder.read("tuned") == tuned);
    assert_has(&folder.run("./tuned; test ! -e polynest-profile").out, "sum 15 ");

    folder.write("other.c", "static __attribute__((used)) void scale(int n, int *a) { while (n--) a[2 * n]++; }");
    folder.run("mkdir namesake");
    folder.write("namesake/s.schedule", sealed(&script.split_once('\n').unwrap().1.replace("#0", "#0 in tuned.c")));
    assert_eq!(folder.run("polynest --schedules namesake cc -O2 -c other.c").err, "");

    let edited = format!("{script}# Mine now.\n");
    folder.write(SCRIPT, &edited);
    assert_has(&folder.run(&tune("make", "./tuned")).out, "No nest that ran is left to tune");
    assert_eq!(folder.read(SCRIPT), edited.as_bytes());
}

#[test]
fn an_interrupted_tuner_keeps_its_winner_and_goes_on_with_cmake() {
    let folder = Folder::new();
    let flags = "-DCMAKE_C_FLAGS='-O2 -march=x86-64-v3'";
    folder.write("CMakeLists.txt", "cmake_minimum_required(VERSION 3.20)\nproject(p C)\nadd_executable(tuned tuned.c)");
    folder.run(&format!("CC='polynest cc' cmake -B build -G Ninja {flags}"));
    let interrupting = format!("if test -e {SCRIPT}; then kill -INT $PPID; sleep 60; fi; build/tuned");
    let output = folder.shell(&tune("cmake --build build", &interrupting)).output().unwrap();
    assert_eq!(output.status.code(), Some(1));
    assert_has(&String::from_utf8_lossy(&output.stderr), "interrupted. The winners so far are in won");
    assert_has(&folder.run("polynest --schedules won explain tuned.c -- -O2 -march=x86-64-v3").out, SCRIPT);

    let timed = |folder: &Folder| folder.run(&tune("cmake --build build", "build/tuned")).out;
    assert_has(&timed(&folder), SCRIPT);
    assert_has(&timed(&folder), "Candidates timed: 0.");

    // The winner has to be written again for other sizes, and a stale script that is no error goes too.
    folder.run("sed -i 's/4000 + argc/1000 + argc/' tuned.c");
    folder.write("won/old.schedule", sealed("nest scale#1\nfingerprint 00000001\nkeep\n"));
    // The output changes for good with the last build, as a date may.
    let dated = "case $POLYNEST_OPTIONS in *--trials*) ;; *) touch late;; esac; build/tuned; ls late* 2>&- | wc -l";
    assert_has(&folder.run(&tune("cmake --build build", dated)).out, "2.00x");
    assert_eq!(folder.run("ls won; grep -c 'n >= 500 and n <= 2002' won/*").out, "scale.0.schedule\n1\n");

    folder.run("sed -i 's/3 \\* from\\[i\\]/3 * from[i + 1]/' tuned.c");
    let told = folder.run(&format!("{} --minutes 1", tune("cmake --build build", "build/tuned")));
    assert_has(&told.out, "2.00x");
}

#[test]
fn cargo_is_tuned() {
    let folder = Folder::new();
    folder
        .write("crate/Cargo.toml", "[package]\nname = \"tuned\"\nedition = \"2021\"\n[profile.release]\ndebug = true");
    folder.write(
        "crate/src/main.rs",
        r#"static mut CLOCK: [i64; 2] = [0, 2];
        #[no_mangle]
        unsafe extern "C" fn clock_gettime(_: i32, time: *mut [i64; 2]) -> i32 {
            CLOCK[0] += CLOCK[1];
            *time = [CLOCK[0], 0];
            0
        }
        #[inline(never)]
        fn scale(from: &[f32], to: &mut [f32]) {
            for (to, from) in to.iter_mut().zip(from) { *to += 3.0 * from }
        }
        fn main() {
            let is_second = std::env::vars().any(|(name, turn)| name.starts_with("POLYNEST_TURN_") && turn == "2");
            let is_quick = is_second && std::fs::read_dir("won").unwrap().count() == 1;
            unsafe { CLOCK[1] = if is_quick { 1 } else { 2 } };
            let (from, mut to) = (vec![2.0; 4000 + std::env::args().count()], vec![1.0; 5000]);
            scale(&from, &mut to);
            println!("{}", to[4000]);
        }"#,
    );
    // Once there is a winner, a build that fails ends the search.
    let build = "case \"$(ls won) $POLYNEST_OPTIONS\" in *.schedule\\ *--trials*) exit 3;; esac
        polynest --only-function scale cargo build --release --offline";
    let run = "polynest --only-function scale cargo run --release --offline 2>>../log";
    let told = folder.run(&format!("cd crate; {}", tune(build, run)));
    assert_has(&told.out, "scale: 2.00x with won/");
    assert_has(&told.err, "the build fails with candidates");
    assert!(!folder.run("cat log").out.contains("Compiling"));
    let script = folder.run("cat crate/won/*.schedule").out;
    assert_has(&script, "nest tuned::scale#0");
    assert_eq!(folder.run("crate/target/release/tuned").out, "7\n");
}

#[test]
fn commands_that_cannot_be_tuned_are_told_why() {
    let folder = Folder::new();
    folder.write("Makefile", MAKEFILE);
    folder.refuse(&format!("make >log 2>&1; {}", tune("make", "./tuned")), &["rebuilt nothing", "make -B"]);
    folder.refuse(&tune("echo no rule; exit 2", "./tuned"), &["the build command fails", "no rule"]);
    folder.refuse(&tune("make -B", "./tuned >log; exit 7"), &["the run command fails", "7"]);
    folder.refuse(&tune("make -B", "true"), &["has entered no loop"]);
    folder.refuse(&tune("make -B; cp -n tuned copy || true", "./copy"), &["rebuilt nothing of the program that runs"]);
    folder.write("slow", "half:\n\ttouch half; kill -INT $(TUNER); sleep 60\n");
    folder.refuse(&tune("make -f slow TUNER=$PPID", "true"), &["interrupted"]);
    assert!(!folder.path("half").exists());
    folder.refuse(&format!("{} --minutes 0.002", tune("sleep 60", "true")), &["more --minutes"]);
    folder.refuse(&format!("{} --minutes 0", tune("make", "true")), &["--minutes", "above 0"]);
    folder.refuse(&tune(&tune("make", "true").replace('\'', ""), "true"), &["another tuner is at work in won"]);
}
