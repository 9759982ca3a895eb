//! Which compiler takes an input, and what holds without LLVM.

use std::fmt::Write;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

use jitcore::compile::{Language, Level, Producer, Settings, Unit};
use jitcore::{Engine, ErrorKind};

use crate::llvm::engine_with;
use crate::support::{Folder, LinkTrusted, assert_refused, c_object, call, have, jitcore, stdout_of};
use crate::{ANSWER, WITH_ASSEMBLY, engine};

const DEBUG_INFO: &str = "!llvm.dbg.cu = !{!0}  !llvm.module.flags = !{!2}
    !0 = distinct !DICompileUnit(language: DW_LANG_C99, file: !1, emissionKind: FullDebug)
    !1 = !DIFile(filename: \"a.c\", directory: \"/\")  !2 = !{i32 2, !\"Debug Info Version\", i32 3}";

fn without_llvm() -> Settings {
    Settings::default().llvm("none")
}

fn producer(engine: &Engine, ir: &str) -> jitcore::Result<Producer> {
    let unit = Unit { language: Language::Ir, source: ir.as_bytes(), label: "a.ll" };
    let compiled = engine.compiler().compile_unit(unit)?;
    assert_eq!(call(&engine.library("a").object(&compiled.object).link_trusted()?, "answer"), 42);
    Ok(compiled.producer)
}

/// `@f{number}` gives `number`, in a module with enough other functions to be worth a thread.
fn large_module(number: usize) -> String {
    let mut ir = format!(
        "define i64 @f{number}() {{ ret i64 {number} }}\ndefine weak i64 @first() {{ ret i64 {number} }}\n"
    );
    (0..100 * (2 + number))
        .for_each(|n| writeln!(ir, "define internal void @g{n}() {{ ret void }} ; {:200}", "").unwrap());
    ir
}

#[test]
fn each_level_has_its_compiler() {
    use Producer::{BuiltIn, Llvm};
    let with_debug_info = format!("{ANSWER}{DEBUG_INFO}");
    let level = |level| Settings::default().level(level);
    for (settings, plain) in [
        (Settings::default(), Llvm),
        (level(Level::O0), BuiltIn),
        (level(Level::O0).passes("dce"), Llvm),
        (level(Level::O1), Llvm),
        (level(Level::Tiered), Llvm),
    ] {
        let Some(engine) = engine_with(settings) else { return };
        let producers = [ANSWER, WITH_ASSEMBLY, &with_debug_info].map(|ir| producer(&engine, ir).unwrap());
        assert_eq!(producers, [plain, Llvm, Llvm]);
    }
}

#[test]
fn without_llvm_the_built_in_compiler_serves_or_the_error_says_why_not() {
    for settings in [without_llvm(), without_llvm().level(Level::O0), without_llvm().level(Level::Tiered)] {
        let engine = engine(settings);
        for ir in [ANSWER, &format!("{ANSWER}{DEBUG_INFO}")] {
            assert_eq!(producer(&engine, ir).unwrap(), Producer::BuiltIn);
        }
        let declined = producer(&engine, WITH_ASSEMBLY);
        assert!(matches!(declined.as_ref().unwrap_err().kind(), ErrorKind::CompilerUnavailable(_)));
        assert_refused(declined, &["a.ll:2:", "inline assembly", "apt install libllvm"]);
        assert_refused(producer(&engine, "define i64 @f() {\n  ret i32 1\n}"), &["a.ll:2:", "ret i32 1"]);
        assert_refused(engine.library("a").assembly("nop").link_trusted(), &["assembly needs LLVM"]);
    }
    for (settings, cause) in [
        (without_llvm().level(Level::O2), "a level above 0 needs LLVM"),
        (without_llvm().passes("dce"), "`passes` needs LLVM"),
    ] {
        assert_refused(producer(&engine(settings), ANSWER), &[cause, "apt install libllvm"]);
    }
}

#[test]
fn the_built_in_compiler_refuses_other_targets_and_unknown_settings() {
    let engine_alone = engine(without_llvm());
    let layout = engine_alone.compiler().target().unwrap().data_layout;
    let older = layout.replace("-i128:128", "");
    for (header, complaint) in [
        ("target triple = \"x86_64-redhat-linux\"".into(), None),
        (format!("target datalayout = \"{older}\""), None),
        (format!("target datalayout = \"{layout}-ni:1:10-p:64:64:64\""), None),
        ("target triple = \"x86_64-pc-windows-msvc\"".into(), Some("another target")),
        ("target triple = \"aarch64-unknown-linux-gnu\"".into(), Some("another target")),
        (format!("target datalayout = \"{layout}-f64:32\""), Some("data layout")),
        (format!("target datalayout = \"{older}-i128:256\""), Some("data layout")),
        ("target datalayout = \"E-p:32:32\"".into(), Some("data layout")),
    ] {
        let outcome = producer(&engine_alone, &format!("{header}\n{ANSWER}"));
        match complaint {
            None => assert_eq!(outcome.unwrap(), Producer::BuiltIn),
            Some(complaint) => assert_refused(outcome, &["a.ll", complaint]),
        }
    }
    for settings in [without_llvm(), Settings::default().level(Level::O0)] {
        for (settings, fragment) in [
            (settings.clone().cpu("abacus"), "'abacus' is not a recognized processor"),
            (settings.clone().features("+avx2,+wings"), "'+wings' is not a recognized feature"),
            (settings.features("avx2"), "must begin with + or -"),
        ] {
            let engine = engine(settings);
            assert_refused(engine.library("a").ir("@data = global i8 0").link_trusted(), &[fragment]);
            assert_refused(engine.compiler().target(), &[fragment]);
        }
    }
}

#[test]
fn the_target_without_llvm_agrees_with_llvms() {
    let Some(with) = engine_with(Settings::default().llvm("22")) else { return };
    let [ours, llvms] = [&engine(without_llvm()), &with].map(|engine| engine.compiler().target().unwrap());
    assert_eq!((&ours.triple, &ours.data_layout, ours.llvm_version), (&llvms.triple, &llvms.data_layout, 0));
    for feature in ours.features.split(',') {
        assert!(llvms.features.split(',').any(|it| it == feature), "{feature}");
    }
    let Some(named) = engine_with(Settings::default().cpu(ours.cpu).features(ours.features)) else { return };
    assert_eq!(producer(&named, ANSWER).unwrap(), Producer::Llvm);
    assert_eq!(
        producer(&engine(without_llvm().cpu(llvms.cpu).features(llvms.features)), ANSWER).unwrap(),
        Producer::BuiltIn
    );
}

#[test]
fn the_built_in_compiler_gives_one_object_however_the_text_was_saved() {
    let engine = engine(without_llvm());
    let compile = |source: &[u8]| engine.compiler().compile(Language::Ir, source, "text").unwrap();
    let text = format!("; é\n@text = constant [3 x i8] c\"a\nb\"\n{ANSWER}");
    let windows = format!("\u{feff}{}", text.replace('\n', "\r\n"));
    for variant in [
        windows.clone().into_bytes(),
        windows.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        windows.encode_utf16().flat_map(u16::to_be_bytes).collect(),
        format!("{text}\0").into_bytes(),
    ] {
        assert_eq!(compile(&variant), compile(text.as_bytes()));
    }
}

#[test]
fn the_built_in_compiler_keeps_the_time_limit_and_can_be_cancelled() {
    let hurried = engine(without_llvm().time_limit(Duration::from_nanos(1)));
    assert_refused(producer(&hurried, ANSWER), &["a.ll", "time limit of 1ns"]);
    assert_refused(producer(&engine(without_llvm().cancel_check(|| true)), ANSWER), &["cancelled"]);
}

#[test]
fn inputs_that_compile_side_by_side_keep_their_order_and_the_first_error() {
    static CHECKS: AtomicUsize = AtomicUsize::new(0);
    let modules: Vec<_> = (0..4).map(large_module).collect();
    let object = c_object("__attribute__((weak)) long first(void) { return 9; }");
    for engine in [Some(engine(without_llvm())), engine_with(Settings::default().level(Level::O1))]
        .into_iter()
        .flatten()
    {
        let link = |builder| modules.iter().fold(builder, jitcore::LibraryBuilder::ir);
        let library = link(engine.library("a")).object(&object).link_trusted().unwrap();
        assert_eq!(["first", "f0", "f1", "f2", "f3"].map(|name| call(&library, name)), [0, 0, 1, 2, 3]);
        assert_eq!(call(&link(engine.library("b").object(&object)).link_trusted().unwrap(), "first"), 9);

        let late = modules[3].clone() + "nonsense";
        let bad = link(engine.library("c").ir("nonsense").labelled("early.ll")).ir(&late).labelled("late.ll");
        assert_refused(bad.link_trusted(), &["early.ll:1:1"]);
    }
    // A check that says so only once still ends the whole link.
    let engine = engine(without_llvm().cancel_check(|| CHECKS.fetch_add(1, SeqCst) == 0));
    assert_refused(
        modules.iter().fold(engine.library("a"), jitcore::LibraryBuilder::ir).link_trusted(),
        &["cancelled"],
    );
}

#[test]
fn the_command_needs_no_llvm_for_text_bitcode_or_archives_and_names_its_compiler() {
    if !have(&["clang-22", "llvm-ar-22"]) {
        return;
    }
    let folder = Folder::new();
    folder
        .write("main.c", "#include <stdio.h>\nlong part(long); int main() { printf(\"%ld\\n\", part(6)); }");
    folder.write("part.c", "__thread long factor = 7; long part(long n) { return n * factor; }");
    folder.write("asm.ll", WITH_ASSEMBLY);
    folder
        .shell("clang-22 -g -S -emit-llvm main.c; clang-22 -O2 -flto -c part.c; llvm-ar-22 rc part.a part.o");
    let run = |llvm: &str, words: &str| {
        stdout_of(jitcore().current_dir(folder.path("")).env("JITCORE_LLVM", llvm).args(words.split(' ')))
    };
    assert_eq!(run("none", "compile main.ll -o main.o"), "built-in\n");
    for words in ["run main.ll part.o", "run -O0 main.o part.a", "run -O tiered main.ll part.o"] {
        assert_eq!(run("none", words), "42\n");
    }
    assert_eq!(run("22", "compile main.ll"), "llvm\n");
    assert!(run("22", "compile -O0 asm.ll").starts_with("llvm, because of: inline assembly"));
}
