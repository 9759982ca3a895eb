//! Linking fuzzed inputs without running any of their code.

use std::hint::black_box;
use std::path::Path;
use std::sync::LazyLock;

use jitcore::{Engine, Options};
use jitcore_link::arch::aarch64::AArch64;
use jitcore_link::arch::x86_64::X86_64;
use jitcore_link::arch::{Arch, Host};

use crate::accepted;
use crate::paper::{Outcome, Outside, link_on_paper};

/// Links `inputs` at made-up addresses for the CPU of the first, and then into this process if nothing would run.
/// `path` is where a thin archive lies.
pub fn link(inputs: &[Vec<u8>], path: Option<&Path>) {
    const MACHINE_OFFSET: usize = 18;
    let machine = inputs[0].get(MACHINE_OFFSET).copied().unwrap_or_default();
    let is_for = |cpu: object::elf::Machine| cpu.0 == machine.into();
    let link = if is_for(AArch64::MACHINE) { link_on_paper::<AArch64> } else { link_on_paper::<X86_64> };
    // A dependency's definition may take the place of one that would run.
    let outside = Outside { has_dependencies: inputs[0].len().is_multiple_of(3) };
    let [near, far] = [true, false].map(|stay_near| accepted(link(inputs, path, stay_near, outside)));
    if is_for(Host::MACHINE) && !outside.has_dependencies && near.or(far) == Some(Outcome::Inert) {
        link_into_process(inputs);
    }
}

fn link_into_process(inputs: &[Vec<u8>]) {
    static ENGINE: LazyLock<Engine> = LazyLock::new(|| {
        static ANYTHING: u64 = 0;
        let options = Options::default().resolver(|_| Some(&raw const ANYTHING as u64));
        Engine::with_options(options).unwrap()
    });
    let builder = inputs.iter().fold(ENGINE.library("fuzzed"), |builder, bytes| builder.object(bytes));
    // SAFETY: the link on paper found nothing that would run.
    if let Some(library) = accepted(unsafe { builder.process().link() }) {
        black_box(library.symbols().count());
        library.dispose().unwrap();
    }
}
