//! Comparing two functions in memory.

use std::fmt;

use super::compare::Comparer;
use super::matching::pair_up;
use super::programs::{Entry, check_cpus, check_room_to_compare};
use super::rows::{Lines, Reason};
use super::targets::{Accept, Operand};
use crate::disasm::printer::Printer;
use crate::disasm::program::Object;
use crate::disasm::sort::Arrange;
use crate::disasm::{Code, Instruction, read};
use crate::error::Result;

/// Every difference between two functions. It displays with a line for each side of each.
#[derive(Clone, Debug)]
pub struct NearDiff {
    /// Those in code, in order, then those in tables and in data that no code refers to.
    pub differences: Vec<Difference>,
}

/// One line that differs.
#[derive(Clone, Debug)]
pub struct Difference {
    /// Why.
    pub reason: Reason,
    /// A's line, unless it was added.
    pub a: Option<Instruction>,
    /// B's line, unless it was removed.
    pub b: Option<Instruction>,
}

impl NearDiff {
    /// Whether the two differ only in where they and their targets lie.
    pub fn is_equivalent(&self) -> bool {
        self.differences.is_empty()
    }
}

impl fmt::Display for NearDiff {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for Difference { reason, a, b } in &self.differences {
            for (sign, line) in [('-', a), ('+', b)] {
                if let Some(line) = line {
                    writeln!(f, "{sign} {reason:10} {}:{:<5x} {line}", line.part, line.offset)?;
                }
            }
        }
        Ok(())
    }
}

/// Compares two functions.
///
/// # Errors
/// If they are for different CPUs, or either cannot be [disassembled](Code::disassemble).
pub fn near_diff(a: &Code<'_>, b: &Code<'_>) -> Result<NearDiff> {
    compare([a, b], None)
}

/// Like [`near_diff`], but asks `accept` about each pair of operands that would be a difference. It is never asked
/// about opcodes or registers.
///
/// # Errors
/// As for [`near_diff`].
pub fn near_diff_with(
    a: &Code<'_>,
    b: &Code<'_>,
    accept: impl Fn(&Operand<'_>, &Operand<'_>) -> bool,
) -> Result<NearDiff> {
    compare([a, b], Some(&accept))
}

fn compare(codes: [&Code<'_>; 2], accept: Option<Accept<'_>>) -> Result<NearDiff> {
    check_cpus(&[codes[0].cpu], &[codes[1].cpu])?;
    let [a, b] = codes
        .map(|code| read::buffer::read(code)?.finish("the code").map(|unit| [Object { name: &[], unit }]));
    let (a, b) = (a?, b?);
    let sides = [&a[..], &b[..]];
    check_room_to_compare(sides)?;
    let mut matching = pair_up(sides);
    // The tables are judged by how the code lines up, so it goes first.
    matching.pairs.arrange_by(|&places| !Entry::new(sides, places, Vec::new()).item().is_function());
    let mut comparer = Comparer::new(sides, &matching, accept);
    let mut lines = Lines::new(codes.map(|code| Printer::new(&code.annotations)));
    let mut differences = Vec::new();
    for &places in &matching.pairs {
        lines.visit(&Entry::new(sides, places, comparer.compare(places)), 0, |line| {
            differences.extend(line.reason.map(|reason| Difference {
                reason,
                a: line.a.cloned(),
                b: line.b.cloned(),
            }));
        });
    }
    Ok(NearDiff { differences })
}
