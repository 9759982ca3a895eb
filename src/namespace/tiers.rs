//! A lookup may give a stub's library. Its tier is that of the function behind the stub.

use jitcore_base::demangle;
use jitcore_base::error::{ErrorKind, Result};
use jitcore_runtime::library::{Tier, Tiering};

use super::WeakNamespace;

pub struct BehindStub {
    pub namespace: WeakNamespace,
    pub name: Box<[u8]>,
}

impl Tiering for BehindStub {
    fn tier(&self) -> Tier {
        let Some(namespace) = self.namespace.upgrade() else { return Tier::Fixed };
        let candidate = namespace.0.table.lock().candidate(&self.name);
        match candidate.map(|candidate| candidate.placed) {
            Some(Some(placed)) => placed.meaning.into_library().map_or(Tier::Fixed, |library| library.tier()),
            Some(None) => Tier::First,
            None => Tier::Fixed,
        }
    }

    fn optimize(&self) -> Result<()> {
        let gone = || ErrorKind::Stale(format!("the namespace of '{}'", demangle::symbol(&self.name)));
        let found = self.namespace.upgrade().ok_or_else(gone)?.find(&self.name, false)?;
        found.library.map_or(Ok(()), |library| library.optimize())
    }
}
