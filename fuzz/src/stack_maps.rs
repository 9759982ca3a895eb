//! What holds for a stack map of either format.

use std::hint::black_box;

use jitcore::stackmap::{Format, StackMap};

use crate::accepted;

/// Every safepoint of an accepted map can be read, and is found by its address.
pub fn index(format: Format, bytes: &[u8]) {
    for base in [0, u64::MAX - 0xffff] {
        let Some(map) = accepted(StackMap::new(format, bytes, base)) else { continue };
        assert_eq!(map.iter().count(), map.len());
        for safepoint in map.iter() {
            black_box((safepoint.record.frame_size(), safepoint.record.roots()));
            assert!(map.find(safepoint.address).unwrap().index <= safepoint.index);
            let next = safepoint.address.wrapping_add(1);
            assert!(map.find(next).is_none_or(|found| map.get(found.index).unwrap().address == next));
        }
    }
}
