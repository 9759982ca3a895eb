//! The rules for code in memory, one at a time.

use jitcore::diff::{Reason, near_diff, near_diff_with};
use jitcore::disasm::{AnnotationKind, Code, Cpu, PartKind, Relocation};

use crate::support::{self, Folder, LinkTrusted, assert_refused, stdout_of};

fn x86(address: u64, bytes: &[u8]) -> Code<'_> {
    Code::new(Cpu::X86_64, address, bytes)
}

fn site(offset: u32, target: u64) -> [Relocation<'static>; 1] {
    [Relocation { offset, target, ..Relocation::default() }]
}

fn reasons(a: &Code<'_>, b: &Code<'_>) -> Vec<Reason> {
    near_diff(a, b).unwrap().differences().map(|difference| difference.reason).collect()
}

const CALL: &[u8] = &[0xe8, 0, 0, 0, 0];

#[test]
fn relocations_are_consulted_though_the_bytes_are_identical() {
    let call = |relocation| x86(0x1000, CALL).relocations([relocation]);
    let [base] = site(1, 0x9000);
    assert_eq!(reasons(&call(base), &call(Relocation { target: 0x8ff0, addend: 16, ..base })), []);
    assert_eq!(reasons(&call(base), &call(Relocation { target: 0x9001, ..base })), [Reason::Target]);
    assert_eq!(reasons(&call(base), &call(Relocation { kind: 2, ..base })), [Reason::Relocation]);
    assert_eq!(reasons(&call(base), &x86(0x1000, CALL)), [Reason::Relocation]);
    let named = |symbol| call(Relocation { symbol: Some(symbol), ..base });
    assert_eq!(reasons(&named(b"f"), &named(b"g")), [Reason::Target]);
}

#[test]
fn identical_bytes_that_lead_elsewhere_differ() {
    let far = [0xe8, 0, 0x40, 0, 0];
    assert_eq!(reasons(&x86(0x1000, &far), &x86(0x2000, &far)), [Reason::Target]);
}

#[test]
fn a_constant_is_not_taken_for_an_address() {
    assert_eq!(
        reasons(&x86(0x1000, &[0x05, 0, 0x10, 0, 0]), &x86(0x2000, &[0x05, 0, 0x20, 0, 0])),
        [Reason::Operand]
    );
}

#[test]
fn a_relocation_hides_no_opcode_or_register() {
    let [a, b, c] = [[0x05, 0, 0, 0, 0], [0x2d, 0, 0, 0, 0], [0x05, 0, 0, 0, 1]];
    let whole = |bytes| x86(0x1000, bytes).relocations(site(0, 1));
    assert_eq!(reasons(&whole(&a), &whole(&b)), [Reason::Opcode]);
    assert_eq!(reasons(&whole(&a), &whole(&c)), [Reason::Operand]);
    let adrp = |bytes| Code::new(Cpu::AArch64, 0x1000, bytes).relocations(site(0, 1));
    assert_eq!(reasons(&adrp(&[0, 0, 0, 0x90]), &adrp(&[1, 0, 0, 0x90])), [Reason::Operand]);
}

#[test]
fn a_branch_may_be_long_only_because_its_target_is_far() {
    let short = x86(0x8f80, &[0xeb, 0x7e]);
    assert_eq!(reasons(&short, &x86(0x8000, &[0xe9, 0xfb, 0x0f, 0, 0])), []);
    assert_eq!(reasons(&short, &x86(0x8f80, &[0xe9, 0x7b, 0, 0, 0])), [Reason::Opcode]);
}

#[test]
fn tables_are_compared_exactly_apart_from_their_relocations() {
    let code = |address, table| {
        let entry = Relocation { size: 2, target: address + 1, ..Relocation::default() };
        x86(address, &[0x90, 0xc3]).table("stack map", table).relocations([entry])
    };
    assert_eq!(reasons(&code(0x1000, &[1, 0x10, 7]), &code(0x2000, &[1, 0x20, 7])), []);
    assert_eq!(reasons(&code(0x1000, &[1, 0x10, 7]), &code(0x2000, &[1, 0x20, 6])), [Reason::Data]);
    assert_eq!(reasons(&code(0x1000, &[1, 0x10]), &code(0x1000, &[1, 0x10, 0])), [Reason::Added]);
    assert_eq!(reasons(&code(0x1000, &[1, 0x10]), &x86(0x1000, &[0x90, 0xc3])), [Reason::Removed]);
}

