//! LLVM IR, bitcode and assembly as inputs.

mod llvm;
mod support;

use std::fmt::Write;
use std::fs;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

use jitcore::compile::{Language, Level, Settings};
use jitcore::{Engine, Options};
use llvm::engine_with;
use support::{Folder, LinkTrusted, assert_refused, c_object, call, have, have_real_cpu, jitcore, stdout_of};

const ANSWER: &str = "define i64 @answer() {\n  ret i64 42\n}\n";

#[cfg(target_arch = "x86_64")]
mod cpu {
    pub const SEVEN: &str = ".text\n.globl seven\nseven:\n  movl $7, %eax\n  ret\n";
    pub const FOREIGN_INTRINSIC: &str = "llvm.aarch64.get.fpcr";
    pub const BASELINE: &str = "x86-64";
}
#[cfg(target_arch = "aarch64")]
mod cpu {
    pub const SEVEN: &str = ".text\n.globl seven\nseven:\n  mov x0, 7\n  ret\n";
    pub const FOREIGN_INTRINSIC: &str = "llvm.x86.rdtsc";
    pub const BASELINE: &str = "generic";
}

/// The newest LLVM and the oldest that is supported.
fn engines() -> impl Iterator<Item = Engine> {
    [Settings::default(), Settings::default().llvm("15")].into_iter().filter_map(engine_with)
}

#[track_caller]
fn assert_works(engine: &Engine) {
    assert_eq!(call(&engine.library("next").ir(ANSWER).link_trusted().unwrap(), "answer"), 42);
}

#[test]
fn ir_assembly_and_objects_link_together() {
    let ir = "@count = thread_local global i64 0
        @llvm.global_ctors = appending global [1 x {i32, ptr, ptr}] [{i32, ptr, ptr} {i32 1, ptr @start, ptr null}]
        declare i64 @seven()
        declare i64 @twice(i64)
        define internal void @start() { store i64 100, ptr @count  ret void }
        define i64 @entry() {
          %a = call i64 @seven()  %b = call i64 @twice(i64 %a)  %c = load i64, ptr @count
          %d = add i64 %b, %c  ret i64 %d
        }";
    let object = c_object("long twice(long n) { return 2 * n; }");
    for engine in engines() {
        let library =
            engine.library("mixed").ir(ir).object(&object).assembly(cpu::SEVEN).link_trusted().unwrap();
        assert_eq!(call(&library, "entry"), 114);
    }
}

#[test]
fn a_module_without_a_data_layout_is_read_with_this_machines() {
    // LLVM's default layout would align these to 8 bytes.
    let ir =
        "define void @f(ptr %out) { %a = alloca i8  %b = alloca {i8, i128}  %c = alloca i8  %d = alloca i128
        store volatile ptr %a, ptr %out  store volatile ptr %b, ptr %out
        store volatile ptr %c, ptr %out  store volatile ptr %d, ptr %out  ret void }";
    for engine in engines() {
        let layout = engine.compiler().target().unwrap().data_layout;
        let compile = |ir: &str| engine.compiler().compile(Language::Ir, ir.as_bytes(), "ir").unwrap();
        assert!(compile(ir) == compile(&format!("target datalayout = \"{layout}\"\n{ir}")));
    }
}

