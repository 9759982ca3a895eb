//! Inputs that the fuzz targets found, rebuilt by hand.

mod handmade;
mod support;

use handmade::{ADDRESS, CODE, CONSTANT, HOST, Object, WRITABLE, with_headers};
use jitcore::Engine;
use jitcore::image::{Image, Options};
use object::{LittleEndian as LE, elf};
use support::{LinkTrusted, assert_refused};

#[test]
fn aligning_past_the_end_of_the_address_space_does_not_move_a_section_back() {
    for (origin, first) in [(u64::MAX - 0xfff, 1), (u64::MAX - 0x1fff, 16)] {
        let mut object = Object::new();
        object.section(".first", CONSTANT, 1, &vec![1; first]);
        object.section(".second", CONSTANT, 0x2000, &[2; 32]);
        let image = Image::new(&object.finish(), &Options::default().origin(origin));
        assert_refused(image, &["past the end of the address space"]);
    }
}

#[test]
fn a_got_entry_needs_a_symbol_table() {
    let kind = if HOST == elf::EM_AARCH64 { elf::R_AARCH64_ADR_GOT_PAGE } else { elf::R_X86_64_GOT64 };
    let mut object = Object::new();
    let text = object.section(".text", CODE, 4, &[0; 8]);
    object.relocate(text, [(0, kind, 0, 8)]);
    let bytes = with_headers(object.finish(), |_, sections| {
        let table = sections.iter_mut().find(|section| section.sh_type.get(LE) == elf::SHT_SYMTAB).unwrap();
        table.sh_size.set(LE, 0);
        table.sh_info.set(LE, 0);
    });
    assert_refused(Engine::new().unwrap().library("a").object(&bytes).link_trusted(), &["no symbol table"]);
}

#[test]
fn an_indirect_function_must_be_in_code() {
    for binding in [elf::STB_LOCAL, elf::STB_GLOBAL, elf::STB_WEAK] {
        let mut object = Object::new();
        let data = object.section(".data", WRITABLE, 8, &[0; 8]);
        let chosen = object.symbol("chosen", binding.0 << 4 | elf::STT_GNU_IFUNC.0, data, 0, 8);
        object.relocate(data, [(0, ADDRESS, chosen, 0)]);
        let linked = Engine::new().unwrap().library("a").object(&object.finish()).link_trusted();
        assert_refused(linked, &["'chosen'", "not executable"]);
    }
}
