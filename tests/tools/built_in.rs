//! Code from the built-in compiler, in GDB and perf.

use crate::support::{have, stdout_of};
use crate::{Stage, assert_in_order, gdb, perf};

/// A leaf with no frame, frames with saved registers and a dynamic size, and an internal function.
const GUEST: &str = "define internal i64 @busy_leaf(i64 %rounds) noinline {
      start: br label %loop
      loop: %n = phi i64 [0, %start], [%next, %loop]
        %next = add i64 %n, 1  %more = icmp ult i64 %next, %rounds  br i1 %more, label %loop, label %end
      end: ret i64 %next }
    define internal i64 @middle(ptr %back, i64 %size) noinline {
      %room = alloca i8, i64 %size  store volatile i8 1, ptr %room
      %a = call i64 @busy_leaf(i64 200000000)  %b = call i64 %back()  %c = add i64 %a, %b  %d = add i64 %c, %size
      ret i64 %d }
    define i64 @entry(ptr %back) { %a = call i64 @middle(ptr %back, i64 5000)  %b = add i64 %a, 1  ret i64 %b }
    define i64 @nothing() { ret i64 0 }
    define i32 @main() { %a = call i64 @entry(ptr @nothing)  ret i32 0 }";

#[test]
fn gdb_walks_through_built_in_code_at_every_instruction_of_a_prologue() {
    if !have(&["gdb"]) {
        return;
    }
    let stage = Stage::new();
    stage.folder.write("guest.ll", GUEST);
    let mut commands =
        vec!["set environment JITCORE_LLVM=none", "starti once guest.ll", "break entry", "continue"];
    commands.extend(["break *middle", "continue"]);
    commands.extend([["stepi", "backtrace"]; 12].as_flattened());
    commands.extend([
        "echo leaf\\n",
        "break busy_leaf",
        "continue",
        "backtrace",
        "break callback",
        "continue",
        "backtrace",
    ]);
    let text = gdb::transcript(gdb::gdb_command(&stage).arg(&stage.host), &commands);
    let (steps, rest) = text.split_once("leaf\n").unwrap_or_else(|| panic!("{text}"));
    let callers = steps.lines().filter(|line| line.starts_with("#1 ") && line.contains(" entry ("));
    assert_eq!(callers.count(), 12, "{text}");
    let frames = ["#1 ", " middle (", "#2 ", " entry (", " main ("];
    assert_in_order(rest, &[&["#0 ", " busy_leaf ("][..], &frames, &["#0 ", "callback ("], &frames].concat());
}

#[test]
fn perf_names_built_in_code() {
    let stage = Stage::new();
    if !perf::can_record(&stage) {
        return;
    }
    stage.folder.write("guest.ll", GUEST);
    let jitcore = crate::support::product("jitcore");
    for level in ["-O0", "-Otiered"] {
        let mut record =
            perf::perf(&stage, "record -q -N --no-bpf-event -e cpu-clock:u -F 2000 -o perf.data");
        record.env("JITCORE_PERF", "map").arg(&jitcore).args(["run", "--llvm=none", level, "guest.ll"]);
        stdout_of(&mut record);
        let samples = stdout_of(&mut perf::perf(&stage, "script -F pid,ip,sym"));
        let _map = perf::Map::of(samples.split_whitespace().next().unwrap());
        assert!(samples.lines().filter(|line| line.ends_with(" busy_leaf")).count() > 10, "{samples}");
    }
}
