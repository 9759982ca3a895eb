//! Blocks that are nothing but inline bytes, and caches that are large enough for huge pages.

use jitcore::blocks::{CacheOptions, Code, CodeCache, Published, Target};

use crate::assembler::{Assembler, run};
use crate::support::assert_refused;
use crate::{assert_empty, in_child, totals};

fn plain(cache: &CodeCache, inline: &[u8]) -> Published {
    cache.publish(&Code { inline, ..Code::default() }).unwrap()
}

#[test]
fn a_plain_block_is_checked_found_and_trapped_like_any_other() {
    let cache = CodeCache::with_options(CacheOptions::default().code_limit(16)).unwrap();
    assert_refused(cache.publish(&Code::default()), &["needs some inline code"]);
    let bytes = Assembler::default().give(7).nops(1);
    // It leaves an owner and a version in the place that the plain block takes.
    let owned = Code { owner: Some(cache.new_owner(1, false)), version: 5, ..bytes.code() };
    cache.free_block(cache.publish(&owned).unwrap().id).unwrap();

    let block = plain(&cache, bytes.code().inline);
    assert_refused(cache.publish(&bytes.code()), &["limit"]);
    let info = cache.block_at(block.entry + 1).unwrap();
    assert_eq!((info.id, info.owner, info.version, run(block.entry, 0)), (block.id, None, 0, 7));
    cache.free_block(block.id).unwrap();
    assert_refused(cache.free_block(block.id), &["block"]);
    assert_eq!(cache.block_at(block.entry), None);
    // SAFETY: the chunk is kept as a spare.
    assert_eq!(unsafe { *(block.entry as *const u8) }, if cfg!(target_arch = "x86_64") { 0xcc } else { 0 });
    assert_empty(&cache);
}

#[test]
fn a_plain_block_stays_while_other_code_leads_to_it() {
    let cache = CodeCache::new().unwrap();
    let callee = plain(&cache, Assembler::default().give(7).code().inline);
    let caller = cache.publish(&Assembler::default().jump(Target::Block(callee.id)).code()).unwrap();
    cache.free_block(callee.id).unwrap();
    assert_eq!((run(caller.entry, 0), totals(&cache).dead_blocks), (7, 1));
    cache.free_block(caller.id).unwrap();
    cache.reclaim(None, &[]);
    assert_empty(&cache);
}

#[test]
fn a_large_cache_keeps_its_bytes_through_forks_and_reuse() {
    let cache = CodeCache::new().unwrap();
    let mut random = fastrand::Rng::with_seed(1);
    let is_whole = |&(block, len, byte): &(Published, usize, u8)| {
        // SAFETY: the block is live.
        let bytes = unsafe { std::slice::from_raw_parts(block.entry as *const u8, len) };
        let at = |offset: usize| cache.block_at(block.entry + offset as u64).map(|found| found.id);
        *bytes == *vec![byte; len] && [at(0), at(len - 1)] == [Some(block.id); 2] && at(len) != Some(block.id)
    };
    let mut live = Vec::new();
    for _ in 0..3 {
        for step in 0..2000 {
            let (len, byte) =
                (random.usize(1..if step % 500 == 499 { 5 << 20 } else { 10_000 }), random.u8(..));
            live.push((plain(&cache, &vec![byte; len]), len, byte));
        }
        random.shuffle(&mut live);
        in_child(|| {
            live[200..].iter().all(|(block, ..)| cache.free_block(block.id).is_ok())
                && live[..200].iter().all(is_whole)
        });
        assert!(live.iter().all(is_whole));
        for (block, ..) in live.drain(5..) {
            cache.free_block(block.id).unwrap();
            assert_eq!(cache.block_at(block.entry), None);
        }
    }
    live.iter().for_each(|(block, ..)| cache.free_block(block.id).unwrap());
    assert_empty(&cache);
}
