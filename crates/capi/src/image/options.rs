//! `JitcoreImageOptions`.

use jitcore_base::error::{Error, Result};
use jitcore_image::{Options, Selection};

use crate::arguments::{Context, Text};
use crate::resolver::JitcoreResolver;

/// Place the sections that a program has in memory, and other PROGBITS such as debug information.
pub const JITCORE_IMAGE_SELECT_ALL: u32 = 0;
/// Place only the sections that a program has in memory.
pub const JITCORE_IMAGE_SELECT_ALLOCATED: u32 = 1;
/// As tinygrad does: place every PROGBITS section, and list no relocations for `.eh_frame`. Also place `.bss`
/// and the constructor arrays.
pub const JITCORE_IMAGE_SELECT_PROGBITS: u32 = 2;

/// How to lay a file out. Zero the struct, set `size`, then set what you need: zero always means the default.
#[derive(Default)]
#[repr(C)]
pub struct JitcoreImageOptions {
    /// `sizeof(JitcoreImageOptions)`.
    pub size: usize,
    /// Names the file in messages.
    pub label: Text,
    /// Each appended section is aligned to at least this power of two.
    pub min_alignment: u64,
    /// The fixed address that offset 0 stands for.
    pub origin: u64,
    /// The longest image to accept. The default is the file's size plus 256 MiB.
    pub size_limit: u64,
    /// Asked once for each undefined symbol that a relocation names; the address becomes the target. It must
    /// know all but the weak ones. Without it, they all stay undefined.
    pub resolver: JitcoreResolver,
    /// Passed to `resolver`.
    pub resolver_context: Context,
    /// A `JITCORE_IMAGE_SELECT_` constant.
    pub selection: u32,
    /// Must be 0.
    pub reserved: u32,
}

impl JitcoreImageOptions {
    pub fn convert(&self) -> Result<Options> {
        let selection = match self.selection {
            _ if self.reserved != 0 => return Err(Error::argument("options->reserved must be 0")),
            JITCORE_IMAGE_SELECT_ALL => Selection::All,
            JITCORE_IMAGE_SELECT_ALLOCATED => Selection::Allocated,
            JITCORE_IMAGE_SELECT_PROGBITS => Selection::Progbits,
            other => {
                return Err(Error::argument(format_args!("{other} is not a known selection of sections")));
            }
        };
        let mut options =
            Options::default().selection(selection).min_alignment(self.min_alignment).origin(self.origin);
        if let Some(label) = self.label.optional() {
            options = options.label(label);
        }
        Ok(if self.size_limit == 0 { options } else { options.size_limit(self.size_limit) })
    }
}
