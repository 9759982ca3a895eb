//! Attributes. A group belongs to a function, its result or one parameter, and a list names the groups of a signature.

use foldhash::HashMap;

use super::codes::attribute;
use super::stream::{Block, Fields, Record, Stream};
use super::{Reader, damaged, enums, unknown};
use crate::{Align, Attributes, Convention, Error, Flags, FunctionAttributes, Result, Signature, Span, Type};

#[derive(Default)]
pub struct AttributeTables {
    groups: HashMap<u64, Group>,
    lists: Vec<List>,
    /// A string attribute's key and value.
    text: Vec<u8>,
}

#[derive(Clone, Copy)]
enum Group {
    /// Its number in `Module::function_attributes`.
    Function(u32),
    Result(Flags),
    Parameter(Attributes),
}

#[derive(Clone, Copy, Default)]
struct List {
    signature: Signature,
    /// One past the last parameter that has flags.
    parameters_needed: usize,
}

impl Reader {
    pub(super) fn attribute_table(&mut self, stream: &mut Stream, block: Block) -> Result<()> {
        /// In the tables here.
        const BYTES_PER_RECORD: usize = 64;
        stream.records(block, |code, record| {
            self.meter.take(BYTES_PER_RECORD)?;
            self.pace()?;
            match code {
                attribute::GROUP => self.attribute_group(record),
                attribute::LIST => self.attribute_list(record),
                _ => Err(unknown("record of attributes", code)),
            }
        })
    }

    /// `list` counts from 1, and 0 is none.
    #[inline(always)]
    pub(super) fn signature(
        &self,
        list: u64,
        convention: u64,
        is_variadic: bool,
        count: usize,
    ) -> Result<Signature> {
        let list = match list.checked_sub(1) {
            Some(index) => self.attributes.lists.get(index as usize).copied(),
            None => Some(List::default()),
        };
        let list = list.filter(|list| list.parameters_needed <= count);
        let list =
            list.ok_or_else(|| damaged("a list of attributes is missing, or has too many parameters"))?;
        Ok(Signature { convention: Convention::new(convention)?, is_variadic, ..list.signature })
    }

    fn attribute_group(&mut self, mut record: Record) -> Result<()> {
        const FUNCTION: u32 = u32::MAX;
        let [id, place] = record.fields()?;
        let place = u32::try_from(place).map_err(|_| damaged("attributes belong to nothing"))?;
        let (mut all, mut align, mut pointee) = (FunctionAttributes::default(), None, Type::VOID);
        while let Some(form) = record.next() {
            if let 3 | 4 = form {
                let text = &mut self.attributes.text;
                text.clear();
                let key_len = append_string(&mut record, text);
                if form == 4 {
                    append_string(&mut record, text);
                }
                if place == FUNCTION {
                    all.add_string(&text[..key_len], &text[key_len..], &mut self.module.bytes)?;
                }
                continue;
            }
            let keyword = enums::attribute(record.field()?)?;
            all.flags |= Flags::of_keyword(keyword)?;
            match (keyword, form, argument(form, &mut record)?) {
                (b"align", _, bytes) => align = Some(Align::from_bytes(bytes)?),
                (b"alignstack", _, bytes) => all.stack_align = Some(Align::from_bytes(bytes)?),
                (b"byval", 6, ty) => pointee = self.ty(ty)?,
                (b"byval", ..) => return Err(Error::declined("'byval' with no type")),
                _ => {}
            }
        }
        let group = match place {
            FUNCTION if align.is_some() => return Err(Error::declined("'align' in an attribute group")),
            FUNCTION => {
                self.module.function_attributes.push(all);
                Group::Function(self.module.function_attributes.len() as u32 - 1)
            }
            0 => Group::Result(all.flags),
            _ => {
                let align = all.stack_align.or(align);
                Group::Parameter(Attributes { index: place - 1, flags: all.flags, align, pointee })
            }
        };
        self.attributes.groups.insert(id, group);
        Ok(())
    }

    fn attribute_list(&mut self, record: Record) -> Result<()> {
        let (mut signature, kept) = (Signature::default(), &mut self.module.attributes);
        let (start, twice) = (kept.len(), || damaged("two groups of attributes have the same place"));
        for id in record {
            match *self
                .attributes
                .groups
                .get(&id)
                .ok_or_else(|| damaged("a group of attributes is missing"))?
            {
                Group::Function(_) if signature.attributes != 0 => return Err(twice()),
                Group::Function(number) => signature.attributes = number,
                Group::Result(flags) => signature.result |= flags,
                Group::Parameter(attributes) if attributes.flags.is_empty() => {}
                Group::Parameter(attributes) => kept.push(attributes),
            }
        }
        let parameters = &mut kept[start..];
        parameters.sort_unstable_by_key(|attributes| attributes.index);
        if parameters.windows(2).any(|pair| pair[0].index == pair[1].index) {
            return Err(twice());
        }
        let parameters_needed = parameters.last().map_or(0, |last| last.index as usize + 1);
        signature.parameters = Span::since(start, kept);
        self.attributes.lists.push(List { signature, parameters_needed });
        Ok(())
    }
}

/// Takes a string that ends in a zero, and gives the new length of `text`.
fn append_string(record: &mut Record, text: &mut Vec<u8>) -> usize {
    text.extend(record.take_while(|&field| field != 0).map(|field| field as u8));
    text.len()
}

/// Takes what follows an attribute's keyword. Gives it if it is a number or a type.
fn argument(form: u64, record: &mut Record) -> Result<u64> {
    let [count, bits] = match form {
        0 | 5 => return Ok(0),
        1 | 6 => return record.field(),
        7 => [1, record.field()?],
        8 => record.fields()?,
        _ => return Err(unknown("form of attribute", form)),
    };
    (0..count).try_for_each(|_| skip_range(bits, record)).map(|()| 0)
}

/// The two bounds of a range of integers. Wide ones have their lengths first.
pub fn skip_range(bits: u64, record: &mut Record) -> Result<()> {
    let count = if bits <= 64 {
        2
    } else {
        record.field().map(|lengths| (lengths >> 32) + (lengths & 0xffff_ffff))?
    };
    (0..count).try_for_each(|_| record.field().map(drop))
}
