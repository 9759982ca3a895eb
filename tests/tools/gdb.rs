//! What GDB shows. Under emulation it talks to the emulator, whose breakpoints the program cannot see.

use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};

use jitcore::Engine;
use jitcore::blocks::{Code, CodeCache, Position, SourceLine};
use object::LittleEndian;
use object::elf::FileHeader64;
use object::read::elf::FileHeader;

use crate::support::{
    LinkTrusted, ROOT, assert_refused, call, emulator, have, have_real_cpu, object, shared_library, stdout_of,
};
use crate::{Stage, assert_in_order, manual_snippet, shell_with_jitcore};

const GUEST: &str = "long counter = 5; static long hidden = 6; long shared_common;
static __attribute__((noinline)) long innermost(long (*back)(void), long n) {
    volatile long sum = back() + n;
    return sum + hidden++;
}
long entry(long (*back)(void)) {
    shared_common = 77;
    return innermost(back, counter++) + 11;
}";

const STOP_AND_LOOK: &[&str] = &[
    "break innermost",
    "break callback",
    "continue",
    "continue",
    "backtrace",
    "print counter",
    "print hidden",
];

fn gdb_name() -> &'static str {
    if emulator().is_some() { "gdb-multiarch" } else { "gdb" }
}

pub fn gdb_command(stage: &Stage) -> Command {
    let mut gdb = stage.prepare(Command::new(gdb_name()));
    // The system's and jitcore's own debug information would take most of the time.
    gdb.args(["-nx", "-batch", "-iex", "set debug-file-directory", "-iex", "set auto-load off"]);
    gdb.args(["-ex", "set breakpoint pending on"]);
    gdb
}

pub fn transcript(gdb: &mut Command, commands: &[&str]) -> String {
    let output = gdb.args(commands.iter().flat_map(|command| ["-ex", command])).output().unwrap();
    let text =
        [output.stdout, output.stderr].map(|bytes| String::from_utf8_lossy(&bytes).into_owned()).concat();
    for complaint in [
        "BFD",
        "Dwarf Error",
        "DWARF Error",
        "Cannot insert",
        "JITed",
        "Unable to find JIT",
        "internal-error",
    ] {
        assert!(!text.contains(complaint), "{text}");
    }
    text
}

/// Plays a scene under GDB, which gets `commands` before the first instruction.
fn debug(stage: &Stage, arguments: &str, commands: &[&str]) -> String {
    let mut gdb = gdb_command(stage);
    gdb.arg(&stage.host);
    if emulator().is_none() {
        return transcript(gdb.args(["-ex", &format!("starti {arguments}")]), commands);
    }
    let mut host = stage.play(arguments);
    host.env("QEMU_GDB", "socket").env("JITCORE_DEBUGGER", "always").stdout(Stdio::piped());
    let mut host = host.spawn().unwrap();
    while !stage.folder.path("socket").exists() {
        assert!(host.try_wait().unwrap().is_none());
        std::thread::yield_now();
    }
    let paths = format!("set solib-search-path .:{}/lib", std::env::var("QEMU_LD_PREFIX").unwrap());
    gdb.args(["-ex", "set sysroot /nowhere", "-ex", &paths, "-ex", "target remote ./socket"]);
    let text = transcript(&mut gdb, commands);
    host.kill().unwrap();
    std::fs::remove_file(stage.folder.path("socket")).ok();
    text + &String::from_utf8(host.wait_with_output().unwrap().stdout).unwrap()
}

/// A stage whose `libjitcore.so` is stripped.
fn stripped_stage() -> Option<Stage> {
    have(&[gdb_name()]).then(|| {
        let stage = Stage::new();
        stage.folder.shell("strip -o stripped libjitcore.so.0 && mv stripped libjitcore.so.0");
        stage
    })
}

