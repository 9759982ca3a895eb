//! The reader of bitcode, from LLVM 14 to 22.
//!
//! It is one pass over the module's block, and jumps over metadata, names of local values and the order of uses. Records
//! refer to values by number: the globals, the module's constants, and then a function's parameters, constants and results.

mod attributes;
mod bits;
mod body;
mod calls;
mod codes;
mod constants;
mod enums;
mod expressions;
mod globals;
mod instructions;
mod limits;
mod stream;
mod types;

use self::attributes::AttributeTables;
use self::body::{Body, Shapes};
use self::codes::{block, identification, metadata};
use self::globals::Globals;
use self::limits::Limits;
use self::stream::{Block, Entry, Fields, Stream};
use self::types::TypeTable;
use crate::{Error, Meter, Module, Result, Type, Value};

const MAGIC: &[u8] = b"BC\xc0\xde";
/// Apple's targets put a header first: this, a version, and the bitcode's offset and size.
const WRAPPER_MAGIC: &[u8] = b"\xde\xc0\x17\x0b";
const NEWEST_LLVM: u64 = 22;

pub fn is_bitcode(source: &[u8]) -> bool {
    source.starts_with(MAGIC) || source.starts_with(WRAPPER_MAGIC)
}

/// Reads a module, which is still to be verified.
pub fn read(source: &[u8]) -> Result<Module> {
    let bytes = unwrap(source).filter(|bytes| bytes.starts_with(MAGIC));
    let bytes = bytes.ok_or_else(|| damaged("its header is wrong"))?;
    let stream = &mut Stream::new(bytes);
    let (mut module, mut names) = (None, None);
    while let Some(block) = stream.outer_block()? {
        match block.id {
            block::IDENTIFICATION => stream.records(block, check_producer)?,
            block::MODULE if module.is_some() => return Err(Error::declined("a file with several modules")),
            block::MODULE => module = Some(block),
            block::STRING_TABLE if names.is_none() => {
                stream.blob = &[];
                stream.records(block, |_, _| Ok(()))?;
                names = Some(stream.blob);
            }
            _ => {}
        }
    }
    let mut reader = Reader { limits: Limits::new(bytes.len()), ..Reader::default() };
    reader.reserve(bytes.len());
    reader.keep_names(names.unwrap_or_default())?;
    reader.module(stream, module.ok_or_else(|| damaged("it holds no module"))?)?;
    Ok(reader.module)
}

fn unwrap(source: &[u8]) -> Option<&[u8]> {
    if !source.starts_with(WRAPPER_MAGIC) {
        return Some(source);
    }
    let word = |index: usize| Some(u32::from_le_bytes(*source.as_chunks().0.get(index)?) as usize);
    source.get(word(2)?..)?.get(..word(3)?)
}

/// A newer LLVM may add a field that matters to a record that is known here.
fn check_producer(code: u64, mut record: stream::Record) -> Result<()> {
    match code {
        identification::PRODUCER if record.by_ref().take(4).eq(b"LLVM".map(u64::from)) => {
            let digits = record.take(9).map_while(|field| char::from(field as u8).to_digit(10));
            match digits.fold(0, |major, digit| 10 * major + u64::from(digit)) {
                ..=NEWEST_LLVM => Ok(()),
                major => Err(Error::declined(format_args!("the bitcode of LLVM {major}"))),
            }
        }
        identification::EPOCH => match record.field()? {
            0 => Ok(()),
            epoch => Err(unknown("epoch", epoch)),
        },
        _ => Ok(()),
    }
}

#[cold]
fn damaged(cause: &str) -> Error {
    Error::invalid(format_args!("the bitcode is damaged: {cause}"))
}

/// Another version of LLVM may know it.
#[cold]
fn unknown(what: &str, number: u64) -> Error {
    Error::declined(format_args!("bitcode's {what} number {number}"))
}

