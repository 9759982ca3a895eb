//! The readers, the builder and `jitcore stackmaps`. `bench/stackmaps` compares with wasmtime-environ.

use std::fmt::Write;
use std::path::Path;

use jitcore::stackmap::llvm::{self, LocationKind};
use jitcore::stackmap::{Format, StackMap, wasmtime};
use serde_json::{Value, json};

use crate::support::{Folder, assert_refused, have, jitcore, stdout_of};
use crate::{IN_REGISTERS, SHAPES, llc, section_with};

fn words(words: &[u32]) -> Vec<u8> {
    words.iter().flat_map(|word| word.to_le_bytes()).collect()
}

fn listing(file: &Path) -> Vec<Value> {
    serde_json::from_str(&stdout_of(jitcore().args(["stackmaps", "--json"]).arg(file))).unwrap()
}

fn llvm_section(folder: &Folder, object: &str) -> Vec<u8> {
    folder.shell(&format!("llvm-objcopy-22 --dump-section .llvm_stackmaps=section {object} copy"));
    std::fs::read(folder.path("section")).unwrap()
}

#[test]
fn bad_wasmtime_sections_are_refused_with_offset_and_cause() {
    let good = [2, 0x47, 0x50, 0, 3, 48, 1, 5, 48, 1, 5];
    assert_eq!(section_with([0x47, 0x50], 48, &[8, 0]), words(&good));
    for (word, value, fragments) in [
        (0, 9, ["0x2c", "cut short"]),
        (2, 0x47, ["0x8", "not sorted"]),
        (4, 6, ["0x10", "past the end"]),
        (9, 2, ["0x20", "cut short"]),
        (7, 1 << 12, ["0x1c", "outside its frame"]),
    ] {
        let mut bad = good;
        bad[word] = value;
        assert_refused(StackMap::new(Format::Wasmtime, words(&bad), 0), &fragments);
    }
    let mut builder = wasmtime::Builder::new();
    builder.push(8, 16, &[0]).unwrap();
    assert_refused(builder.push(8, 16, &[0]), &["must ascend"]);
    assert_refused(builder.push(9, 16, &[2]), &["multiple of 4"]);
    assert_refused(builder.push(9, 16, &[16]), &["outside its frame"]);
    assert_eq!(builder.finish(), section_with([8], 16, &[0]));
}

#[test]
fn the_index_finds_exactly_the_pcs_and_is_smaller_than_the_section() {
    let mut random = fastrand::Rng::with_seed(5);
    for round in 0..300 {
        let gap =
            |random: &mut fastrand::Rng| if random.u32(..40) < round % 3 { 1 << 24 } else { 1 + round % 7 };
        let mut pcs = vec![random.u32(..9)];
        (0..round).for_each(|_| pcs.push(pcs[pcs.len() - 1] + gap(&mut random).max(random.u32(1..5))));
        let section = section_with(pcs.iter().copied(), 16, &[4]);
        let map = StackMap::new(Format::Wasmtime, &section[..], 1000).unwrap();
        assert!(map.index_bytes() <= section.len());
        for pc in pcs.iter().flat_map(|&pc| [pc.wrapping_sub(1), pc, pc + 1]) {
            let found = map.find(1000 + u64::from(pc)).map(|safepoint| safepoint.index);
            assert_eq!(found, pcs.binary_search(&pc).ok());
        }
    }
}

#[test]
fn damaged_sections_never_panic() {
    if !have(&["llc-22", "llvm-objcopy-22"]) {
        return;
    }
    let folder = Folder::new();
    llc(&folder, "a", SHAPES, "-O2");
    let llvm = llvm_section(&folder, "a.o");
    assert!(StackMap::new(Format::Llvm, &llvm[..], 0).unwrap().index_bytes() <= llvm.len());
    let mut random = fastrand::Rng::with_seed(6);
    for (format, good) in [(Format::Llvm, llvm), (Format::Wasmtime, section_with(1..20, 400, &[0, 396]))] {
        for len in 1..good.len() {
            assert_refused(StackMap::new(format, &good[..len], 0), &["offset", "cut short"]);
        }
        for _ in 0..3000 {
            let mut bytes = good.clone();
            (0..random.u32(1..4))
                .for_each(|_| bytes[random.usize(..good.len())] = random.u8(..) >> random.u8(..8));
            let Ok(map) = StackMap::new(format, bytes, 0) else { continue };
            for safepoint in map.iter() {
                assert!(map.find(safepoint.address).is_some());
                assert!(safepoint.record.roots().iter().all(|root| matches!(root.width, 4 | 8)));
            }
        }
    }
}