fn assert_shows_the_guest(stage: &Stage, arguments: &str) {
    let text = debug(stage, arguments, STOP_AND_LOOK);
    let stops = [", innermost (", "guest.c:3", ", callback ("];
    let frames =
        ["#1 ", " innermost (", "guest.c:3", "#2 ", " entry (", "guest.c:8", " main (", "= 6\n", "= 6\n"];
    assert_in_order(&text, &[&stops[..], &frames].concat());
}

#[test]
fn names_lines_variables_and_steps_come_and_go_with_the_library() {
    let Some(stage) = stripped_stage() else { return };
    stage.folder.compile("guest.c", GUEST, "-g -fcommon");
    let steps = ["break guest.c:8", "continue", "step", "next", "print sum", "print shared_common", "finish"];
    let after = ["delete", "break unloaded", "continue", "info address innermost", "continue"];
    let text = debug(&stage, "once guest.o", &[&steps[..], &after].concat());
    let seen = [
        "guest.c:8",
        "innermost (",
        "n=5",
        "return sum + hidden++",
        "= 25\n",
        "= 77\n",
        "= 31\n",
        "unloaded ()",
    ];
    assert_in_order(&text, &seen);
    assert!(text.contains("No symbol \"innermost\"") && text.contains("result 42"), "{text}");
}

#[test]
fn every_form_of_debug_information_is_shown() {
    let Some(stage) = stripped_stage() else { return };
    for flags in
        ["-g -gz", "-gdwarf-4 -gz=zlib-gnu -fno-pic", "-g3 -ffunction-sections -fPIC", "-g -gsplit-dwarf"]
    {
        stage.folder.compile("guest.c", GUEST, flags);
        assert_shows_the_guest(&stage, "once guest.o");
    }
    if have(&["clang-22"]) {
        stage.folder.shell("clang-22 -g -c guest.c -Wa,--crel,--allow-experimental-crel");
        assert_shows_the_guest(&stage, "once guest.o");
        // LLVM's process would be emulated too, and wait for a debugger of its own.
        if emulator().is_none() {
            stage.folder.shell("clang-22 -g -S -emit-llvm guest.c");
            assert_shows_the_guest(&stage, "once guest.ll");
        }
    }
}

#[test]
fn a_thread_local_variable_is_an_error_and_never_a_wrong_value() {
    let Some(stage) = stripped_stage() else { return };
    let guest = "__thread long visible = 3; static __thread long hidden = 4; long plain = 5;
        long entry(void *unused) { return visible++ + hidden++; }";
    let assert_no_value = || {
        let commands = ["break entry", "continue", "print visible", "print hidden", "print plain"];
        let text = debug(&stage, "once guest.o", &commands);
        // For AArch64, compilers give the variables no location at all.
        let printed = text.lines().filter(|line| line.starts_with('$') && !line.ends_with("<optimized out>"));
        assert_eq!(Vec::from_iter(printed.map(|line| line.rsplit(' ').next())), [Some("5")], "{text}");
    };
    for flags in ["-g", "-g -gz -gsplit-dwarf -fPIC"] {
        stage.folder.compile("guest.c", guest, flags);
        assert_no_value();
    }
    if cfg!(target_arch = "x86_64") && have(&["clang-22"]) {
        stage.folder.shell("clang-22 -g -c guest.c -Wa,--crel,--allow-experimental-crel");
        assert_no_value();
    }
}

#[test]
fn objects_archives_and_comdats_are_shown_once_each() {
    let Some(stage) = stripped_stage() else { return };
    stage
        .folder
        .write("twice.h", "inline long calls;\ninline long twice(long n) {\ncalls++;\nreturn 2 * n; }\n");
    let first =
        "#include \"twice.h\"\n#include <unistd.h>\nlong member(long);\nextern \"C\" long entry(void *) {
        getpid();
        return member(twice(3)); }";
    stage.folder.compile("first.cpp", first, "-g -fPIC");
    stage.folder.compile(
        "member.cpp",
        "#include \"twice.h\"\nlong member(long n) { return twice(n); }",
        "-g -fPIC",
    );
    stage.folder.compile("unused.cpp", "long unused() { return 0; }", "-g");
    stage.folder.shell("ar rcs parts.a unused.o member.o");
    let commands = [
        "break entry",
        "break twice",
        "continue",
        "next",
        "continue",
        "continue",
        "backtrace",
        "up",
        "print calls",
        "info address unused",
        "info breakpoints",
    ];
    let text = debug(&stage, "once first.o parts.a", &commands);
    let frames =
        ["twice (n=6)", "#1 ", "member (n=6)", "member.cpp:2", "#2 ", "first.cpp:6", " main (", "= 1\n"];
    assert_in_order(
        &text,
        &[&["getpid();", "return member(", "twice (n=3)", "twice.h:3"][..], &frames].concat(),
    );
    assert!(text.contains("No symbol \"unused\"") && !text.contains("MULTIPLE"), "{text}");
}

