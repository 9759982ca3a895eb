//! Functions that compilers call without being asked to. They resolve whether or not the process is visible.

use std::ffi::CStr;

use jitcore_link::symbols::Name;
use once_cell::race::OnceBox;

use super::shared_library::SharedLibrary;
use super::symbols::{self, Export};
use super::{bfloat, static_helpers};

const C_FUNCTIONS: &[&str] = &[
    "memcpy",
    "memmove",
    "memset",
    "memcmp",
    "bcmp",
    "memchr",
    "mempcpy",
    "strlen",
    "wcslen",
    "abort",
    "__stack_chk_fail",
    "__stack_chk_guard",
    "__libc_single_threaded",
    "__cxa_finalize",
    "__getauxval",
];

/// What floating-point operations are lowered to; each also with an `f`, `l` or `f128` suffix.
const MATH_FUNCTIONS: &[&str] = &[
    "acos",
    "asin",
    "atan",
    "atan2",
    "cbrt",
    "ceil",
    "copysign",
    "cos",
    "cosh",
    "exp",
    "exp10",
    "exp2",
    "fabs",
    "fegetenv",
    "fegetmode",
    "fesetenv",
    "fesetmode",
    "floor",
    "fma",
    "fmax",
    "fmaximum",
    "fmaximum_num",
    "fmin",
    "fminimum",
    "fminimum_num",
    "fmod",
    "frexp",
    "ldexp",
    "llrint",
    "llround",
    "log",
    "log10",
    "log2",
    "lrint",
    "lround",
    "modf",
    "nearbyint",
    "pow",
    "rint",
    "round",
    "roundeven",
    "sin",
    "sincos",
    "sinh",
    "sqrt",
    "tan",
    "tanh",
    "trunc",
];

struct Runtime(&'static CStr, OnceBox<SharedLibrary>);

static LIBC: Runtime = Runtime(c"libc.so.6", OnceBox::new());
static LIBM: Runtime = Runtime(c"libm.so.6", OnceBox::new());
static LIBGCC: Runtime = Runtime(c"libgcc_s.so.1", OnceBox::new());
static LIBATOMIC: Runtime = Runtime(c"libatomic.so.1", OnceBox::new());
static LIBSTDCXX: Runtime = Runtime(c"libstdc++.so.6", OnceBox::new());

impl Runtime {
    fn find(&self, name: Name<'_>) -> Option<Export> {
        self.1.get_or_try_init(|| SharedLibrary::open(self.0).map(Box::new)).ok()?.find(name)
    }
}

pub fn find(name: Name<'_>) -> Option<Export> {
    let text = std::str::from_utf8(name.bytes).ok()?;
    let is_math = |suffix| text.strip_suffix(suffix).is_some_and(|stem| MATH_FUNCTIONS.contains(&stem));
    let runtime = match text {
        "__stack_chk_fail_local" => return find(Name::new(b"__stack_chk_fail")),
        _ if C_FUNCTIONS.contains(&text) => &LIBC,
        _ if ["", "f", "l", "f128"].into_iter().any(is_math) => &LIBM,
        _ if text.starts_with("__cxa_") || text == "__gxx_personality_v0" => &LIBSTDCXX,
        _ if text.starts_with("__atomic_") => &LIBATOMIC,
        _ if text.starts_with("_Unwind_") || text == "__gcc_personality_v0" => &LIBGCC,
        _ if text.starts_with("__") => {
            let own = || static_helpers::find(text).or_else(|| bfloat::find(text));
            return LIBGCC.find(name).or_else(|| own().map(Export::permanent));
        }
        _ => return None,
    };
    // The process's own choice of, say, C++ runtime or unwinder comes first.
    symbols::find(name).or_else(|| runtime.find(name)).or_else(|| own_copy(text))
}

/// A statically linked program exports nothing, but has these for jitcore's sake.
fn own_copy(name: &str) -> Option<Export> {
    let function = match name {
        "memcpy" => libc::memcpy as *const (),
        "memmove" => libc::memmove as *const (),
        "memset" => libc::memset as *const (),
        "memcmp" | "bcmp" => libc::memcmp as *const (),
        "strlen" => libc::strlen as *const (),
        "abort" => libc::abort as *const (),
        _ => return None,
    };
    Some(Export::permanent(function as u64))
}
