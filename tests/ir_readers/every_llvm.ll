; One of each kind of record, in a form that LLVM 14 and 22 both take.
target datalayout = "e-m:e-p270:32:32-p271:32:32-p272:64:64-i64:64-i128:128-f80:128-n8:16:32:64-S128"
target triple = "x86_64-unknown-linux-gnu"

%node = type { i8, %node*, void (%node*)*, [2 x %node]* }
%packed = type <{ i8, i64 }>
%hidden = type opaque

$shared = comdat any
$single = comdat nodeduplicate

@shared = linkonce_odr global i32 -7, comdat, align 16
@single = weak hidden global i1 true, comdat
@placed = protected constant %packed <{ i8 1, i64 -9223372036854775808 }>, section "table", align 4294967296
@tentative = common dso_local global [3 x i16] zeroinitializer
@own = internal thread_local(initialexec) global i17 -1
@outside = external global %hidden
@optional = extern_weak global i8
@copy = available_externally constant i8 3
@elsewhere = addrspace(1) global i8 0
@"odd name\01" = private constant [4 x i8] c"a\00\FFb"
@string = constant [4 x i8] c"a.b\00"
@wide = global { i128, i128, i128, i65, i128 } { i128 0, i128 -2, i128 5, i65 -1, i128 u0x80000000000000008000000000000000 }
@floats = global { half, bfloat, float, double, x86_fp80, x86_fp80, fp128, double } { half 0xH3C01, bfloat 0xR3F81, float 1.5, double -0.0, x86_fp80 0xKC000C90FDAA22168C235, x86_fp80 0xK00000000000000000000, fp128 0xL8469898CC51701B84000921FB54442D1, double 0.0 }
@tables = global { [2 x i16], [2 x i64], <2 x float>, <3 x i1>, [2 x half], <2 x i8*> } { [2 x i16] [i16 1, i16 -1], [2 x i64] [i64 -1, i64 2], <2 x float> <float 1.0, float 1.0>, <3 x i1> <i1 1, i1 0, i1 undef>, [2 x half] [half 1.0, half 2.0], <2 x i8*> <i8* @copy, i8* null> }
@list = global %node { i8 poison, %node* @list, void (%node*)* null, [2 x %node]* undef }
@inside = global i8* getelementptr inbounds ([4 x i8], [4 x i8]* @string, i64 0, i64 2)
@past = global i8* getelementptr (i8, i8* @optional, i64 9)
@distance = global i32 trunc (i64 sub (i64 ptrtoint (void ()* @start to i64), i64 ptrtoint (i32* @distance to i64)) to i32)
@label = global i8* blockaddress(@control, %two)
@llvm.global_ctors = appending global [1 x { i32, void ()*, i8* }] [{ i32, void ()*, i8* } { i32 5, void ()* @start, i8* null }]
@other = weak_odr hidden alias i32, i32* @shared
@own_too = dso_local thread_local alias i17, i17* @own
@chosen = dso_local ifunc void (), void ()* ()* @resolver

declare i32 @printf(i8*, ...)
declare i32 @personality(...)
declare zeroext i8 @takes(%packed* noalias, i8 signext, %packed* byval(%packed) align 32, i8* nest "key"="value") returns_twice
declare void @gives(%packed* sret(%packed))
declare void @llvm.assume(i1)
declare i64 @llvm.read_register.i64(metadata)

define internal fastcc void @start() cold sspreq alignstack(32) "target-cpu"="x86-64-v2" "stackrealign" section "code" comdat($shared) align 64 {
  musttail call fastcc void @start()
  ret void
}

define void ()* @resolver() {
  ret void ()* no_cfi @start
}

