target triple = "x86_64-unknown-linux-gnu"

$shared = comdat any

@weak = global i64 101
@weak_odr = weak_odr global i64 2
@once = global i64 103
@shared = linkonce_odr global i64 4, comdat
@common = common global [2 x i64] zeroinitializer
@copy = constant i64 104
@own = internal global i64 105
@hidden = hidden global i64 106
@theirs = thread_local global i64 107
@llvm.global_ctors = appending global [1 x { i32, ptr, ptr }] [{ i32, ptr, ptr } { i32 65535, ptr @start, ptr @shared }]

define internal void @start() comdat($shared) {
  %old = atomicrmw add ptr @shared, i64 16 monotonic
  ret void
}

define i64 @replaced() { ret i64 200 }
define i64 @inlinable() { ret i64 30 }
