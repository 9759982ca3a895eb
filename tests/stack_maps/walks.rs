//! Walks of real stacks.

use std::cell::Cell;
use std::path::PathBuf;

use jitcore::blocks::{CacheOptions, CodeCache, StubOptions, Target};
use jitcore::roots::{Registers, Registration, Walk};
use jitcore::stackmap::{Format, StackMap};
use jitcore::{Engine, Library};

use crate::support::{Folder, LinkTrusted, ROOT, assert_refused, have, program, stdout_of};
use crate::{IN_REGISTERS, SHAPES, llc, section_with};

const BASE: u64 = 0x10_0000;
const MOVED: u64 = BASE + 0x1000;

thread_local! {
    static WALK: Cell<Walk> = Cell::new(Walk::new());
    static OUTCOME: Cell<Option<jitcore::Result<()>>> = const { Cell::new(None) };
}

/// Moves every object, and so moves a root twice as far if it is visited twice.
extern "C" fn collect() {
    // SAFETY: the stack is this thread's, and the low half of each root is a number.
    let outcome =
        unsafe { WALK.get().update_roots(|slot| *(slot.address as *mut u32) += (MOVED - BASE) as u32) };
    OUTCOME.set(Some(outcome));
}

fn link(objects: &[PathBuf]) -> Library {
    let engine = Engine::new().unwrap();
    let builder = objects.iter().fold(engine.library("walked"), |builder, object| builder.file(object));
    builder.import("collect", collect as *const () as u64).link_trusted().unwrap()
}

fn run(library: &Library, name: &str) -> jitcore::Result<u64> {
    // SAFETY: every function under test has this type.
    let sum = unsafe { library.function::<extern "C" fn(u64, u64) -> u64>(name) }.unwrap().call(BASE, 48);
    OUTCOME.take().unwrap().map(|()| sum)
}

#[test]
fn every_kind_of_root_is_updated_once() {
    if !have(&["llc-22"]) {
        return;
    }
    for flags in ["-O0", "-O2", "-O2 -frame-pointer=all", IN_REGISTERS] {
        if cfg!(target_arch = "x86_64") {
            let library = link(&[llc(&Folder::new(), "a", SHAPES.replace("uwtable", "nounwind"), flags)]);
            assert_eq!(run(&library, "derived").unwrap(), 3 * MOVED + 48 - 8, "{flags}");
            assert_eq!(run(&library, "variable").unwrap(), 2 * MOVED, "{flags}");
        }
        let library = link(&[llc(&Folder::new(), "a", SHAPES, flags)]);
        assert_eq!(run(&library, "derived").unwrap(), 3 * MOVED + 48 - 8, "{flags}");
        assert_eq!(run(&library, "vector").unwrap(), 2 * (MOVED + 48), "{flags}");
        assert_eq!(run(&library, "variable").unwrap(), 2 * MOVED, "{flags}");
        assert_refused(run(&library, "leaf_call"), &["this call is not one"]);
    }
}

#[test]
fn a_walk_starts_and_ends_where_its_options_say() {
    if !have(&["llc-22"]) {
        return;
    }
    let folder = Folder::new();
    let host = folder.host("tests/stack_maps/bounds.c", "");
    for flags in ["-O2", IN_REGISTERS] {
        stdout_of(program(&host).arg(llc(&folder, "a", SHAPES, flags)));
    }
}

/// Keeps `count` references across each of three calls, with `padding` bytes more in its frame. The second call has
/// arguments on the stack, so that the unwind rules differ from call to call.
fn caller_ir(name: &str, callee: &str, count: usize, padding: usize) -> String {
    let each = |line: &dyn Fn(usize) -> String| (0..count).map(line).collect::<String>();
    let loads = each(&|n| format!("%r{n} = load volatile ptr addrspace(1), ptr %cell\n"));
    let stores = each(&|n| {
        format!("%n{n} = ptrtoint ptr addrspace(1) %r{n} to i64\n %s{} = add i64 %s{n}, %n{n}\n", n + 1)
    });
    let many = ["i64 1"; 11].join(", ");
    format!(
        "define i64 @{name}(i64 %base) uwtable gc \"statepoint-example\" {{
           %cell = alloca [{} x i8], align 8\n store volatile i64 %base, ptr %cell\n {loads}
           call void @collect()\n call void @collect({many})\n %s0 = call i64 @{callee}(i64 %base)
           {stores} ret i64 %s{count} }}\n",
        8 + padding
    )
}

