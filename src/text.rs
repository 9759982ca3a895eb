//! Users' bytes as text that is safe to show.

use std::fmt::Write;

/// `bytes` with control characters escaped, so that a name cannot drive a terminal or forge a line.
pub fn printable(bytes: &[u8]) -> String {
    let mut text = String::with_capacity(bytes.len());
    for character in String::from_utf8_lossy(bytes).chars() {
        if character.is_control() {
            text.extend(character.escape_default());
        } else {
            text.push(character);
        }
    }
    text
}

/// The source-level spelling of a C++ or Rust symbol.
pub fn demangle(name: &[u8]) -> Option<String> {
    let name = std::str::from_utf8(name).ok()?;
    let mut text = Bounded(String::new());
    let is_rust = name.starts_with("_R") || name.ends_with('E') && name.contains("17h");
    match rustc_demangle::try_demangle(name) {
        Ok(rust) if is_rust => write!(text, "{rust:#}").ok()?,
        // Without the prefix, a name such as `f` would be read as the type `float`.
        _ if name.starts_with("_Z") => {
            cpp_demangle::Symbol::new(name).ok()?.structured_demangle(&mut text, &Default::default()).ok()?;
        }
        _ => return None,
    }
    Some(printable(text.0.as_bytes()))
}

/// A symbol for a message: demangled where possible, with the linker's spelling kept for searching.
pub fn symbol(name: &[u8]) -> String {
    match demangle(name) {
        Some(demangled) => format!("{demangled} [{}]", printable(name)),
        None => printable(name),
    }
}

/// Back-references let a short mangled name expand exponentially.
struct Bounded(String);

impl Write for Bounded {
    fn write_str(&mut self, text: &str) -> std::fmt::Result {
        self.0.push_str(text);
        if self.0.len() > 16 << 10 { Err(std::fmt::Error) } else { Ok(()) }
    }
}
