//! IR and assembly as front ends write them, beside what clang and GNU as make of the same.

mod llvm;
mod support;

use std::fs;

use jitcore::Engine;
use jitcore::compile::{Language, Level, Settings};
use llvm::engine_with;
use support::{Folder, LinkTrusted, MAIN, assert_refused, call, have, program, stdout_of};

/// The LLVMs that read what clang 22 writes.
fn recent_engines() -> impl Iterator<Item = Engine> {
    let settings = [Settings::default().llvm("22")].into_iter().chain(llvm::llvmlites());
    settings.filter_map(engine_with).filter(|engine| engine.compiler().target().unwrap().llvm_version >= 22)
}

/// What `entry` gives in a program that clang builds of `words`.
fn clangs_answer(folder: &Folder, words: &str) -> i64 {
    folder.write("main.c", MAIN);
    folder.shell(&format!("clang-22 -w -c {words} -o oracle.o; cc main.c oracle.o -lstdc++ -o oracle"));
    stdout_of(&mut program(folder.path("oracle"))).trim().parse().unwrap()
}

fn answer_of_file(engine: &Engine, folder: &Folder, name: &str) -> i64 {
    let path = folder.path(name);
    call(&engine.library(name).file(&path).file("libstdc++.so.6").link_trusted().unwrap(), "entry")
}

#[test]
fn a_layout_may_spell_out_defaults_and_mark_non_integral_pointers() {
    let body =
        "define i64 @entry() { %end = getelementptr {i8, i64, i16, double, ptr, <4 x i32>}, ptr null, i64 1
        %size = ptrtoint ptr %end to i64  ret i64 %size }";
    for settings in [Settings::default(), Settings::default().llvm("15")].into_iter().chain(llvm::llvmlites())
    {
        let Some(engine) = engine_with(settings) else { continue };
        let ours = engine.compiler().target().unwrap().data_layout;
        let link = |more| {
            engine.library("a").ir(&format!("target datalayout = \"{ours}-{more}\" {body}")).link_trusted()
        };
        for more in
            ["ni:1:10", "p:64:64:64-i1:8:8-i32:32:32-f32:32:32-f64:64:64-v64:64:64-v128:128:128-a:0:64"]
        {
            assert_eq!(call(&link(more).unwrap(), "entry"), 64);
        }
        assert_refused(link("f64:32-ni:1"), &["has the data layout"]);
    }
}

#[test]
fn passes_see_which_pointers_are_non_integral() {
    // Only for an integral pointer may the stored integer be forwarded to the load, and the load go.
    let body = "define ptr addrspace(1) @f(ptr %p, i64 %n) {
        store i64 %n, ptr %p  %q = load ptr addrspace(1), ptr %p  ret ptr addrspace(1) %q }";
    let settings = Settings::default().level(Level::O0).passes("gvn");
    let Some(engine) = engine_with(settings) else { return };
    let ours = engine.compiler().target().unwrap().data_layout;
    let [plain, other_space, marked] = ["", "-ni:2", "-ni:1"].map(|more| {
        let ir = format!("target datalayout = \"{ours}{more}\" {body}");
        engine.compiler().compile(Language::Ir, ir.as_bytes(), "ir").unwrap()
    });
    assert!(plain == other_space && plain != marked);
}

#[cfg(target_arch = "x86_64")]
#[test]
fn a_modules_code_model_lets_its_data_pass_two_gibibytes() {
    if !have(&["clang-22"]) {
        return;
    }
    let folder = Folder::new();
    folder.write(
        "far.c",
        "volatile char first[3L << 30], second[3L << 30]; long near = 30; __thread long own = 9;
        long entry(void) { first[(3L << 30) - 1] = 1; second[7] = 2;
            return first[(3L << 30) - 1] + second[7] + near + own; }",
    );
    for model in ["medium", "large"] {
        folder
            .shell(&format!("for kind in -S -c; do clang-22 -mcmodel={model} $kind -emit-llvm far.c; done"));
        for engine in recent_engines() {
            let small = "@n = global i64 1  define ptr @f() { ret ptr @n }";
            let compile_small = || engine.compiler().compile(Language::Ir, small.as_bytes(), "ir").unwrap();
            let before = compile_small();
            assert_eq!(["far.ll", "far.bc"].map(|name| answer_of_file(&engine, &folder, name)), [42; 2]);
            assert!(compile_small() == before);
        }
    }
}

