//! Everything at once, from several threads: links, lookups, disposal, thread-locals, exceptions, stack walks,
//! address lookups, invalidation and fork. `scripts/suites/sanitize` runs it under ThreadSanitizer.
//!
//! `JITCORE_STRESS_SEED` and `JITCORE_STRESS_SECONDS` vary it.
#![allow(unsafe_code)]

#[allow(dead_code, reason = "the blocks' tests use the rest")]
#[path = "blocks/assembler.rs"]
mod assembler;
mod support;

use std::cell::RefCell;
use std::ops::ControlFlow;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicI64, AtomicU64};
use std::time::{Duration, Instant};

use fastrand::Rng;
use jitcore::blocks::{CodeCache, Kind};
use jitcore::roots::{Walk, locate};
use jitcore::{Engine, Library};
use support::{LinkTrusted, assert_refused, call, emulator, object};

const THREADS: usize = 4;
const NAMES: [&str; 6] = ["a", "b", "c", "d", "e", "f"];

/// `identity` is an import whose address tells one link from every other.
const GUEST: &str = r#"
    extern "C" { void alive(long change); void walk(); extern char identity[]; }
    struct Counted { long calls = 0; Counted() { alive(1); } ~Counted() { alive(-1); } };
    static Counted global;
    static const char *volatile in_data = identity;
    #ifdef THREAD_LOCALS
    static thread_local Counted local;
    extern "C" long count() { return ++local.calls; }
    #endif
    struct Guard { volatile long &sum; ~Guard() { sum = sum + 1; } };
    extern "C" __attribute__((noinline)) void descend(long depth, long &sum) {
        Guard guard{sum};
        if (depth == 0) { walk(); throw (long)in_data; }
        descend(depth - 1, sum);
    }
    extern "C" long entry() {
        long sum = -4;
        try { descend(3, sum); } catch (long thrown) { return thrown + sum; }
        return 0;
    }"#;
const DEPENDENT: &str = "long entry(void); long outer(void) { return entry() + 1; }";

/// Objects that guests have constructed and not destroyed.
static ALIVE: AtomicI64 = AtomicI64::new(0);

thread_local! {
    /// The library of each linked frame that the last walk passed.
    static WALKED: RefCell<Vec<Vec<u8>>> = const { RefCell::new(Vec::new()) };
}

extern "C" fn alive(change: i64) {
    ALIVE.fetch_add(change, Relaxed);
}

extern "C" fn walk() {
    let mut libraries = Vec::new();
    // SAFETY: the stack is this thread's.
    let outcome = unsafe {
        Walk::new().frames(|frame| {
            let found = locate(frame.registers().pc - 1, |at| at.library.map(<[u8]>::to_vec));
            libraries.extend(found.flatten());
            Ok(ControlFlow::Continue(()))
        })
    };
    outcome.unwrap();
    WALKED.set(libraries);
}

/// Its atomics are relaxed, so that they hide no race from the sanitizer.
struct World {
    engine: Engine,
    guests: [Vec<u8>; 4],
    dependent: Vec<u8>,
    cache: CodeCache,
    kind: Kind,
    next_identity: AtomicU64,
    /// Where some library's `entry` is, or was.
    recent_address: AtomicU64,
    /// How often each action did its work.
    done: [AtomicU64; ACTIONS.len()],
}

type Action = fn(&World, &mut Rng, &mut Vec<Library>) -> Option<()>;
const ACTIONS: [Action; 8] = [link, link_dependent, look_up, dispose, throw, count, locate_any, invalidate];

impl World {
    fn link(&self, name: &str, guest: usize) -> jitcore::Result<Library> {
        (self.engine.library(name).object(&self.guests[guest]).file("libstdc++.so.6").process())
            .import("alive", alive as *const () as u64)
            .import("walk", walk as *const () as u64)
            .import("identity", self.next_identity.fetch_add(1, Relaxed))
            .link_trusted()
    }

    fn act(&self, random: &mut Rng, held: &mut Vec<Library>) {
        let action = random.usize(..ACTIONS.len());
        if ACTIONS[action](self, random, held).is_some() {
            self.done[action].fetch_add(1, Relaxed);
        }
        if held.len() > 2 {
            dispose(self, random, held);
        }
    }

    /// The child uses what it inherits, and links every kind of guest.
    fn fork(&self, random: &mut Rng, held: &mut Vec<Library>) {
        let in_child = std::panic::AssertUnwindSafe(|| {
            (0..20).for_each(|_| self.act(random, held));
            (0..self.guests.len())
                .for_each(|guest| check(&self.link(&format!("child {guest}"), guest).unwrap()));
        });
        let mut status = -1;
        // SAFETY: the child never returns into the test harness.
        unsafe {
            match libc::fork() {
                0 => {
                    libc::alarm(60);
                    libc::_exit(std::panic::catch_unwind(in_child).is_err().into())
                }
                child => assert_eq!(libc::waitpid(child, &raw mut status, 0), child),
            }
        }
        assert_eq!(status, 0, "the child failed");
    }
}

/// An exception and a walk each pass through the library's five frames.
fn check(library: &Library) {
    assert_eq!(Some(call(library, "entry") as u64), library.address("identity"));
    assert_eq!(WALKED.take(), [library.name(); 5]);
}

