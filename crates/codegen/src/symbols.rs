//! What code refers to by name.

use jitcore_ir::{Global, GlobalKind, Linkage, Module, ValueKind, Visibility};

/// A global's number, or a higher one for an [`Extra`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Symbol(pub u32);

/// A symbol that is not among the module's globals.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Extra {
    /// A function that compilers call on their own, such as `memcpy`.
    Runtime(&'static str),
    Block {
        function: u32,
        block: u32,
    },
}

pub struct Symbols<'a> {
    module: &'a Module,
    pub extras: Vec<Extra>,
    known: foldhash::HashMap<Extra, Symbol>,
}

impl<'a> Symbols<'a> {
    pub fn new(module: &'a Module) -> Self {
        Self { module, extras: Vec::new(), known: Default::default() }
    }

    /// A function of the runtime is the module's own, if that has one of the name.
    pub fn of(&mut self, extra: Extra) -> Symbol {
        let module = self.module;
        *self.known.entry(extra).or_insert_with(|| {
            let own = match extra {
                Extra::Runtime(name) => {
                    module.globals.iter().position(|it| module[it.name] == *name.as_bytes())
                }
                Extra::Block { .. } => None,
            };
            Symbol(own.unwrap_or_else(|| {
                self.extras.push(extra);
                module.globals.len() + self.extras.len() - 1
            }) as u32)
        })
    }

    /// Whether the symbol is sure to lie in this object. Code takes any other address from the GOT.
    #[inline]
    pub fn is_near(&self, symbol: Symbol) -> bool {
        let Some(global) = self.module.globals.get(symbol.0 as usize) else {
            return matches!(self.extras[symbol.0 as usize - self.module.globals.len()], Extra::Block { .. });
        };
        is_near(self.module, global)
    }
}

/// Whether the global is sure to lie where this object puts it.
#[inline]
pub fn is_near(module: &Module, global: &Global) -> bool {
    let is_final = global.is_final || global.visibility != Visibility::Default;
    (global.linkage.is_local() || global.linkage == Linkage::External && is_final)
        && global.is_defined()
        && !is_indirect(module, global)
}

/// Whether it is an ifunc, or another name for one.
#[inline]
pub fn is_indirect(module: &Module, global: &Global) -> bool {
    let kind = match global.kind {
        GlobalKind::Alias(target) => match target.kind() {
            ValueKind::Global(index) => &module.globals[index].kind,
            _ => return false,
        },
        ref kind => kind,
    };
    matches!(kind, GlobalKind::IndirectFunction(_))
}
