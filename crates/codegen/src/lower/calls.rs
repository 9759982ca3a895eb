//! Calls, and how values become the parts that cross them.

use std::ops::ControlFlow;

use jitcore_ir::{
    Attributes, ConstantKind, Convention, Error, Flags, FloatKind, GlobalKind, Module, Op, Result, Signature,
    Tail, Type, TypeKind, Value, ValueKind,
};
use smallvec::SmallVec;

use super::intrinsic_table;
use super::parts::{Parts, plain_mode};
use super::{Lowered, Lowering};
use crate::cpu::{ArgumentArea, Passed, Place, Role};
use crate::low::{self, Area, Call, Edge, Mode, Temp};

pub type PassedList = SmallVec<[Passed; 8]>;

/// `byval` copies no more than this.
const LARGEST_COPY: u64 = 1 << 28;
/// Aggregates are no longer split once a call has this many parts.
const MOST_PASSED: usize = 1 << 16;
const EXTENSIONS: Flags = Flags::ZERO_EXTEND.union(Flags::SIGN_EXTEND);

#[inline]
pub fn attributes_of(module: &Module, signature: &Signature, index: usize) -> Attributes {
    let all = &module[signature.parameters];
    all.binary_search_by_key(&index, |it| it.index as usize)
        .map_or_else(|_| Attributes::default(), |found| all[found])
}

pub fn scalar_role(kind: TypeKind) -> Role {
    match kind {
        TypeKind::Float(kind @ (FloatKind::Half | FloatKind::Bfloat | FloatKind::Quad)) => Role::Float(kind),
        _ => Role::Plain,
    }
}

/// A call whose arguments are ready.
struct Prepared {
    callee: Temp,
    arguments: PassedList,
    area: ArgumentArea,
    results: PassedList,
    /// Where the result arrives, if it has too many parts for registers.
    hidden_result: Temp,
    signature: Signature,
}