#[test]
fn errors_have_llvms_message_and_line_and_the_next_link_works() {
    let aborts = format!(
        "declare i64 @{0}() define i64 @f() {{ %v = call i64 @{0}() ret i64 %v }}",
        cpu::FOREIGN_INTRINSIC
    );
    let not_dominated = "define i64 @f() { %a = add i64 %b, 1  %b = add i64 %a, 1  ret i64 %b }";
    let with_debug_flag = format!(
        "{not_dominated} !llvm.module.flags = !{{!0}} !0 = !{{i32 2, !\"Debug Info Version\", i32 3}}"
    );
    let cases: [(&[u8], &[&str]); _] = [
        (b"define i64 @f() {\n  ret i32 1\n}", &["bad.ll:2:7: error: value doesn't match", "ret i32 1"]),
        (not_dominated.as_bytes(), &["bad.ll: the IR is invalid", "does not dominate"]),
        (with_debug_flag.as_bytes(), &["bad.ll: ", "does not dominate"]),
        (aborts.as_bytes(), &["bad.ll: LLVM ERROR: ", "SIGABRT"]),
        (b"define void @f() { call void asm \"nonsense\", \"\"() ret void }", &["bad.ll: ", "mnemonic"]),
        (
            b"target triple = \"riscv64-unknown-linux-gnu\"",
            &["another target, \"riscv64-unknown-linux-gnu\""],
        ),
        (b"target datalayout = \"E-p:32:32\"", &["data layout \"E-p:32:32\""]),
        (b"BC\xc0\xde1234", &["bad.ll: "]),
        (b"; one\n; two\0\nnonsense", &["line 2 holds a NUL"]),
        (b"\x1b[2J", &["\\u{1b}[2J"]),
    ];
    for engine in engines() {
        for (ir, fragments) in cases {
            assert_refused(engine.library("bad").ir(ir).labelled("bad.ll").link_trusted(), fragments);
            assert_works(&engine);
        }
        let assembly = "nop\nnop\n nonsense \"a\\b\"\n nonsense";
        let link = engine.library("bad").assembly(assembly).labelled("bad.s").link_trusted();
        assert_refused(link, &["bad.s:3:2: ", "mnemonic", "nonsense \"a\\b\"", "\nbad.s:4:2: "]);
        assert_works(&engine);
    }
}

#[test]
fn the_manuals_error_is_what_llvm_says() {
    let Some(engine) = engine_with(Settings::default()) else { return };
    let link =
        engine.library("bad").ir("define i64 @f() {\n  ret i32 1\n}").labelled("answer.ll").link_trusted();
    assert_refused(link, &[support::snippets(include_str!("../docs/ir.md"), "")[0].trim_end()]);
}

#[test]
fn text_gives_one_object_however_it_was_saved() {
    let Some(engine) = engine_with(Settings::default()) else { return };
    let ir = format!("; é\n@text = constant [3 x i8] c\"a\nb\"\n{ANSWER}");
    for (language, text) in [(Language::Ir, &*ir), (Language::Assembly, cpu::SEVEN)] {
        let compile = |source: &[u8]| engine.compiler().compile(language, source, "text").unwrap();
        let windows = format!("\u{feff}{}", text.replace('\n', "\r\n"));
        let variants = [
            windows.clone().into_bytes(),
            windows.encode_utf16().flat_map(u16::to_le_bytes).collect(),
            windows.encode_utf16().flat_map(u16::to_be_bytes).collect(),
            format!("{text}\0").into_bytes(),
        ];
        let expected = compile(text.as_bytes());
        variants.iter().for_each(|variant| assert_eq!(compile(variant), expected));
        // Nothing past the end is read.
        assert_eq!(compile(&format!("{text}nonsense").as_bytes()[..text.len()]), expected);
    }
}

