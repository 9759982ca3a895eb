//! Registering maps, and finding what is at an address.

use std::time::Duration;

use jitcore::Engine;
use jitcore::roots::{Registration, locate, with_safepoint};
use jitcore::stackmap::{Format, StackMap};

use crate::support::{Folder, LinkTrusted, assert_refused, have, program, stdout_of};
use crate::{SHAPES, llc, section_with};

fn register(start: u64, size: u32) -> jitcore::Result<Registration> {
    let map = StackMap::new(Format::Wasmtime, section_with([size], 4 * size, &[0]), start)?;
    Registration::new(start..start + u64::from(size), map)
}

#[test]
fn registrations_come_and_go_in_any_order() {
    let mut random = fastrand::Rng::with_seed(8);
    let mut end = 1 << 40;
    let mut live = Vec::new();
    for index in 0..100_000 {
        let size = random.u32(2..if index % 1000 == 0 { 20_000 } else { 400 });
        live.push((end + u64::from(size), size, register(end, size).unwrap()));
        end += u64::from(size);
    }
    assert_refused(register(end - 1, 8), &["overlaps"]);
    random.shuffle(&mut live);
    for (end, size, registration) in live {
        let frame_size = || with_safepoint(end, |safepoint| safepoint.record.frame_size());
        assert_eq!(frame_size(), Some(Some(4 * u64::from(size))));
        assert_eq!(locate(end - 1, |location| location.safepoint.is_some()), Some(false));
        drop(registration);
        assert_eq!((frame_size(), locate(end - 1, |_| ())), (None, None));
    }
    let stray = StackMap::new(Format::Wasmtime, section_with([9], 8, &[0]), end).unwrap();
    assert_refused(Registration::new(end..end + 8, stray), &["offset 0x4", "outside the code"]);
}

#[test]
fn a_link_registers_its_maps_and_disposal_removes_them() {
    if !have(&["llc-22"]) {
        return;
    }
    let (folder, engine) = (Folder::new(), Engine::new().unwrap());
    let object = llc(&folder, "a", SHAPES, "-O2");
    let library = engine.library("shapes").file(&object).import("collect", 1).link_trusted().unwrap();
    let safepoints: Vec<_> =
        library.stack_maps().flat_map(StackMap::iter).map(|found| found.address).collect();
    let describe = |address| {
        locate(address, |at| {
            (at.library == Some(b"shapes"), at.function.unwrap().name.to_owned(), at.safepoint.is_some())
        })
    };
    assert_eq!(describe(safepoints[0]), Some((true, c"derived".into(), true)));
    assert_eq!(describe(safepoints[0] - 1), Some((true, c"derived".into(), false)));
    assert_eq!(describe(safepoints[5]), Some((true, c"patched".into(), true)));
    drop(library);
    assert_ne!(locate(safepoints[0], |at| at.library == Some(b"shapes")), Some(true));
}

#[test]
fn a_lookup_waits_when_a_library_has_all_the_readers_it_can_count() {
    fn with_readers(count: usize, address: u64, body: &mut dyn FnMut()) {
        match count {
            0 => body(),
            _ => locate(address, |_| with_readers(count - 1, address, body)).unwrap(),
        }
    }
    let folder = Folder::new();
    let object = folder.compile("a.c", "long entry(void) { return 1; }", "");
    let library = Engine::new().unwrap().library("crowded").file(&object).link_trusted().unwrap();
    let address = library.address("entry").unwrap();
    let crowd = move || {
        let (answer, answered) = std::sync::mpsc::channel();
        with_readers(1023, address, &mut || {
            let answer = answer.clone();
            std::thread::spawn(move || answer.send(locate(address, |at| at.library == Some(b"crowded"))));
            assert!(answered.recv_timeout(Duration::from_millis(200)).is_err());
        });
        answered.recv().unwrap()
    };
    let crowd = std::thread::Builder::new().stack_size(32 << 20).spawn(crowd).unwrap();
    assert_eq!(crowd.join().unwrap(), Some(true));
}

#[test]
fn lookups_agree_with_the_maps_through_churn_and_forks() {
    if !have(&["llc-22"]) {
        return;
    }
    let folder = Folder::new();
    let object = llc(&folder, "a", SHAPES.replace(".p0(i64 3,", ".p0(i64 30000000000,"), "-O2");
    stdout_of(program(folder.host("tests/stack_maps/churn.c", "")).arg(object));
}

#[test]
fn a_bad_section_fails_the_link() {
    let (folder, engine) = (Folder::new(), Engine::new().unwrap());
    let object = folder.compile("bad.s", ".section .llvm_stackmaps,\"a\"\n.quad 2, 0\n", "");
    assert_refused(
        engine.library("bad").file(&object).link_trusted(),
        &["bad.o: .llvm_stackmaps", "0x0", "version is 2"],
    );
}

/// A function with a root for every callee-saved register. It gives their sum.
fn crowded_ir() -> String {
    let each = |line: fn(usize) -> String| (0..10).map(line).collect::<Vec<_>>();
    let make =
        each(|n| format!("%n{n} = add i64 %base, {n}\n%p{n} = inttoptr i64 %n{n} to ptr addrspace(1)\n"));
    let live = each(|n| format!("ptr addrspace(1) %p{n}")).join(", ");
    let add = each(|n| {
        format!(
            "%q{n} = call ptr addrspace(1) @llvm.experimental.gc.relocate.p1(token %token, i32 {n}, i32 {n})
            %m{n} = ptrtoint ptr addrspace(1) %q{n} to i64\n%sum{} = add i64 %sum{n}, %m{n}\n",
            n + 1
        )
    });
    format!(
        "define i64 @crowded(i64 %base) uwtable gc \"statepoint-example\" {{\n{}
        %token = call token (i64, i32, ptr, i32, i32, ...) @llvm.experimental.gc.statepoint.p0(i64 9, i32 0,
            ptr elementtype(void ()) @collect, i32 0, i32 0, i32 0, i32 0) [ \"gc-live\"({live}) ]
        %sum0 = add i64 0, 0\n{}ret i64 %sum10 }}",
        make.concat(),
        add.concat()
    )
}

#[test]
fn the_c_interface_works_and_is_safe_in_a_signal_handler() {
    if !have(&["llc-22"]) {
        return;
    }
    let folder = Folder::new();
    let plain = folder.compile("plain.c", "long entry(void) { return 1; }", "");
    let host = folder.host("tests/c/stack_maps.c", "");
    let ir = format!("{SHAPES}{}", crowded_ir());
    for flags in ["-O2", "-O2 -max-registers-for-gc-values=10 -fixup-allow-gcptr-in-csr"] {
        stdout_of(program(&host).arg(llc(&folder, "a", &ir, flags)).arg(&plain));
    }
}

#[test]
fn the_manuals_snippets_compile() {
    let source = crate::support::snippets(include_str!("../../docs/stack-maps.md"), "c").concat();
    assert!(source.contains("jitcore_walk_roots"));
    let flags = format!("-Wall -Werror -include jitcore.h -I{}/include", crate::support::ROOT);
    Folder::new().compile("manual.c", &source, &flags);
}
