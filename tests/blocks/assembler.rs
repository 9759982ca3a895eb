//! Just enough of an assembler for each CPU. Every block is a `u64 f(u64)`.

use jitcore::blocks::{
    Code, Patchable, Position, RESUME_POINT, Reference, ReferenceKind, ResumePoint, Target,
};

pub const X86: bool = cfg!(target_arch = "x86_64");
pub const OUTLINED: Target<'static> = Target::Own(Position::outlined(0));

#[derive(Default)]
pub struct Assembler<'a> {
    parts: [Vec<u8>; 2],
    part: usize,
    references: Vec<Reference<'a>>,
    resume_points: Vec<ResumePoint<'a>>,
    objects: Vec<Position>,
    patchable: Vec<Patchable>,
}

pub fn run(entry: u64, argument: u64) -> u64 {
    // SAFETY: the tests' blocks have this type.
    unsafe { std::mem::transmute::<u64, extern "C-unwind" fn(u64) -> u64>(entry)(argument) }
}

pub fn host(function: extern "C-unwind" fn(u64) -> u64) -> Target<'static> {
    Target::Address(function as usize as u64)
}

pub fn read(addresses: std::ops::Range<u64>) -> Vec<u8> {
    // SAFETY: the tests read only blocks that have not been freed.
    addresses.map(|address| unsafe { *(address as *const u8) }).collect()
}

/// Where the jump that ends at `end` leads.
pub fn branch_target(end: u64) -> u64 {
    let field = i32::from_le_bytes(read(end - 4..end).try_into().unwrap());
    end.wrapping_add_signed(if X86 { field } else { (field << 6 >> 4) - 4 }.into())
}

/// Returns `valid`, and `invalid` from its exit.
pub fn returning(valid: u32, invalid: u32) -> Assembler<'static> {
    Assembler::default().give(valid).outlined().give(invalid)
}