#[test]
fn random_arithmetic_agrees_with_rust_at_every_level() {
    type Operation = (&'static str, fn(i64, i64) -> i64);
    let operations: [Operation; _] = [
        ("add", i64::wrapping_add),
        ("sub", i64::wrapping_sub),
        ("mul", i64::wrapping_mul),
        ("xor", |a, b| a ^ b),
    ];
    let mut random = fastrand::Rng::with_seed(4);
    for (level, passes) in
        [(Level::O0, ""), (Level::O1, "instcombine"), (Level::O2, ""), (Level::O3, "default<O3>")]
    {
        let Some(engine) = engine_with(Settings::default().level(level).passes(passes)) else { return };
        for _ in 0..5 {
            let mut values = vec![random.i64(..)];
            let mut ir =
                format!("@seed = global i64 {}\ndefine i64 @f() {{ %v0 = load i64, ptr @seed\n", values[0]);
            for next in 1..60 {
                let ((name, operation), other) = (random.choice(operations).unwrap(), random.usize(..next));
                writeln!(ir, "%t{next} = {name} i64 %v{}, %v{other}", next - 1).unwrap();
                let constant = random.i64(..);
                writeln!(ir, "%v{next} = add i64 %t{next}, {constant}").unwrap();
                values.push(operation(values[next - 1], values[other]).wrapping_add(constant));
            }
            ir += "ret i64 %v59 }";
            assert_eq!(call(&engine.library("f").ir(&ir).link_trusted().unwrap(), "f"), values[59], "{ir}");
        }
    }
}

#[test]
fn settings_give_the_code_that_llc_does() {
    if !have(&["llc-22", "opt-22"]) {
        return;
    }
    let folder = Folder::new();
    let ir = "define <8 x float> @f(<8 x float> %a, i64 %n) {
        %p = alloca <8 x float>  store <8 x float> %a, ptr %p  %b = load <8 x float>, ptr %p
        %c = fadd <8 x float> %a, %b  ret <8 x float> %c }";
    folder.write("a.ll", ir);
    let baseline = || Settings::default().llvm("22").cpu(cpu::BASELINE);
    let mut cases = vec![
        (baseline(), "", "-O2"),
        (baseline().level(Level::O0).passes("verify"), "", "-O0"),
        (baseline().level(Level::O0).passes("mem2reg"), "mem2reg", "-O0"),
    ];
    cases.extend(cfg!(target_arch = "x86_64").then(|| (baseline().features("+avx"), "", "-O2 -mattr=+avx")));
    let mut seen = std::collections::HashSet::new();
    for (settings, passes, flags) in cases {
        let Some(engine) = engine_with(settings) else { return };
        folder.write("ours.o", engine.compiler().compile(Language::Ir, ir.as_bytes(), "a.ll").unwrap());
        folder.shell(&format!(
            "opt-22 -passes={passes} a.ll | llc-22 {flags} -mcpu={} -relocation-model=pic -filetype=obj -o llc.o
            for name in ours llc; do objcopy -O binary -j .text $name.o $name.text; done",
            cpu::BASELINE
        ));
        let code = fs::read(folder.path("ours.text")).unwrap();
        assert_eq!(code, fs::read(folder.path("llc.text")).unwrap(), "{passes} {flags}");
        assert!(seen.insert(code), "{passes} {flags} changed nothing");
    }
}

#[test]
fn the_target_is_clangs_and_a_kept_object_needs_no_llvm() {
    let Some(engine) =
        engine_with(Settings::default().llvm("22")).filter(|_| have(&["clang-22"]) && have_real_cpu())
    else {
        return;
    };
    let target = engine.compiler().target().unwrap();
    let clangs = Folder::new().shell("echo 'void f() {}' | clang-22 -march=native -S -emit-llvm -xc - -o -");
    assert!(clangs.contains(&format!("target datalayout = {:?}", target.data_layout)), "{target:?}");
    assert!(clangs.contains(&format!("\"target-cpu\"={:?}", target.cpu)), "{target:?}");
    assert_eq!(target.llvm_version, 22);

    let ir =
        format!("target triple = {:?} target datalayout = {:?} {ANSWER}", target.triple, target.data_layout);
    let object = engine.compiler().compile(Language::Ir, ir.as_bytes(), "answer").unwrap();
    let without = Options::default().compiler(Settings::default().llvm("/nowhere/libLLVM.so"));
    let without = Engine::with_options(without).unwrap();
    assert_eq!(call(&without.library("kept").object(&object).link_trusted().unwrap(), "answer"), 42);
}

