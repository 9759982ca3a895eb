//! Placing, finding and refusing blocks.

use jitcore::blocks::{
    BlockId, CacheOptions, Code, CodeCache, CounterKind, Position, Reference, ReferenceKind, ResumePoint,
    Target,
};
use jitcore::stackmap::Format;
use jitcore::{Engine, ErrorKind};

use crate::assembler::{Assembler, OUTLINED, UNWIND_TABLE_SIZE, host, returning, run};
use crate::support::{LinkTrusted, assert_refused, c_object};
use crate::{assert_empty, totals};

#[test]
fn blocks_are_found_by_version_owner_and_address() {
    let cache = CodeCache::new().unwrap();
    let (owner, bytes) = (cache.new_owner(77, false), returning(1, 2));
    let code =
        |version| Code { owner: Some(owner), bytecode: 4..9, version, name: Some(b"sum"), ..bytes.code() };
    let blocks = [5, 6].map(|version| cache.publish(&code(version)).unwrap());
    assert_refused(cache.publish(&code(5)), &["already has version 0x5"]);
    assert_eq!([6, 7].map(|version| cache.find_version(owner, 4, version).unwrap()), [Some(blocks[1]), None]);
    assert_eq!(cache.block_name(blocks[0].id).unwrap().unwrap(), b"sum");

    let listed = cache.blocks_of(owner).unwrap();
    assert_eq!(listed.iter().map(|block| block.id).collect::<Vec<_>>(), blocks.map(|block| block.id));
    let first = &listed[0];
    assert_eq!((first.owner_value, first.bytecode.clone(), first.inline.start % 16), (77, 4..9, 0));
    // SAFETY: the block is live.
    let placed =
        unsafe { std::slice::from_raw_parts(first.inline.start as *const u8, bytes.code().inline.len()) };
    assert_eq!(placed, bytes.code().inline);
    assert!(first.inline.start.abs_diff(first.outlined.start) > 64 << 10);
    for address in [first.entry, first.inline.end - 1, first.outlined.start] {
        assert_eq!(cache.block_at(address).as_ref(), Some(first));
        assert_eq!(CodeCache::new().unwrap().block_at(address), None);
    }
    assert_ne!(cache.block_at(first.inline.end).as_ref(), Some(first));

    cache.free_owner(owner).unwrap();
    assert_eq!(run(first.entry, 0), 2);
    cache.reclaim(None, &[]);
    assert_refused(cache.blocks_of(owner), &["owner", "no longer exists"]);
    assert_eq!(cache.block_at(first.entry), None);
    assert_empty(&cache);
}

#[test]
fn references_reach_the_host_libraries_and_other_blocks() {
    extern "C-unwind" fn double(value: u64) -> u64 {
        2 * value
    }
    let (cache, engine) = (CodeCache::new().unwrap(), Engine::new().unwrap());
    let object = c_object("long f(long x) { return x + 1; } __thread int local;");
    let library = engine.library("callee").object(&object).link_trusted().unwrap();
    let calling = |target| cache.publish(&Assembler::default().enter().call(target).leave().ret().code());
    let to_host = calling(host(double)).unwrap();
    let to_library = calling(Target::Symbol(&library, b"f")).unwrap();
    let to_block = calling(Target::Block(to_host.id)).unwrap();
    assert_refused(calling(Target::Symbol(&library, b"g")), &["does not define g"]);
    assert_refused(calling(Target::Symbol(&library, b"local")), &["thread-local"]);
    let address =
        cache.publish(&Assembler::default().give_address(Target::Block(to_host.id)).code()).unwrap();
    let cold =
        cache.publish(&Assembler::default().jump_if(OUTLINED).give(1).outlined().give(2).code()).unwrap();
    drop(library);
    assert_eq!(
        [to_host, to_library, to_block, address, cold].map(|block| run(block.entry, 20)),
        [40, 21, 40, to_host.entry, 2]
    );
    assert!(engine.lookup("callee", "f").is_ok());
    cache.free_block(to_library.id).unwrap();
    assert_refused(engine.lookup("callee", "f").map(drop), &["no such library"]);
}

