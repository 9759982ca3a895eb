//! Finding blocks from a signal handler, as a sampling profiler does.

use std::sync::OnceLock;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicU64};

use jitcore::blocks::{BlockInfo, Code, CodeCache, Objects, StubOptions, Target};

use crate::assembler::{Assembler, host, returning};
use crate::in_child;

static CACHE: OnceLock<CodeCache> = OnceLock::new();
/// The entries of a block that stays, and of the one that was last published.
static STEADY: AtomicU64 = AtomicU64::new(0);
static LATEST: AtomicU64 = AtomicU64::new(0);
static SAMPLES: AtomicU64 = AtomicU64::new(0);
static IS_WRONG: AtomicBool = AtomicBool::new(false);

/// Blocks with an exit have their length as their version, bytecode and owner's value. Plain ones have 40 bytes.
fn is_whole(block: &BlockInfo) -> bool {
    let len = block.inline.end - block.inline.start;
    if block.outlined.is_empty() {
        return (len, block.version, block.owner, block.entry) == (40, 0, None, block.inline.start);
    }
    let has_owner = if block.owner.is_some() { block.owner_value == len } else { !block.valid };
    block.version == len && block.bytecode == (0..len as u32) && has_owner
}

extern "C" fn sample(_: libc::c_int) {
    let at = |address: &AtomicU64| CACHE.get().unwrap().block_at(address.load(SeqCst));
    let is_right = at(&STEADY).is_some_and(|block| block.valid && is_whole(&block))
        && at(&LATEST).is_none_or(|block| is_whole(&block));
    IS_WRONG.fetch_or(!is_right, SeqCst);
    SAMPLES.fetch_add(1, SeqCst);
}

fn publish(cache: &CodeCache, nops: usize) -> BlockInfo {
    let bytes = Assembler::default().nops(nops).give(1).outlined().give(2);
    let len = bytes.code().inline.len() as u64;
    let owner = Some(cache.new_owner(len, true));
    let block =
        cache.publish(&Code { owner, version: len, bytecode: 0..len as u32, ..bytes.code() }).unwrap();
    cache.block(block.id).unwrap()
}

fn churn(cache: &CodeCache, random: &mut fastrand::Rng, latest: &AtomicU64) {
    // These stay, so that the tables grow.
    publish(cache, 1);
    let block = publish(cache, random.usize(..8));
    latest.store(block.entry, Relaxed);
    cache.visit_objects(block.owner, Objects::OWNERS, |_| ()).unwrap();
    cache.free_owner(block.owner.unwrap()).unwrap();
    cache.reclaim(None, &[]);
    let plain = cache.publish(&Code { inline: &[0; 40], ..Code::default() }).unwrap();
    cache.free_block(plain.id).unwrap();
    cache.free_stub(cache.new_stub(&StubOptions::new(Target::Address(1))).unwrap().id).unwrap();
    cache.reclaim(None, &[]);
}

#[test]
fn another_thread_sees_whole_blocks() {
    let (cache, latest, rounds) = (CodeCache::new().unwrap(), AtomicU64::new(0), AtomicU64::new(0));
    std::thread::scope(|scope| {
        let reader = scope.spawn(|| {
            let mut seen = 0;
            while seen < 1000 || rounds.load(Relaxed) < 3000 {
                if let Some(block) = cache.block_at(latest.load(Relaxed)) {
                    assert!(is_whole(&block), "{block:?}");
                    seen += 1;
                }
            }
        });
        let mut random = fastrand::Rng::with_seed(6);
        while !reader.is_finished() {
            churn(&cache, &mut random, &latest);
            rounds.fetch_add(1, Relaxed);
        }
    });
}

#[test]
fn a_signal_handler_sees_whole_blocks_whatever_it_interrupts() {
    in_child(|| {
        let cache = CACHE.get_or_init(|| CodeCache::new().unwrap());
        STEADY.store(publish(cache, 3).entry, SeqCst);
        let every = libc::timeval { tv_sec: 0, tv_usec: 100 };
        let timer = libc::itimerval { it_interval: every, it_value: every };
        // SAFETY: the child has only this thread, and the handler is safe there.
        unsafe {
            libc::signal(libc::SIGALRM, sample as *const () as usize);
            libc::setitimer(libc::ITIMER_REAL, &timer, std::ptr::null_mut());
        }
        let mut random = fastrand::Rng::with_seed(5);
        while SAMPLES.load(SeqCst) < 5000 {
            churn(cache, &mut random, &LATEST);
        }
        !IS_WRONG.load(SeqCst)
    });
}

#[test]
fn a_blocks_veneers_belong_to_it_and_a_stub_is_no_block() {
    extern "C-unwind" fn far(value: u64) -> u64 {
        value
    }
    let cache = CodeCache::new().unwrap();
    let block = cache.publish(&Assembler::default().call(Target::Address(1 << 46 | 4)).code()).unwrap();
    let end = cache.block(block.id).unwrap().inline.end;
    let veneer = crate::assembler::branch_target(end);
    assert_eq!(
        [veneer + 15, veneer + 16].map(|at| cache.block_at(at).map(|found| found.id)),
        [Some(block.id), None]
    );
    assert_eq!(cache.block_at(cache.new_stub(&StubOptions::new(host(far))).unwrap().entry), None);
    let block = cache.publish(&returning(1, 2).code()).unwrap();
    assert_eq!(cache.block_at(cache.block(block.id).unwrap().outlined.start).unwrap().id, block.id);
}
