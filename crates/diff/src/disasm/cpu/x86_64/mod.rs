//! x86-64, through iced.

mod extensions;

use iced_x86::{
    Code, DecoderOptions, FlowControl, Formatter, FormatterOutput, FormatterTextKind, Instruction,
    IntelFormatter, MemorySizeOptions, Mnemonic, NumberKind, OpKind, Register,
};

use self::extensions::{Outline, outline};
use super::{Decoded, Ending, Fields, Form, Pointee, Pointer, Spelled, Spelling, Sweep, cut_out};

fn decoder(bytes: &[u8], address: u64) -> iced_x86::Decoder<'_> {
    iced_x86::Decoder::with_ip(64, bytes, address, DecoderOptions::NONE)
}

pub struct Decoder<'a> {
    decoder: iced_x86::Decoder<'a>,
    bytes: &'a [u8],
    address: u64,
    is_placed: bool,
    last: Instruction,
    /// In the place of `last`, if iced does not know it.
    extension: Option<Outline>,
}

impl<'a> Decoder<'a> {
    pub fn new(bytes: &'a [u8], address: u64, is_placed: bool) -> Self {
        Self {
            decoder: decoder(bytes, address),
            bytes,
            address,
            is_placed,
            last: Instruction::new(),
            extension: None,
        }
    }

    /// The letters from p to z read as short branches, where assembly keeps a sentence in a function.
    #[cold]
    fn is_in_text(&self) -> bool {
        let end = self.decoder.position();
        let around = end.saturating_sub(SENTENCE)..self.bytes.len().min(end + SENTENCE - 2);
        !self.is_placed && has_text(&self.bytes[around])
    }

    #[cold]
    fn decode_extension(&mut self, offset: usize) -> Decoded {
        let bytes = &self.bytes[offset..];
        self.extension = outline(bytes);
        let Some(outline) = &self.extension else { return Decoded::plain(Form::Unknown, 1) };
        let distance = bytes[outline.displacement.start..].first_chunk().filter(|_| outline.is_relative);
        let pointer = distance.map(|&distance| {
            let end = self.address.wrapping_add((offset + outline.len) as u64);
            let to = Pointee::Relative(end.wrapping_add_signed(i32::from_le_bytes(distance).into()));
            Pointer { at: outline.displacement.start, to }
        });
        Decoded { form: Form::Instruction, len: outline.len, pointer }
    }

    #[inline]
    fn pointer(&self) -> Option<Pointer> {
        let last = &self.last;
        let offsets = || self.decoder.get_constant_offsets(last);
        let (at, to) = if last.op0_kind() == OpKind::NearBranch64 {
            if last.len() == 2
                && last.near_branch64().wrapping_sub(self.address) >= self.bytes.len() as u64
                && self.is_in_text()
            {
                return None;
            }
            (offsets().immediate_offset(), Pointee::Relative(last.near_branch64()))
        } else if last.memory_base() == Register::RIP {
            (offsets().displacement_offset(), Pointee::Relative(last.memory_displacement64()))
        } else if !self.is_placed {
            return None;
        } else if last.code() == Code::Mov_r64_imm64 {
            (offsets().immediate_offset(), Pointee::Absolute(last.immediate64()))
        } else if last.memory_displ_size() == 8
            && last.memory_base() == Register::None
            && last.mnemonic() != Mnemonic::Lea
            && !matches!(last.segment_prefix(), Register::FS | Register::GS)
        {
            (offsets().displacement_offset(), Pointee::Absolute(last.memory_displacement64()))
        } else {
            return None;
        };
        Some(Pointer { at, to })
    }
}

