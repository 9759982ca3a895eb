//! Thread-local storage, from glibc.
//!
//! A library that defines or uses thread-local variables gets a stub object with its template and one dynamic
//! relocation for each fact that its code needs. glibc then makes the block in every thread, old or new.

mod descriptor;
mod static_area;

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use jitcore_base::error::{Error, ErrorKind, Result};
use jitcore_link::arch::{Arch, Extent, Host, Needs, ThreadLocal};
use jitcore_platform::fork::LoaderTurn;
use jitcore_platform::stub_object::{LoadedStub, Query, Stub, ThreadBlock};

use self::static_area::{Claim, Retired, STEP};

pub struct ThreadStorage {
    stub: Option<LoadedStub>,
    name: Vec<u8>,
    module: u64,
    size: u64,
    /// Its place in the static area, or 0.
    static_edge: AtomicU64,
    /// What the library's descriptors point to.
    arguments: Box<[descriptor::Argument]>,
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

type Use<'a> = (Variable<'a>, Needs);

impl ThreadStorage {
    /// Gives every thread a block that starts as `template`, and says where each of the `uses` is.
    ///
    /// `None` means that static TLS cannot serve although it is not full: the block is too strictly aligned, the
    /// room is stranded, another module's block is already elsewhere, or another thread is stuck while changing the
    /// area. The code must then use descriptors.
    pub fn new(template: &[u8], block: Extent, uses: &[Use<'_>]) -> Result<Option<(Self, Vec<ThreadLocal>)>> {
        if !descriptor::prepare() {
            return Err(refusal("the program is statically linked".into()));
        }
        let _turn = LoaderTurn::take();
        let is_own = |(variable, _): &&Use<'_>| matches!(variable, Variable::Own { .. });
        let mut static_uses = uses.iter().filter(|(_, needs)| needs.contains(Needs::THREAD_STATIC));
        let claim = static_uses.clone().next().map(|_| Claim::try_take());
        if let Some(None) = claim {
            return Ok(None);
        }
        let align = block.align.max(STEP);
        let has_block = block.size > 0 || uses.iter().any(|used| is_own(&used));
        let size = if has_block { block.size.max(1).next_multiple_of(align) } else { 0 };
        if static_uses.clone().any(|used| is_own(&used))
            && let Some(gap) = static_area::gap_before(align)
            && let Ok((mut padding, _)) = Self::load(
                &[],
                Extent { size: gap, align: STEP },
                &[(Variable::Own { offset: 0 }, Needs::THREAD_STATIC)],
            )
        {
            padding.retire(0);
        }
        Self::load(template, Extent { size, align }, uses).map(Some).or_else(|message| {
            drop(claim);
            if !message.contains("static TLS") || static_uses.clone().next().is_none() {
                return Err(refusal(message));
            }
            let has_room = align > static_area::ALIGNMENT || static_area::stranded_bytes() >= size;
            if has_room || !static_uses.all(|used| is_own(&used)) {
                return Ok(None);
            }
            Err(refusal(format!(
                "the process has no room for {size} more bytes of static TLS, which local-exec and initial-exec \
                 code needs. Compile with -fPIC, dispose of other such libraries, or start the process with \
                 GLIBC_TUNABLES=glibc.rtld.optional_static_tls=BYTES"
            )))
        })
    }

    fn load(
        template: &[u8],
        Extent { size, align }: Extent,
        uses: &[Use<'_>],
    ) -> Result<(Self, Vec<ThreadLocal>), String> {
        static SERIAL: AtomicU64 = AtomicU64::new(0);
        // The address tells apart copies of jitcore in one process.
        let name = format!("jitcore-tls-{:x}-{}", &raw const SERIAL as usize, SERIAL.fetch_add(1, Relaxed))
            .into_bytes();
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
            ];
            queries.extend(wanted.into_iter().filter(|kind| kind.1).map(|(kind, _)| Query {
                kind,
                symbol,
                addend,
            }));
        }
        queries.extend((size > 0).then_some(Query { kind: kinds.module, symbol: None, addend: 0 }));
        needed.sort_unstable();
        needed.dedup();

        let thread_block = (size > 0).then_some(ThreadBlock { name: &name, template, size, align });
        let stub = Stub {
            machine: Host::MACHINE,
            thread_block,
            needed: &needed,
            queries: &queries,
            ..Stub::default()
        }
        .load()?;
        let answers = stub.answers().to_vec();
        let module = answers.last().copied().unwrap_or(0);
        let mut storage = Self {
            stub: Some(stub),
            name,
            module,
            size,
            static_edge: AtomicU64::new(0),
            arguments: Box::default(),
        };
        let mut answers = answers.into_iter();
        let mut locations: Vec<_> = uses.iter().map(|&used| storage.locate(used, &mut answers)).collect();
        if uses.iter().any(|(_, needs)| needs.contains(Needs::THREAD_DESCRIPTOR)) {
            storage.arguments =
                locations.iter().map(|at| descriptor::Argument::new(at.module, at.offset)).collect();
            locations
                .iter_mut()
                .zip(&storage.arguments)
                .for_each(|(at, argument)| at.descriptor = argument.descriptor());
        }
        Ok((storage, locations))
    }

    fn locate(&self, (variable, needs): Use<'_>, answers: &mut impl Iterator<Item = u64>) -> ThreadLocal {
        let mut answer = || answers.next().unwrap_or_default();
        let module = answer();
        let (storage, offset) = match variable {
            Variable::Own { offset } => (Some(self), offset),
            Variable::InLibrary { storage, offset } => (Some(storage), offset),
            Variable::Exported { .. } => (None, answer()),
        };
        let from_thread_pointer = needs.contains(Needs::THREAD_STATIC).then(answer);
        if let Some((storage, position)) = storage.zip(from_thread_pointer) {
            let edge = static_area::far_edge(position.wrapping_sub(offset) as i64, storage.size);
            if storage.static_edge.swap(edge, Relaxed) == 0 {
                static_area::set(edge, None);
            }
        }
        ThreadLocal {
            module,
            offset,
            from_thread_pointer: from_thread_pointer.unwrap_or(0),
            ..ThreadLocal::NONE
        }
    }

    /// The calling thread's instance of the variable at `offset`.
    #[cold]
    pub fn address(&self, offset: u64) -> u64 {
        // SAFETY: the module is loaded.
        unsafe { descriptor::address(self.module, offset) }
    }

    /// Hands a static block's stub to the static area, and tells whether it was one.
    fn retire(&mut self, freed: u64) -> bool {
        let edge = std::mem::take(self.static_edge.get_mut());
        if edge != 0 {
            static_area::set(edge, Some(Retired { _stub: self.stub.take(), freed }));
        }
        edge != 0
    }
}

impl Drop for ThreadStorage {
    fn drop(&mut self) {
        let _turn = LoaderTurn::take();
        if self.retire(self.size) {
            drop(Claim::try_take());
        }
    }
}

#[cold]
fn refusal(message: String) -> Error {
    ErrorKind::Loader { action: "set up thread-local storage".into(), message }.into()
}
