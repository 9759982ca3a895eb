//! Objects, linked.

use jitcore::limits;
use object::LittleEndian as LE;
use object::elf::{self, SectionFlags};

use crate::handmade::{
    ADDRESS, CODE, CONSTANT, FUNCTION, GLOBAL, LOCAL, Object, Section, WEAK, WRITABLE, leb, with_headers,
};
use crate::{MIB, Trial, long_name};

const THREAD_LOCAL: SectionFlags = SectionFlags(WRITABLE.0 | elf::SHF_TLS.0);
const MANY: usize = 40_000;

fn trial<T>(build: impl FnOnce(&mut Object) -> T) -> Trial {
    let mut object = Object::new();
    build(&mut object);
    Trial::of(object.with_entry().finish())
}

#[test]
fn a_file_past_the_limit_is_not_read() {
    let trial = trial(|_| ()).lengthened(limits::INPUT_BYTES + 1);
    for command in ["run input", "image input", "disasm input", "diff input input"] {
        trial.gives(command, 2, "past the limit");
    }
}

#[test]
fn tables_past_the_limits_are_not_read() {
    let edited = |edit: fn(&mut elf::FileHeader64<LE>, &mut [elf::SectionHeader64<LE>])| {
        Trial::of(with_headers(Object::new().with_entry().finish(), edit)).lengthened(3 << 30)
    };
    edited(|header, sections| {
        header.e_shnum.set(LE, 0);
        sections[0].sh_size.set(LE, limits::SECTIONS + 1);
    })
    .does_not_link("section count");
    edited(|_, sections| {
        let table = sections.iter_mut().find(|section| section.sh_type.get(LE) == elf::SHT_SYMTAB).unwrap();
        table.sh_size.set(LE, 24 * (limits::SYMBOLS + 1));
    })
    .does_not_link("symbol count");
}

#[test]
fn sizes_past_the_limits_are_refused() {
    trial(|it| it.zeroes(".bss", WRITABLE, limits::DATA_BYTES + 1)).does_not_link("writable data");
    trial(|it| it.zeroes(".tbss", THREAD_LOCAL, limits::THREAD_LOCAL_BYTES + 1))
        .does_not_link("thread-local");
    trial(|it| it.section(".data", WRITABLE, 2 * limits::ALIGNMENT, b"1")).does_not_link("alignment");
    trial(|it| it.section(".tdata", THREAD_LOCAL, limits::ALIGNMENT, b"1")).does_not_link("alignment");
    trial(|it| [0; 5].map(|_| it.section(".rodata", CONSTANT, limits::ALIGNMENT, b"1")))
        .does_not_link("code and");
    trial(|it| it.symbol("c", GLOBAL, elf::SHN_COMMON.0.into(), 8, u64::MAX)).does_not_link("writable data");
}

#[test]
fn zeroes_and_padding_take_no_memory() {
    trial(|it| it.zeroes(".bss", WRITABLE, 2 << 30)).links();
    trial(|it| it.zeroes(".tbss", THREAD_LOCAL, limits::THREAD_LOCAL_BYTES)).links();
    for (name, flags) in [(".text", CODE), (".rodata", CONSTANT), (".data", WRITABLE)] {
        for align in [16 * MIB, limits::ALIGNMENT / 2] {
            trial(|it| [0; 2].map(|_| it.section(name, flags, align, b"1234"))).links();
        }
    }
}

#[test]
fn padding_between_functions_takes_no_memory_and_exceptions_cross_it() {
    let source = r#"
        [[gnu::section(".text.a")]] void fail() { throw 42L; }
        [[gnu::section(".text.b")]] void call() { fail(); }
        extern "C" long entry() { try { call(); } catch (long thrown) { return thrown; } return 0; }"#;
    // The assembler would store the padding, so the alignments are raised afterwards.
    let bytes = with_headers(crate::support::object("a.cpp", source, "-fPIC"), |_, sections| {
        for code in sections.iter_mut().filter(|section| section.sh_flags.get(LE).contains(CODE)) {
            code.sh_addralign.set(LE, limits::ALIGNMENT / 2);
        }
    });
    let trial = Trial { resident: 32 * MIB, ..Trial::of(bytes) };
    trial.gives("run -lstdc++ --entry entry input", 0, "42");
}

#[test]
fn filler_that_must_be_written_is_limited() {
    trial(|it| [0; 3].map(|_| it.section(".init", CODE, limits::ALIGNMENT, b""))).does_not_link("filler");
    trial(|it| [it.zeroes("set", WRITABLE, 60 * MIB), it.section("set", WRITABLE, 1, b"1")])
        .does_not_link("filler");
    trial(|it| it.zeroes(".init_array", WRITABLE, 60 * MIB)).does_not_link("filler");
    trial(|it| [0; 100].map(|_| it.section(".tdata", THREAD_LOCAL, 2 * MIB, b"1"))).does_not_link("padding");
}

