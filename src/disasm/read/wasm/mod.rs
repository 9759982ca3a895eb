//! WebAssembly objects, as compilers write them for a linker, and finished modules.

mod module;

use std::borrow::Cow;
use std::fmt::Write;

use wasmparser::{Import, RelocationType, SegmentFlags, SymbolFlags, SymbolInfo, TypeRef};

use self::module::{Module, Outcome};
use crate::disasm::cpu::Cpu;
use crate::disasm::unit::{Base, Content, Definition, Draft, NameId, Order, Origin, Site, Target};
use crate::error::{Error, Result};
use crate::input::{Label, NameBudget, check_room};
use crate::text::printable;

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

    fn add_symbol(&mut self, symbol: &SymbolInfo<'a>) -> Outcome {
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
    fn define_other_functions(&mut self) -> Outcome {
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

    /// Adds what lies outside functions and data. A linker works most of it out afresh for an object.
    fn add_interface(&mut self) -> Outcome {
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
            functions.sort_by_key(name);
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
