//! The module's own records: variables, functions' headers, aliases and comdats.

use std::collections::VecDeque;

use foldhash::{HashSet, HashSetExt};
use jitcore_base::text::printable;

use super::codes::module;
use super::stream::{Fields, Record};
use super::{Reader, Typed, damaged, enums, unknown};
use crate::{Comdat, Error, Function, Global, GlobalKind, Result, Span, TypeKind, Value};

#[derive(Default)]
pub struct Globals {
    /// The string table is the start of the module's bytes.
    names_len: usize,
    has_version: bool,
    sections: Vec<Span<u8>>,
    /// Each global with the number of its initializer, target or personality, which comes later.
    awaited: Vec<(usize, u64)>,
    /// The functions whose bodies are still to come, in order.
    pub bodiless: VecDeque<usize>,
}

impl Reader {
    pub(super) fn keep_names(&mut self, names: &[u8]) -> Result<()> {
        /// For the triple and the data layout.
        const MORE_BYTES: usize = 256;
        self.meter.take(names.len())?;
        self.module.bytes.reserve(names.len() + MORE_BYTES);
        self.globals.names_len = Span::append(&mut self.module.bytes, names).len();
        Ok(())
    }

    pub(super) fn module_record(&mut self, code: u64, mut record: Record) -> Result<()> {
        /// In the tables here, and in that which finds a repeated name.
        const BYTES_PER_RECORD: usize = 64;
        self.meter.take(BYTES_PER_RECORD)?;
        match code {
            module::VERSION => match record.field()? {
                2 => self.globals.has_version = true,
                version => return Err(unknown("version", version)),
            },
            _ if !self.globals.has_version => return Err(damaged("the module has no version")),
            module::TRIPLE => self.module.triple = self.string(record),
            module::DATA_LAYOUT => self.module.data_layout = self.string(record),
            module::SECTION_NAME => {
                let name = self.string(record);
                self.globals.sections.push(name);
            }
            module::ASSEMBLY if record.all(|field| (field as u8).is_ascii_whitespace()) => {}
            module::ASSEMBLY => return Err(Error::declined("inline assembly")),
            module::COLLECTOR_NAME => return Err(Error::declined("a garbage collector's statepoints")),
            module::COMDAT => {
                let name = self.name(&mut record)?;
                let is_deduplicated = match record.field()? {
                    1 => true,
                    4 => false,
                    _ => return Err(Error::invalid("ELF has only the comdats 'any' and 'nodeduplicate'")),
                };
                self.module.comdats.push(Comdat { name, is_deduplicated });
            }
            module::VARIABLE | module::FUNCTION | module::ALIAS | module::INDIRECT_FUNCTION => {
                let name = self.name(&mut record)?;
                let global = Global { name, ty: self.ty(record.field()?)?, ..Global::BLANK };
                let global = match code {
                    module::VARIABLE => self.variable(global, record),
                    module::FUNCTION => self.function(global, record),
                    _ => self.alias(global, record, code == module::ALIAS),
                };
                let global = global.map_err(|error| error.within(&self.module[name]))?;
                let value = Value::global(self.module.globals.len());
                self.values.push(Typed { value, ty: global.address_type });
                self.module.globals.push(global);
            }
            module::SOURCE_FILENAME | module::SYMBOL_TABLE_OFFSET | module::HASH => {}
            _ => return Err(unknown("record of a module", code)),
        }
        Ok(())
    }

    pub(super) fn string(&mut self, record: Record) -> Span<u8> {
        let start = self.module.bytes.len();
        self.module.bytes.extend(record.map(|field| field as u8));
        Span::since(start, &self.module.bytes)
    }

    fn name(&mut self, record: &mut Record) -> Result<Span<u8>> {
        let [start, len] = record.fields()?.map(|field| field as usize);
        let end = start.checked_add(len).filter(|&end| end <= self.globals.names_len);
        let end = end.ok_or_else(|| damaged("a name is not in the string table"))?;
        self.limits.expand(len).map(|()| Span::new(start..end))
    }

    fn await_value(&mut self, number: Option<u64>) {
        self.globals.awaited.extend(number.map(|number| (self.module.globals.len(), number)));
    }

    /// The section and the comdat count from 1, and 0 is none.
    fn placed(&mut self, global: Global, [align, section, comdat]: [u64; 3]) -> Result<Global> {
        let section = match section.checked_sub(1) {
            Some(index) => {
                *self.globals.sections.get(index as usize).ok_or_else(|| damaged("a section is missing"))?
            }
            None => Span::EMPTY,
        };
        self.limits.expand(section.len())?;
        if comdat > self.module.comdats.len() as u64 {
            return Err(damaged("a comdat is missing"));
        }
        Ok(Global {
            align: enums::alignment(align)?,
            section,
            comdat: (comdat as u32).checked_sub(1),
            ..global
        })
    }

