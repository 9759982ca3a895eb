//! Attributes and calling conventions.

use super::Reader;
use crate::{Align, Attributes, Convention, Error, Flags, FunctionAttributes, Result};

impl Reader<'_> {
    #[inline]
    pub(super) fn convention(&mut self) -> Result<Convention> {
        let word = self.at.word();
        let number = match word {
            b"fastcc" => 8,
            b"ccc" => 0,
            b"coldcc" => 9,
            b"preserve_mostcc" => 14,
            b"preserve_allcc" => 15,
            b"x86_64_sysvcc" => 78,
            b"cc" => {
                self.at.advance(2);
                return Convention::new(self.at.number()?);
            }
            [.., b'c', b'c'] => {
                return Err(Error::declined(format_args!(
                    "the calling convention '{}'",
                    word.escape_ascii()
                )));
            }
            _ => return Ok(Convention::C),
        };
        self.at.advance(word.len());
        Convention::new(number)
    }

    /// After `align` or `alignstack`: `8`, `(8)` or `=8`.
    pub(super) fn alignment(&mut self) -> Result<Align> {
        self.at.eat(b'=');
        let offset = self.at.offset();
        let bytes = if self.at.peek() == b'(' { self.number_in_brackets() } else { self.at.number() }?;
        Align::from_bytes(bytes).map_err(|error| error.at(offset))
    }

    /// The attributes of a result, a parameter or an argument, up to a keyword for which `ends` holds.
    #[inline]
    pub(super) fn value_attributes(&mut self, ends: impl Fn(&[u8]) -> bool) -> Result<Attributes> {
        let (mut attributes, mut stack_align) = (Attributes::default(), None);
        loop {
            self.at.eat_word(b"noundef");
            if self.at.peek() == b'"' {
                self.string_attribute()?;
                continue;
            }
            let word = if self.at.peek().is_ascii_lowercase() { self.at.word() } else { &[] };
            if word.is_empty() || ends(word) {
                return Ok(Attributes { align: stack_align.or(attributes.align), ..attributes });
            }
            let flags = Flags::of_keyword(word)?;
            attributes.flags |= flags;
            self.at.advance(word.len());
            match word {
                b"align" => attributes.align = Some(self.alignment()?),
                b"alignstack" => stack_align = Some(self.alignment()?),
                _ if flags == Flags::BY_VALUE => {
                    self.at.expect(b'(')?;
                    attributes.pointee = self.ty()?;
                    self.at.expect(b')')?;
                }
                _ if self.at.peek() == b'(' => self.at.skip_brackets()?,
                _ => {}
            }
        }
    }

    /// Keeps the attributes of parameter number `index`, if they mean anything.
    #[inline]
    pub(super) fn keep_attributes(&mut self, index: usize, attributes: Attributes) {
        if !attributes.flags.is_empty() {
            self.module.attributes.push(Attributes { index: index as u32, ..attributes });
        }
    }

    /// The function attributes here, as their number in the module. They end at a keyword for which `ends` holds.
    #[inline]
    pub(super) fn function_attributes(&mut self, ends: impl Fn(&Self, &[u8]) -> bool) -> Result<u32> {
        let mut entry = 0;
        loop {
            let next = match self.at.peek() {
                b'#' if self.at.peek_at(1).is_ascii_digit() => self.group()?,
                b'"' | b'a'..=b'z' if !ends(self, self.at.word()) => {
                    let mut attributes = FunctionAttributes::default();
                    self.function_attribute(&mut attributes)?;
                    self.add_entry(attributes)
                }
                _ => return Ok(entry),
            };
            if entry != 0 {
                self.pace()?;
                let both = self.add_entry(FunctionAttributes::default());
                self.merges.extend([(both, entry), (both, next)]);
                entry = both;
            } else {
                entry = next;
            }
        }
    }

    fn add_entry(&mut self, attributes: FunctionAttributes) -> u32 {
        self.module.function_attributes.push(attributes);
        self.module.function_attributes.len() as u32 - 1
    }

    /// As in LLVM, a group that is never defined is empty.
    fn group(&mut self) -> Result<u32> {
        let entries = &mut self.module.function_attributes;
        Ok(*self.groups.item(self.at.name(1)?, 0, || {
            entries.push(FunctionAttributes::default());
            entries.len() as u32 - 1
        }))
    }

    /// After `attributes`: `#3 = { ... }`.
    pub(super) fn group_definition(&mut self) -> Result<()> {
        if self.at.peek() != b'#' {
            return Err(self.at.expected("'#'"));
        }
        let entry = self.group()? as usize;
        let mut attributes = self.module.function_attributes[entry];
        self.at.expect(b'=')?;
        self.at.expect(b'{')?;
        while !self.at.eat(b'}') {
            self.function_attribute(&mut attributes)?;
        }
        self.module.function_attributes[entry] = attributes;
        Ok(())
    }

    fn function_attribute(&mut self, attributes: &mut FunctionAttributes) -> Result<()> {
        let (offset, word) = (self.at.offset(), self.at.word());
        if self.at.peek() == b'"' {
            let (key, value) = self.string_attribute()?;
            return attributes
                .add_string(key, value, &mut self.module.bytes)
                .map_err(|error| error.at(offset));
        }
        if word.is_empty() {
            return Err(self.at.expected("an attribute"));
        }
        attributes.flags |= Flags::of_keyword(word)?;
        self.at.advance(word.len());
        match word {
            b"alignstack" => attributes.stack_align = Some(self.alignment()?),
            b"align" => return Err(Error::declined("'align' in an attribute group").at(offset)),
            _ if self.at.peek() == b'(' => self.at.skip_brackets()?,
            _ => {}
        }
        Ok(())
    }
}

impl<'a> Reader<'a> {
    pub(super) fn string_attribute(&mut self) -> Result<(&'a [u8], &'a [u8])> {
        Ok((self.at.quoted()?, if self.at.eat(b'=') { self.at.quoted()? } else { &[] }))
    }
}
