//! Counting stubs, lazy branches and redefinition.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Barrier};

use jitcore::Engine;
use jitcore::blocks::{CacheOptions, CodeCache, StubOptions, Target};

use crate::assembler::{Assembler, host, returning, run};
use crate::support::{LinkTrusted, assert_refused, c_object};
use crate::{assert_empty, in_child, totals};

extern "C-unwind" fn interpret(value: u64) -> u64 {
    value + 1000
}

#[test]
fn a_lazy_branch_compiles_at_the_threshold_and_again_after_invalidation() {
    let options = CacheOptions::default().compile(|cache, call| {
        let block = cache.publish(&returning(call.value as u32, 0).code()).unwrap();
        cache.retarget_stub(call.stub, Some(Target::Block(block.id))).unwrap();
    });
    let cache = CodeCache::with_options(options).unwrap();
    let stub = cache.new_stub(&StubOptions { value: 7, ..StubOptions::new(host(interpret)) }).unwrap();
    let source = cache.publish(&Assembler::default().jump_if(Target::Stub(stub.id)).give(0).code()).unwrap();
    for _ in 0..3 {
        assert_eq!(
            [source.entry, source.entry, stub.entry, source.entry].map(|entry| run(entry, 1)),
            [1001, 7, 7, 7]
        );
        assert_eq!((cache.stub_calls(stub.id).unwrap(), cache.invalidate_all().unwrap()), (2, 1));
        assert_eq!((cache.reclaim(None, &[]) > 0, totals(&cache).dead_blocks), (true, 0));
    }
    assert_eq!(cache.stub_entry(stub.id).unwrap(), stub.entry);
    assert_refused(cache.retarget_stub(stub.id, Some(Target::Stub(stub.id))), &["itself"]);
    cache.free_stub(stub.id).unwrap();
    assert_refused(cache.stub_calls(stub.id), &["no longer exists"]);
    assert_eq!(cache.reclaim(None, &[]), 0);
    assert_eq!([1, 2, 3].map(|argument| run(source.entry, argument)), [1001, 1002, 1003]);
    cache.free_block(source.id).unwrap();
    cache.reclaim(None, &[]);
    assert_empty(&cache);
}

#[test]
fn a_stub_is_refused_exactly_the_targets_that_lead_back_to_it() {
    let (cache, mut random) = (CodeCache::new().unwrap(), fastrand::Rng::with_seed(4));
    let stubs = [(); 30].map(|()| cache.new_stub(&StubOptions::new(host(interpret))).unwrap().id);
    let mut targets = [None; 30];
    for _ in 0..5000 {
        let (stub, target) = (random.usize(..30), random.usize(..30));
        let is_cycle = std::iter::successors(Some(target), |&at| targets[at]).any(|at| at == stub);
        assert_eq!(cache.retarget_stub(stubs[stub], Some(Target::Stub(stubs[target]))).is_err(), is_cycle);
        if !is_cycle {
            targets[stub] = Some(target);
        }
    }
}

#[test]
fn one_of_many_threads_asks_and_every_call_is_counted() {
    let asked = Arc::new(AtomicU64::new(0));
    let log = asked.clone();
    let cache =
        CodeCache::with_options(CacheOptions::default().compile(move |_, _| _ = log.fetch_add(1, Relaxed)))
            .unwrap();
    let stub =
        cache.new_stub(&StubOptions { threshold: 100_000, ..StubOptions::new(host(interpret)) }).unwrap();
    std::thread::scope(|scope| {
        for _ in 0..4 {
            scope.spawn(|| (0..50_000).for_each(|number| assert_eq!(run(stub.entry, number), number + 1000)));
        }
    });
    assert_eq!((asked.load(Relaxed), cache.stub_calls(stub.id).unwrap()), (1, 200_000));
}

