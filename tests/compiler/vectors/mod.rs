//! Vectors: every operation, calls both ways, and the loops that clang vectorises.

mod calls;
mod cases;
mod intrinsics;
mod types;
mod widened;

use std::fmt::Write;

use self::cases::Case;
use crate::harness::{Slots, assert_none, built_in, kernel, link, llc, random, sized, through, try_built_in};
use crate::support::have;

/// Those of LLVM's CPUs that this one can stand in for.
fn cpus() -> Vec<&'static str> {
    let levels = [
        ("x86-64", true),
        ("x86-64-v2", is_x86_feature_detected!("sse4.2")),
        ("x86-64-v3", is_x86_feature_detected!("avx2") && is_x86_feature_detected!("fma")),
        ("x86-64-v4", is_x86_feature_detected!("avx512vl") && is_x86_feature_detected!("avx512bw")),
    ];
    levels.into_iter().filter_map(|(name, is_present)| is_present.then_some(name)).collect()
}

/// Where two outputs first differ.
fn difference(ours: &Slots, theirs: &Slots) -> Option<String> {
    let at = (0..ours.0.len()).find(|&at| ours.0[at] != theirs.0[at])?;
    Some(format!("slot {at} is {:032x}, not {:032x}", ours.0[at], theirs.0[at]))
}

#[test]
fn operations_agree_with_llvm() {
    if !have(&["llc-22"]) {
        return;
    }
    let (mut random, mut faults) = (random(), Vec::new());
    for cpu in std::iter::repeat_n(cpus(), sized(1, 12)).flatten() {
        let cases: Vec<_> = (0..500).map(|_| Case::new(&mut random)).collect();
        let mut declarations: Vec<_> = cases.iter().flat_map(|case| case.declarations.clone()).collect();
        declarations.sort();
        declarations.dedup();
        let mut ir = declarations.concat() + "define void @nothing() noinline { ret void }\n";
        for (number, case) in cases.iter().enumerate() {
            let header = format!("define void @f{number}(ptr %in, ptr %out) \"target-cpu\"=\"{cpu}\"");
            writeln!(ir, "{header} {{\n{}ret void\n}}", case.body).unwrap();
        }
        // With AVX-512, LLVM 22 crashes on some of these, and so does its code.
        let theirs = llc(ir.replace("x86-64-v4", "x86-64-v3"), "-O0");
        let libraries = [built_in(&ir), theirs].map(|object| link(&[&object]));
        for (number, case) in cases.iter().enumerate() {
            let [ours, theirs] = libraries.each_ref().map(|library| kernel(library, &format!("f{number}")));
            let fault = (0..24).find_map(|_| {
                let input = case.input(&mut random);
                let operands = [0, 16, 32].map(|at| input.0[at]);
                Some(format!("{}, from {operands:032x?}", difference(&ours(&input), &theirs(&input))?))
            });
            faults.extend(fault.map(|fault| format!("{cpu}: {fault}\n{}", case.body)));
        }
    }
    assert_none(&faults);
}

#[test]
fn vectorised_loops_agree_with_llvm() {
    if !have(&["clang-22", "llc-22"]) {
        return;
    }
    for cpu in cpus() {
        let command = format!("clang-22 -x c -O2 -fPIC -fno-math-errno -march={cpu} -S -emit-llvm");
        let ir = through(&command, include_str!("../sources/vector_loops.c"));
        assert!(String::from_utf8_lossy(&ir).contains("llvm.vector.reduce"));
        let [ours, theirs] = [built_in(&ir), llc(&ir, "-O0")]
            .map(|object| kernel(&link(&[&object]), "run")(&Slots::UNTOUCHED));
        assert_eq!(difference(&ours, &theirs), None, "{cpu}");
    }
}

#[test]
fn what_has_no_lowering_is_declined() {
    let long = "%a = load i256, ptr %p\n";
    let vectors = "%v = load <4 x i32>, ptr %p\n%m = load <2 x i1>, ptr %p\n";
    let bodies = [
        (long, "%r = mul i256 %a, %a\nstore i256 %r, ptr %p", "over 128 bits"),
        (long, "%r = shl i256 %a, %a\nstore i256 %r, ptr %p", "over 128 bits"),
        (long, "%r = uitofp i256 %a to double\nstore double %r, ptr %p", "over 128 bits"),
        (long, "%r = getelementptr i8, ptr %p, i256 %a\nstore ptr %r, ptr %p", "'i256'"),
        (long, "%r = call i256 @llvm.ctpop.i256(i256 %a)\nstore i256 %r, ptr %p", "'i256'"),
        (long, "call void %p(i256 %a)", "'i256'"),
        (long, "switch i256 %a, label %next [i256 1, label %next]\nnext:", "'i256'"),
        ("", "%r = load <2 x i256>, ptr %p\nstore <2 x i256> %r, ptr %p", "'i256'"),
        (vectors, "%r = call float @llvm.vector.reduce.add.v4i32(<4 x i32> %v)", "these types"),
        (vectors, "%r = call i32 @llvm.vector.reduce.fmax.v4i32(<4 x i32> %v)", "these types"),
        (vectors, "call void @llvm.masked.store.v4i32.p0(<4 x i32> %v, ptr %p, <2 x i1> %m)", "these types"),
        (vectors, "%r = call <2 x i32> @llvm.vector.extract.v2i32.v4i32(<4 x i32> %v, i64 4)", "these types"),
    ];
    for (start, rest, cause) in bodies {
        let error =
            try_built_in(format!("define void @f(ptr %p) {{\n{start}{rest}\nret void\n}}")).unwrap_err();
        assert!(error.starts_with("Declined") && error.contains(cause), "{rest}: {error}");
    }
}

/// Each source gives only one byte of some pairs, in the order that swapping the pairs' bytes would.
#[test]
fn a_shuffle_keeps_lone_bytes_of_swapped_pairs() {
    let picks: [u8; 16] = [12, 26, 8, 16, 15, 26, 25, 24, 15, 9, 1, 15, 1, 10, 6, 20];
    let ir = format!(
        "define void @f(ptr %in, ptr %out) {{\n%v = load <32 x i8>, ptr %in\n\
         %r = shufflevector <32 x i8> %v, <32 x i8> poison, <16 x i32> <{}>\n\
         store <16 x i8> %r, ptr %out\nret void\n}}",
        picks.map(|pick| format!("i32 {pick}")).join(", ")
    );
    let numbered = [0, 16].map(|start| u128::from_le_bytes(std::array::from_fn(|at| start + at as u8)));
    let output = kernel(&link(&[&built_in(ir)]), "f")(&Slots::starting_with(&numbered));
    assert_eq!(output.0[0].to_le_bytes(), picks);
}
