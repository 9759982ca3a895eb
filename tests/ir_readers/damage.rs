//! Damaged and deeply nested modules give errors, on a small stack too.

use jitcore_ir::{NESTING_LIMIT, Result, Verdict, read};

use crate::{EVERY_LLVM, VERSIONS, assemble, have_llvm};

/// An optimised build must make do with 64 KiB. Without optimisation, frames are several times as large.
const STACK_BYTES: usize = if cfg!(debug_assertions) { 512 << 10 } else { 64 << 10 };

pub fn compile(source: &[u8]) -> Result<Vec<u8>> {
    jitcore_codegen::compile(&read(source)?, jitcore_codegen::Target::default())
}

fn on_small_stack(test: impl FnOnce() + Send) {
    let thread = std::thread::Builder::new().stack_size(STACK_BYTES);
    std::thread::scope(|scope| thread.spawn_scoped(scope, test).unwrap().join().unwrap());
}

#[test]
fn flipped_bits() {
    let mut sources = vec![EVERY_LLVM.as_bytes().to_vec()];
    sources.extend(VERSIONS.into_iter().filter(|&it| have_llvm(it)).map(|it| assemble(it, EVERY_LLVM)));
    on_small_stack(|| {
        let mut random = fastrand::Rng::with_seed(1);
        for source in sources {
            let refusals = (0..500).filter(|_| {
                let mut damaged = source.clone();
                damaged[random.usize(..source.len())] ^= 1 << random.u8(..8);
                read(&damaged).inspect(|_| _ = compile(&damaged)).is_err()
            });
            assert!(refusals.count() > 100);
        }
    });
}

#[test]
fn cut_short() {
    if have_llvm(22) {
        let bitcode = assemble(22, "@a = global i8 1");
        assert!((4..bitcode.len()).all(|len| read(&bitcode[..len]).is_err()));
    }
}

fn wrap(depth: u32, before: &str, core: &str, after: &str) -> String {
    before.repeat(depth as usize - 1) + core + &after.repeat(depth as usize - 1)
}

fn stored(ty: &str, value: &str) -> String {
    format!("define void @f(ptr %p) {{ store {ty} {value}, ptr %p ret void }}")
}

fn address(depth: u32, index: &str) -> String {
    let ty = if index.starts_with('<') { "<2 x ptr>" } else { "ptr" };
    let innermost = format!("getelementptr (i8, ptr @f, {index})");
    wrap(depth, &format!("getelementptr (i8, {ty} "), &innermost, &format!(", {index})"))
}

/// `module` gives text with so many levels. It must compile at the `limit`, and be declined past it.
#[track_caller]
fn assert_nests_up_to(limit: u32, module: impl Fn(u32) -> String) {
    for (depth, verdict) in
        [(limit, None), (limit + 3, Some(Verdict::Declined)), (1000, Some(Verdict::Declined))]
    {
        let text = module(depth);
        let bitcode = (depth < 1000 && have_llvm(22)).then(|| assemble(22, &text));
        for source in bitcode.into_iter().chain([text.into()]) {
            on_small_stack(|| assert_eq!(compile(&source).err().map(|it| it.verdict()), verdict, "{depth}"));
        }
    }
}

#[test]
fn nested_types_and_initialisers() {
    let limit = NESTING_LIMIT - 1;
    assert_nests_up_to(limit, |depth| {
        let array = wrap(depth, "[1 x ", "i8", "]");
        format!("define {array} @f({array} %a) {{ ret {array} %a }}")
    });
    assert_nests_up_to(limit, |depth| {
        format!("declare void @f()\n@a = global ptr {}", address(depth, "i64 1"))
    });
    assert_nests_up_to(limit, |depth| {
        let (types, ty, value) = nested_struct(depth);
        format!("{types}@a = global {ty} {value}")
    });
}

/// The definitions of types, the outermost of them, and a constant of it.
fn nested_struct(depth: u32) -> (String, String, String) {
    let types: String = (1..depth).map(|level| format!("%t{level} = type {{ %t{} }}\n", level - 1)).collect();
    let value = (0..depth - 1).fold("{ i8 1 }".into(), |inner, level| format!("{{ %t{level} {inner} }}"));
    (format!("%t0 = type {{ i8 }}\n{types}"), format!("%t{}", depth - 1), value)
}

#[test]
fn nested_constants_in_code() {
    assert_nests_up_to(32, |depth| {
        let (types, ty, value) = nested_struct(depth);
        types + &stored(&ty, &value)
    });
    let number = "ptrtoint (ptr @f to i64)";
    assert_nests_up_to(16, |depth| {
        stored("i64", &wrap(depth, "add (i64 ", number, &format!(", i64 {number})")))
    });
    assert_nests_up_to(16, |depth| stored("ptr", &address(depth, "i64 1")));
    assert_nests_up_to(5, |depth| stored("<2 x ptr>", &address(depth, "<2 x i64> <i64 1, i64 2>")));
}

/// Each `add` uses the one before twice, and folding makes constants of them all. As text, it would have 2^23 parts.
#[test]
fn shared_constants_are_declined_when_they_stand_for_too_much() {
    if !crate::have(&["opt-22"]) {
        return;
    }
    let folded = |levels: usize| {
        let steps: String =
            (1..=levels).map(|at| format!("%v{at} = add i64 %v{0}, %v{0}\n", at - 1)).collect();
        let folder = crate::Folder::new();
        folder.write(
            "a.ll",
            format!("define i64 @f() {{ %v0 = ptrtoint ptr @f to i64\n{steps}ret i64 %v{levels} }}"),
        );
        folder.shell("opt-22 -passes=instsimplify a.ll -o a.bc");
        std::fs::read(folder.path("a.bc")).unwrap()
    };
    compile(&folded(8)).unwrap();
    assert!(read(&folded(22)).err().unwrap().message().contains("shared constants"));
}
