//! Images, stack maps, listings and comparisons.

use jitcore::image::limits::{GROWTH_BYTES, RELOCATIONS};
use object::elf;

use crate::handmade::{ADDRESS, CODE, CONSTANT, FUNCTION, GLOBAL, LOCAL, Object, WRITABLE, leb, wasm};
use crate::{MIB, Trial, long_name};

const MANY: u64 = 20_000;

#[test]
fn an_image_takes_no_memory_for_its_zeroes() {
    for (zeroes, code, fragment) in
        [(GROWTH_BYTES - MIB, 0, ".bss"), (GROWTH_BYTES + MIB, 2, "past the limit")]
    {
        let mut object = Object::new();
        object.zeroes(".bss", WRITABLE, zeroes);
        let trial = Trial::of(object.with_entry().finish());
        trial.gives("image input", code, fragment);
        trial.gives("image input --base 0 --output /dev/null", code, if code == 0 { "" } else { fragment });
    }
}

#[test]
fn a_long_section_name_is_not_read_for_every_table_or_symbol() {
    let mut tables = Object::new();
    let section = tables.section(&long_name(), CONSTANT, 1, &[0; 8]);
    (0..4 * MANY).for_each(|_| _ = tables.relocate(section, []));
    let trial = Trial::of(tables.finish());
    trial.gives("image input --sections progbits --output /dev/null", 0, "");
    trial.gives("disasm input", 2, "the length of the names");

    let mut symbols = Object::new();
    let section = symbols.section(&long_name(), CONSTANT, 1, &[0; MANY as usize]);
    (0..MANY).for_each(|at| _ = symbols.symbol(format!("s{at}"), GLOBAL, section, at, 1));
    Trial::of(symbols.finish()).gives("disasm input", 2, "the length of the names");
}

#[test]
fn a_location_cannot_stand_for_thousands_of_roots() {
    let location = |kind: u32, size: u32| [kind | size << 16, 7, 0];
    let mut words = vec![3, 1, 0, 1, 0, 0, 8, 0, 1, 0, 0, 0, 0, 60_003 << 16];
    words.extend([location(4, 8); 3].as_flattened());
    words.extend(location(3, 0xfff8).repeat(60_000));
    words.extend([0; 3]);
    let mut object = Object::new();
    object.section(
        ".llvm_stackmaps",
        CONSTANT,
        8,
        &words.into_iter().flat_map(u32::to_le_bytes).collect::<Vec<_>>(),
    );
    let trial = Trial::of(object.with_entry().finish());
    trial.gives("stackmaps input", 2, "past the limit of 256");
    trial.does_not_link("past the limit of 256");
}

/// An object with a table of `MANY` pointers. `target` gives the symbol that they count from.
fn pointers(target: impl FnOnce(&mut Object) -> u32, step: i64) -> Vec<u8> {
    let mut object = Object::new();
    let symbol = target(&mut object);
    let table = object.section(".data", WRITABLE, 8, &vec![0; 8 * MANY as usize]);
    (0..MANY).for_each(|at| _ = object.symbol(format!("p{at}"), GLOBAL, table, 8 * at, 8));
    object.relocate(table, (0..MANY).map(|at| (8 * at, ADDRESS, symbol, step * at as i64)));
    object.finish()
}

#[test]
fn a_long_name_or_string_is_not_read_at_every_use() {
    let trial = Trial::of(pointers(|it| it.symbol(long_name(), GLOBAL, 0, 0, 0), 0));
    trial.gives("disasm input", 2, "the names used");
    trial.gives("diff input input", 2, "the names used");

    let string = |it: &mut Object| {
        let text = it.section(".rodata", CONSTANT, 1, (long_name() + "\0").as_bytes());
        it.symbol("", LOCAL, text, 0, 0)
    };
    Trial::of(pointers(string, 0)).with("empty", Object::new().finish()).gives("diff input empty", 1, "");
    Trial::of(pointers(string, 0)).gives("disasm input", 0, "");
}

#[test]
fn a_chain_of_constants_is_compared_once() {
    let chain = |last: u8| {
        let link = move |it: &mut Object| {
            let bytes = [vec![0; 8 * MANY as usize], vec![last]].concat();
            let links = it.section(".data.rel.ro", CONSTANT, 8, &bytes);
            let start = it.symbol("", LOCAL | elf::STT_SECTION.0, links, 0, 0);
            it.relocate(links, (0..MANY).map(|at| (8 * at, ADDRESS, start, 8 * at as i64 + 8)));
            start
        };
        pointers(link, 8)
    };
    let trial = Trial::of(chain(1)).with("other", chain(2));
    trial.gives("diff input input", 0, "");
    trial.gives("diff input other", 1, "");
}

#[test]
fn a_table_of_the_functions_that_use_it_is_compared_once() {
    let mut object = Object::new();
    let [text, table] = [(".text", CODE), (".data.rel.ro", CONSTANT)]
        .map(|(name, flags)| object.section(name, flags, 8, &vec![0; 8 * MANY as usize]));
    let [code, start] =
        [text, table].map(|section| object.symbol("", LOCAL | elf::STT_SECTION.0, section, 0, 0));
    (0..MANY).for_each(|at| _ = object.symbol(format!("f{at}"), FUNCTION, text, 8 * at, 8));
    object.relocate(text, (0..MANY).map(|at| (8 * at, ADDRESS, start, 0)));
    object.relocate(table, (0..MANY).map(|at| (8 * at, ADDRESS, code, 8 * at as i64)));
    Trial::of(object.finish()).gives("diff input input", 0, "equivalent");
}

#[test]
fn an_image_with_too_many_relocations_is_refused_before_they_are_listed() {
    let (mut object, count) = (Object::new(), RELOCATIONS as usize + 1);
    let data = object.section(".data", WRITABLE, 8, &[0; 8]);
    object.table(elf::SHT_CREL, data, &[leb(count << 3 | 4), vec![0; count]].concat());
    Trial::of(object.finish()).gives("image input", 2, "the relocation count");
}

#[test]
fn a_long_wasm_type_is_not_copied_for_every_function() {
    let signature = [&[0x60][..], &leb(1000), &[0x7f; 1000], &[0]].concat();
    let count = 100_000;
    let imported = wasm(&[(1, &signature, 1), (2, b"\0\0\0\0", count)]);
    let defined = wasm(&[(1, &signature, 1), (3, b"\0", count), (10, b"\x02\0\x0b", count)]);
    for file in [imported, defined] {
        Trial::of(file).gives("disasm input", 2, "the length of the names");
    }
}

#[test]
fn links_cannot_multiply_a_folder() {
    let trial = Trial::of(b"");
    trial
        .folder
        .shell("for n in $(seq 30); do mkdir $n; ln -s ../$((n + 1)) $n/a; ln -s ../$((n + 1)) $n/b; done");
    trial.gives("disasm 1", 2, "the number of ways");
}
