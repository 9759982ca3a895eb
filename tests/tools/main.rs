//! Debuggers and profilers, tested with the real gdb and perf.

#[cfg(target_arch = "x86_64")]
mod built_in;
mod gdb;
mod perf;
#[path = "../support/mod.rs"]
mod support;

use std::path::PathBuf;
use std::process::Command;

use support::{Folder, program};

/// A folder with the host built in it.
struct Stage {
    folder: Folder,
    host: PathBuf,
}

impl Stage {
    fn new() -> Self {
        let folder = Folder::new();
        Self { host: folder.host("tests/tools/host.c", ""), folder }
    }

    /// Runs the command in the folder, with none of the settings that whoever runs the tests may have.
    fn prepare(&self, mut command: Command) -> Command {
        command.current_dir(self.folder.path("")).env("JITDUMPDIR", self.folder.path(""));
        command.env_remove("JITCORE_PERF").env_remove("JITCORE_DEBUGGER").env_remove("DEBUGINFOD_URLS");
        command
    }

    /// The host, with the scene and the files in `arguments`.
    fn play(&self, arguments: &str) -> Command {
        let mut command = self.prepare(program(&self.host));
        command.args(arguments.split(' '));
        command
    }
}

#[track_caller]
fn assert_in_order(text: &str, fragments: &[&str]) {
    let mut rest = text;
    for fragment in fragments {
        rest = rest
            .split_once(fragment)
            .unwrap_or_else(|| panic!("{fragment:?} is missing or early in:\n{text}"))
            .1;
    }
}

/// The lines of the manual's `number`th shell snippet.
fn manual_snippet(number: usize) -> &'static str {
    support::snippets(include_str!("../../docs/debugging.md"), "sh")[number]
}

/// A shell in which `jitcore` is the command under test.
fn shell_with_jitcore(stage: &Stage, script: &str) -> Command {
    let folder = support::product("");
    let mut shell = stage.prepare(Command::new("sh"));
    shell
        .args(["-ec", script])
        .env("PATH", format!("{}:{}", folder.display(), std::env::var("PATH").unwrap()));
    shell
}