#[test]
fn a_bitcode_file_may_hold_several_modules() {
    if !have(&["clang-22", "llvm-cat-22", "llvm-bcanalyzer-22"]) {
        return;
    }
    let folder = Folder::new();
    folder.write(
        "split.cpp",
        "struct A { virtual long f() { return 1; } }; struct B : A { long f() { return 42; } };
        A *volatile p; extern \"C\" long entry() { p = new B; return p->f(); }",
    );
    folder.write(
        "a.c",
        "static long own = 30; long b(void), c(void); long entry(void) { return own + b() + c(); }",
    );
    folder.write("b.c", "static long own = 10; long b(void) { return own; }");
    folder.write("c.c", "static long own = 2; long c(void) { return own; }");
    let modules = folder.shell(
        "clang-22 -O1 -flto=thin -fsplit-lto-unit -fwhole-program-vtables -c split.cpp
        clang-22 -c -emit-llvm a.c b.c c.c; llvm-cat-22 -b a.bc b.bc c.bc -o copied.bc
        llvm-cat-22 c.bc b.bc a.bc -o rewritten.bc; llvm-cat-22 -b b.bc b.bc -o twice.bc
        llvm-bcanalyzer-22 -dump split.o | grep -c '<MODULE_BLOCK'",
    );
    assert_eq!(modules, "2\n");
    for engine in recent_engines() {
        for name in ["split.o", "copied.bc", "rewritten.bc"] {
            assert_eq!(answer_of_file(&engine, &folder, name), 42, "{name}");
        }
        assert_refused(
            engine.library("a").file(&folder.path("twice.bc")).link_trusted(),
            &["twice.bc", "multiply defined"],
        );
        let whole = fs::read(folder.path("copied.bc")).unwrap();
        assert_refused(
            engine.library("a").object(&whole[..whole.len() / 2]).labelled("half").link_trusted(),
            &["half"],
        );
    }
}

#[test]
fn every_module_of_a_bitcode_file_keeps_its_linkonce_definitions() {
    if !have(&["llvm-as-22", "llvm-cat-22"]) {
        return;
    }
    let folder = Folder::new();
    folder.write("a.ll", "define linkonce i64 @first() { ret i64 1 }");
    folder.write(
        "b.ll",
        r#"$unused = comdat any
        @"a = linkonce" = linkonce_odr global i64 5
        @other = linkonce_odr alias i64 (), ptr @later
        define weak i64 @first() { ret i64 2 }
        define linkonce_odr i64 @unused() comdat { ret i64 3 }
        define linkonce i64 @later() { ret i64 42 }"#,
    );
    folder.write("c.ll", "declare i64 @later()\ndefine i64 @entry() { %a = call i64 @later()\n ret i64 %a }");
    folder.shell("for name in a b c; do llvm-as-22 $name.ll; done; llvm-cat-22 -b a.bc b.bc c.bc -o all.bc");
    for engine in recent_engines() {
        let library = engine.library("a").file(&folder.path("all.bc")).link_trusted().unwrap();
        let results = ["first", "unused", "other", "entry"].map(|name| support::call(&library, name));
        assert_eq!(results, [1, 3, 42, 42]);
        assert!(library.address("a = linkonce").is_some());
    }
}

#[test]
fn coroutines_are_lowered_whatever_passes_run() {
    if !have(&["clang-22"]) {
        return;
    }
    let folder = Folder::new();
    folder.write(
        "squares.cpp",
        "#include <coroutine>
        struct Promise;
        struct Squares : std::coroutine_handle<Promise> { using promise_type = Promise; };
        struct Promise {
            long value;
            Squares get_return_object() { return {Squares::from_promise(*this)}; }
            std::suspend_never initial_suspend() { return {}; }
            std::suspend_always final_suspend() noexcept { return {}; }
            std::suspend_always yield_value(long next) { value = next; return {}; }
            void return_void() {}
            void unhandled_exception() {}
        };
        Squares up_to(long last) { for (long n = 1; n <= last; n++) co_yield n * n; }
        extern \"C\" long entry() {
            long sum = 0;
            Squares squares = up_to(9);
            for (; !squares.done(); squares.resume()) sum += squares.promise().value;
            squares.destroy();
            return sum;
        }",
    );
    folder.shell(
        "raw='clang-22 -std=c++20 -fPIC -Xclang -disable-llvm-passes -emit-llvm squares.cpp'; $raw -O1 -S; $raw -c
        grep -q llvm.coro.suspend squares.ll",
    );
    let expected = clangs_answer(&folder, "-fPIC squares.ll");
    let with_passes = ["mem2reg", "default<O2>"].map(|passes| Settings::default().llvm("22").passes(passes));
    for engine in recent_engines().chain(with_passes.into_iter().filter_map(engine_with)) {
        assert_eq!(
            ["squares.ll", "squares.bc"].map(|name| answer_of_file(&engine, &folder, name)),
            [expected; 2]
        );
    }
}