/// The lines of llvm-readobj's listing that carry data.
fn as_readobj_would(section: &[u8]) -> Vec<String> {
    let mut lines = Vec::new();
    for record in llvm::Section::parse(section).unwrap().records() {
        lines.push(format!("Record ID: {}, instruction offset: {}", record.id(), record.offset()));
        for llvm::Location { kind, size, register, value } in record.locations().iter() {
            let text = match kind {
                LocationKind::Register => format!("Register R#{register}"),
                LocationKind::Direct => format!("Direct R#{register} + {value}"),
                LocationKind::Indirect => format!("Indirect [R#{register} + {value}]"),
                LocationKind::Constant => format!("Constant {}", value as u32),
                LocationKind::ConstantIndex => format!("({})", value as u64),
            };
            lines.push(format!("{text}, size: {size}"));
        }
        let live_outs: Vec<_> =
            record.live_outs().map(|live| format!("R#{} ({}-bytes) ", live.register, live.size)).collect();
        lines.push(format!("{} live-outs: [ {}]", live_outs.len(), live_outs.concat()));
    }
    lines
}

fn generated_ir(random: &mut fastrand::Rng) -> String {
    let mut ir = SHAPES.to_owned();
    for function in 0..20 {
        writeln!(ir, "define void @f{function}(i64 %a, i32 %b, double %c) {{\n%cell = alloca i64").unwrap();
        for _ in 0..random.u32(1..5) {
            let values = (0..random.u32(..12)).map(|_| match random.u32(..6) {
                0 => format!(", i64 {}", random.i64(..) >> random.u32(..64)),
                other => [", i64 %a", ", i32 %b", ", double %c", ", ptr %cell", ", i64 -1"]
                    [other as usize - 1]
                    .into(),
            });
            let (values, id) = (values.collect::<String>(), random.i64(..));
            writeln!(ir, "call void @collect()").unwrap();
            writeln!(ir, "call void (i64, i32, ...) @llvm.experimental.stackmap(i64 {id}, i32 0{values})")
                .unwrap();
        }
        ir.push_str("ret void\n}\n");
    }
    ir
}

#[test]
fn the_llvm_reader_agrees_with_llvm_readobj() {
    if !have(&["llc-22", "llvm-objcopy-22", "llvm-readobj-22"]) {
        return;
    }
    let (folder, mut random) = (Folder::new(), fastrand::Rng::with_seed(7));
    let (mut all_sections, mut all_lines) = (Vec::new(), Vec::new());
    for flags in ["-O0", "-O2", IN_REGISTERS, "-O2 -mtriple=aarch64-linux-gnu"] {
        let object = llc(&folder, "a", generated_ir(&mut random), flags);
        let (section, theirs) =
            (llvm_section(&folder, "a.o"), folder.shell("llvm-readobj-22 --stackmap a.o"));
        let ours = as_readobj_would(&section);
        let has_data =
            |line: &&str| ["Record ID", ", size: ", "live-outs"].iter().any(|mark| line.contains(mark));
        let lines: Vec<_> = theirs.lines().filter(has_data).collect();
        assert_eq!(lines.len(), ours.len());
        lines
            .iter()
            .zip(&ours)
            .for_each(|(theirs, ours)| assert!(theirs.ends_with(ours), "{theirs} | {ours}"));

        let mut functions = listing(&object);
        functions.dedup_by_key(|entry| entry["function"].clone());
        let sizes =
            functions.iter().map(|entry| entry["frame_size"].as_u64().unwrap_or(u64::MAX).to_string());
        let their_sizes = theirs.split("stack size: ").skip(1).map(|rest| rest.split(',').next().unwrap());
        assert_eq!(sizes.collect::<Vec<_>>(), their_sizes.collect::<Vec<_>>());
        all_sections.extend(section);
        all_lines.extend(ours);
    }
    for kind in ["Register R", "Direct R", "Indirect [", "Constant ", "(81985529216486895)", "-bytes)"] {
        assert!(all_lines.iter().any(|line| line.contains(kind)), "no {kind}");
    }
    assert_eq!(as_readobj_would(&all_sections), all_lines);
}

#[test]
fn the_command_lists_objects_and_linked_files() {
    if !have(&["llc-22", "ld.lld-22"]) {
        return;
    }
    let folder = Folder::new();
    let object = llc(&folder, "a", SHAPES, "-O2 -function-sections");
    folder.shell("ld.lld-22 -shared -z notext a.o -o a.so");
    for file in [&object, &folder.path("a.so")] {
        let summary = |entry: &Value| {
            json!([entry["function"], entry["kind"], entry["roots"].as_array().unwrap().len()])
        };
        let expected = json!([
            ["derived", "statepoint", 3],
            ["derived", "stackmap", 0],
            ["vector", "statepoint", 4],
            ["variable", "statepoint", 2],
            ["leaf_call", "statepoint", 0],
            ["patched", "stackmap", 0]
        ]);
        assert_eq!(listing(file).iter().map(summary).collect::<Value>(), expected);
    }
    let table = stdout_of(jitcore().arg("stackmaps").arg(object));
    for fragment in ["derived+0x", " from [", "deopt -7, 81985529216486895", "alloca [", " variable  roots"] {
        assert!(table.contains(fragment), "{fragment} is not in {table}");
    }
    let refusal = jitcore().arg("stackmaps").arg(folder.path("a.ll")).output().unwrap();
    assert_eq!(refusal.status.code(), Some(2));
}

