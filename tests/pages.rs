//! Libraries that share pages leave each other alone, whatever the page size. Nothing here runs linked code.
#![allow(unsafe_code)]

mod support;

use std::ffi::{c_int, c_void};

use jitcore::{Engine, Library};
use support::{LinkTrusted, object};

fn bytes<'a>(library: &Library, name: &str, len: usize) -> &'a mut [u8] {
    // SAFETY: the test's objects define the variable with this size, and it is used only while they live.
    unsafe { std::slice::from_raw_parts_mut(library.address(name).unwrap() as *mut u8, len) }
}

#[test]
fn reused_data_is_zero_and_its_neighbours_are_intact() {
    if let Ok(size) = std::env::var("QEMU_PAGESIZE") {
        assert_eq!(region::page::size().to_string(), size);
    }
    let sizes = [100, 5_000, 17_000, 70_000, 150_000, 300_000];
    let objects = sizes.map(|size| object("a.c", &format!("char set[9] = {{7}}, zero[{size}];"), ""));
    let (engine, mut random) = (Engine::new().unwrap(), fastrand::Rng::with_seed(5));
    let mut live: Vec<(Library, Vec<u8>)> = Vec::new();
    for round in 0..300 {
        let kind = random.usize(..sizes.len());
        let library = engine.library(&round.to_string()).object(&objects[kind]).link_trusted().unwrap();
        let (zero, pattern) = (bytes(&library, "zero", sizes[kind]), vec![random.u8(1..); sizes[kind]]);
        assert!(*zero == vec![0; sizes[kind]], "round {round}");
        zero.copy_from_slice(&pattern);
        live.push((library, pattern));
        if live.len() > 12 {
            let (library, pattern) = live.swap_remove(random.usize(..live.len()));
            assert!(*bytes(&library, "zero", pattern.len()) == pattern, "round {round}");
            assert_eq!(bytes(&library, "set", 2), [7, 0]);
        }
    }
}

/// Reads a word of each page that a conservative collector would, and gives how many bytes it was shown.
fn read_writable_segments() -> u64 {
    unsafe extern "C" fn read(object: *mut libc::dl_phdr_info, _: usize, total: *mut c_void) -> c_int {
        // SAFETY: the loader describes a loaded object, and passes on the pointer to the total.
        unsafe {
            for segment in std::slice::from_raw_parts((*object).dlpi_phdr, (*object).dlpi_phnum.into()) {
                if segment.p_type == libc::PT_LOAD && segment.p_flags & libc::PF_W != 0 {
                    let start = (*object).dlpi_addr.wrapping_add(segment.p_vaddr);
                    (start..start + segment.p_memsz)
                        .step_by(4096)
                        .for_each(|at| _ = (at as *const u8).read_volatile());
                    *total.cast::<u64>() += segment.p_memsz;
                }
            }
        }
        0
    }
    let mut total = 0u64;
    // SAFETY: `read` takes the pointer as the type that it has.
    unsafe { libc::dl_iterate_phdr(Some(read), (&raw mut total).cast()) };
    total
}

#[test]
fn data_that_is_declared_can_be_read_while_libraries_come_and_go() {
    const MIB: u64 = 1 << 20;
    let objects = [1, 5, 9].map(|size| object("a.c", &format!("char zero[{size} << 20];"), ""));
    let (engine, mut random) = (Engine::new().unwrap(), fastrand::Rng::with_seed(6));
    let at_first = read_writable_segments();
    let mut live: Vec<_> = (0..30)
        .map(|n| engine.library(&n.to_string()).object(&objects[n % 3]).link_trusted().unwrap())
        .collect();
    let at_most = read_writable_segments();
    assert!(at_most >= at_first + 140 * MIB, "{at_first} and then {at_most}");
    random.shuffle(&mut live[1..]);
    while live.pop().is_some() {
        read_writable_segments();
    }
    assert!(read_writable_segments() < at_most);
}