#[test]
fn frames_of_every_layout_keep_their_callers_roots() {
    if !have(&["llc-22", "opt-22"]) {
        return;
    }
    let (folder, mut random) = (Folder::new(), fastrand::Rng::with_seed(9));
    let mut ir = "declare void @collect()\n define i64 @f24(i64 %base) { ret i64 0 }\n".to_owned();
    let mut expected = 0;
    for depth in 0..24 {
        let (count, padding) = (random.usize(..7), [0, 40, 5000, 300_000][depth % 4]);
        ir += &caller_ir(&format!("f{depth}"), &format!("f{}", depth + 1), count, padding);
        expected += count as u64 * (BASE + 2 * (24 - depth as u64) * (MOVED - BASE));
    }
    folder.write("plain.ll", ir);
    let ir = folder.shell("opt-22 -S -passes=rewrite-statepoints-for-gc plain.ll");
    for flags in ["-O0", "-O2", IN_REGISTERS, &format!("{IN_REGISTERS} -frame-pointer=all")] {
        let library = link(&[llc(&folder, "a", &ir, flags)]);
        let map = library.stack_maps().next().unwrap();
        assert!(map.index_bytes() <= map.section().len());
        let deep =
            std::thread::Builder::new().stack_size(8 << 20).spawn(move || run(&library, "f0").unwrap());
        assert_eq!(deep.unwrap().join().unwrap(), expected, "{flags}");
    }
}

/// LLVM pushes arguments that are passed in memory, and a map's frame size leaves them out.
#[test]
fn frames_without_unwind_information_are_read_past_their_pushed_arguments() {
    if !have(&["llc-22", "opt-22"]) {
        return;
    }
    let (folder, mut random) = (Folder::new(), fastrand::Rng::with_seed(3));
    let (mut ir, mut expected) = ("declare void @collect()\n".to_owned(), 0);
    for depth in 0..40 {
        let (count, attributes) = (random.usize(..5), random.choice(["", "", "optsize", "minsize"]).unwrap());
        let arguments = |count| ", i64 1".repeat(count);
        let callee = format!("f{}", depth + 1);
        ir += &caller_ir(&format!("f{depth}"), &callee, count, [0, 40, 100, 5000][depth % 4])
            .replace("uwtable", &format!("nounwind {attributes}"))
            .replace("@collect()", &format!("@collect(i64 1{})", arguments(random.usize(..10))))
            .replace(
                &format!("@{callee}(i64 %base"),
                &format!("@{callee}(i64 %base{}", arguments(random.usize(..10))),
            );
        expected += count as u64 * (BASE + 2 * (40 - depth as u64) * (MOVED - BASE));
    }
    folder.write("plain.ll", ir + "define i64 @f40(i64 %base) { ret i64 0 }");
    let ir = folder.shell("opt-22 -S -passes=rewrite-statepoints-for-gc plain.ll");
    let all_flags = ["-O2 -frame-pointer=all", "-O0", "-O2", IN_REGISTERS];
    for flags in &all_flags[..if cfg!(target_arch = "x86_64") { 4 } else { 1 }] {
        let library = link(&[llc(&folder, "a", &ir, flags)]);
        assert_eq!(run(&library, "f0").unwrap(), expected, "{flags}");
    }
}

#[test]
fn a_callee_that_pops_its_arguments_does_not_mislead_a_walk() {
    if !have(&["llc-22", "opt-22"]) || cfg!(target_arch = "aarch64") {
        return;
    }
    let folder = Folder::new();
    let ir = "declare void @collect()\n define tailcc i64 @pops(i64 %a) noinline nounwind { ret i64 0 }\n"
        .to_owned()
        + &caller_ir("outer", "inner", 1, 0)
        + &caller_ir("inner", "pops", 1, 0)
            .replace("uwtable", "nounwind")
            .replace("call i64 @pops", "call tailcc i64 @pops")
            .replace(&["i64 1"; 11].join(", "), "")
            .replace("call void @collect()", "call tailcc i64 @pops(i64 1)\n call void @collect()");
    folder.write("plain.ll", ir);
    let ir = folder.shell("opt-22 -S -passes=rewrite-statepoints-for-gc plain.ll");
    let library = link(&[llc(&folder, "a", &ir, "-O2")]);
    assert_eq!(run(&library, "outer").unwrap(), 2 * BASE + 6 * (MOVED - BASE));
}

