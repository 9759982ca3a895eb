//! Stepping out of a frame by its `.eh_frame` entry.
//!
//! The system's unwinder gives a register's value but not where it is saved, and a collector has to write there.

use std::ffi::c_void;
use std::ops::Range;

use gimli::{
    BaseAddresses, CfaRule, EhFrame, EhFrameOffset, EndianSlice, Evaluation, EvaluationResult,
    FrameDescriptionEntry, LittleEndian, RegisterRule, UnwindContext, UnwindExpression, UnwindSection,
    UnwindTableRow, Value,
};
use smallvec::SmallVec;

use super::{Cause, LiveStack, REGISTER_LOST, Registers, cpu};

type Reader = EndianSlice<'static, LittleEndian>;

const DAMAGED: Cause = "its unwind information is damaged or too complex";

unsafe extern "C" {
    fn _Unwind_Find_FDE(address: *const c_void, bases: *mut [usize; 3]) -> *const u8;
}

/// Keeps gimli's working memory on the stack.
struct OnStack;

impl gimli::UnwindContextStorage<usize> for OnStack {
    type Rules = [(gimli::Register, RegisterRule<usize>); 64];
    type Stack = [UnwindTableRow<usize, Self>; 4];
}

impl gimli::EvaluationStorage<Reader> for OnStack {
    type Stack = [Value; 16];
    type ExpressionStack = [(Reader, Reader); 0];
    type Result = [gimli::Piece<Reader>; 1];
}

/// Part of the table.
#[derive(Clone, Copy)]
pub(super) struct Expression {
    offset: u32,
    length: u16,
}

/// How to find where the caller's value of a register is kept.
#[derive(Clone, Copy)]
pub(super) enum Rule {
    /// In no place that could be updated.
    Lost,
    FromCfa(i32),
    InRegister(u16),
    At(Expression),
}

/// The canonical frame address, which is the caller's stack pointer.
#[derive(Clone, Copy)]
pub(super) enum Cfa {
    FromRegister(u16, i64),
    Computed(Expression),
}

/// Registers, and where the caller's values are.
pub(super) type Saved = SmallVec<[(u16, Rule); 16]>;

/// The rules that hold at one address.
pub struct Recipe {
    /// The code that the entry covers.
    pub function: Range<u64>,
    /// From the entry's CIE to the end of the entry.
    table: &'static [u8],
    pub(super) cfa: Cfa,
    /// `None` in the outermost frame.
    pub(super) return_address: Option<Rule>,
    pub(super) saved: Saved,
    pub(super) is_signal_frame: bool,
}

impl Recipe {
    /// For a frame that starts with the return address that a call pushed.
    #[cfg(target_arch = "x86_64")]
    pub(super) fn after_call(function: Range<u64>, cfa: Cfa, saved: Saved) -> Self {
        Self {
            function,
            table: &[],
            cfa,
            return_address: Some(Rule::FromCfa(-8)),
            saved,
            is_signal_frame: false,
        }
    }

    /// `None` if no entry covers `address`.
    #[inline(never)]
    pub fn find(_: LiveStack, address: u64) -> Result<Option<Self>, Cause> {
        let mut found = None;
        let keep = |recipe| {
            found = Some(recipe);
            None
        };
        // SAFETY: a live stack's code stays loaded.
        unsafe { Self::scan(address, keep) }.map(|()| found)
    }

    /// Gives `visit` the rules at `address`, and then at each further address that it answers with, for as long as one
    /// entry covers them. The addresses ascend.
    ///
    /// # Safety
    /// The code at `address` stays loaded for as long as the recipes are used.
    pub(super) unsafe fn scan(address: u64, visit: impl FnMut(Self) -> Option<u64>) -> Result<(), Cause> {
        // SAFETY: the unwinder gives a whole entry, whose second word is the distance back to its CIE.
        let (table, entry) = unsafe {
            let entry = _Unwind_Find_FDE(address as *const c_void, &mut [0; 3]);
            if entry.is_null() {
                return Ok(());
            }
            let [length, distance] = entry.cast::<[u32; 2]>().read_unaligned();
            if length == u32::MAX || (distance as i32) < 4 {
                return Err(DAMAGED);
            }
            let before = distance as usize - 4;
            (std::slice::from_raw_parts(entry.sub(before), before + 4 + length as usize), before)
        };
        Self::parse(table, entry, address, visit).ok_or(DAMAGED)
    }

    fn parse(
        table: &'static [u8],
        entry: usize,
        mut address: u64,
        mut visit: impl FnMut(Self) -> Option<u64>,
    ) -> Option<()> {
        let mut section = EhFrame::new(table, LittleEndian);
        section.set_vendor(cpu::VENDOR);
        let bases = BaseAddresses::default().set_eh_frame(table.as_ptr() as u64);
        let entry = section.fde_from_offset(&bases, EhFrameOffset(entry), EhFrame::cie_from_offset).ok()?;
        let mut context = UnwindContext::<usize, OnStack>::new_in();
        let mut rows = entry.rows(&section, &bases, &mut context).ok()?;
        loop {
            let row = rows.next_row().ok()??;
            while row.contains(address) {
                match visit(Self::of_row(table, &entry, row)?) {
                    Some(next) if entry.contains(next) => address = next,
                    _ => return Some(()),
                }
            }
        }
    }

