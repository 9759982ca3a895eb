//! What the C and C++ runtimes share with a program by letting its definitions replace theirs.
//!
//! A linked library cannot replace anything in the process. If it had such a definition and also called a function
//! that relies on it, each would use its own: `optarg` would stay null, or `free` would get another allocator's memory.

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum SharedState {
    Malloc,
    OperatorNew,
    Getopt,
    Argp,
    Error,
    Obstack,
    Regex,
}

/// The strings and paths of libstdc++ and libc++, whose inline halves free what the other halves allocate.
#[inline]
fn is_of_cxx_string(function: &[u8]) -> bool {
    let has = |prefix: &[u8]| function.starts_with(prefix);
    has(b"_ZNSt7__cxx11")
        || has(b"_ZNKSt7__cxx11")
        || has(b"_ZTVNSt7__cxx11")
        || has(b"_ZNSt10filesystem")
        || has(b"_ZSt7getline")
        || has(b"_ZNSs")
        || has(b"_ZNSt3__112basic_string")
}

impl SharedState {
    pub const ALL: [Self; 7] =
        [Self::Malloc, Self::OperatorNew, Self::Getopt, Self::Argp, Self::Error, Self::Obstack, Self::Regex];

    /// What `function` relies on. This runs for every import, and compiles to a switch on the length.
    #[inline]
    pub fn behind(function: &[u8]) -> Option<Self> {
        Some(match function {
            [b'_', b'Z', ..] if is_of_cxx_string(function) => Self::OperatorNew,
            b"strdup"
            | b"strndup"
            | b"wcsdup"
            | b"getline"
            | b"getdelim"
            | b"__getdelim"
            | b"asprintf"
            | b"vasprintf"
            | b"__asprintf_chk"
            | b"__vasprintf_chk"
            | b"realpath"
            | b"canonicalize_file_name"
            | b"get_current_dir_name"
            | b"open_memstream"
            | b"scandir"
            | b"scandir64"
            | b"backtrace_symbols"
            | b"__cxa_demangle" => Self::Malloc,
            b"getopt" | b"getopt_long" | b"getopt_long_only" | b"__posix_getopt" => Self::Getopt,
            b"argp_parse" => Self::Argp,
            b"error" | b"error_at_line" => Self::Error,
            b"_obstack_begin" | b"_obstack_begin_1" => Self::Obstack,
            b"re_compile_pattern" => Self::Regex,
            _ => return None,
        })
    }

    /// A definition of any of these would divide it.
    pub fn names(self) -> &'static [&'static str] {
        match self {
            Self::Malloc => &["malloc", "free"],
            Self::OperatorNew => &["_Znwm", "_ZdlPv", "_ZdlPvm"],
            Self::Getopt => &["optarg", "optind", "opterr", "optopt"],
            Self::Argp => &[
                "argp_program_version",
                "argp_program_version_hook",
                "argp_program_bug_address",
                "argp_err_exit_status",
            ],
            Self::Error => &["error_print_progname", "error_message_count", "error_one_per_line"],
            Self::Obstack => &["obstack_alloc_failed_handler", "obstack_exit_failure"],
            Self::Regex => &["re_syntax_options"],
        }
    }

    pub fn remedy(self) -> &'static str {
        match self {
            Self::Malloc => "define the allocator in the host, or give it other names or hidden visibility",
            Self::OperatorNew => {
                "define the operators in the host, or link the C++ library's archive (libstdc++.a)"
            }
            _ => "declare the variable `extern`, and assign to it at run time",
        }
    }
}
