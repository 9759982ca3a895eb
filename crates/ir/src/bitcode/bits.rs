//! Numbers in a stream of bits, lowest bit first.

/// Past its end it gives zeros, so no read fails. A block's end is where a wrong position comes to light.
#[derive(Clone, Copy)]
pub struct Bits<'a> {
    pub bytes: &'a [u8],
    pub position: usize,
}

impl<'a> Bits<'a> {
    /// At least 57 bits.
    #[inline(always)]
    fn peek(&self) -> u64 {
        let start = self.position / 8;
        let word = match self.bytes.get(start..start + 8).and_then(<[u8]>::first_chunk) {
            Some(&word) => word,
            None => padded(self.bytes, start),
        };
        u64::from_le_bytes(word) >> (self.position % 8)
    }

    /// `width` is at most 32.
    #[inline(always)]
    pub fn fixed(&mut self, width: u8) -> u64 {
        let value = self.peek() & ((1 << width) - 1);
        self.position += usize::from(width);
        value
    }

    /// A number in chunks of `width` bits, each with a top bit that says whether another follows.
    #[inline(always)]
    pub fn vbr(&mut self, width: u8) -> u64 {
        let chunk = self.peek() & ((1 << width) - 1);
        if chunk >> (width - 1) != 0 {
            return self.long_vbr(width);
        }
        self.position += usize::from(width);
        chunk
    }

    /// The width of nearly every operand. Their lengths cannot be predicted, so up to four chunks take no branch.
    #[inline(always)]
    pub fn vbr6(&mut self) -> u64 {
        let word = self.peek() as u32;
        let last_chunks = !word & 0x82_0820;
        if last_chunks == 0 {
            return self.long_vbr(6);
        }
        self.position += last_chunks.trailing_zeros() as usize + 1;
        let chunks = word & (last_chunks ^ (last_chunks - 1));
        let pairs = chunks & 0x1_f01f | chunks >> 1 & 0x3e_03e0;
        (pairs & 0x3ff | pairs >> 2 & 0xf_fc00).into()
    }

    /// The call gets copies, so that the caller's position can stay in a register.
    #[inline(always)]
    fn long_vbr(&mut self, width: u8) -> u64 {
        let value;
        (value, self.position) = long_vbr(self.bytes, self.position, width);
        value
    }

    #[inline]
    pub fn align(&mut self) {
        self.position = self.position.next_multiple_of(32);
    }

    pub fn rest(&self) -> &'a [u8] {
        self.bytes.get(self.position / 8..).unwrap_or_default()
    }
}

#[cold]
fn padded(bytes: &[u8], start: usize) -> [u8; 8] {
    std::array::from_fn(|index| bytes.get(start + index).copied().unwrap_or(0))
}

/// Gives the position after the number too. For one of more than 64 bits, that is past the end.
#[inline(never)]
fn long_vbr(bytes: &[u8], position: usize, width: u8) -> (u64, usize) {
    let (mut bits, more) = (Bits { bytes, position }, 1 << (width - 1));
    let (mut value, mut shift) = (0, 0);
    while shift < u64::BITS {
        let chunk = bits.fixed(width);
        value |= (chunk & !more) << shift;
        if chunk & more == 0 {
            return (value, bits.position);
        }
        shift += u32::from(width) - 1;
    }
    (0, bytes.len() * 8 + 1)
}

/// A signed number has its sign in the lowest bit. Minus zero stands for the least.
#[inline(always)]
pub fn signed(field: u64) -> u64 {
    match field {
        1 => 1 << 63,
        _ if field & 1 == 0 => field >> 1,
        _ => (field >> 1).wrapping_neg(),
    }
}

#[test]
fn reads_six_bit_chunks_of_every_length_at_every_position() {
    for (length, position) in (0..64).flat_map(|length| (0..8).map(move |position| (length, position))) {
        let value = 0xd6a5_93c7_1e4b_f82d_u64 >> length;
        let chunks = (64 - length as usize).div_ceil(5);
        let chunk = |index| u128::from(value >> (5 * index) & 31) | u128::from(index + 1 < chunks) << 5;
        let stream =
            (0..chunks).fold(u128::MAX << (6 * chunks), |all, index| all | chunk(index) << (6 * index));
        let mut bits = Bits { bytes: &(stream << position).to_le_bytes(), position };
        assert_eq!((bits.vbr6(), bits.position), (value, position + 6 * chunks));
    }
}
