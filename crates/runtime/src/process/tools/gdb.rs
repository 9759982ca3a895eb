//! GDB's JIT interface: a list of ELF files in memory, and an empty function on which the debugger waits.
//!
//! Another JIT may share the list, through a static link or the loader's binding, and it will not take our lock.
//! JITs add at the front and unlink only their own entries, so ours lie between two permanent, empty ones:
//!
//! ```text
//! descriptor -> others' newer entries -> head -> our entries -> tail -> others' older entries
//! ```
//!
//! Others then write only to the outer links of `head` and `tail`, and we write only to the inner ones.

use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicPtr, AtomicU32};

use jitcore_base::error::{Error, Result};
use jitcore_platform::fork::Lock;
use jitcore_platform::loader::{self, SharedObject};
use jitcore_platform::proc;
use object::LittleEndian as LE;
use object::elf::{self, FileHeader64};
use object::read::elf::{FileHeader, Sym};
use once_cell::race::OnceBox;

use super::symbol_file::empty_file;

// Rust cannot say that a symbol is weak, which a static link with another JIT needs, or protected, which keeps our
// references to our own pair.
std::arch::global_asm!(
    ".pushsection .text.__jit_debug_register_code,\"ax\",%progbits",
    ".weak __jit_debug_register_code",
    ".protected __jit_debug_register_code",
    ".type __jit_debug_register_code,%function",
    ".balign 4",
    "__jit_debug_register_code:",
    // A landing pad for indirect calls.
    #[cfg(target_arch = "aarch64")]
    "hint 34",
    "ret",
    ".size __jit_debug_register_code,.-__jit_debug_register_code",
    ".balign 4",
    ".popsection",
    ".pushsection .data.__jit_debug_descriptor,\"aw\",%progbits",
    ".weak __jit_debug_descriptor",
    ".protected __jit_debug_descriptor",
    ".type __jit_debug_descriptor,%object",
    ".balign 8",
    "__jit_debug_descriptor:",
    ".long 1, 0, 0, 0, 0, 0",
    ".size __jit_debug_descriptor,24",
    ".popsection",
);

/// A shared library exports only the names in rustc's version script, which lists no symbol from assembly. The
/// linker reads this name there as a pattern, which matches the two above and not itself.
#[unsafe(export_name = "__jit_debug_[dr]*")]
static EXPORT_PATTERN: u8 = 0;

unsafe extern "C" {
    safe static __jit_debug_descriptor: Descriptor;
    safe fn __jit_debug_register_code();
}

const REGISTER: u32 = 1;
const UNREGISTER: u32 = 2;

#[repr(C)]
struct Descriptor {
    version: u32,
    action: AtomicU32,
    relevant: AtomicPtr<Entry>,
    first: AtomicPtr<Entry>,
}

#[repr(C)]
struct Entry {
    next: AtomicPtr<Entry>,
    previous: AtomicPtr<Entry>,
    address: usize,
    size: usize,
}

impl Entry {
    /// It is listed only while `file` lasts.
    fn new(file: &[u8]) -> Self {
        let (address, size) = (file.as_ptr() as usize, file.len());
        Self { next: AtomicPtr::default(), previous: AtomicPtr::default(), address, size }
    }

    fn pointer(&self) -> *mut Self {
        (&raw const *self).cast_mut()
    }

    fn precede(&self, next: &Self) {
        next.previous.store(self.pointer(), Relaxed);
        self.next.store(next.pointer(), Release);
    }
}

/// Whether a debugger has its breakpoint on the function.
#[inline]
pub fn is_attached() -> bool {
    let code = __jit_debug_register_code as *const ();
    // SAFETY: code can be read, and a function has at least one instruction.
    unsafe {
        if cfg!(target_arch = "aarch64") {
            const BRK: u32 = 0xd420_0000;
            code.cast::<u32>().read_volatile() & 0xffe0_001f == BRK
        } else {
            const INT3: u8 = 0xcc;
            code.cast::<u8>().read_volatile() == INT3
        }
    }
}

struct Interface {
    descriptor: &'static Descriptor,
    stop: extern "C" fn(),
}

static INTERFACE: OnceBox<Interface> = OnceBox::new();
/// Our head, once it is in the list.
static HEAD: Lock<Option<&'static Entry>> = Lock::new(None);