#[test]
fn a_missing_llvm_says_what_to_install() {
    for (llvm, cause) in
        [("/nowhere/libLLVM.so", "/nowhere/libLLVM.so"), ("3", "LLVM 3"), ("libm.so.6", "not LLVM")]
    {
        let engine =
            Engine::with_options(Options::default().compiler(Settings::default().llvm(llvm))).unwrap();
        assert_refused(engine.library("a").ir(ANSWER).link_trusted(), &[cause, "apt install libllvm"]);
    }
    let folder = Folder::new();
    let mut command = jitcore();
    let output = command
        .env("JITCORE_LLVM", "libgone.so")
        .arg("run")
        .arg(folder.write("a.ll", ANSWER))
        .output()
        .unwrap();
    assert!(
        output.status.code() == Some(2) && String::from_utf8_lossy(&output.stderr).contains("libgone.so")
    );
}

#[test]
fn bad_settings_are_refused_every_time() {
    let cases = [
        (Settings::default().cpu("abacus"), "'abacus' is not a recognized processor"),
        (Settings::default().features("+wings"), "'+wings' is not a recognized feature"),
        (Settings::default().features("avx2"), "must begin with + or -"),
        (Settings::default().passes("polish"), "unknown pass name 'polish'"),
    ];
    for (settings, fragment) in cases {
        let Some(engine) = engine_with(settings) else { return };
        for _ in 0..2 {
            assert_refused(engine.library("a").ir(ANSWER).link_trusted(), &[fragment]);
        }
    }
}

#[test]
fn a_compilation_that_hangs_meets_the_time_limit_and_holds_up_no_other() {
    let Some(engine) = engine_with(Settings::default().time_limit(Duration::from_secs(2))) else { return };
    let folder = Folder::new();
    folder.shell("mkfifo never");
    std::thread::scope(|scope| {
        let hung = scope.spawn(|| {
            engine.library("hung").assembly(&format!(".include {:?}", folder.path("never"))).link_trusted()
        });
        // This returns once LLVM has opened the other end.
        let _writer = fs::File::create(folder.path("never")).unwrap();
        assert_works(&engine);
        assert!(!hung.is_finished());
        assert_refused(hung.join().unwrap(), &["time limit of 2s"]);
    });
    assert_works(&engine);
}

#[test]
fn a_cancelled_compilation_fails_whether_it_hangs_or_is_quick() {
    static IS_CANCELLED: AtomicBool = AtomicBool::new(false);
    let Some(engine) = engine_with(Settings::default().cancel_check(|| IS_CANCELLED.load(SeqCst))) else {
        return;
    };
    let folder = Folder::new();
    folder.shell("mkfifo never");
    std::thread::scope(|scope| {
        let source = format!(".include {:?}", folder.path("never"));
        let engine = &engine;
        let hung = scope.spawn(move || engine.library("hung").assembly(&source).link_trusted());
        let _writer = fs::File::create(folder.path("never")).unwrap();
        IS_CANCELLED.store(true, SeqCst);
        assert_refused(hung.join().unwrap(), &["cancelled"]);
    });
    assert_refused(engine.library("quick").ir(ANSWER).link_trusted(), &["cancelled"]);
    IS_CANCELLED.store(false, SeqCst);
    assert_works(&engine);
}

#[test]
fn inputs_and_printing_larger_than_a_socket_buffer_pass() {
    let Some(engine) = engine_with(Settings::default()) else { return };
    let text = "x".repeat(1 << 20);
    let assembly = format!(".print \"{text}\"\n.data\n.globl text\ntext: .ascii \"{text}\"\n");
    let object = engine.compiler().compile(Language::Assembly, assembly.as_bytes(), "large").unwrap();
    assert!(memchr::memmem::find(&object, text.as_bytes()).is_some());
    let message = engine.library("a").ir(&text).link_trusted().unwrap_err().to_string();
    assert!(message.len() < 2000, "{} bytes", message.len());
    assert_works(&engine);
}

