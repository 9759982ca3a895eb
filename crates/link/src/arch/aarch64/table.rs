//! The relocations of the AArch64 psABI, each as a value, what it is measured from, and a field.

use object::elf::{self, RelocationType};

use super::field::{Check, Field};
use crate::arch::Needs;

/// In the psABI's letters.
#[derive(Clone, Copy)]
pub enum Value {
    /// S + A
    Symbol,
    /// S + A, where a stub may stand for S + 0.
    Branch,
    /// S + A, where a stub may stand for S.
    Function,
    /// The address of a linkage entry for S + A, such as G(GDAT(S + A)).
    Entry(Needs),
    /// G(GDAT(S)) + A
    GotThenAddend,
    /// DTPREL(S + A)
    InModule,
    /// TPREL(S + A)
    FromThread,
}

#[derive(Clone, Copy)]
pub enum Base {
    Zero,
    /// P
    Place,
    /// Page(P)
    Page,
    /// GOT
    Got,
    /// Page(GOT)
    GotPage,
}

pub type Description = (Value, Base, Field);

/// Whether the relocation changes nothing.
pub const fn is_marker(kind: RelocationType) -> bool {
    const WITHDRAWN_NONE: RelocationType = RelocationType(256);
    matches!(
        kind,
        elf::R_AARCH64_NONE
            | WITHDRAWN_NONE
            | elf::R_AARCH64_TLSDESC_LDR
            | elf::R_AARCH64_TLSDESC_ADD
            | elf::R_AARCH64_TLSDESC_CALL
    )
}

