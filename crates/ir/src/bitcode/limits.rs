//! Keeping time and memory in proportion to the file.
//!
//! Text spells a constant or a function's type out at each use, but bitcode refers to one copy. Sixty constants that each
//! use the one before twice stand for more than any compiler could walk.

use super::{Reader, damaged};
use crate::{ConstantKind, Error, NESTING_LIMIT, Result, Span, Value, ValueKind};

/// How many items a file may stand for: this many for each byte, and `FREE_EXPANSION` more.
const EXPANSION_PER_BYTE: usize = 16;
const FREE_EXPANSION: usize = 1 << 22;
/// A use of a constant with no more parts than this costs about as much as an instruction.
const FEW_PARTS: u32 = 16;

#[derive(Default)]
pub struct Limits {
    expansion_left: usize,
    /// In step with the module's constants, as far as the last that has operands.
    trees: Vec<Tree>,
    /// The least and the greatest number of a constant with many parts.
    large_trees: Option<(u32, u32)>,
}

/// A constant, written out in full. All is zero until it is measured.
#[derive(Clone, Copy, Default)]
struct Tree {
    parts: u32,
    depth: u32,
}

impl Limits {
    pub fn new(bytes: usize) -> Self {
        // It stays below the number at which a count of parts saturates.
        Self { expansion_left: (FREE_EXPANSION + EXPANSION_PER_BYTE * bytes).min(1 << 31), ..Self::default() }
    }

    /// Counts items that the file shares, and the compiler goes through each time.
    #[inline]
    pub fn expand(&mut self, items: usize) -> Result<()> {
        let left = self.expansion_left.checked_sub(items);
        self.expansion_left = left.ok_or_else(|| {
            Error::declined("bitcode whose shared constants and types are too large when written out")
        })?;
        Ok(())
    }
}

impl Reader {
    /// Call this for each record.
    #[inline(always)]
    pub(super) fn pace(&mut self) -> Result<()> {
        if self.meter.step() { self.check_memory() } else { Ok(()) }
    }

    #[inline(never)]
    fn check_memory(&mut self) -> Result<()> {
        let footprint = self.module.footprint()
            + size_of_val(&self.values[..])
            + size_of_val(&self.block_addresses[..])
            + self.body.footprint();
        self.meter.check_reader(footprint)
    }

    /// Refuses cycles and deep nesting among the constants from number `first` on.
    pub(super) fn measure_constants(&mut self, first: usize) -> Result<()> {
        let count = self.module.constants.len();
        self.meter.take((count - self.limits.trees.len()) * size_of::<Tree>())?;
        self.limits.trees.resize(count, Tree::default());
        (first..count).try_for_each(|index| self.measure(index, 0).map(drop))
    }

    fn measure(&mut self, index: usize, level: u32) -> Result<Tree> {
        const BEING_MEASURED: Tree = Tree { parts: 0, depth: 1 };
        let operands = match self.module.constants[index].kind {
            ConstantKind::Aggregate(operands) | ConstantKind::Expression(_, operands) => operands,
            ConstantKind::Splat(_) => Span::EMPTY,
            _ => return Ok(Tree { parts: 1, depth: 0 }),
        };
        let known = self.limits.trees.get(index).copied().unwrap_or(Tree { parts: 1, depth: 1 });
        if level + known.depth.max(1) > NESTING_LIMIT {
            return Err(too_deep());
        }
        match known {
            Tree { depth: 0, .. } => self.limits.trees[index] = BEING_MEASURED,
            Tree { parts: 0, .. } => return Err(damaged("a constant holds itself")),
            _ => return Ok(known),
        }
        let mut tree = Tree { parts: 1, depth: 1 };
        for operand in operands.range() {
            let inner = match self.module.operands[operand].kind() {
                ValueKind::Constant(inner) => self.measure(inner, level + 1)?,
                _ => Tree { parts: 1, depth: 0 },
            };
            tree = Tree {
                parts: tree.parts.saturating_add(inner.parts),
                depth: tree.depth.max(inner.depth + 1),
            };
        }
        if tree.parts > FEW_PARTS {
            let (least, greatest) = self.limits.large_trees.unwrap_or((u32::MAX, 0));
            self.limits.large_trees = Some((least.min(index as u32), greatest.max(index as u32)));
        }
        self.limits.trees[index] = tree;
        Ok(tree)
    }

    /// Counts the parts of the large constants that a global or a function's body uses. `values` may repeat.
    fn expansion(&self, values: &[Value]) -> usize {
        let parts = |value: &Value| match value.kind() {
            ValueKind::Constant(index) => self.limits.trees.get(index).map_or(0, |tree| tree.parts),
            _ => 0,
        };
        values.iter().map(|value| parts(value).saturating_sub(FEW_PARTS) as usize).sum()
    }

    pub(super) fn check_global_expansion(&mut self, value: Value) -> Result<()> {
        self.limits.expand(self.expansion(&[value]))
    }

    /// The body's operands start at `first_operand`. Large constants are mostly initializers, which bodies do not use.
    pub(super) fn check_body_expansion(&mut self, first_operand: usize) -> Result<()> {
        let Some((least, greatest)) = self.limits.large_trees else { return Ok(()) };
        let operands = &self.module.operands[first_operand..];
        let may_be_large = |value: &Value| {
            (*value == Value::constant(value.index())) & (least..=greatest).contains(&(value.index() as u32))
        };
        let is_any = operands.iter().fold(false, |is_any, value| is_any | may_be_large(value));
        if is_any { self.limits.expand(self.expansion(operands)) } else { Ok(()) }
    }
}

#[cold]
fn too_deep() -> Error {
    Error::declined(format_args!("a type or constant that nests more than {NESTING_LIMIT} deep"))
}
