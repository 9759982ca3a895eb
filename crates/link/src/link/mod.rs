//! The linker proper: bytes and addresses in, bytes out. It maps nothing and runs nothing.
//!
//! A link is these passes, in order:
//!
//! 1. [`Link::add_object`] and [`Link::add_archive`] sort sections into parts, note what each relocation needs
//!    of its symbol, and resolve global symbols.
//! 2. [`Link::bind`] asks the environment for what is still undefined, and reserves linkage entries.
//! 3. [`Link::lay_out`] gives sizes, and the window of addresses in which every relocation reaches.
//! 4. [`Link::place`] takes the addresses.
//! 5. [`Link::emit`] copies each section to its final place and relocates it there.
//!
//! All working memory comes from one arena, in flat arrays indexed by section or symbol number.

mod addends;
mod archives;
mod bind;
mod detours;
pub mod eh_frame;
mod emit;
mod gather;
pub mod inspect;
mod islands;
mod layout;
mod linkage;
mod locals;
mod parts;
mod report;
mod resolve;
mod scan;
mod sections;
mod symbol_files;

use std::marker::PhantomData;

use bumpalo::Bump;
use bumpalo::collections::Vec;
use hashbrown::HashTable;
use jitcore_base::room::{Room, check_room};

pub use self::bind::{Environment, External};
pub use self::gather::{Resolver, Startup};
pub use self::layout::Layout;
pub use self::linkage::{ThreadHome, ThreadUse};
use self::parts::{Part, Place};
use crate::arch::{Arch, Extent, Needs};
use crate::input::Object;
use crate::symbols::{SymbolId, SymbolTable};

pub struct Link<'a, A> {
    arena: &'a Bump,
    room: Room,
    /// Names, and what lookups need. It becomes the library's.
    table: SymbolTable,
    /// What only the link needs, in step with the table.
    bindings: Vec<'a, Binding>,
    units: Vec<'a, Unit<'a>>,

    /// Symbols in the order that they were first needed, which decides the order of archive members.
    wanted: Vec<'a, SymbolId>,
    archives: std::vec::Vec<archives::LazyArchive<'a>>,
    /// Signatures of the COMDAT groups kept so far. `None` when there is only one object.
    groups: Option<HashTable<&'a [u8], &'a Bump>>,
    /// Local symbols that need a binding. They get one after every global has.
    promotions: Vec<'a, (u32, u32)>,
    gathered: Vec<'a, gather::Gathered<'a>>,

    parts: [Extent; Part::COUNT],
    /// Each part's offset in its segment.
    part_offsets: [u64; Part::COUNT],
    part_addresses: [u64; Part::COUNT],
    /// At least the number of FDEs.
    frame_bound: usize,
    /// The union over all relocations, on a CPU whose instructions have a short reach.
    all_needs: Needs,
    /// Some relocation holds an address of the library's own in 32 bits.
    needs_low: bool,
    avoids_static_tls: bool,
    /// Some section is `.llvm_stackmaps` or `.wasmtime.stackmap`.
    has_stack_maps: bool,
    has_debug_info: bool,

    /// Symbols with linkage entries.
    linked: Vec<'a, SymbolId>,
    /// The offset in the linkage part of what relocations call the GOT.
    got_offset: u64,
    addends: Option<Box<addends::Addends>>,
    /// Outside symbols that are reached without a GOT entry.
    near: Vec<'a, SymbolId>,
    thunks: Vec<'a, linkage::Thunk>,
    resolvers: Vec<'a, Resolver>,
    thread_uses: Vec<'a, ThreadUse>,
    /// The offsets of the functions made of `.init` and `.fini` pieces, with their sizes.
    pieced_functions: [Option<(u64, u64)>; 2],
    detours: detours::Detours,
    arch: PhantomData<A>,
}

/// One object in the link.
struct Unit<'a> {
    object: Object<'a>,
    /// By section number.
    places: &'a mut [Place<'a>],
    /// By symbol number.
    uses: &'a mut [Use],
}

