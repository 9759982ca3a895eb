//! The collector's view.

use jitcore::blocks::{Code, CodeCache, Objects};

use crate::assembler::{Assembler, returning, run};
use crate::support::assert_refused;
use crate::{assert_empty, in_child};

fn marked(cache: &CodeCache, owner: Option<jitcore::blocks::OwnerId>, which: Objects) -> Vec<u64> {
    let mut all = Vec::new();
    assert_eq!(cache.visit_objects(owner, which, |objects| all.extend(&*objects)).unwrap(), 0);
    all.sort();
    all
}

#[test]
fn moved_objects_are_updated_in_live_and_dead_code() {
    let cache = CodeCache::new().unwrap();
    let owners = [cache.new_owner(1, true), cache.new_owner(2, false)];
    let blocks = [0, 1].map(|number| {
        let bytes = Assembler::default().give_object(10 + number).outlined().give_object(20 + number);
        cache.publish(&Code { owner: Some(owners[number as usize]), ..bytes.code() }).unwrap()
    });
    assert_eq!(marked(&cache, Some(owners[0]), Objects::EMBEDDED | Objects::OWNERS), [1, 10, 20]);
    assert_refused(cache.visit_objects(Some(owners[0]), Objects::KEYS, |_| ()), &["whole cache"]);
    cache.invalidate_block(blocks[1].id).unwrap();
    let moved = cache
        .visit_objects(None, Objects::all(), |objects| objects.iter_mut().for_each(|object| *object <<= 40));
    assert_eq!(moved.unwrap(), 5);
    assert_eq!(blocks.map(|block| run(block.entry, 0)), [10 << 40, 21 << 40]);
    assert_eq!(blocks.map(|block| cache.block(block.id).unwrap().owner_value), [1 << 40, 2]);
    cache.free_owner(owners[1]).unwrap();
    assert_eq!(marked(&cache, None, Objects::EMBEDDED), [10 << 40, 20 << 40]);
}

#[test]
fn keys_may_swap_places_or_merge() {
    let cache = CodeCache::new().unwrap();
    let kinds = [cache.define_kind("class", true).unwrap(), cache.define_kind("number", false).unwrap()];
    let blocks = [1, 2, 3].map(|key| {
        let draft = cache.draft();
        kinds.iter().for_each(|&kind| draft.assume(kind, key).unwrap());
        draft.publish(&returning(1, 0).code()).unwrap()
    });
    assert_eq!(marked(&cache, None, Objects::KEYS), [1, 2, 3]);
    cache
        .visit_objects(None, Objects::KEYS, |keys| {
            keys.iter_mut().for_each(|key| *key = [0, 2, 1, 1][*key as usize])
        })
        .unwrap();
    assert_eq!(cache.invalidate_key(kinds[0], 1).unwrap(), 2);
    assert_eq!(blocks.map(|block| run(block.entry, 0)), [1, 0, 0]);
}

#[test]
fn a_block_that_is_freed_during_the_visit_is_not_written_to() {
    let (cache, bytes) = (CodeCache::new().unwrap(), Assembler::default().give_object(5));
    let (first, mut second) = (cache.publish(&bytes.code()).unwrap(), None);
    let visit = |objects: &mut [u64]| {
        cache.free_block(first.id).unwrap();
        second = cache.publish(&Code { objects: &[], ..bytes.code() }).ok();
        objects[0] = 6;
    };
    cache.visit_objects(None, Objects::all(), visit).unwrap();
    assert_eq!((second.unwrap().entry, run(first.entry, 0)), (first.entry, 5));
    cache.free_block(second.unwrap().id).unwrap();
    assert_empty(&cache);
}

#[test]
fn a_forked_child_that_changes_nothing_copies_nothing() {
    let cache = CodeCache::new().unwrap();
    let block = cache.publish(&Assembler::default().give_object(5).code()).unwrap();
    // A copy is a new file, so its line changes.
    let mapping = || {
        let start = format!("{:x}-", block.entry);
        let maps = std::fs::read_to_string("/proc/self/maps").unwrap();
        maps.lines().find(|line| line.starts_with(&start)).unwrap().to_owned()
    };
    let before = mapping();
    in_child(|| {
        let compact = |to| cache.visit_objects(None, Objects::all(), |objects| objects[0] = to).unwrap();
        compact(5) == 0 && mapping() == before && compact(6) == 1 && mapping() != before
    });
    assert_eq!(run(block.entry, 0), 5);
}
