//! The one error type.

use core::time::Duration;
use std::fmt;
use std::io;
use std::sync::Arc;

/// The result of any fallible jitcore call.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// A failure, whose message names the cause. It is one pointer wide, which keeps hot paths' results small.
#[derive(Clone, Debug, thiserror::Error)]
#[error(transparent)]
pub struct Error(Arc<Failure>);

#[derive(Debug, thiserror::Error)]
enum Failure {
    #[error(transparent)]
    Plain(ErrorKind),
    #[error("{context}: {cause}")]
    InContext { context: String, cause: Error },
}

/// What went wrong; docs/errors.md says when each occurs. Every text field is already demangled and safe to print.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "the messages describe the variants")]
pub enum ErrorKind {
    #[error("invalid argument: {0}")]
    InvalidArgument(String),
    #[error("{input}: {cause}")]
    BadInput { input: String, cause: String },
    #[error("{0}")]
    Unsupported(String),
    #[error("cannot read {path}: {source}")]
    Unreadable { path: String, source: io::Error },
    #[error("library name '{name}' is already in use, held by {holders}")]
    NameInUse { name: String, holders: String },
    #[error("no such library: '{0}'")]
    NoSuchLibrary(String),
    #[error("library '{library}' does not define {}", symbols.join(", "))]
    NoSuchSymbol { library: String, symbols: Vec<String> },
    #[error("namespace '{namespace}' does not define '{symbol}'")]
    NotInNamespace { namespace: String, symbol: String },
    #[error("{image}: no address was given for {symbols}")]
    UndefinedInImage { image: String, symbols: String },
    #[error("{0}")]
    Host(String),
    #[error("duplicate definition of symbol '{symbol}': in {first} and in {second}")]
    Duplicate { symbol: String, first: String, second: String },
    #[error("{}", UndefinedList(.0))]
    Undefined(Vec<UndefinedSymbol>),
    #[error("{site}: {relocation} against '{symbol}': {cause}")]
    Relocation { site: String, relocation: String, symbol: String, cause: String },
    #[error("{what} is {found}, past the limit of {limit}")]
    Limit { what: String, found: u64, limit: u64 },
    #[error("cannot {action}: {source}")]
    System { action: &'static str, source: io::Error },
    #[error("cannot {action}: {source}")]
    OutOfMemory { action: String, source: io::Error },
    #[error("cannot {action}: {message}")]
    Loader { action: String, message: String },
    #[error("{0} threw an exception that nothing caught")]
    Thrown(String),
    #[error("{input}: {message}")]
    Compile { input: String, message: String },
    #[error("{0}")]
    CompilerUnavailable(String),
    #[error("{input}: {message}")]
    CompilerCrashed { input: String, message: String },
    #[error("{input}: LLVM ran out of memory")]
    CompilerOutOfMemory { input: String },
    #[error("{input}: {compiler} did not finish within the time limit of {limit:?}")]
    TimeLimit { input: String, compiler: &'static str, limit: Duration },
    #[error("{0} was cancelled")]
    Cancelled(String),
    #[error("{what} is bad at offset {offset:#x}: {cause}")]
    BadSection { what: String, offset: u64, cause: String },
    #[error("cannot read the frame that returns to {address:#x}: {cause}")]
    UnreadableFrame { address: u64, cause: &'static str },
    #[error("{0} no longer exists")]
    Stale(String),
    #[error("{0}")]
    Invalidated(String),
    #[error("the code limit of {limit} bytes is reached")]
    CodeLimit { limit: u64 },
    #[error("internal error in jitcore: {0}")]
    Internal(String),
}

/// A symbol that linked code needs and nothing defines.
#[derive(Debug)]
pub struct UndefinedSymbol {
    /// The symbol, demangled.
    pub name: String,
    /// The first few functions and inputs that use it.
    pub users: Vec<String>,
    /// How many more functions use it.
    pub more_users: usize,
}

struct UndefinedList<'a>(&'a [UndefinedSymbol]);

impl fmt::Display for UndefinedList<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "undefined symbol{}:", if self.0.len() == 1 { "" } else { "s" })?;
        for symbol in self.0 {
            write!(f, "  {}, used by {}", symbol.name, symbol.users.join(", "))?;
            match symbol.more_users {
                0 => writeln!(f)?,
                more => writeln!(f, " and {more} more")?,
            }
        }
        write!(
            f,
            "Add the object or library that has the definition, import it, or make the process visible."
        )
    }
}

impl Error {
    /// The failure as data.
    pub fn kind(&self) -> &ErrorKind {
        match &*self.0 {
            Failure::Plain(kind) => kind,
            Failure::InContext { cause, .. } => cause.kind(),
        }
    }

    /// Starts the message with `context`, and keeps the kind.
    #[cold]
    #[doc(hidden)]
    pub fn in_context(self, context: impl fmt::Display) -> Self {
        Self(Arc::new(Failure::InContext { context: context.to_string(), cause: self }))
    }

    /// The same message, about input that is valid but that jitcore does not take.
    #[cold]
    #[doc(hidden)]
    pub fn into_unsupported(self) -> Self {
        ErrorKind::Unsupported(self.to_string()).into()
    }

    #[cold]
    #[doc(hidden)]
    pub fn argument(cause: impl fmt::Display) -> Self {
        ErrorKind::InvalidArgument(cause.to_string()).into()
    }

    #[cold]
    #[doc(hidden)]
    pub fn input(input: impl fmt::Display, cause: impl fmt::Display) -> Self {
        ErrorKind::BadInput { input: input.to_string(), cause: cause.to_string() }.into()
    }

    #[cold]
    #[doc(hidden)]
    pub fn system(action: &'static str, source: io::Error) -> Self {
        Self::from_io(action, source, |source| ErrorKind::System { action, source })
    }

    #[cold]
    #[doc(hidden)]
    pub fn unreadable(path: impl fmt::Display, source: io::Error) -> Self {
        let path = path.to_string();
        Self::from_io(&format!("read {path}"), source, |source| ErrorKind::Unreadable { path, source })
    }

    /// Two of the system's causes have a kind of their own, whatever the action was.
    #[cold]
    #[doc(hidden)]
    pub fn from_io(action: &str, source: io::Error, otherwise: impl FnOnce(io::Error) -> ErrorKind) -> Self {
        Self::from(match source.kind() {
            io::ErrorKind::OutOfMemory => ErrorKind::OutOfMemory { action: action.into(), source },
            io::ErrorKind::Unsupported => ErrorKind::Unsupported(format!("cannot {action}: {source}")),
            _ => otherwise(source),
        })
    }

    /// Refuses `found` if it is past `limit`.
    #[inline]
    #[doc(hidden)]
    pub fn check_limit(what: impl fmt::Display, found: u64, limit: u64) -> Result<()> {
        if found > limit { Err(Self::past_limit(what, found, limit)) } else { Ok(()) }
    }

    #[cold]
    #[doc(hidden)]
    pub fn past_limit(what: impl fmt::Display, found: u64, limit: u64) -> Self {
        ErrorKind::Limit { what: what.to_string(), found, limit }.into()
    }
}

impl From<ErrorKind> for Error {
    #[cold]
    fn from(kind: ErrorKind) -> Self {
        Self(Arc::new(Failure::Plain(kind)))
    }
}