#[test]
fn a_bad_block_is_refused_and_changes_nothing() {
    let cache = CodeCache::new().unwrap();
    let (good, kind) =
        (Assembler::default().nops(24).give(1).outlined().give(2), cache.define_kind("k", false).unwrap());
    let gone = cache.publish(&good.code()).unwrap().id;
    cache.free_block(gone).unwrap();
    let foreign = CodeCache::new().unwrap().publish(&good.code()).unwrap().id;
    let live = cache.publish(&good.code()).unwrap();
    let before = totals(&cache);
    let refused = |code: Code<'_>, cause: &str| assert_refused(cache.publish(&code), &[cause]);
    let (start, end) = (Position::inline(0), Position::inline(good.code().inline.len()));
    let reference = |at, kind| [Reference { at, kind, target: OUTLINED, addend: 0 }];

    refused(Code::default(), "needs some inline code");
    refused(Code { objects: &[end], ..good.code() }, "does not fit");
    refused(Code { objects: &[Position::inline(usize::MAX)], ..good.code() }, "does not fit");
    refused(Code { exit: Some(Target::Own(end)), ..good.code() }, "does not fit");
    refused(Code { references: &reference(end, ReferenceKind::Absolute), ..good.code() }, "does not fit");
    refused(
        Code { references: &reference(Position::inline(4), ReferenceKind::Branch), ..good.code() },
        "is not",
    );
    refused(
        Code {
            references: &reference(start, ReferenceKind::Absolute),
            objects: &[Position::inline(7)],
            ..good.code()
        },
        "overlaps",
    );
    refused(
        Code { resume_points: &[ResumePoint { at: Position::outlined(0), exit: OUTLINED }], ..good.code() },
        "no-op",
    );
    refused(Code { unwind_sizes: [16, 0], ..good.code() }, "damaged");
    refused(Code { stack_maps: [Some((Format::Wasmtime, &[9])), None], ..good.code() }, "bad at offset");
    refused(Assembler::default().jump(Target::Address(live.entry ^ 1 << 40)).code(), "cannot reach");
    for id in [gone, foreign, BlockId(0), BlockId(u64::MAX)] {
        refused(Assembler::default().jump(Target::Block(id)).code(), "no longer exists");
        assert_refused(cache.invalidate_block(id), &["no longer exists"]);
        assert_refused(cache.free_block(id), &["no longer exists"]);
    }
    assert_eq!(totals(&cache), before);
    assert_eq!(run(live.entry, 0), 1);

    let draft = cache.draft();
    draft.assume(kind, 1).unwrap();
    assert_refused(draft.publish(&Code { exit: None, ..good.code() }), &["needs an exit"]);
    assert_refused(CodeCache::with_options(CacheOptions::default().code_limit(1 << 40)), &["code limit"]);
}

#[test]
fn the_host_recovers_from_the_code_limit() {
    let cache = CodeCache::with_options(CacheOptions::default().code_limit(3 << 20)).unwrap();
    for size in [10, 3000, 100_000, 10] {
        let bytes = Assembler::default().give(1).bytes(&vec![0; size * 4]).outlined().give(2);
        let blocks: Vec<_> = std::iter::from_fn(|| cache.publish(&bytes.code()).ok()).collect();
        assert!(matches!(cache.publish(&bytes.code()).unwrap_err().kind(), ErrorKind::CodeLimit { .. }));
        let used = totals(&cache).inline_bytes + totals(&cache).outlined_bytes;
        assert!((5 << 19..=3 << 20).contains(&used));
        assert_eq!(cache.invalidate_all().unwrap(), blocks.len() as u64);
        assert!(blocks.iter().all(|block| run(block.entry, 0) == 2));
        assert_eq!(cache.reclaim(None, &[]), used);
    }
}

#[test]
fn an_exception_unwinds_through_both_parts() {
    extern "C-unwind" fn throw(value: u64) -> u64 {
        std::panic::resume_unwind(Box::new(value))
    }
    let body = |start: Assembler<'static>| start.enter().call(host(throw)).leave().ret().unwind_table();
    let (cache, bytes) = (CodeCache::new().unwrap(), body(body(Assembler::default()).outlined()));
    for round in 0..3 {
        let block = cache.publish(&Code { unwind_sizes: [UNWIND_TABLE_SIZE; 2], ..bytes.code() }).unwrap();
        for _ in 0..2 {
            let thrown = std::panic::catch_unwind(|| run(block.entry, round)).unwrap_err();
            assert_eq!(thrown.downcast_ref(), Some(&round));
            cache.invalidate_block(block.id).unwrap();
        }
        cache.reclaim(None, &[]);
    }
}

