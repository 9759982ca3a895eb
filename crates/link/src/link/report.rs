//! Errors that say which function of which input went wrong.

use std::collections::{BTreeMap, HashSet};
use std::fmt::Display;

use jitcore_base::error::{Error, ErrorKind, UndefinedSymbol};
use jitcore_base::room::check_room;
use jitcore_base::{demangle, text};
use object::{LittleEndian as LE, elf};

use super::objects::{GROWTH, Objects};
use super::symbols::{Origin, Symbols};
use crate::arch::{Arch, Fault, Needs};
use crate::input::{Home, Object, Rela};
use crate::symbols::SymbolId;

/// How many users of an undefined symbol are named.
const USERS_SHOWN: usize = 3;
/// How many undefined symbols are demangled and have their users named. A short name can demangle to a long one.
const SYMBOLS_DESCRIBED: usize = 200;
/// How many users are remembered, so that each is counted once.
const USERS_REMEMBERED: usize = 1 << 16;
/// Any number of symbols may name one user.
const LONGEST_USER: usize = 16 << 10;

/// Finds the symbol that a place in an object belongs to.
struct Locator<'a> {
    object: &'a Object<'a>,
    /// Section, offset, whether it is global, and symbol number; sorted.
    starts: Vec<(usize, u64, bool, usize)>,
}

impl<'a> Locator<'a> {
    fn new(object: &'a Object<'a>) -> Self {
        let mut starts: Vec<_> = (object.symbols.iter().enumerate())
            .filter(|(_, symbol)| {
                // `$x` and `$d` only mark code and data on AArch64.
                let first_letter = object.symbol_names.get(symbol.st_name.get(LE) as usize);
                !matches!(symbol.st_type(), elf::STT_SECTION | elf::STT_FILE) && first_letter != Some(&b'$')
            })
            .filter_map(|(index, symbol)| match object.home(index, symbol) {
                Ok(Home::Section(section)) => {
                    Some((section as usize, symbol.st_value.get(LE), index >= object.first_global, index))
                }
                _ => None,
            })
            .collect();
        starts.sort_unstable();
        Self { object, starts }
    }

    /// The offset and number of the last symbol at or before `offset`.
    fn symbol_before(&self, section: usize, offset: u64) -> Option<(u64, usize)> {
        let after = self.starts.partition_point(|start| (start.0, start.1) <= (section, offset));
        self.starts[..after].last().filter(|start| start.0 == section).map(|start| (start.1, start.3))
    }

    /// Such as `main in a.o`.
    fn describe(&self, section: usize, offset: u64) -> String {
        let name = match self.symbol_before(section, offset) {
            Some((_, symbol)) => self.object.name_of(symbol).unwrap_or_default(),
            None => self.object.section_name(&self.object.sections[section]),
        };
        let name = &name[..name.len().min(LONGEST_USER)];
        format!("{} in {}", demangle::readable(name), self.object.label)
    }
}

#[cold]
pub fn relocation<A: Arch>(
    object: &Object<'_>,
    section: usize,
    relocation: &Rela,
    cause: impl Display,
) -> Error {
    let (offset, kind) = (relocation.r_offset.get(LE), relocation.r_type(LE, false));
    let section_name = text::printable(object.section_name(&object.sections[section]));
    ErrorKind::Relocation {
        site: format!("{}, at {section_name}+{offset:#x}", Locator::new(object).describe(section, offset)),
        relocation: A::relocation_name(kind)
            .map_or_else(|| format!("unknown relocation type {}", kind.0), str::to_owned),
        symbol: demangle::symbol(object.name_of(relocation.r_sym(LE, false) as usize).unwrap_or_default()),
        cause: cause.to_string(),
    }
    .into()
}

#[cold]
pub fn fault<A: Arch>(object: &Object<'_>, section: usize, rela: &Rela, fault: Fault) -> Error {
    match fault {
        Fault::Overflow { .. } | Fault::CannotRewrite(_) => {
            relocation::<A>(object, section, rela, format_args!("{fault}; {}", A::REACH_REMEDY))
        }
        _ => relocation::<A>(object, section, rela, fault),
    }
}

/// An error at the first relocation that has any of `needs` of the symbol.
#[cold]
pub fn misuse<A: Arch>(
    objects: &Objects<'_>,
    symbols: &Symbols<'_>,
    id: SymbolId,
    needs: Needs,
    cause: &str,
) -> Error {
    for unit in &objects.units {
        for (section, placement) in unit.placements.iter().enumerate() {
            for rela in placement.relocations {
                let is_of_symbol = unit.uses[rela.r_sym(LE, false) as usize].binding == id;
                if is_of_symbol && A::needs(rela.r_type(LE, false)).intersects(needs) {
                    return relocation::<A>(&unit.object, section, rela, cause);
                }
            }
        }
    }
    Error::input(demangle::symbol(symbols.table.name(id)), cause)
}

#[cold]
pub fn undefined_symbols<A: Arch>(objects: &Objects<'_>, symbols: &Symbols<'_>) -> Error {
    if let Err(error) = check_room(
        symbols.bindings.len() * GROWTH * size_of::<UndefinedSymbol>() + 8 * symbols.table.name_bytes(),
    ) {
        return error;
    }
    let mut undefined = BTreeMap::new();
    for unit in &objects.units {
        let mut locator = None;
        let mut seen = HashSet::new();
        for (section, placement) in unit.placements.iter().enumerate() {
            for rela in placement.relocations {
                let id = unit.uses[rela.r_sym(LE, false) as usize].binding;
                let is_undefined = symbols
                    .bindings
                    .get(id as usize)
                    .is_some_and(|binding| binding.origin == Origin::Undefined);
                if !is_undefined || A::needs(rela.r_type(LE, false)).is_empty() {
                    continue;
                }
                let locator = locator.get_or_insert_with(|| Locator::new(&unit.object));
                let offset = rela.r_offset.get(LE);
                if seen.len() == USERS_REMEMBERED {
                    seen.clear();
                }
                if !seen.insert((id, section, locator.symbol_before(section, offset))) {
                    continue;
                }
                let is_early = undefined.len() < SYMBOLS_DESCRIBED;
                let (symbol, is_described) = undefined.entry(id).or_insert_with(|| {
                    let spell = if is_early { demangle::symbol } else { text::printable };
                    let name = spell(symbols.table.name(id));
                    (UndefinedSymbol { name, users: Vec::new(), more_users: 0 }, is_early)
                });
                if *is_described && symbol.users.len() < USERS_SHOWN {
                    symbol.users.push(locator.describe(section, offset));
                } else {
                    symbol.more_users += 1;
                }
            }
        }
    }
    let symbols = undefined.into_values().map(|(mut symbol, is_described)| {
        if !is_described {
            let count = std::mem::take(&mut symbol.more_users);
            symbol.users.push(format!("{count} function{}", if count == 1 { "" } else { "s" }));
        }
        symbol
    });
    ErrorKind::Undefined(symbols.collect()).into()
}
