//! `jitcore run`.
#![allow(unsafe_code)]

use std::ffi::{CString, OsString, c_char, c_int, c_long};
use std::os::unix::ffi::OsStringExt;
use std::path::PathBuf;

use jitcore::Engine;

use crate::Outcome;

/// Link inputs into this process and run them
///
/// The code sees the C library and every other symbol of the process. jitcore calls `main` and exits with its
/// status, or exits with 2 if the link fails.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  jitcore run hello.o
  jitcore run -lm -lstdc++ main.o libengine.a -- input.txt
  jitcore run --entry answer answer.o")]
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

    /// Objects, archives and shared libraries
    #[arg(required = true, value_name = "INPUT")]
    inputs: Vec<PathBuf>,

    /// Arguments for `main`
    #[arg(last = true, value_name = "ARG", conflicts_with = "entry")]
    arguments: Vec<OsString>,
}

type Main = extern "C" fn(c_int, *const *mut c_char, *const *mut c_char) -> c_int;

unsafe extern "C" {
    static environ: *const *mut c_char;
}

pub fn run(Arguments { libraries, folders, entry, mut inputs, arguments }: Arguments) -> Outcome {
    for name in libraries {
        let path = jitcore::find_library(&name, &folders);
        inputs
            .push(path.ok_or_else(|| format!("cannot find the library {name:?}; give its folder with -L"))?);
    }
    // SAFETY: this undoes Rust's start-up, so that the program ends on a closed pipe as it would on its own.
    unsafe { libc::signal(libc::SIGPIPE, libc::SIG_DFL) };

    let engine = Engine::new()?;
    let name = entry.as_deref().unwrap_or("main");
    let library = inputs
        .iter()
        .fold(engine.library("program"), |link, path| link.file(path))
        .process()
        .export(name)
        .link()?;
    let not_callable = || format!("'{name}' is not a function");

    let status = if entry.is_some() {
        // SAFETY: the user says that it has this type. Printing through C keeps the program's output in order.
        unsafe {
            let entry = library.function::<extern "C" fn() -> c_long>(name).ok_or_else(not_callable)?;
            libc::printf(c"%ld\n".as_ptr(), entry());
        }
        0
    } else {
        let words = [inputs.swap_remove(0).into_os_string()].into_iter().chain(arguments);
        let mut argv = words
            .map(|word| CString::new(word.into_vec()).map(CString::into_raw))
            .collect::<Result<Vec<_>, _>>()?;
        argv.push(std::ptr::null_mut());
        // SAFETY: this is the type of `main`. Exit handlers may still use the arguments.
        unsafe {
            library.function::<Main>(name).ok_or_else(not_callable)?(
                argv.len() as c_int - 1,
                argv.leak().as_ptr(),
                environ,
            )
        }
    };
    // The library stays loaded, since the program's threads may still be running. Exiting runs its destructors.
    std::process::exit(status)
}