#[test]
fn a_stack_map_lasts_until_its_block_is_reclaimed() {
    let (cache, bytes) = (CodeCache::new().unwrap(), returning(1, 2));
    let map = [1u32, 4, 0, 48, 1, 0b101].map(u32::to_le_bytes);
    let stack_maps = [Some((Format::Wasmtime, map.as_flattened())); 2];
    let block = cache.block(cache.publish(&Code { stack_maps, ..bytes.code() }).unwrap().id).unwrap();
    let found = |offset| {
        [&block.inline, &block.outlined]
            .map(|part| jitcore::roots::with_safepoint(part.start + offset, |_| ()).is_some())
    };
    cache.invalidate_all().unwrap();
    assert_eq!((found(4), found(0)), ([true; 2], [false; 2]));
    cache.reclaim(None, &[]);
    assert_eq!(found(4), [false; 2]);
}

#[test]
fn code_increments_counters_that_are_reported_and_reset() {
    let cache = CodeCache::new().unwrap();
    let count = |kind, name: &str, times| {
        let counter = cache.counter(kind, name).unwrap().as_ptr();
        let block = cache.publish(&Assembler::default().increment(counter).give(0).code()).unwrap();
        (0..times).for_each(|_| _ = run(block.entry, 0));
    };
    let odd = "a \"b\"\n\x1b";
    for (name, times) in [("rare", 1), (odd, 5), ("common", 4), ("common", 5)] {
        count(CounterKind::SideExit, name, times);
    }
    count(CounterKind::CompiledInstructions, "", 3);
    count(CounterKind::InterpretedInstructions, "", 1);
    (0..100).for_each(|number| count(CounterKind::Plain, &format!("c{number:02}"), number));

    let json: serde_json::Value = serde_json::from_str(&cache.statistics(2).to_json()).unwrap();
    assert_eq!(
        json["exit_reasons"],
        serde_json::json!([{"name": "common", "value": 9}, {"name": odd, "value": 5}])
    );
    assert_eq!((json["side_exits"].as_u64(), json["compiled_share"].as_f64()), (Some(15), Some(0.75)));
    assert!((0..100).all(|number| json["counters"][number]["value"] == number));
    let table = cache.statistics(2).to_table();
    assert!(
        table.contains("75.0%")
            && table.contains("common")
            && !table.contains("rare")
            && !table.contains('\x1b')
    );
    cache.reset_statistics();
    let after = totals(&cache);
    assert_eq!((after.side_exits, after.published_blocks, after.live_blocks), (0, 0, 106));
}

#[test]
fn metadata_with_an_owner_and_two_assumptions_is_under_160_bytes_a_block() {
    let (cache, bytes) =
        (CodeCache::new().unwrap(), Assembler::default().bytes(&[0; 80]).outlined().bytes(&[0; 16]));
    let kind = cache.define_kind("method", true).unwrap();
    let owners: Vec<_> = (0..10_000).map(|value| cache.new_owner(value, true)).collect();
    for number in 0..100_000 {
        let draft = cache.draft();
        draft.assume(kind, number % 1000).and(draft.assume(kind, 1000 + number % 10)).unwrap();
        draft
            .publish(&Code { owner: Some(owners[number as usize / 10]), version: number, ..bytes.code() })
            .unwrap();
    }
    let each = totals(&cache).metadata_bytes / 100_000;
    assert!(each < 160, "{each}");
}

#[test]
fn versions_are_found_while_an_owner_grows_and_shrinks() {
    let (cache, mut random) = (CodeCache::new().unwrap(), fastrand::Rng::with_seed(7));
    let bytes = crate::assembler::returning(1, 2);
    for versions in 10..50 {
        let (owner, mut valid) = (cache.new_owner(0, false), vec![None; versions]);
        let stub = jitcore::blocks::StubOptions::new(Target::Address(8));
        cache.new_stub(&jitcore::blocks::StubOptions { owner: Some(owner), ..stub }).unwrap();
        for _ in 0..300 {
            let version = random.usize(..versions);
            assert_eq!(cache.find_version(owner, 0, version as u64).unwrap(), valid[version]);
            let published =
                cache.publish(&Code { owner: Some(owner), version: version as u64, ..bytes.code() });
            assert_eq!(published.is_err(), valid[version].is_some());
            match std::mem::replace(&mut valid[version], published.ok()) {
                Some(old) if random.u8(..20) == 0 => _ = cache.invalidate_block(old.id).unwrap(),
                Some(old) => cache.free_block(old.id).unwrap(),
                None => {}
            }
        }
        cache.free_owner(owner).unwrap();
    }
}
