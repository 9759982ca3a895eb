//! Which tools are told, by option or by the environment.

use jitcore_base::error::{Error, Result};
use jitcore_base::text;
use jitcore_platform::shared_pages::Backing;

use super::{gdb, perf};

#[derive(Clone, Copy, Default)]
pub struct Settings {
    /// `None` shows code that has debug information, and all code while a debugger is attached.
    pub debugger: Option<bool>,
    pub perf_map: bool,
    pub jitdump: bool,
}

/// The builder methods of any options that have a field `tools`. A trait would have to be imported by their users.
#[macro_export]
macro_rules! tool_builders {
    () => {
        /// Tells debuggers of all code, or of none. By default they are told of code that has debug information,
        /// and of all code that is added while one is attached.
        pub fn debugger(mut self, is_told: bool) -> Self {
            self.tools.debugger = Some(is_told);
            self
        }

        /// Names code in `/tmp/perf-PID.map`.
        pub fn perf_map(mut self) -> Self {
            self.tools.perf_map = true;
            self
        }

        /// Writes code to `jit-PID.dump`, for `perf inject --jit`.
        pub fn jitdump(mut self) -> Self {
            self.tools.jitdump = true;
            self
        }
    };
}

impl Settings {
    /// Adds what the environment asks for, and creates the profiler's files. Calls the dynamic loader.
    pub fn start(mut self) -> Result<Self> {
        // A file that only the environment asks for must not stop the host.
        let required = self;
        match &jitcore_platform::trusted_variable("JITCORE_DEBUGGER")[..] {
            b"" | b"auto" => {}
            word @ (b"always" | b"never") => self.debugger = self.debugger.or(Some(word == b"always")),
            word => return Err(unknown("JITCORE_DEBUGGER", word, "auto, always or never")),
        }
        for word in jitcore_platform::trusted_variable("JITCORE_PERF").split(|&byte| byte == b',') {
            match word.trim_ascii() {
                b"" | b"0" => {}
                b"map" | b"1" => self.perf_map = true,
                b"jitdump" => self.jitdump = true,
                word => return Err(unknown("JITCORE_PERF", word, "map, jitdump or map,jitdump")),
            }
        }
        if self.profiles() {
            perf::start(self, required)?;
        }
        if self.debugger != Some(false) {
            gdb::start()?;
        }
        Ok(self)
    }

    /// Whether debuggers are told of code. It makes no system call.
    #[inline]
    pub fn shows(&self, has_debug_info: bool) -> bool {
        self.debugger.unwrap_or_else(|| has_debug_info || gdb::is_attached())
    }

    #[inline]
    pub fn profiles(&self) -> bool {
        self.perf_map | self.jitdump
    }

    /// The kind of pages that the tools need code to be in.
    #[inline]
    pub fn backing(&self, is_shown: bool) -> Backing {
        match self {
            Self { perf_map: true, .. } => Backing::Anonymous,
            Self { jitdump: true, .. } => Backing::Unreported,
            _ if is_shown => Backing::Breakable,
            _ => Backing::File,
        }
    }
}

fn unknown(variable: &str, word: &[u8], choices: &str) -> Error {
    Error::argument(format_args!("{variable} has '{}'; set it to {choices}", text::printable(word)))
}
