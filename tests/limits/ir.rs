//! The built-in compiler takes time and memory in proportion to a module, whatever its shape.

use crate::memory::sweep_trial;
use crate::{MIB, Trial};

const RUN: &str = "run --llvm none --entry entry input.ll";
const ENTRY: &str = "define i64 @entry() {\n%r = call i64 @f(i64 0)\nret i64 %r\n}\n";

fn lines(count: usize, line: impl Fn(usize) -> String) -> String {
    (0..count).map(|number| line(number) + "\n").collect()
}

/// A module whose `@f` has this body, and is called with 0.
fn function(body: &str) -> String {
    format!("{ENTRY}define i64 @f(i64 %v0) {{\nentry:\n{body}\n}}\n")
}

fn trial(text: &str) -> Trial {
    Trial { resident: 192 * MIB, ..Trial::of("").with("input.ll", text) }
}

#[track_caller]
fn returns(text: &str, result: usize) {
    trial(text).gives(RUN, 0, &result.to_string());
}

fn additions(count: usize) -> String {
    function(
        &(lines(count, |at| format!("%v{} = add i64 %v{at}, 1", at + 1)) + &format!("ret i64 %v{count}")),
    )
}

fn table(count: usize) -> String {
    let members = lines(count, |at| format!("{{ ptr, i8 }} {{ ptr @f, i8 {} }},", at % 100));
    format!(
        "@a = global [{count} x {{ ptr, i8 }}] [{}]\n{}",
        members.trim_end_matches([',', '\n']),
        function("ret i64 42")
    )
}

#[test]
fn one_huge_block() {
    returns(&additions(150_000), 150_000);
}

#[test]
fn many_blocks() {
    let count = 100_000;
    let blocks = lines(count, |at| format!("b{at}: br i1 %c, label %b{}, label %b{}", at + 1, at / 2));
    returns(&function(&format!("%c = icmp eq i64 %v0, 0\nbr label %b0\n{blocks}b{count}: ret i64 42")), 42);
}

#[test]
fn many_values_live_across_many_blocks() {
    let count = 20_000;
    let values = lines(count, |at| format!("%a{at} = add i64 %v0, 1"));
    let uses = lines(count, |at| format!("br label %b{at}\nb{at}: %v{} = add i64 %v{at}, %a{at}", at + 1));
    returns(&function(&format!("{values}{uses}ret i64 %v{count}")), count);
}

#[test]
fn deeply_nested_loops() {
    let count = 20_000;
    let headers = lines(count, |at| format!("br label %h{at}\nh{at}:"));
    let latches = lines(count, |at| format!("br i1 %c, label %h{}, label %l{at}\nl{at}:", count - 1 - at));
    returns(&function(&format!("%c = icmp ne i64 %v0, 0\n{headers}{latches}ret i64 42")), 42);
}

#[test]
fn many_phis_that_rotate() {
    let count = 40_000;
    let phis =
        lines(count, |at| format!("%p{at} = phi i64 [ {at}, %entry ], [ %p{}, %loop ]", (at + 1) % count));
    let end = "%c = icmp eq i64 %p0, 42\nbr i1 %c, label %end, label %loop\nend: ret i64 %p1";
    returns(&function(&format!("br label %loop\nloop:\n{phis}{end}")), 43);
}

#[test]
fn a_huge_switch_into_one_phi() {
    let count = 40_000;
    let cases = lines(count, |at| format!("i64 {}, label %b{at}", at * at));
    let blocks = lines(count, |at| format!("b{at}: br label %end"));
    let edges = lines(count, |at| format!("[ {}, %b{at} ],", at + 42));
    let body = format!(
        "switch i64 %v0, label %end [{cases}]\n{blocks}end: %r = phi i64 {edges} [ 0, %entry ]\nret i64 %r"
    );
    returns(&function(&body), 42);
}

#[test]
fn a_huge_initialiser() {
    returns(&table(100_000), 42);
}

/// Each line is short, and stands for hundreds of instructions.
#[test]
fn large_values_are_declined_once_they_outgrow_the_module() {
    let copy = "store [500 x i64] %a, ptr %p\n";
    let define = |name, count| {
        format!(
            "define void @g{name}(ptr %p) {{\n%a = load [500 x i64], ptr %p\n{}ret void }}",
            copy.repeat(count)
        )
    };
    // The second has two functions, of which either would fit.
    for text in [define(0, 10_000), lines(2, |name| define(name, 3_200))] {
        trial(&text).gives(RUN, 2, "so many large vectors or aggregates");
    }
}

#[test]
fn short_spellings_of_long_work_are_declined() {
    let parameters = vec!["[4000 x i64]"; 50_000].join(",");
    let functions = lines(20_000, |at| format!("define void @f{at}() cold #0 {{ ret void }}"));
    let features = vec!["+avx"; 100_000].join(",");
    for (text, construct) in [
        (format!("define void @f({parameters}) {{ ret void }}"), "in one call"),
        (format!("{functions}attributes #0 = {{ \"target-features\"=\"{features}\" }}"), "target-features"),
        ("@a = global <2000000000 x i1> splat (i1 1)".into(), "lanes"),
    ] {
        trial(&text).gives(RUN, 2, construct);
    }
}

#[test]
fn a_struct_of_many_empty_fields() {
    let fields = vec!["{}"; 100_000].join(",");
    let uses =
        lines(10_000, |at| format!("%e{at} = extractvalue %s undef, 99999\nstore {{}} %e{at}, ptr null"));
    returns(&format!("%s = type {{ {fields} }}\n{}", function(&(uses + "ret i64 42"))), 42);
}

#[test]
fn running_out_of_memory() {
    for text in [additions(200_000), table(200_000)] {
        sweep_trial(trial(&text), RUN, 0);
    }
}