impl Sweep for Decoder<'_> {
    #[inline]
    fn decode(&mut self, offset: usize) -> Decoded {
        if self.decoder.position() != offset {
            self.decoder.set_position(offset).expect("the offset is inside the code");
            self.decoder.set_ip(self.address.wrapping_add(offset as u64));
        }
        self.decoder.decode_out(&mut self.last);
        if self.last.is_invalid() {
            return self.decode_extension(offset);
        }
        self.extension = None;
        Decoded { form: Form::Instruction, len: self.last.len(), pointer: self.pointer() }
    }

    fn is_branch(&self) -> bool {
        self.last.op0_kind() == OpKind::NearBranch64
    }

    fn field_size(&self, at: usize) -> usize {
        if let Some(Outline { displacement, immediate, .. }) = &self.extension {
            return [displacement, immediate]
                .into_iter()
                .find(|it| it.start == at && !it.is_empty())
                .map_or(0, |it| it.len());
        }
        let offsets = self.decoder.get_constant_offsets(&self.last);
        if offsets.has_displacement() && at == offsets.displacement_offset() {
            offsets.displacement_size()
        } else if at == offsets.immediate_offset() {
            offsets.immediate_size()
        } else {
            0
        }
    }

    fn access_width(&self) -> u8 {
        let is_fixed = matches!(self.last.memory_base(), Register::None | Register::RIP)
            && self.last.memory_index() == Register::None;
        if is_fixed && self.extension.is_none() {
            self.last.memory_size().size().try_into().unwrap_or(0)
        } else {
            0
        }
    }

    /// A short branch takes the shape of the long one, since the distance to its target decides between them.
    #[inline]
    fn shape(&self, bytes: &[u8], fields: &Fields, shape: &mut Vec<u8>) {
        match bytes {
            [prefixes @ .., _, _]
                if self.last.is_jmp_short() && fields.contains(&(bytes.len() - 1..bytes.len())) =>
            {
                shape.extend(prefixes.iter().chain(&[0xe9]));
            }
            [prefixes @ .., opcode, _]
                if self.last.is_jcc_short() && fields.contains(&(bytes.len() - 1..bytes.len())) =>
            {
                shape.extend(prefixes.iter().chain(&[0x0f, opcode + 0x10]));
            }
            _ => cut_out(bytes, fields, shape),
        }
    }
}

/// An instruction's place, and its mnemonic if iced knows it. Bytes that are no instruction have no flow.
struct Step {
    range: std::ops::Range<usize>,
    mnemonic: Mnemonic,
    flow: Option<FlowControl>,
}

impl Step {
    fn is_filler(&self) -> bool {
        matches!(self.mnemonic, Mnemonic::Nop | Mnemonic::Int3)
    }
}

/// The last step takes all that follows an unknown byte.
fn steps(bytes: &[u8]) -> impl Iterator<Item = Step> {
    let mut decoder = decoder(bytes, 0);
    std::iter::from_fn(move || {
        let (start, instruction) = (decoder.position(), decoder.can_decode().then(|| decoder.decode())?);
        let (len, flow) = match instruction.is_invalid().then(|| outline(&bytes[start..])) {
            None => (instruction.len(), Some(instruction.flow_control())),
            Some(Some(outline)) => (outline.len, Some(outline.flow)),
            Some(None) => (bytes.len() - start, None),
        };
        decoder.set_position(start + len).ok()?;
        Some(Step { range: start..start + len, mnemonic: instruction.mnemonic(), flow })
    })
}

pub fn padding(bytes: &[u8]) -> (usize, usize) {
    let mut code = steps(bytes).filter(|step| !step.is_filler()).map(|step| step.range);
    let Some(first) = code.next() else { return (bytes.len(), 0) };
    (first.start, bytes.len() - code.last().unwrap_or(first).end)
}

pub fn leading_padding(bytes: &[u8]) -> usize {
    steps(bytes).find(|step| !step.is_filler()).map_or(bytes.len(), |step| step.range.start)
}

pub fn is_nop(bytes: &[u8]) -> bool {
    let has_opcode = bytes.iter().any(|byte| matches!(byte, 0x90 | 0x1f));
    has_opcode && steps(bytes).all(|step| step.mnemonic == Mnemonic::Nop)
}

pub fn stub_slot(bytes: &[u8], address: u64) -> Option<u64> {
    let mut start = decoder(bytes, address).into_iter().take(2);
    let jump = start.find(|instruction| instruction.code() != Code::Endbr64)?;
    (jump.code() == Code::Jmp_rm64 && jump.memory_base() == Register::RIP)
        .then(|| jump.memory_displacement64())
}

/// Whether `code` has `lea register, [rip - 7]`, from which the large model finds the GOT.
pub fn takes_own_address(code: &[u8]) -> bool {
    memchr::memmem::find_iter(code, &(-7i32).to_le_bytes())
        .any(|at| matches!(code[..at], [.., 0x48 | 0x4c, 0x8d, operands] if operands & 0xc7 == 5))
}

const SENTENCE: usize = 24;

pub fn has_text(bytes: &[u8]) -> bool {
    bytes.split(|byte| !matches!(byte, b' '..=b'~')).any(|run| run.len() >= SENTENCE)
}

pub fn has_invalid(bytes: &[u8]) -> bool {
    steps(bytes).any(|step| step.flow.is_none())
}