    #[inline]
    fn of_row(
        table: &'static [u8],
        entry: &FrameDescriptionEntry<Reader>,
        row: &UnwindTableRow<usize, OnStack>,
    ) -> Option<Self> {
        let expression = |UnwindExpression { offset, length }: UnwindExpression<usize>| {
            Some(Expression { offset: offset.try_into().ok()?, length: length.try_into().ok()? })
        };
        let cfa = match *row.cfa() {
            CfaRule::RegisterAndOffset { register, offset } => Cfa::FromRegister(register.0, offset),
            CfaRule::Expression(computed) => Cfa::Computed(expression(computed)?),
        };
        let link = entry.cie().return_address_register().0;
        let (mut return_address, mut saved) = (Some(Rule::InRegister(link)), SmallVec::new());
        for &(gimli::Register(register), ref given) in row.registers() {
            let rule = match *given {
                RegisterRule::SameValue => continue,
                RegisterRule::Offset(offset) => Rule::FromCfa(offset.try_into().ok()?),
                RegisterRule::Register(other) => Rule::InRegister(other.0),
                RegisterRule::Expression(at) => Rule::At(expression(at)?),
                _ => Rule::Lost,
            };
            if register == link {
                return_address = (*given != RegisterRule::Undefined).then_some(rule);
            } else if register < 32 {
                saved.push((register, rule));
            }
        }
        let function = entry.initial_address()..entry.end_address();
        Some(Self {
            function,
            table,
            cfa,
            return_address,
            saved,
            is_signal_frame: entry.is_signal_trampoline(),
        })
    }

    /// Whether the caller may be on another stack, as after a signal or at the bottom of a fiber.
    ///
    /// GCC also computes the CFA of a frame that it has realigned, from a word just below the frame pointer.
    pub fn may_switch_stacks(&self) -> bool {
        const FROM_FRAME_POINTER: u8 = gimli::DW_OP_breg0.0 + cpu::FP as u8;
        let Cfa::Computed(expression) = self.cfa else { return false };
        let is_realigned = matches!(
            *self.code_of(expression),
            [FROM_FRAME_POINTER, 0x40..=0x7f, last] if last == gimli::DW_OP_deref.0
        );
        !is_realigned
    }

    fn code_of(&self, expression: Expression) -> &'static [u8] {
        &self.table[expression.offset as usize..][..expression.length.into()]
    }

    /// Turns a frame's registers into its caller's. In the outermost frame, `pc` becomes 0.
    #[inline]
    pub fn step(&self, stack: LiveStack, registers: &mut Registers) -> Result<(), Cause> {
        if self.is_signal_frame && !cpu::DESCRIBES_SIGNAL_FRAMES {
            return Err("it is a signal's frame; start the walk from the handler's context");
        }
        let Some(return_address) = self.return_address else {
            (registers.pc, registers.interrupted) = (0, false);
            return Ok(());
        };
        let callee = *registers;
        let cfa = match self.cfa {
            Cfa::FromRegister(register, offset) => {
                callee.value(stack, register).ok_or(REGISTER_LOST)?.wrapping_add_signed(offset)
            }
            Cfa::Computed(expression) => self.evaluate(stack, expression, &callee, None)?,
        };
        let slot = |rule| match rule {
            Rule::Lost => Ok(None),
            Rule::FromCfa(offset) => Ok(Some(cfa.wrapping_add_signed(offset.into()))),
            Rule::InRegister(other) => Ok(callee.slot(other)),
            Rule::At(expression) => self.evaluate(stack, expression, &callee, Some(cfa)).map(Some),
        };
        registers.pc = cpu::without_signature(stack.read(slot(return_address)?.ok_or(REGISTER_LOST)?));
        (registers.sp, registers.interrupted) = (cfa, self.is_signal_frame);
        for &(register, rule) in &self.saved {
            let slot = slot(rule)?;
            registers.saved_at[usize::from(register)] = slot.unwrap_or(0);
            match register {
                cpu::FP => registers.fp = slot.map_or(0, |slot| stack.read(slot)),
                cpu::SP => registers.sp = slot.map_or(cfa, |slot| stack.read(slot)),
                _ => {}
            }
        }
        Ok(())
    }

    #[cold]
    fn evaluate(
        &self,
        stack: LiveStack,
        code: Expression,
        frame: &Registers,
        cfa: Option<u64>,
    ) -> Result<u64, Cause> {
        let code = EndianSlice::new(self.code_of(code), LittleEndian);
        let encoding = gimli::Encoding { address_size: 8, format: gimli::Format::Dwarf32, version: 4 };
        let mut evaluation = Evaluation::<_, OnStack>::new_in(code, encoding);
        if let Some(cfa) = cfa {
            evaluation.set_initial_value(cfa);
        }
        let mut state = evaluation.evaluate();
        loop {
            state = match state {
                Ok(EvaluationResult::RequiresMemory { address, size: 8, .. }) => {
                    evaluation.resume_with_memory(Value::Generic(stack.read(address)))
                }
                Ok(EvaluationResult::RequiresRegister { register, .. }) => {
                    let value = frame.value(stack, register.0).ok_or(REGISTER_LOST)?;
                    evaluation.resume_with_register(Value::Generic(value))
                }
                Ok(EvaluationResult::Complete) => {
                    return evaluation
                        .value_result()
                        .and_then(|value| value.to_u64(u64::MAX).ok())
                        .ok_or(DAMAGED);
                }
                _ => return Err(DAMAGED),
            };
        }
    }
}
