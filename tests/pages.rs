//! Libraries that share pages leave each other alone, whatever the page size. Nothing here runs linked code.
#![allow(unsafe_code)]

mod support;

use jitcore::{Engine, Library};
use support::object;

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
        let library = engine.library(&round.to_string()).object(&objects[kind]).link().unwrap();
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