#[test]
fn code_without_debug_information_has_names_and_backtraces_under_a_debugger() {
    let Some(stage) = stripped_stage() else { return };
    stage.folder.compile("guest.c", GUEST, "-O1 -fomit-frame-pointer");
    let text = debug(&stage, "once guest.o", &STOP_AND_LOOK[..5]);
    assert_in_order(
        &text,
        &["Breakpoint 1, ", "innermost ()", "#1 ", "innermost ()", "#2 ", "entry ()", " main ("],
    );
}

#[test]
fn a_page_with_a_breakpoint_takes_new_code_and_keeps_the_breakpoint() {
    let Some(stage) = stripped_stage() else { return };
    for (name, value) in [("first", 9), ("one", 1), ("two", 2)] {
        let source =
            format!("static long {name}(void) {{ return {value}; }} long entry(void) {{ return {name}(); }}");
        stage.folder.compile(&format!("{name}.c"), &source, "-g");
    }
    let commands = ["break first", "break two", "ignore 1 99", "ignore 2 99", "continue", "info breakpoints"];
    // An emulator's debugger interface does not survive a fork.
    if emulator().is_none() {
        let text = debug(&stage, "neighbours first.o one.o two.o", &commands);
        assert_in_order(&text, &["all right", "hit 5 times", "hit 2 times"]);
    }
}

#[test]
fn blocks_have_names_lines_and_backtraces_and_are_invalidated_under_a_breakpoint() {
    let Some(stage) = stripped_stage() else { return };
    let breaks = ["break script.rb:11", "break callback", "break script.rb:3", "break unloaded"];
    let steps =
        ["continue", "continue", "backtrace", "continue", "continue", "info address each_item", "continue"];
    let text = debug(&stage, "blocks", &[&breaks[..], &steps].concat());
    let frames = ["#1 ", "each_item () at script.rb:12", "#2 ", "blocks ()", " main ("];
    let after = ["each_item.cold () at script.rb:3", "unloaded ()", "all right"];
    assert_in_order(
        &text,
        &[&["Breakpoint 1, ", "each_item () at script.rb:1"][..], &frames, &after].concat(),
    );
    assert!(text.contains("No symbol \"each_item\""), "{text}");
}

#[test]
fn blocks_that_share_a_symbol_file_keep_their_names_breakpoints_and_backtraces() {
    let Some(stage) = stripped_stage() else { return };
    let breaks = ["break body_5", "break callback", "continue", "continue", "backtrace"];
    let steps = ["info address body_4", "info address body_3", "info address body_39", "continue"];
    let text = debug(&stage, "many", &[&breaks[..], &steps].concat());
    let frames = ["Breakpoint 1, ", "body_5 ()", "#1 ", "body_5 ()", "#2 ", "many_blocks ()", " main ("];
    assert_in_order(
        &text,
        &[&frames[..], &["Symbol \"body_3\"", "Symbol \"body_39\"", "all right"]].concat(),
    );
    assert!(text.contains("No symbol \"body_4\""), "{text}");
}

