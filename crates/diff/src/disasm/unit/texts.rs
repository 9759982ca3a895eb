//! The strings of a linked file, where they lie among other constants and nothing says where each begins.

use foldhash::HashMap;

use super::{Atom, Content, Unit};

/// No more of a string than this is looked for past the end of its piece.
const LONGEST_SHARED_END: usize = 4096;

pub fn is_text(byte: &u8) -> bool {
    matches!(byte, b' '..=b'~' | b'\n' | b'\t')
}

impl Unit<'_> {
    /// The bytes of a piece. If it is a string whose end a linker has made another string too, that end is included.
    pub fn with_shared_end(&self, piece: &Atom) -> &[u8] {
        let (own, section) = (self.bytes(piece), self.section_of(piece));
        if !piece.is_addressed || own.is_empty() || !own.iter().rev().all(is_text) {
            return own;
        }
        let rest = &section.bytes[piece.start as usize..];
        let len = own.len()
            + rest[own.len()..].iter().take(LONGEST_SHARED_END).take_while(|it| is_text(it)).count();
        if rest.get(len) == Some(&0) { &rest[..=len] } else { own }
    }

    /// How often a run of text occurs, as a whole, among the constants that have no symbol.
    pub fn count_of_text(&self, text: &[u8]) -> u32 {
        let counts = self.texts.get_or_init(|| {
            let mut counts = HashMap::default();
            let is_constant = |atom: &&Atom| atom.is_piece && self.section_of(atom).content == Content::Pool;
            for piece in self.atoms.iter().filter(is_constant) {
                for run in
                    self.shape(piece.lines.clone()).split(|byte| !is_text(byte)).filter(|run| !run.is_empty())
                {
                    *counts.entry(run.into()).or_default() += 1;
                }
            }
            counts
        });
        counts.get(text).copied().unwrap_or(0)
    }
}
