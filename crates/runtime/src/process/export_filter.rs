//! Telling that no loaded object exports a name. The dynamic loader takes far longer, since it words an error,
//! and a link asks it in vain about each C++ variable and type that might have an instance already.
//! Without the filter, a warm link of a small C++ object takes about 1.8 times the instructions.

use jitcore_link::symbols::Name;
use jitcore_platform::dynamic_section::gnu_hash;
use jitcore_platform::loader;

use super::symbols::{self, Export};

/// This many failed calls of `dlsym` take about as long as building the filter does.
const MISSES_BEFORE_BUILDING: u32 = 256;
const NAMES_PER_WORD: usize = 8;

/// A Bloom filter.
#[derive(Default)]
pub struct ExportFilter {
    /// Empty, or a power of two long.
    words: Vec<u64>,
    /// How many objects the process had ever loaded when it was built.
    loads: u64,
    is_confirmed: bool,
    misses: u32,
}

/// Two bits of one word.
fn place(hash: u32, words: usize) -> (usize, u64) {
    let mixed = u64::from(hash | 1).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    ((mixed >> 24) as usize & (words - 1), 1 << (mixed >> 58) | 1 << (mixed >> 52 & 63))
}

impl ExportFilter {
    /// Must follow anything that may have loaded an object.
    #[inline]
    pub fn doubt(&mut self) {
        self.is_confirmed = false;
    }

    /// As [`symbols::find`], which it spares where it can.
    pub fn find(&mut self, name: Name<'_>) -> Option<Export> {
        if self.rules_out(name) {
            return None;
        }
        let export = symbols::find(name);
        if export.is_none() {
            self.note_miss();
        }
        export
    }

    fn rules_out(&mut self, name: Name<'_>) -> bool {
        if self.words.is_empty() {
            return false;
        }
        if !std::mem::replace(&mut self.is_confirmed, true) && loader::load_count() != self.loads {
            *self = Self::default();
            return false;
        }
        let (word, bits) = place(gnu_hash(name.without_version().bytes), self.words.len());
        self.words[word] & bits != bits
    }

    fn note_miss(&mut self) {
        self.misses += u32::from(self.words.is_empty());
        if self.misses == MISSES_BEFORE_BUILDING {
            *self = Self::build().unwrap_or_default();
        }
    }

    #[cold]
    fn build() -> Option<Self> {
        // An object that is loaded meanwhile changes the count, so the filter is never trusted without it.
        let (loads, mut names) = (loader::load_count(), 0);
        loader::visit_dynamic_sections(|section| names += section.symbols().hashes().count());
        let (mut words, len) = (Vec::new(), (names / NAMES_PER_WORD).next_power_of_two());
        words.try_reserve_exact(len).ok()?;
        words.resize(len, 0);
        loader::visit_dynamic_sections(|section| {
            section.symbols().hashes().for_each(|hash| {
                let (word, bits) = place(hash, len);
                words[word] |= bits;
            });
        });
        Some(Self { words, loads, ..Self::default() })
    }
}

#[test]
fn it_rules_out_most_absent_names_and_no_export() {
    let mut filter = ExportFilter::build().unwrap();
    // Other tests may load objects.
    filter.is_confirmed = true;
    for name in ["malloc", "environ", "errno", "memcpy@GLIBC_2.17", "_Unwind_Resume", "_r_debug"] {
        assert!(!filter.rules_out(Name::new(name.as_bytes())), "{name}");
    }
    let ruled_out = (0..1000).filter(|n| filter.rules_out(Name::new(format!("absent_{n}").as_bytes())));
    assert!(ruled_out.count() > 850);
}
