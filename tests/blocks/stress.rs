//! Threads run code that others invalidate, reclaim and fork.

use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::time::{Duration, Instant};

use jitcore::blocks::{CacheOptions, Code, CodeCache, Epoch, Kind, StubId, StubOptions, Target};

use crate::assembler::{Assembler, OUTLINED, host, run};
use crate::{StopOnDrop, in_child, totals};

const KIND: Kind = Kind(1);
const CONSTANTS: usize = 4;

/// Each constant's value, and the latest value whose invalidation has returned.
static VALUES: [AtomicU64; CONSTANTS] = [const { AtomicU64::new(0) }; CONSTANTS];
static SETTLED: [AtomicU64; CONSTANTS] = [const { AtomicU64::new(0) }; CONSTANTS];
/// Each constant's latest lazy branch.
static LAZY: [AtomicU64; CONSTANTS] = [const { AtomicU64::new(0) }; CONSTANTS];

extern "C-unwind" fn interpret(constant: u64) -> u64 {
    VALUES[constant as usize - 1].load(SeqCst)
}

/// Compiles three blocks. The first falls through a stub to the second, which branches to the third. That one has the
/// constant's value built in.
fn compile(cache: &CodeCache, stub: StubId, constant: u64) -> jitcore::Result<()> {
    let drafts = [(); 3].map(|()| cache.draft());
    drafts.iter().try_for_each(|draft| draft.assume(KIND, constant))?;
    let value = interpret(constant);
    let start = || Assembler::default().nops(value as usize % 23).resume_at(OUTLINED);
    let finish = |bytes: Assembler<'static>| bytes.outlined().enter().call(host(interpret)).leave().ret();
    let third = drafts[0].publish(&finish(start().give(value as u32)).code())?;
    let lazy = cache.new_stub(&StubOptions { threshold: u32::MAX, ..StubOptions::new(host(interpret)) })?.id;
    let joined = (|| {
        let first = drafts[1].publish(&finish(start().jump(Target::Stub(lazy))).code())?;
        let bytes = finish(start().jump_if(Target::Block(third.id)).jump(Target::Block(third.id)));
        let second = drafts[2].publish(&Code { exit: Some(Target::Stub(lazy)), ..bytes.code() })?;
        cache.retarget_stub(lazy, Some(Target::Block(second.id)))?;
        cache.retarget_stub(stub, Some(Target::Block(first.id)))
    })();
    let older = LAZY[constant as usize - 1].swap(lazy.0, SeqCst);
    (older != 0).then(|| cache.free_stub(StubId(older))).transpose()?;
    joined
}

fn redefine(cache: &CodeCache, index: usize) {
    let value = VALUES[index].fetch_add(1, SeqCst) + 1;
    if value.is_multiple_of(16) {
        cache.invalidate_kind(KIND)
    } else {
        cache.invalidate_key(KIND, index as u64 + 1)
    }
    .unwrap();
    SETTLED[index].fetch_max(value, SeqCst);
}

/// Whether the code gives a value that was current during the call.
fn is_current(entry: u64, index: usize) -> bool {
    let oldest = SETTLED[index].load(SeqCst);
    let value = run(entry, index as u64 + 1);
    (oldest..=VALUES[index].load(SeqCst)).contains(&value)
}

#[test]
fn code_never_gives_a_stale_value() {
    // Losing a race with an invalidation, or meeting the limit, leaves the stub counting again.
    let options = CacheOptions::default().code_limit(64 << 10).compile(|cache, call| {
        compile(cache, call.stub, call.value).or_else(|_| cache.retarget_stub(call.stub, None)).unwrap();
    });
    let cache = &CodeCache::with_options(options).unwrap();
    assert_eq!(cache.define_kind("constant", false).unwrap(), KIND);
    let entries: [u64; CONSTANTS] = std::array::from_fn(|index| {
        let stub =
            cache.new_stub(&StubOptions { value: index as u64 + 1, ..StubOptions::new(host(interpret)) });
        cache
            .publish(&Assembler::default().nops(index).jump(Target::Stub(stub.unwrap().id)).code())
            .unwrap()
            .entry
    });
    let (stop, epoch, passed) =
        (&AtomicBool::new(false), &AtomicU64::new(0), [const { AtomicU64::new(0) }; 3]);
    let mut forks = 0;
    std::thread::scope(|scope| {
        for passed in &passed {
            scope.spawn(move || {
                while !stop.load(SeqCst) {
                    (0..400)
                        .for_each(|call| assert!(is_current(entries[call % CONSTANTS], call % CONSTANTS)));
                    passed.store(epoch.load(SeqCst), SeqCst);
                }
            });
        }
        scope.spawn(|| {
            while !stop.load(SeqCst) {
                redefine(cache, fastrand::usize(..CONSTANTS));
                std::thread::sleep(Duration::from_micros(20));
            }
        });
        scope.spawn(|| {
            while !stop.load(SeqCst) {
                epoch.store(cache.epoch().0, SeqCst);
                std::thread::sleep(Duration::from_micros(200));
                cache.reclaim(passed.iter().map(|passed| Epoch(passed.load(SeqCst))).min(), &[]);
            }
        });
        let (_stop, start) = (StopOnDrop(stop), Instant::now());
        while start.elapsed().as_secs() < 2 || forks < 5 || totals(cache).freed_blocks < 500 {
            assert!(start.elapsed().as_secs() < 120, "no progress: {:?}", totals(cache));
            in_child(|| {
                (0..3 * CONSTANTS).map(|round| round % CONSTANTS).all(|index| {
                    // A value that the parent never has, in case the child's code reaches it.
                    VALUES[index].fetch_add(1 << 24, SeqCst);
                    redefine(cache, index);
                    cache.reclaim(None, &[]);
                    (0..4).all(|_| is_current(entries[index], index))
                })
            });
            forks += 1;
            std::thread::sleep(Duration::from_millis(20));
        }
    });
    cache.invalidate_all().unwrap();
    cache.reclaim(None, &[]);
    let all = totals(cache);
    assert_eq!((all.live_blocks, all.dead_blocks, all.assumptions), (CONSTANTS as u64, 0, 0));
}
