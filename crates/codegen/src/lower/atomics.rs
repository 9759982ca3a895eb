//! Atomic accesses. Plain loads and stores already acquire and release on x86-64. Those of 16 bytes go to libatomic.

use jitcore_ir::{Access, Align, BinaryOp, Error, IntPredicate, Op, Ordering, Result, Type, UpdateOp, Value};

use super::intrinsic_table::{Extreme, ExtremeRule, Intrinsic};
use super::parts::{Parts, Scalar};
use super::{Lowered, Lowering};
use crate::low::{self, Address, Condition, Edge, Int, Mode, Temp};

/// `__ATOMIC_SEQ_CST`.
const STRONGEST: u64 = 5;

impl Lowering<'_> {
    fn atomic_bits(&self, ty: Type, align: Option<Align>) -> Result<u32> {
        let (types, bits) = (&self.module.types, self.module.types.bits(ty));
        let is_whole = bits.is_power_of_two() && (8..=128).contains(&bits) && types.lanes(ty).1.is_none();
        if !is_whole || align.is_some_and(|align| 8 * align.bytes() < bits) {
            return Err(Error::declined(format_args!(
                "an unaligned or odd atomic access to '{}'",
                types.name(ty)
            )));
        }
        Ok(bits as u32)
    }

    fn keep_as(&mut self, ty: Type, bits: Int) -> Result<Lowered> {
        let value = self.reinterpret(bits.into(), self.float_kind(ty));
        self.keep_scalar(value)
    }

    fn bits_of(&mut self, value: Value) -> Result<Int> {
        self.scalar(value).map(|scalar| self.reinterpret(scalar, None).int())
    }

    fn call_libatomic(&mut self, name: &'static str, arguments: &[Temp], orders: usize) -> [Temp; 2] {
        let order = self.builder.number(STRONGEST);
        let all = arguments.iter().copied().chain(std::iter::repeat_n(order, orders));
        self.builder.call_runtime(
            name,
            &all.map(|temp| (temp, Mode::I64)).collect::<Vec<_>>(),
            &[Mode::I64; 2],
        )
    }

    fn load_whole(&mut self, address: Temp, bits: u32) -> Int {
        if bits < 128 {
            return self.builder.load_int(address.into(), bits);
        }
        let halves = self.call_libatomic("__atomic_load_16", &[address], 1);
        self.builder.pair(halves, bits)
    }

    pub(super) fn atomic_load(&mut self, access: Access, ty: Type, pointer: Value) -> Result<Lowered> {
        let (bits, address) = (self.atomic_bits(ty, access.align)?, self.one(pointer)?);
        let value = self.load_whole(address, bits);
        self.keep_as(ty, value)
    }

    pub(super) fn atomic_store(&mut self, access: Access, value: Value, pointer: Value) -> Result<()> {
        let bits = self.atomic_bits(self.type_of(value), access.align)?;
        let (value, address) = (self.bits_of(value)?, self.one(pointer)?);
        if bits == 128 {
            self.call_libatomic("__atomic_store_16", &[address, value.low, value.high], 1);
        } else if access.ordering == Ordering::SequentiallyConsistent {
            self.in_one_instruction(low::Op::Exchange, address.into(), value);
        } else {
            self.builder.store_int(address.into(), value);
        }
        Ok(())
    }

    fn in_one_instruction(&mut self, op: low::Op, address: Address, value: Int) -> Int {
        let old = self.builder.temp(Mode::I64);
        self.builder.access(op, value.mode(), old, address, value.low);
        Int::new(old, value.bits)
    }

    /// Gives the old value, and leaves the flags saying whether it was the expected one.
    fn compare_exchange(&mut self, address: Temp, expected: Int, new: Int) -> (Int, Condition) {
        if expected.bits < 128 {
            let old = self.builder.temp(Mode::I64);
            self.builder.push(low::Op::CompareExchange, new.mode(), old, [address, expected.low, new.low], 0);
            return (Int::new(old, new.bits), Condition::Int(IntPredicate::Eq));
        }
        let slot = self.builder.local(16, 16);
        self.builder.store_int(slot.into(), expected);
        let [is_done, _] =
            self.call_libatomic("__atomic_compare_exchange_16", &[address, slot, new.low, new.high], 2);
        (self.builder.load_int(slot.into(), 128), self.builder.test(is_done))
    }

    pub(super) fn atomic(&mut self, op: Op, ty: Type, operands: &[Value]) -> Result<Lowered> {
        match op {
            Op::CompareExchange(align) => {
                self.atomic_bits(self.type_of(operands[1]), align)?;
                let (address, expected, new) =
                    (self.one(operands[0])?, self.int(operands[1])?, self.int(operands[2])?);
                let ((old, is_done), mut parts) =
                    (self.compare_exchange(address, expected, new), Parts::new());
                Scalar::Int(old).add_to(&mut parts);
                parts.push(self.builder.flag(is_done));
                self.keep(&parts)
            }
            Op::AtomicUpdate(update, align) => {
                let bits = self.atomic_bits(ty, align)?;
                let (address, value) = (self.one(operands[0])?, self.bits_of(operands[1])?);
                let old = match update {
                    _ if bits == 128 => self.update_in_loop(update, ty, address, value)?,
                    UpdateOp::Exchange => self.in_one_instruction(low::Op::Exchange, address.into(), value),
                    UpdateOp::Add => self.in_one_instruction(low::Op::FetchAdd, address.into(), value),
                    UpdateOp::Sub => {
                        let zero = self.builder.int(0, bits);
                        let negated = self.builder.binary(BinaryOp::Sub, zero, value);
                        self.in_one_instruction(low::Op::FetchAdd, address.into(), negated)
                    }
                    _ => self.update_in_loop(update, ty, address, value)?,
                };
                self.keep_as(ty, old)
            }
            _ => {
                if op == (Op::Fence { ordering: Ordering::SequentiallyConsistent, is_single_thread: false }) {
                    self.builder.effect(low::Op::Fence, Mode::I64, Temp::NONE, Temp::NONE);
                }
                Ok(Lowered::Pending)
            }
        }
    }

    fn update_in_loop(&mut self, update: UpdateOp, ty: Type, address: Temp, value: Int) -> Result<Int> {
        let (again, done) = (self.builder.new_block(1.0), self.builder.new_block(1.0));
        self.builder.jump(again);
        self.builder.start_block(again);
        let old = self.load_whole(address, value.bits);
        let new = self.updated(update, ty, old, value)?;
        let (_, is_done) = self.compare_exchange(address, old, new);
        self.builder.terminate(
            low::Op::Branch(is_done),
            &[done, again].map(|block| Edge { block, ..Edge::default() }),
        );
        self.builder.start_block(done);
        Ok(old)
    }

    fn updated(&mut self, update: UpdateOp, ty: Type, old: Int, value: Int) -> Result<Int> {
        use IntPredicate::*;
        if let Some(kind) = self.float_kind(ty).filter(|_| update != UpdateOp::Exchange) {
            let operands = [old, value].map(|bits| self.reinterpret(bits.into(), Some(kind)));
            let extreme = |is_max, rule| Intrinsic::FloatExtreme(Extreme { is_max, rule });
            let new = match update {
                UpdateOp::FAdd => self.scalar_operation(Op::Binary(BinaryOp::FAdd), ty, &operands),
                UpdateOp::FSub => self.scalar_operation(Op::Binary(BinaryOp::FSub), ty, &operands),
                UpdateOp::FMax | UpdateOp::FMin => {
                    self.numeric(extreme(update == UpdateOp::FMax, ExtremeRule::Loose), ty, &operands)
                }
                _ => {
                    self.numeric(extreme(update == UpdateOp::FMaximum, ExtremeRule::KeepsNan), ty, &operands)
                }
            };
            return Ok(self.reinterpret(new, None).int());
        }
        let builder = &mut self.builder;
        let (then, otherwise, condition) = match update {
            UpdateOp::Add => return Ok(builder.binary(BinaryOp::Add, old, value)),
            UpdateOp::Sub => return Ok(builder.binary(BinaryOp::Sub, old, value)),
            UpdateOp::And => return Ok(builder.binary(BinaryOp::And, old, value)),
            UpdateOp::Or => return Ok(builder.binary(BinaryOp::Or, old, value)),
            UpdateOp::Xor => return Ok(builder.binary(BinaryOp::Xor, old, value)),
            UpdateOp::Nand => {
                let both = builder.binary(BinaryOp::And, old, value);
                return Ok(builder.binary_with(BinaryOp::Xor, both, u128::MAX));
            }
            UpdateOp::Max => (old, value, builder.compare(Sgt, old, value)),
            UpdateOp::Min => (old, value, builder.compare(Slt, old, value)),
            UpdateOp::UMax => (old, value, builder.compare(Ugt, old, value)),
            UpdateOp::UMin => (old, value, builder.compare(Ult, old, value)),
            UpdateOp::UIncWrap => (
                builder.binary_with(BinaryOp::Add, old, 1),
                builder.int(0, old.bits),
                builder.compare(Ult, old, value),
            ),
            // One less than 0 is above any limit.
            UpdateOp::UDecWrap => {
                let less = builder.binary_with(BinaryOp::Sub, old, 1);
                (less, value, builder.compare(Ult, less, value))
            }
            UpdateOp::USubCond => {
                (builder.binary(BinaryOp::Sub, old, value), old, builder.compare(Uge, old, value))
            }
            UpdateOp::USubSat => (
                builder.binary(BinaryOp::Sub, old, value),
                builder.int(0, old.bits),
                builder.compare(Uge, old, value),
            ),
            _ => return Ok(value),
        };
        Ok(builder.select(condition, then, otherwise))
    }
}
