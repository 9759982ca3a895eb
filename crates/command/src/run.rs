//! `jitcore run`.
#![allow(unsafe_code)]

use std::ffi::{CString, OsString, c_char, c_int, c_long};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use jitcore::{Engine, ErrorKind, Options};
use jitcore_platform::c_library;

use crate::Outcome;
use crate::compile::CompilerArguments;

/// Link inputs into this process and run them
///
/// The code sees the C library and every other symbol of the process. jitcore calls `main` and exits with its
/// status, or exits with 2 if the link fails.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  jitcore run hello.o
  jitcore run -lm -lstdc++ main.o libengine.a -- input.txt
  jitcore run --entry answer answer.o
  jitcore run -O tiered -lm lua.ll -- script.lua
  jitcore run -O3 --passes 'default<O3>' main.ll kernel.s")]
pub struct Arguments {
    /// Also link libNAME.so or libNAME.a; `-l:FILE` gives the exact file name
    #[arg(short = 'l', value_name = "NAME")]
    libraries: Vec<OsString>,

    /// Look for -l libraries in this folder before the system's
    #[arg(short = 'L', value_name = "FOLDER")]
    folders: Vec<PathBuf>,

    /// Call `long F(void)` and print its result, instead of calling `main`
    #[arg(long, value_name = "F")]
    entry: Option<String>,

    /// Objects, archives, shared libraries, LLVM IR (.ll, .bc) and assembly (.s)
    #[arg(required = true, value_name = "INPUT")]
    inputs: Vec<PathBuf>,

    /// Arguments for `main`
    #[arg(last = true, value_name = "ARG", conflicts_with = "entry")]
    arguments: Vec<OsString>,

    #[command(flatten)]
    compiler: CompilerArguments,
}

type Main = extern "C" fn(c_int, *const *const c_char, *const *const c_char) -> c_int;

pub fn run(Arguments { libraries, folders, entry, mut inputs, arguments, compiler }: Arguments) -> Outcome {
    for name in libraries {
        let path = jitcore::find_library(&name, &folders);
        inputs
            .push(path.ok_or_else(|| format!("cannot find the library {name:?}; give its folder with -L"))?);
    }
    c_library::restore_broken_pipe_signal();

    let program = Box::leak(CString::new(inputs[0].as_os_str().as_bytes())?.into_boxed_c_str());
    // SAFETY: the program's arguments are the last of the command's, which has one thread.
    let (argc, argv, envp) = unsafe { jitcore::keep_last_arguments(program, arguments.len()) };

    let engine = Engine::with_options(Options::default().compiler(compiler.into_settings()))?;
    let name = entry.as_deref().unwrap_or("main");
    let builder = inputs.iter().fold(engine.library("program"), |builder, path| builder.file(path));
    // SAFETY: running the inputs is what the user asked for.
    let library = unsafe { builder.process().export(name).link() }.map_err(|error| match error.kind() {
        ErrorKind::NoSuchSymbol { .. } if entry.is_none() => {
            format!("{error}; name another function with --entry")
        }
        _ => error.to_string(),
    })?;
    // This ends LLVM's process, which the program would otherwise find among its children.
    drop(engine);
    let not_callable = || format!("'{name}' is not a function");

    let status = if entry.is_some() {
        // SAFETY: the user says that it has this type.
        let entry = unsafe { library.function::<extern "C" fn() -> c_long>(name) };
        c_library::print_number(entry.ok_or_else(not_callable)?.call());
        0
    } else {
        // SAFETY: this is the type of `main`.
        unsafe { library.function::<Main>(name) }.ok_or_else(not_callable)?.call(argc, argv, envp)
    };
    // The library stays loaded, since the program's threads may still be running. Exiting runs its destructors.
    std::process::exit(status)
}
