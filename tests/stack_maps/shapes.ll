; Each function takes made-up references, calls @collect, and adds up what they have become.
declare void @collect()
declare token @llvm.experimental.gc.statepoint.p0(i64, i32, ptr, i32, i32, ...)
declare ptr addrspace(1) @llvm.experimental.gc.relocate.p1(token, i32, i32)
declare void @llvm.experimental.stackmap(i64, i32, ...)
declare void @llvm.experimental.patchpoint.void(i64, i32, ptr, i32, ...)

; One base with two derived pointers, a null, and deopt values.
define i64 @derived(ptr addrspace(1) %base, i64 %offset) uwtable gc "statepoint-example" {
  %first = getelementptr i8, ptr addrspace(1) %base, i64 %offset
  %second = getelementptr i8, ptr addrspace(1) %base, i64 -8
  %token = call token (i64, i32, ptr, i32, i32, ...) @llvm.experimental.gc.statepoint.p0(i64 1, i32 0, ptr elementtype(void ()) @collect, i32 0, i32 0, i32 0, i32 0) [ "deopt"(i64 -7, i64 81985529216486895, i64 %offset), "gc-live"(ptr addrspace(1) %first, ptr addrspace(1) %base, ptr addrspace(1) %second, ptr addrspace(1) null) ]
  %a = call ptr addrspace(1) @llvm.experimental.gc.relocate.p1(token %token, i32 1, i32 0)
  %b = call ptr addrspace(1) @llvm.experimental.gc.relocate.p1(token %token, i32 1, i32 1)
  %c = call ptr addrspace(1) @llvm.experimental.gc.relocate.p1(token %token, i32 1, i32 2)
  %d = call ptr addrspace(1) @llvm.experimental.gc.relocate.p1(token %token, i32 3, i32 3)
  call void (i64, i32, ...) @llvm.experimental.stackmap(i64 2, i32 0, i64 5)
  %x = ptrtoint ptr addrspace(1) %a to i64
  %y = ptrtoint ptr addrspace(1) %b to i64
  %z = ptrtoint ptr addrspace(1) %c to i64
  %w = ptrtoint ptr addrspace(1) %d to i64
  %xy = add i64 %x, %y
  %zw = add i64 %z, %w
  %sum = add i64 %xy, %zw
  ret i64 %sum
}

declare <2 x ptr addrspace(1)> @llvm.experimental.gc.relocate.v2p1(token, i32, i32)

define i64 @vector(ptr addrspace(1) %base, i64 %offset) uwtable gc "statepoint-example" {
  %one = insertelement <2 x ptr addrspace(1)> poison, ptr addrspace(1) %base, i32 0
  %bases = insertelement <2 x ptr addrspace(1)> %one, ptr addrspace(1) %base, i32 1
  %inner = getelementptr i8, <2 x ptr addrspace(1)> %bases, i64 %offset
  %token = call token (i64, i32, ptr, i32, i32, ...) @llvm.experimental.gc.statepoint.p0(i64 3, i32 0, ptr elementtype(void ()) @collect, i32 0, i32 0, i32 0, i32 0) [ "gc-live"(<2 x ptr addrspace(1)> %bases, <2 x ptr addrspace(1)> %inner) ]
  %moved = call <2 x ptr addrspace(1)> @llvm.experimental.gc.relocate.v2p1(token %token, i32 0, i32 1)
  %numbers = ptrtoint <2 x ptr addrspace(1)> %moved to <2 x i64>
  %x = extractelement <2 x i64> %numbers, i32 0
  %y = extractelement <2 x i64> %numbers, i32 1
  %sum = add i64 %x, %y
  ret i64 %sum
}

; A frame of variable size, with a pair and an alloca.
define i64 @variable(ptr addrspace(1) %base, i64 %size) uwtable gc "statepoint-example" {
  %cell = alloca ptr addrspace(1)
  %buffer = alloca i8, i64 %size
  store volatile i8 0, ptr %buffer
  store ptr addrspace(1) %base, ptr %cell
  %token = call token (i64, i32, ptr, i32, i32, ...) @llvm.experimental.gc.statepoint.p0(i64 4, i32 0, ptr elementtype(void ()) @collect, i32 0, i32 0, i32 0, i32 0) [ "gc-live"(ptr addrspace(1) %base, ptr %cell) ]
  %a = call ptr addrspace(1) @llvm.experimental.gc.relocate.p1(token %token, i32 0, i32 0)
  %b = load volatile ptr addrspace(1), ptr %cell
  %x = ptrtoint ptr addrspace(1) %a to i64
  %y = ptrtoint ptr addrspace(1) %b to i64
  %sum = add i64 %x, %y
  ret i64 %sum
}

; The first call is not a statepoint.
define i64 @leaf_call(ptr addrspace(1) %base, i64 %unused) uwtable gc "statepoint-example" {
  call void @collect()
  %token = call token (i64, i32, ptr, i32, i32, ...) @llvm.experimental.gc.statepoint.p0(i64 5, i32 0, ptr elementtype(void ()) @patched, i32 0, i32 0, i32 0, i32 0)
  ret i64 0
}

@counter = internal global i64 0

define internal void @patched() noinline uwtable {
  %cell = alloca i64
  %value = load volatile i64, ptr @counter
  call void (i64, i32, ptr, i32, ...) @llvm.experimental.patchpoint.void(i64 6, i32 16, ptr null, i32 0, i64 %value, ptr %cell)
  store volatile i64 %value, ptr @counter
  ret void
}
