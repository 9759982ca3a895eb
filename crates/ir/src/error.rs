//! Why a module gives no code.

use std::fmt::Display;

use jitcore_base::text::printable;

pub type Result<T> = std::result::Result<T, Error>;

/// It is one pointer wide, which keeps hot paths' results small.
#[derive(Debug)]
pub struct Error(Box<Details>);

#[derive(Debug)]
struct Details {
    verdict: Verdict,
    message: String,
    offset: Option<u32>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    /// The module is damaged, or breaks one of LLVM's rules.
    Invalid,
    /// The module may be valid, but only LLVM can compile it. The message names the construct.
    Declined,
    /// The module is for another machine.
    Foreign,
    NoMemory,
}

/// How much of a line an error shows, on each side of the place.
const CONTEXT_BYTES: usize = 120;

impl Error {
    #[cold]
    pub fn invalid(message: impl Display) -> Self {
        Self(Box::new(Details { verdict: Verdict::Invalid, message: message.to_string(), offset: None }))
    }

    /// `construct` is a noun phrase, such as "inline assembly".
    #[cold]
    pub fn declined(construct: impl Display) -> Self {
        Self(Box::new(Details { verdict: Verdict::Declined, message: construct.to_string(), offset: None }))
    }

    #[cold]
    pub fn foreign(message: impl Display) -> Self {
        Self(Box::new(Details { verdict: Verdict::Foreign, message: message.to_string(), offset: None }))
    }

    #[cold]
    pub fn no_memory() -> Self {
        Self(Box::new(Details { verdict: Verdict::NoMemory, message: "out of memory".into(), offset: None }))
    }

    /// Gives the error an offset in the text, unless it has one.
    #[cold]
    pub fn at(mut self, offset: impl Into<Option<u32>>) -> Self {
        self.0.offset = self.0.offset.or(offset.into());
        self
    }

    /// Says which function or variable the error is in.
    #[cold]
    pub fn within(mut self, global: &[u8]) -> Self {
        self.0.message += &format!(" (in '{}')", jitcore_base::demangle::symbol(global));
        self
    }

    pub fn verdict(&self) -> Verdict {
        self.0.verdict
    }

    pub fn message(&self) -> &str {
        &self.0.message
    }

    /// The line and the column in `text`, both from 1, and two lines that show the place.
    pub fn place(&self, text: &[u8]) -> Option<(usize, usize, String)> {
        let (before, after) = text.split_at_checked(self.0.offset? as usize)?;
        let head = &before[memchr::memrchr(b'\n', before).map_or(0, |end| end + 1)..];
        let tail = &after[..memchr::memchr2(b'\n', b'\r', after).unwrap_or(after.len()).min(CONTEXT_BYTES)];
        let shown = printable(&head[head.len().saturating_sub(CONTEXT_BYTES)..]);
        let excerpt = format!("{shown}{}\n{}^", printable(tail), " ".repeat(shown.chars().count()));
        Some((memchr::memchr_iter(b'\n', before).count() + 1, head.len() + 1, excerpt))
    }
}
