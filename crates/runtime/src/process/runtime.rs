//! Functions that compilers call without being asked to. They resolve whether or not the process is visible.

use std::ffi::CStr;

use jitcore_base::error::{Error, Result};
use jitcore_link::symbols::Name;
use jitcore_platform::c_library;
use jitcore_platform::loader;
use once_cell::race::OnceBox;

use super::shared_library::SharedLibrary;
use super::symbols::{self, Export};
use super::{bfloat, shared_inputs, static_helpers};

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
    /// A runtime that the system lacks has no symbols. Any other failure to load it is an error.
    fn find(&self, name: Name<'_>) -> Result<Option<Export>> {
        let open = || Ok::<_, Error>(Box::new(shared_inputs::open(&[self.0.into()])?.0.remove(0)));
        match self.1.get_or_try_init(open) {
            Ok(library) => Ok(library.find(name)),
            Err(error) if loader::check_dynamic().is_err() || loader::says_missing(&error.to_string()) => {
                Ok(None)
            }
            Err(error) => Err(error),
        }
    }
}

pub fn find(name: Name<'_>) -> Result<Option<Export>> {
    let Ok(text) = std::str::from_utf8(name.bytes) else { return Ok(None) };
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
            return Ok(LIBGCC.find(name)?.or_else(|| own().map(Export::permanent)));
        }
        _ => return Ok(None),
    };
    // The process's own choice of, say, C++ runtime or unwinder comes first.
    Ok(match symbols::find(name) {
        None => runtime.find(name)?.or_else(|| c_library::own_copy(text).map(Export::permanent)),
        found => found,
    })
}
