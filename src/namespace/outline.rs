//! Learning a module's names without compiling or linking it.

use jitcore_base::error::Result;
use jitcore_base::room::check_room;
use jitcore_base::sort::arranged;
use jitcore_ir::{GlobalKind, Linkage, Visibility};
use jitcore_link::arch::{Arch, Host};
use jitcore_link::input::{Home, Label, NameBudget, Object, without_default_version};
use object::{LittleEndian as LE, elf};

use super::module::Definition;

/// What a table entry and a definition take, with room to grow.
const BYTES_PER_NAME: usize = 512;

#[derive(Default)]
pub struct Outline {
    pub definitions: Vec<Definition>,
    /// Whether it has constructors or destructors.
    pub has_constructors: bool,
}

/// A global symbol of an object.
pub struct Global<'a> {
    pub name: &'a [u8],
    pub is_defined: bool,
    pub is_function: bool,
    pub is_weak: bool,
    pub is_hidden: bool,
}

pub fn parse<'a>(bytes: &'a [u8], label: Label<'a>) -> Result<Object<'a>> {
    Object::parse(bytes, label, Host::MACHINE)
}

/// The global symbols that other modules may share.
pub fn globals<'a>(object: &Object<'a>) -> impl Iterator<Item = Result<Global<'a>>> {
    let mut budget = NameBudget::new(object.label, object.bytes);
    let read = move |index: usize| {
        let symbol = &object.symbols[index];
        let name = without_default_version(object.symbol_name(symbol)?);
        budget.spend(name.len())?;
        let home = object.home(index, symbol)?;
        let (flags, is_link_once) = match home {
            Home::Section(section) => {
                let section = object.section(section)?;
                (section.sh_flags.get(LE), object.section_name_onward(section).starts_with(b".gnu.linkonce."))
            }
            _ => (elf::SHF_ALLOC, false),
        };
        let is_shared = flags.contains(elf::SHF_ALLOC) && !name.is_empty() && !is_compiler_helper(name);
        Ok(is_shared.then(|| Global {
            name,
            is_defined: home != Home::Undefined,
            is_function: flags.contains(elf::SHF_EXECINSTR) && symbol.st_type() != elf::STT_OBJECT,
            is_weak: matches!(symbol.st_bind(), elf::STB_WEAK | elf::STB_GNU_UNIQUE)
                || home == Home::Common
                || flags.contains(elf::SHF_GROUP)
                || is_link_once,
            is_hidden: matches!(symbol.st_visibility(), elf::STV_HIDDEN | elf::STV_INTERNAL),
        }))
    };
    (object.first_global..object.symbols.len()).map(read).filter_map(Result::transpose)
}

/// Every object that uses one of these has a copy. Sharing them would make all modules depend on the first.
fn is_compiler_helper(name: &[u8]) -> bool {
    let prefixes: [&[u8]; _] = [b"DW.ref.", b"__clang_call_terminate", b"jitcore.tier."];
    prefixes.iter().any(|prefix| name.starts_with(prefix))
}

/// `name` may run on past its end.
fn is_startup_section(name: &[u8]) -> bool {
    let prefixes: [&[u8]; _] = [b".init", b".fini", b".preinit_array", b".ctors", b".dtors"];
    prefixes.iter().any(|prefix| name.starts_with(prefix))
}

impl Outline {
    pub fn of_object(object: &Object<'_>) -> Result<Self> {
        check_room(
            (object.symbols.len() - object.first_global) * BYTES_PER_NAME + 2 * object.symbol_names.len(),
        )?;
        let mut definitions = Vec::new();
        for global in globals(object) {
            if let Global { name, is_defined: true, is_function, is_weak, is_hidden } = global? {
                definitions.push(Definition { name: name.into(), is_function, is_weak, is_hidden });
            }
        }
        // `name` and `name@@VERSION` may be one definition.
        if memchr::memchr(b'@', object.symbol_names).is_some() {
            definitions = arranged(definitions, |it| &it.name).collect();
            definitions.dedup_by(|first, second| first.name == second.name);
        }
        let mut names = object.sections.iter().map(|section| object.section_name_onward(section));
        Ok(Self { definitions, has_constructors: names.any(is_startup_section) })
    }

    pub fn of_ir(module: &jitcore_ir::Module) -> Self {
        let mut outline = Self::default();
        for global in module.globals.iter().filter(|global| global.is_defined()) {
            let name = &module[global.name];
            outline.has_constructors |= matches!(name, b"llvm.global_ctors" | b"llvm.global_dtors")
                || is_startup_section(&module[global.section]);
            if global.linkage.is_local()
                || name.is_empty()
                || name.starts_with(b"llvm.")
                || is_compiler_helper(name)
            {
                continue;
            }
            let is_function = match global.kind {
                GlobalKind::Variable { .. } => false,
                GlobalKind::Alias(_) => {
                    matches!(module.types.kind(global.ty), jitcore_ir::TypeKind::Function { .. })
                }
                GlobalKind::Function(_) | GlobalKind::IndirectFunction(_) => true,
            };
            outline.definitions.push(Definition {
                // This byte tells LLVM to take the rest as it is.
                name: without_default_version(name.strip_prefix(b"\x01").unwrap_or(name)).into(),
                is_function,
                is_weak: global.linkage != Linkage::External || global.comdat.is_some(),
                is_hidden: global.visibility == Visibility::Hidden,
            });
        }
        outline
    }
}
