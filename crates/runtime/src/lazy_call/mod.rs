//! Functions whose address is known before their code is.
//!
//! A stub jumps through a word in private memory, so aiming it writes no code and a fork divides it at no cost. Until
//! it is aimed, that word leads to a routine which saves the arguments and asks where to go.
#![allow(unsafe_code)]

#[cfg_attr(target_arch = "aarch64", path = "aarch64.rs")]
#[cfg_attr(target_arch = "x86_64", path = "x86_64.rs")]
mod cpu;

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Release;

use jitcore_base::error::{Error, Result};
use jitcore_link::arch::Extent;
use jitcore_link::symbols::SymbolTable;
use jitcore_platform::shared_pages::Backing;

use crate::library::{Attachments, Contents, Library, Tiering, UNLISTED};
use crate::memory::{Allocation, Request};

type Finder = dyn Fn() -> Result<u64, u64> + Send + Sync;

/// The address of a function that is found at its first call. Clones share it, and the last one frees it.
#[derive(Clone)]
pub struct LazyCall {
    /// The stub. It is a library so that other libraries can depend on it.
    library: Library,
    slot: Arc<Slot>,
    address: u64,
}

#[repr(C)]
struct Slot {
    /// First, where the stub expects it.
    target: AtomicU64,
    find: Box<Finder>,
}

impl LazyCall {
    /// A call runs `find`, and goes on to the address that it gives with the arguments and `errno` intact. After `Ok`,
    /// later calls go straight there; after `Err`, the next asks again. The address 0 stands for a function that
    /// returns 0. Several threads may be in `find` at once.
    pub fn new(find: impl Fn() -> Result<u64, u64> + Send + Sync + 'static) -> Result<Self> {
        Self::with_tiering(find, None)
    }

    /// `tiering` answers for the stub's library.
    #[doc(hidden)]
    pub fn with_tiering(
        find: impl Fn() -> Result<u64, u64> + Send + Sync + 'static,
        tiering: Option<Box<dyn Tiering>>,
    ) -> Result<Self> {
        let slot = Arc::new(Slot { target: cpu::asking_routine().into(), find: Box::new(find) });
        let stub = cpu::stub(Arc::as_ptr(&slot).expose_provenance() as u64);
        let request = Request {
            window: 0..u64::MAX,
            code: Extent { size: stub.len() as u64, align: 16 },
            instructions: stub.len() as u64,
            data: Extent::EMPTY,
            zero_from: 0,
            frames: 0,
            backing: Backing::File,
            owns_pages: false,
        };
        let no_room = || Error::system("map a stub", std::io::ErrorKind::OutOfMemory.into());
        let mut memory = Allocation::new(&request)?.ok_or_else(no_room)?;
        memory.fill(|code, _| {
            code.copy_from_slice(&stub);
            Ok(())
        })?;
        let address = memory.code().start as u64;
        let attachments =
            Attachments { tiering, _kept: Some(Box::new(slot.clone())), ..Attachments::default() };
        let contents = Contents {
            symbols: SymbolTable::default(),
            stack_maps: None,
            _announcement: None,
            memory,
            attachments: Some(Box::new(attachments)),
        };
        let library = Library::new(UNLISTED, b"a lazy call", contents)?;
        library.start(None)?;
        Ok(Self { library, slot, address })
    }

    /// What to call.
    pub fn address(&self) -> u64 {
        self.address
    }

    /// Keeps the address valid.
    pub fn library(&self) -> &Library {
        &self.library
    }

    /// Sends later calls straight to `target`.
    pub fn aim(&self, target: u64) {
        self.slot.target.store(callable(target), Release);
    }

    /// Makes the next call ask again.
    pub fn reset(&self) {
        self.slot.target.store(cpu::asking_routine(), Release);
    }
}

fn callable(address: u64) -> u64 {
    if address == 0 { cpu::return_zero as *const () as u64 } else { address }
}

/// Gives the address at which a call goes on.
///
/// # Safety
/// `slot` is that of a stub which is being called.
unsafe extern "C" fn ask(slot: *const Slot) -> u64 {
    // SAFETY: the stub holds a reference. `find` may free the stub, so this takes another.
    let slot = unsafe {
        Arc::increment_strong_count(slot);
        Arc::from_raw(slot)
    };
    jitcore_platform::keeping_errno(move || {
        let found = catch_unwind(AssertUnwindSafe(|| (slot.find)())).unwrap_or(Err(0));
        let (Ok(address) | Err(address)) = found;
        if found.is_ok() {
            slot.target.store(callable(address), Release);
        }
        callable(address)
    })
}
