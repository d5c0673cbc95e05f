; LLVM freezes a bounds check when it joins it with another.
; OPTIONS: --force
; RUNS: listed
; REMARK: transformed
@cells = global [400 x i32] zeroinitializer
@format = constant [7 x i8] c"%d %d\0A\00"

define void @fill(i64 %n, i64 %rows, i64 %columns) noinline {
entry:
  br label %outer
outer:
  %i = phi i64 [ 0, %entry ], [ %next.i, %latch ]
  %has.row = icmp ult i64 %i, %rows
  br label %inner
inner:
  %j = phi i64 [ 0, %outer ], [ %next.j, %body ]
  %has.column = icmp ult i64 %j, %columns
  %frozen = freeze i1 %has.column
  %is.inside = and i1 %has.row, %frozen
  br i1 %is.inside, label %body, label %exit
body:
  %cell = getelementptr [20 x i32], ptr @cells, i64 %j, i64 %i
  %old = load i32, ptr %cell
  %step = trunc i64 %j to i32
  %new = add i32 %old, %step
  store i32 %new, ptr %cell
  %next.j = add nuw i64 %j, 1
  %more.j = icmp ult i64 %next.j, %n
  br i1 %more.j, label %inner, label %latch
latch:
  %next.i = add nuw i64 %i, 1
  %more.i = icmp ult i64 %next.i, %n
  br i1 %more.i, label %outer, label %exit
exit:
  ret void
}

define i32 @main() {
  call void @fill(i64 20, i64 20, i64 20)
  call void @fill(i64 20, i64 20, i64 7)
  %early = load i32, ptr getelementptr (i32, ptr @cells, i64 120)
  %late = load i32, ptr getelementptr (i32, ptr @cells, i64 399)
  call i32 (ptr, ...) @printf(ptr @format, i32 %early, i32 %late)
  ret i32 0
}

declare i32 @printf(ptr, ...)
