; Calls the next function of a chain, and keeps two references meanwhile.
declare token @llvm.experimental.gc.statepoint.p0(i64, i32, ptr, i32, i32, ...)
declare ptr addrspace(1) @llvm.experimental.gc.relocate.p1(token, i32, i32)

define i1 @descend(ptr %chain, ptr addrspace(1) %a, ptr addrspace(1) %b) uwtable gc "statepoint-example" {
  %callee = load ptr, ptr %chain
  %rest = getelementptr ptr, ptr %chain, i64 1
  %token = call token (i64, i32, ptr, i32, i32, ...) @llvm.experimental.gc.statepoint.p0(i64 0, i32 0, ptr elementtype(i1 (ptr, ptr addrspace(1), ptr addrspace(1))) %callee, i32 3, i32 0, ptr %rest, ptr addrspace(1) %a, ptr addrspace(1) %b, i32 0, i32 0) [ "gc-live"(ptr addrspace(1) %a, ptr addrspace(1) %b) ]
  %x = call ptr addrspace(1) @llvm.experimental.gc.relocate.p1(token %token, i32 0, i32 0)
  %y = call ptr addrspace(1) @llvm.experimental.gc.relocate.p1(token %token, i32 1, i32 1)
  %same = icmp eq ptr addrspace(1) %x, %y
  ret i1 %same
}
