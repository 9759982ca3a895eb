//! Gathering what a WebAssembly file's sections hold.

use std::ops::Range;

use jitcore_base::sort::arranged;
use wasmparser::{
    ElementItems, ElementKind, ExternalKind, Import, KnownCustom, Linking, Name, Operator, Parser, Payload,
    RelocationEntry, SymbolInfo,
};

pub type Outcome<T = ()> = Result<T, Box<dyn std::error::Error>>;

/// How the names start of custom sections that only describe a module.
const NOTES: [&str; 7] = [
    ".debug",
    ".llvm",
    "producers",
    "target_features",
    "build_id",
    "sourceMappingURL",
    "external_debug_info",
];

#[derive(Default)]
pub struct Module<'a> {
    pub bytes: &'a [u8],
    pub is_object: bool,
    pub signatures: Vec<String>,
    pub imports: Vec<Import<'a>>,
    /// The type of each function that is defined here.
    pub function_types: Vec<u32>,
    /// Each with its length prefix.
    pub bodies: Vec<Range<u64>>,
    /// Each segment's header and contents.
    pub segments: Vec<(&'a [u8], Range<u64>)>,
    pub segment_infos: Vec<wasmparser::Segment<'a>>,
    /// Where each section's contents start.
    pub section_starts: Vec<u64>,
    pub symbols: Vec<SymbolInfo<'a>>,
    /// With the index of their section.
    pub relocations: Vec<(u32, RelocationEntry)>,
    pub function_names: foldhash::HashMap<u32, &'a str>,
    /// Sections that are compared byte for byte.
    pub opaque: Vec<(&'a str, Range<u64>)>,
    /// The type of each tag that is defined here.
    pub tags: Vec<u32>,
    /// Exports, table elements and the start function, each with the function it names.
    pub uses: Vec<(String, Option<u32>)>,
    pub constructors: Vec<wasmparser::InitFunc>,
}

impl<'a> Module<'a> {
    pub fn slice(&self, range: Range<u64>) -> &'a [u8] {
        self.bytes.get(range.start as usize..range.end as usize).unwrap_or_default()
    }

    /// Where all the bodies lie.
    pub fn code(&self) -> Range<u64> {
        self.bodies.first().zip(self.bodies.last()).map_or(0..0, |(first, last)| first.start..last.end)
    }

    pub fn parse(bytes: &'a [u8]) -> Outcome<Self> {
        let mut module = Self { bytes, ..Self::default() };
        let (mut next_body, mut types) = (0, None);
        for payload in Parser::new(0).parse_all(bytes) {
            let payload = payload?;
            module.section_starts.extend(payload.as_section().map(|(_, range)| range.start));
            match payload {
                Payload::TypeSection(groups) => {
                    types = Some(groups.range());
                    for group in groups {
                        module.signatures.extend(group?.types().map(ToString::to_string));
                    }
                }
                Payload::ImportSection(imports) => {
                    module.imports = imports.into_imports().collect::<Result<_, _>>()?
                }
                Payload::FunctionSection(types) => {
                    module.function_types = types.into_iter().collect::<Result<_, _>>()?
                }
                Payload::CodeSectionStart { unchecked_range, size, .. } => {
                    next_body = unchecked_range.end - u64::from(size)
                }
                Payload::CodeSectionEntry(body) => {
                    module.bodies.push(std::mem::replace(&mut next_body, body.range().end)..body.range().end)
                }
                Payload::DataSection(segments) => {
                    for segment in segments {
                        let segment = segment?;
                        let start = segment.range.end - segment.data.len() as u64;
                        module
                            .segments
                            .push((module.slice(segment.range.start..start), start..segment.range.end));
                    }
                }
                Payload::TableSection(section) => module.opaque.push(("(tables)", section.range())),
                Payload::MemorySection(section) => module.opaque.push(("(memories)", section.range())),
                Payload::GlobalSection(globals) => {
                    module.opaque.push(("(globals)", globals.range()));
                    for global in globals {
                        module.parse_initializer(&global?.init_expr)?;
                    }
                }
                Payload::TagSection(tags) => {
                    module.tags =
                        tags.into_iter().map(|tag| Ok(tag?.func_type_idx)).collect::<Outcome<_>>()?
                }
                Payload::StartSection { func, .. } => module.uses.push((".start".into(), Some(func))),
                Payload::ExportSection(exports) => {
                    let mut uses = Vec::new();
                    for export in exports {
                        let wasmparser::Export { name, kind, index } = export?;
                        uses.push(if kind == ExternalKind::Func {
                            module.function_names.insert(index, name);
                            (format!(".export {name},"), Some(index))
                        } else {
                            (format!(".export {name}, {kind:?} {index}"), None)
                        });
                    }
                    module.uses.extend(arranged(uses, |export| &export.0));
                }
                Payload::ElementSection(elements) => {
                    elements.into_iter().try_for_each(|element| module.parse_element(element?))?
                }
                Payload::CustomSection(section) => module.parse_custom(&section)?,
                _ => {}
            }
        }
        module.opaque.extend(types.filter(|_| module.names_types_by_index()).map(|range| ("(types)", range)));
        Ok(module)
    }

    /// Whether a type's index may stand where it is not followed: in another type, or in an instruction for
    /// garbage-collected values.
    fn names_types_by_index(&self) -> bool {
        const CASTS: std::ops::RangeInclusive<u8> = 20..=25;
        let code = self.slice(self.code());
        let is_cast = |at: usize| code.get(at + 1).is_some_and(|opcode| CASTS.contains(opcode));
        self.signatures.iter().any(|signature| !signature.starts_with("(func") || signature.contains("(ref"))
            || !self.is_object && memchr::memchr_iter(0xfb, code).any(is_cast)
    }

    /// Notes the functions that a global's first value names.
    fn parse_initializer(&mut self, expression: &wasmparser::ConstExpr<'a>) -> Outcome {
        for operator in expression.get_operators_reader() {
            if let Operator::RefFunc { function_index } = operator? {
                self.uses.push((".initializer".into(), Some(function_index)));
            }
        }
        Ok(())
    }

    fn parse_element(&mut self, element: wasmparser::Element<'a>) -> Outcome {
        let spell = |expression: &wasmparser::ConstExpr<'a>| {
            let operators = expression.get_binary_reader();
            format!(
                "{:02x?}",
                self.bytes
                    .get(operators.range().start as usize..operators.range().end as usize)
                    .unwrap_or_default()
            )
        };
        let header = match &element.kind {
            ElementKind::Passive => ".elements passive".into(),
            ElementKind::Declared => ".elements declared".into(),
            ElementKind::Active { table_index, offset_expr } => {
                format!(".elements {}, {}", table_index.unwrap_or(0), spell(offset_expr))
            }
        };
        self.uses.push((header, None));
        match element.items {
            ElementItems::Functions(functions) => {
                for function in functions {
                    self.uses.push((".element".into(), Some(function?)));
                }
            }
            ElementItems::Expressions(_, expressions) => {
                for expression in expressions {
                    let expression = expression?;
                    self.uses.push(match expression.get_operators_reader().read()? {
                        Operator::RefFunc { function_index } => (".element".into(), Some(function_index)),
                        _ => (format!(".element {}", spell(&expression)), None),
                    });
                }
            }
        }
        Ok(())
    }

    fn parse_custom(&mut self, section: &wasmparser::CustomSectionReader<'a>) -> Outcome {
        match section.as_known() {
            KnownCustom::Linking(linking) => {
                self.is_object = true;
                for subsection in linking {
                    match subsection? {
                        Linking::SymbolTable(table) => {
                            self.symbols = table.into_iter().collect::<Result<_, _>>()?
                        }
                        Linking::SegmentInfo(table) => {
                            self.segment_infos = table.into_iter().collect::<Result<_, _>>()?
                        }
                        Linking::InitFuncs(table) => {
                            self.constructors = table.into_iter().collect::<Result<_, _>>()?
                        }
                        _ => {}
                    }
                }
            }
            KnownCustom::Reloc(table) => {
                for entry in table.entries() {
                    self.relocations.push((table.section_index(), entry?));
                }
            }
            KnownCustom::Name(names) => {
                for subsection in names {
                    if let Name::Function(names) = subsection? {
                        self.function_names
                            .extend(names.into_iter().flatten().map(|entry| (entry.index, entry.name)));
                    }
                }
            }
            _ if section.name() == "linking" || section.name().starts_with("reloc.") => {
                return Err(format!("cannot read section '{}'", section.name()).into());
            }
            _ if NOTES.iter().any(|prefix| section.name().starts_with(prefix)) => {}
            // A host may act on any other.
            _ => self.opaque.push((section.name(), section.range())),
        }
        Ok(())
    }
}
