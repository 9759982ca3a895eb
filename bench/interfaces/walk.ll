; `run` recurses with two references in each frame, has the host collect, and returns the sum of where they now point.
; `collect` is told where the guest's frames begin and end, since not every host's own frames can be walked.

declare ptr @llvm.returnaddress(i32)
declare ptr @llvm.frameaddress.p0(i32)

define void @poll(ptr %collect, ptr %end) noinline uwtable "frame-pointer"="all" {
  %pc = call ptr @llvm.returnaddress(i32 0)
  %record = call ptr @llvm.frameaddress.p0(i32 0)
  %sp = getelementptr i8, ptr %record, i64 16
  %fp = load ptr, ptr %record
  call void %collect(ptr %pc, ptr %sp, ptr %fp, ptr %end)
  ret void
}

define i64 @descend(i64 %depth, ptr %collect, ptr %end, ptr addrspace(1) %a, ptr addrspace(1) %b) uwtable "frame-pointer"="all" gc "statepoint-example" {
  %less = sub i64 %depth, 1
  %last = icmp eq i64 %less, 0
  br i1 %last, label %bottom, label %deeper
bottom:
  call void @poll(ptr %collect, ptr %end)
  br label %done
deeper:
  %inner = call i64 @descend(i64 %less, ptr %collect, ptr %end, ptr addrspace(1) %b, ptr addrspace(1) %a)
  br label %done
done:
  %below = phi i64 [0, %bottom], [%inner, %deeper]
  %x = ptrtoint ptr addrspace(1) %a to i64
  %y = ptrtoint ptr addrspace(1) %b to i64
  %both = add i64 %x, %y
  %sum = add i64 %both, %below
  ret i64 %sum
}

define i64 @run(i64 %depth, ptr %collect) uwtable "frame-pointer"="all" {
  %end = alloca i64
  %sum = call i64 @descend(i64 %depth, ptr %collect, ptr %end, ptr addrspace(1) inttoptr (i64 4096 to ptr addrspace(1)), ptr addrspace(1) inttoptr (i64 8192 to ptr addrspace(1)))
  ret i64 %sum
}
