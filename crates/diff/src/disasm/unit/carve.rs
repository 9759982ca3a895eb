//! Dividing sections into the atoms that symbols define, and the gaps between them.

use std::borrow::Cow;
use std::collections::VecDeque;
use std::ops::Range;

use foldhash::HashMap;
use jitcore_base::sort::Arrange;

use super::{Atom, AtomId, Content, Definition, Draft, Identity, PADDING, Target, without_serial_number};
use crate::disasm::cpu::{self, Cpu};

#[derive(Default)]
pub struct Carving {
    pub atoms: Vec<Atom>,
    pub properties: HashMap<AtomId, Vec<Property>>,
    /// Data that no symbol covers, by section and in order.
    pub gaps: Vec<(u32, Range<u64>)>,
}

pub struct Property {
    pub text: Cow<'static, str>,
    pub target: Option<Target>,
}

pub fn carve(draft: &mut Draft<'_>) -> Carving {
    let mut definitions = std::mem::take(&mut draft.definitions);
    // Of the symbols at one place, the first gives the atom its name.
    definitions.arrange_by(|symbol| (symbol.section, symbol.start));
    for symbols in definitions.chunk_by_mut(|a, b| (a.section, a.start) == (b.section, b.start)) {
        symbols.arrange_by(|symbol| {
            let size = std::cmp::Reverse(symbol.size.filter(|&size| size > 0));
            (size, symbol.is_local, &draft.names[symbol.name as usize])
        });
    }
    let mut carving = Carving::default();
    let mut rest = &definitions[..];
    for section in 0..draft.sections.len() as u32 {
        let own;
        (own, rest) = rest.split_at(rest.partition_point(|symbol| symbol.section == section));
        match draft.sections[section as usize].content {
            Content::Ignored => {}
            // `_GLOBAL_OFFSET_TABLE_` would make one blob of them.
            Content::Slots => carving.carve_section(draft, section, &[]),
            _ => carving.carve_section(draft, section, own),
        }
    }
    carving.attach(draft);
    carving.join_cold_parts(draft);
    carving
}

impl Carving {
    fn carve_section(&mut self, draft: &Draft<'_>, section: u32, symbols: &[Definition]) {
        let section_size = draft.sections[section as usize].size;
        let mut end = 0;
        let mut holder: Option<(AtomId, u64)> = None;
        for (index, symbol) in symbols.iter().enumerate() {
            let mut later = symbols[index + 1..].iter();
            if let Some((atom, start)) = holder
                .filter(|&(_, start)| symbol.start < end || symbol.start == start && symbol.size.is_none())
            {
                // A label inside an atom is nothing, and any other symbol there is a second name for that place.
                if !symbol.is_bare_label() {
                    let own_end = symbol.start + symbol.size.unwrap_or(0);
                    end = end.max(own_end);
                    self.atoms[atom as usize].size = self.atoms[atom as usize].size.max(own_end - start);
                    let alias = self.define(draft, symbol, 0);
                    let target = Target::label(section, start).plus((symbol.start - start) as i64);
                    self.add_property(alias, ".alias", Some(target));
                }
                continue;
            }
            self.add_gap(draft, section, end..symbol.start);
            let size = symbol.size.unwrap_or_else(|| {
                let next =
                    later.find(|next| next.start > symbol.start && !(next.is_bare_label() && symbol.is_code));
                next.map_or(section_size, |next| next.start) - symbol.start
            });
            end = symbol.start + size;
            let (mut symbol, mut size) = (*symbol, size);
            if symbol.size.is_none() && symbol.is_code {
                let extent = Extent::of(draft, section, symbol.start..end);
                symbol.is_code = !(symbol.is_bare_label() && extent.is_data);
                size = if extent.range.is_empty() { size } else { extent.range.end - symbol.start };
            }
            let atom = self.define(draft, &symbol, size);
            holder = Some((atom, symbol.start));
        }
        self.add_gap(draft, section, end..section_size);
    }

    fn define(&mut self, draft: &Draft<'_>, symbol: &Definition, size: u64) -> AtomId {
        let name = &*draft.names[symbol.name as usize];
        let content = draft.sections[symbol.section as usize].content;
        let is_constant = symbol.is_local && !symbol.is_code && content != Content::Variables;
        let identity = match symbol.is_local && (name.is_empty() || without_serial_number(name).is_some()) {
            true if is_constant => Identity::None,
            true => Identity::Unnamed,
            false => Identity::Named,
        };
        self.add(Atom {
            name: symbol.name,
            properties: if identity == Identity::None { Draft::NO_NAME } else { symbol.properties },
            is_code: symbol.is_code,
            is_piece: symbol.size.is_none(),
            is_constant,
            is_local: symbol.is_local,
            identity,
            ..nameless(draft, symbol.section, symbol.start..symbol.start + size)
        })
    }

    pub fn add(&mut self, atom: Atom) -> AtomId {
        self.atoms.push(atom);
        self.atoms.len() as AtomId - 1
    }

    pub fn add_property(&mut self, atom: AtomId, text: impl Into<Cow<'static, str>>, target: Option<Target>) {
        self.properties.entry(atom).or_default().push(Property { text: text.into(), target });
    }

