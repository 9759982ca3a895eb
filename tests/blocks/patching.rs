//! Patchable fields, and writable data.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;

use jitcore::blocks::{Code, CodeCache, Objects, Patchable, Position, Target};
use jitcore::{Engine, ErrorKind};

use crate::assembler::{Assembler, OUTLINED, X86, host, read, returning, run};
use crate::support::{LinkTrusted, assert_refused, c_object};
use crate::{StopOnDrop, assert_empty, in_child};

extern "C-unwind" fn double(value: u64) -> u64 {
    2 * value
}

#[test]
fn running_threads_see_a_constant_whole() {
    let cache = CodeCache::new().unwrap();
    let blocks: Vec<_> = (0..16)
        .filter_map(|padding| {
            let bytes = Assembler::default().nops(padding).give_word(0).patchable(8).ret();
            let (at, outcome) = (bytes.code().patchable[0].at, cache.publish(&bytes.code()));
            assert_eq!(outcome.is_ok(), if X86 { at.0 % 16 <= 8 } else { at.0 % 8 == 0 });
            Some((outcome.ok()?, at))
        })
        .collect();
    let stop = AtomicBool::new(false);
    std::thread::scope(|scope| {
        scope.spawn(|| {
            while !stop.load(SeqCst) {
                assert!(blocks.iter().all(|(block, _)| matches!(run(block.entry, 0), 0 | u64::MAX)));
            }
        });
        let _stop = StopOnDrop(&stop);
        for value in [u64::MAX, 0].repeat(300) {
            for &(block, at) in &blocks {
                cache.patch(block.id, at, value).unwrap();
                assert_eq!(run(block.entry, 0), value);
            }
        }
    });
}

#[test]
fn a_patched_object_is_visited_and_a_child_patches_apart() {
    let cache = CodeCache::new().unwrap();
    let bytes = Assembler::default().give_object(5);
    let at = bytes.code().objects[0];
    let block = cache.publish(&Code { patchable: &[Patchable { at, size: 8 }], ..bytes.code() }).unwrap();
    cache.patch(block.id, at, 6).unwrap();
    cache.visit_objects(None, Objects::EMBEDDED, |objects| objects[0] += 10).unwrap();
    in_child(|| cache.patch(block.id, at, 7).is_ok() && run(block.entry, 0) == 7);
    assert_eq!(run(block.entry, 0), 16);
}

#[test]
fn a_call_is_retargeted_to_anything_and_follows_its_block() {
    let (cache, engine) = (CodeCache::new().unwrap(), Engine::new().unwrap());
    let object = c_object("long f(long x) { return x + 1; }");
    let library = engine.library("callee").object(&object).link_trusted().unwrap();
    let callee = cache.publish(&returning(1, 2).code()).unwrap();
    let bytes = Assembler::default().enter().call(OUTLINED).patchable(4).leave().ret().outlined().give(3);
    let (block, at) = (cache.publish(&bytes.code()).unwrap(), bytes.code().patchable[0].at);
    let targets = [host(double), OUTLINED, Target::Symbol(&library, b"f"), Target::Block(callee.id)];
    let results =
        targets.map(|target| cache.retarget(block.id, at, target).map(|()| run(block.entry, 20)).unwrap());
    assert_eq!(results, [40, 3, 21, 1]);
    drop(library);
    cache.invalidate_block(callee.id).unwrap();
    assert_eq!((cache.reclaim(None, &[]), run(block.entry, 0)), (0, 2));
    let refusal = cache.retarget(block.id, at, Target::Block(callee.id)).unwrap_err();
    assert!(matches!(refusal.kind(), ErrorKind::Invalidated(_)));
    cache.retarget(block.id, at, host(double)).unwrap();
    assert!(cache.reclaim(None, &[]) > 0 && engine.lookup("callee", "f").is_ok());
    cache.free_block(block.id).unwrap();
    assert!(engine.lookup("callee", "f").is_err());
    assert_empty(&cache);
}

#[test]
fn bad_patches_are_refused() {
    let cache = CodeCache::new().unwrap();
    let bytes = Assembler::default().bytes(&[0; 16]).jump(OUTLINED).patchable(4).outlined().give(1);
    let (start, jump) = (Position::inline(0), bytes.code().patchable[0]);
    let publish = |patchable: &[Patchable]| cache.publish(&Code { patchable, ..bytes.code() });
    let field = |size| Patchable { at: start, size };
    assert_refused(publish(&[field(3)]), &["not 1, 2, 4 or 8"]);
    assert_refused(publish(&[field(4), field(4)]), &["twice"]);
    assert_refused(publish(&[field(4), Patchable { at: Position::inline(2), size: 2 }]), &["overlaps"]);
    assert_refused(publish(&[Patchable { size: 8, ..jump }]), &["reference of 4 bytes"]);
    assert_refused(publish(&[Patchable { at: Position::inline(64), size: 4 }]), &["does not fit"]);
    let block = publish(&[jump, field(2)]).unwrap().id;
    assert_refused(cache.patch(block, Position::inline(4), 0), &["not listed"]);
    assert_refused(cache.patch(block, start, 1 << 16), &["cannot hold"]);
    assert_refused(cache.patch(block, jump.at, 0), &["retarget it"]);
    assert_refused(cache.retarget(block, start, OUTLINED), &["patch it"]);
    assert_refused(cache.retarget(block, jump.at, Target::Address(8)), &["cannot reach"]);
    assert_refused(
        cache.retarget(block, jump.at, Target::Own(Position::outlined(64))),
        &["outside the block"],
    );
    cache.patch(block, start, -2i64 as u64).unwrap();
    let inline = cache.block(block).unwrap().inline.start;
    assert_eq!(read(inline..inline + 3), [0xfe, 0xff, 0]);
}

#[test]
fn code_writes_to_the_data_beside_its_block() {
    let cache = CodeCache::new().unwrap();
    let bytes = Assembler::default().increment_at(Target::Data(8)).give(0);
    assert_refused(cache.publish(&bytes.code()), &["0 bytes of data"]);
    assert_refused(
        cache.publish(&Code { data: &[0], ..Assembler::default().jump(Target::Data(0)).code() }),
        &["data"],
    );
    let block = cache.publish(&Code { data: &[1; 17], ..bytes.code() }).unwrap();
    (0..3).for_each(|_| _ = run(block.entry, 0));
    in_child(|| run(block.entry, 0) == 0);
    let data = cache.block_data(block.id).unwrap();
    assert_eq!(read(data.clone()), [&[1; 8][..], &[4], &[1; 8]].concat());
    cache.free_block(block.id).unwrap();
    assert_eq!(
        cache.block_data(cache.publish(&Code { data: &[0; 16], ..bytes.code() }).unwrap().id).unwrap().start,
        data.start
    );
}
