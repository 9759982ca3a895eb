//! What becomes of each global in the second tier.

use std::collections::{BTreeSet, HashMap};

use jitcore_base::sort::Arrange;
use jitcore_codegen::tiering::{JUMP_BYTES, UNKNOWN, pair};
use jitcore_ir::{GlobalKind, Linkage, Module};

use super::SecondTier;
use super::labels::Labels;
use super::text::{self, Name};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Fate {
    /// An intrinsic, or a variable that only tells LLVM something.
    Directive,
    /// The first tier's stays in use.
    Imported,
    /// A function whose slot will lead to its new body.
    Moved,
    /// The second tier has a private copy: of a table of blocks, or of an inline function for passes to inline.
    Copied,
}

pub struct Plan<'a> {
    number: usize,
    pub module: Module,
    /// As LLVM prints it.
    pub text: Vec<u8>,
    table: &'a [u64],
    pub fates: Vec<Fate>,
    by_name: HashMap<Vec<u8>, usize>,
    /// In the order in which LLVM numbers them.
    unnamed: Vec<usize>,
}

/// The names of the moved functions that other modules of the library call directly.
pub type Exported<'a> = BTreeSet<&'a [u8]>;

impl<'a> Plan<'a> {
    /// `number` tells the modules of one library apart.
    pub fn new(number: usize, module: Module, text: Vec<u8>, table: &'a [u64], has_passes: bool) -> Self {
        let (mut unnamed, named): (Vec<_>, Vec<_>) =
            (0..module.globals.len()).partition(|&index| module.globals[index].name.is_empty());
        unnamed.arrange_by(|&index| {
            let rank = match module.globals[index].kind {
                GlobalKind::Variable { .. } => 0,
                GlobalKind::Alias(_) => 1,
                GlobalKind::IndirectFunction(_) => 2,
                GlobalKind::Function(_) => 3,
            };
            (rank, module.globals[index].offset)
        });
        let by_name =
            named.into_iter().map(|index| (module[module.globals[index].name].to_vec(), index)).collect();
        let mut plan = Self { number, module, text, table, fates: Vec::new(), by_name, unnamed };
        plan.fates = plan.choose_fates(has_passes);
        plan
    }

    fn choose_fates(&self, has_passes: bool) -> Vec<Fate> {
        let labels = Labels::of(&self.module);
        let headers = self.text.split(|&byte| byte == b'\n').filter(|line| {
            has_passes && (line.starts_with(b"define linkonce_odr ") || line.starts_with(b"define weak_odr "))
        });
        let inlinable: BTreeSet<_> =
            headers.filter_map(|line| self.index_of(&text::mention(line)?.name())).collect();
        let of_function = |index: usize| {
            let global = &self.module.globals[index];
            let is_weak = matches!(global.linkage, Linkage::LinkOnce | Linkage::Weak);
            match () {
                () if !global.is_defined() || labels.is_pinned[index] => Fate::Imported,
                () if self.is_own(index) || !is_weak => Fate::Moved,
                () if inlinable.contains(&index) => Fate::Copied,
                () => Fate::Imported,
            }
        };
        let fate = |index: usize| match (self.module.globals[index].kind, labels.table_of[index]) {
            _ if self.name(index).starts_with(b"llvm.") => Fate::Directive,
            (GlobalKind::Function(_), _) => of_function(index),
            (_, Some(function)) if of_function(function) != Fate::Imported => Fate::Copied,
            _ => Fate::Imported,
        };
        (0..self.module.globals.len()).map(fate).collect()
    }

    pub fn index_of(&self, name: &Name<'_>) -> Option<usize> {
        match name {
            Name::Text(name) => self.by_name.get(&**name).copied(),
            Name::Number(number) => self.unnamed.get(*number).copied(),
        }
    }

    pub fn name(&self, index: usize) -> &[u8] {
        &self.module[self.module.globals[index].name]
    }

    /// What the first tier uses for the global's address.
    pub fn address(&self, index: usize) -> Option<u64> {
        let words = &self.table[pair(index)..][..2];
        (words != [UNKNOWN; 2]).then_some(words[0])
    }

    /// Whether references to a function lead to this module's code. Another definition may have prevailed, or they may
    /// go through a stub.
    pub fn is_own(&self, index: usize) -> bool {
        self.address(index)
            .is_some_and(|address| address.wrapping_add(JUMP_BYTES) == self.table[pair(index) + 1])
    }

    /// Whether a function can be linked to by its own name, which is how LLVM knows those of the C library.
    pub fn keeps_name(&self, index: usize) -> bool {
        let (global, name) = (&self.module.globals[index], self.name(index));
        matches!(global.kind, GlobalKind::Function(_))
            && !global.linkage.is_local()
            && self.address(index).is_some()
            && name.first().is_some_and(|&first| first != 1)
            && !name.contains(&b'@')
    }

    pub fn is_exported(&self, index: usize) -> bool {
        self.fates[index] == Fate::Moved && self.is_own(index) && self.keeps_name(index)
    }

    pub fn moved(&self) -> impl Iterator<Item = usize> {
        (0..self.fates.len()).filter(|&index| self.fates[index] == Fate::Moved)
    }

    pub fn exports(&self) -> impl Iterator<Item = &[u8]> {
        self.moved().filter(|&index| self.is_exported(index)).map(|index| self.name(index))
    }

    /// The name under which the first tier's global is imported.
    pub fn import_name(&self, index: usize) -> String {
        format!("jitcore.first.{}.{index}", self.number)
    }

    pub fn bodies_name(&self) -> String {
        format!("jitcore.bodies.{}", self.number)
    }

    pub fn add_imports(&self, runtime: &[&str], exported: &Exported<'_>, second: &mut SecondTier) {
        let count = self.module.globals.len();
        let mut by_name = Vec::from_iter((count..).zip(runtime.iter().map(|name| name.as_bytes())));
        for index in 0..count {
            let Some(address) = self.address(index) else { continue };
            if self.module.globals[index].is_thread_local {
                second
                    .thread_imports
                    .insert(self.import_name(index).into(), [address, self.table[pair(index) + 1]]);
                continue;
            }
            second.imports.insert(self.import_name(index).into(), address);
            by_name.extend(self.keeps_name(index).then(|| (index, self.name(index))));
        }
        let outside = by_name.into_iter().filter(|(_, name)| !exported.contains(name));
        second.imports.extend(outside.map(|(number, name)| (name.to_vec(), self.table[pair(number)])));
    }
}