#[test]
fn a_child_asks_again_for_a_stub_that_a_lost_thread_was_compiling() {
    let shared = Arc::new((AtomicU64::new(0), Barrier::new(2)));
    let ((asked, gate), copy) = (&*shared, shared.clone());
    let options = CacheOptions::default().compile(move |_, _| {
        if copy.0.fetch_add(1, Relaxed) == 0 {
            copy.1.wait();
            copy.1.wait();
        }
    });
    let cache = CodeCache::with_options(options).unwrap();
    let stub = cache.new_stub(&StubOptions { threshold: 1, ..StubOptions::new(host(interpret)) }).unwrap();
    let call_twice = || ([1, 2].map(|argument| run(stub.entry, argument)), asked.load(Relaxed));
    let (meanwhile, child) = std::thread::scope(|scope| {
        scope.spawn(|| run(stub.entry, 0));
        gate.wait();
        let check = || {
            let has_asked_once = call_twice() == ([1001, 1002], 2);
            cache.free_stub(stub.id).unwrap();
            has_asked_once && cache.reclaim(None, &[]) == 16
        };
        let outcomes = (call_twice(), catch_unwind(AssertUnwindSafe(|| in_child(check))));
        gate.wait();
        outcomes
    });
    assert!(child.is_ok());
    assert_eq!([meanwhile, call_twice()], [([1001, 1002], 1); 2]);
    assert_eq!(cache.stub_calls(stub.id).unwrap(), 5);
}

#[test]
fn the_callback_may_change_registers_free_the_stub_and_panic() {
    let options = CacheOptions::default().compile(|cache, call| {
        call.registers[if cfg!(target_arch = "x86_64") { 7 } else { 0 }] += 10;
        cache.free_stub(call.stub).unwrap();
        cache.reclaim(None, &[]);
        std::panic::resume_unwind(Box::new(()));
    });
    let cache = CodeCache::with_options(options).unwrap();
    let stub = cache.new_stub(&StubOptions { threshold: 1, ..StubOptions::new(host(interpret)) }).unwrap();
    assert_eq!(run(stub.entry, 1), 1011);
    assert_eq!(cache.reclaim(None, &[]), 16);
}

#[test]
fn the_fallback_is_given_the_stubs_value() {
    let cache = CodeCache::new().unwrap();
    let fallback =
        cache.publish(&Assembler::default().emit(&[0x49, 0x8b, 0x03], &[0xf940_0200]).ret().code()).unwrap();
    let stub =
        cache.new_stub(&StubOptions { value: 42, ..StubOptions::new(Target::Block(fallback.id)) }).unwrap();
    assert_eq!([(); 3].map(|()| run(stub.entry, 0)), [42; 3]);
}

#[test]
fn a_linked_function_is_redefined_under_its_callers() {
    let (cache, engine) = (CodeCache::new().unwrap(), Engine::new().unwrap());
    let stub = cache.new_stub(&StubOptions::new(host(interpret))).unwrap();
    let object = c_object("long f(long); long g(long x) { return 2 * f(x); }");
    let caller = engine.library("caller").object(&object).import("f", stub.entry).link_trusted().unwrap();
    let mut addresses = Vec::new();
    for version in 1..=2 {
        let object = c_object(&format!("long f(long x) {{ return x + {version}; }}"));
        let library = engine.library(&format!("f{version}")).object(&object).link_trusted().unwrap();
        cache.retarget_stub(stub.id, Some(Target::Symbol(&library, b"f"))).unwrap();
        addresses.extend(library.address("f"));
        drop(library);
        assert_eq!(run(caller.address("g").unwrap(), 10), 2 * (10 + version));
    }
    let loaded = || ["f1", "f2"].map(|name| engine.lookup(name, "f").is_ok());
    cache.reclaim(None, &addresses[..1]);
    assert_eq!(loaded(), [true, true]);
    cache.reclaim(None, &[]);
    assert_eq!(loaded(), [false, true]);
    drop(cache);
    assert_eq!(loaded(), [false, false]);
}
