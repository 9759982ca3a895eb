//! Constants and constant expressions.

use super::Reader;
use super::cursor::unescape;
use super::keywords::opcode;
use crate::{ConstantKind, Error, Global, Op, Result, Span, Type, TypeKind, Value};

impl Reader<'_> {
    #[inline]
    pub(super) fn constant(&mut self, ty: Type) -> Result<Value> {
        if let (Type::I32 | Type::I64, Some((number, len))) = (ty, self.at.small_number(0)) {
            self.at.advance(len);
            return Ok(self.module.add_constant(ty, ConstantKind::Bits(number.into())));
        }
        self.any_constant(ty)
    }

    #[inline(never)]
    fn any_constant(&mut self, ty: Type) -> Result<Value> {
        let kind = match self.at.peek() {
            b'0'..=b'9' | b'-' | b'+' => self.number_literal(ty)?,
            b'@' => return self.global_reference(ty),
            _ => return self.nested(|reader| reader.other_constant(ty)),
        };
        Ok(self.module.add_constant(ty, kind))
    }

    pub(super) fn typed_constant(&mut self) -> Result<Value> {
        let ty = self.ty()?;
        self.constant(ty)
    }

    /// The first mention of a global decides its address space.
    fn global_reference(&mut self, ty: Type) -> Result<Value> {
        let offset = self.at.offset();
        let globals = &mut self.module.globals;
        let index = *self.globals.item(self.at.name(1)?, offset, || {
            globals.push(Global { address_type: ty, ..Global::BLANK });
            globals.len() as u32 - 1
        }) as usize;
        if ty != Type::PTR && !matches!(self.module.types.kind(ty), TypeKind::Pointer(_)) {
            return Err(self.mismatch(Type::PTR, ty).at(offset));
        }
        self.check_type(self.module.globals[index].address_type, ty, offset).map(|()| Value::global(index))
    }

    #[inline]
    pub(super) fn check_type(&self, found: Type, expected: Type, offset: u32) -> Result<()> {
        if found == expected { Ok(()) } else { Err(self.mismatch(found, expected).at(offset)) }
    }

    #[cold]
    fn mismatch(&self, found: Type, expected: Type) -> Error {
        let [found, expected] = [found, expected].map(|ty| self.module.types.name(ty));
        Error::invalid(format_args!("the value has type '{found}', but '{expected}' was expected"))
    }

    fn other_constant(&mut self, ty: Type) -> Result<Value> {
        let (offset, word, type_kind) = (self.at.offset(), self.at.word(), self.module.types.kind(ty));
        match word {
            [] => return self.aggregate(ty),
            [b'u' | b's', b'0', b'x', ..] => {
                return self.number_literal(ty).map(|kind| self.module.add_constant(ty, kind));
            }
            b"asm" if ty == Type::PTR => return self.assembly(),
            b"ptrauth" => return Err(Error::declined("a signed pointer")),
            _ if opcode(word).is_some() => {
                let expression = self.expression()?;
                return self
                    .check_type(self.module.type_of(&[], expression), ty, offset)
                    .map(|()| expression);
            }
            _ => {}
        }
        let before = self.at;
        self.at.advance(word.len());
        let is_value = !matches!(type_kind, TypeKind::Void | TypeKind::Label | TypeKind::Function { .. });
        let kind = match (word, type_kind) {
            (b"null", TypeKind::Pointer(_)) | (b"false", TypeKind::Int(1)) => ConstantKind::Bits(0),
            (b"true", TypeKind::Int(1)) => ConstantKind::Bits(1),
            (b"undef" | b"poison", _) if is_value => ConstantKind::Undefined,
            (b"none", TypeKind::Token) => ConstantKind::Undefined,
            (b"zeroinitializer", _) if is_value => self.module.zero_kind(ty),
            (b"c", TypeKind::Array { element: Type::I8, len }) => {
                let string = self.string()?;
                if string.len() as u64 != len {
                    let cause = format!("the string has {} bytes, and its type {len}", string.len());
                    return Err(Error::invalid(cause).at(offset));
                }
                ConstantKind::Data(string)
            }
            (b"splat", TypeKind::Vector { element, .. }) => {
                self.at.expect(b'(')?;
                let lane = self.member(element)?;
                self.at.expect(b')').map(|()| ConstantKind::Splat(lane))?
            }
            (b"blockaddress", TypeKind::Pointer(_)) => self.block_address(offset)?,
            (b"dso_local_equivalent" | b"no_cfi", _) if self.at.peek() == b'@' => {
                return self.global_reference(ty);
            }
            _ => return Err(before.expected(&format!("a value of type '{}'", self.module.types.name(ty)))),
        };
        Ok(self.module.add_constant(ty, kind))
    }

    fn assembly(&mut self) -> Result<Value> {
        let offset = self.at.offset();
        while self.at.peek().is_ascii_lowercase() {
            self.at.advance(self.at.word().len());
        }
        if !self.at.quoted()?.is_empty() {
            return Err(Error::declined("inline assembly").at(offset));
        }
        self.at.expect(b',')?;
        self.at.quoted().map(|_| self.module.add_constant(Type::PTR, ConstantKind::EmptyAssembly))
    }

    pub(super) fn string(&mut self) -> Result<Span<u8>> {
        let start = self.module.bytes.len();
        unescape(self.at.quoted()?, &mut self.module.bytes);
        Ok(Span::since(start, &self.module.bytes))
    }

    /// A typed constant that must have the type `expected`.
    #[inline]
    fn member(&mut self, expected: Type) -> Result<Value> {
        let (offset, ty) = (self.at.offset(), self.ty()?);
        self.check_type(ty, expected, offset)?;
        self.constant(ty)
    }

    fn aggregate(&mut self, ty: Type) -> Result<Value> {
        let (offset, types) = (self.at.offset(), &self.module.types);
        let (brackets, element, len): (&[[u8; 2]], _, _) = match types.kind(ty) {
            TypeKind::Array { element, len } => (&[*b"[]"], Some(element), len),
            TypeKind::Vector { element, len } => (&[*b"<>"], Some(element), len.into()),
            TypeKind::Struct { fields, is_packed: false } => (&[*b"{}"], None, fields.len() as u64),
            TypeKind::Struct { fields, is_packed: true } => (&[*b"<>", *b"{}"], None, fields.len() as u64),
            _ => return Err(self.at.expected(&format!("a value of type '{}'", types.name(ty)))),
        };
        brackets.iter().try_for_each(|pair| self.at.expect(pair[0]))?;
        if let Some(table) = element.and_then(|element| self.number_table(element, len, brackets[0][1])) {
            return Ok(self.module.add_constant(ty, ConstantKind::Data(table)));
        }
        let (start, first_constant) = (self.value_stack.len(), self.module.constants.len());
        self.list(brackets[brackets.len() - 1][1], |reader| {
            let index = (reader.value_stack.len() - start) as u64;
            let expected = element.or_else(|| reader.module.types.member(ty, index));
            let member =
                reader.member(expected.ok_or_else(|| Error::invalid("the struct has too many fields"))?)?;
            reader.value_stack.push(member);
            Ok(())
        })?;
        if let [outer, _] = brackets {
            self.at.expect(outer[1])?;
        }
        let (members, module) = (&self.value_stack[start..], &mut self.module);
        if members.len() as u64 != len {
            let cause = format!("the constant has {} members, and its type {len}", members.len());
            return Err(Error::invalid(cause).at(offset));
        }
        // A table of numbers is kept as its bytes.
        let width =
            element.map(|element| module.types.bits(element)).filter(|bits| matches!(bits, 8 | 16 | 32 | 64));
        let kind = match width.filter(|_| members.iter().all(|&member| module.bits_of(member).is_some())) {
            Some(bits) => {
                let start = module.bytes.len();
                for &member in members {
                    let bytes = module.bits_of(member).unwrap_or_default().to_le_bytes();
                    module.bytes.extend_from_slice(&bytes[..bits as usize / 8]);
                }
                module.constants.truncate(first_constant);
                ConstantKind::Data(Span::since(start, &module.bytes))
            }
            None => ConstantKind::Aggregate(Span::append(&mut module.operands, members)),
        };
        self.value_stack.truncate(start);
        Ok(self.module.add_constant(ty, kind))
    }

    /// An operation on constants. The verifier checks it as it does an instruction.
    pub(super) fn expression(&mut self) -> Result<Value> {
        let op = self.at.eat_known(opcode).ok_or_else(|| self.at.expected("a constant"))?;
        let mut op = self.flags_and_predicate(op)?;
        if self.at.eat_word(b"inrange") {
            self.at.skip_brackets()?;
        }
        self.at.expect(b'(')?;
        if let Op::ElementAddress(source) = &mut op {
            *source = self.ty()?;
            self.at.expect(b',')?;
        }
        let (start, mut cast_type) = (self.value_stack.len(), None);
        self.list(b')', |reader| {
            reader.at.eat_word(b"inrange");
            let is_index = reader.at.peek().is_ascii_digit();
            let operand = if is_index { reader.constant(Type::I32) } else { reader.typed_constant() }?;
            reader.value_stack.push(operand);
            if reader.at.eat_word(b"to") {
                cast_type = Some(reader.ty()?);
            }
            Ok(())
        })?;
        let operands = Span::append(&mut self.module.operands, &self.value_stack[start..]);
        self.value_stack.truncate(start);
        let types: Vec<_> =
            self.module[operands].iter().map(|&value| self.module.type_of(&[], value)).collect();
        let ty = match op {
            Op::Cast(_) => cast_type.ok_or_else(|| Error::invalid("the cast names no type"))?,
            _ => self.module.result_type(op, &types, operands)?,
        };
        Ok(self.module.add_constant(ty, ConstantKind::Expression(op, operands)))
    }

    fn block_address(&mut self, offset: u32) -> Result<ConstantKind> {
        self.at.expect(b'(')?;
        if self.at.peek() != b'@' {
            return Err(self.at.expected("a function"));
        }
        let function = self.global_reference(Type::PTR)?.index() as u32;
        self.at.expect(b',')?;
        if self.at.peek() != b'%' {
            return Err(self.at.expected("a block"));
        }
        self.block_addresses.push((self.module.constants.len(), self.at.name(1)?, offset));
        self.at.expect(b')').map(|()| ConstantKind::BlockAddress { function, block: 0 })
    }

    pub(super) fn resolve_block_addresses(&mut self) -> Result<()> {
        if self.block_addresses.is_empty() {
            return Ok(());
        }
        let mut named = vec![false; self.module.globals.len()];
        for &(constant, ..) in &self.block_addresses {
            if let ConstantKind::BlockAddress { function, .. } = self.module.constants[constant].kind {
                named[function as usize] = true;
            }
        }
        let labels = self.labels.iter().filter(|label| named[label.0 as usize]);
        let blocks: foldhash::HashMap<_, _> =
            labels.map(|&(function, name, block)| ((function, name), block)).collect();
        for &(constant, name, offset) in &self.block_addresses {
            if let ConstantKind::BlockAddress { function, block } = &mut self.module.constants[constant].kind
            {
                let missing =
                    || Error::invalid(format_args!("the function has no block '%{name}'")).at(offset);
                *block = *blocks.get(&(*function, name)).ok_or_else(missing)?;
            }
        }
        Ok(())
    }
}
