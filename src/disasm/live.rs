//! Code that is running in this process.
#![allow(unsafe_code)]

use super::code::{Annotation, AnnotationKind, Code};
use super::cpu::Cpu;
use crate::error::{Error, ErrorKind, Result};
use crate::library::Library;
use crate::symbols::SymbolKind;
use crate::text;

impl<'a> Code<'a> {
    /// A linked function, annotated with the library's symbols and imports.
    ///
    /// # Errors
    /// If the library defines no such function, or its object did not record the function's size.
    pub fn of_function(library: &'a Library, name: impl AsRef<[u8]>) -> Result<Self> {
        let name = name.as_ref();
        let function = library.symbols().find(|symbol| symbol.name.to_bytes() == name).ok_or_else(|| {
            ErrorKind::NoSuchSymbol {
                library: text::printable(library.name()),
                symbols: vec![text::symbol(name)],
            }
        })?;
        if function.kind != SymbolKind::Function || function.size == 0 {
            return Err(Error::argument(format_args!(
                "'{}' is not a function of known size",
                text::symbol(name)
            )));
        }
        // SAFETY: the library keeps its code mapped, readable and unchanged for as long as it is borrowed.
        let bytes =
            unsafe { std::slice::from_raw_parts(function.address as *const u8, function.size as usize) };
        let mut code = Self::new(Cpu::HOST, function.address, bytes);
        code.annotations.extend(library.symbols().map(|symbol| Annotation {
            kind: AnnotationKind::Symbol,
            address: symbol.address,
            size: symbol.size,
            text: symbol.name.to_bytes().into(),
        }));
        Ok(code)
    }
}
