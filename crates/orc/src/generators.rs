//! ORC's own generators.

use std::ffi::{CStr, OsStr};
use std::os::unix::ffi::OsStrExt;
use std::sync::Arc;

use jitcore::text::printable;
use jitcore_platform::loader::SharedObject;

use crate::elf::Archive;
use crate::error::{Error, Result};
use crate::host::Buffer;
use crate::jit::add_object;
use crate::names::{Flags, Name};
use crate::session::{Generate, Generator, Kind, LookupState, Request, Unit};

pub struct DynamicLibrary<F> {
    /// As in ORC, it is never unloaded.
    library: std::mem::ManuallyDrop<SharedObject>,
    prefix: u8,
    is_allowed: F,
}

impl<F> DynamicLibrary<F> {
    /// With no `path`, it is the process. Names must start with `prefix` unless that is 0, and lose it.
    pub fn open(path: Option<&CStr>, prefix: u8, is_allowed: F) -> Result<Self> {
        let library = path.map_or_else(SharedObject::global_scope, SharedObject::open).map_err(Error)?;
        if let Some(path) = path {
            // ORC makes its symbols the process's too.
            jitcore_platform::forward::make_global(path);
        }
        Ok(Self { library: std::mem::ManuallyDrop::new(library), prefix, is_allowed })
    }
}

impl<F: Fn(&Name) -> bool + Send + Sync> Generate for DynamicLibrary<F> {
    fn generate(
        &self,
        _: &Arc<Generator>,
        request: &Request<'_>,
        _: &mut Option<Box<LookupState>>,
    ) -> Result<()> {
        let find = |name: &Name| {
            let bare =
                if self.prefix == 0 { name.bytes() } else { name.bytes().strip_prefix(&[self.prefix])? };
            let address = (self.is_allowed)(name).then(|| self.library.symbol(bare, None))??;
            Some(((name.clone(), Flags::new(true, false, false)), address))
        };
        let (symbols, addresses): (Vec<_>, _) =
            request.names.iter().filter_map(|wanted| find(&wanted.name)).unzip();
        if symbols.is_empty() {
            return Ok(());
        }
        request.dylib.default_tracker.define(Unit::absolute(symbols, addresses))
    }
}

pub struct StaticLibrary {
    label: String,
    archive: Archive,
}

impl StaticLibrary {
    pub fn open(path: &CStr) -> Result<Self> {
        let label = printable(path.to_bytes());
        let bytes = std::fs::read(OsStr::from_bytes(path.to_bytes())).map_err(Error::new);
        let archive = bytes.and_then(Archive::new).map_err(|cause| Error(format!("'{label}': {cause}")))?;
        Ok(Self { label, archive })
    }
}

impl Generate for StaticLibrary {
    fn generate(
        &self,
        _: &Arc<Generator>,
        request: &Request<'_>,
        _: &mut Option<Box<LookupState>>,
    ) -> Result<()> {
        let Request { dylib, kind, names, .. } = *request;
        // One member may define several of them.
        for wanted in
            names.iter().filter(|wanted| kind == Kind::STATIC && dylib.flags(&wanted.name).is_none())
        {
            if let Some((member, bytes)) = self.archive.member_defining(wanted.name.bytes())? {
                let label = format!("{}({member})", self.label);
                let object = Buffer::copy(dylib.session()?.llvm, bytes, &label);
                add_object(&dylib.default_tracker, label, object, None)?;
            }
        }
        Ok(())
    }
}
