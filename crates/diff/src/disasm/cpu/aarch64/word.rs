//! The few A64 encodings that can hold an address.

/// An instruction word.
#[derive(Clone, Copy)]
pub struct Word(pub u32);

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Class {
    /// `b`
    Jump,
    /// `bl`
    Call,
    /// `b.cond`, `cbz`, `cbnz`
    Conditional,
    /// `tbz`, `tbnz`
    TestBit,
    /// `cb<cc>`, `cbb<cc>`, `cbh<cc>`
    CompareBranch,
    /// `autiasppc`, `retaasppc` and their kin, which name where the return address was signed
    SigningLabel,
    /// `ldr` and `prfm` of a literal
    Literal,
    Adr,
    Adrp,
    /// `add` of an immediate
    Add,
    /// A load or store with an unsigned offset
    Access,
    /// `movz`, `movn`, `movk`
    MoveWide,
    Other,
}

impl Word {
    #[inline]
    pub fn at(bytes: &[u8], offset: usize) -> Option<Self> {
        bytes.get(offset..)?.first_chunk().map(|&word| Self(u32::from_le_bytes(word)))
    }

    /// Each word from `start` on, with its offset.
    pub fn all(bytes: &[u8], start: usize) -> impl Iterator<Item = (usize, Self)> {
        (start..).step_by(4).map_while(|offset| Some((offset, Self::at(bytes, offset)?)))
    }

    #[inline]
    pub fn is(self, mask: u32, pattern: u32) -> bool {
        self.0 & mask == pattern
    }

    #[inline]
    pub fn bits(self, low: u32, count: u32) -> u32 {
        self.0 >> low & ((1 << count) - 1)
    }

    fn signed(self, low: u32, count: u32) -> i64 {
        i64::from((self.0 << (32 - low - count)) as i32 >> (32 - count))
    }

    pub fn destination(self) -> u32 {
        self.bits(0, 5)
    }

    pub fn base(self) -> u32 {
        self.bits(5, 5)
    }

    #[inline]
    pub fn class(self) -> Class {
        match () {
            () if self.is(0xfc00_0000, 0x1400_0000) => Class::Jump,
            () if self.is(0xfc00_0000, 0x9400_0000) => Class::Call,
            () if self.is(0xff00_0000, 0x5400_0000) || self.is(0x7e00_0000, 0x3400_0000) => {
                Class::Conditional
            }
            () if self.is(0x7e00_0000, 0x3600_0000) => Class::TestBit,
            () if self.is(0x7e00_0000, 0x7400_0000) => Class::CompareBranch,
            () if self.is(0xffc0_001f, 0xf380_001f) || self.is(0xffc0_001f, 0x5500_001f) => {
                Class::SigningLabel
            }
            () if self.is(0x3b00_0000, 0x1800_0000) => Class::Literal,
            () if self.is(0x9f00_0000, 0x1000_0000) => Class::Adr,
            () if self.is(0x9f00_0000, 0x9000_0000) => Class::Adrp,
            () if self.is(0x7f80_0000, 0x1100_0000) => Class::Add,
            () if self.is(0x3b00_0000, 0x3900_0000) => Class::Access,
            () if self.is(0x1f80_0000, 0x1280_0000) => Class::MoveWide,
            () => Class::Other,
        }
    }

    /// Whether it may go to its target without linking.
    pub fn is_branch(self) -> bool {
        matches!(self.class(), Class::Jump | Class::Conditional | Class::TestBit | Class::CompareBranch)
    }

    /// Whether it is a jump, a return or a trap.
    pub fn stops(self) -> bool {
        self.class() == Class::Jump
            || self.is(0xfe20_0000, 0xd600_0000)
            || self.is(0xffc0_001f, 0x5500_001f)
            || self.is(0xffe0_0000, 0xd420_0000)
            || self.is(0xffff_0000, 0)
    }

    /// The bits that a relocation fills in.
    pub fn field_mask(self) -> u32 {
        match self.class() {
            Class::Jump | Class::Call => 0x03ff_ffff,
            Class::Conditional | Class::Literal => 0x00ff_ffe0,
            Class::TestBit => 0x0007_ffe0,
            Class::Adr | Class::Adrp => 0x60ff_ffe0,
            Class::Add | Class::Access => 0x003f_fc00,
            Class::CompareBranch => 0x0000_3fe0,
            Class::MoveWide | Class::SigningLabel => 0x001f_ffe0,
            Class::Other => 0,
        }
    }

    /// How far a PC-relative instruction points, in bytes; for `adrp`, from page to page.
    #[inline]
    pub fn distance(self) -> Option<i64> {
        let split = || self.signed(5, 19) << 2 | i64::from(self.bits(29, 2));
        match self.class() {
            Class::Jump | Class::Call => Some(self.signed(0, 26) * 4),
            Class::Conditional | Class::Literal => Some(self.signed(5, 19) * 4),
            Class::TestBit => Some(self.signed(5, 14) * 4),
            Class::CompareBranch => Some(self.signed(5, 9) * 4),
            Class::SigningLabel => Some(-4 * i64::from(self.bits(5, 16))),
            Class::Adr => Some(split()),
            Class::Adrp => Some(split() << 12),
            _ => None,
        }
    }

    /// Where a PC-relative instruction at `address` points.
    #[inline]
    pub fn target(self, address: u64) -> Option<u64> {
        let from = if self.class() == Class::Adrp { address & !(super::PAGE - 1) } else { address };
        Some(from.wrapping_add_signed(self.distance()?))
    }

    /// Whether a load or store moves a vector register.
    pub fn is_vector(self) -> bool {
        self.bits(26, 1) == 1
    }

    /// The bytes that a `Literal` or an `Access` moves.
    pub fn access_width(self) -> u8 {
        match (self.class(), self.bits(30, 2), self.is_vector()) {
            (Class::Literal, size @ 0..=2, true) | (Class::Literal, size @ 0..=1, false) => 4 << size,
            (Class::Literal, 2, false) => 4,
            (Class::Access, 0, true) if self.bits(23, 1) == 1 => 16,
            (Class::Access, size, _) => 1 << size,
            _ => 0,
        }
    }

    /// The number that an `Add`, an `Access` or a `MoveWide` holds, scaled.
    pub fn constant(self) -> Option<u64> {
        match self.class() {
            Class::Add => Some(u64::from(self.bits(10, 12)) << (12 * self.bits(22, 1))),
            Class::Access => Some(u64::from(self.bits(10, 12)) * u64::from(self.access_width())),
            Class::MoveWide => Some(u64::from(self.bits(5, 16)) << (16 * self.bits(21, 2))),
            _ => None,
        }
    }
}
