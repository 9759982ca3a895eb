//! `jitcore run`.
#![allow(unsafe_code)]

use std::ffi::{CString, OsString, c_char, c_int, c_long};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::time::Duration;

use jitcore::compile::{Level, Settings};
use jitcore::{Engine, ErrorKind, Options};
use jitcore_platform::c_library;

use crate::Outcome;

/// Link inputs into this process and run them
///
/// The code sees the C library and every other symbol of the process. jitcore calls `main` and exits with its
/// status, or exits with 2 if the link fails.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  jitcore run hello.o
  jitcore run -lm -lstdc++ main.o libengine.a -- input.txt
  jitcore run --entry answer answer.o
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

#[derive(clap::Args)]
#[command(next_help_heading = "LLVM IR and assembly")]
struct CompilerArguments {
    /// The level of code generation, from 0 to 3; 0 is the built-in compiler [default: 2, or 0 if there is no LLVM]
    #[arg(short = 'O', value_name = "LEVEL", value_parser = parse_level)]
    level: Option<Level>,

    /// First run this pipeline on the IR, written as for `opt -passes`
    #[arg(long, value_name = "PIPELINE")]
    passes: Option<String>,

    /// Generate code for this CPU
    #[arg(long, value_name = "NAME", default_value = "native")]
    cpu: String,

    /// Change the CPU's features, as in +avx2,-fma
    #[arg(long, value_name = "LIST", allow_hyphen_values = true)]
    features: Option<String>,

    /// A major version of LLVM, the path of libLLVM, or `none` [default: $JITCORE_LLVM, or the newest installed]
    #[arg(long, value_name = "LIBRARY")]
    llvm: Option<PathBuf>,

    /// Give up on compiling an input after this long [default: 600]
    #[arg(long, value_name = "SECONDS", value_parser = parse_seconds)]
    compile_time_limit: Option<Duration>,
}

fn parse_level(text: &str) -> Result<Level, &'static str> {
    text.parse().ok().and_then(Level::from_number).ok_or("expected 0, 1, 2 or 3")
}

fn parse_seconds(text: &str) -> Result<Duration, &'static str> {
    let duration = text.parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    duration.filter(|duration| !duration.is_zero()).ok_or("expected a positive number")
}

impl CompilerArguments {
    fn into_settings(self) -> Settings {
        let Self { level, passes, cpu, features, llvm, compile_time_limit } = self;
        let settings = level.into_iter().fold(Settings::default().cpu(cpu), Settings::level);
        let settings = passes.into_iter().fold(settings, Settings::passes);
        let settings = features.into_iter().fold(settings, Settings::features);
        let settings = llvm.into_iter().fold(settings, Settings::llvm);
        compile_time_limit.into_iter().fold(settings, Settings::time_limit)
    }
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
