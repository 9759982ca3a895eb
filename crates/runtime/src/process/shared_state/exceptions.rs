//! The standard exception classes that work with a library's own `operator new`.

/// As they are mangled. An object of these is only the pointer to its vtable.
const WITHOUT_MESSAGE: &str = "9exception 9bad_alloc 20bad_array_new_length";
/// These add a pointer to a message, which the runtime both allocates and frees.
const WITH_MESSAGE: &str = "11logic_error 12domain_error 16invalid_argument 12length_error 12out_of_range \
    13runtime_error 11range_error 14overflow_error 15underflow_error";

/// A symbol that belongs to one of those classes.
pub enum ExceptionSymbol {
    Vtable {
        object_size: u64,
    },
    Constructor {
        object_size: u64,
    },
    /// `what`, or a destructor that frees no object.
    Other,
}

impl ExceptionSymbol {
    pub fn named(name: &[u8]) -> Option<Self> {
        let prefixes = [&b"_ZTVSt"[..], b"_ZNSt", b"_ZNKSt"];
        let class_onward = prefixes.iter().find_map(|prefix| name.strip_prefix(*prefix))?;
        let (member, object_size) =
            [(WITHOUT_MESSAGE, 8), (WITH_MESSAGE, 16)].iter().find_map(|&(all, size)| {
                all.split(' ').find_map(|class| class_onward.strip_prefix(class.as_bytes())).zip(Some(size))
            })?;
        match member {
            [] => Some(Self::Vtable { object_size }),
            [b'C', b'1' | b'2', ..] => Some(Self::Constructor { object_size }),
            b"D1Ev" | b"D2Ev" | b"4whatEv" => Some(Self::Other),
            _ => None,
        }
    }
}
