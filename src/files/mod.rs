//! Finding and reading the files that a link names.

mod parts;
mod read;
mod search;

pub use self::read::{Contents, read_file};
pub use self::search::{find_library, try_find_library};
