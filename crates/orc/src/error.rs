//! Failures. C sees only their text, and hosts match on ORC's wording, so that is kept where there is one.

use std::fmt::{self, Display};

use jitcore::ErrorKind;

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Clone, Debug, PartialEq)]
pub struct Error(pub String);

impl Error {
    pub fn new(message: impl Display) -> Self {
        Self(message.to_string())
    }

    pub fn not_found(names: impl IntoIterator<Item = impl Display>) -> Self {
        let names: Vec<_> = names.into_iter().map(|name| name.to_string()).collect();
        Self(format!("Symbols not found: [ {} ]", names.join(", ")))
    }

    pub fn duplicate(name: impl Display) -> Self {
        Self(format!("Duplicate definition of symbol '{name}'"))
    }

    /// The host has its own account of this one, so the reporter does not get it.
    pub fn failed_by_host() -> Self {
        Self::new("a unit called FailMaterialization")
    }

    pub fn unsupported(what: impl Display) -> Self {
        Self(format!("jitcore's ORC interface does not support {what}"))
    }
}

impl Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl From<jitcore::Error> for Error {
    fn from(error: jitcore::Error) -> Self {
        Self::from(&error)
    }
}

impl From<&jitcore::Error> for Error {
    fn from(error: &jitcore::Error) -> Self {
        match error.kind() {
            ErrorKind::Undefined(symbols) => Self::not_found(symbols.iter().map(|symbol| &symbol.name)),
            ErrorKind::NotInNamespace { symbol, .. } => Self::not_found([symbol]),
            ErrorKind::Duplicate { symbol, .. } => Self::duplicate(symbol),
            _ => Self::new(error),
        }
    }
}

impl From<Error> for jitcore::Error {
    fn from(error: Error) -> Self {
        ErrorKind::Host(error.0).into()
    }
}
