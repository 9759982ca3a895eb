//! jitcore's builder and reader against wasmtime-environ's reader.

use stackmaps_bench::*;
use wasmtime_environ::StackMap;

fn theirs(pc: u32, map: StackMap<'_>) -> Call {
    (pc, map.frame_size(), map.offsets().collect())
}

/// Compares every entry, and the pcs beside it, unless jitcore refuses the section.
fn compare(section: &[u8]) -> Option<Vec<Call>> {
    // SAFETY: the section outlives the map, and the arrays have the lengths given.
    unsafe {
        let map = jitcore_stack_map_new(0, section.as_ptr(), section.len(), 0, std::ptr::null_mut());
        if map.is_null() {
            return None;
        }
        let calls: Vec<_> = StackMap::iter(section).unwrap().map(|(pc, map)| theirs(pc, map)).collect();
        for pc in calls.iter().flat_map(|call| [call.0.wrapping_sub(1), call.0, call.0.wrapping_add(1)]) {
            let (mut found, mut slots) = (Safepoint::default(), [0; 512]);
            let ours = jitcore_stack_map_find(map, pc.into(), &raw mut found).then(|| {
                let count = jitcore_safepoint_slots(&raw const found, 0, slots.as_mut_ptr(), slots.len());
                (pc, found.frame_size as u32, slots[..count].iter().map(|&slot| slot as u32).collect())
            });
            assert_eq!(ours, StackMap::lookup(pc, section).map(|map| theirs(pc, map)));
        }
        jitcore_stack_map_dispose(map);
        Some(calls)
    }
}

#[test]
fn both_read_what_the_builder_wrote_at_any_alignment() {
    let mut random = fastrand::Rng::with_seed(1);
    for count in 0..200 {
        let calls = generate(&mut random, count, 500);
        let padded = [vec![0; count % 4], build(&calls)].concat();
        assert_eq!(compare(&padded[count % 4..]), Some(calls));
    }
}

#[test]
fn both_agree_on_every_changed_section_that_jitcore_accepts() {
    let mut random = fastrand::Rng::with_seed(2);
    let accepted = (0..3000).filter_map(|_| {
        let mut section = build(&generate(&mut random, 12, 100));
        let place = random.usize(..section.len());
        section[place] = random.u8(..);
        compare(&section)
    });
    assert!((100..2900).contains(&accepted.count()));
}