#[cfg(target_arch = "x86_64")]
#[test]
fn intel_syntax_runs_as_gnu_as_has_it_or_is_refused_with_the_remedy() {
    let folder = Folder::new();
    folder.write("main.c", MAIN);
    // Each comes with the remedy for LLVM 15, and for LLVM 22, where it is refused.
    let cases = [
        ("call [rip + slot]", [None, None]),
        ("call seven; add eax, (1 << 2) + 1", [None, None]),
        ("call [slot]", [Some("[rip + slot]"), None]),
        ("jmp QWORD PTR slot", [Some("[rip + slot]"), None]),
        ("\n.macro go to\ncall \\to\n.endm\ngo [slot]", [Some("[rip + slot]"), None]),
        ("mov eax, 1 << 2 + 1", [Some("add parentheses"); 2]),
        ("mov edi, -7; movsx rax, edi", [Some("-masm=att"); 2]),
        ("call [QWORD PTR slot[rip]]", [Some("-masm=att"); 2]),
    ];
    let engines = ["15", "22"].map(|version| engine_with(Settings::default().llvm(version)));
    for (body, remedies) in cases {
        let source = format!(
            ".intel_syntax noprefix\n.globl entry\nentry: {body}\nret\nseven: mov eax, 7; ret\n.data\nslot: .quad seven\n"
        );
        folder.write("a.s", &source);
        let expected = folder.shell("cc -no-pie -z noexecstack a.s main.c; ./a.out");
        for (engine, remedy) in engines.iter().zip(remedies) {
            let Some(engine) = engine else { continue };
            let link = engine.library("a").assembly(&source).labelled("a.s").link_trusted();
            match remedy {
                Some(remedy) => assert_refused(link, &["Intel syntax", remedy]),
                None => assert_eq!(format!("{}\n", call(&link.unwrap(), "entry")), expected, "{body}"),
            }
        }
    }
}

#[test]
fn rounding_wide_numbers_to_bfloat_gives_what_llvm_works_out_for_constants() {
    let Some(engine) = engine_with(Settings::default()) else { return };
    let mut random = fastrand::Rng::with_seed(16);
    // A sign and exponent, and a fraction that is aligned to the left.
    let mut values = vec![(0, 0), (0x8000, 0), (0x7fff, 0), (0x7fff, 1 << 127), (0x7ffe, 0), (1, 0)];
    for _ in 0..60 {
        let exponent = 16383 - 140 + random.u16(..280) + (random.u16(..2) << 15);
        let tie = (random.u128(..) >> 121 << 121) | 1 << 120;
        let step = 1 << random.u32(16..120);
        values.extend([tie, tie + step, tie - step, random.u128(..)].map(|fraction| (exponent, fraction)));
    }
    let mut constants = Vec::new();
    for (exponent, fraction) in values {
        let quad = u128::from(exponent) << 112 | fraction >> 16;
        constants.push(("fp128", format!("0xL{:016X}{:016X}", quad as u64, quad >> 64)));
        if cfg!(target_arch = "x86_64") {
            let significand = u64::from(exponent & 0x7fff != 0) << 63 | (fraction >> 65) as u64;
            constants.push(("x86_fp80", format!("0xK{exponent:04X}{significand:016X}")));
        }
    }
    let mut ir = String::from("define i64 @f() { %slot = alloca fp128\n %wrong0 = add i64 0, 0\n");
    for (n, (kind, value)) in constants.iter().enumerate() {
        ir += &format!(
            "store volatile {kind} {value}, ptr %slot\n %loaded{n} = load volatile {kind}, ptr %slot
             %late{n} = fptrunc {kind} %loaded{n} to bfloat\n %a{n} = bitcast bfloat %late{n} to i16
             %early{n} = fptrunc {kind} {value} to bfloat\n %b{n} = bitcast bfloat %early{n} to i16
             %differs{n} = icmp ne i16 %a{n}, %b{n}\n %one{n} = zext i1 %differs{n} to i64
             %wrong{} = add i64 %wrong{n}, %one{n}\n",
            n + 1
        );
    }
    ir += &format!("ret i64 %wrong{} }}", constants.len());
    assert_eq!(call(&engine.library("a").ir(&ir).link_trusted().unwrap(), "f"), 0);
}