#[test]
fn data_that_nothing_refers_to_still_counts() {
    let code = |data| x86(0x1000, &[0xc3]).part(PartKind::Data, 0x5000, data);
    assert_eq!(reasons(&code(&[1, 2]), &code(&[1, 3])), [Reason::Data]);
}

#[test]
fn a_literal_in_the_code_is_data() {
    // The literal would decode as a branch.
    let bytes = [0x1800_0040u32, 0xd65f_03c0, 0x1400_1000].map(u32::to_le_bytes).concat();
    assert_eq!(
        reasons(&Code::new(Cpu::AArch64, 0x1000, &bytes), &Code::new(Cpu::AArch64, 0x2000, &bytes)),
        []
    );
}

#[test]
fn the_host_may_accept_more_constants_but_no_other_register() {
    let accept = |a: &[u8], b: &[u8]| {
        near_diff_with(&x86(0, a), &x86(0, b), |a, b| (a.value, b.value) == (5, 6)).unwrap().is_equivalent()
    };
    assert!(accept(&[0xb8, 5, 0, 0, 0], &[0xb8, 6, 0, 0, 0]));
    assert!(!accept(&[0xb8, 5, 0, 0, 0], &[0xb8, 7, 0, 0, 0]));
    assert!(!accept(&[0xb8, 5, 0, 0, 0], &[0xb9, 6, 0, 0, 0]));
}

#[test]
fn wasm_locals_count_and_the_padding_of_a_length_does_not() {
    let wasm = |bytes| Code::new(Cpu::Wasm32, 0, bytes);
    assert_eq!(reasons(&wasm(&[4, 1, 2, 0x7f, 0x0b]), &wasm(&[0x84, 0x80, 0, 1, 2, 0x7f, 0x0b])), []);
    assert_eq!(reasons(&wasm(&[4, 1, 2, 0x7f, 0x0b]), &wasm(&[4, 1, 2, 0x7e, 0x0b])), [Reason::Operand]);
}

#[test]
fn bad_descriptions_are_refused() {
    assert_refused(near_diff(&x86(0, CALL), &Code::new(Cpu::AArch64, 0, &[])), &["x86-64", "AArch64"]);
    assert_refused(x86(0, CALL).relocations(site(5, 0)).disassemble(), &["offset 5"]);
    assert_refused(x86(0, CALL).part(PartKind::Data, 4, &[1]).disassemble(), &["overlap"]);
    assert_refused(x86(u64::MAX, CALL).disassemble(), &["last address"]);
}

#[test]
fn a_listing_shows_symbols_relocations_and_safepoints() {
    let code = x86(0x1000, &[0xe8, 0, 0, 0, 0, 0x06])
        .relocations(site(1, 0x9000))
        .annotate(AnnotationKind::Symbol, 0x1000, "main")
        .annotate(AnnotationKind::Symbol, 0x9000, "gc\x1b")
        .annotate(AnnotationKind::Safepoint, 0x1005, "2 roots");
    let expected = "main:\n  1000  e800000000  call    gc\\u{1b}  ; relocation 0, safepoint: 2 roots\n  1005  06          .byte   0x06\n";
    assert_eq!(code.disassemble().unwrap().to_string(), expected);
}

#[test]
fn a_linked_function_names_its_callees() {
    let source =
        "__attribute__((noinline)) int leaf(int x) { return 3 * x; } int top(int x) { return leaf(x) + 1; }";
    let object = support::object("a.c", source, "-O1");
    let library = jitcore::Engine::new().unwrap().library("listed").object(&object).link_trusted().unwrap();
    let listing = Code::of_function(&library, "top").unwrap().disassemble().unwrap();
    assert_eq!(listing.instructions().next().unwrap().label, "top");
    let call = listing.instructions().find(|line| line.comment == "leaf");
    assert_eq!(call.and_then(|call| call.target), library.address("leaf"), "{listing}");
    assert_refused(Code::of_function(&library, "absent"), &["absent"]);
}

#[test]
fn a_linked_function_names_what_its_stubs_and_slots_lead_to() {
    let source = "unsigned long strlen(const char *); int far(void); extern int distant, opterr;
        long top(const char *text) { return strlen(text) + far() + distant + opterr; }";
    for flags in ["-O1 -fPIC", "-O1 -fPIC -fno-plt"] {
        let (engine, object) = (jitcore::Engine::new().unwrap(), support::object("a.c", source, flags));
        let builder = engine.library("listed").object(&object).process();
        let library = builder
            .import("far", 0x1234_5678_0000)
            .import("distant", 0x1234_5679_0000)
            .link_trusted()
            .unwrap();
        let listing = Code::of_function(&library, "top").unwrap().disassemble().unwrap().to_string();
        for name in ["; strlen", "; far@", "; distant@got", "; opterr"] {
            assert!(listing.contains(name), "{name}\n{listing}");
        }
    }
}

