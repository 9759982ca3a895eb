//! Calls.

use super::Reader;
use super::keywords::{opcode, starts_constant};
use crate::{Call, ConstantKind, Error, Op, Result, Signature, Span, Tail, Type, TypeKind};

impl Reader<'_> {
    pub(super) fn call(&mut self, tail: Tail) -> Result<(Op, Type)> {
        self.call_site(tail).map(|(call, ty)| (Op::Call(call), ty))
    }

    pub(super) fn call_site(&mut self, tail: Tail) -> Result<(u32, Type)> {
        self.skip_flags();
        let convention = self.convention()?;
        let result_flags = self.value_attributes(|word| Self::is_type(word) || word == b"addrspace")?.flags;
        let (callee_type, offset, stated) = (self.address_space()?, self.at.offset(), self.ty()?);
        self.operand(callee_type)?;
        let first_attribute = self.module.attributes.len();
        self.at.expect(b'(')?;
        self.list(b')', Self::argument)?;

        let (result, is_variadic) = match self.module.types.kind(stated) {
            TypeKind::Function { result, is_variadic, .. } => {
                let fixed = self.module.types.members(stated);
                if !(self.type_stack.starts_with(fixed)
                    && (is_variadic || self.type_stack.len() == fixed.len()))
                {
                    let ty = self.module.types.name(stated);
                    return Err(
                        Error::invalid(format_args!("the arguments do not fit the type '{ty}'")).at(offset)
                    );
                }
                (result, is_variadic)
            }
            _ => (stated, false),
        };
        let parameters = Span::since(first_attribute, &self.module.attributes);
        let attributes = self.function_attributes(|reader, word| !reader.is_at_call_attribute(word))?;
        if self.at.eat(b'[') {
            self.list(b']', Self::operand_bundle)?;
        }
        let signature = Signature { convention, is_variadic, result: result_flags, parameters, attributes };
        self.module.calls.push(Call { signature, tail });
        Ok((self.module.calls.len() as u32 - 1, result))
    }

    /// Nothing marks the end of a call, so what follows it is an attribute unless it starts an instruction.
    #[inline]
    fn is_at_call_attribute(&self, word: &[u8]) -> bool {
        let is_instruction = matches!(
            word,
            b"br"
                | b"store"
                | b"call"
                | b"tail"
                | b"ret"
                | b"unreachable"
                | b"to"
                | b"switch"
                | b"invoke"
                | b"load"
                | b"musttail"
                | b"notail"
                | b"fence"
                | b"resume"
                | b"indirectbr"
                | b"phi"
                | b"alloca"
                | b"freeze"
                | b"cmpxchg"
                | b"atomicrmw"
                | b"va_arg"
                | b"landingpad"
                | b"callbr"
                | b"catchret"
                | b"cleanupret"
        );
        !is_instruction && opcode(word).is_none() && (word.is_empty() || !self.at.is_at_label(word))
    }

    #[inline]
    fn argument(&mut self) -> Result<()> {
        // A variadic function's `musttail` call always passes on what is unnamed.
        if self.at.peek() == b'.' && self.at.rest().starts_with(b"...)") {
            self.at.advance(3);
            return Ok(());
        }
        let ty = self.ty()?;
        if ty == Type::METADATA {
            self.metadata_argument()?;
        } else {
            let attributes = self.value_attributes(starts_constant)?;
            self.keep_attributes(self.type_stack.len(), attributes);
            self.operand(ty)?;
        }
        self.type_stack.push(ty);
        Ok(())
    }

    fn metadata_argument(&mut self) -> Result<()> {
        let mut kind = ConstantKind::Undefined;
        if self.at.rest().starts_with(b"!\"") {
            self.at.advance(1);
            kind = ConstantKind::of_metadata_string(self.at.quoted()?);
        } else if self.at.peek() == b'!' {
            self.at.skip_metadata()?;
        } else {
            self.skip_typed_value()?;
        }
        self.value_stack.push(self.module.add_constant(Type::METADATA, kind));
        Ok(())
    }

    fn skip_typed_value(&mut self) -> Result<()> {
        let ty = self.ty()?;
        if self.at.peek() == b'%' { self.at.name(1).map(drop) } else { self.constant(ty).map(drop) }
    }

    fn operand_bundle(&mut self) -> Result<()> {
        crate::check_operand_bundle(self.at.quoted()?)?;
        self.at.expect(b'(')?;
        self.list(b')', Self::skip_typed_value)
    }
}
