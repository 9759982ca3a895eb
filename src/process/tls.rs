//! Thread-local storage, from glibc.
//!
//! A library that defines or uses thread-local variables gets a stub object with its template and one dynamic
//! relocation for each fact that its code needs. glibc then makes the block in every thread, old or new.
//!
//! Local-exec and initial-exec code needs *static* TLS, a small area next to the thread pointer. glibc takes
//! that back only from its far end, so a stub that holds some stays loaded until those beyond it are gone.

use std::collections::BTreeMap;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use crate::arch::{Arch, Extent, Host, Needs, ThreadLocal};
use crate::error::{Error, ErrorKind, Result};
use crate::os::fork::Lock;
use crate::os::stub_object::{LoadedStub, Query, Stub, ThreadBlock};

/// Blocks are multiples of this, because glibc never takes back the padding between two.
const STEP: u64 = 16;
/// The most that static TLS offers, unless the program or its libraries asked for more at start-up.
const STATIC_ALIGNMENT: u64 = if cfg!(target_arch = "x86_64") { 64 } else { 32 };

/// Our blocks in static TLS, by the distance of their far edge from the thread pointer. Those of unloaded
/// libraries hold their stub.
static STATIC_BLOCKS: Lock<BTreeMap<u64, Option<LoadedStub>>> = Lock::new(BTreeMap::new());

pub struct ThreadStorage {
    stub: Option<LoadedStub>,
    name: Vec<u8>,
    module: u64,
    size: u64,
    /// Its key in `STATIC_BLOCKS`, or 0.
    static_edge: AtomicU64,
}

/// A thread-local variable.
#[derive(Clone, Copy)]
pub enum Variable<'a> {
    Own {
        offset: u64,
    },
    InLibrary {
        storage: &'a ThreadStorage,
        offset: u64,
    },
    /// `provider` is the path of a shared object that exports it, if the global scope does not.
    Exported {
        name: &'a [u8],
        provider: Option<&'a [u8]>,
    },
}