/// One object's view of a symbol.
#[derive(Clone, Copy)]
struct Use {
    /// The symbol's address once the link is placed.
    value: u64,
    needs: Needs,
    /// `NO_BINDING` for a local symbol that is just an address.
    binding: SymbolId,
}

/// The most working memory that a section, a symbol, and a relocation that is set aside take, with room to grow.
const SECTION_BYTES: usize = 320;
const SYMBOL_BYTES: usize = 256;
const SET_ASIDE_BYTES: usize = 320;

const NO_BINDING: SymbolId = SymbolId::MAX;
/// Stands for the unit of a symbol that the host imported.
const IMPORTED: u32 = u32::MAX;

#[derive(Clone, Copy)]
struct Binding {
    origin: Origin,
    /// The unit that defines it.
    unit: u32,
    needs: Needs,
    /// The offset of its first linkage entry.
    linkage: u32,
    /// Its place in `thread_uses`.
    thread_use: u32,
    strength: Strength,
    /// Some reference is not weak.
    required: bool,
    /// Some weak reference has `STV_PROTECTED`.
    protected: bool,
    /// `STT_GNU_IFUNC`: the definition is a function that chooses the address.
    indirect: bool,
}

/// What a table entry's `address` is measured from, until the link is placed.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Origin {
    Undefined,
    /// A section of the defining unit.
    Section(u32),
    Part(Part),
    /// The address holds the alignment.
    Common,
    /// From 0: absolute symbols, imports and everything outside the library.
    Absolute,
    /// A thread-local variable outside the library. The address holds the environment's token.
    OutsideThread,
}

/// A stronger definition replaces a weaker one.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Strength {
    None,
    Weak,
    Common,
    Strong,
}

/// Estimates of a link's size, so that its tables are allocated once.
#[derive(Default)]
pub struct Estimate {
    pub objects: usize,
    pub symbols: usize,
    pub name_bytes: usize,
}

impl<'a, A: Arch> Link<'a, A> {
    /// With `avoids_static_tls`, local-exec and initial-exec accesses are rewritten to call descriptors.
    #[inline(always)]
    pub fn new(arena: &'a Bump, estimate: &Estimate, avoids_static_tls: bool) -> Self {
        // With no room for the estimate, the input that does not fit is refused when it is added.
        let small = Estimate { objects: estimate.objects.min(2), ..Estimate::default() };
        let bytes = estimate.symbols * SYMBOL_BYTES + estimate.name_bytes;
        let estimate = if check_room(bytes).is_ok() { estimate } else { &small };
        Self {
            arena,
            room: Room::default(),
            table: SymbolTable::with_capacity(estimate.symbols, estimate.name_bytes),
            bindings: Vec::with_capacity_in(estimate.symbols, arena),
            units: Vec::with_capacity_in(estimate.objects, arena),
            wanted: Vec::with_capacity_in(estimate.symbols, arena),
            archives: std::vec::Vec::new(),
            groups: (estimate.objects > 1).then(|| HashTable::new_in(arena)),
            promotions: Vec::new_in(arena),
            gathered: Vec::new_in(arena),
            parts: [Extent::EMPTY; Part::COUNT],
            part_offsets: [0; Part::COUNT],
            part_addresses: [0; Part::COUNT],
            frame_bound: 0,
            all_needs: Needs::empty(),
            needs_low: false,
            avoids_static_tls,
            has_stack_maps: false,
            has_debug_info: false,
            linked: Vec::with_capacity_in(estimate.symbols, arena),
            got_offset: 0,
            addends: None,
            near: Vec::new_in(arena),
            thunks: Vec::new_in(arena),
            resolvers: Vec::new_in(arena),
            thread_uses: Vec::new_in(arena),
            pieced_functions: [None; 2],
            detours: detours::Detours::default(),
            arch: PhantomData,
        }
    }

    /// The symbols, with their final addresses once the link is placed.
    pub fn symbols(&self) -> &SymbolTable {
        &self.table
    }

    /// Ends the link.
    #[inline]
    pub fn take_symbols(&mut self) -> SymbolTable {
        self.table.trim();
        std::mem::take(&mut self.table)
    }
}
