//! The functions that run when a library starts and ends.

use super::Emitted;
use super::relocate::Writer;
use crate::arch::Arch;
use crate::link::objects::Group;
use crate::link::parts::Part;
use crate::link::place::Resolver;

/// The functions to call, each list in calling order.
#[derive(Default)]
pub struct Startup {
    pub resolvers: Vec<Resolver>,
    pub constructors: Vec<u64>,
    pub destructors: Vec<u64>,
}

impl<A: Arch> Writer<'_, '_, A> {
    /// Writes what surrounds the pieces of `.init` and `.fini`, before the pieces are copied in.
    pub fn frame_pieced_functions(&self, code: &mut [u8]) {
        for &(start, size) in self.placed.bound.objects.pieced_functions.iter().flatten() {
            let function = &mut code[start as usize..][..size as usize];
            function.chunks_exact_mut(A::NOP.len()).for_each(|gap| gap.copy_from_slice(A::NOP));
            function[..A::PROLOGUE.len()].copy_from_slice(A::PROLOGUE);
            function[size as usize - A::EPILOGUE.len()..].copy_from_slice(A::EPILOGUE);
        }
    }
}

impl<A: Arch> Emitted<'_, '_, A> {
    /// Reads the constructors and destructors out of the emitted `code`. Most libraries have nothing to call.
    #[inline]
    pub fn startup(&self, code: &[u8]) -> Option<Box<Startup>> {
        (!self.placed.bound.objects.gathered.is_empty() || !self.placed.resolvers.is_empty())
            .then(|| self.read_startup(code))
    }

    #[inline(never)]
    fn read_startup(&self, code: &[u8]) -> Box<Startup> {
        let mut startup =
            Box::new(Startup { resolvers: self.placed.resolvers.to_vec(), ..Startup::default() });
        let mut pieced = self.placed.bound.objects.pieced_functions;
        for member in &self.placed.bound.objects.gathered {
            let list = match member.group {
                Group::PreinitArray | Group::Pieces(0) | Group::InitArray(_) => &mut startup.constructors,
                Group::Pieces(_) | Group::FiniArray(_) => &mut startup.destructors,
                Group::Named(_) => break,
            };
            if let Group::Pieces(which) = member.group {
                list.extend(pieced[which].take().map(|(start, _)| self.placed.addresses[Part::Code] + start));
                continue;
            }
            let unit = &self.placed.bound.objects.units[member.unit];
            let placement = &unit.placements[member.section];
            let array = &code[(self.placed.offsets[placement.part] + placement.offset) as usize..]
                [..placement.bytes.len()];
            let start = list.len();
            let functions = array.as_chunks().0.iter().map(|&word| u64::from_le_bytes(word));
            // Old start files mark the ends of `.ctors` with these.
            list.extend(functions.filter(|&function| function != 0 && function != u64::MAX));
            // The old lists were run in the opposite direction.
            if let [b'.', b'c' | b'd', ..] =
                unit.object.section_name_onward(&unit.object.sections[member.section])
            {
                list[start..].reverse();
            }
        }
        startup.destructors.reverse();
        startup
    }
}
