; What earlier versions lack.
@table = global [4 x ptr] zeroinitializer
@ranged = global ptr getelementptr inbounds inrange(-8, 16) (i8, ptr @table, i64 8)
@flagged = global ptr getelementptr nuw (i8, ptr @table, i64 8)
@address = global i64 ptrtoaddr (ptr @table to i64)
@wider = global { i256, i200 } { i256 -2, i200 0 }
@lanes = global <4 x i16> splat (i16 -3)
@near = global ptr dso_local_equivalent @flags

declare range(i128 -5, 18446744073709551617) i128 @wide(ptr initializes((0, 4), (8, 12)) captures(none), i8 signext range(i8 1, 5)) memory(argmem: write)

define i32 @flags(i32 %a, ptr %p) {
  %1 = or disjoint i32 %a, 1
  %2 = zext nneg i32 %1 to i64
  %3 = trunc nuw i64 %2 to i32
  %4 = icmp samesign ult i32 %3, %a
  %5 = getelementptr nusw nuw i8, ptr %p, i1 %4
  %6 = atomicrmw usub_sat ptr %5, i32 1 monotonic
  %7 = atomicrmw fminimum ptr %5, float 1.0 monotonic
  %8 = fpext nnan float %7 to double
  call void asm sideeffect "", "~{memory}"()
  ret i32 %6
}
