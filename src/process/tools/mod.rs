//! Telling debuggers and profilers about code.

mod settings;

pub use self::settings::Settings;
