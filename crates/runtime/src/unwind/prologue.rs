//! The unwind rules of an x86-64 frame from LLVM that has no unwind information, read from its code.
//!
//! A stack map does not say where registers are saved, and its frame size leaves out the arguments that are pushed for
//! one call. LLVM saves registers by pushing them in the prologue, and pushes and pops arguments within a basic block.

use iced_x86::{Decoder, DecoderOptions, FlowControl, Instruction, Mnemonic, Register};

use super::cfi::{Cfa, Recipe, Rule, Saved};
use super::cpu;

/// By their numbers in instructions.
const DWARF_NUMBERS: [u16; 16] = [0, 2, 1, 3, 7, 6, 4, 5, 8, 9, 10, 11, 12, 13, 14, 15];

/// The rules at the call that ends `code`, which starts where its function does. `None` if there is any doubt.
///
/// `callee_pops` tells, from the offset that an earlier call returns to, whether its callee removes its arguments.
pub fn recipe(code: &[u8], stack_size: Option<u64>, callee_pops: impl Fn(usize) -> bool) -> Option<Recipe> {
    let (mut decoder, mut saved) = (Decoder::new(64, code, DecoderOptions::NONE), Saved::new());
    let cfa = match stack_size {
        Some(size) => {
            let pushed = read_fixed(&mut decoder, size.try_into().ok()?, callee_pops, &mut saved)?;
            Cfa::FromRegister(cpu::SP, pushed.checked_add_unsigned(size)?.checked_add(8)?)
        }
        None => read_variable(&mut decoder, &mut saved).map(|()| Cfa::FromRegister(cpu::FP, 16))?,
    };
    let code = code.as_ptr_range();
    Some(Recipe::after_call(code.start as u64..code.end as u64, cfa, saved))
}

/// Whether `code` leaves the stack pointer alone.
pub fn is_absent(code: &[u8]) -> bool {
    let mut decoder = Decoder::new(64, code, DecoderOptions::NONE);
    decoder.iter().all(|instruction| !instruction.is_invalid() && growth(&instruction) == 0)
}

fn next(decoder: &mut Decoder<'_>) -> Option<Instruction> {
    Some(decoder.decode()).filter(|instruction| !instruction.is_invalid())
}

/// By how many bytes an instruction lowers the stack pointer.
fn growth(instruction: &Instruction) -> i64 {
    let is_to_rsp = instruction.op0_register() == Register::RSP;
    let immediate = instruction.try_immediate(1).unwrap_or(0) as i64;
    match instruction.mnemonic() {
        Mnemonic::Sub if is_to_rsp => immediate,
        Mnemonic::Add if is_to_rsp => -immediate,
        Mnemonic::Lea if is_to_rsp && instruction.memory_base() == Register::RSP => {
            -(instruction.memory_displacement64() as i64)
        }
        Mnemonic::Call => 0,
        _ => (-instruction.stack_pointer_increment()).into(),
    }
}

/// Notes what an instruction of the prologue saves, `depth` bytes below the return address. `rax` is pushed as padding.
fn note_save(instruction: &Instruction, depth: i64, saved: &mut Saved) -> Option<()> {
    let register = instruction.op0_register();
    if instruction.mnemonic() == Mnemonic::Push && register.is_gpr64() && register != Register::RAX {
        let number = *DWARF_NUMBERS.get(register.number())?;
        if saved.iter().all(|&(other, _)| other != number) {
            saved.push((number, Rule::FromCfa((-16 - depth).try_into().ok()?)));
        }
    }
    Some(())
}

/// The frame starts with `push rbp; mov rbp, rsp`, and the other pushes follow at once.
fn read_variable(decoder: &mut Decoder<'_>, saved: &mut Saved) -> Option<()> {
    let is_push = |instruction: &Instruction| instruction.mnemonic() == Mnemonic::Push;
    let mut instructions = std::iter::from_fn(|| next(decoder)).skip_while(|it| !is_push(it));
    let (push, copy) = (instructions.next()?, instructions.next()?);
    let registers = [push.op0_register(), copy.op0_register(), copy.op1_register()];
    (copy.mnemonic() == Mnemonic::Mov && registers == [Register::RBP, Register::RBP, Register::RSP])
        .then_some(())?;
    let pushes = [push].into_iter().chain(instructions.take_while(is_push));
    pushes.zip(0..).try_for_each(|(push, words)| note_save(&push, 8 * words, saved))
}

/// Gives the bytes that are pushed for the last call.
fn read_fixed(
    decoder: &mut Decoder<'_>,
    stack_size: i64,
    callee_pops: impl Fn(usize) -> bool,
    saved: &mut Saved,
) -> Option<i64> {
    let mut depth = 0;
    while depth < stack_size {
        let instruction = next(decoder)?;
        // A stack probe's loop or register hides its amount, which later arguments must not seem to make up.
        let is_by_register =
            instruction.op0_register() == Register::RSP && instruction.op1_register().is_gpr64();
        if is_by_register || depth > 0 && instruction.flow_control() != FlowControl::Next {
            return None;
        }
        note_save(&instruction, depth, saved)?;
        depth += growth(&instruction).max(0);
    }
    let (mut pushed, mut after_call) = (Some(depth - stack_size), None);
    // The stack grew straight after a call, as it also does if the callee popped. A push settles which.
    let mut is_doubtful = false;
    while decoder.can_decode() {
        let instruction = next(decoder)?;
        let (mut growth, is_push) = (growth(&instruction), instruction.mnemonic() == Mnemonic::Push);
        match (after_call.take().map(&callee_pops), pushed) {
            (None, _) => {}
            (Some(true), Some(0)) if !is_push => growth = growth.min(0),
            (Some(false), Some(0)) => is_doubtful |= growth > 0,
            (Some(false), _) if growth < 0 => {}
            // The callee popped them or never returns, or they stay for the next call.
            _ => pushed = None,
        }
        pushed = pushed.map(|pushed| pushed + growth);
        is_doubtful &= !is_push;
        match instruction.flow_control() {
            FlowControl::Next => {}
            FlowControl::Call | FlowControl::IndirectCall => after_call = Some(decoder.position()),
            _ => (pushed, is_doubtful) = (Some(0), false),
        }
    }
    pushed.filter(|&pushed| pushed >= 0 && !is_doubtful)
}

#[test]
fn arguments_do_not_pass_for_what_a_stack_probe_took() {
    // sub $0x1000, %rsp; cmp %r11, %rsp; jne .-10
    let by_loop = [0x48, 0x81, 0xec, 0, 0x10, 0, 0, 0x4c, 0x39, 0xdc, 0x75, 0xf4];
    // call probe; sub %rax, %rsp
    let by_call = [0xe8, 0, 0, 0, 0, 0x48, 0x29, 0xc4];
    // sub $0x9000, %rsp
    let plain = [0x48, 0x81, 0xec, 0, 0x90, 0, 0];
    let frame_after = |probe: &[u8]| {
        // As much again for a struct that is passed by value, then the call.
        let code = [&[0x53], probe, &plain, &[0xe8, 0, 0, 0, 0]].concat();
        match recipe(&code, Some(0x9008), |_| false)?.cfa {
            Cfa::FromRegister(_, bytes) => Some(bytes),
            Cfa::Computed(_) => None,
        }
    };
    assert_eq!([&plain[..], &by_loop, &by_call].map(frame_after), [Some(0x12010), None, None]);
}
