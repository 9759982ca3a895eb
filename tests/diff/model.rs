//! Random functions, and an assembler that lays one out anywhere for any CPU.

use fastrand::Rng;
use jitcore::disasm::{Code, Cpu, PartKind, Relocation};

pub const CONSTANTS: usize = 4;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Operation {
    Add,
    Subtract,
    /// To the step with this label.
    Branch,
    /// To a fixed address, with no relocation.
    Call,
    RelocatedCall,
    LoadConstant,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Step {
    pub label: u32,
    pub operation: Operation,
    pub register: u8,
    pub value: u32,
}

#[derive(Clone, Debug)]
pub struct Function {
    pub steps: Vec<Step>,
    /// The label of the first cold step.
    pub first_cold: u32,
    pub constants: [u64; CONSTANTS],
}

impl Function {
    pub fn random(random: &mut Rng) -> Self {
        use Operation::*;
        let count = random.u32(8..40);
        let step = |label| {
            // Every constant is used, since unused ones count as part of their neighbours.
            let (operation, value) = match random.usize(..6) {
                _ if (label as usize) < CONSTANTS => (LoadConstant, label),
                0 => (Branch, random.u32(..count)),
                1 => (LoadConstant, random.u32(..CONSTANTS as u32)),
                other => ([Add, Subtract, Call, RelocatedCall][other - 2], random.u32(..60)),
            };
            Step { label, operation, register: random.u8(..8), value }
        };
        let steps = (0..count).map(step).collect();
        Self { steps, first_cold: random.u32(1..count), constants: [(); CONSTANTS].map(|()| random.u64(..)) }
    }
}

pub struct Placed {
    cpu: Cpu,
    /// Hot code, cold code and data.
    parts: [(u64, Vec<u8>, Vec<Relocation<'static>>); 3],
}

impl Placed {
    pub fn new(cpu: Cpu, function: &Function, random: &mut Rng) -> Self {
        let mut slots: Vec<usize> = (0..CONSTANTS).collect();
        random.shuffle(&mut slots);
        let mut zones = [0x100_0000, 0x101_0000, 0x102_0000];
        random.shuffle(&mut zones);
        let mut parts = zones.map(|zone: u64| (zone + 8 * random.u64(..0x1000), Vec::new(), Vec::new()));
        parts[2].1 = slots.iter().flat_map(|&constant| function.constants[constant].to_le_bytes()).collect();
        let (data, mut labels) = (parts[2].0, std::collections::HashMap::new());
        // The first pass finds the labels.
        for _ in 0..2 {
            for (_, bytes, relocations) in &mut parts[..2] {
                *bytes = if cpu == Cpu::Wasm32 { vec![0, 0, 1, 8, 0x7f] } else { Vec::new() };
                relocations.clear();
            }
            let mut part = 0;
            for step in &function.steps {
                part |= usize::from(step.label == function.first_cold);
                let (address, bytes, relocations) = &mut parts[part];
                let here = *address + bytes.len() as u64;
                labels.insert(step.label, here);
                let target = match step.operation {
                    Operation::Branch => labels.get(&step.value).copied().unwrap_or(here),
                    Operation::LoadConstant => {
                        data + 8 * slots.iter().position(|&slot| slot as u32 == step.value).unwrap() as u64
                    }
                    _ => 0x200_0000 + 16 * u64::from(step.value),
                };
                let (encoded, site) = encode(cpu, step, here, target, random.u32(..1 << 26));
                let offset = site.map(|site| bytes.len() as u32 + site);
                relocations.extend(offset.map(|offset| Relocation {
                    offset,
                    kind: 1,
                    target,
                    ..Relocation::default()
                }));
                bytes.extend(encoded);
            }
        }
        for (_, body, _) in parts[..2].iter_mut().filter(|_| cpu == Cpu::Wasm32) {
            body.push(0x0b);
            let len = body.len() - 2;
            body[..2].copy_from_slice(&[len as u8 | 0x80, (len >> 7) as u8]);
        }
        Self { cpu, parts }
    }

    pub fn code(&self) -> Code<'_> {
        let empty = Code { cpu: self.cpu, parts: Vec::new(), annotations: Vec::new() };
        let parts = [PartKind::Hot, PartKind::Cold, PartKind::Data].into_iter().zip(&self.parts);
        parts.fold(empty, |code, (kind, (address, bytes, relocations))| {
            code.part(kind, *address, bytes).relocations(relocations.iter().copied())
        })
    }
}

/// The bytes, and where in them a relocation is. `junk` fills relocated fields.
fn encode(cpu: Cpu, step: &Step, here: u64, target: u64, junk: u32) -> (Vec<u8>, Option<u32>) {
    use Operation::*;
    let Step { operation, register, value, .. } = *step;
    let relative = |opcode: &[u8]| {
        [opcode, &(target.wrapping_sub(here + opcode.len() as u64 + 4) as u32).to_le_bytes()].concat()
    };
    let words = |words: &[u32]| words.iter().flat_map(|word| word.to_le_bytes()).collect();
    let (rd, words_away) = (u32::from(register), (target.wrapping_sub(here) >> 2) as u32);
    let padded = |opcode: &[u8]| [opcode, &[junk as u8 | 0x80, 0x80, 0x80, 0x80, 0]].concat();
    match (cpu, operation) {
        (Cpu::X86_64, Add) => (vec![0x83, 0xc0 | register, value as u8], None),
        (Cpu::X86_64, Subtract) => (vec![0x83, 0xe8 | register, value as u8], None),
        (Cpu::X86_64, Branch) => (relative(&[0x0f, 0x80 | register]), None),
        (Cpu::X86_64, Call) => (relative(&[0xe8]), None),
        (Cpu::X86_64, RelocatedCall) => ([&[0xe8][..], &junk.to_le_bytes()].concat(), Some(1)),
        (Cpu::X86_64, LoadConstant) => (relative(&[0x48, 0x8b, 5 | register << 3]), None),
        (Cpu::AArch64, Add) => (words(&[0x9100_0120 | value << 10 | rd]), None),
        (Cpu::AArch64, Subtract) => (words(&[0xd100_0120 | value << 10 | rd]), None),
        (Cpu::AArch64, Branch) => (words(&[0xb400_0000 | (words_away & 0x7_ffff) << 5 | rd]), None),
        (Cpu::AArch64, Call) => (words(&[0x9400_0000 | words_away & 0x3ff_ffff]), None),
        (Cpu::AArch64, RelocatedCall) => (words(&[0x9400_0000 | junk]), Some(0)),
        (Cpu::AArch64, LoadConstant) => {
            let pages = (target >> 12).wrapping_sub(here >> 12) as u32;
            let adrp = 0x9000_0000 | (pages & 3) << 29 | (pages >> 2 & 0x7_ffff) << 5 | rd;
            (words(&[adrp, 0xf940_0000 | (target as u32 & 0xfff) << 7 | rd << 5 | rd]), None)
        }
        (Cpu::Wasm32, Add) => (vec![0x20, register, 0x41, value as u8, 0x6a], None),
        (Cpu::Wasm32, Subtract) => (vec![0x20, register, 0x41, value as u8, 0x6b], None),
        (Cpu::Wasm32, Branch) => (vec![0x20, register, 0x0d, value as u8], None),
        (Cpu::Wasm32, Call) => (vec![0x10, value as u8], None),
        (Cpu::Wasm32, RelocatedCall) => (padded(&[0x10]), Some(1)),
        (Cpu::Wasm32, LoadConstant) => (padded(&[0x20, register, 0xfd, 0x5d, 3]), Some(5)),
    }
}