#[test]
fn blocks_that_share_a_symbol_file_keep_their_lines_and_unwind_tables() {
    let Some(stage) = stripped_stage() else { return };
    let steps = ["break callback", "continue", "backtrace", "continue", "backtrace", "continue"];
    let text = debug(&stage, "tables", &steps);
    let frames = |block| ["#1 ", block, "#2 ", "many_with_tables ()", "#3 ", " main ("];
    let both = ["item_70 () at script.rb:702", "item_270 () at script.rb:2702"].map(frames);
    assert_in_order(&text, &[both.as_flattened(), &["all right"]].concat());
}

#[test]
fn a_blocks_lines_are_checked() {
    let (cache, lines) = (CodeCache::new().unwrap(), [SourceLine { at: Position::inline(4), line: 1 }]);
    let code = Code { inline: &[0; 4], lines: &lines, ..Code::default() };
    assert_refused(cache.publish(&code), &["needs a source file"]);
    assert_refused(
        cache.publish(&Code { source_file: b"a.rb", ..code }),
        &["inline offset 4", "past the end"],
    );
}

#[test]
fn damaged_debug_information_is_no_obstacle_to_running() {
    let (engine, whole) = (Engine::new().unwrap(), object("a.c", "long entry(void) { return 42; }", "-g"));
    let header = FileHeader64::<LittleEndian>::parse(&*whole).unwrap();
    let table = header.sections(LittleEndian, &*whole).unwrap();
    let is_debug =
        |section| table.section_name(LittleEndian, section).unwrap().windows(6).any(|part| part == b".debug");
    let places: Vec<_> =
        table.iter().enumerate().filter(|(_, section)| is_debug(section)).map(|(index, _)| index).collect();
    let mut random = fastrand::Rng::with_seed(5);
    for _ in 0..3_000 {
        let mut bytes = whole.clone();
        for _ in 0..random.usize(1..4) {
            let section = header.e_shoff(LittleEndian) as usize + 64 * random.choice(&places).unwrap();
            // The name, the offset, the size and the link.
            bytes[section + random.choice((0..4).chain(24..44).collect::<Vec<_>>()).unwrap()] = random.u8(..);
        }
        assert_eq!(call(&engine.library("a").object(&bytes).link_trusted().unwrap(), "entry"), 42);
    }
}

#[test]
fn a_debugger_that_attaches_later_finds_the_code_and_stops_in_it() {
    let Some(stage) = stripped_stage().filter(|_| have_real_cpu()) else { return };
    stage.folder.compile("guest.c", GUEST, "-g");
    let mut host = stage.play("late guest.o").stdout(Stdio::piped()).spawn().unwrap();
    BufReader::new(host.stdout.as_mut().unwrap()).read_line(&mut String::new()).unwrap();
    let commands = [
        &format!("attach {}", host.id()),
        "set var attached = 1",
        "break innermost",
        "continue",
        "backtrace",
    ];
    let text = transcript(&mut gdb_command(&stage), &commands);
    assert_in_order(&text, &["Breakpoint 1, innermost", "guest.c:3", "#1 ", "guest.c:8", " main ("]);
    assert!(host.wait().unwrap().success());
}

#[test]
fn options_and_the_environment_decide_what_is_listed() {
    let stage = Stage::new();
    stage.folder.compile("plain.c", GUEST, "");
    stage.folder.compile("guest.c", GUEST, "-g");
    // Two entries are permanent.
    let (listed, unlisted) = ("0 3 2\n", "0 0 0\n");
    for (file, option, variable, expected) in [
        ("plain.o", "0", "", unlisted),
        ("guest.o", "0", "", listed),
        ("plain.o", "1", "never", listed),
        ("guest.o", "2", "always", unlisted),
        ("plain.o", "0", "always", listed),
        ("guest.o", "0", "never", unlisted),
        ("guest.o", "3", "", "invalid argument: options->debugger is not a JITCORE_DEBUGGER_ constant\n"),
        (
            "guest.o",
            "0",
            "on",
            "invalid argument: JITCORE_DEBUGGER has 'on'; set it to auto, always or never\n",
        ),
    ] {
        let mut host = stage.play(&format!("count-entries {file}"));
        assert_eq!(
            stdout_of(host.env("OPTION_DEBUGGER", option).env("JITCORE_DEBUGGER", variable)),
            expected
        );
    }
}