pub fn ending(bytes: &[u8]) -> Ending {
    let last = steps(bytes).filter(|step| step.mnemonic != Mnemonic::Nop).last();
    match last.map(|last| (last.flow, last.mnemonic)) {
        Some((_, Mnemonic::Hlt)) => Ending::Stops,
        Some((_, Mnemonic::Syscall | Mnemonic::Int)) => Ending::RunsOn,
        None
        | Some((
            Some(FlowControl::Next | FlowControl::ConditionalBranch | FlowControl::XbeginXabortXend),
            _,
        )) => Ending::RunsOn,
        Some((Some(FlowControl::Call | FlowControl::IndirectCall), _)) => Ending::Calls,
        _ => Ending::Stops,
    }
}

pub fn is_needlessly_wide(bytes: &[u8]) -> bool {
    let branch = decoder(bytes, 0).decode();
    (branch.is_jmp_near() || branch.is_jcc_near())
        && i8::try_from(branch.near_branch64().wrapping_sub(branch.next_ip()) as i64).is_ok()
}

pub fn differing_constant(a: &[u8], b: &[u8]) -> Option<(u64, u64)> {
    let mut decoder_a = decoder(a, 0);
    let (left, right) = (decoder_a.decode(), decoder(b, 0).decode());
    let offsets = decoder_a.get_constant_offsets(&left);
    let differs_only_in = |at: usize, size: usize| {
        size > 0 && a.len() == b.len() && a[..at] == b[..at] && a[at + size..] == b[at + size..]
    };
    if differs_only_in(offsets.displacement_offset(), offsets.displacement_size()) {
        return Some((left.memory_displacement64(), right.memory_displacement64()));
    }
    let immediate = |instruction: Instruction| {
        (0..instruction.op_count()).find_map(|operand| instruction.try_immediate(operand).ok())
    };
    immediate(left)
        .zip(immediate(right))
        .filter(|_| differs_only_in(offsets.immediate_offset(), offsets.immediate_size()))
}

/// Stands in for the operand that a name replaces, so that the formatter writes it even where it was zero.
const MARKER: u32 = 0x5eed_1e57;

pub struct Speller(IntelFormatter);

impl Speller {
    pub fn new() -> Self {
        let mut formatter = IntelFormatter::new();
        let options = formatter.options_mut();
        options.set_hex_prefix("0x");
        options.set_hex_suffix("");
        options.set_uppercase_hex(false);
        options.set_branch_leading_zeros(false);
        options.set_show_branch_size(false);
        options.set_space_after_operand_separator(true);
        options.set_rip_relative_addresses(true);
        options.set_memory_size_options(MemorySizeOptions::Always);
        Self(formatter)
    }

    pub fn spell(&mut self, spelling: Spelling<'_>) -> Spelled {
        let mut decoder = decoder(spelling.bytes, spelling.address);
        let mut instruction = decoder.decode();
        if instruction.is_invalid() {
            return Spelled::No;
        }
        let name = spelling.substitute.and_then(|substitute| {
            let offsets = decoder.get_constant_offsets(&instruction);
            if offsets.displacement_size() >= 4 && substitute.at == offsets.displacement_offset() {
                let base = if instruction.memory_base() == Register::RIP { instruction.next_ip() } else { 0 };
                instruction.set_memory_displacement64(base.wrapping_add(MARKER.into()));
            } else if substitute.at != offsets.immediate_offset() {
                return None;
            } else if instruction.op0_kind() == OpKind::NearBranch64 {
                instruction.set_near_branch64(MARKER.into());
            } else if offsets.immediate_size() == 8 {
                instruction.set_immediate64(MARKER.into());
            } else if offsets.immediate_size() == 4 {
                instruction.set_immediate32(MARKER);
            }
            Some(substitute.name)
        });
        self.0.format_mnemonic(&instruction, spelling.mnemonic);
        let mut output = Output { text: spelling.operands, name, spelled: Spelled::Plainly };
        self.0.format_all_operands(&instruction, &mut output);
        output.spelled
    }
}

struct Output<'a> {
    text: &'a mut String,
    name: Option<&'a str>,
    spelled: Spelled,
}

impl FormatterOutput for Output<'_> {
    fn write(&mut self, text: &str, _: FormatterTextKind) {
        self.text.push_str(text);
    }

    fn write_number(
        &mut self,
        _: &Instruction,
        _: u32,
        _: Option<u32>,
        text: &str,
        value: u64,
        _: NumberKind,
        _: FormatterTextKind,
    ) {
        let name = self.name.take_if(|_| value == MARKER.into());
        if name.is_some() {
            self.spelled = Spelled::WithSubstitute;
        }
        self.text.push_str(name.unwrap_or(text));
    }
}