#[test]
fn a_walk_from_a_stubs_callback_fails_unless_it_starts_at_the_stubs_caller() {
    if !have(&["llc-22"]) {
        return;
    }
    extern "C" fn nothing() {}
    let options = CacheOptions::default().compile(|_, call| {
        if call.value == 1 {
            let start = if cfg!(target_arch = "x86_64") {
                let sp = call.registers[4];
                Registers {
                    // SAFETY: the stub was called.
                    pc: unsafe { *(sp as *const u64) },
                    sp: sp + 8,
                    fp: call.registers[5],
                    ..Registers::default()
                }
            } else {
                Registers {
                    pc: call.registers[30],
                    sp: call.registers[31],
                    fp: call.registers[29],
                    ..Registers::default()
                }
            };
            WALK.set(Walk::new().starting_at(start).ending_at(start.sp));
        }
        collect();
    });
    let (cache, folder) = (CodeCache::with_options(options).unwrap(), Folder::new());
    let object = llc(&folder, "a", SHAPES, "-O2");
    let run_through_stub = |value| {
        let fallback = Target::Address(nothing as *const () as u64);
        let stub =
            cache.new_stub(&StubOptions { threshold: 1, value, ..StubOptions::new(fallback) }).unwrap();
        let engine = Engine::new().unwrap();
        run(
            &engine.library("a").file(&object).import("collect", stub.entry).link_trusted().unwrap(),
            "derived",
        )
    };
    assert_refused(run_through_stub(0), &["it is a stub's"]);
    assert_eq!(run_through_stub(1).unwrap(), 3 * MOVED + 48 - 8);
}

#[test]
fn a_registration_counts_inside_a_library_that_has_a_map_of_its_own() {
    if !have(&["llc-22"]) {
        return;
    }
    let folder = Folder::new();
    let described = format!(".cfi_startproc\n{WASM_LIKE}.cfi_endproc\n");
    let rules = if cfg!(target_arch = "x86_64") {
        ".cfi_def_cfa 6, 16\n .cfi_offset 6, -16\n keep:"
    } else {
        ".cfi_def_cfa 29, 16\n .cfi_offset 29, -16\n .cfi_offset 30, -8\n keep:"
    };
    let keep = folder.compile("keep.s", &described.replace("keep:", rules), "");
    let library = link(&[llc(&folder, "a", SHAPES, "-O2"), keep]);
    let [start, resume] = ["keep", "resume"].map(|name| library.address(name).unwrap());
    let map = StackMap::new(Format::Wasmtime, section_with([(resume - start) as u32], 32, &[8]), start);
    let _registration = Registration::new(start..resume, map.unwrap()).unwrap();
    assert_eq!(run(&library, "keep").unwrap(), MOVED);
}

#[test]
fn a_record_with_more_locations_than_the_format_can_count_is_an_error() {
    let section = ".section .llvm_stackmaps,\"a\"\n.long 3, 1, 0, 1\n.quad keep, 40, 1, -1\n.long resume - keep, 0, 0, 0\n";
    let library = link(&[Folder::new().compile("a.s", &format!("{WASM_LIKE}{section}"), "")]);
    assert_refused(run(&library, "keep"), &["over 65,535 locations"]);
}

#[test]
fn code_that_runs_in_another_blocks_frame_is_read_by_its_map_alone() {
    let call = if cfg!(target_arch = "x86_64") { "call collect" } else { "bl collect" };
    let code = WASM_LIKE.replace(call, &format!("second: {call}"));
    // One statepoint, with a 4-byte root at SP+8.
    let (sp, stack_size) = if cfg!(target_arch = "x86_64") { (7, 40) } else { (31, 48) };
    let locations = ".long 0x80004, 0, 0\n".repeat(3) + &format!(".long 0x40003, {sp}, 8\n").repeat(2);
    let section = format!(
        ".section .llvm_stackmaps,\"a\"\n.long 3, 1, 0, 1\n.quad second, {stack_size}, 1, 0
         .long resume - second, 5 << 16\n{locations}.long 0, 0, 0\n"
    );
    let library = link(&[Folder::new().compile("a.s", &format!("{code}{section}"), "")]);
    assert_eq!(run(&library, "keep").unwrap(), MOVED);
}

#[test]
fn an_overridden_function_does_not_lend_its_map_to_the_winner() {
    if !have(&["llc-22"]) {
        return;
    }
    let folder = Folder::new();
    let weak = SHAPES.replace("define i64", "define weak i64");
    let comdat = weak.replace("uwtable gc", "uwtable comdat($all) gc") + "$all = comdat any\n";
    for ir in [weak, comdat] {
        let objects = [llc(&folder, "a", &ir, IN_REGISTERS), llc(&folder, "b", &ir, "-O0")];
        let library = link(&objects);
        assert_eq!(run(&library, "derived").unwrap(), 3 * MOVED + 48 - 8);
        let map = library.stack_maps().next().unwrap();
        let in_winner =
            |address| library.function_at(address).map(|found| found.address) == library.address("vector");
        assert_eq!(map.iter().filter(|safepoint| in_winner(safepoint.address)).count(), 1);
    }
}

