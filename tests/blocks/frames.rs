//! Exceptions and walks through blocks that keep the frame pointer, and through stubs.

use std::cell::{Cell, RefCell};

use jitcore::blocks::{
    CacheOptions, Code, CodeCache, Entered, Position, Roots, Safepoint, StubOptions, Target,
};
use jitcore::roots::Walk;
use jitcore::stackmap::Format;

use crate::assembler::{Assembler, X86, host, run};
use crate::support::assert_refused;

/// It needs more than 32 bits.
const STEP: u64 = 1 << 40;
const ARGUMENT: u32 = if X86 { 1 << 7 } else { 1 };
const SPILLED: Roots<'static> = Roots { registers: 0, slots: &[-16, -16] };

thread_local! {
    static WALK: Cell<Walk> = Cell::default();
    static OUTCOME: RefCell<Option<jitcore::Result<()>>> = const { RefCell::new(None) };
}

/// Moves every root by a step.
extern "C-unwind" fn collect(value: u64) -> u64 {
    // SAFETY: it is the thread's own stack, whose roots are words.
    OUTCOME.set(Some(unsafe { WALK.get().update_roots(|slot| *(slot.address as *mut u64) += STEP) }));
    value
}

fn framed<'a>(bytes: &'a Assembler<'_>) -> Code<'a> {
    Code { keeps_frame_pointer: true, ..bytes.code() }
}

/// Spills its argument, calls `callee`, and returns the sum of the result and the spilled value.
fn caller(cache: &CodeCache, callee: Target<'_>, safepoint_shift: usize) -> u64 {
    let bytes = Assembler::default().call(callee);
    let safepoints = [Safepoint { at: Position::inline(bytes.offset() + safepoint_shift), roots: SPILLED }];
    let body = cache
        .publish(&Code { safepoints: &safepoints, ..framed(&bytes.add_spilled().leave().ret()) })
        .unwrap();
    cache.publish(&framed(&Assembler::default().enter().spill().jump(Target::Block(body.id)))).unwrap().entry
}

#[test]
fn an_exception_passes_blocks_that_have_no_prologue() {
    extern "C-unwind" fn throw(value: u64) -> u64 {
        std::panic::resume_unwind(Box::new(value))
    }
    let cache = CodeCache::new().unwrap();
    // The large blocks make the cache map and unmap more memory.
    for round in 0..4 {
        let large =
            [(); 2].map(|()| cache.publish(&framed(&Assembler::default().bytes(&vec![0; 3 << 20]))).unwrap());
        let cold = Assembler::default().enter().jump(crate::assembler::OUTLINED).outlined().call(host(throw));
        let inner = cache.publish(&framed(&cold)).unwrap();
        let entry = caller(&cache, Target::Block(inner.id), 0);
        assert_eq!(std::panic::catch_unwind(|| run(entry, round)).unwrap_err().downcast_ref(), Some(&round));
        large.iter().for_each(|block| cache.free_block(block.id).unwrap());
    }
}

#[test]
fn a_walk_moves_the_roots_that_a_block_lists() {
    let cache = CodeCache::new().unwrap();
    assert_eq!(run(caller(&cache, host(collect), 0), 5), 10 + STEP);
    OUTCOME.take().unwrap().unwrap();
    assert_eq!(run(caller(&cache, host(collect), 4), 5), 10);
    assert_refused(OUTCOME.take().unwrap(), &["this call is not one"]);

    let bytes = Assembler::default().nops(8);
    let at = |offset, roots| Safepoint { at: Position::inline(offset), roots };
    let refused = |safepoints: &[_], cause| {
        assert_refused(cache.publish(&Code { safepoints, ..framed(&bytes) }), &[cause])
    };
    refused(&[at(4, SPILLED), at(4, SPILLED)], "twice");
    refused(&[at(400, SPILLED)], "does not fit");
    refused(&[at(4, Roots { registers: 0, slots: &[4] })], "multiple of 8");
    refused(&[at(4, Roots { registers: ARGUMENT, slots: &[] })], "cannot hold one");
    assert_refused(
        cache.publish(&Code { safepoints: &[at(4, SPILLED)], ..bytes.code() }),
        &["frame pointer"],
    );
}

#[test]
fn the_collector_runs_while_a_stub_compiles() {
    let cache = CodeCache::with_options(CacheOptions::default().compile(|_, _| _ = collect(0))).unwrap();
    let options = |bytes: Assembler<'_>| StubOptions {
        threshold: 1,
        ..StubOptions::new(Target::Block(cache.publish(&bytes.code()).unwrap().id))
    };
    let identity = || Assembler::default().give_argument();
    let called = cache.new_stub_with_roots(
        &options(identity().ret()),
        Entered::Called,
        Roots { registers: ARGUMENT, slots: &[] },
    );
    assert_eq!(run(caller(&cache, Target::Stub(called.unwrap().id), 0), 5), 2 * (5 + STEP));
    OUTCOME.take().unwrap().unwrap();

    let rest = options(identity().add_spilled().leave().ret());
    let lazy =
        cache.new_stub_with_roots(&rest, Entered::InFrame, Roots { registers: ARGUMENT, ..SPILLED }).unwrap();
    let callee =
        cache.publish(&framed(&Assembler::default().enter().spill().jump(Target::Stub(lazy.id)))).unwrap();
    assert_eq!(run(caller(&cache, Target::Block(callee.id), 0), 5), 3 * (5 + STEP));
    OUTCOME.take().unwrap().unwrap();

    assert_eq!(run(cache.new_stub(&options(identity().ret())).unwrap().entry, 5), 5);
    assert_refused(OUTCOME.take().unwrap(), &["say how the stub is entered"]);
    assert_refused(cache.new_stub_with_roots(&rest, Entered::Called, SPILLED), &["no frame"]);
}

#[test]
fn a_walk_ends_at_any_address_in_a_frame_that_has_no_unwind_rules() {
    thread_local!(static OFFSET: Cell<u64> = const { Cell::new(0) });
    extern "C-unwind" fn collect_in_frame(stack_pointer: u64) -> u64 {
        WALK.set(Walk::new().ending_at(stack_pointer + OFFSET.get()));
        collect(0)
    }
    let cache = CodeCache::new().unwrap();
    // `mov %rsp, %rdi` and `mov x0, sp`.
    let bytes = Assembler::default()
        .enter()
        .spill()
        .emit(&[0x48, 0x89, 0xe7], &[0x9100_03e0])
        .call(host(collect_in_frame));
    let map = [1, bytes.offset() as u32, 0, 16, 1, 1].map(u32::to_le_bytes);
    let bytes = bytes.add_spilled().leave().ret();
    let block = cache
        .publish(&Code { stack_maps: [Some((Format::Wasmtime, map.as_flattened())), None], ..bytes.code() });
    let entry = caller(&cache, Target::Block(block.unwrap().id), 0);
    for offset in 0..40 {
        OFFSET.set(offset);
        // The frame has 32 bytes. Its caller's root moves only if the walk gets that far.
        assert_eq!(run(entry, 5), 10 + if offset < 32 { STEP } else { 2 * STEP }, "{offset}");
        OUTCOME.take().unwrap().unwrap();
    }
}
