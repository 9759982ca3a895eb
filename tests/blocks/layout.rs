//! Where blocks go, and where their branches lead.

use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicU64};

use jitcore::blocks::{
    Code, CodeCache, Position, Published, RESUME_POINT, Roots, Safepoint, Stub, StubOptions, Target,
};

use crate::assembler::{Assembler, X86, branch_target, host, read, run};
use crate::support::assert_refused;
use crate::{StopOnDrop, assert_empty, totals};

extern "C-unwind" fn interpret(value: u64) -> u64 {
    value + 1000
}

fn stub(cache: &CodeCache) -> Stub {
    cache.new_stub(&StubOptions::new(host(interpret))).unwrap()
}

/// Publishes the block for a stub, as a lazy branch's callback does.
fn compile(cache: &CodeCache, stub: Stub, code: Code<'_>) -> Published {
    let block = cache.publish(&Code { exit: Some(Target::Stub(stub.id)), ..code }).unwrap();
    cache.retarget_stub(stub.id, Some(Target::Block(block.id))).unwrap();
    block
}

/// Each block adds one, and the last stub leads to the interpreter.
fn chain(cache: &CodeCache, paddings: impl Iterator<Item = usize>) -> (Vec<Stub>, Vec<Published>) {
    let mut stubs = vec![stub(cache)];
    let blocks = paddings.enumerate().map(|(index, padding)| {
        stubs.push(stub(cache));
        let bytes = Assembler::default().add_one().nops(padding).jump(Target::Stub(stubs[index + 1].id));
        compile(cache, stubs[index], bytes.code())
    });
    let blocks = blocks.collect();
    (stubs, blocks)
}

#[test]
fn a_jump_to_the_next_block_goes_and_comes_back() {
    let cache = CodeCache::new().unwrap();
    let (stubs, blocks) = chain(&cache, 13..51);
    let inline = |index: usize| cache.block(blocks[index].id).unwrap().inline;
    // On x86-64, any two bytes can end the no-op.
    let no_op = &RESUME_POINT[..if cfg!(target_arch = "x86_64") { 3 } else { 4 }];
    let falls_through =
        |index| read(inline(index).end - RESUME_POINT.len() as u64..inline(index).end).starts_with(no_op);
    for index in 0..blocks.len() - 1 {
        assert!(inline(index + 1).start - inline(index).end <= 1 && falls_through(index), "{index}");
    }
    assert_eq!(run(stubs[0].entry, 0), 1038);
    for index in (1..blocks.len()).rev() {
        // The stub, the block and the one before it each keep their own meaning.
        let (before, total) = (blocks[index - 1].entry, run(blocks[index].entry, 0));
        cache.retarget_stub(stubs[index].id, None).unwrap();
        assert_eq!([before, blocks[index].entry].map(|entry| run(entry, 0)), [1001, total]);
        cache.retarget_stub(stubs[index].id, Some(Target::Block(blocks[index].id))).unwrap();
        assert_eq!((run(before, 0), falls_through(index - 1)), (total + 1, true));
        assert_eq!(cache.block_at(blocks[index].entry).unwrap().id, blocks[index].id);
        cache.invalidate_block(blocks[index].id).unwrap();
        assert_eq!([before, blocks[index].entry].map(|entry| run(entry, 0)), [1001, 1000]);
        cache.reclaim(None, &[]);
        assert_eq!((run(before, 0), totals(&cache).dead_blocks), (1001, 0));
    }
}

#[test]
fn a_block_outlives_the_one_that_fell_into_it() {
    let cache = CodeCache::new().unwrap();
    let (stubs, blocks) = chain(&cache, [20; 3].into_iter());
    cache.invalidate_block(blocks[0].id).unwrap();
    cache.reclaim(None, &[]);
    assert_eq!(
        [stubs[0].entry, stubs[1].entry, blocks[1].entry].map(|entry| run(entry, 0)),
        [1000, 1002, 1002]
    );
    cache.invalidate_all().unwrap();
    stubs.iter().for_each(|stub| cache.free_stub(stub.id).unwrap());
    cache.reclaim(None, &[]);
    assert_empty(&cache);
}

#[test]
fn a_branch_at_any_offset_goes_straight_to_its_block() {
    let cache = CodeCache::new().unwrap();
    let target =
        cache.publish(&Code { exit: Some(host(interpret)), ..Assembler::default().give(7).code() }).unwrap();
    let start = cache.block(target.id).unwrap().inline.start;
    for padding in 0..64 {
        let stub = stub(&cache);
        let bytes = Assembler::default().nops(padding).jump(Target::Stub(stub.id));
        let block = cache.block(cache.publish(&bytes.code()).unwrap().id).unwrap();
        assert_eq!(branch_target(block.inline.end), stub.entry);
        cache.retarget_stub(stub.id, Some(Target::Block(target.id))).unwrap();
        assert_eq!((branch_target(block.inline.end), run(block.entry, 0)), (start, 7));
    }
}

