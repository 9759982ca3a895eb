//! The reader of IR text, from LLVM 14 to 22.
//!
//! It is one pass of recursive descent over the bytes, with no tokens in between. A name that is used before it is
//! defined gets its number at once if it is global, and is patched at the end of the function if it is local.

mod attributes;
mod body;
mod calls;
mod constants;
mod cursor;
mod globals;
mod instructions;
mod keywords;
mod names;
mod numbers;
mod types;

use self::body::Body;
use self::cursor::Cursor;
use self::names::{Name, Names};
use crate::{Error, FunctionAttributes, Meter, Module, NESTING_LIMIT, Result, Type, Value};

/// Reads a module, which is still to be verified.
pub fn read(text: &[u8]) -> Result<Module> {
    let mut reader = Reader { at: Cursor::new(text), ..Reader::default() };
    // One string or table may be as long as the text, or a little longer.
    reader.meter.take(text.len())?;
    reader.reserve(text.len());
    match reader.module() {
        Ok(()) => Ok(reader.module),
        Err(error) => Err(error.at(reader.at.offset())),
    }
}

#[derive(Default)]
struct Reader<'a> {
    at: Cursor<'a>,
    module: Module,
    types: Names<'a, Type>,
    globals: Names<'a, u32>,
    comdats: Names<'a, u32>,
    /// The numbers in `Module::function_attributes` of the groups such as `#3`.
    groups: Names<'a, u32>,
    /// Attributes that stand beside a group: the entry that has them, and the group's.
    merges: Vec<(u32, u32)>,
    /// The names that a `blockaddress` gives, with its constant's number and offset.
    block_addresses: Vec<(usize, Name<'a>, u32)>,
    /// Each block's function, name and number, for those to find.
    labels: Vec<(u32, Name<'a>, u32)>,
    body: Body<'a>,
    /// Operands and types being gathered, for lists that nest.
    value_stack: Vec<Value>,
    type_stack: Vec<Type>,
    depth: u32,
    meter: Meter,
}

impl Reader<'_> {
    /// Growing an array copies it, so each starts with about what clang's output needs.
    fn reserve(&mut self, text_bytes: usize) {
        const BYTES_PER_INSTRUCTION: usize = 40;
        let (module, count) = (&mut self.module, (text_bytes / BYTES_PER_INSTRUCTION).min(1 << 16) + 4);
        module.instructions.reserve(count);
        module.offsets.reserve(count);
        module.operands.reserve(2 * count);
        module.constants.reserve(count / 2);
    }

    fn module(&mut self) -> Result<()> {
        while !self.at.is_at_end() {
            self.pace()?;
            self.top_level()?;
        }
        self.types.check_defined("type", "%")?;
        self.declare_intrinsics()?;
        self.globals.check_defined("value", "@")?;
        self.comdats.check_defined("comdat", "$")?;
        for &(entry, group) in &self.merges {
            let group: FunctionAttributes = self.module.function_attributes[group as usize];
            self.module.function_attributes[entry as usize].merge(&group);
        }
        self.resolve_block_addresses()?;
        self.module.lay_out_types()
    }

    /// Every loop that keeps something for each item calls this.
    #[inline(always)]
    fn pace(&mut self) -> Result<()> {
        if self.meter.step() { self.check_memory() } else { Ok(()) }
    }

    #[inline(never)]
    fn check_memory(&mut self) -> Result<()> {
        let names = self.types.footprint()
            + self.globals.footprint()
            + self.comdats.footprint()
            + self.groups.footprint();
        let lists = size_of_val(&self.merges[..])
            + size_of_val(&self.block_addresses[..])
            + size_of_val(&self.labels[..]);
        let stacks = size_of_val(&self.value_stack[..]) + size_of_val(&self.type_stack[..]);
        self.meter.check_reader(self.module.footprint() + self.body.footprint() + names + lists + stacks)
    }

    /// Runs `read` one level further in.
    #[inline]
    fn nested<T>(&mut self, read: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        if self.depth == NESTING_LIMIT {
            return Err(Error::declined(format_args!(
                "a type or constant that nests more than {NESTING_LIMIT} deep"
            )));
        }
        self.depth += 1;
        let result = read(self);
        self.depth -= 1;
        result
    }

    /// Calls `item` for each item of a list with commas, up to and with `close`.
    #[inline]
    fn list(&mut self, close: u8, mut item: impl FnMut(&mut Self) -> Result<()>) -> Result<()> {
        if self.at.eat(close) {
            return Ok(());
        }
        loop {
            self.pace()?;
            item(self)?;
            if !self.at.eat(b',') {
                return self.at.expect(close);
            }
        }
    }
}
