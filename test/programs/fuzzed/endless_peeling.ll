; Each iteration overwrites one element, so cutting off the last leaves the same problem, one shorter.
; OPTIONS: --force
; OPTIONS: --force --parallel
; RUNS: listed
; REMARK: transformed
@format = constant [4 x i8] c"%d\0A\00"
@cell = global i32 0

declare i32 @printf(ptr, ...)

define void @overwrite(i32 %n, ptr noalias %a, i32 %x) noinline {
entry:
  br label %header
header:
  %i = phi i32 [ 0, %entry ], [ %next, %latch ]
  %more = icmp slt i32 %i, %n
  br i1 %more, label %body, label %exit
body:
  %is.set = icmp eq i32 %x, 7
  br i1 %is.set, label %set, label %latch
set:
  br label %latch
latch:
  %value = phi i32 [ 5, %set ], [ 9, %body ]
  store i32 %value, ptr %a
  %next = add nuw nsw i32 %i, 1
  br label %header
exit:
  ret void
}

define i32 @main() {
  call void @overwrite(i32 100, ptr @cell, i32 7)
  %last = load i32, ptr @cell
  call i32 (ptr, ...) @printf(ptr @format, i32 %last)
  ret i32 0
}