define double @arithmetic(i32 %a, double %x, <4 x i32> %v, i8* %p, <2 x i64> %offsets) {
  %1 = add nsw i32 %a, 1
  %2 = sub i32 %1, %a
  %3 = mul nuw i32 %2, %1
  %4 = udiv exact i32 %3, %2
  %5 = sdiv i32 %4, %3
  %6 = urem i32 %5, %4
  %7 = srem i32 %6, %5
  %8 = shl i32 %7, %6
  %9 = lshr i32 %8, %7
  %10 = ashr i32 %9, %8
  %11 = and i32 %10, %9
  %12 = or i32 %11, %10
  %13 = xor i32 %12, %11
  %14 = fadd fast double %x, 1.0
  %15 = fsub double %14, %x
  %16 = fmul double %15, %x
  %17 = fdiv double %16, %x
  %18 = frem double %17, %x
  %19 = fneg nnan double %18
  %20 = fcmp nsz ugt double %19, %x
  %21 = icmp sle <4 x i32> %v, zeroinitializer
  %22 = select <4 x i1> %21, <4 x i32> %v, <4 x i32> <i32 1, i32 2, i32 3, i32 4>
  %23 = extractelement <4 x i32> %22, i8 1
  %24 = insertelement <4 x i32> %22, i32 %13, i32 %23
  %25 = shufflevector <4 x i32> %24, <4 x i32> %v, <2 x i32> <i32 5, i32 undef>
  %26 = getelementptr i8, i8* %p, <2 x i64> %offsets
  %27 = insertvalue { i8, [2 x i32] } undef, i32 %a, 1, 0
  %28 = extractvalue { i8, [2 x i32] } %27, 1
  %29 = trunc i32 %a to i8
  %30 = zext i8 %29 to i16
  %31 = sext i16 %30 to i64
  %32 = uitofp i64 %31 to float
  %33 = sitofp i64 %31 to double
  %34 = fptoui float %32 to i8
  %35 = fptosi float %32 to i8
  %36 = fpext float %32 to double
  %37 = fptrunc double %36 to float
  %38 = inttoptr i64 %31 to i8*
  %39 = addrspacecast i8* %38 to i8 addrspace(1)*
  %40 = bitcast float %37 to i32
  %41 = select fast i1 %20, double %33, double %36
  %42 = freeze double %41
  ret double %42
}

define void @memory(i64* %p, float* %q, i8 %count) {
  %fixed = alloca %node, align 4294967296
  %dynamic = alloca i8, i8 %count
  %1 = load volatile i64, i64* %p, align 1024
  store volatile i64 %1, i64* %p, align 1
  %2 = load atomic i64, i64* %p acquire, align 8
  store atomic i64 %2, i64* %p syncscope("singlethread") release, align 8
  fence acq_rel
  fence syncscope("singlethread") seq_cst
  %3 = cmpxchg weak volatile i64* %p, i64 %1, i64 %2 seq_cst monotonic, align 16
  %4 = atomicrmw umin i64* %p, i64 3 monotonic, align 32
  %5 = atomicrmw fsub float* %q, float 1.0 seq_cst
  %6 = va_arg i8* %dynamic, double
  %7 = call i64 @llvm.read_register.i64(metadata !0)
  call void @llvm.assume(i1 true) ["align"(i64* %p, i64 8)]
  ret void
}

; Blocks come before those that define their values.
define i32 @control(i32 %a, i8* %p, %packed* %s) personality i32 (...)* @personality {
entry:
  br label %early
late:
  %sum = add i32 %n, %n
  %less = icmp ult i32 %n, %sum
  %room = alloca i8, i32 %n
  store i32 %n, i32* %cell
  %next = getelementptr i32, i32* %cell, i32 %n
  %printed = tail call i32 (i8*, ...) @printf(i8* %p, i32 signext %n, double 1.0)
  br i1 %flag, label %early, label %choose
early:
  %i = phi i32 [ 0, %entry ], [ %sum, %late ]
  %f = phi fast float [ 1.0, %entry ], [ %f, %late ]
  %n = add i32 %i, %a
  %cell = alloca i32
  %flag = icmp eq i32 %n, 3
  br label %late
choose:
  switch i32 %a, label %one [ i32 -1, label %two
                              i32 7, label %never ]
one:
  indirectbr i8* %p, [label %two, label %never]
two:
  %r = invoke zeroext i8 @takes(%packed* noalias %s, i8 signext 1, %packed* byval(%packed) align 32 %s, i8* nest blockaddress(@control, %never)) to label %done unwind label %pad
done:
  notail call coldcc void bitcast (i32 (...)* @personality to void ()*)() nounwind
  ret i32 %printed
pad:
  %thrown = landingpad { i8*, i32 } cleanup catch i8* @copy filter [1 x i8*] [i8* @optional]
  resume { i8*, i32 } %thrown
never:
  unreachable
}

!0 = !{!"rsp"}
