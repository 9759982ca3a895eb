//! Layouts and relocation lists, against tinygrad and llvm-readelf.

use std::process::Command;

use jitcore::image::{Image, Options, Selection, SymbolKind};
use serde_json::{Value, json};

use crate::support::{Folder, ROOT, assert_refused, c_object, have, object, stdout_of};
use crate::{PROGRAM, allocated, clang, externals, have_llvm, lay_out, read};

const AMDGPU: &str = "amdgcn-amd-amdhsa -mcpu=gfx1100 -nogpulib";
/// Nothing that tinygrad gets wrong: no `.bss`, and no weak symbol.
const PLAIN: &str = "long outside(long); long table[] = {1, 2, 3}; long *pointer = &table[1];
    long entry(long n) { return outside(table[n]) + *pointer + \"text\"[n]; }";

fn as_tinygrad_gives_it(file: &[u8], alignment: u64) -> Value {
    let options = Options::default().selection(Selection::Progbits).min_alignment(alignment);
    let mut image = Image::new(file, &options).unwrap();
    image.resolve(externals(0x7000)).unwrap();
    let sections = image.sections().iter().map(|it| {
        let header = json!([
            it.kind,
            it.flags,
            it.offset,
            it.file_offset,
            it.size,
            it.link,
            it.info,
            it.alignment,
            it.entry_size
        ]);
        json!([image.name(it.name).to_str().unwrap(), header])
    });
    let relocations = image.relocations().iter().map(|it| json!([it.site, it.target, it.kind, it.addend]));
    json!({"image": image.bytes(), "sections": Value::from_iter(sections), "relocations": Value::from_iter(relocations)})
}

#[test]
fn the_layout_is_tinygrads() {
    if !have_llvm() || !have(&["jitcore-python"]) {
        return;
    }
    let folder = Folder::new();
    let mut files = vec![clang(&folder, AMDGPU, "a.cl", include_str!("kernel.cl"), "")];
    folder.shell("ld.lld-22 -shared a.o -o a.hsaco");
    files.push(read(&folder, "a.hsaco"));
    let (relocatable, linked) = (lay_out(&files[0]), lay_out(&files[1]));
    assert!(relocatable.relocations().iter().any(|it| it.kind == 5), "no R_AMDGPU_REL64");
    let text = linked.section(".text").unwrap();
    assert!(text.address != 0 && linked.symbol("scale").unwrap().value == text.address);

    for (target, flags) in [
        ("x86_64-none-unknown-elf", "-fPIC -ffreestanding -fno-ident"),
        ("x86_64-linux-gnu", "-g -ffunction-sections"),
        ("aarch64-linux-gnu", "-fPIC"),
        ("i386-linux-gnu", "-fno-pic"),
        ("riscv32-none-elf", "-mno-relax"),
    ] {
        files.push(clang(&folder, target, "a.c", PLAIN, flags));
    }
    let cases: Vec<_> = (0..files.len()).flat_map(|file| [(file, 1), (file, 128)]).collect();
    let mut python = Command::new("jitcore-python");
    python.arg(format!("{ROOT}/tests/image/tinygrad_layout.py"));
    for &(file, alignment) in &cases {
        python.arg(format!("{}:{alignment}", folder.write(&file.to_string(), &files[file]).display()));
    }
    let printed = stdout_of(&mut python);
    assert_eq!(printed.lines().count(), cases.len());
    for (line, (file, alignment)) in printed.lines().zip(cases) {
        let theirs: Value = serde_json::from_str(line).unwrap();
        let ours = as_tinygrad_gives_it(&files[file], alignment);
        for key in ["sections", "relocations", "image"] {
            assert_eq!(ours[key], theirs[key], "the {key} of file {file}, aligned to {alignment}");
        }
    }
}

/// Each relocation's offset, type, symbol name and explicit addend.
type Listing = Vec<(u64, u64, String, Option<i64>)>;

fn readelf_listing(folder: &Folder, name: &str) -> Listing {
    let printed = folder.shell(&format!("llvm-readelf-22 --elf-output-style=JSON --relocations {name}"));
    let printed: Value = serde_json::from_str(&printed).unwrap();
    let tables = printed[0]["Relocations"].as_array().unwrap();
    let mut listing: Listing = (tables.iter().flat_map(|table| table["Relocs"].as_array().unwrap()))
        .map(|entry| {
            let entry = &entry["Relocation"];
            let symbol = entry["Symbol"]["Name"].as_str().unwrap().trim_matches('-').into();
            let addend =
                entry["Addend"].as_u64().map(|addend| (addend as i32).into()).or(entry["Addend"].as_i64());
            (entry["Offset"].as_u64().unwrap(), entry["Type"]["Value"].as_u64().unwrap(), symbol, addend)
        })
        .collect();
    listing.sort();
    listing
}

fn listing(image: &Image) -> Listing {
    let mut listing: Listing = (image.relocations().iter())
        .map(|it| {
            let (section, symbol) =
                (image.sections()[it.section as usize], image.symbols()[it.symbol as usize]);
            assert_eq!(it.target, symbol.value);
            let name = image.name(symbol.name).to_str().unwrap().into();
            let addend = (!it.implicit_addend).then_some(it.addend);
            (it.site - section.offset + section.address, it.kind.into(), name, addend)
        })
        .collect();
    listing.sort();
    listing
}

#[test]
fn every_class_and_byte_order_reads_as_llvm_reads_it() {
    if !have_llvm() {
        return;
    }
    let folder = Folder::new();
    let crel = "-Wa,--crel,--allow-experimental-crel";
    for (target, flags, link, is_64_bit, is_big_endian) in [
        ("i386-linux-gnu", "", "-z pack-relative-relocs", false, false),
        ("armeb-linux-gnueabi", "", "", false, true),
        ("powerpc-linux-gnu", crel, "", false, true),
        ("s390x-linux-gnu", "", "-z pack-relative-relocs", true, true),
        ("mips64el-linux-gnuabi64", "", "", true, false),
        ("x86_64-linux-gnu", crel, "-z rel", true, false),
    ] {
        clang(&folder, target, "a.c", PROGRAM, &format!("-fPIC {flags}"));
        folder.shell(&format!("ld.lld-22 -shared -Bsymbolic {link} a.o -o a.so"));
        for name in ["a.o", "a.so"] {
            let image = lay_out(&read(&folder, name));
            assert_eq!((image.header().is_64_bit, image.header().is_big_endian), (is_64_bit, is_big_endian));
            assert_eq!(listing(&image), readelf_listing(&folder, name), "{name} for {target}");

            let variable = |name| {
                let symbol = image.symbol(name).unwrap();
                image.bytes()[symbol.value as usize..][..symbol.size as usize].to_vec()
            };
            let width = if is_64_bit { 8 } else { 4 };
            let mut thousand = 1000u64.to_le_bytes()[..width].to_vec();
            if is_big_endian {
                thousand.reverse();
            }
            assert_eq!(variable("numbers")[..width], thousand, "{name} for {target}");
            assert_eq!(variable("zeroed"), vec![0; 300 * width], "{name} for {target}");
        }
    }
}

#[test]
fn what_tinygrad_forgets_gets_room_after_what_it_places() {
    let source = "char zeroed[999] = {0}; _Alignas(64) char common[77];
        __attribute__((constructor)) void start(void) { zeroed[0] = common[0]; }";
    let file = object("a.c", source, "-O0 -fcommon");
    let image = Image::new(&file, &Options::default().selection(Selection::Progbits)).unwrap();
    let [frames, array, bss] = [".eh_frame", ".init_array", ".bss"].map(|name| *image.section(name).unwrap());
    let [start, zeroed, common] = ["start", "zeroed", "common"].map(|name| image.symbol(name).unwrap().value);
    assert!(array.offset >= frames.offset + frames.size && bss.offset >= array.offset + 8);
    assert!(start == 0 && zeroed == bss.offset && common >= zeroed + 999 && common % 64 == 0);
    assert_eq!((image.bytes().len() as u64, image.alignment()), (common + 77, 64));
    assert!(image.relocations().iter().any(|it| (it.site, it.target) == (array.offset, 0)));

    let relocates_frames = |image: &Image| {
        image
            .relocations()
            .iter()
            .any(|it| image.name(image.sections()[it.section as usize].name) == c".eh_frame")
    };
    assert!(!relocates_frames(&image) && relocates_frames(&lay_out(&file)));
    assert!(lay_out(&file).section(".comment").unwrap().placed);
    assert!(!Image::new(&file, &allocated()).unwrap().section(".comment").unwrap().placed);
}

#[test]
fn fixed_sections_stay_and_an_origin_moves_them_all() {
    let folder = Folder::new();
    folder.compile("a.c", "long value = 5; long entry(void) { return value; }", "-O1");
    folder.shell("ld -e entry -Ttext=0x80000000 -Tdata=0x80100000 a.o -o high");
    let file = read(&folder, "high");
    assert_refused(Image::new(&file, &Options::default()), &["size of the image", "past the limit"]);
    assert_refused(Image::new(&file, &allocated().origin(0x8000_1000)), &["'.text'", "below the origin"]);
    let image = Image::new(&file, &Options::default().origin(0x8000_0000)).unwrap();
    assert_eq!(["entry", "value"].map(|name| image.symbol(name).unwrap().value), [0, 0x10_0000]);
    assert_eq!((image.bytes()[0x10_0000], image.section(".comment").unwrap().offset), (5, 0x10_0008));
    assert_eq!(image.apply(0x8000_0000, |_| None).unwrap(), image.bytes());
    assert_refused(image.apply(0, |_| None), &["not position-independent", "0x80000000"]);

    folder.shell("objcopy --change-section-address .data=0x400 a.o mixed.o");
    let image = lay_out(&read(&folder, "mixed.o"));
    assert_eq!(["value", "entry"].map(|name| image.symbol(name).unwrap().value), [0x400, 0x408]);
    folder.shell("objcopy --change-section-address .text=0x404 mixed.o");
    assert_refused(
        Image::open(folder.path("mixed.o"), &allocated()),
        &["mixed.o", "'.text' overlaps section '.data'"],
    );
}

#[test]
fn a_resolver_is_asked_once_for_each_symbol_and_a_failure_changes_nothing() {
    let mut image = lay_out(&c_object(PROGRAM));
    let before = image.relocations().to_vec();
    assert_refused(image.resolve(|name| (name == c"variable").then_some(1)), &["undefined symbol outside"]);
    assert_eq!(image.relocations(), before);
    let mut asked = Vec::new();
    let recording = |name: &std::ffi::CStr| {
        asked.push(name.to_str().unwrap().to_owned());
        externals(0x7000)(name)
    };
    image.resolve(recording).unwrap();
    asked.sort();
    assert_eq!(asked, ["absent", "outside", "variable"]);
    let call = image.relocations().iter().find(|it| it.target == 0x7000).unwrap();
    assert_eq!(image.symbols()[call.symbol as usize].kind, SymbolKind::Resolved);
}

#[test]
fn more_sections_than_a_header_can_count() {
    let source = ".macro one\n.section .s\\@,\"a\"\n.byte 1\n.endm\n.rept 66000\none\n.endr\n.globl last\nlast: .dc.a last\n";
    let image = Image::new(&object("a.s", source, ""), &allocated().min_alignment(2)).unwrap();
    let last = image.symbol("last").unwrap();
    assert!(last.section > 66000 && last.value == 2 * 65999 + 1);
    assert_eq!((image.relocations()[0].site, image.relocations()[0].target), (last.value, last.value));
}
