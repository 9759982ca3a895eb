//! The part of jitcore's C interface that the benchmark and the comparison use, and their inputs.

use std::ffi::{CStr, c_char, c_void};
use std::ptr::null_mut;

pub type Handle = *mut c_void;
type Error = *mut *mut c_char;

#[repr(C)]
#[derive(Default)]
pub struct Safepoint {
    map: usize,
    pub address: u64,
    pub frame_size: u64,
    rest: [u64; 3],
}

#[repr(C)]
struct Entry(u32, u32, *const u32, usize);
#[repr(C)]
pub struct Input(pub u32, pub *const u8, pub usize, pub *const c_char);
#[repr(C)]
pub struct Symbol(pub *const c_char, pub u64);

#[link(name = "jitcore")]
unsafe extern "C" {
    fn jitcore_stack_map_build(
        entries: *const Entry,
        count: usize,
        to: *mut u8,
        room: usize,
        _: Error,
    ) -> usize;
    pub fn jitcore_stack_map_new(format: u32, data: *const u8, len: usize, base: u64, _: Error) -> Handle;
    pub fn jitcore_stack_map_dispose(map: Handle);
    pub fn jitcore_stack_map_register(
        format: u32,
        data: *const u8,
        len: usize,
        code: u64,
        size: u64,
        _: Error,
    ) -> Handle;
    pub fn jitcore_stack_map_registered(registration: Handle) -> Handle;
    pub fn jitcore_stack_map_unregister(registration: Handle);
    pub fn jitcore_stack_map_get(map: Handle, index: usize, found: *mut Safepoint) -> bool;
    pub fn jitcore_stack_map_find(map: Handle, address: u64, found: *mut Safepoint) -> bool;
    pub fn jitcore_find_safepoint(address: u64, found: *mut Safepoint) -> bool;
    pub fn jitcore_safepoint_slots(
        safepoint: *const Safepoint,
        sp: u64,
        slots: *mut u64,
        room: usize,
    ) -> usize;
    pub fn jitcore_library_stack_map(library: Handle, index: usize) -> Handle;
    pub fn jitcore_library_symbol(library: Handle, name: *const c_char) -> u64;
    pub fn jitcore_engine_new(options: Handle, _: Error) -> Handle;
    pub fn jitcore_link(
        engine: Handle,
        name: *const c_char,
        inputs: *const Input,
        input_count: usize,
        imports: *const Symbol,
        import_count: usize,
        exports: *mut Symbol,
        export_count: usize,
        _: Error,
    ) -> Handle;
    pub fn jitcore_walk_roots(
        options: Handle,
        visit: extern "C" fn(Handle, Handle),
        context: Handle,
        _: Error,
    ) -> bool;
}

/// Runs a call that must not fail.
pub fn must<T>(call: impl FnOnce(Error) -> T) -> T {
    let mut error = null_mut();
    let result = call(&raw mut error);
    // SAFETY: jitcore stores null or a C string.
    assert!(error.is_null(), "{:?}", unsafe { CStr::from_ptr(error) });
    result
}

/// A pc, a frame size, and sorted slot offsets.
pub type Call = (u32, u32, Vec<u32>);

/// Calls at uneven distances, with a longer gap now and then where a function has no references.
pub fn generate(random: &mut fastrand::Rng, count: usize, most_slots: u32) -> Vec<Call> {
    let mut pc = 0;
    let call = |_| {
        let longest_gap = if random.u32(..20) == 0 { 2000 } else { 60 };
        pc += random.u32(2..longest_gap);
        let slots = random.u32(1..=most_slots);
        let mut offsets: Vec<_> = (0..random.u32(1..8)).map(|_| 4 * random.u32(..slots)).collect();
        offsets.sort_unstable();
        offsets.dedup();
        (pc, 4 * slots, offsets)
    };
    (0..count).map(call).collect()
}

/// The section that jitcore's builder writes.
pub fn build(calls: &[Call]) -> Vec<u8> {
    let entries: Vec<_> =
        calls.iter().map(|(pc, size, slots)| Entry(*pc, *size, slots.as_ptr(), slots.len())).collect();
    // SAFETY: the arrays have the lengths given.
    let write = |to, room| {
        must(|error| unsafe { jitcore_stack_map_build(entries.as_ptr(), entries.len(), to, room, error) })
    };
    let mut section = vec![0; write(null_mut(), 0)];
    write(section.as_mut_ptr(), section.len());
    section
}
