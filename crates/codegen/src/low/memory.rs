//! Addresses, loads and stores.

use super::builder::STACK_ALIGN;
use super::{Area, Builder, Instruction, Int, Location, Mode, Op, Temp};

/// `base + (index << shift) + offset`.
#[derive(Clone, Copy, Debug)]
pub struct Address {
    pub base: Temp,
    pub index: Temp,
    pub shift: u8,
    pub offset: i32,
}

impl From<Temp> for Address {
    #[inline]
    fn from(base: Temp) -> Self {
        Self { base, index: Temp::NONE, shift: 0, offset: 0 }
    }
}

/// Offsets stay below this, so that a frame's size or a member's offset can be added without overflow.
const LARGEST_OFFSET: u64 = 1 << 28;
/// More bytes than this are copied or filled by a call.
const MOST_INLINE_BYTES: u64 = 128;

/// The pieces that make up `size` bytes, as offsets and modes. The last may overlap the one before.
fn pieces(size: u64) -> impl Iterator<Item = (i64, Mode)> {
    let mode = if size >= 16 { Mode::V128 } else { Mode::holding(8 << size.max(1).ilog2()) };
    let step = u64::from(mode.bits() / 8);
    (0..size.div_ceil(step)).map(move |index| ((index * step).min(size - step) as i64, mode))
}

