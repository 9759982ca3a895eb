//! The built-in compiler: a checked module in, an ordinary ELF object out.
//!
//! Each function goes through these steps, all of them linear in its size:
//!
//! 1. `analysis` orders the blocks, finds the loops, and notes how each value is used.
//! 2. `lower` selects operations that any 64-bit CPU has, on values that fit a register. That form is in `low`.
//! 3. `allocate` finds each value's live range, and gives it one register or stack slot. Loops keep their constants
//!    in the registers that are left.
//! 4. The [`Cpu`] encodes it.
//!
//! `object` then adds the module's data, and the tables for unwinding.
#![forbid(unsafe_code)]

mod allocate;
mod analysis;
mod cpu;
mod low;
mod lower;
mod object;
mod scratch;
mod symbols;
pub mod tiering;
mod x86_64;

use jitcore_ir::{Error, GlobalKind, Meter, Module, Result};

use self::cpu::Cpu;
use self::lower::Lowering;
use self::object::ObjectWriter;
use self::scratch::Scratch;
use self::symbols::Symbol;
use self::tiering::Replaceable;
use self::x86_64::X86_64;
pub use self::x86_64::knows_cpu;

/// The CPU that code is for, where a function does not name its own.
#[derive(Clone, Copy, Debug, Default)]
pub struct Target<'a> {
    /// LLVM's name, such as `x86-64-v3`. Empty means the baseline.
    pub cpu: &'a str,
    /// Changes to its features, such as `+avx2,-fma`.
    pub features: &'a str,
}

/// Compiles a verified module for x86-64.
pub fn compile(module: &Module, target: Target<'_>) -> Result<Vec<u8>> {
    compile_while(module, target, &mut || true)
}

/// As [`compile`], but asks `may_go_on` after each function, and fails if it says no.
pub fn compile_while(
    module: &Module,
    target: Target<'_>,
    may_go_on: &mut dyn FnMut() -> bool,
) -> Result<Vec<u8>> {
    generate(module, target, None, may_go_on).map(|it| it.object)
}

/// As [`compile_while`], with what [`tiering`] describes. The module's last global declares the table.
pub fn compile_replaceable(
    module: &Module,
    target: Target<'_>,
    may_go_on: &mut dyn FnMut() -> bool,
) -> Result<Replaceable> {
    generate(module, target, Some(Symbol(module.globals.len() as u32 - 1)), may_go_on)
}

fn generate(
    module: &Module,
    target: Target<'_>,
    table: Option<Symbol>,
    may_go_on: &mut dyn FnMut() -> bool,
) -> Result<Replaceable> {
    let cpu: &dyn Cpu = &X86_64;
    let mut meter = Meter::default();
    meter.take(ObjectWriter::bytes_for_globals(module))?;
    let (mut lowering, mut object) = (Lowering::new(module, cpu, target), ObjectWriter::new(module, cpu));
    let mut scratch = Scratch::take();
    let Scratch { arrays, allocator, code } = &mut *scratch;
    lowering.swap_arrays(arrays);
    for (index, global) in module.globals.iter().enumerate().filter(|(_, global)| global.is_defined()) {
        let GlobalKind::Function(function) = &global.kind else { continue };
        let mut compile_function = || {
            lowering.function(global, function)?;
            lowering.builder.function.slot = table.map(|table| (table, tiering::slot(index)));
            let allocation = allocator.run(&mut lowering.builder.function, cpu);
            cpu.encode(&lowering.builder.function, &allocation, code)?;
            meter.take(size_of_val(&code.relocations[..]) + size_of_val(&code.call_sites[..]))?;
            object.add_function(index, code, &lowering)
        };
        compile_function().map_err(|error| error.at(global.offset).within(&module[global.name]))?;
        if !may_go_on() {
            return Err(Error::declined("a module that is no longer wanted"));
        }
    }
    lowering.swap_arrays(arrays);
    scratch.keep(module);
    let symbols = &lowering.builder.symbols;
    object.add_variables()?;
    let runtime = table.map_or(Ok(Vec::new()), |table| object.add_tier_table(table, symbols))?;
    Ok(Replaceable { object: object.write(symbols)?, runtime })
}