#[test]
fn tables_cannot_overlap() {
    let block = vec![0; 24 << 16];
    let repeated = |first: &dyn Fn(&mut Object) -> u32| {
        trial(|it| {
            let section = first(it);
            it.repeat(section, MANY);
            it.zeroes(".last", WRITABLE, 0)
        })
    };
    repeated(&|it| it.section(".data", WRITABLE, 1, &block)).does_not_link("overlap");
    repeated(&|it| {
        let data = it.section(".data", WRITABLE, 1, &[0; 8]);
        it.table(elf::SHT_RELA, data, &block)
    })
    .does_not_link("repeats");

    let members = [1].into_iter().chain(std::iter::repeat_n(MANY as u32 + 5, 400_000));
    let members: Vec<u8> = members.flat_map(u32::to_le_bytes).collect();
    let groups = repeated(&|it| it.table(elf::SHT_GROUP, 0, &members)).with("other", Object::new().finish());
    groups.gives("run --entry entry input other", 2, "overlap");
}

#[test]
fn a_long_name_cannot_be_shared_by_many() {
    let builders: [fn(&mut Object, u32); 4] = [
        |it, name| {
            it.sections.extend([Section { name, flags: CONSTANT.0, ..Section::default() }].repeat(MANY))
        },
        |it, name| (0..MANY as u32).for_each(|skip| _ = it.symbol_named(name + skip, WEAK, 0, 0, 0)),
        |it, name| (0..MANY).for_each(|_| _ = it.symbol_named(name, LOCAL, 0, 0, 0)),
        |it, name| {
            let signature = it.symbol_named(name, LOCAL, 0, 0, 0);
            (0..MANY).for_each(|_| _ = it.table(elf::SHT_GROUP, signature, &[1, 0, 0, 0]));
        },
    ];
    for build in builders {
        let trial = trial(|it| {
            let name = it.name(long_name());
            build(it, name);
        });
        trial.does_not_link("the length of the names");
        trial.gives("disasm input", 2, "the length of the names");
    }
}

#[test]
fn names_may_share_their_bytes_up_to_the_limit() {
    let sharing = |users: usize| {
        trial(|it| {
            let name = it.name("n".repeat(2000));
            (0..users).for_each(|_| _ = it.symbol_named(name, WEAK, 0, 0, 0));
        })
    };
    sharing(50).links();
    sharing(MANY).does_not_link("the length of the names");
}

#[test]
fn a_few_long_names_are_fine() {
    trial(|it| {
        let section = it.section(&long_name(), CONSTANT, 1, b"1");
        it.symbol(long_name(), GLOBAL, section, 0, 1)
    })
    .links();
}

#[test]
fn a_user_with_a_long_name_is_not_repeated_for_every_undefined_symbol() {
    trial(|it| {
        let data = it.section(".data", WRITABLE, 8, &[0; 8]);
        it.symbol(long_name(), FUNCTION, data, 0, 8);
        let symbols: Vec<_> =
            (0..MANY).map(|number| it.symbol(format!("u{number}"), GLOBAL, 0, 0, 0)).collect();
        it.relocate(data, symbols.into_iter().map(|symbol| (0, ADDRESS, symbol, 0)))
    })
    .does_not_link("undefined symbols");
}

#[test]
fn a_crel_count_is_not_believed() {
    let trial = trial(|it| {
        let data = it.section(".data", WRITABLE, 8, &[0; 8]);
        it.table(elf::SHT_CREL, data, &leb(1 << 60 | 4))
    });
    for command in ["run input", "image input", "disasm input"] {
        trial.gives(command, 2, "damaged");
    }
}

#[test]
fn a_long_cie_is_not_read_for_every_frame() {
    let letters = [b"z".as_slice(), &vec![b'S'; MIB as usize - 1], &[0; 7]].concat();
    let cie = [&(letters.len() as u32 + 5).to_le_bytes()[..], &[0, 0, 0, 0, 1], &letters].concat();
    let mut table = cie.repeat(3);
    for number in 0..MANY {
        let distance = table.len() + 4 - number % 3 * cie.len();
        table.extend([20, distance as u32, 0, 0, 0, 0].map(u32::to_le_bytes).as_flattened());
    }
    trial(|it| it.section(".eh_frame", CONSTANT, 8, &table)).does_not_link("damaged");
}

#[test]
fn many_sections_and_symbols_link() {
    let mut trial = trial(|it| {
        for number in 0..MANY {
            let section = it.section(&format!("set{}", MANY - number), WRITABLE, 8, &[0; 8]);
            let start = it.symbol(format!("__start_set{}", number + 1), GLOBAL, 0, 0, 0);
            it.relocate(section, [(0, ADDRESS, start, 0)]);
        }
    });
    trial.resident = 128 * MIB;
    trial.links();
}

#[cfg(target_arch = "x86_64")]
#[test]
fn many_detours_link() {
    trial(|it| {
        // lea rax, [rip + far], for two symbols that no placement reaches together.
        let text = it.section(".text.far", CODE, 1, &b"\x48\x8d\x05\0\0\0\0".repeat(MANY));
        let far =
            [1 << 60, 1 << 61].map(|at| it.symbol(format!("far{at}"), GLOBAL, elf::SHN_ABS.0.into(), at, 0));
        it.relocate(text, (0..MANY).rev().map(|at| (7 * at as u64 + 3, elf::R_X86_64_PC32, far[at % 2], -4)))
    })
    .links();
}
