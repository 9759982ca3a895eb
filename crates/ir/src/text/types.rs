//! Types.

use super::Reader;
use crate::{Error, Result, Type};

impl Reader<'_> {
    #[inline(always)]
    pub(super) fn ty(&mut self) -> Result<Type> {
        let Some(bytes) = self.at.ahead::<5>() else { return self.any_type() };
        // Comparing words is quicker than matching byte by byte.
        let first_three = u32::from_le_bytes([bytes[0], bytes[1], bytes[2], bytes[3]]) & 0xff_ffff;
        let is = |[a, b, c]: [u8; 3]| first_three == u32::from_le_bytes([a, b, c, 0]);
        let (ty, len) = match () {
            () if is(*b"ptr") => (Type::PTR, 3),
            () if is(*b"i32") => (Type::I32, 3),
            () if is(*b"i64") => (Type::I64, 3),
            () if bytes.starts_with(b"i8") => (Type::I8, 2),
            () if is(*b"i16") => (Type::I16, 3),
            () if bytes.starts_with(b"i1") => (Type::I1, 2),
            () => return self.any_type(),
        };
        // What else follows may be part of the type.
        match bytes[len..] {
            [b' ', b'%' | b'0'..=b'9' | b'n' | b'@', ..] => self.at.skip(len + 1),
            [b',', ..] => self.at.skip(len),
            _ => return self.any_type(),
        }
        Ok(ty)
    }

    #[inline(never)]
    fn any_type(&mut self) -> Result<Type> {
        let offset = self.at.offset();
        let ty = match self.at.peek() {
            b'%' => *self.types.item(self.at.name(1)?, offset, || self.module.types.named_struct()),
            b'[' | b'{' | b'<' => self.nested(Self::compound_type)?,
            b'i' if self.at.peek_at(1).is_ascii_digit() => {
                let (bits, len) = self.at.digits(1);
                let ty = self.module.types.int(bits)?;
                self.at.advance(1 + len);
                ty
            }
            _ => self.keyword_type()?,
        };
        self.suffixes(ty)
    }

    fn keyword_type(&mut self) -> Result<Type> {
        if self.at.eat_word(b"ptr") {
            return self.address_space();
        }
        let known = self.at.eat_known(keyword_type);
        known.ok_or_else(|| match self.at.word() {
            word @ (b"ppc_fp128" | b"x86_mmx" | b"x86_amx" | b"target") => {
                Error::declined(format_args!("the type '{}'", word.escape_ascii()))
            }
            _ => self.at.expected("a type"),
        })
    }

    /// Whether a type starts here, as opposed to an attribute or a flag.
    #[inline]
    pub(super) fn is_type(word: &[u8]) -> bool {
        matches!(
            word,
            [] | b"ptr" | [b'i', b'0'..=b'9', ..] | b"ppc_fp128" | b"x86_mmx" | b"x86_amx" | b"target"
        ) || keyword_type(word).is_some()
    }

    /// The pointer type for an optional `addrspace(N)`.
    pub(super) fn address_space(&mut self) -> Result<Type> {
        if !self.at.eat_word(b"addrspace") {
            return Ok(Type::PTR);
        }
        let space = self.number_in_brackets()?;
        self.module.types.pointer(space)
    }

    pub(super) fn number_in_brackets(&mut self) -> Result<u64> {
        self.at.expect(b'(')?;
        let number = self.at.number()?;
        self.at.expect(b')').map(|()| number)
    }

    /// Typed pointers, and function types.
    fn suffixes(&mut self, mut ty: Type) -> Result<Type> {
        loop {
            ty = match self.at.peek() {
                b'*' => {
                    self.at.advance(1);
                    Type::PTR
                }
                b'a' if self.at.is_at_word(b"addrspace") => {
                    let pointer = self.address_space()?;
                    self.at.expect(b'*').map(|()| pointer)?
                }
                b'(' => self.nested(|reader| reader.function_type(ty))?,
                _ => return Ok(ty),
            };
        }
    }

    fn function_type(&mut self, result: Type) -> Result<Type> {
        let (start, mut is_variadic) = (self.type_stack.len(), false);
        self.at.advance(1);
        self.list(b')', |reader| {
            if reader.eat_ellipsis(&mut is_variadic)? {
                return Ok(());
            }
            reader.ty().map(|ty| reader.type_stack.push(ty))
        })?;
        let ty = self.module.types.function(result, &self.type_stack[start..], is_variadic);
        self.type_stack.truncate(start);
        ty
    }

    /// Takes the `...` that may end a list of parameters.
    #[inline]
    pub(super) fn eat_ellipsis(&mut self, is_variadic: &mut bool) -> Result<bool> {
        if *is_variadic {
            return Err(self.at.expected("')'"));
        }
        *is_variadic = self.at.rest().starts_with(b"...");
        if *is_variadic {
            self.at.advance(3);
        }
        Ok(*is_variadic)
    }

    fn compound_type(&mut self) -> Result<Type> {
        if self.is_at_struct() {
            let (start, is_packed) = self.fields()?;
            let ty = self.module.types.literal_struct(&self.type_stack[start..], is_packed);
            self.type_stack.truncate(start);
            return ty;
        }
        let is_array = self.at.peek() == b'[';
        self.at.advance(1);
        if self.at.is_at_word(b"vscale") {
            return Err(Error::declined("a scalable vector"));
        }
        let len = self.at.number()?;
        self.at.expect_word(b"x")?;
        let element = self.ty()?;
        let types = &mut self.module.types;
        let ty = if is_array { types.array(element, len) } else { types.vector(element, len) }?;
        self.at.expect(if is_array { b']' } else { b'>' }).map(|()| ty)
    }

    pub(super) fn is_at_struct(&self) -> bool {
        let mut ahead = self.at;
        ahead.eat(b'<');
        ahead.peek() == b'{'
    }

    /// Pushes a struct's fields. Gives where they start on the stack, and whether the struct is packed.
    fn fields(&mut self) -> Result<(usize, bool)> {
        let (start, is_packed) = (self.type_stack.len(), self.at.eat(b'<'));
        self.at.expect(b'{')?;
        self.list(b'}', |reader| reader.ty().map(|ty| reader.type_stack.push(ty)))?;
        if is_packed {
            self.at.expect(b'>')?;
        }
        Ok((start, is_packed))
    }

    /// `%name = type ...`
    pub(super) fn type_definition(&mut self) -> Result<()> {
        let (offset, known) = (self.at.offset(), self.module.types.count());
        let name = self.at.name(1)?;
        self.at.expect(b'=')?;
        self.at.expect_word(b"type")?;
        let named = *self.types.define(name, offset, || self.module.types.named_struct())?;
        if self.is_at_struct() {
            let (start, is_packed) = self.fields()?;
            self.module.types.set_body(named, &self.type_stack[start..], is_packed)?;
            self.type_stack.truncate(start);
        } else if !self.at.eat_word(b"opaque") {
            if (named.0 as usize) < known {
                return Err(Error::invalid("only a struct may be used before it is defined").at(offset));
            }
            let other = self.ty()?;
            *self.types.item(name, offset, || other) = other;
        }
        Ok(())
    }
}

#[inline]
fn keyword_type(word: &[u8]) -> Option<Type> {
    Some(match word {
        b"void" => Type::VOID,
        b"double" => Type::DOUBLE,
        b"float" => Type::FLOAT,
        b"half" => Type::HALF,
        b"bfloat" => Type::BFLOAT,
        b"x86_fp80" => Type::X87,
        b"fp128" => Type::FP128,
        b"label" => Type::LABEL,
        b"metadata" => Type::METADATA,
        b"token" => Type::TOKEN,
        _ => return None,
    })
}