impl<'a> Assembler<'a> {
    /// The outlined part, if there is one, is the exit.
    pub fn code(&self) -> Code<'_> {
        Code {
            inline: &self.parts[0],
            outlined: &self.parts[1],
            exit: (!self.parts[1].is_empty()).then_some(OUTLINED),
            references: &self.references,
            resume_points: &self.resume_points,
            objects: &self.objects,
            patchable: &self.patchable,
            ..Code::default()
        }
    }

    pub fn bytes(mut self, bytes: &[u8]) -> Self {
        self.parts[self.part].extend(bytes);
        self
    }

    pub fn emit(self, x86: &[u8], arm: &[u32]) -> Self {
        if X86 {
            self.bytes(x86)
        } else {
            arm.iter().fold(self, |this, word| this.bytes(&word.to_le_bytes()))
        }
    }

    pub fn offset(&self) -> usize {
        self.parts[self.part].len()
    }

    fn back(&self, bytes: usize) -> Position {
        [Position::inline, Position::outlined][self.part](self.offset() - bytes)
    }

    fn refer(mut self, back: usize, kind: ReferenceKind, target: Target<'a>) -> Self {
        self.references.push(Reference { at: self.back(back), kind, target, addend: 0 });
        self
    }

    pub fn outlined(self) -> Self {
        Self { part: 1, ..self }
    }

    pub fn nops(self, count: usize) -> Self {
        (0..count).fold(self, |this, _| this.emit(&[0x90], &[0xd503_201f]))
    }

    pub fn ret(self) -> Self {
        self.emit(&[0xc3], &[0xd65f_03c0])
    }

    pub fn give(self, value: u32) -> Self {
        let [a, b, c, d] = value.to_le_bytes();
        self.emit(
            &[0xb8, a, b, c, d],
            &[0x5280_0000 | (value & 0xffff) << 5, 0x72a0_0000 | (value >> 16) << 5],
        )
        .ret()
    }

    pub fn give_word(self, word: u64) -> Self {
        self.emit(&[0x48, 0xb8], &[0x5800_0040, 0xd65f_03c0]).bytes(&word.to_le_bytes())
    }

    pub fn give_object(self, object: u64) -> Self {
        let mut this = self.give_word(object);
        this.objects.push(this.back(8));
        this.ret()
    }

    pub fn give_address(self, target: Target<'a>) -> Self {
        self.give_word(0).refer(8, ReferenceKind::Absolute, target).ret()
    }

    /// Lists the last field.
    pub fn patchable(mut self, size: u32) -> Self {
        self.patchable.push(Patchable { at: self.back(size as usize), size });
        self
    }

    /// Adds to the argument.
    pub fn add_one(self) -> Self {
        self.emit(&[0x48, 0xff, 0xc7], &[0x9100_0400])
    }

    pub fn give_argument(self) -> Self {
        self.emit(&[0x48, 0x89, 0xf8], &[])
    }

    /// Puts the argument 16 bytes below the frame pointer.
    pub fn spill(self) -> Self {
        self.emit(&[0x57, 0x57], &[0xa9bf_03e0])
    }

    /// Pops that, and adds it to the result.
    pub fn add_spilled(self) -> Self {
        self.emit(&[0x59, 0x5a, 0x48, 0x01, 0xc8], &[0xa8c1_0be1, 0x8b01_0000])
    }

    pub fn jump_through_table(self, target: Target<'a>) -> Self {
        let padding = (8 - self.offset() % 8) % 8 / if X86 { 1 } else { 4 };
        let this =
            self.nops(padding).emit(&[0xff, 0x25, 2, 0, 0, 0, 0xcc, 0xcc], &[0x5800_0050, 0xd61f_0200]);
        this.bytes(&[0; 8]).refer(8, ReferenceKind::TableEntry, target)
    }

    pub fn jump(self, target: Target<'a>) -> Self {
        self.emit(&[0xe9, 0, 0, 0, 0], &[0x1400_0000]).refer(4, ReferenceKind::Branch, target)
    }

    /// Jumps unless the argument is 0.
    pub fn jump_if(self, target: Target<'a>) -> Self {
        self.emit(&[0x48, 0x85, 0xff, 0x0f, 0x85, 0, 0, 0, 0], &[0xb500_0000]).refer(
            4,
            ReferenceKind::Branch,
            target,
        )
    }

    pub fn enter(self) -> Self {
        self.emit(&[0x55, 0x48, 0x89, 0xe5], &[0xa9bf_7bfd, 0x9100_03fd])
    }

    pub fn leave(self) -> Self {
        self.emit(&[0x5d], &[0xa8c1_7bfd])
    }

    pub fn call(self, target: Target<'a>) -> Self {
        self.emit(&[0xe8, 0, 0, 0, 0], &[0x9400_0000]).refer(4, ReferenceKind::Call, target)
    }

    pub fn resume_at(mut self, exit: Target<'a>) -> Self {
        self.resume_points.push(ResumePoint { at: self.back(0), exit });
        self.bytes(&RESUME_POINT)
    }

    pub fn increment(self, counter: *mut u64) -> Self {
        self.increment_at(Target::Address(counter as u64))
    }

    pub fn increment_at(self, counter: Target<'a>) -> Self {
        let this = self.emit(&[0x48, 0xff, 0x05, 0, 0, 0, 0], &[0x9000_0009, 0x9100_0129]);
        let this = this.refer(if X86 { 4 } else { 8 }, ReferenceKind::Relative, counter);
        this.emit(&[], &[0xf940_012a, 0x9100_054a, 0xf900_012a])
    }

    /// Appends an `.eh_frame` for code that starts with `enter`. It is right from there until `leave`.
    pub fn unwind_table(self) -> Self {
        let (size, (column, frame)) = (self.offset() as i32, if X86 { (16, 6) } else { (30, 29) });
        let cie = [20, 0, 0, 0, 0, 0, 0, 0, 1, b'z', b'R', 0, 1, 0x78, column, 1, 0x1b];
        let rules = [0x0c, frame, 16, 0x80 | column, 1, 0x80 | frame, 2];
        let fde = [16, 28, -(size + 32), size, 0].map(i32::to_le_bytes);
        self.bytes(&cie).bytes(&rules).bytes(fde.as_flattened())
    }
}

pub const UNWIND_TABLE_SIZE: usize = 44;