/// Chooses the interface. Calls the dynamic loader.
pub fn start() -> Result<()> {
    extern "C" fn stop() {
        __jit_debug_register_code();
    }
    let choose = || {
        // GDB also sees symbols that are not exported. Reading the file is worth its time only under a debugger.
        let file = if is_attached() { proc::program_file() } else { Ok(Vec::new()) };
        let file =
            file.map_err(|cause| Error::system("read the program's symbols for the debugger", cause))?;
        let own = Interface { descriptor: &__jit_debug_descriptor, stop };
        Ok(Box::new(Interface::of_program(&file).unwrap_or(own)))
    };
    INTERFACE.get_or_try_init(choose).map(drop)
}

impl Interface {
    /// If the program itself has a descriptor, GDB takes every library's for a copy of it and reads only that one.
    fn of_program(file: &[u8]) -> Option<Self> {
        let scope = SharedObject::global_scope().ok()?;
        let in_program = |name: &[u8]| match symbol_in_file(file, name) {
            Some(offset) => Some(scope.link_map().bias.wrapping_add(offset as usize)),
            None => {
                let address = scope.symbol(name, None)?;
                loader::home_of(address)?.is_program.then_some(address as usize)
            }
        };
        let (descriptor, stop) =
            (in_program(b"__jit_debug_descriptor")?, in_program(b"__jit_debug_register_code")?);
        // SAFETY: the names stand for these types, and the program is never unloaded.
        unsafe {
            let stop = std::mem::transmute::<usize, extern "C" fn()>(stop);
            Some(Self { descriptor: &*(descriptor as *const Descriptor), stop })
        }
    }

    /// This is done whether or not a breakpoint can be seen, since an emulator's cannot.
    fn notify(&self, action: u32, entry: &Entry) {
        self.descriptor.relevant.store(entry.pointer(), Relaxed);
        self.descriptor.action.store(action, Relaxed);
        (self.stop)();
    }

    /// Puts the two permanent entries at the front, and gives the first.
    #[cold]
    fn join(&self) -> &'static Entry {
        let [head, tail] = &*Box::leak(Box::new([(); 2].map(|()| Entry::new(empty_file().leak()))));
        head.precede(tail);
        let put_in_front = |first| {
            tail.next.store(first, Relaxed);
            Some(head.pointer())
        };
        let (Ok(first) | Err(first)) = self.descriptor.first.fetch_update(AcqRel, Acquire, put_in_front);
        if !first.is_null() {
            // SAFETY: another JIT's entry starts with the same links.
            unsafe { (*first).previous.store(tail.pointer(), Relaxed) };
        }
        head
    }
}

/// The value of a global symbol that an ELF file defines.
fn symbol_in_file(file: &[u8], name: &[u8]) -> Option<u64> {
    let sections = FileHeader64::<LE>::parse(file).ok()?.sections(LE, file).ok()?;
    let table = sections.symbols(LE, file, elf::SHT_SYMTAB).ok()?;
    let mut globals = table.iter().filter(|symbol| !symbol.is_local() && !symbol.is_undefined(LE));
    globals.find(|symbol| table.symbol_name(LE, symbol) == Ok(name)).map(|symbol| symbol.st_value(LE))
}

/// Files that debuggers know of until this is dropped. The entries never move.
pub struct Registration(Vec<(Entry, Vec<u8>)>);

impl Registration {
    pub fn new(files: impl Iterator<Item = Vec<u8>>) -> Self {
        let mut entries = Vec::with_capacity(files.size_hint().1.unwrap_or(0));
        entries.extend(files.map(|file| (Entry::new(&file), file)));
        if let Some(interface) = INTERFACE.get().filter(|_| !entries.is_empty()) {
            let mut head = HEAD.lock();
            let head = *head.get_or_insert_with(|| interface.join());
            for (entry, _) in &entries {
                // SAFETY: the head is followed by a live entry of ours, or by the tail.
                entry.precede(unsafe { &*head.next.load(Relaxed) });
                head.precede(entry);
                interface.notify(REGISTER, entry);
            }
        }
        Self(entries)
    }
}

impl Drop for Registration {
    fn drop(&mut self) {
        let Some(interface) = INTERFACE.get().filter(|_| !self.0.is_empty()) else { return };
        let _lock = HEAD.lock();
        for (entry, _) in &self.0 {
            // SAFETY: both neighbours are ours, and stay while the lock is held.
            unsafe { (*entry.previous.load(Relaxed)).precede(&*entry.next.load(Relaxed)) };
            interface.notify(UNREGISTER, entry);
        }
    }
}