#[test]
fn the_command_refuses_sections_that_overlap_to_seem_larger_than_their_file() {
    let folder = Folder::new();
    let section = section_with(1..1000, 8, &[0]);
    folder.write("section", &section);
    let head = |id| format!(".section .wasmtime.stackmap,\"a\",@progbits,unique,{id}\n");
    let source = format!("{}.incbin \"section\"\n{}.long 0\n", head(1), head(2));
    let object = folder.compile("two.s", &source, "");
    assert_eq!(listing(&object).len(), 999);

    // The second section's header gets the first one's offset and size.
    let mut bytes = std::fs::read(&object).unwrap();
    let headers = u64::from_le_bytes(bytes[40..48].try_into().unwrap()) as usize;
    let is_first = |&at: &usize| bytes[at + 32..at + 40] == (section.len() as u64).to_le_bytes();
    let first = (headers..bytes.len()).step_by(64).find(is_first).unwrap();
    bytes.copy_within(first + 24..first + 40, first + 64 + 24);
    folder.write("two.o", bytes);
    let output = jitcore().arg("stackmaps").arg(folder.path("two.o")).output().unwrap();
    let message = String::from_utf8_lossy(&output.stderr);
    assert!(!output.status.success() && message.contains("its stack-map sections overlap"), "{message}");
}

#[test]
fn the_command_lists_each_member_of_an_archive() {
    let folder = Folder::new();
    let with_pc = |pc| format!(".fill 99\n.section .wasmtime.stackmap,\"a\"\n.long 1, {pc}, 0, 32, 1, 4\n");
    for (name, source) in
        [("one", with_pc(5)), ("none", "nop\n".into()), ("a_name_of_some_length", with_pc(9))]
    {
        std::fs::rename(folder.compile("a.s", &source, ""), folder.path(&format!("{name}.o"))).unwrap();
    }
    folder.write("notes.txt", "not an object");
    folder.write("bad.o", "not an object");
    let members = "one.o notes.txt none.o a_name_of_some_length.o";
    folder.shell(&format!("ar rc all.a {members}; mkdir in; ar rcT in/thin.a {members}"));
    folder.shell("ar rc none.a none.o; ar rc bad.a one.o bad.o; head -c -9 all.a >cut.a");
    let command = |file| jitcore().arg("stackmaps").arg(folder.path(file)).output().unwrap();
    let summary = |file| -> Value {
        listing(&folder.path(file)).iter().map(|entry| json!([entry["member"], entry["pc"]])).collect()
    };
    assert_eq!(summary("all.a"), json!([["one.o", 5], ["a_name_of_some_length.o", 9]]));
    assert_eq!(summary("in/thin.a"), json!([["../one.o", 5], ["../a_name_of_some_length.o", 9]]));
    assert_eq!((summary("one.o"), summary("none.a")), (json!([[null, 5]]), json!([])));

    let table = String::from_utf8(command("all.a").stdout).unwrap();
    let headings: Vec<_> = table.lines().filter(|line| line.ends_with(':')).collect();
    assert_eq!(headings, ["one.o:", "a_name_of_some_length.o:"]);
    assert_eq!(command("none.a").stdout, b"no safepoints\n");
    for (file, cause) in [("bad.a", "bad.a(bad.o)"), ("cut.a", "truncated")] {
        let refusal = command(file);
        assert_eq!((refusal.status.code(), refusal.stdout.len()), (Some(2), 0));
        assert!(String::from_utf8_lossy(&refusal.stderr).contains(cause));
    }
}

#[test]
fn wasmtimes_own_output_has_a_safepoint_after_each_call() {
    if !have(&["jitcore-python", "llvm-objdump-22"]) {
        return;
    }
    let folder = Folder::new();
    folder.write("compile.py", include_str!("compile_wasm.py"));
    folder.shell("jitcore-python compile.py");
    let code = folder.shell("llvm-objdump-22 -d --no-show-raw-insn module.cwasm");
    let lines: Vec<_> = code.lines().map(|line| line.split_whitespace().collect::<Vec<_>>()).collect();
    let entries = listing(&folder.path("module.cwasm"));
    let counts: Vec<_> = entries.iter().map(|entry| entry["slots"].as_array().unwrap().len()).collect();
    assert_eq!(counts, [1, 3, 40]);
    for entry in entries {
        let label = format!("{:x}:", entry["pc"].as_u64().unwrap());
        let after = lines.iter().position(|line| line.first() == Some(&&*label)).unwrap();
        assert!(lines[after - 1][1].starts_with("call"));
        let reserves =
            lines[..after].iter().rfind(|line| matches!(line[..], [_, "subq", _, "%rsp", ..])).unwrap();
        assert_eq!(reserves[2], format!("${:#x},", entry["frame_size"].as_u64().unwrap()));
        assert!(entry["function"].as_str().unwrap().contains("function"));
    }
}
