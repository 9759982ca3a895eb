//! What a wasm file defines, and what its symbols stand for.

use std::borrow::Cow;

use wasmparser::{SymbolFlags, SymbolInfo};

use super::module::Outcome;
use super::{CODE, Reader, import_name, with_type};
use crate::disasm::unit::{Base, Content, Definition, NameId, Order, Target};

impl<'a> Reader<'_, 'a> {
    pub(super) fn add_symbol(&mut self, symbol: &SymbolInfo<'a>) -> Outcome {
        let (flags, index, name, space) = match *symbol {
            SymbolInfo::Func { flags, index, name } => (flags, index, name, 0),
            SymbolInfo::Global { flags, index, name } => (flags, index, name, 1),
            SymbolInfo::Event { flags, index, name } => (flags, index, name, 2),
            SymbolInfo::Table { flags, index, name } => (flags, index, name, 3),
            SymbolInfo::Data { flags, name, symbol: Some(place) } => {
                let (section, start) = (place.index.saturating_add(1), u64::from(place.offset));
                let segment = self
                    .draft
                    .sections
                    .get(section as usize)
                    .filter(|segment| start + u64::from(place.size) <= segment.size);
                let kind = if segment.ok_or("a data symbol lies outside its segment")?.content
                    == Content::Variables
                {
                    " writable"
                } else {
                    ""
                };
                // A linker gathers segments of other names into arrays.
                let is_ordinary = |name: &&str| {
                    [".data", ".rodata", ".bss", ".tdata", ".tbss"]
                        .iter()
                        .any(|prefix| name.starts_with(prefix))
                };
                let home = self.module.segment_infos.get(place.index as usize).map(|info| info.name);
                let kind = &home
                    .filter(|name| !is_ordinary(name))
                    .map_or(kind.into(), |name| format!("{kind} in {name}"));
                if home.is_some_and(|name| !is_ordinary(&name)) {
                    self.draft.sections[section as usize].order = Order::Symbols;
                }
                let name = self.draft.add_name(name.as_bytes());
                let definition = Definition {
                    section,
                    start,
                    size: Some(place.size.into()),
                    ..self.definition(name, flags, kind)
                };
                self.add_defined(definition, name);
                return Ok(());
            }
            SymbolInfo::Data { flags, name, symbol: None } => (flags, u32::MAX, Some(name), 0),
            SymbolInfo::Section { flags, .. } => (flags, u32::MAX, None, 1),
        };
        let [is_weak, is_hidden] =
            [SymbolFlags::BINDING_WEAK, SymbolFlags::VISIBILITY_HIDDEN].map(|flag| flags.contains(flag));
        let own_name = name.unwrap_or_default();
        let target = match self.imports[space].get(index as usize) {
            Some(import) => self.draft.imported(import_name(self.module, import, name), is_weak, is_hidden),
            None if space == 0 && !flags.contains(SymbolFlags::UNDEFINED) => {
                let (name, body) =
                    (self.draft.add_name(own_name.as_bytes()), index as usize - self.imports[0].len());
                let definition = self.function(body, name, flags)?;
                let typed = with_type(self.module, own_name, self.module.function_types.get(body));
                let typed = self.draft.add_name(typed);
                self.add_defined(definition, typed);
                return Ok(());
            }
            None if index == u32::MAX => self.draft.imported(own_name.as_bytes(), is_weak, is_hidden),
            // The section that defines it is compared whole, so its place there is part of what it is.
            None => self
                .draft
                .named(own_name.as_bytes())
                .plus(i64::from(index) - self.imports[space].len() as i64),
        };
        self.targets.push(target);
        Ok(())
    }

    fn add_defined(&mut self, definition: Definition, global_name: NameId) {
        let named = Target { base: Base::Name(global_name), offset: 0 };
        self.targets.push(if definition.is_local {
            Target::label(definition.section, definition.start)
        } else {
            named
        });
        self.draft.definitions.push(definition);
    }

    fn definition(&mut self, name: NameId, flags: SymbolFlags, more: &str) -> Definition {
        let is_local = flags.contains(SymbolFlags::BINDING_LOCAL);
        let mut text = String::from(if is_local { ".local" } else { ".global" });
        let words = [
            (SymbolFlags::BINDING_WEAK, " weak"),
            (SymbolFlags::VISIBILITY_HIDDEN, " hidden"),
            (SymbolFlags::EXPORTED, " exported"),
            (SymbolFlags::TLS, " thread-local"),
        ];
        text.extend(words.iter().filter(|word| flags.contains(word.0)).map(|word| word.1).chain([more]));
        let properties = self.draft.add_name(text.into_bytes());
        Definition { name, section: CODE, start: 0, size: None, is_code: false, is_local, properties }
    }

    fn function(&mut self, body: usize, name: NameId, flags: SymbolFlags) -> Outcome<Definition> {
        let module = self.module;
        let signature =
            module.function_types.get(body).and_then(|&index| module.signatures.get(index as usize));
        let (range, signature) =
            module.bodies.get(body).zip(signature).ok_or("a function has no body or no type")?;
        let (start, size) = (range.start - module.code().start, Some(range.end - range.start));
        Ok(Definition {
            start,
            size,
            is_code: true,
            ..self.definition(name, flags, &format!(" {signature}"))
        })
    }

    /// A function with no symbol goes by its debug name or its export, or else by its first user.
    pub(super) fn define_other_functions(&mut self) -> Outcome {
        let module = self.module;
        let defined: foldhash::HashSet<u64> = self
            .draft
            .definitions
            .iter()
            .filter(|symbol| symbol.is_code)
            .map(|symbol| symbol.start)
            .collect();
        for (body, range) in module.bodies.iter().enumerate() {
            if !defined.contains(&(range.start - module.code().start)) {
                let index = self.imports[0].len() + body;
                let name = self.draft.add_name(match module.function_names.get(&(index as u32)) {
                    Some(name) => Cow::from(name.as_bytes()),
                    None => format!("function.{index}").into_bytes().into(),
                });
                let definition = self.function(body, name, SymbolFlags::BINDING_LOCAL)?;
                self.draft.definitions.push(definition);
                self.count_names()?;
            }
        }
        Ok(())
    }
}