impl Builder<'_> {
    #[inline(always)]
    pub fn access(&mut self, op: Op, mode: Mode, result: Temp, address: Address, value: Temp) {
        let Address { base, index, shift, offset } = address;
        self.function.instructions.push(Instruction {
            op,
            mode,
            shift,
            result,
            inputs: [base, index, value],
            extra: offset,
        });
    }

    #[inline]
    pub fn displace(&mut self, address: Address, by: i64) -> Address {
        let offset = i64::from(address.offset).wrapping_add(by);
        if offset.unsigned_abs() < LARGEST_OFFSET {
            return Address { offset: offset as i32, ..address };
        }
        Address { base: self.with_number(Op::Add, address.base, offset as u64), offset: 0, ..address }
    }

    /// Adds `index` times `scale`.
    #[inline]
    pub fn add_index(&mut self, mut address: Address, mut index: Temp, scale: u64) -> Address {
        if address.index != Temp::NONE {
            address = self.address_value(address).into();
        }
        if scale == 0 {
            return address;
        }
        let mut shift = scale.trailing_zeros().min(3);
        if scale.is_power_of_two() && scale > 8 {
            (index, shift) = (self.with_number(Op::Shl, index, scale.trailing_zeros().into()), 0);
        } else if let factor @ (3 | 5 | 9) = scale >> shift {
            index = self.address_value(Address {
                base: index,
                index,
                shift: (factor - 1).ilog2() as u8,
                offset: 0,
            });
        } else if scale >> shift != 1 {
            index = self.with_number(Op::Mul, index, scale >> shift);
        }
        Address { index, shift: shift as u8, ..address }
    }

    /// The address as one value.
    #[inline]
    pub fn address_value(&mut self, address: Address) -> Temp {
        let is_small = |offset: i32| u64::from(offset.unsigned_abs()) < LARGEST_OFFSET;
        match (self.location(address.base), address.index, address.offset) {
            (_, Temp::NONE, 0) => address.base,
            (Location::Frame(area, at), Temp::NONE, by) if is_small(at) => {
                self.at(Location::Frame(area, at + by))
            }
            (Location::Near(symbol, at), Temp::NONE, by) if is_small(at) => {
                self.at(Location::Near(symbol, at + by))
            }
            (Location::Int(at), Temp::NONE, by) => self.number(at.wrapping_add(by.into()) as u64),
            _ => {
                let result = self.temp(Mode::I64);
                self.access(Op::Address, Mode::I64, result, address, Temp::NONE);
                result
            }
        }
    }

    /// The address of new room in the frame. The encoder refuses a frame that has grown too large.
    pub fn local(&mut self, size: u64, align: u64) -> Temp {
        let frame = &mut self.function.frame;
        let padded = size.clamp(1, 1 << 32) + align.saturating_sub(STACK_ALIGN);
        frame.local_bytes = (frame.local_bytes + padded).next_multiple_of(align.min(STACK_ALIGN));
        let offset = -(frame.local_bytes.min(1 << 30) as i32);
        let start = self.at(Location::Frame(Area::Locals, offset));
        self.align_up(start, align)
    }

    /// `address` is aligned as the stack is, and has room to spare.
    pub fn align_up(&mut self, address: Temp, align: u64) -> Temp {
        if align <= STACK_ALIGN {
            return address;
        }
        let raised = self.with_number(Op::Add, address, align - STACK_ALIGN);
        self.with_number(Op::And, raised, align.wrapping_neg())
    }

    #[inline(always)]
    pub fn load(&mut self, mode: Mode, address: Address) -> Temp {
        let result = self.temp(mode);
        self.clean_bits[result.index()] = mode.bits().min(64) as u8;
        self.access(Op::Load { is_signed: false }, mode, result, address, Temp::NONE);
        result
    }

    /// Makes the load that has just given `value` extend its sign, if there is one. Nothing else may use the value.
    #[inline]
    pub fn sign_extend_last_load(&mut self, value: Temp, bits: u32) -> bool {
        match self.function.instructions.last_mut() {
            Some(Instruction { op: Op::Load { is_signed }, mode, result, .. })
                if *result == value && mode.bits() == bits =>
            {
                (*is_signed, self.clean_bits[value.index()]) = (true, 64);
                true
            }
            _ => false,
        }
    }

    #[inline(always)]
    pub fn store(&mut self, mode: Mode, address: Address, value: Temp) {
        self.access(Op::Store, mode, Temp::NONE, address, value);
    }

    /// Reads no byte beyond those that hold the integer.
    pub fn load_int(&mut self, address: Address, bits: u32) -> Int {
        if bits > 64 {
            let above = self.displace(address, 8);
            let halves = [self.load(Mode::I64, address), self.load_int(above, bits - 64).low];
            return self.pair(halves, bits);
        }
        let mut value = Temp::NONE;
        for (offset, mode) in pieces(bits.div_ceil(8).into()) {
            let at = self.displace(address, offset);
            let piece = self.load(mode, at);
            value = if offset == 0 {
                piece
            } else {
                let raised = self.with_number(Op::Shl, piece, 8 * offset as u64);
                self.op(Op::Or, Mode::I64, raised, value)
            };
        }
        self.wrap(value, bits)
    }

    pub fn store_int(&mut self, address: Address, value: Int) {
        if value.bits > 64 {
            self.store(Mode::I64, address, value.low);
            let above = self.displace(address, 8);
            return self.store_int(above, Int::new(value.high, value.bits - 64));
        }
        for (offset, mode) in pieces(value.bits.div_ceil(8).into()) {
            let piece = if offset == 0 {
                value.low
            } else {
                self.with_number(Op::LShr, value.low, 8 * offset as u64)
            };
            let at = self.displace(address, offset);
            self.store(mode, at, piece);
        }
    }

    /// `memcpy`.
    pub fn copy_bytes(&mut self, to: Address, from: Address, size: u64) {
        if size > MOST_INLINE_BYTES {
            let arguments = [self.address_value(to), self.address_value(from), self.number(size)];
            self.call_runtime("memcpy", &arguments.map(|temp| (temp, Mode::I64)), &[]);
        } else {
            self.move_bytes(to, from, size);
        }
    }

    /// `memmove`.
    pub fn move_bytes(&mut self, to: Address, from: Address, size: u64) {
        if size > MOST_INLINE_BYTES {
            let arguments = [self.address_value(to), self.address_value(from), self.number(size)];
            self.call_runtime("memmove", &arguments.map(|temp| (temp, Mode::I64)), &[]);
            return;
        }
        let mut loaded = smallvec::SmallVec::<[Temp; 8]>::new();
        for (offset, mode) in pieces(size) {
            let at = self.displace(from, offset);
            loaded.push(self.load(mode, at));
        }
        for ((offset, mode), value) in pieces(size).zip(loaded) {
            let at = self.displace(to, offset);
            self.store(mode, at, value);
        }
    }

    /// `memset`.
    pub fn fill_bytes(&mut self, to: Address, byte: u8, size: u64) {
        if size > MOST_INLINE_BYTES {
            let arguments = [self.address_value(to), self.number(byte.into()), self.number(size)];
            self.call_runtime("memset", &arguments.map(|temp| (temp, Mode::I64)), &[]);
            return;
        }
        let pattern = u128::from_le_bytes([byte; 16]);
        let value = if size >= 16 {
            let literal = self.literal(pattern);
            self.copy(Mode::V128, literal)
        } else {
            self.number(pattern as u64)
        };
        for (offset, mode) in pieces(size) {
            let at = self.displace(to, offset);
            self.store(mode, at, value);
        }
    }
}
