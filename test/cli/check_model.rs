//! `--check-model` finds a model that is wrong. These programs make it so by breaking a promise of their own.

use crate::{Folder, assert_has};

/// What the program prints when it gets no argument, and then its complaint when it gets one.
fn run_twice(name: &str, source: &str, build: &str) -> (String, String) {
    let folder = Folder::new();
    folder.write(name, source);
    let honest = folder.run(&format!("{build} && ./a.out")).out;
    (honest, folder.run("! ./a.out lie").err)
}

#[test]
fn cells_that_are_held_apart_must_not_overlap() {
    let source = r#"
        #include <stdio.h>
        __attribute__((noinline)) void add(int n, int *restrict to, const int *restrict from) {
          for (int j = 0; j < n; j++)
            for (int i = 0; i < n; i++) to[i * n + j] += from[i * n + j] + 1;
        }
        int main(int count, char **words) {
          static int cells[200];
          volatile int n = 10;
          add(n, cells, cells + 101 - count);
          printf("%d\n", cells[0]);
        }"#;
    let (honest, complaint) = run_twice("add.c", source, "polynest --force --check-model cc -O3 add.c");
    assert_eq!(honest, "1\n");
    assert_has(&complaint, "the model is wrong in add");
    assert_has(&complaint, "shares a written byte with another cell");
}

/// A loop that stores to `cells[index]` if `condition` holds, where `sum` is claimed not to wrap and does.
fn wrapping(index: &str, condition: &str) -> String {
    format!(
        r#"
        @cells = global [512 x i32] zeroinitializer
        define void @fill(i8 %start) {{
        entry:
          br label %loop
        loop:
          %i = phi i64 [ 0, %entry ], [ %next, %latch ]
          %small = trunc nsw i64 %i to i8
          %sum = add nsw i8 %start, %small
          %wide = sext i8 %sum to i64
          %is_wanted = icmp sgt i64 {condition}
          br i1 %is_wanted, label %store, label %latch
        store:
          %cell = getelementptr i32, ptr getelementptr (i32, ptr @cells, i64 256), i64 {index}
          store i32 1, ptr %cell
          br label %latch
        latch:
          %next = add nsw i64 %i, 1
          %done = icmp eq i64 %next, 40
          br i1 %done, label %exit, label %loop
        exit:
          ret void
        }}
        define i32 @main(i32 %count) {{
          %start = mul i32 %count, 50
          %narrow = trunc i32 %start to i8
          call void @fill(i8 %narrow)
          ret i32 0
        }}"#
    )
}

const BUILD_IR: &str = "POLYNEST_OPTIONS='--force --check-model' \
                        opt-22 -load-pass-plugin=\"$POLYNEST_PLUGIN\" -passes=polynest fill.ll -o fill.bc && clang-22 -w fill.bc";

#[test]
fn each_access_must_touch_the_cell_that_the_model_names() {
    let (_, complaint) = run_twice("fill.ll", &wrapping("%wide", "%i, 3"), BUILD_IR);
    assert_has(&complaint, "an access touched another cell than the model names");
}

#[test]
fn each_branch_must_go_as_the_model_says() {
    let (_, complaint) = run_twice("fill.ll", &wrapping("%i", "%wide, 60"), BUILD_IR);
    assert_has(&complaint, "a branch went the other way");
}
