//! Invalidating and reclaiming.

use std::sync::{Arc, Mutex};

use jitcore::blocks::{CacheOptions, Code, CodeCache, Target};

use crate::assembler::{Assembler, OUTLINED, host, returning, run};
use crate::support::assert_refused;
use crate::{assert_empty, in_child, totals};

#[test]
fn an_invalidation_between_assuming_and_publishing_is_not_lost() {
    let cache = CodeCache::new().unwrap();
    let kind = cache.define_kind("constant", false).unwrap();
    let ways: [&dyn Fn() -> _; 3] =
        [&|| cache.invalidate_key(kind, 1), &|| cache.invalidate_kind(kind), &|| cache.invalidate_all()];
    for invalidate in ways {
        let draft = cache.draft();
        draft.assume(kind, 1).unwrap();
        assert_eq!(invalidate().unwrap(), 0);
        draft.assume(kind, 2).unwrap();
        assert_refused(draft.publish(&returning(1, 2).code()), &["invalidated while"]);
    }
    assert_empty(&cache);
}

#[test]
fn the_host_is_told_and_may_use_the_cache_meanwhile() {
    let told = Arc::new(Mutex::new(Vec::new()));
    let log = told.clone();
    let options = CacheOptions::default().on_invalidate(move |cache, blocks| {
        for block in blocks {
            let entry = cache.block(block.block).unwrap().entry;
            log.lock().unwrap().push((block.owner_value, block.bytecode.clone(), run(entry, 0)));
        }
    });
    let cache = CodeCache::with_options(options).unwrap();
    let (kind, draft) = (cache.define_kind("operator", false).unwrap(), cache.draft());
    draft.assume(kind, 1).unwrap();
    draft
        .publish(&Code { owner: Some(cache.new_owner(9, false)), bytecode: 3..5, ..returning(1, 2).code() })
        .unwrap();
    assert_eq!([2, 1, 1].map(|key| cache.invalidate_key(kind, key).unwrap()), [0, 1, 0]);
    assert_eq!(*told.lock().unwrap(), [(9, 3..5, 2)]);
    assert_eq!(cache.statistics(0).invalidations[0].value, 1);
}

#[test]
fn a_block_shorter_than_a_jump_can_lead_to_a_far_exit() {
    extern "C-unwind" fn interpret(value: u64) -> u64 {
        value + 100
    }
    let cache = CodeCache::new().unwrap();
    let block =
        cache.publish(&Code { exit: Some(host(interpret)), ..Assembler::default().ret().code() }).unwrap();
    let neighbour = cache.publish(&Assembler::default().give(7).code()).unwrap();
    assert_eq!(cache.invalidate_all().unwrap(), 1);
    assert_eq!([block, neighbour].map(|block| run(block.entry, 1)), [101, 7]);
}

#[test]
fn a_frame_on_the_stack_leaves_at_its_resume_point() {
    extern "C-unwind" fn invalidate(cache: u64) -> u64 {
        // SAFETY: the test passes 0 or its cache.
        unsafe { (cache as *const CodeCache).as_ref() }.map_or(0, |cache| cache.invalidate_all().unwrap())
    }
    let cache = CodeCache::new().unwrap();
    for padding in 0..8 {
        let call = Assembler::default().nops(padding).enter().call(host(invalidate)).leave();
        let block = cache.publish(&call.resume_at(OUTLINED).give(1).outlined().give(2).code()).unwrap();
        assert_eq!([0, &raw const cache as u64].map(|argument| run(block.entry, argument)), [1, 2]);
    }
}

#[test]
fn incoming_branches_go_straight_to_the_exit_and_let_the_block_go() {
    let cache = CodeCache::new().unwrap();
    let exit = cache.publish(&Assembler::default().give(2).code()).unwrap();
    let bytes = Assembler::default().give(1);
    let target = Code { exit: Some(Target::Block(exit.id)), ..bytes.code() };
    let target = Target::Block(cache.publish(&target).unwrap().id);
    let sources = (0..8).flat_map(|padding| {
        [Assembler::jump, Assembler::jump_if].map(|jump| jump(Assembler::default().nops(padding), target))
    });
    let sources: Vec<_> = sources.map(|source| cache.publish(&source.code()).unwrap()).collect();
    assert!(sources.iter().all(|source| run(source.entry, 1) == 1));
    cache.invalidate_all().unwrap();
    assert_refused(cache.publish(&Assembler::default().jump(target).code()), &["has been invalidated"]);
    cache.reclaim(None, &[]);
    assert_eq!(totals(&cache).dead_blocks, 0);
    assert!(sources.iter().all(|source| run(source.entry, 1) == 2));
}

