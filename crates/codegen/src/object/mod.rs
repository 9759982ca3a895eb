//! The object: where each global goes, and what the linker is told of it.

mod data;
mod elf;
mod expressions;
mod tier_table;
mod unwind;

use jitcore_ir::{Align, ConstantKind, Error, Global, GlobalKind, Linkage, Module, Result};
use object::elf::RelocationType;

pub use self::unwind::TypeInfos;
use crate::cpu::{Cpu, Description, MachineCode};
use crate::lower::Lowering;
use crate::symbols::{Symbol, is_indirect};

/// The linker's limit for code, and far more than any module's initialised data.
const LARGEST_SECTION: u64 = 1 << 30;
const CODE_ALIGN: Align = Align(4);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Contents {
    Code,
    Constants,
    /// Constants that hold addresses.
    Relocated,
    Data,
    Zeroes,
    ThreadData,
    ThreadZeroes,
    Constructors,
    Destructors,
    Frames,
    Handlers,
}

impl Contents {
    const COUNT: usize = Self::Handlers as usize + 1;

    fn usual_name(self) -> &'static [u8] {
        const NAMES: [&str; Contents::COUNT] = [
            ".text",
            ".rodata",
            ".data.rel.ro",
            ".data",
            ".bss",
            ".tdata",
            ".tbss",
            ".init_array",
            ".fini_array",
            ".eh_frame",
            ".gcc_except_table",
        ];
        NAMES[self as usize].as_bytes()
    }

    fn is_stored(self) -> bool {
        !matches!(self, Self::Zeroes | Self::ThreadZeroes)
    }
}

struct Section {
    /// Empty for the usual one.
    name: Vec<u8>,
    contents: Contents,
    comdat: Option<u32>,
    align: Align,
    size: u64,
    bytes: Vec<u8>,
    relocations: Vec<Relocation>,
}

#[derive(Clone, Copy)]
struct Relocation {
    offset: u32,
    kind: RelocationType,
    referent: Referent,
    addend: i64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Referent {
    Symbol(Symbol),
    Section(u32),
}

/// Where a global is defined.
#[derive(Clone, Copy)]
struct Home {
    section: u32,
    offset: u64,
    size: u64,
}

/// A name, or else the contents; and a comdat.
type SectionKey = (Vec<u8>, Option<Contents>, Option<u32>);

pub struct ObjectWriter<'a> {
    module: &'a Module,
    cpu: &'static Description,
    sections: Vec<Section>,
    /// The sections that have their usual names and no comdat, and the others.
    usual: [Option<u32>; Contents::COUNT],
    special: foldhash::HashMap<SectionKey, u32>,
    /// By global.
    homes: Vec<Option<Home>>,
    /// The blocks whose addresses the module takes, by function: each with its offset there.
    blocks: foldhash::HashMap<u32, foldhash::HashMap<u32, u32>>,
    unwinding: unwind::Shared,
}

impl<'a> ObjectWriter<'a> {
    pub fn new(module: &'a Module, cpu: &dyn Cpu) -> Self {
        let mut blocks = foldhash::HashMap::<_, foldhash::HashMap<_, _>>::default();
        for constant in &module.constants {
            if let ConstantKind::BlockAddress { function, block } = constant.kind {
                blocks.entry(function).or_default().insert(block, 0);
            }
        }
        Self {
            module,
            cpu: cpu.description(),
            sections: Vec::with_capacity(4),
            usual: [None; Contents::COUNT],
            special: Default::default(),
            homes: vec![None; module.globals.len()],
            blocks,
            unwinding: Default::default(),
        }
    }

    /// What the tables of symbols and sections may take.
    pub fn bytes_for_globals(module: &Module) -> usize {
        const BYTES_PER_GLOBAL: usize = 128;
        const BYTES_PER_COMDAT: usize = 1024;
        let named = module.globals.iter().filter(|global| !global.section.is_empty()).count();
        BYTES_PER_GLOBAL * module.globals.len()
            + BYTES_PER_COMDAT * (module.comdats.len() + named)
            + module.bytes.len()
    }

    /// Globals that name one section share it, which is then fit for the most demanding of them.
    fn section(&mut self, contents: Contents, name: &[u8], comdat: Option<u32>) -> Result<u32> {
        let next = self.sections.len() as u32;
        let number = match (name, comdat) {
            ([], None) => *self.usual[contents as usize].get_or_insert(next),
            _ => *self
                .special
                .entry((name.into(), name.is_empty().then_some(contents), comdat))
                .or_insert(next),
        };
        if number == next {
            let (name, align, bytes, relocations) = (name.into(), Align(0), Vec::new(), Vec::new());
            self.sections.push(Section { name, contents, comdat, align, size: 0, bytes, relocations });
        }
        let section = &mut self.sections[number as usize];
        let is_plain_data =
            |contents| matches!(contents, Contents::Constants | Contents::Relocated | Contents::Data);
        if is_plain_data(contents) && is_plain_data(section.contents) {
            section.contents =
                if contents as u8 > section.contents as u8 { contents } else { section.contents };
        } else if contents != section.contents {
            return Err(Error::declined(
                "a section that holds both code and data, or thread-local and other data",
            ));
        }
        Ok(number)
    }

