//! Compiling IR both ways, and running the results.
#![allow(unsafe_code, reason = "it calls the compiled code")]

use std::fs;

use fastrand::Rng;
use jitcore::{Engine, Library};

use crate::support::{Folder, LinkTrusted, stdout_of, tool};

/// `quick`, or `wide` if `JITCORE_TEST_WIDE` is set.
pub fn sized<T>(quick: T, wide: T) -> T {
    if std::env::var_os("JITCORE_TEST_WIDE").is_some() { wide } else { quick }
}

/// `JITCORE_TEST_SEED`, or 0.
pub fn seed() -> u64 {
    std::env::var("JITCORE_TEST_SEED").map_or(0, |seed| seed.parse().unwrap())
}

pub fn random() -> Rng {
    Rng::with_seed(seed())
}

pub fn pick<T: Clone>(random: &mut Rng, choices: &[T]) -> T {
    choices[random.usize(..choices.len())].clone()
}

/// The built-in compiler's object, or why there is none.
pub fn try_built_in(ir: impl AsRef<[u8]>) -> Result<Vec<u8>, String> {
    let compile = |ir| jitcore_codegen::compile(&jitcore_ir::read(ir)?, Default::default());
    compile(ir.as_ref()).map_err(|error| {
        let (line, _, excerpt) = error.place(ir.as_ref()).unwrap_or_default();
        format!("{:?} at line {line}: {}\n{excerpt}", error.verdict(), error.message())
    })
}

/// The built-in compiler's object. It is a failure if it declines.
#[track_caller]
pub fn built_in(ir: impl AsRef<[u8]>) -> Vec<u8> {
    try_built_in(ir).unwrap_or_else(|error| panic!("{error}"))
}

/// What one of LLVM's tools makes of `ir`. `command` is its name and flags.
pub fn through(command: &str, ir: impl AsRef<[u8]>) -> Vec<u8> {
    let (folder, mut words) = (Folder::new(), command.split_whitespace());
    let (input, output) = (folder.write("input", ir), folder.path("output"));
    stdout_of(tool(words.next().unwrap()).args(words).arg(input).arg("-o").arg(&output));
    fs::read(output).unwrap()
}

/// LLVM's object.
pub fn llc(ir: impl AsRef<[u8]>, flags: &str) -> Vec<u8> {
    through(&format!("llc-22 -filetype=obj -relocation-model=pic {flags}"), ir)
}

/// Links objects into this process, with the C and C++ libraries.
pub fn link(objects: &[&[u8]]) -> Library {
    let engine = Engine::new().unwrap();
    let builder = objects.iter().fold(engine.library("test"), |builder, object| builder.object(object));
    builder.file("libm.so.6").file("libstdc++.so.6").link_trusted().unwrap_or_else(|error| panic!("{error}"))
}

/// What a kernel reads or writes: slots of 16 bytes.
#[derive(Clone, PartialEq, Eq, Debug)]
#[repr(align(64))]
pub struct Slots(pub [u128; 64]);

impl Slots {
    /// A pattern in every byte, so that a store of too many shows.
    pub const UNTOUCHED: Self = Self([u128::MAX / 255 * 0xa5; 64]);

    pub fn starting_with(values: &[u128]) -> Self {
        let mut slots = Self::UNTOUCHED;
        slots.0[..values.len()].copy_from_slice(values);
        slots
    }
}

/// `void @name(ptr %in, ptr %out)`, where both are `Slots`.
pub fn kernel<'a>(library: &'a Library, name: &str) -> impl Fn(&Slots) -> Slots + use<'a> {
    // SAFETY: the tests' kernels have this type, and stay within the slots.
    let function = unsafe { library.function::<extern "C" fn(*const Slots, *mut Slots)>(name) };
    let function = function.unwrap_or_else(|| panic!("no {name}"));
    move |input| {
        let mut output = Slots::UNTOUCHED;
        function.call(input, &raw mut output);
        output
    }
}

/// The address of a slot of `%in` or `%out`, as an instruction that defines `%name`.
pub fn slot(name: &str, base: &str, number: usize) -> String {
    format!("%{name} = getelementptr i128, ptr %{base}, i64 {number}\n")
}

/// Fails with the first few `faults`, if there are any.
#[track_caller]
pub fn assert_none(faults: &[String]) {
    assert!(faults.is_empty(), "{} faults:\n{}", faults.len(), faults[..faults.len().min(40)].join("\n"));
}
