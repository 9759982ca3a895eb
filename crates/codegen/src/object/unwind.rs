//! `.eh_frame`, and the tables that tell a personality routine where a function's handlers are.
//!
//! ```text
//! | header | call sites | actions | type slots, the last first | filters |
//!                                                               ^ the header says where this is
//! ```

use jitcore_ir::{Align, Error, Module, Op, Result, TypeKind, Value};

use super::data::members;
use super::expressions::{Base, Sum, evaluate};
use super::{Contents, Home, ObjectWriter, Referent};
use crate::cpu::MachineCode;
use crate::lower::Lowering;
use crate::symbols::Symbol;

/// DWARF's encodings of a pointer: a signed 32-bit distance; the same to a slot that holds it; none.
const RELATIVE: u8 = 0x1b;
const INDIRECT: u8 = 0x9b;
const OMITTED: u8 = 0xff;
const LEB128: u8 = 1;

/// The types that a function catches, each a global's number or else "anything".
#[derive(Default)]
pub struct TypeInfos {
    types: Vec<Option<usize>>,
    selectors: foldhash::HashMap<Option<usize>, u32>,
}

fn global_of(module: &Module, value: Value) -> Result<Option<usize>> {
    match evaluate(module, value)? {
        Sum { plus: None, minus: None, offset: 0 } => Ok(None),
        Sum { plus: Some(Base::Global(index)), minus: None, offset: 0 } => Ok(Some(index)),
        _ => Err(Error::declined("a personality or an exception's type that is not a global")),
    }
}

/// The types in a clause, if it is a filter.
fn filter_types(module: &Module, clause: Value) -> Option<&[Value]> {
    matches!(module.types.kind(module.type_of(&[], clause)), TypeKind::Array { .. })
        .then(|| members(module, clause))
}

impl TypeInfos {
    /// What a landing pad is given when it catches the type.
    pub fn selector(&mut self, module: &Module, type_info: Value) -> Result<u32> {
        if type_info.as_local().is_some() {
            return Err(Error::invalid("an exception's type must be a constant"));
        }
        let global = global_of(module, type_info)?;
        Ok(*self.selectors.entry(global).or_insert_with(|| {
            self.types.push(global);
            self.types.len() as u32
        }))
    }

    pub fn add_clauses(&mut self, module: &Module, clauses: &[Value]) -> Result<()> {
        let types = clauses
            .iter()
            .flat_map(|clause| filter_types(module, *clause).unwrap_or(std::slice::from_ref(clause)));
        types.into_iter().try_for_each(|&type_info| self.selector(module, type_info).map(drop))
    }
}

/// What a module's functions share.
#[derive(Default)]
pub struct Shared {
    /// The offsets of the CIEs, by personality.
    common_entries: smallvec::SmallVec<[(Option<usize>, u64); 2]>,
    /// Words that hold globals' addresses.
    slots: foldhash::HashMap<usize, Home>,
    entry: Vec<u8>,
}

fn unsigned(bytes: &mut Vec<u8>, mut value: u64) {
    while value >= 0x80 {
        bytes.push(value as u8 | 0x80);
        value >>= 7;
    }
    bytes.push(value as u8);
}

fn signed(bytes: &mut Vec<u8>, mut value: i64) {
    while !(-0x40..0x40).contains(&value) {
        bytes.push(value as u8 | 0x80);
        value >>= 7;
    }
    bytes.push(value as u8 & 0x7f);
}