    fn variable(&mut self, global: Global, mut record: Record) -> Result<Global> {
        const IS_CONSTANT: u64 = 1;
        const HAS_VALUE_TYPE: u64 = 2;
        let [flags, initializer, linkage, align, section] = record.fields()?;
        let [visibility, thread_local, _, _, _, comdat, _, is_final] = record.optional();
        if flags & HAS_VALUE_TYPE == 0 {
            return Err(damaged("a variable has no type"));
        }
        self.await_value(initializer.checked_sub(1));
        let global = Global {
            kind: GlobalKind::Variable { initializer: None, is_constant: flags & IS_CONSTANT != 0 },
            address_type: self.module.types.pointer(flags >> 2)?,
            is_thread_local: thread_local != 0,
            ..linked(global, [linkage, visibility, is_final])?
        };
        self.placed(global, [align, section, comdat])
    }

    fn function(&mut self, global: Global, mut record: Record) -> Result<Global> {
        let [convention, is_declaration, linkage, attributes, align, section, visibility] =
            record.fields()?;
        let [collector, _, prologue, _, comdat, prefix, personality, is_final, address_space] =
            record.optional();
        let TypeKind::Function { parameters, is_variadic, .. } = self.module.types.kind(global.ty) else {
            return Err(damaged("a function has another type"));
        };
        if collector != 0 {
            return Err(Error::declined("a garbage collector's statepoints"));
        }
        if prologue != 0 || prefix != 0 {
            return Err(Error::declined("data before a function's code"));
        }
        self.limits.expand(parameters.len())?;
        self.await_value(personality.checked_sub(1));
        if is_declaration == 0 {
            self.globals.bodiless.push_back(self.module.globals.len());
        }
        let signature = self.signature(attributes, convention, is_variadic, parameters.len())?;
        let global = Global {
            kind: GlobalKind::Function(Function { signature, ..Function::default() }),
            address_type: self.module.types.pointer(address_space)?,
            ..linked(global, [linkage, visibility, is_final])?
        };
        self.placed(global, [align, section, comdat])
    }

    fn alias(&mut self, global: Global, mut record: Record, is_alias: bool) -> Result<Global> {
        let [address_space, target, linkage, visibility] = record.fields()?;
        let itself = Value::global(self.module.globals.len());
        let (kind, thread_local, is_final) = match record.optional() {
            [_, thread_local, _, is_final] if is_alias => (GlobalKind::Alias(itself), thread_local, is_final),
            [is_final, ..] => (GlobalKind::IndirectFunction(itself), 0, is_final),
        };
        self.await_value(Some(target));
        Ok(Global {
            kind,
            address_type: self.module.types.pointer(address_space)?,
            is_thread_local: thread_local != 0,
            ..linked(global, [linkage, visibility, is_final])?
        })
    }

    pub(super) fn finish_globals(&mut self) -> Result<()> {
        if !self.globals.bodiless.is_empty() {
            return Err(damaged("a function's body is missing"));
        }
        for (index, number) in std::mem::take(&mut self.globals.awaited) {
            let name = self.module.globals[index].name;
            self.attach(index, number).map_err(|error| error.within(&self.module[name]))?;
        }
        let module = &self.module;
        check_distinct(module.globals.iter().map(|global| &module[global.name]), '@')?;
        check_distinct(module.comdats.iter().map(|comdat| &module[comdat.name]), '$')
    }

    fn attach(&mut self, index: usize, number: u64) -> Result<()> {
        let Typed { value, ty } = self.constant(number)?;
        self.check_global_expansion(value)?;
        let global = &mut self.module.globals[index];
        let expected = match &mut global.kind {
            GlobalKind::Variable { initializer, .. } => {
                *initializer = Some(value);
                global.ty
            }
            GlobalKind::Function(function) => {
                function.personality = Some(value);
                ty
            }
            GlobalKind::Alias(target) | GlobalKind::IndirectFunction(target) => {
                *target = value;
                global.address_type
            }
        };
        self.check_type(ty, expected)
    }
}

fn linked(global: Global, [linkage, visibility, is_final]: [u64; 3]) -> Result<Global> {
    let (linkage, visibility) = (enums::linkage(linkage)?, enums::visibility(visibility)?);
    Ok(Global { linkage, visibility, is_final: is_final != 0, ..global })
}

fn check_distinct<'a>(mut names: impl ExactSizeIterator<Item = &'a [u8]>, sigil: char) -> Result<()> {
    if names.len() < 2 {
        return Ok(());
    }
    let mut seen = HashSet::with_capacity(names.len());
    match names.find(|name| !name.is_empty() && !seen.insert(*name)) {
        Some(name) => Err(Error::invalid(format_args!("'{sigil}{}' is defined twice", printable(name)))),
        None => Ok(()),
    }
}