impl Lowering<'_> {
    /// Adds the parts in which a value of type `ty` crosses a call, with no temps yet.
    #[inline]
    pub(super) fn add_blank_places(
        &mut self,
        ty: Type,
        attributes: Attributes,
        passed: &mut PassedList,
    ) -> Result<()> {
        let (types, blank) = (&self.module.types, |mode, role| Passed::new(Temp::NONE, mode, role));
        if attributes.flags.contains(Flags::BY_VALUE) {
            let (size, align) =
                (types.size(attributes.pointee), attributes.align.unwrap_or(types.align(attributes.pointee)));
            if size > LARGEST_COPY {
                return Err(Error::declined("an argument of over 256 MiB"));
            }
            passed.push(blank(Mode::I64, Role::Copied { size: size as u32, align }));
        } else if let Some(mode) = plain_mode(ty) {
            passed.push(blank(
                mode,
                if attributes.flags.contains(Flags::NEST) { Role::StaticChain } else { Role::Plain },
            ));
        } else if passed.len() > MOST_PASSED {
            return Err(Error::declined("so many vectors or aggregates in one call"));
        } else {
            for (leaf, _) in self.leaves(ty)? {
                match types.kind(leaf) {
                    TypeKind::Vector { .. } | TypeKind::Int(129..) => self.add_vector_places(leaf, passed)?,
                    TypeKind::Int(65..) => {
                        // LLVM keeps the halves together only for C's `__int128`: not in an aggregate, nor at an odd width.
                        let first = if ty == Type::I128 { Role::LowHalf } else { Role::Plain };
                        passed.extend([first, Role::Plain].map(|role| blank(Mode::I64, role)))
                    }
                    _ => passed.push(blank(self.scalar_mode(leaf), scalar_role(types.kind(leaf)))),
                }
            }
        }
        Ok(())
    }

    /// Adds the parts in which `value` crosses a call.
    #[inline]
    pub(super) fn add_passed(
        &mut self,
        value: Value,
        attributes: Attributes,
        passed: &mut PassedList,
    ) -> Result<()> {
        let (ty, start) = (self.type_of(value), passed.len());
        self.add_blank_places(ty, attributes, passed)?;
        match self.module.types.kind(ty) {
            TypeKind::Int(bits @ ..=64) if attributes.flags.intersects(EXTENSIONS) && bits % 32 != 0 => {
                let narrow = self.one(value)?;
                passed[start].temp =
                    self.builder.extend(narrow, bits, attributes.flags.contains(Flags::SIGN_EXTEND));
            }
            TypeKind::Int(65..128) if attributes.flags.contains(Flags::SIGN_EXTEND) => {
                let wide = self.int(value)?;
                [passed[start].temp, passed[start + 1].temp] = self.builder.halves(wide, true);
            }
            _ if plain_mode(ty).is_some() => passed[start].temp = self.one(value)?,
            _ => {
                let mut temps = self.parts_of(value)?;
                if ty.0 > Type::I128.0 {
                    temps = self.parts_to_pass(ty, &temps)?;
                }
                passed[start..].iter_mut().zip(temps).for_each(|(part, temp)| part.temp = temp);
            }
        }
        Ok(())
    }

    /// The value of type `ty` that `passed` starts with. An integer of an odd width may come with anything above it.
    #[inline]
    pub(super) fn received(&mut self, ty: Type, mut passed: &[Passed]) -> Result<Lowered> {
        if plain_mode(ty).is_some() {
            return Ok(Lowered::One(passed[0].temp));
        }
        let mut parts = Parts::new();
        for (leaf, _) in self.leaves(ty)? {
            let (first, before) = (passed[0].temp, parts.len());
            match self.module.types.kind(leaf) {
                TypeKind::Vector { .. } => {
                    parts.extend(self.received_vector(leaf, &mut passed)?);
                    continue;
                }
                TypeKind::Int(bits @ 65..) => {
                    parts.extend([first, self.builder.mask(passed[1].temp, bits - 64)])
                }
                TypeKind::Int(bits) => parts.push(self.builder.wrap(first, bits).low),
                _ => parts.push(first),
            }
            passed = &passed[parts.len() - before..];
        }
        self.keep(&parts)
    }

    /// `None` if the result goes through memory.
    #[inline]
    pub(super) fn result_places(&mut self, convention: Convention, ty: Type) -> Result<Option<PassedList>> {
        let mut results = PassedList::new();
        if ty == Type::VOID {
            return Ok(Some(results));
        }
        self.add_blank_places(ty, Attributes::default(), &mut results)?;
        Ok(self.builder.cpu.assign_results(convention, &mut results).then_some(results))
    }

    /// As in LLVM, a direct call also has the attributes of its callee's declaration.
    fn prepare(
        &mut self,
        ty: Type,
        call: u32,
        callee: Value,
        values: &[Value],
        hidden: Temp,
    ) -> Result<Prepared> {
        let (module, mut signature) = (self.module, self.module.calls[call as usize].signature);
        let mut declared = Signature::default();
        if let ValueKind::Global(index) = callee.kind()
            && let GlobalKind::Function(function) = module.globals[index].kind
            && (!function.signature.parameters.is_empty() || !function.signature.result.is_empty())
            && let types = module.types.members(module.globals[index].ty)
            && types.len() <= values.len()
            && types.iter().zip(values).all(|(&ty, &value)| ty == self.type_of(value))
        {
            declared = function.signature;
        }
        signature.result |= declared.result;
        let (mut arguments, mut hidden_result) = (PassedList::new(), Temp::NONE);
        let results = self.result_places(signature.convention, ty)?.unwrap_or_else(|| {
            let (size, align) = (module.types.size(ty), module.types.align(ty).bytes());
            hidden_result = if hidden == Temp::NONE { self.builder.local(size, align) } else { hidden };
            arguments.push(Passed::new(hidden_result, Mode::I64, Role::Plain));
            PassedList::new()
        });
        for (index, &value) in values.iter().enumerate() {
            let own = attributes_of(module, &signature, index);
            let attributes = if own.flags.is_empty() { attributes_of(module, &declared, index) } else { own };
            self.add_passed(value, attributes, &mut arguments)?;
        }
        if signature.is_variadic {
            arguments.iter_mut().for_each(|part| part.role = part.role.on_stack());
        }
        let (callee, area) = (self.one(callee)?, self.builder.cpu.assign_arguments(&mut arguments));
        Ok(Prepared { callee, arguments, area, results, hidden_result, signature })
    }

    fn make(&mut self, call: &mut Prepared, op: low::Op, pad: Option<u32>) {
        if op == low::Op::Call {
            self.builder.reserve_outgoing(&call.area);
            call.results.iter_mut().for_each(|result| result.temp = self.builder.temp_for(result));
        } else {
            call.results.clear();
        }
        let arguments = self
            .builder
            .pass(&call.arguments, if op == low::Op::Call { Area::Outgoing } else { Area::Incoming });
        let results = self.builder.list_registers(&call.results);
        let variadic_vectors = call.signature.is_variadic.then_some(call.area.vector_registers);
        self.builder.transfer(op, call.callee, Call { arguments, results, variadic_vectors, pad });
    }

    fn result_of(&mut self, ty: Type, call: &Prepared) -> Result<Lowered> {
        match call.hidden_result {
            _ if ty == Type::VOID => Ok(Lowered::Pending),
            Temp::NONE => self.received(ty, &call.results),
            address => self.load_parts(ty, address.into()).and_then(|parts| self.keep(&parts)),
        }
    }

    pub(super) fn call(&mut self, index: usize, call: u32, operands: &[Value]) -> Result<ControlFlow<()>> {
        let (ty, tail) = (self.body[index].ty, self.module.calls[call as usize].tail);
        if let Some(intrinsic) = intrinsic_table::of_callee(&self.intrinsics, operands[0]) {
            self.values[index] = self.intrinsic(intrinsic, ty, operands)?;
            return Ok(ControlFlow::Continue(()));
        }
        if let (Type::VOID, ValueKind::Constant(callee)) = (ty, operands[0].kind())
            && let ConstantKind::EmptyAssembly = self.module.constants[callee].kind
        {
            return Ok(ControlFlow::Continue(()));
        }
        let hidden = if tail == Tail::Must { self.entry.hidden_result } else { Temp::NONE };
        let mut call = self.prepare(ty, call, operands[0], &operands[1..], hidden)?;
        if tail == Tail::Must && self.function.signature.is_variadic {
            // The unnamed arguments on the stack are already in place.
            let unnamed = self.entry.unnamed.of(&self.builder.function.passed);
            call.area.vector_registers += unnamed.iter().filter(|part| part.mode == Mode::V128).count() as u8;
            call.arguments.extend_from_slice(unnamed);
        }
        if tail == Tail::Must || tail == Tail::May && self.may_jump(index, &call) {
            self.tail_call(&mut call)?;
            return Ok(ControlFlow::Break(()));
        }
        self.make(&mut call, low::Op::Call, None);
        self.values[index] = self.result_of(ty, &call)?;
        Ok(ControlFlow::Continue(()))
    }

    /// Whether a call that is marked `tail` can be a jump. Code that recurses deeply relies on LLVM doing so.
    fn may_jump(&self, index: usize, call: &Prepared) -> bool {
        let (next, own) = (&self.body[index + 1], &self.function.signature);
        let returns_it = next.op == Op::Return
            && match self.module[next.operands] {
                [value] => value == Value::local(index),
                _ => call.results.iter().all(|result| result.place != Place::FloatStack),
            };
        let has_sret = self.module[own.parameters].iter().any(|it| it.flags.contains(Flags::STRUCT_RETURN));
        returns_it
            && call.area.stack_bytes == 0
            && call.hidden_result == Temp::NONE
            && !has_sret
            && (call.results.len() <= 1 || call.signature.convention == own.convention)
            && call.signature.result.contains(own.result & EXTENSIONS)
            && !self.uses.calls_returns_twice
            && !self.builder.function.frame.preserves_all
            && !self.module.function_attributes[own.attributes as usize].flags.contains(Flags::NO_TAIL_CALLS)
    }

    fn tail_call(&mut self, call: &mut Prepared) -> Result<()> {
        if call.area.stack_bytes > self.entry.area.stack_bytes {
            return Err(Error::declined(
                "a musttail call with more arguments on the stack than its caller has",
            ));
        }
        if self.builder.function.frame.preserves_all {
            return Err(Error::declined(
                "a musttail call with a calling convention that preserves registers",
            ));
        }
        // What `byval` copies may lie where another argument is about to go.
        for argument in &mut call.arguments {
            if let Role::Copied { size, .. } = argument.role {
                let aside = self.builder.local(size.into(), 8);
                self.builder.copy_bytes(aside.into(), argument.temp.into(), size.into());
                argument.temp = aside;
            }
        }
        self.check_guard();
        self.make(call, low::Op::TailCall, None);
        self.builder.end_block(&[]);
        Ok(())
    }

    /// Each of the two edges gets a block, in which the result is made whole and the phis' values are ready.
    pub(super) fn invoke(&mut self, index: usize, call: u32, operands: &[Value]) -> Result<()> {
        let (ty, &[callee, ref values @ .., normal, unwind]) = (self.body[index].ty, operands) else {
            unreachable!("a verified invoke has its operands")
        };
        if let Some(intrinsic) = intrinsic_table::of_callee(&self.intrinsics, callee) {
            // None of those that are known can throw.
            self.values[index] = self.intrinsic(intrinsic, ty, &operands[..operands.len() - 2])?;
            return self.jump(normal);
        }
        let pad = self.blocks[unwind.index()].range().find(|&index| self.body[index].op != Op::Phi);
        let mut call = self.prepare(ty, call, callee, values, Temp::NONE)?;
        self.exception_slot();
        self.make(&mut call, low::Op::Call, pad.map(|pad| pad as u32));
        let (returned, landed) = (self.builder.new_block(1.0), self.builder.new_block(0.001));
        let has_phis = pad != Some(self.blocks[unwind.index()].start as usize);
        let landing = if has_phis { landed } else { unwind.index() as u32 };
        self.builder.end_block(&[returned, landing].map(|block| Edge { block, ..Edge::default() }));
        if has_phis {
            self.builder.start_block(landed);
            self.jump(unwind)?;
        }
        self.builder.start_block(returned);
        self.values[index] = self.result_of(ty, &call)?;
        self.jump(normal)
    }

    fn jump(&mut self, block: Value) -> Result<()> {
        self.prepare_edges_into(Some(block))?;
        self.builder.terminate(low::Op::Jump, &[self.edge(block)]);
        Ok(())
    }
}
