//! WebAssembly objects, as compilers write them for a linker, and finished modules.

mod interface;
mod module;
mod symbols;

use std::borrow::Cow;
use std::fmt::Write;

use jitcore_base::error::{Error, Result};
use jitcore_base::room::check_room;
use jitcore_base::text::printable;
use jitcore_link::input::{Label, NameBudget};
use wasmparser::{Import, RelocationType, SegmentFlags, TypeRef};

use self::module::{Module, Outcome};
use crate::disasm::cpu::Cpu;
use crate::disasm::unit::{Content, Draft, Origin, Site, Target};

/// The draft's section that holds every body. Data segments follow it in order.
const CODE: u32 = 0;
/// The memory that reading takes, for a file that is mostly symbols and relocations.
const MODULE_BYTES_PER_BYTE: usize = 32;

pub fn read<'a>(bytes: &'a [u8], label: Label<'a>) -> Result<Draft<'a>> {
    let damaged = |cause: Box<dyn std::error::Error>| {
        Error::input(
            label,
            format_args!(
                "the WebAssembly file is truncated or damaged: {}",
                printable(cause.to_string().as_bytes())
            ),
        )
    };
    check_room(MODULE_BYTES_PER_BYTE * bytes.len())?;
    let names = NameBudget::new(label, bytes);
    (Module::parse(bytes).and_then(|module| Reader::read(&module, names)))
        .map_err(|cause| cause.downcast().map_or_else(damaged, |error| *error))
}

/// `MemoryAddrLeb` is `R_WASM_MEMORY_ADDR_LEB`.
pub fn spell_kind(kind: u32, text: &mut String) {
    text.push_str("R_WASM");
    for letter in
        RelocationType::try_from(kind as u8).map(|kind| format!("{kind:?}")).unwrap_or_default().chars()
    {
        write!(text, "{}{}", if letter.is_ascii_uppercase() { "_" } else { "" }, letter.to_ascii_uppercase())
            .ok();
    }
}

struct Reader<'m, 'a> {
    module: &'m Module<'a>,
    draft: Draft<'a>,
    /// What each symbol stands for.
    targets: Vec<Target>,
    /// The imported functions, globals, tags and tables, each in the order of their indices.
    imports: [Vec<&'m Import<'a>>; 4],
    /// A type's spelling and an import's name are copied for each of their users.
    names: NameBudget<'a>,
    names_counted: usize,
}

impl<'m, 'a> Reader<'m, 'a> {
    fn read(module: &'m Module<'a>, names: NameBudget<'a>) -> Outcome<Draft<'a>> {
        let mut reader = Self {
            module,
            draft: Draft::new(Cpu::Wasm32),
            targets: Vec::new(),
            imports: Default::default(),
            names,
            names_counted: 0,
        };
        for import in &module.imports {
            match import.ty {
                TypeRef::Func(_) | TypeRef::FuncExact(_) => reader.imports[0].push(import),
                TypeRef::Global(_) => reader.imports[1].push(import),
                TypeRef::Tag(_) => reader.imports[2].push(import),
                TypeRef::Table(_) => reader.imports[3].push(import),
                TypeRef::Memory(_) => {}
            }
        }
        reader.add_sections()?;
        for symbol in &module.symbols {
            reader.add_symbol(symbol)?;
            reader.count_names()?;
        }
        reader.define_other_functions()?;
        reader.add_relocations()?;
        reader.add_interface()?;
        Ok(reader.draft)
    }

    /// Counts the names that the draft has gained.
    fn count_names(&mut self) -> Result<()> {
        let first = std::mem::replace(&mut self.names_counted, self.draft.names.len());
        self.names.spend(self.draft.names[first..].iter().map(|name| name.len()).sum())
    }

    fn add_sections(&mut self) -> Outcome {
        let (module, draft) = (self.module, &mut self.draft);
        let name = draft.add_name(&b"code"[..]);
        draft.add_section(name, Content::Code, module.slice(self.module.code()));
        for (index, (_, range)) in module.segments.iter().enumerate() {
            let info = module.segment_infos.get(index);
            let content = match info {
                Some(info) if info.flags.contains(SegmentFlags::STRINGS) => Content::Strings(1),
                Some(info) if info.name.starts_with(".rodata") => Content::Pool,
                _ => Content::Variables,
            };
            let name = draft.add_name(info.map_or_else(
                || format!("(segment {index})").into_bytes().into(),
                |info| Cow::from(info.name.as_bytes()),
            ));
            draft.add_section(name, content, module.slice(range.clone()));
        }
        draft.types =
            module.signatures.iter().map(|signature| draft.named(signature.clone().into_bytes())).collect();
        for index in 0..self.imports[0].len() {
            let import = self.draft.named(import_name(module, self.imports[0][index], None));
            self.draft.functions.push(import);
            self.count_names()?;
        }
        let bodies = module.bodies.iter().map(|body| Target::label(CODE, body.start - module.code().start));
        self.draft.functions.extend(bodies);
        Ok(())
    }

    fn add_relocations(&mut self) -> Outcome {
        let module = self.module;
        for &(section, entry) in &module.relocations {
            let at = module.section_starts.get(section as usize).ok_or("relocations name no section")?
                + u64::from(entry.offset);
            let segment = module.segments.partition_point(|(_, range)| range.end <= at);
            let (section, start, size) = match module.segments.get(segment) {
                _ if module.code().contains(&at) => (CODE, module.code().start, 0),
                Some((_, range)) if range.contains(&at) => {
                    (segment as u32 + 1, range.start, entry.ty.extent() as u8)
                }
                _ => continue,
            };
            let targets =
                if entry.ty == RelocationType::TypeIndexLeb { &self.draft.types } else { &self.targets };
            let target =
                targets.get(entry.index as usize).ok_or("a relocation names no symbol")?.plus(entry.addend);
            let site = Site {
                offset: at - start,
                size,
                kind: entry.ty as u32,
                origin: Origin::None,
                is_direct: false,
                target,
            };
            self.draft.sections[section as usize].sites.push(site);
        }
        Ok(())
    }
}

/// The symbol's name, with the import's own where that is not the default.
fn import_name(module: &Module<'_>, import: &Import<'_>, symbol: Option<&str>) -> Vec<u8> {
    let name = match (import.module, symbol.filter(|&symbol| symbol != import.name)) {
        ("env", None) => import.name.into(),
        (module, None) => format!("{module}.{}", import.name),
        (module, Some(symbol)) => format!("{symbol}={module}.{}", import.name),
    };
    match import.ty {
        TypeRef::Func(index) => with_type(module, &name, Some(&index)),
        TypeRef::Tag(tag) => with_type(module, &name, Some(&tag.func_type_idx)),
        _ => name.into_bytes(),
    }
}

/// The bytes of a call do not say what it passes, so a function's type is part of its name.
fn with_type(module: &Module<'_>, name: &str, index: Option<&u32>) -> Vec<u8> {
    let signature = index.and_then(|&index| module.signatures.get(index as usize));
    format!(
        "{name}{}",
        signature.map_or("", |signature| signature
            .trim_start_matches("(func")
            .strip_suffix(')')
            .unwrap_or(signature))
    )
    .into_bytes()
}