impl ThreadStorage {
    /// Gives every thread a block that starts as `template`, and says where each of the `uses` is.
    pub fn new(
        template: &[u8],
        block: Extent,
        uses: &[(Variable<'_>, Needs)],
    ) -> Result<(Self, Vec<ThreadLocal>)> {
        static SERIAL: AtomicU64 = AtomicU64::new(0);
        // The address tells apart copies of jitcore in one process.
        let name = format!("jitcore-tls-{:x}-{}", &raw const SERIAL as usize, SERIAL.fetch_add(1, Relaxed))
            .into_bytes();
        let align = block.align.max(STEP);
        let has_block =
            block.size > 0 || uses.iter().any(|(variable, _)| matches!(variable, Variable::Own { .. }));
        let size = if has_block { block.size.max(1).next_multiple_of(align) } else { 0 };

        let kinds = &Host::THREAD_RELOCATIONS;
        let (mut needed, mut queries) = (Vec::new(), Vec::new());
        for &(variable, needs) in uses {
            let (provider, symbol, addend) = match variable {
                Variable::Own { offset } => (None, None, offset),
                Variable::InLibrary { storage, offset } => {
                    (Some(&*storage.name), Some(&*storage.name), offset)
                }
                Variable::Exported { name, provider } => (provider, Some(name), 0),
            };
            needed.extend(provider);
            // The order in which `locate` reads the answers.
            let wanted = [
                (kinds.module, true),
                (kinds.offset, matches!(variable, Variable::Exported { .. })),
                (kinds.from_thread_pointer, needs.contains(Needs::THREAD_STATIC)),
                (kinds.descriptor, needs.contains(Needs::THREAD_DESCRIPTOR)),
            ];
            queries.extend(wanted.into_iter().filter(|kind| kind.1).map(|(kind, _)| Query {
                kind,
                symbol,
                addend,
            }));
            if matches!(variable, Variable::Own { .. }) && needs.contains(Needs::THREAD_STATIC) {
                pad_static_area(align)?;
            }
        }
        queries.extend(has_block.then_some(Query { kind: kinds.module, symbol: None, addend: 0 }));
        needed.sort_unstable();
        needed.dedup();

        let thread_block = has_block.then_some(ThreadBlock { name: &name, template, size, align });
        let stub = Stub {
            machine: Host::MACHINE,
            thread_block,
            needed: &needed,
            queries: &queries,
            ..Stub::default()
        };
        let stub = stub.load().map_err(|message| refusal(message, block))?;
        let answers = stub.answers().to_vec();
        let module = answers.last().map_or(0, |answer| answer[0]);
        let storage = Self { stub: Some(stub), name, module, size, static_edge: AtomicU64::new(0) };
        let mut answers = answers.into_iter();
        let locations =
            uses.iter().map(|&(variable, needs)| storage.locate(variable, needs, &mut answers)).collect();
        Ok((storage, locations))
    }

    fn locate(
        &self,
        variable: Variable<'_>,
        needs: Needs,
        answers: &mut impl Iterator<Item = [u64; 2]>,
    ) -> ThreadLocal {
        let mut answer_if = |asked: bool| asked.then(|| answers.next()).flatten().unwrap_or_default();
        let module = answer_if(true)[0];
        let (storage, offset) = match variable {
            Variable::Own { offset } => (Some(self), offset),
            Variable::InLibrary { storage, offset } => (Some(storage), offset),
            Variable::Exported { .. } => (None, answer_if(true)[0]),
        };
        let from_thread_pointer = answer_if(needs.contains(Needs::THREAD_STATIC))[0];
        if let Some(storage) = storage.filter(|_| needs.contains(Needs::THREAD_STATIC)) {
            storage.note_static(from_thread_pointer.wrapping_sub(offset) as i64);
        }
        ThreadLocal {
            module,
            offset,
            from_thread_pointer,
            descriptor: answer_if(needs.contains(Needs::THREAD_DESCRIPTOR)),
        }
    }

    /// Static TLS grows down from the thread pointer on x86-64, and up on AArch64.
    fn note_static(&self, start: i64) {
        let edge = if start < 0 { start.unsigned_abs() } else { start as u64 + self.size };
        if self.static_edge.swap(edge, Relaxed) == 0 {
            STATIC_BLOCKS.lock().insert(edge, None);
        }
    }

    /// The calling thread's instance of the variable at `offset`.
    #[cold]
    pub fn address(&self, offset: u64) -> u64 {
        unsafe extern "C" {
            fn __tls_get_addr(index: &[u64; 2]) -> u64;
        }
        // SAFETY: the module is loaded.
        unsafe { __tls_get_addr(&[self.module, offset]) }
    }
}

/// Fills the gap that `align` would leave after our last static block with a block of our own.
fn pad_static_area(align: u64) -> Result<()> {
    let edge = STATIC_BLOCKS.lock().last_key_value().map_or(0, |(&edge, _)| edge);
    let size = edge.next_multiple_of(align) - edge;
    if size == 0 || align > STATIC_ALIGNMENT || !size.is_multiple_of(STEP) {
        return Ok(());
    }
    let (mut filler, _) = ThreadStorage::new(
        &[],
        Extent { size, align: STEP },
        &[(Variable::Own { offset: 0 }, Needs::THREAD_STATIC)],
    )?;
    filler.retire();
    Ok(())
}

impl ThreadStorage {
    /// Hands a static block's stub to `STATIC_BLOCKS`, and tells whether it was one.
    fn retire(&mut self) -> bool {
        let edge = std::mem::take(self.static_edge.get_mut());
        if edge != 0 {
            STATIC_BLOCKS.lock().insert(edge, self.stub.take());
        }
        edge != 0
    }
}

impl Drop for ThreadStorage {
    fn drop(&mut self) {
        let furthest_if_retired =
            || Some(STATIC_BLOCKS.lock().last_entry().filter(|block| block.get().is_some())?.remove());
        if self.retire() {
            // Each stub is closed after the lock is released.
            std::iter::from_fn(furthest_if_retired).for_each(drop);
        }
    }
}

#[cold]
fn refusal(message: String, block: Extent) -> Error {
    let message = if message.contains("static TLS") {
        format!(
            "the process has no room in static TLS, which local-exec and initial-exec code needs (this library's \
             block is {} bytes, aligned to {}; glibc keeps about 1.6 KiB spare, aligned to {STATIC_ALIGNMENT}, and cannot move a \
             block that is already in use). Compile with -fPIC, dispose of other such libraries, or start the \
             process with GLIBC_TUNABLES=glibc.rtld.optional_static_tls=BYTES",
            block.size, block.align
        )
    } else {
        message
    };
    ErrorKind::Loader { action: "set up thread-local storage".into(), message }.into()
}
