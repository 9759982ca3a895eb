//! Naming an input in messages.

use std::fmt;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use jitcore_base::text::printable;

/// It is turned into text only if something fails.
#[derive(Clone, Copy, Default)]
pub struct Label<'a> {
    /// Empty if the user gave none.
    pub name: &'a [u8],
    /// Among the link's inputs.
    pub position: usize,
    /// Empty unless this is an archive's member.
    pub member: &'a [u8],
}

impl<'a> Label<'a> {
    pub fn of_path(path: &'a Path) -> Self {
        Self { name: path.as_os_str().as_bytes(), ..Self::default() }
    }
}

impl fmt::Display for Label<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.name {
            [] => write!(f, "input {}", self.position)?,
            name => f.write_str(&printable(name))?,
        }
        match self.member {
            [] => Ok(()),
            member => write!(f, "({})", printable(member)),
        }
    }
}
