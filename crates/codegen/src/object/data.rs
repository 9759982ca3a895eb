//! Variables and their initialisers.

use jitcore_ir::{
    Align, ConstantKind, Error, GlobalKind, Linkage, Module, Result, Type, TypeKind, Value, ValueKind,
};

use super::expressions::{Base, Sum, evaluate, too_complex};
use super::{Contents, ObjectWriter, Referent, is_directive};
use crate::symbols::{Symbol, is_near};

const DEFAULT_PRIORITY: u64 = 65_535;

/// Whether the constant has anything but zeroes, and whether it may hold an address.
fn survey(module: &Module, value: Value) -> (bool, bool) {
    let ValueKind::Constant(index) = value.kind() else { return (true, true) };
    match module.constants[index].kind {
        _ if module.types.size(module.constants[index].ty) == 0 => (false, false),
        ConstantKind::Undefined | ConstantKind::Zero => (false, false),
        ConstantKind::Bits(bits) => (bits != 0, false),
        ConstantKind::Data(bytes) => (module[bytes].iter().any(|&byte| byte != 0), false),
        ConstantKind::Splat(lane) => survey(module, lane),
        ConstantKind::Aggregate(members) => {
            let mut has_content = false;
            let has_address = module[members].iter().any(|&member| {
                let (content, address) = survey(module, member);
                has_content |= content;
                address
            });
            (has_content, has_address)
        }
        ConstantKind::Expression(..) | ConstantKind::BlockAddress { .. } | ConstantKind::EmptyAssembly => {
            (true, true)
        }
    }
}

