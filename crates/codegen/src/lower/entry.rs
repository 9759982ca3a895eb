//! Entering and leaving a function.

use jitcore_ir::{
    Attributes, Convention, Error, Flags, Global, IntPredicate, Op, Result, Span, Type, TypeKind, Value,
};

use super::calls::{PassedList, attributes_of};
use super::parts::Parts;
use super::{Lowered, Lowering};
use crate::cpu::{ArgumentArea, Passed, Place, Role};
use crate::low::{self, Area, Call, Condition, Edge, Location, Mode, State, Temp};

#[derive(Clone, Copy, Default)]
pub struct Entry {
    pub result_type: Type,
    /// What the named parameters take up.
    pub area: ArgumentArea,
    /// Where a result goes that has too many parts for registers.
    pub hidden_result: Temp,
    /// That address or the `sret` parameter, which is also returned.
    returned_address: Temp,
    /// The registers that may hold a variadic function's unnamed arguments, and the address of their copy.
    pub unnamed: Span<Passed>,
    pub kept: Temp,
    /// The stack protector's slot.
    pub guard: Temp,
}

impl Lowering<'_> {
    pub(super) fn enter(&mut self, global: &Global) -> Result<()> {
        let (module, signature) = (self.module, self.function.signature);
        let TypeKind::Function { result, .. } = module.types.kind(global.ty) else {
            unreachable!("it is a function")
        };

        self.entry = Entry { result_type: result, ..Entry::default() };
        self.note_attributes()?;

        let (types, mut passed) = (module.types.members(global.ty), PassedList::new());
        if self.result_places(signature.convention, result)?.is_none() {
            self.entry.hidden_result = self.builder.temp(Mode::I64);
            self.entry.returned_address = self.entry.hidden_result;
            passed.push(Passed::new(self.entry.hidden_result, Mode::I64, Role::Plain));
        }
        let mut starts = smallvec::SmallVec::<[usize; 8]>::new();
        for (index, &ty) in types.iter().enumerate() {
            starts.push(passed.len());
            self.add_blank_places(ty, attributes_of(module, &signature, index), &mut passed)?;
        }
        if signature.is_variadic {
            passed.iter_mut().for_each(|part| part.role = part.role.on_stack());
        }
        let cpu = self.builder.cpu;
        self.entry.area = cpu.assign_arguments(&mut passed);
        let named = passed.len();
        if signature.is_variadic {
            passed.extend(cpu.variadic_registers(&self.entry.area));
        }
        for part in
            passed.iter_mut().filter(|part| part.temp == Temp::NONE && !matches!(part.place, Place::Stack(_)))
        {
            part.temp = self.builder.temp_for(part);
        }
        let results = self.builder.list_registers(&passed);
        self.builder.transfer(low::Op::Enter, Temp::NONE, Call { results, ..Call::default() });

        if self.entry.guard != Temp::NONE {
            let guard = self.builder.unary(low::Op::Read(State::StackGuard), Mode::I64, Temp::NONE);
            self.builder.store(Mode::I64, self.entry.guard.into(), guard);
        }
        if signature.is_variadic {
            self.entry.unnamed = self.builder.list_registers(&passed[named..]);
            self.entry.kept = cpu.keep_variadic(&mut self.builder, &passed[named..]);
        }
        for part in &mut passed[..named] {
            let Place::Stack(offset) = part.place else { continue };
            let address = self.builder.at(Location::Frame(Area::Incoming, offset as i32));
            let is_copy = matches!(part.role, Role::Copied { .. });
            part.temp = if is_copy { address } else { self.builder.load(part.mode, address.into()) };
        }
        for (index, (&ty, start)) in types.iter().zip(starts).enumerate() {
            self.values[index] = self.received(ty, &passed[start..])?;
            if attributes_of(module, &signature, index).flags.contains(Flags::STRUCT_RETURN)
                && result == Type::VOID
            {
                self.entry.returned_address = passed[start].temp;
            }
        }
        Ok(())
    }

    /// What the function's attributes, and those of its calls, ask of its frame.
    fn note_attributes(&mut self) -> Result<()> {
        let module = self.module;
        let own = &module.function_attributes[self.function.signature.attributes as usize];
        // Spills and locals lie at fixed distances from the caller's stack pointer.
        if own.stack_align.is_some() || own.flags.contains(Flags::REALIGNS_STACK) {
            return Err(Error::declined("a function that realigns its caller's stack"));
        }
        let (convention, function) = (self.function.signature.convention, &mut self.builder.function);
        if convention == Convention::PreservingAll && function.features.argument_vector_bytes > 16 {
            return Err(Error::declined("a definition with 'preserve_allcc' and wide vector registers"));
        }
        let frame = &mut function.frame;
        frame.preserves_all = matches!(convention, Convention::Preserving | Convention::PreservingAll);
        frame.is_entered_twice = self.uses.calls_returns_twice;
        let has_buffer = || {
            let allocas =
                self.body.iter().zip(&self.uses.usages).filter(|(it, _)| matches!(it.op, Op::Alloca { .. }));
            allocas.into_iter().any(|(_, usage)| usage.is_used_as_memory)
        };
        if own.flags.contains(Flags::GUARDS_ALWAYS)
            || own.flags.contains(Flags::GUARDS_BUFFERS) && has_buffer()
        {
            // The first local is the highest, so an overflow reaches it before the saved registers.
            self.entry.guard = self.builder.local(8, 8);
        }
        Ok(())
    }

    pub(super) fn check_guard(&mut self) {
        if self.entry.guard == Temp::NONE {
            return;
        }
        let kept = self.builder.load(Mode::I64, self.entry.guard.into());
        let guard = self.builder.unary(low::Op::Read(State::StackGuard), Mode::I64, Temp::NONE);
        self.builder.effect(low::Op::Compare, Mode::I64, kept, guard);
        let (intact, smashed) = (self.builder.new_block(1.0), self.builder.new_block(0.001));
        let is_intact = low::Op::Branch(Condition::Int(IntPredicate::Eq));
        self.builder.terminate(is_intact, &[intact, smashed].map(|block| Edge { block, ..Edge::default() }));
        self.builder.start_block(smashed);
        self.builder.call_runtime("__stack_chk_fail", &[], &[]);
        self.builder.terminate(low::Op::Trap, &[]);
        self.builder.start_block(intact);
    }

    pub(super) fn return_value(&mut self, value: Option<Value>) -> Result<()> {
        let (Entry { result_type, hidden_result, returned_address, .. }, signature) =
            (self.entry, self.function.signature);
        let mut passed = PassedList::new();
        match value {
            Some(value) if hidden_result != Temp::NONE => {
                let parts: Parts = self.parts_of(value)?;
                self.store_parts(result_type, hidden_result.into(), &parts)?;
            }
            Some(value) => self.add_passed(
                value,
                Attributes { flags: signature.result, ..Default::default() },
                &mut passed,
            )?,
            None => {}
        }
        // A caller that counts on all its registers does not expect the address in one.
        if returned_address != Temp::NONE && !self.builder.function.frame.preserves_all {
            passed.push(Passed::new(returned_address, Mode::I64, Role::Plain));
        }
        self.check_guard();
        self.builder.cpu.assign_results(signature.convention, &mut passed);
        let arguments = self.builder.list_registers(&passed);
        self.builder.transfer(low::Op::Return, Temp::NONE, Call { arguments, ..Call::default() });
        self.builder.end_block(&[]);
        Ok(())
    }

    /// `va_arg`.
    pub(super) fn variadic_argument(&mut self, ty: Type, list: Value) -> Result<Lowered> {
        if self.part_count(ty)? != 1
            || self.module.types.bits(ty) == 0
            || self.module.types.lanes(ty).1.is_some()
        {
            return Err(Error::declined(format_args!("va_arg of type '{}'", self.module.types.name(ty))));
        }
        let (list, mode) = (self.one(list)?, self.scalar_mode(ty));
        let address = self.builder.cpu.next_variadic(&mut self.builder, list, mode);
        let value = self.load_scalar(ty, address.into());
        self.keep_scalar(value)
    }
}
