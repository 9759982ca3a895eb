//! Small modules share one of LLVM's code generators. None may leave a trace in the next.

mod llvm;
mod support;

use jitcore::compile::{Language, Level, Settings};

/// Independent pieces of a module. Each `N` becomes a number.
const PIECES: &[&str] = &[
    "define i64 @addN(i64 %a) nounwind { %b = add i64 %a, N  ret i64 %b }",
    "define double @floatN(double %a) { %b = fmul double %a, N.5  %c = frem double %b, 3.0  ret double %c }",
    "define <4 x i32> @vectorN(<4 x i32> %a) { %b = mul <4 x i32> %a, <i32 N, i32 2, i32 9, i32 4>  ret <4 x i32> %b }",
    "define i128 @wideN(i128 %a, i128 %b) optsize { %c = sdiv i128 %a, %b  ret i128 %c }",
    "@textN = private unnamed_addr constant [3 x i8] c\"ab\\00\"  @pointerN = constant ptr @textN",
    "@commonN = common global i64 0  @zeroN = global [N x i64] zeroinitializer, align 4096",
    "@threadN = thread_local global i64 N  define ptr @localN() { ret ptr @threadN }",
    "@outsideN = extern_weak global i8  define hidden ptr @weakN() { ret ptr @outsideN }",
    "$onceN = comdat any  define linkonce_odr void @onceN() comdat { ret void }  @aliasN = alias void (), ptr @onceN",
    "define ptr @pickN() { ret ptr null }  @indirectN = ifunc void (), ptr @pickN",
    "declare void @useN(ptr)  define void @frameN(i64 %n) sspreq \"frame-pointer\"=\"all\" {
        %p = alloca i8, i64 %n, align 64  call void @useN(ptr %p)  ret void }",
    "define void @copyN(ptr %a, ptr %b) { %v = load {i64, [9 x i32]}, ptr %a  store {i64, [9 x i32]} %v, ptr %b
        %old = atomicrmw nand ptr %a, i64 N seq_cst  ret void }",
    "declare i32 @personalityN(...)  declare void @throwN()  @typeN = external constant ptr
     define i32 @catchN() personality ptr @personalityN { invoke void @throwN() to label %fine unwind label %caught
        fine: ret i32 0  caught: %e = landingpad {ptr, i32} catch ptr @typeN  ret i32 N }",
    "declare void @caseN(i32)  define void @switchN(i32 %n) {
        switch i32 %n, label %a [i32 1, label %b  i32 2, label %c  i32 3, label %d  i32 4, label %e]
        a: ret void  b: call void @caseN(i32 7) br label %c  c: call void @caseN(i32 N) br label %d
        d: call void @caseN(i32 1) br label %e  e: tail call void @caseN(i32 %n) ret void }",
    "define i64 @loopN(ptr %p, i64 %n) \"tune-cpu\"=\"generic\" { start: br label %loop
        loop: %i = phi i64 [0, %start], [%j, %loop]  %s = phi i64 [N, %start], [%t, %loop]
        %q = getelementptr i64, ptr %p, i64 %i  %v = load i64, ptr %q  %t = add i64 %s, %v  %j = add i64 %i, 1
        %more = icmp ult i64 %j, %n  br i1 %more, label %loop, label %end  end: ret i64 %t }",
    "define i64 @plainN(i64 %a) noinline optnone { %b = udiv i64 %a, N  ret i64 %b }",
];

const ONCE_EACH: &[&str] = &[
    "define internal void @start() { ret void }
     @llvm.global_ctors = appending global [1 x {i32, ptr, ptr}] [{i32, ptr, ptr} {i32 7, ptr @start, ptr null}]",
    "@held = internal global i8 1  @llvm.used = appending global [1 x ptr] [ptr @held]",
];

#[test]
fn one_modules_stack_alignment_is_not_the_nexts() {
    let Some(engine) = llvm::engine_with(Settings::default().level(Level::O1)) else { return };
    let plain = "declare void @g() define void @f() { call void @g()  ret void }";
    let aligned = format!(
        "{plain} !llvm.module.flags = !{{!0}} !0 = !{{i32 1, !\"override-stack-alignment\", i32 64}}"
    );
    let compile = |ir: &str| engine.compiler().compile(Language::Ir, ir.as_bytes(), "ir").unwrap();
    let objects = [&*aligned, plain, &aligned, plain].map(compile);
    assert!(objects[0] == objects[2] && objects[1] == objects[3]);
    assert!(objects[0] != objects[1] || cfg!(target_arch = "aarch64"));
}

#[test]
fn a_kept_pipeline_gives_the_bytes_of_a_new_one() {
    let mut random = fastrand::Rng::with_seed(22);
    for settings in [Settings::default(), Settings::default().llvm("15")].into_iter().chain(llvm::llvmlites())
    {
        for level in [Level::O1, Level::O2] {
            let Some(engine) = llvm::engine_with(settings.clone().level(level)) else { return };
            let compile = |ir: &str| engine.compiler().compile(Language::Ir, ir.as_bytes(), "ir").unwrap();
            for _ in 0..100 {
                let mut ir = random.choice(["", "source_filename = \"other.c\"\n"]).unwrap().to_owned();
                for number in 1..random.u32(1..6) {
                    ir += &(random.choice(PIECES).unwrap().replace('N', &number.to_string()) + "\n");
                }
                ir.extend(ONCE_EACH.iter().filter(|_| random.u8(..5) == 0).flat_map(|piece| [piece, "\n"]));
                // The words are enough to get a new pipeline and a new target machine.
                assert!(compile(&ir) == compile(&format!("{ir}; asm llvm.used")), "{level:?}:\n{ir}");
            }
        }
    }
}