#[test]
fn branches_skip_a_chain_of_invalid_exits_in_whatever_order_they_die() {
    let mut random = fastrand::Rng::with_seed(6);
    for round in 0..50 {
        let cache = CodeCache::new().unwrap();
        let kind = cache.define_kind("constant", false).unwrap();
        let (mut exit, mut sources, mut keys) = (OUTLINED, Vec::new(), Vec::new());
        for number in 1..=8 {
            let draft = cache.draft();
            keys.push(random.u64(..3));
            draft.assume(kind, keys[number as usize - 1]).unwrap();
            exit = Target::Block(
                draft.publish(&Code { exit: Some(exit), ..returning(number, 0).code() }).unwrap().id,
            );
            sources.push(cache.publish(&Assembler::default().jump(exit).code()).unwrap());
        }
        for key in 0..3 {
            if round % 5 == 0 { cache.invalidate_all() } else { cache.invalidate_key(kind, key) }.unwrap();
            cache.reclaim(None, &[]);
            for (position, source) in sources.iter().enumerate() {
                let valid = keys[..=position].iter().rposition(|&other| other > key && round % 5 != 0);
                assert_eq!(run(source.entry, 0), valid.map_or(0, |valid| valid as u64 + 1));
            }
        }
        // The first has the exit that all of them lead to.
        assert_eq!(totals(&cache).dead_blocks, 1);
    }
}

#[test]
fn dead_code_stays_while_a_thread_may_get_to_it() {
    let cache = CodeCache::new().unwrap();
    let callee = cache.publish(&returning(1, 2).code()).unwrap();
    let caller = cache
        .publish(&Assembler::default().give(3).outlined().jump(Target::Block(callee.id)).code())
        .unwrap();
    let before = cache.epoch();
    cache.invalidate_all().unwrap();
    assert_eq!(cache.reclaim(Some(before), &[]), 0);
    assert_eq!(cache.reclaim(None, &[1, cache.block(caller.id).unwrap().inline.end]), 0);
    assert_eq!(run(caller.entry, 0), 2);

    // A thread may have gone from the caller to the callee since the epoch.
    let before = cache.epoch();
    cache.free_block(caller.id).unwrap();
    assert_eq!(cache.reclaim(Some(before), &[]), 0);
    let held = totals(&cache).inline_bytes + totals(&cache).outlined_bytes;
    assert_eq!((cache.reclaim(Some(cache.epoch()), &[]), held > 0), (held, true));
    // SAFETY: the chunk is kept as a spare.
    assert_eq!(unsafe { *(callee.entry as *const u8) }, if cfg!(target_arch = "x86_64") { 0xcc } else { 0 });
    assert_empty(&cache);
}

#[test]
fn parent_and_child_invalidate_apart() {
    let cache = CodeCache::new().unwrap();
    let block = cache.publish(&returning(1, 2).code()).unwrap();
    in_child(|| cache.invalidate_all().is_ok() && run(block.entry, 0) == 2 && cache.reclaim(None, &[]) > 0);
    assert_eq!(run(block.entry, 0), 1);
}

#[test]
fn an_invalidation_that_is_refused_its_copy_after_a_fork_changes_nothing() {
    /// Gives the limit that it replaces.
    fn set_limit(resource: libc::__rlimit_resource_t, soft: u64) -> u64 {
        let mut limit = libc::rlimit { rlim_cur: 0, rlim_max: 0 };
        // SAFETY: both pointers are to live limits.
        unsafe {
            assert_eq!(libc::getrlimit(resource, &raw mut limit), 0);
            assert_eq!(libc::setrlimit(resource, &libc::rlimit { rlim_cur: soft, ..limit }), 0);
        }
        limit.rlim_cur
    }
    let told = Arc::new(Mutex::new(Vec::new()));
    let log = told.clone();
    let options = CacheOptions::default()
        .on_invalidate(move |_, blocks| log.lock().unwrap().extend(blocks.iter().map(|block| block.block)));
    let cache = CodeCache::with_options(options).unwrap();
    let kind = cache.define_kind("constant", false).unwrap();
    let owner = cache.new_owner(0, false);
    let publish = || {
        let draft = cache.draft();
        draft.assume(kind, 1).unwrap();
        draft.publish(&Code { owner: Some(owner), version: draft.id().0, ..returning(1, 2).code() }).unwrap()
    };
    let near = publish();
    // These push the next block into another mapping, which is copied separately.
    for _ in 0..300 {
        cache.publish(&Code { inline: &[0; 8192], ..Code::default() }).unwrap();
    }
    for _ in 0..256 {
        cache.publish(&Assembler::default().give(0).code()).unwrap();
    }
    let far = publish();
    let draft = cache.draft();
    draft.assume(kind, 1).unwrap();
    in_child(|| {
        // This copies the later mapping only.
        let newest = publish();
        let results = || [near, far, newest].map(|block| run(block.entry, 0));
        let before = totals(&cache);
        let limits =
            [libc::RLIMIT_NOFILE, libc::RLIMIT_AS].map(|resource| (resource, set_limit(resource, 0)));
        let refusals = [
            cache.invalidate_key(kind, 1).map(drop),
            cache.invalidate_kind(kind).map(drop),
            cache.invalidate_all().map(drop),
            cache.free_owner(owner),
        ];
        limits.into_iter().for_each(|(resource, soft)| _ = set_limit(resource, soft));
        refusals.into_iter().for_each(|refused| assert_refused(refused, &["map memory"]));
        assert_eq!((results(), totals(&cache), told.lock().unwrap().len()), ([1; 3], before, 0));
        assert_eq!((cache.invalidate_key(kind, 1).unwrap(), results()), (3, [2; 3]));
        *told.lock().unwrap() == [newest.id, far.id, near.id]
    });
    assert_eq!([near, far].map(|block| run(block.entry, 0)), [1; 2]);
}