    fn add_gap(&mut self, draft: &Draft<'_>, index: u32, gap: Range<u64>) {
        if gap.is_empty() {
            return;
        }
        let section = &draft.sections[index as usize];
        match section.content {
            Content::Code => {
                let Extent { range: mut code, is_data } = Extent::of(draft, index, gap);
                // lld fills the gaps in AArch64 code with zeros, which are no instruction there.
                if draft.cpu == Cpu::AArch64 && section.address.is_some() && !draft.is_placed {
                    let words = section.slice(code.start, code.end - code.start).rchunks_exact(4);
                    code.end -= 4 * words.take_while(|word| *word == [0; 4]).count() as u64;
                }
                if !code.is_empty() {
                    self.add(Atom {
                        is_code: !is_data,
                        is_constant: false,
                        identity: Identity::Unnamed,
                        ..nameless(draft, index, code)
                    });
                }
            }
            _ if section.pads_variables(&gap) => {}
            _ => self.gaps.push((index, gap)),
        }
    }

    fn attach(&mut self, draft: &mut Draft<'_>) {
        for attachment in std::mem::take(&mut draft.attachments) {
            let place = (attachment.section, attachment.start);
            let first = self.atoms.partition_point(|atom| (atom.section, atom.start) < place);
            let is_exact = self.atoms.get(first).is_some_and(|atom| (atom.section, atom.start) == place);
            let owner = if is_exact { Some(first) } else { first.checked_sub(1) };
            if let Some(owner) = owner {
                self.add_property(owner as AtomId, attachment.text, attachment.target);
            }
        }
    }

    /// GCC and Clang call the cold part of `f` `f.cold`.
    fn join_cold_parts(&mut self, draft: &Draft<'_>) {
        let name = |atom: &Atom| &*draft.names[atom.name as usize];
        let functions = || (0..).zip(&self.atoms).filter(|(_, atom)| atom.is_code);
        // Statics of several merged objects may share a name, and their cold parts come in the same order.
        let mut cold = HashMap::<&[u8], VecDeque<AtomId>>::default();
        for (stem, id) in functions().filter_map(|(id, atom)| Some((name(atom).strip_suffix(b".cold")?, id)))
        {
            cold.entry(stem).or_default().push_back(id);
        }
        let hot = functions().filter(|(_, atom)| !name(atom).ends_with(b".cold"));
        let pairs: Vec<(AtomId, AtomId)> =
            hot.filter_map(|(id, atom)| Some((id, cold.get_mut(name(atom))?.pop_front()?))).collect();
        for (hot, cold) in pairs {
            self.atoms[hot as usize].cold = Some(cold);
            self.atoms[cold as usize].identity = Identity::ColdPartOf(hot);
        }
    }
}

/// What lies in a stretch of a code section that has no recorded size, between the filler at its ends.
struct Extent {
    range: Range<u64>,
    is_data: bool,
}

impl Extent {
    fn of(draft: &Draft<'_>, section: u32, whole: Range<u64>) -> Self {
        const WORD: u64 = 4;
        let section = &draft.sections[section as usize];
        let slice = |range: &Range<u64>| section.slice(range.start, range.end - range.start);
        let (leading, trailing) = cpu::padding(draft.cpu, slice(&whole));
        let mut range = whole.start + leading as u64..whole.end - trailing as u64;
        if let [first, .., last] | [first @ last] = section.sites_in(whole.start, whole.end - whole.start) {
            let start = if first.offset < range.start { whole.start } else { range.start };
            return Self {
                range: start..if last.offset < range.end { range.end } else { whole.end },
                is_data: false,
            };
        }
        if range.is_empty() {
            return Self { range: whole.start..whole.start, is_data: false };
        }
        // With neither symbols nor unwind tables, all of a program's code is one stretch, and may have data in it.
        let is_all_the_code = section.address.is_some() && whole == (0..section.size);
        let is_data = !is_all_the_code && cpu::is_plainly_data(draft.cpu, slice(&range));
        if is_data {
            // A table's own bytes may look like filler, so that has to begin and end at a word or a string's end.
            range.start = (range.start / WORD * WORD).max(whole.start);
            let is_filler = |&start: &u64| {
                (start.is_multiple_of(WORD) || section.bytes[start as usize - 1] == 0)
                    && section.bytes[start as usize] != 0
                    && cpu::padding(draft.cpu, slice(&(start..whole.end))).0 as u64 == whole.end - start
            };
            let earliest = whole.end.saturating_sub(2 * PADDING).max(range.start + 1);
            range.end = (earliest..whole.end).find(is_filler).unwrap_or(whole.end);
        }
        Self { range, is_data }
    }
}

impl Definition {
    fn is_bare_label(&self) -> bool {
        self.is_local && self.size.is_none() && self.properties == Draft::NO_NAME
    }
}

/// Data that no symbol defines.
pub fn nameless(draft: &Draft<'_>, section: u32, range: Range<u64>) -> Atom {
    let super::Section { name, content, .. } = draft.sections[section as usize];
    let is_constant = content != Content::Variables;
    Atom {
        name,
        is_numbered: false,
        properties: Draft::NO_NAME,
        section,
        start: range.start,
        size: range.end - range.start,
        is_code: false,
        is_piece: !matches!(content, Content::Records(_) | Content::Strings(_) | Content::Slots),
        is_constant,
        is_local: true,
        is_addressed: false,
        is_scalar: false,
        identity: if is_constant { Identity::None } else { Identity::Unnamed },
        cold: None,
        lines: 0..0,
        instructions: 0,
        digest: 0,
        users: 0,
    }
}
