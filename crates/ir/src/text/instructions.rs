//! Instructions.

use super::Reader;
use super::keywords::{INT_PREDICATES, is_flag, opcode, ordering, update_op};
use crate::{
    Access, Align, ConstantKind, Error, FloatPredicate, IntPredicate, Op, Ordering, Result, Tail, Type,
};

impl Reader<'_> {
    /// Leaves the operands on their stack. Where it gives no type for the result, it leaves theirs on the stack of types.
    #[inline(always)]
    pub(super) fn instruction(&mut self) -> Result<(Op, Option<Type>)> {
        // These are most of any module, and are known without finding the end of their word.
        if self.at.eat_word(b"load") {
            let mut access = self.access_prefix();
            let ty = self.ty()?;
            self.at.expect(b',')?;
            self.typed_operand()?;
            self.access_suffix(&mut access)?;
            return Ok((Op::Load(access), Some(ty)));
        }
        if self.at.eat_word(b"store") {
            let mut access = self.access_prefix();
            self.typed_operand()?;
            self.at.expect(b',')?;
            self.typed_operand()?;
            self.access_suffix(&mut access)?;
            return Ok((Op::Store(access), Some(Type::VOID)));
        }
        if self.at.eat_word(b"getelementptr") {
            _ = self.at.eat_word(b"inbounds") && self.at.eat_word(b"nuw");
            self.skip_flags();
            let source = self.ty()?;
            self.at.expect(b',')?;
            return self.operand_list().map(|()| (Op::ElementAddress(source), None));
        }
        if self.at.eat_word(b"br") {
            if self.at.is_at_word(b"label") {
                return self.label().map(|()| (Op::Jump, Some(Type::VOID)));
            }
            self.typed_operand()?;
            for _ in 0..2 {
                self.at.expect(b',')?;
                self.label()?;
            }
            return Ok((Op::Branch, Some(Type::VOID)));
        }
        let (before, word) = (self.at, self.at.word());
        self.at.advance(word.len());
        let (op, ty) = match word {
            b"call" => self.call(Tail::No)?,
            b"tail" => self.at.expect_word(b"call").and_then(|()| self.call(Tail::May))?,
            b"phi" => (Op::Phi, self.phi()?),
            b"ret" => {
                let ty = self.ty()?;
                if ty != Type::VOID {
                    self.operand(ty)?;
                }
                (Op::Return, Type::VOID)
            }
            b"alloca" => self.alloca()?,
            _ => {
                return match opcode(word) {
                    Some(op) => self.operation(op),
                    None => self.rare_instruction(word)?.ok_or_else(|| before.expected("an instruction")),
                };
            }
        };
        Ok((op, Some(ty)))
    }

    #[inline(always)]
    fn typed_operand(&mut self) -> Result<Type> {
        let ty = self.ty()?;
        self.operand(ty).map(|()| ty)
    }

    #[inline(always)]
    fn label(&mut self) -> Result<()> {
        self.at.expect_word(b"label")?;
        self.operand(Type::LABEL)
    }

    /// Takes a comma unless metadata follows it.
    #[inline(always)]
    fn eat_comma_before_operand(&mut self) -> bool {
        let mut ahead = self.at;
        let is_there = ahead.eat(b',') && ahead.peek() != b'!';
        if is_there {
            self.at = ahead;
        }
        is_there
    }

    /// Typed operands with commas between them. A bare number is an index.
    fn operand_list(&mut self) -> Result<()> {
        loop {
            let is_index = self.at.peek().is_ascii_digit();
            let ty =
                if is_index { self.operand(Type::I32).map(|()| Type::I32) } else { self.typed_operand() }?;
            self.type_stack.push(ty);
            self.pace()?;
            if !self.eat_comma_before_operand() {
                return Ok(());
            }
        }
    }

    #[inline(always)]
    pub(super) fn skip_flags(&mut self) {
        // No type starts as a flag does, but for `float`, `fp128`, `double` and the integers.
        while matches!(self.at.peek(), b'n' | b'e' | b'd' | b's' | b'f' | b'a' | b'c' | b'r')
            || self.at.peek_at(1) == b'n'
        {
            if self.at.eat_known(|word| is_flag(word).then_some(())).is_none() {
                break;
            }
        }
    }

    #[inline(always)]
    pub(super) fn flags_and_predicate(&mut self, op: Op) -> Result<Op> {
        self.skip_flags();
        let mut predicate = |names: &[&str]| {
            let found = self.at.eat_known(|word| names.iter().position(|name| name.as_bytes() == word));
            found.ok_or_else(|| self.at.expected("a predicate"))
        };
        Ok(match op {
            Op::IntCompare(_) => Op::IntCompare(IntPredicate::ALL[predicate(&INT_PREDICATES)?]),
            Op::FloatCompare(_) => Op::FloatCompare(FloatPredicate(predicate(&FloatPredicate::NAMES)? as u8)),
            other => other,
        })
    }

    #[inline(always)]
    fn operation(&mut self, op: Op) -> Result<(Op, Option<Type>)> {
        let op = self.flags_and_predicate(op)?;
        Ok(match op {
            Op::Binary(_) | Op::IntCompare(_) | Op::FloatCompare(_) => {
                let ty = self.typed_operand()?;
                self.at.expect(b',')?;
                self.operand(ty)?;
                (
                    op,
                    Some(if let Op::Binary(_) = op {
                        ty
                    } else {
                        self.module.types.shaped_like(ty, Type::I1)?
                    }),
                )
            }
            Op::Cast(_) => {
                self.typed_operand()?;
                self.at.expect_word(b"to")?;
                (op, Some(self.ty()?))
            }
            _ => self.operand_list().map(|()| (op, None))?,
        })
    }

    /// An atomic access gets its true ordering from `access_suffix`.
    #[inline(always)]
    fn access_prefix(&mut self) -> Access {
        if !matches!(self.at.peek(), b'a' | b'v') {
            return Access { align: None, is_volatile: false, ordering: Ordering::NotAtomic };
        }
        let ordering = if self.at.eat_word(b"atomic") { Ordering::Unordered } else { Ordering::NotAtomic };
        Access { align: None, is_volatile: self.at.eat_word(b"volatile"), ordering }
    }

    #[inline(always)]
    fn access_suffix(&mut self, access: &mut Access) -> Result<()> {
        if access.ordering != Ordering::NotAtomic {
            access.ordering = self.scope_and_ordering()?.0;
        }
        access.align = self.optional_alignment()?;
        Ok(())
    }

    #[inline(always)]
    fn optional_alignment(&mut self) -> Result<Option<Align>> {
        if let Some([start @ .., digit @ (b'1' | b'2' | b'4' | b'8'), b',' | b'\n']) = self.at.ahead::<10>()
            && start == b", align "
        {
            self.at.advance(9);
            return Ok(Some(Align((digit - b'0').trailing_zeros() as u8)));
        }
        if !self.eat_comma_before_operand() {
            return Ok(None);
        }
        self.at.expect_word(b"align")?;
        self.alignment().map(Some)
    }

    /// Also gives whether the scope is one thread.
    fn scope_and_ordering(&mut self) -> Result<(Ordering, bool)> {
        let mut is_single_thread = false;
        if self.at.eat_word(b"syncscope") {
            self.at.expect(b'(')?;
            is_single_thread = self.at.quoted()? == b"singlethread";
            self.at.expect(b')')?;
        }
        Ok((self.at.eat_known(ordering).ok_or_else(|| self.at.expected("an ordering"))?, is_single_thread))
    }

    fn phi(&mut self) -> Result<Type> {
        self.skip_flags();
        let ty = self.ty()?;
        while self.at.eat(b'[') {
            self.pace()?;
            self.operand(ty)?;
            self.at.expect(b',')?;
            self.operand(Type::LABEL)?;
            self.at.expect(b']')?;
            if !self.eat_comma_before_operand() {
                break;
            }
        }
        Ok(ty)
    }

    fn alloca(&mut self) -> Result<(Op, Type)> {
        if let word @ (b"inalloca" | b"swifterror") = self.at.word() {
            return Err(Error::declined(format_args!("the attribute '{}'", word.escape_ascii())));
        }
        let (allocated, mut align, mut ty) = (self.ty()?, None, Type::PTR);
        while self.eat_comma_before_operand() {
            if self.at.eat_word(b"align") {
                align = Some(self.alignment()?);
            } else if self.at.is_at_word(b"addrspace") || !self.value_stack.is_empty() {
                ty = self.address_space()?;
            } else {
                self.typed_operand()?;
            }
        }
        if self.value_stack.is_empty() {
            self.value_stack.push(self.module.add_constant(Type::I32, ConstantKind::Bits(1)));
        }
        Ok((Op::Alloca { allocated, align }, ty))
    }

    /// `None` if `word` is no instruction.
    fn rare_instruction(&mut self, word: &[u8]) -> Result<Option<(Op, Option<Type>)>> {
        let (op, ty) = match word {
            b"unreachable" => (Op::Unreachable, Type::VOID),
            b"notail" | b"musttail" => {
                self.at.expect_word(b"call")?;
                self.call(if word == b"notail" { Tail::No } else { Tail::Must })?
            }
            b"invoke" => {
                let (call, ty) = self.call_site(Tail::No)?;
                self.at.expect_word(b"to")?;
                self.label()?;
                self.at.expect_word(b"unwind")?;
                self.label().map(|()| (Op::Invoke(call), ty))?
            }
            b"switch" => {
                self.typed_operand()?;
                self.at.expect(b',')?;
                self.label()?;
                self.at.expect(b'[')?;
                while !self.at.eat(b']') {
                    self.pace()?;
                    self.typed_operand()?;
                    self.at.expect(b',')?;
                    self.label()?;
                }
                (Op::Switch, Type::VOID)
            }
            b"indirectbr" => {
                self.typed_operand()?;
                self.at.expect(b',')?;
                self.at.expect(b'[')?;
                self.list(b']', Self::label).map(|()| (Op::IndirectBranch, Type::VOID))?
            }
            b"resume" => self.typed_operand().map(|_| (Op::Resume, Type::VOID))?,
            b"freeze" => (Op::Freeze, self.typed_operand()?),
            b"va_arg" => {
                self.typed_operand()?;
                self.at.expect(b',')?;
                (Op::VariadicArgument, self.ty()?)
            }
            b"landingpad" => {
                let (ty, is_cleanup) = (self.ty()?, self.at.eat_word(b"cleanup"));
                while self.at.eat_word(b"catch") || self.at.eat_word(b"filter") {
                    self.pace()?;
                    self.typed_operand()?;
                }
                (Op::LandingPad { is_cleanup }, ty)
            }
            b"fence" => {
                let (ordering, is_single_thread) = self.scope_and_ordering()?;
                (Op::Fence { ordering, is_single_thread }, Type::VOID)
            }
            b"cmpxchg" => {
                self.at.eat_word(b"weak");
                self.at.eat_word(b"volatile");
                self.operand_list()?;
                self.scope_and_ordering()?;
                self.scope_and_ordering()?;
                return Ok(Some((Op::CompareExchange(self.optional_alignment()?), None)));
            }
            b"atomicrmw" => {
                self.at.eat_word(b"volatile");
                let op =
                    self.at.eat_known(update_op).ok_or_else(|| self.at.expected("an atomic operation"))?;
                self.operand_list()?;
                self.scope_and_ordering()?;
                return Ok(Some((Op::AtomicUpdate(op, self.optional_alignment()?), None)));
            }
            b"callbr" => return Err(Error::declined("inline assembly")),
            b"catchswitch" | b"catchpad" | b"catchret" | b"cleanuppad" | b"cleanupret" => {
                return Err(Error::declined(format_args!("the instruction '{}'", word.escape_ascii())));
            }
            _ => return Ok(None),
        };
        Ok(Some((op, Some(ty))))
    }
}
