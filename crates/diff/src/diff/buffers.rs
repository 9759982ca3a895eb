//! Comparing two functions in memory.

use std::fmt;

use jitcore_base::error::Result;
use jitcore_base::sort::Arrange;

use super::compare::Comparer;
use super::matching::pair_up;
use super::programs::{Entry, check_cpus, check_room_to_compare};
use super::rows::{Line, Lines, Reason};
use super::targets::{Accept, Operand};
use crate::disasm::printer::Printer;
use crate::disasm::program::Object;
use crate::disasm::{Code, Instruction, Listing, read};

/// Every difference between two functions. It displays with a line for each side of each.
#[derive(Clone, Debug, Default)]
pub struct NearDiff {
    reasons: Vec<Reason>,
    /// For each difference in turn, the sides that it has.
    lines: Listing,
}

/// One line that differs.
#[derive(Clone, Copy, Debug)]
pub struct Difference<'a> {
    /// Why.
    pub reason: Reason,
    /// A's line, unless it was added.
    pub a: Option<Instruction<'a>>,
    /// B's line, unless it was removed.
    pub b: Option<Instruction<'a>>,
}

impl NearDiff {
    /// Whether the two differ only in where they and their targets lie.
    pub fn is_equivalent(&self) -> bool {
        self.reasons.is_empty()
    }

    /// Those in code, in order, then those in tables and in data that no code refers to.
    pub fn differences(&self) -> impl ExactSizeIterator<Item = Difference<'_>> + Clone {
        let mut lines = self.lines.instructions();
        self.reasons.iter().map(move |&reason| {
            let [a, b] = [Reason::Added, Reason::Removed]
                .map(|lacking| if reason == lacking { None } else { lines.next() });
            Difference { reason, a, b }
        })
    }

    fn push(&mut self, line: Line<'_>) -> Result<()> {
        let Some(reason) = line.reason else { return Ok(()) };
        self.reasons.push(reason);
        line.a.iter().chain(&line.b).try_for_each(|side| self.lines.push(side))
    }
}

impl fmt::Display for NearDiff {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for Difference { reason, a, b } in self.differences() {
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
    let [a, b] = codes.map(|code| {
        read::buffer::read(code)?
            .finish("the code")
            .map(|unit| [Object { name: &[], unit, bytes: &[], source: Default::default() }])
    });
    let (a, b) = (a?, b?);
    let sides = [&a[..], &b[..]];
    check_room_to_compare(sides)?;
    let mut matching = pair_up(sides);
    // The tables are judged by how the code lines up, so it goes first.
    matching.pairs.arrange_by(|&places| !Entry::new(sides, places, Vec::new()).item().is_function());
    let mut comparer = Comparer::new(sides, &matching, accept);
    let mut lines = Lines::new(codes.map(|code| Printer::new(&code.annotations)));
    let (mut diff, mut outcome) = (NearDiff::default(), Ok(()));
    for &places in &matching.pairs {
        lines.visit(&Entry::new(sides, places, comparer.compare(places)), 0, |line| {
            if outcome.is_ok() {
                outcome = diff.push(line);
            }
        });
    }
    outcome.map(|()| diff)
}