impl ObjectWriter<'_> {
    fn refer_to(&mut self, from: Home, offset: usize, to: Home) {
        let kind = self.cpu.relative_32;
        self.relocate(
            from.section,
            from.offset + offset as u64,
            kind,
            Referent::Section(to.section),
            to.offset as i64,
        );
    }

    fn slot_for(&mut self, global: usize) -> Result<Home> {
        if let Some(&slot) = self.unwinding.slots.get(&global) {
            return Ok(slot);
        }
        let section = self.section(Contents::Relocated, &[], None)?;
        let slot = self.reserve(section, 8, Align(3))?;
        self.relocate(section, slot.offset, self.cpu.absolute_64, Referent::Symbol(Symbol(global as u32)), 0);
        self.unwinding.slots.insert(global, slot);
        Ok(slot)
    }

    /// Adds a CIE or an FDE, whose `pieces` follow its length.
    fn add_entry(&mut self, frames: u32, pieces: &[&[u8]]) -> Result<Home> {
        let mut entry = std::mem::take(&mut self.unwinding.entry);
        let size = (4 + pieces.iter().map(|piece| piece.len()).sum::<usize>()).next_multiple_of(8);
        entry.clear();
        entry.reserve(size.max(128));
        entry.extend_from_slice(&(size as u32 - 4).to_le_bytes());
        pieces.iter().for_each(|piece| entry.extend_from_slice(piece));
        entry.resize(size, 0);
        let home = self.append(frames, &entry, Align(3));
        self.unwinding.entry = entry;
        home
    }

    fn common_entry(&mut self, frames: u32, personality: Option<usize>) -> Result<u64> {
        const MOST_KEPT: usize = 8;
        if let Some(&(_, offset)) = self.unwinding.common_entries.iter().find(|known| known.0 == personality)
        {
            return Ok(offset);
        }
        let (letters, data): (&[u8], &[u8]) = match personality {
            Some(_) => (b"zPLR\0", &[7, INDIRECT, 0, 0, 0, 0, RELATIVE, RELATIVE]),
            None => (b"zR\0", &[1, RELATIVE]),
        };
        let factors = self.cpu.unwind_factors;
        let entry =
            self.add_entry(frames, &[&[0, 0, 0, 0, 1], letters, factors, data, self.cpu.unwind_at_entry])?;
        if let Some(personality) = personality {
            let slot = self.slot_for(personality)?;
            self.refer_to(entry, 9 + letters.len() + factors.len() + 2, slot);
        }
        self.unwinding.common_entries.truncate(MOST_KEPT);
        self.unwinding.common_entries.push((personality, entry.offset));
        Ok(entry.offset)
    }

    pub(super) fn add_unwind_entry(
        &mut self,
        function: Home,
        code: &MachineCode,
        lowering: &Lowering<'_>,
    ) -> Result<()> {
        let personality = lowering.function.personality.filter(|_| !code.call_sites.is_empty());
        let personality = personality.map(|value| global_of(self.module, value)).transpose()?.flatten();
        let frames = self.section(Contents::Frames, &[], None)?;
        let common = self.common_entry(frames, personality)?;
        let distance = (self.sections[frames as usize].size + 4 - common) as u32;
        let data: &[u8] = if personality.is_some() { &[4, 0, 0, 0, 0] } else { &[0] };
        let size = (function.size as u32).to_le_bytes();
        let entry = self.add_entry(frames, &[&distance.to_le_bytes(), &[0; 4], &size, data, &code.unwind])?;
        self.refer_to(entry, 8, function);
        if personality.is_some() {
            let handlers = self.add_handlers(code, lowering)?;
            self.refer_to(entry, 17, handlers);
        }
        Ok(())
    }

    fn add_handlers(&mut self, code: &MachineCode, lowering: &Lowering<'_>) -> Result<Home> {
        let (mut sites, mut actions, mut filters) = (Vec::new(), Vec::new(), Vec::new());
        let (mut first_actions, mut covered) = (foldhash::HashMap::default(), 0);
        let mut add_site =
            |fields: [u32; 4]| fields.into_iter().for_each(|field| unsigned(&mut sites, field.into()));
        // An exception from a call that no site covers would end the program.
        for site in &code.call_sites {
            let first_action = match first_actions.get(&site.pad) {
                Some(&known) => known,
                None => self.add_actions(lowering, site.pad, &mut actions, &mut filters)?,
            };
            first_actions.insert(site.pad, first_action);
            add_site([covered, site.start - covered, 0, 0]);
            add_site([site.start, site.end - site.start, code.labels[site.landing as usize], first_action]);
            covered = site.end;
        }
        add_site([covered, code.code.len() as u32 - covered, 0, 0]);

        let types = &lowering.type_infos.types;
        let mut body = vec![LEB128];
        unsigned(&mut body, sites.len() as u64);
        body.extend(sites.into_iter().chain(actions).chain(std::iter::repeat_n(0, 4 * types.len())));
        let mut table = vec![OMITTED, INDIRECT];
        unsigned(&mut table, body.len() as u64);
        table.append(&mut body);
        let types_end = table.len();
        table.append(&mut filters);
        let section = self.section(Contents::Handlers, &[], None)?;
        let table = self.append(section, &table, Align(2))?;
        for (selector, &type_info) in (1..).zip(types) {
            if let Some(global) = type_info {
                let slot = self.slot_for(global)?;
                self.refer_to(table, types_end - 4 * selector, slot);
            }
        }
        Ok(table)
    }

    /// Lists a landing pad's clauses in order, and gives the number by which a call site names the list.
    fn add_actions(
        &self,
        lowering: &Lowering<'_>,
        pad: u32,
        actions: &mut Vec<u8>,
        filters: &mut Vec<u8>,
    ) -> Result<u32> {
        let (module, pad) = (self.module, &lowering.body[pad as usize]);
        let (clauses, first) = (&module[pad.operands], actions.len() as u32 + 1);
        let selector =
            |type_info| global_of(module, type_info).map(|global| lowering.type_infos.selectors[&global]);
        let is_cleanup = pad.op == Op::LandingPad { is_cleanup: true };
        for (index, &clause) in clauses.iter().enumerate() {
            match filter_types(module, clause) {
                Some(allowed) => {
                    signed(actions, -1 - filters.len() as i64);
                    allowed.iter().try_for_each(|&it| {
                        selector(it).map(|selector| unsigned(filters, selector.into()))
                    })?;
                    filters.push(0);
                }
                None => signed(actions, selector(clause)?.into()),
            }
            // The distance from here to the next action, which follows at once.
            actions.push(u8::from(index + 1 < clauses.len() || is_cleanup));
        }
        if is_cleanup && !clauses.is_empty() {
            actions.extend([0, 0]);
        }
        Ok(if clauses.is_empty() { 0 } else { first })
    }
}
