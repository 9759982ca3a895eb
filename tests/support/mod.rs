//! Building inputs and hosts for the tests.
//!
//! Under `scripts/suites/aarch64`, the usual names of compilers and binary tools lead to their AArch64 versions.
#![allow(dead_code, unsafe_code, reason = "each test program uses a part of this")]

use std::ffi::{OsStr, OsString};
use std::fs::{self, OpenOptions};
use std::io::Write;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};
use std::sync::LazyLock;

use jitcore::{Library, LibraryBuilder};

pub const ROOT: &str = env!("CARGO_MANIFEST_DIR");

/// What gives the system linker a program that does what `c/run_entry.c` does.
pub const MAIN: &str =
    "#include <stdio.h>\nlong entry(void);\nint main(void) { printf(\"%ld\\n\", entry()); }";

/// Records that the running test is skipped. `make test` lists these.
pub fn skip(lacking: &str) {
    let test = std::thread::current().name().unwrap_or("a test").to_owned();
    eprintln!("skipped {test}: no {lacking}");
    if let Some(log) = std::env::var_os("JITCORE_SKIP_LOG") {
        let mut log = OpenOptions::new().append(true).create(true).open(log).unwrap();
        log.write_all(format!("{test}: needs {lacking}\n").as_bytes()).unwrap();
    }
}

/// Whether all the `programs` are on PATH. If not, the test is recorded as skipped.
pub fn have(programs: &[&str]) -> bool {
    let path = std::env::var_os("PATH").unwrap_or_default();
    let missing = programs
        .iter()
        .find(|program| !std::env::split_paths(&path).any(|folder| folder.join(program).is_file()));
    missing.inspect(|program| skip(program)).is_none()
}

/// The path of a library that the C compiler knows. If there is none, the test is recorded as skipped.
pub fn system_library(file: &str) -> Option<PathBuf> {
    let path = PathBuf::from(stdout_of(tool("cc").arg(format!("-print-file-name={file}"))).trim());
    path.is_absolute().then_some(path).or_else(|| {
        skip(file);
        None
    })
}

/// A folder of Lua, zlib or SQLite, which `scripts/toolchains/compiler` fetches. If it is not there, the test is
/// recorded as skipped.
pub fn real_sources(folder: &str) -> Option<PathBuf> {
    let toolchains = std::env::var_os("JITCORE_TOOLCHAINS").unwrap_or_default();
    let path = Path::new(&toolchains).join("real-sources").join(folder);
    path.exists().then_some(path).or_else(|| {
        skip("the sources of Lua, zlib and SQLite");
        None
    })
}

/// Runs a command that must succeed.
pub fn stdout_of(command: &mut Command) -> String {
    let Output { status, stdout, stderr } =
        command.output().unwrap_or_else(|error| panic!("{command:?}: {error}"));
    let stdout = String::from_utf8_lossy(&stdout).into_owned();
    assert!(status.success(), "{command:?}: {status}\n{stdout}\n{}", String::from_utf8_lossy(&stderr));
    stdout
}

/// A command that runs a build tool, even if that is a script which the emulator could not start.
pub fn tool(name: &str) -> Command {
    let mut command = Command::new("env");
    command.arg(name);
    command
}

/// A command that runs a program built for the CPU under test.
pub fn program(path: impl AsRef<OsStr>) -> Command {
    let Some(emulator) = emulator() else { return Command::new(path) };
    let mut command = Command::new(emulator);
    // Its dynamic loader is not at the usual path.
    let prefix = std::env::var_os("QEMU_LD_PREFIX").filter(|_| Path::new(&path).starts_with("/lib"));
    command.arg(OsString::from_iter([&*prefix.unwrap_or_default(), path.as_ref()]));
    command
}

/// The emulator that the tests run in, if any.
pub fn emulator() -> Option<OsString> {
    std::env::var_os("JITCORE_EMULATOR")
}

/// For a test that means nothing under emulation, where it is recorded as skipped. `aarch64/not-emulated` lists
/// such tests, so that they are not run there.
pub fn have_real_cpu() -> bool {
    emulator().inspect(|_| skip("a real CPU")).is_none()
}

/// The `jitcore` command.
pub fn jitcore() -> Command {
    program(product("jitcore"))
}

/// `libjitcore.so`, in this test's profile.
pub fn shared_library() -> PathBuf {
    product("libjitcore.so")
}

/// A file from the command's or the C library's package, which `cargo test` does not build. An emulated test cannot
/// run cargo, so its suite has done so. `JITCORE_TEST_BUILD` names the folder of another build to test.
pub fn product(file: &str) -> PathBuf {
    static FOLDER: LazyLock<PathBuf> = LazyLock::new(|| {
        if let Some(folder) = std::env::var_os("JITCORE_TEST_BUILD") {
            return folder.into();
        }
        let folder = std::env::current_exe().unwrap().ancestors().nth(2).unwrap().to_owned();
        if emulator().is_none() {
            let profile = folder.file_name().filter(|&name| name != "debug").unwrap_or("dev".as_ref());
            let mut cargo = Command::new(env!("CARGO"));
            cargo.args(["build", "--target-dir"]).arg(folder.parent().unwrap()).arg("--profile").arg(profile);
            // Build scripts watch some of what cargo tells a test about its package.
            std::env::vars_os()
                .filter(|(name, _)| {
                    ["CARGO_PKG_", "CARGO_MANIFEST_"]
                        .iter()
                        .any(|it| name.as_bytes().starts_with(it.as_bytes()))
                })
                .for_each(|(name, _)| _ = cargo.env_remove(name));
            stdout_of(cargo.current_dir(ROOT));
        }
        folder
    });
    FOLDER.join(file)
}

