//! How to lay a file out.

use jitcore_base::error::{Error, Result};
use jitcore_base::limits;
use jitcore_base::text;
use object::elf;

use super::Section;

/// Which sections go into the image. One that a relocation points into always does.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Selection {
    /// Those that a program has in memory, and other `PROGBITS` such as `.comment` and debug information.
    #[default]
    All,
    /// Only those that a program has in memory.
    Allocated,
    /// As tinygrad does: every `PROGBITS` section, and no relocations for `.eh_frame`. Also `.bss` and the
    /// constructor arrays, which tinygrad forgets.
    Progbits,
}

impl Selection {
    pub(super) fn includes(self, section: &Section, name: &[u8]) -> bool {
        match (self, elf::SectionType(section.kind)) {
            (_, elf::SHT_NULL) => false,
            (Self::All | Self::Progbits, elf::SHT_PROGBITS) => true,
            (Self::All | Self::Allocated, _) => section.is_allocated(),
            (Self::Progbits, elf::SHT_NOBITS) => {
                section.is_allocated() && section.size != 0 && name != b".relro_padding"
            }
            (Self::Progbits, kind) => {
                matches!(kind, elf::SHT_INIT_ARRAY | elf::SHT_FINI_ARRAY | elf::SHT_PREINIT_ARRAY)
            }
        }
    }
}

/// Settings for [`Image::new`](super::Image::new).
#[derive(Clone, Debug, Default)]
pub struct Options {
    pub(super) label: Option<String>,
    pub(super) selection: Selection,
    pub(super) min_alignment: u64,
    pub(super) origin: u64,
    pub(super) size_limit: Option<u64>,
}

impl Options {
    /// Names the file in messages.
    pub fn label(self, label: impl AsRef<[u8]>) -> Self {
        Self { label: Some(text::printable(label.as_ref())), ..self }
    }

    /// Chooses the sections to place.
    pub fn selection(self, selection: Selection) -> Self {
        Self { selection, ..self }
    }

    /// Aligns each appended section to at least this power of two.
    pub fn min_alignment(self, min_alignment: u64) -> Self {
        Self { min_alignment, ..self }
    }

    /// The fixed address that offset 0 stands for, instead of 0. It suits a file that is linked high.
    pub fn origin(self, origin: u64) -> Self {
        Self { origin, ..self }
    }

    /// The longest image to accept, instead of the file's size plus [`GROWTH_BYTES`](super::limits::GROWTH_BYTES).
    pub fn size_limit(self, bytes: u64) -> Self {
        Self { size_limit: Some(bytes), ..self }
    }

    pub(super) fn check(&self) -> Result<()> {
        if !self.min_alignment.max(1).is_power_of_two() {
            return Err(Error::argument(format_args!(
                "the minimum alignment, {}, is not a power of two",
                self.min_alignment
            )));
        }
        Error::check_limit("the minimum alignment", self.min_alignment, limits::ALIGNMENT)
    }
}