pub const fn describe(kind: RelocationType) -> Option<Description> {
    use Base::*;
    use Check::*;
    use Value::*;
    const GOT: Value = Entry(Needs::GOT);
    const THREAD_GOT: Value = Entry(Needs::THREAD_GOT);
    const PAIR: Value = Entry(Needs::THREAD_PAIR);
    const MODULE: Value = Entry(Needs::THREAD_MODULE);
    const DESCRIPTOR: Value = Entry(Needs::THREAD_DESCRIPTOR);
    Some(match kind {
        elf::R_AARCH64_ABS64 => (Symbol, Zero, Field::data(8, Either)),
        elf::R_AARCH64_ABS32 => (Symbol, Zero, Field::data(4, Either)),
        elf::R_AARCH64_ABS16 => (Symbol, Zero, Field::data(2, Either)),
        elf::R_AARCH64_PREL64 => (Symbol, Place, Field::data(8, Signed)),
        elf::R_AARCH64_PREL32 => (Symbol, Place, Field::data(4, Signed)),
        elf::R_AARCH64_PREL16 => (Symbol, Place, Field::data(2, Signed)),
        elf::R_AARCH64_PLT32 => (Function, Place, Field::data(4, Signed)),
        elf::R_AARCH64_GOTPCREL32 => (GotThenAddend, Place, Field::data(4, Signed)),
        elf::R_AARCH64_GOTREL64 => (Symbol, Got, Field::data(8, Signed)),
        elf::R_AARCH64_GOTREL32 => (Symbol, Got, Field::data(4, Signed)),
        elf::R_AARCH64_MOVW_UABS_G0 => (Symbol, Zero, Field::group(0, Unsigned)),
        elf::R_AARCH64_MOVW_UABS_G0_NC => (Symbol, Zero, Field::group(0, Unchecked)),
        elf::R_AARCH64_MOVW_UABS_G1 => (Symbol, Zero, Field::group(1, Unsigned)),
        elf::R_AARCH64_MOVW_UABS_G1_NC => (Symbol, Zero, Field::group(1, Unchecked)),
        elf::R_AARCH64_MOVW_UABS_G2 => (Symbol, Zero, Field::group(2, Unsigned)),
        elf::R_AARCH64_MOVW_UABS_G2_NC => (Symbol, Zero, Field::group(2, Unchecked)),
        elf::R_AARCH64_MOVW_UABS_G3 => (Symbol, Zero, Field::group(3, Unsigned)),
        elf::R_AARCH64_MOVW_SABS_G0 => (Symbol, Zero, Field::group(0, Signed)),
        elf::R_AARCH64_MOVW_SABS_G1 => (Symbol, Zero, Field::group(1, Signed)),
        elf::R_AARCH64_MOVW_SABS_G2 => (Symbol, Zero, Field::group(2, Signed)),
        elf::R_AARCH64_MOVW_PREL_G0 => (Symbol, Place, Field::group(0, Signed)),
        elf::R_AARCH64_MOVW_PREL_G0_NC => (Symbol, Place, Field::group(0, Unchecked)),
        elf::R_AARCH64_MOVW_PREL_G1 => (Symbol, Place, Field::group(1, Signed)),
        elf::R_AARCH64_MOVW_PREL_G1_NC => (Symbol, Place, Field::group(1, Unchecked)),
        elf::R_AARCH64_MOVW_PREL_G2 => (Symbol, Place, Field::group(2, Signed)),
        elf::R_AARCH64_MOVW_PREL_G2_NC => (Symbol, Place, Field::group(2, Unchecked)),
        elf::R_AARCH64_MOVW_PREL_G3 => (Symbol, Place, Field::group(3, Signed)),
        elf::R_AARCH64_ADR_PREL_LO21 => (Symbol, Place, Field::address(0, Signed)),
        elf::R_AARCH64_ADR_PREL_PG_HI21 => (Symbol, Page, Field::address(12, Signed)),
        elf::R_AARCH64_ADR_PREL_PG_HI21_NC => (Symbol, Page, Field::address(12, Unchecked)),
        elf::R_AARCH64_ADD_ABS_LO12_NC => (Symbol, Zero, Field::add(0, Unchecked)),
        elf::R_AARCH64_LDST8_ABS_LO12_NC => (Symbol, Zero, Field::access(1, 12, Unchecked)),
        elf::R_AARCH64_LDST16_ABS_LO12_NC => (Symbol, Zero, Field::access(2, 12, Unchecked)),
        elf::R_AARCH64_LDST32_ABS_LO12_NC => (Symbol, Zero, Field::access(4, 12, Unchecked)),
        elf::R_AARCH64_LDST64_ABS_LO12_NC => (Symbol, Zero, Field::access(8, 12, Unchecked)),
        elf::R_AARCH64_LDST128_ABS_LO12_NC => (Symbol, Zero, Field::access(16, 12, Unchecked)),
        elf::R_AARCH64_LD_PREL_LO19 | elf::R_AARCH64_CONDBR19 => (Symbol, Place, Field::words(19)),
        elf::R_AARCH64_TSTBR14 => (Symbol, Place, Field::words(14)),
        elf::R_AARCH64_JUMP26 | elf::R_AARCH64_CALL26 => (Branch, Place, Field::CALL),
        elf::R_AARCH64_MOVW_GOTOFF_G0 => (GOT, Got, Field::group(0, Signed)),
        elf::R_AARCH64_MOVW_GOTOFF_G0_NC => (GOT, Got, Field::group(0, Unchecked)),
        elf::R_AARCH64_MOVW_GOTOFF_G1 => (GOT, Got, Field::group(1, Signed)),
        elf::R_AARCH64_MOVW_GOTOFF_G1_NC => (GOT, Got, Field::group(1, Unchecked)),
        elf::R_AARCH64_MOVW_GOTOFF_G2 => (GOT, Got, Field::group(2, Signed)),
        elf::R_AARCH64_MOVW_GOTOFF_G2_NC => (GOT, Got, Field::group(2, Unchecked)),
        elf::R_AARCH64_MOVW_GOTOFF_G3 => (GOT, Got, Field::group(3, Signed)),
        elf::R_AARCH64_GOT_LD_PREL19 => (GOT, Place, Field::words(19)),
        elf::R_AARCH64_LD64_GOTOFF_LO15 => (GOT, Got, Field::access(8, 15, Unsigned)),
        elf::R_AARCH64_LD64_GOTPAGE_LO15 => (GOT, GotPage, Field::access(8, 15, Unsigned)),
        elf::R_AARCH64_ADR_GOT_PAGE => (GOT, Page, Field::address(12, Signed)),
        elf::R_AARCH64_LD64_GOT_LO12_NC => (GOT, Zero, Field::access(8, 12, Unchecked)),
        elf::R_AARCH64_TLSGD_ADR_PREL21 => (PAIR, Place, Field::address(0, Signed)),
        elf::R_AARCH64_TLSGD_ADR_PAGE21 => (PAIR, Page, Field::address(12, Signed)),
        elf::R_AARCH64_TLSGD_ADD_LO12_NC => (PAIR, Zero, Field::add(0, Unchecked)),
        elf::R_AARCH64_TLSGD_MOVW_G1 => (PAIR, Got, Field::group(1, Signed)),
        elf::R_AARCH64_TLSGD_MOVW_G0_NC => (PAIR, Got, Field::group(0, Unchecked)),
        elf::R_AARCH64_TLSLD_ADR_PREL21 => (MODULE, Place, Field::address(0, Signed)),
        elf::R_AARCH64_TLSLD_ADR_PAGE21 => (MODULE, Page, Field::address(12, Signed)),
        elf::R_AARCH64_TLSLD_ADD_LO12_NC => (MODULE, Zero, Field::add(0, Unchecked)),
        elf::R_AARCH64_TLSLD_MOVW_G1 => (MODULE, Got, Field::group(1, Signed)),
        elf::R_AARCH64_TLSLD_MOVW_G0_NC => (MODULE, Got, Field::group(0, Unchecked)),
        elf::R_AARCH64_TLSLD_LD_PREL19 => (MODULE, Place, Field::words(19)),
        elf::R_AARCH64_TLSDESC_ADR_PREL21 => (DESCRIPTOR, Place, Field::address(0, Signed)),
        elf::R_AARCH64_TLSDESC_ADR_PAGE21 => (DESCRIPTOR, Page, Field::address(12, Signed)),
        elf::R_AARCH64_TLSDESC_ADD_LO12 => (DESCRIPTOR, Zero, Field::add(0, Unchecked)),
        elf::R_AARCH64_TLSDESC_OFF_G1 => (DESCRIPTOR, Got, Field::group(1, Signed)),
        elf::R_AARCH64_TLSDESC_OFF_G0_NC => (DESCRIPTOR, Got, Field::group(0, Unchecked)),
        elf::R_AARCH64_TLSDESC_LD_PREL19 => (DESCRIPTOR, Place, Field::words(19)),
        elf::R_AARCH64_TLSDESC_LD64_LO12 => (DESCRIPTOR, Zero, Field::access(8, 12, Unchecked)),
        elf::R_AARCH64_TLSIE_MOVW_GOTTPREL_G1 => (THREAD_GOT, Got, Field::group(1, Signed)),
        elf::R_AARCH64_TLSIE_MOVW_GOTTPREL_G0_NC => (THREAD_GOT, Got, Field::group(0, Unchecked)),
        elf::R_AARCH64_TLSIE_ADR_GOTTPREL_PAGE21 => (THREAD_GOT, Page, Field::address(12, Signed)),
        elf::R_AARCH64_TLSIE_LD64_GOTTPREL_LO12_NC => (THREAD_GOT, Zero, Field::access(8, 12, Unchecked)),
        elf::R_AARCH64_TLSIE_LD_GOTTPREL_PREL19 => (THREAD_GOT, Place, Field::words(19)),
        elf::R_AARCH64_TLSLD_MOVW_DTPREL_G0 => (InModule, Zero, Field::group(0, Signed)),
        elf::R_AARCH64_TLSLD_MOVW_DTPREL_G0_NC => (InModule, Zero, Field::group(0, Unchecked)),
        elf::R_AARCH64_TLSLD_MOVW_DTPREL_G1 => (InModule, Zero, Field::group(1, Signed)),
        elf::R_AARCH64_TLSLD_MOVW_DTPREL_G1_NC => (InModule, Zero, Field::group(1, Unchecked)),
        elf::R_AARCH64_TLSLD_MOVW_DTPREL_G2 => (InModule, Zero, Field::group(2, Signed)),
        elf::R_AARCH64_TLSLD_ADD_DTPREL_HI12 => (InModule, Zero, Field::add(12, Unsigned)),
        elf::R_AARCH64_TLSLD_ADD_DTPREL_LO12 => (InModule, Zero, Field::add(0, Unsigned)),
        elf::R_AARCH64_TLSLD_ADD_DTPREL_LO12_NC => (InModule, Zero, Field::add(0, Unchecked)),
        elf::R_AARCH64_TLSLD_LDST8_DTPREL_LO12 => (InModule, Zero, Field::access(1, 12, Unsigned)),
        elf::R_AARCH64_TLSLD_LDST8_DTPREL_LO12_NC => (InModule, Zero, Field::access(1, 12, Unchecked)),
        elf::R_AARCH64_TLSLD_LDST16_DTPREL_LO12 => (InModule, Zero, Field::access(2, 12, Unsigned)),
        elf::R_AARCH64_TLSLD_LDST16_DTPREL_LO12_NC => (InModule, Zero, Field::access(2, 12, Unchecked)),
        elf::R_AARCH64_TLSLD_LDST32_DTPREL_LO12 => (InModule, Zero, Field::access(4, 12, Unsigned)),
        elf::R_AARCH64_TLSLD_LDST32_DTPREL_LO12_NC => (InModule, Zero, Field::access(4, 12, Unchecked)),
        elf::R_AARCH64_TLSLD_LDST64_DTPREL_LO12 => (InModule, Zero, Field::access(8, 12, Unsigned)),
        elf::R_AARCH64_TLSLD_LDST64_DTPREL_LO12_NC => (InModule, Zero, Field::access(8, 12, Unchecked)),
        elf::R_AARCH64_TLSLD_LDST128_DTPREL_LO12 => (InModule, Zero, Field::access(16, 12, Unsigned)),
        elf::R_AARCH64_TLSLD_LDST128_DTPREL_LO12_NC => (InModule, Zero, Field::access(16, 12, Unchecked)),
        elf::R_AARCH64_TLSLE_MOVW_TPREL_G0 => (FromThread, Zero, Field::group(0, Signed)),
        elf::R_AARCH64_TLSLE_MOVW_TPREL_G0_NC => (FromThread, Zero, Field::group(0, Unchecked)),
        elf::R_AARCH64_TLSLE_MOVW_TPREL_G1 => (FromThread, Zero, Field::group(1, Signed)),
        elf::R_AARCH64_TLSLE_MOVW_TPREL_G1_NC => (FromThread, Zero, Field::group(1, Unchecked)),
        elf::R_AARCH64_TLSLE_MOVW_TPREL_G2 => (FromThread, Zero, Field::group(2, Signed)),
        elf::R_AARCH64_TLSLE_ADD_TPREL_HI12 => (FromThread, Zero, Field::add(12, Unsigned)),
        elf::R_AARCH64_TLSLE_ADD_TPREL_LO12 => (FromThread, Zero, Field::add(0, Unsigned)),
        elf::R_AARCH64_TLSLE_ADD_TPREL_LO12_NC => (FromThread, Zero, Field::add(0, Unchecked)),
        elf::R_AARCH64_TLSLE_LDST8_TPREL_LO12 => (FromThread, Zero, Field::access(1, 12, Unsigned)),
        elf::R_AARCH64_TLSLE_LDST8_TPREL_LO12_NC => (FromThread, Zero, Field::access(1, 12, Unchecked)),
        elf::R_AARCH64_TLSLE_LDST16_TPREL_LO12 => (FromThread, Zero, Field::access(2, 12, Unsigned)),
        elf::R_AARCH64_TLSLE_LDST16_TPREL_LO12_NC => (FromThread, Zero, Field::access(2, 12, Unchecked)),
        elf::R_AARCH64_TLSLE_LDST32_TPREL_LO12 => (FromThread, Zero, Field::access(4, 12, Unsigned)),
        elf::R_AARCH64_TLSLE_LDST32_TPREL_LO12_NC => (FromThread, Zero, Field::access(4, 12, Unchecked)),
        elf::R_AARCH64_TLSLE_LDST64_TPREL_LO12 => (FromThread, Zero, Field::access(8, 12, Unsigned)),
        elf::R_AARCH64_TLSLE_LDST64_TPREL_LO12_NC => (FromThread, Zero, Field::access(8, 12, Unchecked)),
        elf::R_AARCH64_TLSLE_LDST128_TPREL_LO12 => (FromThread, Zero, Field::access(16, 12, Unsigned)),
        elf::R_AARCH64_TLSLE_LDST128_TPREL_LO12_NC => (FromThread, Zero, Field::access(16, 12, Unchecked)),
        _ => return None,
    })
}
