//! Reading what users hand in. Nothing here copies a section or trusts an offset.

mod archive;
mod file;
mod format;
mod label;
mod names;
mod object;
mod reads;
mod room;
mod script;
mod search;

pub use self::archive::{Archive, CompileBitcode, IndexEntry, Opened};
pub use self::file::{Contents, read_file};
pub use self::format::Format;
pub use self::label::Label;
pub use self::names::{NameBudget, check_member_name, until_nul};
pub use self::object::{Home, Object, Rela, Section, Symbol, kind_and_symbol};
pub use self::reads::ReadCounter;
pub use self::room::{Room, check_room};
pub use self::script::script_inputs;
pub use self::search::find_library;
