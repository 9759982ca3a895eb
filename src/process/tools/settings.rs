//! Which tools are told, by option or by the environment.

#[derive(Clone, Copy, Default)]
pub struct Settings {
    /// `None` shows code that has debug information, and all code while a debugger is attached.
    pub debugger: Option<bool>,
    pub perf_map: bool,
    pub jitdump: bool,
}