#[test]
fn another_jit_may_be_in_the_program_in_a_library_or_in_a_static_link() {
    let Some(mut stage) = stripped_stage() else { return };
    stage.folder.compile("guest.c", GUEST, "-g");
    let (sources, archive) = (format!("{ROOT}/tests/tools"), shared_library().with_extension("a"));
    stage.folder.shell(&format!(
        "flags='-O1 -g -Wall -Wextra -Werror -fPIC -pthread'
        cc $flags -DOTHER_JIT -I'{ROOT}/include' -c '{sources}/host.c' '{sources}/other_jit.c'
        cc -shared other_jit.o -o other.so
        link() {{ cc -pthread -Wl,--disable-new-dtags,-rpath,'$ORIGIN' host.o -o \"$@\"; }}
        link in-program other_jit.o libjitcore.so.0
        link before other.so libjitcore.so.0
        link after libjitcore.so.0 other.so
        strip -S -o jitcore.a '{}'
        link static other_jit.o jitcore.a -lm -Wl,--gc-sections",
        archive.display()
    ));
    // The other JIT's list has its own entry, and three of jitcore's where they share it.
    for (host, entries) in [("in-program", "4\n"), ("before", "1\n"), ("after", "4\n"), ("static", "4\n")] {
        stage.host = stage.folder.path(host);
        assert_eq!(stdout_of(&mut stage.play("race guest.o")), entries, "{host}");
        assert_shows_the_guest(&stage, "once guest.o");
    }
}

#[test]
fn the_other_jit_may_be_unexported_in_a_program_that_loads_jitcore() {
    // Under emulation the debugger cannot be noticed.
    let Some(mut stage) = stripped_stage().filter(|_| have_real_cpu()) else { return };
    stage.folder.compile("guest.c", GUEST, "-g");
    stage.folder.write(
        "loader.c",
        "#include <dlfcn.h>
        int main(int argc, char **argv) {
            return ((int (*)(int, char **))dlsym(dlopen(\"./host.so\", RTLD_NOW), \"main\"))(argc, argv); }",
    );
    stage.folder.shell(&format!(
        "cc -g -shared -fPIC -I'{ROOT}/include' '{ROOT}/tests/tools/host.c' libjitcore.so.0 -o host.so \\
            -Wl,--disable-new-dtags,-rpath,'$ORIGIN'
        cc loader.c '{ROOT}/tests/tools/other_jit.c' -o loader -ldl"
    ));
    stage.host = stage.folder.path("loader");
    assert_shows_the_guest(&stage, "once guest.o");
}

#[test]
fn the_other_jit_may_be_a_second_copy_of_jitcore() {
    let Some(stage) = stripped_stage() else { return };
    stage.folder.compile("guest.c", GUEST, "-g");
    stage.folder.shell("cp libjitcore.so.0 copy.so");
    assert_shows_the_guest(&stage, "second-copy ./copy.so guest.o");
}

#[test]
fn the_shared_library_exports_only_its_own_names_and_the_debuggers() {
    let listing = stdout_of(Command::new("nm").args(["-D", "--defined-only", "-j"]).arg(shared_library()));
    let others: Vec<_> = listing.lines().filter(|name| !name.starts_with("jitcore_")).collect();
    assert_eq!(others, ["__jit_debug_descriptor", "__jit_debug_register_code"]);
}

#[test]
fn the_manuals_session_works() {
    if !have_real_cpu() || !have(&["gdb"]) {
        return;
    }
    let stage = Stage::new();
    stage.folder.write("main.c", "static int work(void) {\nreturn 0; }\nint main(void) { return work(); }");
    let printed = stdout_of(&mut shell_with_jitcore(&stage, manual_snippet(0)));
    assert_in_order(&printed, &["work () at main.c:2", "#1 ", "main () at main.c:3"]);
}
