//! The numbers of blocks and records.

macro_rules! codes {
    ($($module:ident { $($name:ident = $code:literal),* $(,)? })*) => {$(
        pub mod $module {
            $(pub const $name: u64 = $code;)*
        }
    )*};
}

pub mod block {
    pub const INFO: u64 = 0;
    pub const MODULE: u64 = 8;
    pub const ATTRIBUTE_LISTS: u64 = 9;
    pub const ATTRIBUTE_GROUPS: u64 = 10;
    pub const CONSTANTS: u64 = 11;
    pub const FUNCTION: u64 = 12;
    pub const IDENTIFICATION: u64 = 13;
    pub const METADATA: u64 = 15;
    pub const TYPES: u64 = 17;
    pub const BUNDLE_TAGS: u64 = 21;
    pub const STRING_TABLE: u64 = 23;
    pub const COUNT: usize = 24;
}

codes! {
    identification { PRODUCER = 1, EPOCH = 2 }
    module {
        VERSION = 1, TRIPLE = 2, DATA_LAYOUT = 3, ASSEMBLY = 4, SECTION_NAME = 5, VARIABLE = 7, FUNCTION = 8,
        COLLECTOR_NAME = 11, COMDAT = 12, SYMBOL_TABLE_OFFSET = 13, ALIAS = 14, SOURCE_FILENAME = 16, HASH = 17,
        INDIRECT_FUNCTION = 18,
    }
    attribute { LIST = 2, GROUP = 3 }
    ty {
        COUNT = 1, VOID = 2, FLOAT = 3, DOUBLE = 4, LABEL = 5, OPAQUE = 6, INTEGER = 7, TYPED_POINTER = 8, HALF = 10,
        ARRAY = 11, VECTOR = 12, X87 = 13, FP128 = 14, PPC_FP128 = 15, METADATA = 16, MMX = 17, LITERAL_STRUCT = 18,
        STRUCT_NAME = 19, NAMED_STRUCT = 20, FUNCTION = 21, TOKEN = 22, BFLOAT = 23, AMX = 24, POINTER = 25,
        TARGET = 26,
    }
    metadata { NAME = 4, INDEX_OFFSET = 38 }
    constant {
        SET_TYPE = 1, NULL = 2, UNDEF = 3, INTEGER = 4, WIDE_INTEGER = 5, FLOAT = 6, AGGREGATE = 7, STRING = 8,
        C_STRING = 9, BINARY = 10, CAST = 11, GEP_OLD = 12, SELECT = 13, EXTRACT_ELEMENT = 14, INSERT_ELEMENT = 15,
        SHUFFLE = 16, COMPARE = 17, RESIZING_SHUFFLE = 19, INBOUNDS_GEP = 20, BLOCK_ADDRESS = 21, DATA = 22,
        GEP_WITH_RANGE_INDEX = 24, NEGATE = 25, POISON = 26, LOCAL_EQUIVALENT = 27, ASSEMBLY_OLD = 28, NO_CFI = 29,
        ASSEMBLY = 30, GEP_WITH_RANGE = 31, GEP = 32, SIGNED_POINTER = 33, SIGNED_POINTER_2 = 34,
    }
    function {
        BLOCK_COUNT = 1, BINARY = 2, CAST = 3, EXTRACT_ELEMENT = 6, INSERT_ELEMENT = 7, SHUFFLE = 8, RETURN = 10,
        BRANCH = 11, SWITCH = 12, INVOKE = 13, UNREACHABLE = 15, PHI = 16, ALLOCA = 19, LOAD = 20, VA_ARG = 23,
        EXTRACT_VALUE = 26, INSERT_VALUE = 27, COMPARE = 28, SELECT = 29, INDIRECT_BRANCH = 31,
        DEBUG_LOCATION_AGAIN = 33, CALL = 34, DEBUG_LOCATION = 35, FENCE = 36, RESUME = 39, ATOMIC_LOAD = 41,
        GEP = 43, STORE = 44, ATOMIC_STORE = 45, COMPARE_EXCHANGE = 46, LANDING_PAD = 47, CLEANUP_RETURN = 48,
        CATCH_SWITCH = 52, OPERAND_BUNDLE = 55, NEGATE = 56, CALL_BRANCH = 57, FREEZE = 58, ATOMIC_UPDATE = 59,
        BLOCK_ADDRESS_USERS = 60, FIRST_DEBUG_RECORD = 61, LAST_DEBUG_RECORD = 66,
    }
}