/// Linking, for inputs that the tests have made themselves.
pub trait LinkTrusted {
    fn link_trusted(self) -> jitcore::Result<Library>;
}

impl LinkTrusted for LibraryBuilder<'_> {
    fn link_trusted(self) -> jitcore::Result<Library> {
        // SAFETY: the tests' own constructors and destructors are sound.
        unsafe { self.link() }
    }
}

/// The code blocks in a `language`, from a page of the manual.
pub fn snippets<'a>(page: &'a str, language: &str) -> Vec<&'a str> {
    let blocks = page.split("```").skip(1).step_by(2);
    let found: Vec<_> = blocks.filter_map(|block| block.strip_prefix(language)?.strip_prefix('\n')).collect();
    assert!(!found.is_empty(), "the page has no block in {language:?}");
    found
}

/// Calls `long name(void)`.
pub fn call(library: &Library, name: &str) -> i64 {
    // SAFETY: the tests' functions have this type.
    unsafe { library.function::<extern "C" fn() -> i64>(name) }.unwrap_or_else(|| panic!("no {name}")).call()
}

/// Asserts that `result` is an error whose message has all the `fragments`.
#[track_caller]
pub fn assert_refused<T: std::fmt::Debug>(result: jitcore::Result<T>, fragments: &[&str]) {
    let message = result.expect_err("it should have been refused").to_string();
    for fragment in fragments {
        assert!(message.contains(fragment), "{fragment:?} is not in: {message}");
    }
}

/// A temporary folder to build in.
pub struct Folder(tempfile::TempDir);

impl Folder {
    pub fn new() -> Self {
        Self(tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap())
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) -> PathBuf {
        fs::write(self.path(name), contents).unwrap();
        self.path(name)
    }

    /// Runs a shell command in the folder.
    pub fn shell(&self, script: &str) -> String {
        stdout_of(Command::new("sh").args(["-ec", script]).current_dir(&self.0))
    }

    /// Compiles `source`, whose language `name` gives, to an object beside it.
    pub fn compile(&self, name: &str, source: &str, flags: &str) -> PathBuf {
        let object = self.write(name, source).with_extension("o");
        let compiler = if name.ends_with(".cpp") { "c++" } else { "cc" };
        self.shell(&format!("{compiler} {flags} -c {name}"));
        object
    }

    /// Builds a C or C++ program, given by its path from the project's root, against `libjitcore.so`.
    pub fn host(&self, source: &str, flags: &str) -> PathBuf {
        let soname = self.path("libjitcore.so.0");
        if !soname.exists() {
            std::os::unix::fs::symlink(shared_library(), &soname).unwrap();
        }
        let name = format!("{}{}", Path::new(source).file_stem().unwrap().display(), flags.replace(' ', ""));
        let mut command = tool(if source.ends_with(".cpp") { "c++" } else { "cc" });
        command.current_dir(ROOT).args([
            "-O1",
            "-g",
            "-Wall",
            "-Wextra",
            "-Werror",
            "-pthread",
            "-Iinclude",
            source,
        ]);
        // Only the old kind of run path outranks cargo's LD_LIBRARY_PATH, which may lead to an older build.
        command
            .arg(soname)
            .args(["-ldl", "-Wl,--disable-new-dtags,-rpath,$ORIGIN", "-o"])
            .arg(self.path(&name))
            .args(flags.split_whitespace());
        stdout_of(&mut command);
        self.path(&name)
    }

    /// Builds a C program with `libjitcore.a` in it.
    pub fn host_with_archive(&self, source: &str, flags: &str) -> PathBuf {
        let archive = shared_library().with_extension("a");
        self.shell(&format!(
            "cc -Wall -Wextra -Werror -I'{ROOT}/include' '{ROOT}/{source}' {archive:?} {flags} -Wl,--gc-sections,-S \
             -pthread -lm -ldl -o with-archive"
        ));
        self.path("with-archive")
    }

    /// `c/run_entry.c` as a PIE and as a non-PIE program.
    pub fn entry_hosts(&self) -> Vec<PathBuf> {
        ["-fPIE -pie", "-fno-pic -no-pie"].map(|flags| self.host("tests/c/run_entry.c", flags)).into()
    }
}

/// The bytes of the object that `source` compiles to.
pub fn object(name: &str, source: &str, flags: &str) -> Vec<u8> {
    fs::read(Folder::new().compile(name, source, flags)).unwrap()
}

pub fn c_object(source: &str) -> Vec<u8> {
    object("a.c", source, "-O1 -fPIC")
}
