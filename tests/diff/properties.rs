//! Moving things is never a difference, and changing anything always is.

use fastrand::Rng;
use jitcore::diff::{NearDiff, Reason, near_diff};
use jitcore::disasm::{Code, Cpu};

use crate::model::{CONSTANTS, Function, Operation, Placed, Step};

const CPUS: [Cpu; 3] = [Cpu::X86_64, Cpu::AArch64, Cpu::Wasm32];

/// Compares random functions with what `change` makes of them, each laid out at random.
fn check(change: impl Fn(Cpu, &mut Function, &mut Rng), holds: impl Fn(&NearDiff) -> bool) {
    for (cpu, seed) in CPUS.into_iter().flat_map(|cpu| (0..300).map(move |seed| (cpu, seed))) {
        let random = &mut Rng::with_seed(seed);
        let mut function = Function::random(random);
        let a = Placed::new(cpu, &function, random);
        change(cpu, &mut function, random);
        let b = Placed::new(cpu, &function, random);
        for diff in [near_diff(&a.code(), &b.code()).unwrap(), near_diff(&b.code(), &a.code()).unwrap()] {
            assert!(holds(&diff), "{cpu}, seed {seed}:\n{diff}\n{}", a.code().disassemble().unwrap());
        }
    }
}

fn has(reason: Reason) -> impl Fn(&NearDiff) -> bool {
    move |diff| diff.differences().any(|difference| difference.reason == reason)
}

#[test]
fn moving_code_and_targets_is_no_difference() {
    check(|_, _, _| {}, NearDiff::is_equivalent);
}

#[test]
fn a_changed_opcode_is_a_difference() {
    let change = |_, function: &mut Function, random: &mut Rng| {
        let index = random.usize(CONSTANTS..function.steps.len());
        let step = &mut function.steps[index];
        step.operation = if step.operation == Operation::Add { Operation::Subtract } else { Operation::Add };
    };
    check(change, |diff| !diff.is_equivalent());
}

#[test]
fn a_changed_register_is_a_difference() {
    let change = |_, function: &mut Function, random: &mut Rng| {
        let has_register =
            |step: &&mut Step| !matches!(step.operation, Operation::Call | Operation::RelocatedCall);
        let mut steps: Vec<_> = function.steps.iter_mut().filter(has_register).collect();
        random.choice(&mut steps).unwrap().register ^= 1;
    };
    check(change, |diff| !diff.is_equivalent());
}

#[test]
fn a_changed_constant_or_target_is_a_difference() {
    let change = |_, function: &mut Function, random: &mut Rng| {
        let step = random.choice(&mut function.steps).unwrap();
        step.value = step.value.checked_sub(1).unwrap_or(1);
    };
    check(change, |diff| !diff.is_equivalent());
}

#[test]
fn a_changed_bit_of_data_is_a_difference() {
    check(
        |_, function, random| function.constants[random.usize(..CONSTANTS)] ^= 1 << random.u32(..64),
        has(Reason::Data),
    );
}

#[test]
fn one_added_instruction_is_one_line() {
    let change = |_, function: &mut Function, random: &mut Rng| {
        let step = Step { label: 1000, operation: Operation::RelocatedCall, register: 0, value: 99 };
        function.steps.insert(random.usize(..function.steps.len()), step);
    };
    check(change, |diff| diff.differences().len() == 1);
}

#[test]
fn a_repeated_instruction_is_one_line() {
    let change = |cpu, function: &mut Function, random: &mut Rng| {
        let is_single = |step: &Step| {
            step.operation == Operation::Call || step.operation == Operation::Add && cpu != Cpu::Wasm32
        };
        let singles: Vec<usize> =
            (0..function.steps.len()).filter(|&index| is_single(&function.steps[index])).collect();
        if let Some(index) = random.choice(singles) {
            function.steps.insert(index + random.usize(..2), Step { label: 1000, ..function.steps[index] });
        }
    };
    check(change, |diff| diff.differences().len() <= 1);
}

/// At one address and with no relocation, nothing can have moved.
#[test]
fn any_flipped_bit_of_any_bytes_is_a_difference() {
    let random = &mut Rng::with_seed(7);
    for cpu in CPUS.into_iter().cycle().take(6000) {
        let mut a: Vec<u8> = (0..48).map(|_| random.u8(..)).collect();
        if cpu == Cpu::Wasm32 {
            a[..2].copy_from_slice(&[47, 0]);
        }
        let mut b = a.clone();
        b[random.usize(..48)] ^= 1 << random.u8(..8);
        let [left, right] = [&a, &b].map(|bytes| Code::new(cpu, 0x7000_0000, bytes));
        assert!(near_diff(&left, &left).unwrap().is_equivalent());
        assert!(!near_diff(&left, &right).unwrap().is_equivalent(), "{cpu}: {a:02x?} and {b:02x?}");
        let listed: Vec<u8> =
            left.disassemble().unwrap().instructions().flat_map(|line| line.bytes.to_vec()).collect();
        assert_eq!(listed, a);
    }
}
