//! Extreme inputs, given to the command under caps on address space and CPU time. Each is sized so that work in
//! proportion to it fits the caps many times over, and work that grows faster does not.

mod archives;
#[path = "../handmade/mod.rs"]
mod handmade;
#[cfg(target_arch = "x86_64")]
mod ir;
mod linked;
mod memory;
mod objects;
mod readers;
#[path = "../support/mod.rs"]
mod support;

use std::fs;
use std::process::Command;

use support::Folder;

const MIB: u64 = 1 << 20;
const CPU_SECONDS: u64 = 10;

/// A folder of inputs, and the caps under which the command runs there.
struct Trial {
    folder: Folder,
    address_space: u64,
    resident: u64,
}

impl Trial {
    /// `bytes` become the file `input`.
    fn of(bytes: impl AsRef<[u8]>) -> Self {
        let folder = Folder::new();
        folder.write("input", bytes);
        Self { folder, address_space: 8 << 30, resident: 64 * MIB }
    }

    fn with(self, name: &str, bytes: impl AsRef<[u8]>) -> Self {
        self.folder.write(name, bytes);
        self
    }

    /// Extends the input with a hole.
    fn lengthened(self, len: u64) -> Self {
        fs::File::options().write(true).open(self.folder.path("input")).unwrap().set_len(len).unwrap();
        self
    }

    /// The exit status and the start of the output. An emulator needs more than the caps, so there it gives `None`.
    #[track_caller]
    fn run(&self, arguments: &str) -> Option<(i32, String)> {
        if !support::have_real_cpu() || !support::have(&["time"]) {
            return None;
        }
        let script = format!(
            "ulimit -c 0; ulimit -t {CPU_SECONDS}; ulimit -f 500000; ulimit -v {}; exec time -qf %M -o peak \"$0\" {arguments} >output 2>&1",
            self.address_space / 1024
        );
        let mut shell = Command::new("sh");
        shell
            .args(["-c", &script, support::product("jitcore").to_str().unwrap()])
            .current_dir(self.folder.path(""));
        // Otherwise each thread takes 64 MiB of address space, at a moment of its own.
        shell.env("MALLOC_ARENA_MAX", "1");
        let status = shell.status().unwrap();
        let read = |name| String::from_utf8_lossy(&fs::read(self.folder.path(name)).unwrap()).into_owned();
        let output: String = read("output").chars().take(2000).collect();
        let code = status.code().unwrap();
        assert!(code <= 2, "`jitcore {arguments}` ended with {code}: {output}");
        let peak = 1024 * read("peak").trim().parse::<u64>().unwrap();
        assert!(peak <= self.resident, "`jitcore {arguments}` took {} MiB", peak / MIB);
        Some((code, output))
    }

    #[track_caller]
    fn gives(&self, arguments: &str, code: i32, fragment: &str) {
        if let Some((found, output)) = self.run(arguments) {
            assert!(
                found == code && output.contains(fragment),
                "{found}, not {code} with {fragment:?}: {output}"
            );
        }
    }

    #[track_caller]
    fn links(&self) {
        self.gives("run --entry entry input", 0, "42");
    }

    #[track_caller]
    fn does_not_link(&self, fragment: &str) {
        self.gives("run --entry entry input", 2, fragment);
    }
}

/// A name that takes long to read again and again.
fn long_name() -> String {
    "n".repeat(MIB as usize)
}
