; Every linkage, and constant expressions in data and in code. other_globals.ll has the rivals.
target triple = "x86_64-unknown-linux-gnu"

$shared = comdat any

@format = private unnamed_addr constant [5 x i8] c"%lx\0A\00"
@weak = weak global i64 1
@weak_odr = weak_odr global i64 2
@once = linkonce global i64 3
@shared = linkonce_odr global i64 4, comdat
@with_shared = internal global ptr @shared, comdat($shared)
@common = common global i64 0
@copy = available_externally constant i64 -1
@absent = extern_weak global i64
@own = internal global i64 5
@hidden = external hidden global i64
@protected = protected global i64 6
@"a name\22with\5Cescapes" = global i64 7
@0 = private global i64 8
@theirs = external thread_local global i64
@mine = thread_local(localexec) global [2 x i64] [i64 9, i64 10]
@mine_too = thread_local alias i64, getelementptr (i64, ptr @mine, i64 1)
@aligned = global i8 1, align 4096
@record = global <{ i8, i24, { i1, i65, half }, [2 x x86_fp80], ptr }> <{ i8 -1, i24 -2,
    { i1, i65, half } { i1 true, i65 -3, half 1.5 }, [2 x x86_fp80] [x86_fp80 0xK3FFF8000000000000001, x86_fp80 undef],
    ptr getelementptr (i8, ptr @own, i64 -8) }>
@inside = alias i8, getelementptr (i8, ptr @record, i64 1)
@inside_again = weak alias i8, ptr @inside
@size = constant i64 ptrtoint (ptr getelementptr ({ i8, i128, i8 }, ptr null, i32 1) to i64)
@tagged = constant i64 add (i64 ptrtoint (ptr @own to i64), i64 3)
@relative = internal constant [3 x i32] [
    i32 trunc (i64 sub (i64 ptrtoint (ptr @own to i64), i64 ptrtoint (ptr @relative to i64)) to i32),
    i32 trunc (i64 sub (i64 ptrtoint (ptr dso_local_equivalent @labs to i64), i64 ptrtoint (ptr @relative to i64)) to i32),
    i32 trunc (i64 sub (i64 ptrtoint (ptr @hidden to i64),
        i64 ptrtoint (ptr getelementptr (i32, ptr @relative, i64 2) to i64)) to i32)]
@pair = internal global [2 x i64] zeroinitializer
@next = internal global i64 0
@within = constant i16 trunc (i64 sub (i64 ptrtoint (ptr getelementptr (i64, ptr @pair, i64 1) to i64), i64 ptrtoint (ptr @pair to i64)) to i16)
@between = constant i64 sub (i64 ptrtoint (ptr @next to i64), i64 ptrtoint (ptr @pair to i64))
@llvm.used = appending global [1 x ptr] [ptr @with_shared], section "llvm.metadata"
@llvm.global_ctors = appending global [1 x { i32, ptr, ptr }] [{ i32, ptr, ptr } { i32 65535, ptr @start, ptr @shared }]

declare i32 @printf(ptr, ...)
declare i64 @labs(i64)
declare i32 @__gcc_personality_v0(...)

define internal void @start() comdat($shared) {
  %old = atomicrmw add ptr @shared, i64 16 monotonic
  ret void
}

define weak i64 @replaced() { ret i64 1 }
define available_externally i64 @inlinable() { ret i64 1 }

define private void @show(i64 %value) {
  call i32 (ptr, ...) @printf(ptr @format, i64 %value)
  ret void
}

define private void @show_at(ptr %address) {
  %value = load i64, ptr %address, align 1
  tail call void @show(i64 %value)
  ret void
}

define i64 @entry() personality ptr @__gcc_personality_v0 {
  call void @show_at(ptr @weak)
  call void @show_at(ptr @weak_odr)
  call void @show_at(ptr @once)
  call void @show_at(ptr @shared)
  call void @show_at(ptr @common)
  call void @show_at(ptr @copy)
  call void @show_at(ptr @own)
  call void @show_at(ptr @hidden)
  call void @show_at(ptr @protected)
  call void @show_at(ptr @"a name\22with\5Cescapes")
  call void @show_at(ptr @0)
  call void @show_at(ptr @theirs)
  call void @show_at(ptr @mine_too)
  call void @show_at(ptr getelementptr (i64, ptr @mine, i64 1))
  call void @show_at(ptr @inside_again)
  call void @show_at(ptr getelementptr (i8, ptr @record, i64 22))
  call void @show_at(ptr getelementptr (i8, ptr @record, i64 53))
  call void @show_at(ptr getelementptr (i8, ptr @record, i64 70))
  call void @show_at(ptr @size)
  call void @show(i64 ptrtoint (ptr @absent to i64))
  %page = and i64 ptrtoint (ptr @aligned to i64), 4095
  call void @show(i64 %page)
  %tagged = load i64, ptr @tagged
  %tag = sub i64 %tagged, xor (i64 xor (i64 ptrtoint (ptr @own to i64), i64 5), i64 5)
  call void @show(i64 %tag)
  %own = call ptr @llvm.load.relative.i32(ptr @relative, i32 0)
  call void @show_at(ptr %own)
  %labs = call ptr @llvm.load.relative.i32(ptr @relative, i32 4)
  %positive = call i64 %labs(i64 -17)
  call void @show(i64 %positive)
  %hidden = call ptr @llvm.load.relative.i32(ptr getelementptr (i32, ptr @relative, i64 2), i32 0)
  call void @show_at(ptr %hidden)
  %within = load i16, ptr @within
  %wide = zext i16 %within to i64
  call void @show(i64 %wide)
  %between = load i64, ptr @between
  %error = sub i64 %between, sub (i64 ptrtoint (ptr @next to i64), i64 ptrtoint (ptr @pair to i64))
  call void @show(i64 %error)
  invoke void @llvm.donothing() to label %done unwind label %pad
pad:
  %exception = landingpad { ptr, i32 } cleanup
  resume { ptr, i32 } %exception
done:
  %a = call i64 @replaced()
  %b = call i64 @inlinable()
  %sum = add i64 %a, %b
  ret i64 %sum
}
