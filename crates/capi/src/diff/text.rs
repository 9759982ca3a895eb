//! Text that is made on first use, and lasts as long as its handle.

use std::ffi::c_char;
use std::fmt::{self, Display, Write};

use jitcore_base::error::Result;
use jitcore_base::room::no_memory;
use once_cell::race::OnceBox;

#[derive(Default)]
pub struct LazyText(OnceBox<String>);

/// Fails where a `String` would abort.
struct Buffer(String);

impl Write for Buffer {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        self.0.try_reserve(text.len()).map_err(|_| fmt::Error)?;
        self.0.write_str(text)
    }
}

impl LazyText {
    pub fn of(&self, value: &impl Display) -> Result<*const c_char> {
        let make = || {
            let mut buffer = Buffer(String::new());
            write!(buffer, "{value}\0").map(|()| Box::new(buffer.0)).map_err(|_| no_memory())
        };
        Ok(self.0.get_or_try_init(make)?.as_ptr().cast())
    }
}