impl ObjectWriter<'_> {
    pub(super) fn place_variable(&mut self, index: usize) -> Result<()> {
        let (module, global) = (self.module, &self.module.globals[index]);
        let GlobalKind::Variable { initializer: Some(value), is_constant } = global.kind else {
            return Ok(());
        };
        if is_directive(module, global) || global.linkage == Linkage::Common && !global.is_thread_local {
            return Ok(());
        }
        let size = module.types.size(global.ty);
        if size > super::LARGEST_SECTION {
            return Err(Error::declined("a variable of over 1 GiB"));
        }
        let (name, (has_content, has_address)) = (&module[global.section], survey(module, value));
        let is_named = |usual: Contents| {
            name.strip_prefix(usual.usual_name()).is_some_and(|rest| matches!(rest, [] | [b'.', ..]))
        };
        let is_blank = !has_content
            && (name.is_empty() || is_named(Contents::Zeroes) || is_named(Contents::ThreadZeroes));
        let contents = match (global.is_thread_local, is_constant) {
            (true, _) if is_blank => Contents::ThreadZeroes,
            (true, _) => Contents::ThreadData,
            _ if is_named(Contents::Constructors) => Contents::Constructors,
            _ if is_named(Contents::Destructors) => Contents::Destructors,
            _ if is_named(Contents::Code) => Contents::Code,
            (_, true) if has_address => Contents::Relocated,
            (_, true) => Contents::Constants,
            _ if is_blank => Contents::Zeroes,
            _ => Contents::Data,
        };
        let section = self.section(contents, name, global.comdat)?;
        // Distinct variables have distinct addresses.
        let room = if name.is_empty() { size.max(1) } else { size };
        let home = self.reserve(section, room, variable_align(module, index))?;
        self.homes[index] = Some(super::Home { size, ..home });
        Ok(())
    }

    pub(super) fn write_variable(&mut self, index: usize) -> Result<()> {
        let (module, global) = (self.module, &self.module.globals[index]);
        let GlobalKind::Variable { initializer: Some(value), .. } = global.kind else { return Ok(()) };
        match (self.homes[index], &module[global.name]) {
            (Some(home), _) => {
                let section = &mut self.sections[home.section as usize];
                if !section.contents.is_stored() {
                    return Ok(());
                }
                if section.contents == Contents::Code {
                    section.bytes[home.offset as usize..][..home.size as usize].fill(0);
                }
                self.write_constant(home.section, home.offset, value)
            }
            (_, b"llvm.global_ctors") => self.add_startup_list(Contents::Constructors, value),
            (_, b"llvm.global_dtors") => self.add_startup_list(Contents::Destructors, value),
            (_, name) if global.linkage == Linkage::Appending && !name.starts_with(b"llvm.") => {
                Err(Error::declined("appending linkage"))
            }
            _ => Ok(()),
        }
    }

    /// Each entry has a priority, a function, and perhaps a global with which it is kept or dropped.
    fn add_startup_list(&mut self, contents: Contents, list: Value) -> Result<()> {
        let module = self.module;
        for &entry in members(module, list) {
            let &[priority, function, ref key @ ..] = members(module, entry) else { continue };
            if evaluate(module, function)?.plus.is_none() {
                break;
            }
            let key = key.first().map(|&key| evaluate(module, key)).transpose()?.and_then(|key| key.plus);
            let comdat = match key {
                Some(Base::Global(key)) if !module.globals[key].is_defined() => continue,
                Some(Base::Global(key)) => module.globals[key].comdat,
                _ => None,
            };
            let name = match module.bits_of(priority).unwrap_or_default() {
                DEFAULT_PRIORITY.. => Vec::new(),
                priority => [contents.usual_name(), format!(".{priority:05}").as_bytes()].concat(),
            };
            let section = self.section(contents, &name, comdat)?;
            let slot = self.reserve(section, 8, Align(3))?;
            self.write_sum(section, slot.offset, 8, evaluate(module, function)?)?;
        }
        Ok(())
    }

    fn write_constant(&mut self, section: u32, offset: u64, value: Value) -> Result<()> {
        let (module, types) = (self.module, &self.module.types);
        let ValueKind::Constant(index) = value.kind() else {
            return self.write_sum(section, offset, 8, evaluate(module, value)?);
        };
        let (ty, kind) = (module.constants[index].ty, module.constants[index].kind);
        let (size, bytes) =
            (types.stored_size(ty) as usize, &mut self.sections[section as usize].bytes[offset as usize..]);
        let members = match kind {
            _ if size == 0 => return Ok(()),
            ConstantKind::Undefined | ConstantKind::Zero => return Ok(()),
            ConstantKind::Bits(bits) => {
                bytes[..size].copy_from_slice(&bits.to_le_bytes()[..size]);
                return Ok(());
            }
            ConstantKind::Data(data) => {
                bytes[..data.len()].copy_from_slice(&module[data]);
                return Ok(());
            }
            ConstantKind::Expression(..)
            | ConstantKind::BlockAddress { .. }
            | ConstantKind::EmptyAssembly => {
                return self.write_sum(section, offset, size, evaluate(module, value)?);
            }
            ConstantKind::Aggregate(members) => &module[members],
            ConstantKind::Splat(ref lane) => std::slice::from_ref(lane),
        };
        match types.kind(ty) {
            TypeKind::Vector { element, len } => {
                self.write_lanes(section, offset, element, members.iter().cycle().take(len as usize))
            }
            TypeKind::Array { element, .. } => (0..).zip(members).try_for_each(|(at, &it)| {
                self.write_constant(section, offset + at * types.size(element), it)
            }),
            _ => types
                .offsets(ty)
                .iter()
                .zip(members)
                .try_for_each(|(at, &it)| self.write_constant(section, offset + at, it)),
        }
    }

    /// Lanes lie next to one another, even where they are not whole bytes.
    fn write_lanes<'v>(
        &mut self,
        section: u32,
        offset: u64,
        element: Type,
        lanes: impl Iterator<Item = &'v Value>,
    ) -> Result<()> {
        let width = self.module.types.bits(element);
        for (first_bit, &lane) in (0..).map(|lane| lane * width).zip(lanes) {
            if width.is_multiple_of(8) {
                self.write_constant(section, offset + first_bit / 8, lane)?;
                continue;
            }
            let Sum { plus: None, minus: None, offset: bits } = evaluate(self.module, lane)? else {
                return Err(too_complex());
            };
            for bit in (0..width.min(64)).filter(|bit| bits >> bit & 1 != 0).map(|bit| first_bit + bit) {
                self.sections[section as usize].bytes[(offset + bit / 8) as usize] |= 1 << (bit % 8);
            }
        }
        Ok(())
    }

    /// The section and the offset, if the base is in this object.
    fn home_of(&self, base: Base) -> Result<Option<(u32, u64)>> {
        match base {
            Base::Block { function, block } => self.block_home(function, block).map(Some),
            Base::Global(index) => Ok(self.homes[index].map(|home| (home.section, home.offset))),
        }
    }

    fn write_sum(&mut self, section: u32, offset: u64, size: usize, sum: Sum) -> Result<()> {
        let (mut addend, mut is_relative) = (sum.offset, false);
        let mut referent = match sum.plus {
            Some(Base::Global(index)) if self.module.globals[index].is_thread_local => {
                return Err(Error::declined("the address of a thread-local variable in an initialiser"));
            }
            Some(Base::Global(index)) => Some(Referent::Symbol(Symbol(index as u32))),
            Some(Base::Block { function, block }) => {
                let (text, start) = self.block_home(function, block)?;
                addend = addend.wrapping_add(start);
                Some(Referent::Section(text))
            }
            None => None,
        };
        if let Some(minus) = sum.minus {
            let (home, start) = self.home_of(minus)?.ok_or_else(too_complex)?;
            addend = addend.wrapping_sub(start);
            let near = match sum.plus {
                Some(Base::Global(index)) if is_near(self.module, &self.module.globals[index]) => {
                    self.homes[index]
                }
                _ => None,
            };
            if referent == Some(Referent::Section(home)) {
                referent = None;
            } else if let Some(near) = near.filter(|near| near.section == home) {
                (referent, addend) = (None, addend.wrapping_add(near.offset));
            } else if home == section && referent.is_some() {
                (addend, is_relative) = (addend.wrapping_add(offset), true);
            } else {
                return Err(too_complex());
            }
        }
        let Some(referent) = referent else {
            let bytes = addend.to_le_bytes();
            self.sections[section as usize].bytes[offset as usize..][..size].copy_from_slice(&bytes[..size]);
            return Ok(());
        };
        let (kind, addend) = match (size, is_relative) {
            (8, false) => (self.cpu.absolute_64, addend as i64),
            (8, true) => (self.cpu.relative_64, addend as i64),
            (4, false) => (self.cpu.absolute_32, (addend as i32).into()),
            (4, true) => (self.cpu.relative_32, (addend as i32).into()),
            _ => return Err(too_complex()),
        };
        self.sections[section as usize].relocations.try_reserve(1).map_err(|_| Error::no_memory())?;
        self.relocate(section, offset, kind, referent, addend);
        Ok(())
    }
}

/// An aggregate's members. Any other constant has none.
pub fn members(module: &Module, value: Value) -> &[Value] {
    match value.kind() {
        ValueKind::Constant(index) => match module.constants[index].kind {
            ConstantKind::Aggregate(members) => &module[members],
            _ => &[],
        },
        _ => &[],
    }
}

/// Unless the module says, it is what LLVM prefers: 16 bytes for anything larger than that.
pub fn variable_align(module: &Module, index: usize) -> Align {
    let (types, global) = (&module.types, &module.globals[index]);
    let natural = types.align(global.ty);
    match global.align {
        Some(align) if global.section.is_empty() => align.max(natural),
        Some(align) => align,
        None if types.size(global.ty) > 16 && global.section.is_empty() => natural.max(Align(4)),
        None if matches!(types.kind(global.ty), TypeKind::Struct { is_packed: false, .. }) => {
            natural.max(Align(3))
        }
        None => natural,
    }
}
