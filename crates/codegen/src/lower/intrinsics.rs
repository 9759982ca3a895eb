//! Calls of intrinsics, and those that deal with memory and the frame.

use jitcore_base::text::printable;
use jitcore_ir::{BinaryOp, Error, Result, Type, TypeKind, Value};

use super::intrinsic_table::Intrinsic;
use super::vectors::Lanes;
use super::{Lowered, Lowering};
use crate::low::{self, Address, Int, Mode, Temp};

impl Lowering<'_> {
    pub(super) fn intrinsic(
        &mut self,
        intrinsic: Intrinsic,
        ty: Type,
        operands: &[Value],
    ) -> Result<Lowered> {
        let (name, arguments) = (&self.module[self.module.globals[operands[0].index()].name], &operands[1..]);
        let declined = || {
            let types = if intrinsic == Intrinsic::Unknown { "" } else { " with these types" };
            Error::declined(format_args!("the intrinsic '{}'{types}", printable(name)))
        };
        let is_metadata = |argument: &&Value| self.type_of(**argument) == Type::METADATA;
        let (arguments, metadata) =
            arguments.split_at(arguments.len() - arguments.iter().rev().take_while(is_metadata).count());
        if intrinsic == Intrinsic::Unknown
            || !intrinsic.signatures().iter().any(|it| self.fits(it, ty, arguments))
        {
            return Err(declined());
        }
        self.part_count(ty)?;
        let none = Temp::NONE;
        let result = match intrinsic {
            Intrinsic::Hint => none,
            Intrinsic::Identity => return self.parts_of(arguments[0]).and_then(|parts| self.keep(&parts)),
            Intrinsic::Zero => self.builder.number(0),
            Intrinsic::ObjectSize => {
                let unknown = if self.module.bits_of(arguments[1]) == Some(1) { 0 } else { u128::MAX };
                self.builder.int(unknown, self.module.types.bits(ty) as u32).low
            }
            Intrinsic::MemoryCopy | Intrinsic::MemoryMove | Intrinsic::MemorySet => {
                self.memory_intrinsic(intrinsic, arguments).map(|()| none)?
            }
            Intrinsic::Trap => {
                let never = self.builder.new_block(1.0);
                self.builder.terminate(low::Op::Trap, &[]);
                self.builder.start_block(never);
                none
            }
            Intrinsic::Breakpoint => {
                self.builder.effect(low::Op::Breakpoint, Mode::I64, none, none);
                none
            }
            Intrinsic::StackSave => self.builder.unary(low::Op::StackSave, Mode::I64, none),
            Intrinsic::StackRestore => {
                let saved = self.one(arguments[0])?;
                self.builder.effect(low::Op::StackRestore, Mode::I64, saved, none);
                self.builder.function.frame.is_dynamic = true;
                none
            }
            Intrinsic::FrameAddress | Intrinsic::ReturnAddress => {
                self.frame_intrinsic(intrinsic, arguments[0])?
            }
            Intrinsic::AboveFrame(offset) => {
                let frame = self.own_frame();
                self.builder.address_value(Address { offset, ..frame.into() })
            }
            Intrinsic::SaveRegisters => {
                self.builder.function.frame.saves_unused = true;
                none
            }
            Intrinsic::Read(state) => {
                let value = self.builder.unary(low::Op::Read(state), Mode::I64, none);
                self.builder.wrap(value, self.module.types.bits(ty) as u32).low
            }
            Intrinsic::Pause => {
                self.builder.effect(low::Op::Pause, Mode::I64, none, none);
                none
            }
            Intrinsic::MathPair(pair, names) => return self.math_pair(pair, names, ty, arguments[0]),
            Intrinsic::StrictCompare { is_signalling } => {
                return self.strict_compare(is_signalling, ty, arguments, metadata);
            }
            Intrinsic::VariadicStart => {
                if !self.function.signature.is_variadic {
                    return Err(Error::invalid("va_start is in a function that is not variadic"));
                }
                let list = self.one(arguments[0])?;
                self.builder.cpu.start_variadic(&mut self.builder, list, &self.entry.area, self.entry.kept);
                none
            }
            Intrinsic::VariadicCopy => {
                let (to, from) = (self.address(arguments[0])?, self.address(arguments[1])?);
                self.builder.copy_bytes(to, from, self.builder.cpu.description().variadic_list_bytes);
                none
            }
            Intrinsic::ExceptionTypeId => {
                let selector = self.type_infos.selector(self.module, arguments[0])?;
                self.builder.number(selector.into())
            }
            Intrinsic::LoadRelative => {
                let (table, offset) = (self.one(arguments[0])?, self.int(arguments[1])?);
                let index = self.builder.resize(offset, 64, true).low;
                let entry = self.builder.load(Mode::I32, Address { index, ..table.into() });
                let distance = self.builder.extend(entry, 32, true);
                self.builder.op(low::Op::Add, Mode::I64, table, distance)
            }
            Intrinsic::WithOverflow(op, is_signed) => {
                return self.overflow_intrinsic(op, is_signed, ty, arguments);
            }
            Intrinsic::Vector(intrinsic) => {
                return self.vector_intrinsic(intrinsic, ty, arguments)?.ok_or_else(declined);
            }
            _ => {
                if let Some(lowered) = self.whole_intrinsic(intrinsic, ty, arguments)? {
                    return Ok(lowered);
                }
                return self.lane_by_lane(ty, arguments, |this, element, lanes| {
                    Ok(this.numeric(intrinsic, element, lanes))
                });
            }
        };
        Ok(if result == none { Lowered::Pending } else { Lowered::One(result) })
    }

    /// See [`Intrinsic::signatures`].
    fn fits(&self, signature: &str, result: Type, arguments: &[Value]) -> bool {
        let types = &self.module.types;
        let (mut bound, mut shape) = ([None; 26], None);
        let mut given =
            std::iter::once(result).chain(arguments.iter().map(|&argument| self.type_of(argument)));
        for mut letter in signature.bytes() {
            let Some(mut ty) = given.next().filter(|_| letter != b'*') else { return letter == b'*' };
            if let &[first, second] = types.members(ty) {
                let (element, len) = types.lanes(first);
                (letter, ty) = match letter {
                    b'O' if types.lanes(second) == (Type::I1, len) => (b'I', first),
                    b'E' if types.lanes(second) == (Type::I32, len) => (b'F', first),
                    b'D' if types.lanes(second) == (element, len) => (b'F', first),
                    _ => (letter, ty),
                };
            }
            let (element, len) = types.lanes(ty);
            let is_right_kind = match (letter, types.kind(element)) {
                (b'T', _) | (b'I' | b'J', TypeKind::Int(_)) | (b'F' | b'G', TypeKind::Float(_)) => true,
                (b'P', TypeKind::Pointer(_)) | (b'B', TypeKind::Int(1)) => true,
                (b'v', TypeKind::Void) | (b'p', TypeKind::Pointer(_)) => len.is_none(),
                (b'b', TypeKind::Int(1)) | (b'w', TypeKind::Int(32)) | (b'i', TypeKind::Int(..=64)) => {
                    len.is_none()
                }
                _ => false,
            };
            let agrees = letter.is_ascii_lowercase()
                || *bound[usize::from(letter - b'A')].get_or_insert(ty) == ty
                    && *shape.get_or_insert(len) == len;
            if !is_right_kind || !agrees {
                return false;
            }
        }
        given.next().is_none()
    }

    fn memory_intrinsic(&mut self, intrinsic: Intrinsic, arguments: &[Value]) -> Result<()> {
        let (to, second, size) = (self.one(arguments[0])?, self.one(arguments[1])?, self.int(arguments[2])?);
        let size = self.builder.resize(size, 64, false).low;
        match (intrinsic, self.builder.known(size), self.builder.known(second)) {
            (Intrinsic::MemoryCopy, Some(size), _) => self.builder.copy_bytes(to.into(), second.into(), size),
            (Intrinsic::MemoryMove, Some(size), _) => self.builder.move_bytes(to.into(), second.into(), size),
            (Intrinsic::MemorySet, Some(size), Some(byte)) => {
                self.builder.fill_bytes(to.into(), byte as u8, size)
            }
            _ => {
                let name = match intrinsic {
                    Intrinsic::MemoryCopy => "memcpy",
                    Intrinsic::MemoryMove => "memmove",
                    _ => "memset",
                };
                self.builder.call_runtime(name, &[to, second, size].map(|temp| (temp, Mode::I64)), &[]);
            }
        }
        Ok(())
    }

    fn own_frame(&mut self) -> Temp {
        self.builder.function.frame.is_needed = true;
        self.builder.unary(low::Op::FrameAddress, Mode::I64, Temp::NONE)
    }

    /// A frame starts with the caller's frame pointer and the return address.
    fn frame_intrinsic(&mut self, intrinsic: Intrinsic, depth: Value) -> Result<Temp> {
        const DEEPEST: u64 = 256;
        let depth = self.module.bits_of(depth).filter(|&depth| depth <= DEEPEST);
        let depth = depth.ok_or_else(|| Error::declined("the address of a frame at such a depth"))?;
        let own = self.own_frame();
        let frame = (0..depth).fold(own, |frame, _| self.builder.load(Mode::I64, frame.into()));
        let return_address = Address { offset: 8, ..frame.into() };
        Ok(if intrinsic == Intrinsic::FrameAddress {
            frame
        } else {
            self.builder.load(Mode::I64, return_address)
        })
    }

    fn overflow_intrinsic(
        &mut self,
        op: BinaryOp,
        is_signed: bool,
        ty: Type,
        arguments: &[Value],
    ) -> Result<Lowered> {
        let (mut results, mut flags) = (Lanes::new(), Lanes::new());
        for (a, b) in self.lanes(arguments[0])?.into_iter().zip(self.lanes(arguments[1])?) {
            let (result, overflows) = self.builder.with_overflow(op, is_signed, a.int(), b.int());
            results.push(result.into());
            flags.push(Int::new(self.builder.flag(overflows), 1).into());
        }
        let members = self.module.types.members(ty);
        let mut parts = self.parts_of_lanes(members[0], &results);
        parts.extend(self.parts_of_lanes(members[1], &flags));
        self.keep(&parts)
    }
}