/// Keeps its first argument at SP+8 of a 32-byte frame across a call, with no unwind information.
const WASM_LIKE: &str = if cfg!(target_arch = "x86_64") {
    ".globl keep, resume\n keep: push %rbp\n mov %rsp, %rbp\n sub $32, %rsp\n mov %edi, 8(%rsp)\n call collect
     resume: mov 8(%rsp), %eax\n leave\n ret\n"
} else {
    ".globl keep, resume\n keep: stp x29, x30, [sp, #-16]!\n mov x29, sp\n sub sp, sp, #32\n str w0, [sp, #8]\n bl collect
     resume: ldr w0, [sp, #8]\n mov sp, x29\n ldp x29, x30, [sp], #16\n ret\n"
};

#[test]
fn wasmtime_frames_are_read_by_their_frame_pointers() {
    let folder = Folder::new();
    let section = ".section .wasmtime.stackmap,\"a\"\n.long 1, resume - keep, 0, 32, 1, 4\n";
    let other = folder.compile("other.s", "nop\n.section .wasmtime.stackmap,\"a\"\n.long 0\n", "");
    let linked = link(&[other, folder.compile("mapped.s", &format!("{WASM_LIKE}{section}"), "")]);
    assert_eq!(run(&linked, "keep").unwrap(), MOVED);

    let library = link(&[folder.compile("bare.s", WASM_LIKE, "")]);
    assert_refused(run(&library, "keep"), &["neither unwind information nor a stack map"]);
    let [start, resume] = ["keep", "resume"].map(|name| library.address(name).unwrap());
    let register = |frame_size| {
        let section = section_with([(resume - start) as u32], frame_size, &[8]);
        Registration::new(start..resume, StackMap::new(Format::Wasmtime, section, start).unwrap()).unwrap()
    };
    let registration = register(32);
    assert_eq!(run(&library, "keep").unwrap(), MOVED);
    for (start, cause) in [
        (Registers { pc: resume, fp: 64, ..Registers::default() }, "not on the calling thread's stack"),
        (Registers { pc: resume - 1, interrupted: true, ..Registers::default() }, "between safepoints"),
    ] {
        WALK.set(Walk::new().starting_at(start));
        assert_refused(run(&library, "keep"), &[cause]);
    }
    WALK.set(Walk::new().trusting_frame_pointers());
    drop(registration);
    assert_eq!(run(&library, "keep").unwrap(), BASE);
    let _too_large = register(48);
    assert_refused(run(&library, "keep"), &["does not point into its frame"]);
}

#[test]
fn a_register_root_behind_a_frame_without_unwind_information_is_an_error() {
    if !have(&["llc-22"]) {
        return;
    }
    let folder = Folder::new();
    let calls_keep = SHAPES.replace("@collect", "@keep");
    let mapped = format!("{WASM_LIKE}.section .wasmtime.stackmap,\"a\"\n.long 0\n");
    let keep = folder.compile("keep.s", &mapped, "");
    let library = link(&[llc(&folder, "a", &calls_keep, "-O2"), keep.clone()]);
    assert_eq!(run(&library, "derived").unwrap(), 3 * MOVED + 48 - 8);
    let library = link(&[llc(&folder, "a", &calls_keep, IN_REGISTERS), keep]);
    assert_refused(run(&library, "derived"), &["register whose place is not known"]);
}

#[test]
fn the_copying_collector_gets_the_right_answer() {
    if !have(&["llc-22", "opt-22"]) {
        return;
    }
    let (folder, source) = (Folder::new(), format!("{ROOT}/examples-c/guests/gc.ll"));
    let host = folder.host("examples-c/gc.c", "-fomit-frame-pointer");
    let check = |guest: PathBuf| assert!(stdout_of(program(&host).arg(guest)).starts_with("sum 5020,"));
    let ir = folder.shell(&format!("opt-22 -S -passes=rewrite-statepoints-for-gc '{source}'"));
    for flags in ["-O0", "-O2", IN_REGISTERS] {
        check(llc(&folder, "a", &ir, flags));
    }
    let flags = if cfg!(target_arch = "x86_64") { "-O2" } else { "-O2 -frame-pointer=all" };
    check(llc(&folder, "a", ir.replace("uwtable", "nounwind"), flags));
    check(source.into());
}
