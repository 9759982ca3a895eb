//! Running a new library's resolvers and constructors.

use std::sync::atomic::Ordering::Release;

use jitcore_base::error::{Error, ErrorKind, Result};
use jitcore_base::text;
use jitcore_link::link::Startup;
use jitcore_platform::call::{self, Thrown};

use super::{Library, teardown};

impl Library {
    /// Runs the library's first code, and then lets other threads find it.
    #[inline]
    #[doc(hidden)]
    pub fn start(&self, startup: Option<Box<Startup>>) -> Result<()> {
        if let Some(startup) = startup {
            self.run_startup(*startup)?;
        }
        self.shared().worker.store(0, Release);
        Ok(())
    }

    #[inline(never)]
    fn run_startup(&self, Startup { resolvers, constructors, destructors }: Startup) -> Result<()> {
        for resolver in resolvers {
            // SAFETY: the object declared the function as a resolver.
            let chosen = unsafe { call::call(resolver.function, call::resolver_arguments()) };
            let chosen = chosen.map_err(|Thrown| self.thrown("an indirect function's resolver"))?;
            self.contents().memory.patch_word(resolver.slot as usize, chosen)?;
        }
        // Registered first, so that they run after whatever the constructors register, as in a program.
        let destructors = teardown::add_destructors(self, destructors)?;
        for constructor in constructors {
            // SAFETY: the object declared the function as a constructor.
            if unsafe { call::call(constructor, call::constructor_arguments()) }.is_err() {
                teardown::cancel(self, destructors);
                return Err(self.thrown("a constructor"));
            }
        }
        Ok(())
    }

    #[cold]
    pub(super) fn thrown(&self, what: &str) -> Error {
        ErrorKind::Thrown(format!("{what} of library '{}'", text::printable(self.name()))).into()
    }
}