#[test]
fn zeros_after_a_table_are_padding_only_where_alignment_accounts_for_them() {
    // lea rax, [0x5000]; lea rcx, [next]
    let code = |next: u32| {
        [
            &[0x48, 0x8d, 0x05][..],
            &0x3ff9u32.to_le_bytes(),
            &[0x48, 0x8d, 0x0d],
            &(next - 0x100e).to_le_bytes(),
        ]
        .concat()
    };
    let (short, long) = (code(0x5004), code(0x5008));
    let a = x86(0x1000, &short).part(PartKind::Data, 0x5000, &[1, 0, 0, 0, 9]);
    let b = x86(0x1000, &long).part(PartKind::Data, 0x5000, &[1, 0, 0, 0, 0, 0, 0, 0, 9]);
    assert_eq!(reasons(&a, &b), [Reason::Data]);
}

#[test]
fn each_insertion_in_a_long_function_is_one_line() {
    let mut random = fastrand::Rng::with_seed(1);
    let adds: Vec<[u8; 3]> = (0..40_000).map(|_| [0x83, 0xc0, random.u8(..8)]).collect();
    let with_insertions: Vec<u8> =
        adds.chunks(200).flat_map(|chunk| [chunk.as_flattened(), &[0xfc]].concat()).collect();
    assert_eq!(reasons(&x86(0, adds.as_flattened()), &x86(0, &with_insertions)), [Reason::Added; 200]);
    let nops = [0x90; 20_000];
    assert_eq!(
        reasons(&x86(0, &nops), &x86(0, &[&nops[..9000], &[0xfc], &nops[9000..]].concat())),
        [Reason::Added]
    );
}

#[test]
fn a_linked_function_shows_its_safepoints() {
    if !support::have(&["llc-22"]) {
        return;
    }
    let folder = Folder::new();
    let source = "define void @poll() noinline { ret void }
        define ptr addrspace(1) @keep(ptr addrspace(1) %object) gc \"statepoint-example\" {
            call void @poll()
            ret ptr addrspace(1) %object
        }";
    folder.write("a.ll", source);
    folder.shell("opt-22 -S -passes=rewrite-statepoints-for-gc a.ll -o b.ll; llc-22 -filetype=obj b.ll");
    let library =
        jitcore::Engine::new().unwrap().library("polled").file(&folder.path("b.o")).link_trusted().unwrap();
    let listing = Code::of_function(&library, "keep").unwrap().disassemble().unwrap().to_string();
    assert!(listing.contains("; poll, safepoint: roots 1, frame"), "{listing}");
}

#[test]
#[allow(unsafe_code)]
fn a_block_is_listed_with_its_outlined_part() {
    let ret: &[u8] = if Cpu::HOST == Cpu::X86_64 { &[0xc3] } else { &[0xc0, 0x03, 0x5f, 0xd6] };
    let cache = jitcore::blocks::CodeCache::new().unwrap();
    let block =
        cache.publish(&jitcore::blocks::Code { inline: ret, outlined: ret, ..Default::default() }).unwrap();
    // SAFETY: nothing else uses the cache.
    let listing = unsafe { Code::of_block(&cache, block.id) }.unwrap().disassemble().unwrap();
    let lines: Vec<_> = listing.instructions().map(|line| (line.part, line.mnemonic)).collect();
    assert_eq!(lines, [(0, "ret"), (1, "ret")]);
    assert!(listing.instructions().next().unwrap().label.starts_with("block_"), "{listing}");
}

#[test]
fn the_c_abi_and_the_manuals_example_work() {
    let folder = Folder::new();
    stdout_of(&mut support::program(folder.host("tests/c/diff.c", "")));
    let output = stdout_of(&mut support::program(folder.host("examples-c/diff.c", "")));
    let manual = include_str!("../../docs/diff.md");
    assert!(output.contains("target") && manual.contains(&output), "{output}");
    let snippet = support::snippets(manual, "c")[0];
    assert!(snippet.lines().all(|line| include_str!("../../examples-c/diff.c").contains(line)));
}
