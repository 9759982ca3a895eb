//! Reading what users hand in. Nothing here copies a section or trusts an offset.

mod archive;
mod format;
mod label;
mod names;
mod object;
mod script;
mod storage;

pub use self::archive::{Archive, IndexEntry, MemberSource, Opened};
pub use self::format::Format;
pub use self::label::Label;
pub use self::names::{NameBudget, check_member_name, until_nul, without_default_version};
pub use self::object::{
    Home, Object, Rela, SectionHeader, Symbol, check_section_count, check_symbol_count, kind_and_symbol,
};
pub use self::script::script_inputs;
pub use self::storage::{FileParts, Storage};