#[test]
fn the_command_runs_what_compilers_emit() {
    if engine_with(Settings::default()).is_none() || !have(&["clang-22", "llvm-ar-22"]) {
        return;
    }
    let folder = Folder::new();
    folder
        .write("main.c", "#include <stdio.h>\nlong part(long); int main() { printf(\"%ld\\n\", part(6)); }");
    folder.write("part.c", "__thread long factor = 7; long part(long n) { return n * factor; }");
    folder.write("unused.c", "long lost(void); long unused(void) { return lost(); }");
    folder.shell(
        "clang-22 -g -S -emit-llvm main.c; clang-22 -O2 -c -emit-llvm part.c; clang-22 -flto -c part.c unused.c
        cc -g -O2 -S main.c -o gcc.s; clang-22 -g -S part.c -o clang.s; cp gcc.s PLAIN.S; cp main.ll MAIN.LL
        echo '#define printf puts' | cat - gcc.s >gcc.S
        llvm-ar-22 rc indexed.a unused.o part.o; llvm-ar-22 rcS bare.a unused.o part.o; ar rcs gnu.a part.o 2>&1",
    );
    let run = |words: &str| {
        let mut command = jitcore();
        command.current_dir(folder.path("")).arg("run").args(words.split(' '));
        command
    };
    for words in [
        "main.ll part.bc",
        "gcc.s clang.s",
        "PLAIN.S part.bc",
        "MAIN.LL part.bc",
        "-O0 --passes default<O2> --compile-time-limit 60 --llvm 22 main.ll part.o",
        "gcc.s indexed.a",
        "main.ll bare.a",
        "main.ll gnu.a",
    ] {
        assert_eq!(stdout_of(&mut run(words)), "42\n", "{words}");
    }
    for (words, fragment) in [
        ("gcc.S", "preprocessor"),
        ("--cpu abacus main.ll", "abacus"),
        ("--features -wings main.ll", "wings"),
    ] {
        let output = run(words).output().unwrap();
        assert!(String::from_utf8_lossy(&output.stderr).contains(fragment), "{output:?}");
    }
}

#[test]
fn rounding_to_bfloat_gives_what_llvm_works_out_for_constants() {
    let Some(engine) = engine_with(Settings::default().cpu(cpu::BASELINE)) else { return };
    let mut random = fastrand::Rng::with_seed(8);
    let mut values =
        vec![0.0, -0.0, f64::INFINITY, f64::NAN, f64::MAX, f64::MIN_POSITIVE, f32::MAX.into(), 1e-40];
    for _ in 0..60 {
        let tie = f64::from(f32::from_bits(random.u32(..) & !0x4000_ffff | 0x8000));
        values.extend([tie, tie.next_up(), tie.next_down(), tie * random.f64()]);
    }
    let mut ir = String::from("define i64 @f() { %slot = alloca double\n %wrong0 = add i64 0, 0\n");
    let cases = values.iter().flat_map(|&value| [("double", value), ("float", (value as f32).into())]);
    for (n, (kind, value)) in cases.enumerate() {
        let (constant, next) = (format!("{kind} 0x{:016X}", value.to_bits()), n + 1);
        ir += &format!(
            "store volatile {constant}, ptr %slot\n %loaded{n} = load volatile {kind}, ptr %slot
             %late{n} = fptrunc {kind} %loaded{n} to bfloat\n %a{n} = bitcast bfloat %late{n} to i16
             %early{n} = fptrunc {constant} to bfloat\n %b{n} = bitcast bfloat %early{n} to i16
             %differs{n} = icmp ne i16 %a{n}, %b{n}\n %one{n} = zext i1 %differs{n} to i64
             %wrong{next} = add i64 %wrong{n}, %one{n}\n"
        );
    }
    ir += &format!("ret i64 %wrong{} }}", 2 * values.len());
    assert_eq!(call(&engine.library("a").ir(&ir).link_trusted().unwrap(), "f"), 0);
}