    /// Makes room in a section, which is zero until it is written.
    fn reserve(&mut self, number: u32, size: u64, align: Align) -> Result<Home> {
        let section = &mut self.sections[number as usize];
        let offset = section.size.next_multiple_of(align.bytes());
        (section.size, section.align) = (offset + size, section.align.max(align));
        if section.size > LARGEST_SECTION {
            return Err(Error::declined("a module with over 1 GiB of one kind of data"));
        }
        if section.contents.is_stored() {
            let (bytes, padding) =
                (&mut section.bytes, if section.contents == Contents::Code { self.cpu.trap_byte } else { 0 });
            let missing = section.size as usize - bytes.len();
            bytes.try_reserve(missing).map_err(|_| Error::no_memory())?;
            bytes.resize(section.size as usize, padding);
        }
        Ok(Home { section: number, offset, size })
    }

    fn append(&mut self, number: u32, bytes: &[u8], align: Align) -> Result<Home> {
        let home = self.reserve(number, bytes.len() as u64, align)?;
        self.sections[number as usize].bytes[home.offset as usize..].copy_from_slice(bytes);
        Ok(home)
    }

    fn relocate(&mut self, section: u32, offset: u64, kind: RelocationType, referent: Referent, addend: i64) {
        self.sections[section as usize].relocations.push(Relocation {
            offset: offset as u32,
            kind,
            referent,
            addend,
        });
    }

    pub fn add_function(&mut self, index: usize, code: &MachineCode, lowering: &Lowering<'_>) -> Result<()> {
        let global = &self.module.globals[index];
        let text = self.section(Contents::Code, &self.module[global.section], global.comdat)?;
        let home = self.append(text, &code.code, global.align.unwrap_or_default().max(CODE_ALIGN))?;
        self.homes[index] = Some(home);
        let mut constants = home;
        if !code.constants.is_empty() {
            let section = self.section(Contents::Constants, &[], None)?;
            let align = Align(4 + u8::from(lowering.builder.function.frame.has_wide_parts));
            constants = self.append(section, &code.constants, align)?;
        }
        self.sections[text as usize].relocations.extend(code.relocations.iter().map(|it| Relocation {
            offset: home.offset as u32 + it.offset,
            kind: it.kind,
            referent: it.symbol.map_or(Referent::Section(constants.section), Referent::Symbol),
            addend: it.addend + if it.symbol.is_none() { constants.offset as i64 } else { 0 },
        }));
        for (&block, offset) in self.blocks.get_mut(&(index as u32)).into_iter().flatten() {
            *offset = lowering.label_of(block).map_or(0, |label| code.labels[label as usize]);
        }
        self.add_unwind_entry(home, code, lowering)
    }

    /// The section and the offset of a block whose address is taken.
    fn block_home(&self, function: u32, block: u32) -> Result<(u32, u64)> {
        let home = self.homes[function as usize]
            .zip(self.blocks.get(&function).and_then(|blocks| blocks.get(&block)));
        let (home, &offset) =
            home.ok_or_else(|| Error::declined("the address of a block that is not compiled"))?;
        Ok((home.section, home.offset + u64::from(offset)))
    }

    pub fn add_variables(&mut self) -> Result<()> {
        let module = self.module;
        let in_global = |global: &Global, error: Error| error.at(global.offset).within(&module[global.name]);
        let defined = || module.globals.iter().enumerate().filter(|(_, global)| global.is_defined());
        // An initialiser may hold the distance to any other global, so all are placed first.
        for step in [Self::place_variable, Self::place_alias, Self::write_variable] {
            defined().try_for_each(|(index, global)| {
                step(self, index).map_err(|error| in_global(global, error))
            })?;
        }
        Ok(())
    }

    fn place_alias(&mut self, index: usize) -> Result<()> {
        let global = &self.module.globals[index];
        let kind = match global.kind {
            GlobalKind::Alias(ifunc) if is_indirect(self.module, global) => {
                self.module.globals[ifunc.index()].kind
            }
            kind => kind,
        };
        let (GlobalKind::Alias(target) | GlobalKind::IndirectFunction(target)) = kind else {
            return Ok(());
        };
        let (base, offset) = expressions::aliasee(self.module, target)?;
        let home = self.homes[base].ok_or_else(|| Error::invalid("an alias must lead to a definition"))?;
        let types = &self.module.types;
        let size = match global.kind {
            GlobalKind::Alias(_) if types.is_sized(global.ty) => types.size(global.ty),
            _ => home.size.saturating_sub(offset),
        };
        self.homes[index] = Some(Home { offset: home.offset.wrapping_add(offset), size, ..home });
        Ok(())
    }
}

/// Whether a global only tells LLVM something.
fn is_directive(module: &Module, global: &Global) -> bool {
    global.linkage == Linkage::Appending || module[global.section] == *b"llvm.metadata"
}
