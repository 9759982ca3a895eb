//! A wasm file's imports, exports, constructors and other sections.

use jitcore_base::sort::Arrange;
use wasmparser::{Import, TypeRef};

use super::Reader;
use super::module::Outcome;
use crate::disasm::unit::{Base, Target};

impl Reader<'_, '_> {
    /// Adds what lies outside functions and data. A linker works most of it out afresh for an object.
    pub(super) fn add_interface(&mut self) -> Outcome {
        let module = self.module;
        for (name, range) in &module.opaque {
            let name = self.draft.add_name(name.as_bytes());
            self.draft.add_item(name, module.slice(range.clone()));
        }
        let mut facts = Vec::new();
        for constructor in &module.constructors {
            let target =
                self.targets.get(constructor.symbol_index as usize).ok_or("a constructor names no symbol")?;
            facts.push((format!(".constructor {},", constructor.priority), Some(*target)));
        }
        for (text, function) in
            module.uses.iter().filter(|(text, _)| !module.is_object || !text.starts_with(".element"))
        {
            let target = function
                .map(|index| self.draft.functions.get(index as usize).ok_or("a function does not exist"));
            facts.push((text.clone(), target.transpose()?.copied()));
        }
        for &tag in &module.tags {
            facts
                .push((".tag".into(), Some(*self.draft.types.get(tag as usize).ok_or("a tag has no type")?)));
        }
        if !module.is_object {
            // Functions are known by name, and other imports by their place.
            let is_function = |import: &&Import<'_>| matches!(import.ty, TypeRef::Func(_));
            let mut functions: Vec<_> = self.draft.functions[..self.imports[0].len()].to_vec();
            let name = |target: &Target| {
                if let Base::Name(name) = target.base { &*self.draft.names[name as usize] } else { &[] }
            };
            functions.arrange_by(name);
            facts.extend(functions.into_iter().map(|function| (".import".into(), Some(function))));
            for import in module.imports.iter().filter(|import| !is_function(import)) {
                let text = format!(".import {}.{}", import.module, import.name);
                facts.push(match import.ty {
                    TypeRef::Tag(tag) => (text, self.draft.types.get(tag.func_type_idx as usize).copied()),
                    kind => (format!("{text} {kind:?}"), None),
                });
            }
            facts.extend(module.segments.iter().map(|(header, _)| (format!(".segment {header:02x?}"), None)));
        }
        self.draft.add_facts(b"(module)", facts);
        Ok(())
    }
}
