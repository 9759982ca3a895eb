//! Giving a symbol from outside another meaning, once all symbols are bound.

use super::Bound;
use super::linkage::Thunk;
use crate::arch::Arch;
use crate::link::symbols::Origin;
use crate::symbols::SymbolId;

impl<A: Arch> Bound<'_, A> {
    /// Makes the references to outside data lead to `address` instead.
    pub fn redirect_data(&mut self, id: SymbolId, address: u64) {
        let sums = self.linkage.sums.iter().filter(|((of, _), _)| *of == id);
        for (id, addend) in sums.map(|&((_, addend), sum)| (sum, addend)).chain([(id, 0)]) {
            let address = address.wrapping_add_signed(addend);
            self.symbols.bindings[id as usize].origin = Origin::Absolute { address };
            self.linkage.near.iter_mut().filter(|near| near.0 == id).for_each(|near| near.1 = address);
        }
    }

    /// Makes the calls to an outside function reach `function` instead, with `value` as argument number `argument`.
    pub fn redirect_calls(&mut self, id: SymbolId, function: u64, argument: u8, value: u64) {
        self.linkage.near.retain(|near| near.0 != id);
        self.bind_to_thunk(id, Thunk { function, argument, value: Some(value) });
    }
}
