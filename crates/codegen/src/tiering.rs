//! Code that other code can replace while it runs.
//!
//! Each function starts with a jump through its *slot*. It *ticks* there, and at the head of each loop: while the
//! module's count is above 0, it calls the handler with the table's address in a scratch register. The handler must
//! preserve every other register. The count starts at 0, so the object also runs as it is.
//!
//! ```text
//! table:   handler | count (32 bits) | context | a pair for each global | a pair for each runtime function
//! pair:    the address that the module uses | for a defined function, its slot
//!          of a thread-local variable: what `__tls_get_addr` takes
//! ```

/// Places in the table, in words.
pub const HANDLER: usize = 0;
/// Ticks call the handler while this is above 0.
pub const COUNT: usize = 1;
/// The handler's own.
pub const CONTEXT: usize = 2;

/// In both words of a global that the module neither defines nor uses.
pub const UNKNOWN: u64 = u64::MAX;
/// A slot at first leads this far into its function, past the jump.
pub const JUMP_BYTES: u64 = 6;

/// The first word of the pair with this number.
pub const fn pair(number: usize) -> usize {
    3 + 2 * number
}

/// The word that holds the slot of the function with this number.
pub const fn slot(number: usize) -> usize {
    pair(number) + 1
}

/// An object of such code.
pub struct Replaceable {
    /// In ELF.
    pub object: Vec<u8>,
    /// The runtime functions that have pairs, in order.
    pub runtime: Vec<&'static str>,
}