#[test]
fn a_table_entry_skips_its_stub_and_an_absolute_reference_does_not() {
    let cache = CodeCache::new().unwrap();
    let stub = stub(&cache);
    let table =
        cache.publish(&Assembler::default().jump_through_table(Target::Stub(stub.id)).code()).unwrap();
    let address = cache.publish(&Assembler::default().give_address(Target::Stub(stub.id)).code()).unwrap();
    let end = cache.block(table.id).unwrap().inline.end;
    let seen = || (read(end - 8..end), run(table.entry, 1), run(address.entry, 0));
    let block = compile(&cache, stub, Assembler::default().give(7).code());
    assert_eq!(seen(), (cache.block(block.id).unwrap().inline.start.to_le_bytes().into(), 7, stub.entry));
    cache.invalidate_block(block.id).unwrap();
    cache.reclaim(None, &[]);
    assert_eq!(seen(), (stub.entry.to_le_bytes().into(), 1001, stub.entry));
}

#[test]
fn parts_are_aligned_as_asked_and_wherever_they_may_hold_constants() {
    let (cache, far) = (CodeCache::new().unwrap(), Target::Address(1 << 46));
    let following = |code: Code<'_>| {
        let (stubs, _) = chain(&cache, [17].into_iter());
        let block = compile(&cache, stubs[1], code);
        assert_eq!(run(stubs[0].entry, 0), run(block.entry, 1));
        cache.block(block.id).unwrap()
    };
    let bytes = Assembler::default().give(1).call(far).outlined().give(2);
    for alignment in (0..=12).map(|bits| 1 << bits) {
        let code = Code { alignments: [alignment; 2], data: &[1], data_alignment: alignment, ..bytes.code() };
        let block = following(code);
        let starts = [block.inline.start, block.outlined.start, cache.block_data(block.id).unwrap().start];
        assert_eq!(starts.map(|start| start % alignment as u64), [0; 3]);
    }
    // `movups 9(%rip), %xmm0` and `ldr q0, 16`.
    let reading = Assembler::default().emit(&[0x0f, 0x10, 5, 9, 0, 0, 0], &[0x9c00_0080]).give(1).nops(32);
    let pointing = Assembler::default().give(1).give_address(Target::Own(Position::inline(0)));
    let next = Target::Stub(stub(&cache).id);
    for bytes in [bytes, reading.jump(next), pointing.jump(next)] {
        assert_eq!(following(bytes.code()).inline.start % 16, 0);
    }
    let bytes = Assembler::default().give(1);
    assert_refused(cache.publish(&Code { alignments: [24, 0], ..bytes.code() }), &["power of two"]);
    assert_refused(cache.publish(&Code { data_alignment: 8192, ..bytes.code() }), &["alignment"]);
}

#[test]
fn blocks_names_and_safepoints_take_little_memory() {
    const BLOCKS: u64 = 4000;
    let cost = |name: Option<&[u8]>, safepoints: &[Safepoint<'_>]| {
        let cache = CodeCache::new().unwrap();
        let mut own = stub(&cache);
        for _ in 0..BLOCKS {
            let [cold, next] = [(); 2].map(|()| stub(&cache));
            let bytes = Assembler::default().nops(if X86 { 25 } else { 7 });
            let bytes = bytes.jump_if(Target::Stub(cold.id)).jump(Target::Stub(next.id));
            compile(&cache, own, Code { name, safepoints, keeps_frame_pointer: true, ..bytes.code() });
            own = next;
        }
        [totals(&cache).inline_bytes, totals(&cache).metadata_bytes].map(|bytes| bytes / BLOCKS)
    };
    let [code, metadata] = cost(None, &[]);
    assert!(code <= 48 && metadata <= 256, "{code} {metadata}");
    assert!(cost(Some(b"Integer#times"), &[])[1] <= metadata + 13 + 16);
    let safepoint = Safepoint { at: Position::inline(4), roots: Roots { registers: 0, slots: &[-8] } };
    assert!(cost(None, &[safepoint])[1] <= metadata + 32);
}

#[test]
fn threads_run_through_jumps_of_every_alignment_while_they_change() {
    let cache = CodeCache::new().unwrap();
    let (stubs, blocks) = chain(&cache, 12..44);
    let sources =
        (0..32).map(|padding| Assembler::default().nops(padding).jump_if(Target::Stub(stubs[31].id)));
    let sources: Vec<_> = sources.map(|bytes| cache.publish(&bytes.code()).unwrap().entry).collect();
    let (stop, runs) = (AtomicBool::new(false), AtomicU64::new(0));
    std::thread::scope(|scope| {
        let runner = || {
            while !stop.load(SeqCst) {
                assert!((1001..=1032).contains(&run(blocks[0].entry, 0)));
                assert!(sources.iter().all(|&source| matches!(run(source, 1), 1001 | 1002)));
                runs.fetch_add(1, Relaxed);
            }
        };
        let (runners, _stop) = ([scope.spawn(runner), scope.spawn(runner)], StopOnDrop(&stop));
        let mut rounds = 0;
        while (rounds < 100 || runs.load(Relaxed) < 1000)
            && !runners.iter().any(|runner| runner.is_finished())
        {
            for index in 1..blocks.len() {
                cache.retarget_stub(stubs[index].id, None).unwrap();
                assert_eq!(run(blocks[0].entry, 0), 1000 + index as u64);
                cache.retarget_stub(stubs[index].id, Some(Target::Block(blocks[index].id))).unwrap();
            }
            rounds += 1;
        }
    });
}
