//! LLVM's messages, as errors.

use std::fmt::Display;
use std::time::Duration;

use jitcore_base::error::{Error, ErrorKind};
use jitcore_base::text::printable;

/// What LLVM calls a module that has no file, and the assembly in one.
pub const MODULE_NAME: &str = "<string>";
pub const ASSEMBLY_NAME: &str = "<inline asm>";

const MOST_LINES: usize = 40;
const LONGEST_LINE: usize = 500;

/// Splits a message into its place, such as `label:line:column`, and the rest. `name` is what LLVM calls `label`.
pub fn locate(label: &dyn Display, name: &str, message: &str, remedy: Option<&str>) -> (String, String) {
    let message = tidy(message);
    let place = message.strip_prefix("error: ").unwrap_or(&message).strip_prefix(name);
    let (place, rest) = place.and_then(|place| place.split_once(": ")).unwrap_or(("", &message));
    let mut message = rest.replace(&format!("\n{name}:"), &format!("\n{label}:"));
    message.extend(remedy.into_iter().flat_map(|remedy| ["\n", remedy]));
    (format!("{label}{place}"), message)
}

/// Messages quote the source, which may be huge or hold terminal codes.
pub fn tidy(message: &str) -> String {
    let mut lines = message.lines().filter(|line| !line.trim().is_empty()).map(|line| {
        let kept = &line[..line.floor_char_boundary(LONGEST_LINE)];
        printable(kept.replace('\t', " ").as_bytes()) + if kept.len() < line.len() { "..." } else { "" }
    });
    let mut shown: Vec<_> = lines.by_ref().take(MOST_LINES).collect();
    shown.extend(lines.next().map(|_| "...".into()));
    shown.join("\n")
}

/// Says why there is no LLVM, and what to install.
pub fn cannot_load(cause: &str) -> String {
    format!(
        "cannot load LLVM: {cause}\nInstall libLLVM 15 to 22 (`apt install libllvm22` or another version, \
         `dnf install llvm-libs`; from Python, `pip install llvmlite`), or set JITCORE_LLVM to its path."
    )
}

#[cold]
pub fn cancelled(label: &dyn Display) -> Error {
    ErrorKind::Cancelled(format!("{label}: compilation")).into()
}

#[cold]
pub fn timed_out(label: &dyn Display, compiler: &'static str, limit: Duration) -> Error {
    ErrorKind::TimeLimit { input: label.to_string(), compiler, limit }.into()
}