#[derive(Clone, Copy)]
struct Typed {
    value: Value,
    ty: Type,
}

#[derive(Default)]
struct Reader {
    module: Module,
    types: TypeTable,
    attributes: AttributeTables,
    globals: Globals,
    /// By their numbers in the bitcode.
    values: Vec<Typed>,
    /// Each `blockaddress`'s function and block, which are checked last.
    block_addresses: Vec<(usize, u64)>,
    body: Body,
    shapes: Shapes,
    /// The block of operand bundles' tags. It is read when the first bundle needs it.
    unread_tags: Option<Block>,
    tags: Vec<Box<[u8]>>,
    limits: Limits,
    meter: Meter,
}

impl Reader {
    /// Growing an array copies it, so each starts with about what clang's output needs.
    fn reserve(&mut self, bytes: usize) {
        const BYTES_PER_INSTRUCTION: usize = 8;
        /// The names of metadata's kinds and the like, which every file has.
        const FIXED_BYTES: usize = 1000;
        let count = (bytes.saturating_sub(FIXED_BYTES) / BYTES_PER_INSTRUCTION).min(1 << 17) + 4;
        let module = &mut self.module;
        module.instructions.reserve(count.min(1 << 16));
        module.operands.reserve(2 * count);
        module.blocks.reserve(count / 5);
        module.constants.reserve(count / 8);
        module.calls.reserve(count / 12);
        self.values.reserve(count.min(1 << 10));
    }

    fn module(&mut self, stream: &mut Stream, block: Block) -> Result<()> {
        let (block, mut metadata) = (stream.enter(block), None);
        loop {
            self.pace()?;
            match stream.next(&block)? {
                Entry::End => break,
                Entry::Record(code, record) => self.module_record(code, record)?,
                Entry::Block(inner) => match inner.id {
                    block::INFO => {
                        stream.block_info(inner)?;
                        self.shapes = Shapes::new(stream);
                    }
                    block::TYPES => self.type_table(stream, inner)?,
                    block::ATTRIBUTE_GROUPS | block::ATTRIBUTE_LISTS => {
                        self.attribute_table(stream, inner)?
                    }
                    block::CONSTANTS => self.constants(stream, inner)?,
                    block::FUNCTION => self.function_body(stream, inner)?,
                    block::BUNDLE_TAGS => self.unread_tags = Some(inner),
                    block::METADATA => metadata = metadata.or(Some(inner)),
                    _ => {}
                },
            }
        }
        self.finish_globals()?;
        self.check_block_addresses()?;
        if let Some(block) = metadata.filter(|_| !self.module.has_debug_info) {
            self.module.has_debug_info = lists_compile_units(stream, block)?;
        }
        self.module.lay_out_types()
    }

    #[inline(always)]
    fn check_type(&self, found: Type, expected: Type) -> Result<()> {
        if found == expected { Ok(()) } else { Err(self.mismatch(found, expected)) }
    }

    #[cold]
    fn mismatch(&self, found: Type, expected: Type) -> Error {
        let [found, expected] = [found, expected].map(|ty| self.module.types.name(ty));
        Error::invalid(format_args!("the value has type '{found}', but '{expected}' was expected"))
    }
}

/// Finds debug information in a module whose instructions have none.
fn lists_compile_units(stream: &mut Stream, block: Block) -> Result<bool> {
    let block = stream.enter(block);
    loop {
        match stream.next(&block)? {
            Entry::End => return Ok(false),
            Entry::Record(metadata::NAME, name) if name.clone().eq(b"llvm.dbg.cu".map(u64::from)) => {
                return Ok(true);
            }
            // The index follows the nodes, and the names follow the index.
            Entry::Record(metadata::INDEX_OFFSET, mut record) => {
                let [low, high] = record.fields()?;
                stream.bits.position = stream.bits.position.saturating_add((low | high << 32) as usize);
            }
            _ => {}
        }
    }
}