fn link(world: &World, random: &mut Rng, held: &mut Vec<Library>) -> Option<()> {
    match world.link(random.choice(NAMES)?, random.usize(..world.guests.len())) {
        Ok(library) => held.push(library),
        taken => {
            assert_refused(taken, &["in use"]);
            return None;
        }
    }
    world.recent_address.store(held.last()?.address("entry")?, Relaxed);
    Some(())
}

/// The dependent is then all that this thread holds of the library.
fn link_dependent(world: &World, _: &mut Rng, held: &mut Vec<Library>) -> Option<()> {
    let (library, name) = (held.pop()?, format!("dependent {}", world.next_identity.fetch_add(1, Relaxed)));
    let dependent = world
        .engine
        .library(&name)
        .object(&world.dependent)
        .dependency(library.name())
        .link_trusted()
        .unwrap();
    let identity = library.address("identity").unwrap();
    library.dispose().unwrap();
    assert_eq!(call(&dependent, "outer") as u64, identity + 1);
    Some(())
}

fn look_up(world: &World, random: &mut Rng, held: &mut Vec<Library>) -> Option<()> {
    let name = random.choice(NAMES)?;
    let (library, address) = world.engine.lookup(name, "entry").ok()?;
    assert_eq!(locate(address, |at| at.library == Some(name.as_bytes())), Some(true));
    held.push(library);
    Some(())
}

fn dispose(_: &World, random: &mut Rng, held: &mut Vec<Library>) -> Option<()> {
    let index = random.choice(0..held.len())?;
    held.swap_remove(index).dispose().unwrap();
    Some(())
}

fn throw(_: &World, random: &mut Rng, held: &mut Vec<Library>) -> Option<()> {
    random.choice(&*held).map(check)
}

/// No other thread counts in between.
fn count(_: &World, random: &mut Rng, held: &mut Vec<Library>) -> Option<()> {
    let library = random.choice(&*held).filter(|library| library.address("count").is_some())?;
    let first = call(library, "count");
    assert_eq!(call(library, "count"), first + 1);
    Some(())
}

/// The library may be going, or another may have its place.
fn locate_any(world: &World, _: &mut Rng, _: &mut Vec<Library>) -> Option<()> {
    let address = world.recent_address.load(Relaxed);
    locate(address, |at| {
        let name = str::from_utf8(at.library.unwrap()).unwrap();
        assert!(NAMES.contains(&name) || name.starts_with("dependent"), "{name}");
        assert!(at.function.is_none_or(|function| function.address <= address));
    })
}

/// Threads share a few keys, so another's invalidation may come first.
fn invalidate(world: &World, random: &mut Rng, _: &mut Vec<Library>) -> Option<()> {
    let (key, value, draft) = (random.u64(..3), random.u32(1..), world.cache.draft());
    draft.assume(world.kind, key).unwrap();
    let block = draft.publish(&assembler::returning(value, 0).code()).ok()?;
    assert!([value.into(), 0].contains(&assembler::run(block.entry, 0)));
    world.cache.invalidate_key(world.kind, key).unwrap();
    assert_eq!(assembler::run(block.entry, 0), 0);
    Some(())
}

fn setting(name: &str, default: u64) -> u64 {
    std::env::var(name).map_or(default, |value| value.parse().unwrap())
}

#[test]
fn everything_at_once() {
    let flags = ["-fPIC", "-fPIC -DTHREAD_LOCALS", "-fPIE -DTHREAD_LOCALS", "-fno-pic"];
    let cache = CodeCache::new().unwrap();
    let world = &World {
        engine: Engine::new().unwrap(),
        guests: flags.map(|flags| object("a.cpp", GUEST, &format!("-O1 {flags}"))),
        dependent: object("a.c", DEPENDENT, "-O1"),
        kind: cache.define_kind("key", false).unwrap(),
        cache,
        next_identity: AtomicU64::new(1),
        recent_address: AtomicU64::new(0),
        done: Default::default(),
    };
    let mut seeds = Rng::with_seed(setting("JITCORE_STRESS_SEED", 9));
    let end = Instant::now() + Duration::from_secs(setting("JITCORE_STRESS_SECONDS", 3));
    let mut rounds = 0;
    // Threads end with libraries alive, and their thread-local destructors release the last references.
    while rounds < 10 || Instant::now() < end {
        let threads: [_; THREADS] = std::array::from_fn(|_| seeds.fork());
        std::thread::scope(|scope| {
            let threads = threads.map(|mut random| {
                scope.spawn(move || {
                    let (mut held, fork_at) = (Vec::new(), random.usize(..600));
                    for step in 0..300 {
                        world.act(&mut random, &mut held);
                        // The emulator's own locks are not safe across a fork among threads.
                        if step == fork_at && emulator().is_none() {
                            world.fork(&mut random, &mut held);
                        }
                    }
                })
            });
            // Only an explicit join waits for thread-local destructors.
            threads.into_iter().for_each(|thread| thread.join().unwrap());
        });
        assert_eq!(ALIVE.load(Relaxed), 0, "round {rounds}");
        assert!(NAMES.iter().all(|name| world.engine.find(name).is_err()), "round {rounds}");
        world.cache.reclaim(None, &[]);
        let totals = world.cache.statistics(0).totals;
        assert_eq!((totals.live_blocks, totals.dead_blocks, totals.assumptions), (0, 0, 0));
        rounds += 1;
    }
    let done = world.done.each_ref().map(|count| count.load(Relaxed));
    println!("{rounds} rounds; actions done: {done:?}");
    assert!(done.iter().all(|&count| count >= 10), "{done:?}");
}
