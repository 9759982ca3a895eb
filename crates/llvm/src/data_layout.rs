//! Which data layouts mean the machine's. LLVM would swap in its own, and with any other it would lay out structures
//! otherwise than the front end believed.

use std::collections::BTreeMap;

/// What holds where a layout is silent.
const DEFAULTS: &str = "e-A0-G0-P0-p:64:64-i1:8-i8:8-i16:16-i32:32-i64:32";

/// Pointers in Microsoft's address spaces. Releases differ in whether they spell these out.
const MICROSOFT_POINTERS: [&str; 3] = ["p270:32:32", "p271:32:32", "p272:64:64"];

/// What decides the sizes and offsets of types. Preferred alignments, native widths, the stack's alignment,
/// mangling and non-integral pointers do not.
#[derive(PartialEq)]
struct Layout {
    /// Their alignments by width.
    integers: BTreeMap<u32, u32>,
    /// By letter and number, such as `f80`. It holds only what differs from the rule for types that are not listed.
    others: BTreeMap<(char, u32), Vec<u32>>,
}

impl Layout {
    fn parse(text: &str) -> Option<Self> {
        let (mut integers, mut others) = (BTreeMap::new(), BTreeMap::new());
        for entry in DEFAULTS.split('-').chain(text.split('-')) {
            let letter = entry.chars().next()?;
            if "mnsFS".contains(letter) || MICROSOFT_POINTERS.contains(&entry) {
                continue;
            }
            let numbers =
                entry.get(1..)?.split(':').map(|text| if text.is_empty() { Ok(0) } else { text.parse() });
            match (letter, &*numbers.collect::<Result<Vec<u32>, _>>().ok()?) {
                ('i', &[width, alignment, ..]) => drop(integers.insert(width, alignment)),
                ('p', &[space, size, alignment, ref rest @ ..]) => {
                    let index_size = rest.get(1).copied().unwrap_or(size);
                    others.insert(('p', space), vec![size, alignment, index_size]);
                }
                ('f' | 'v', &[width, alignment, ..])
                    if Some(alignment) == width.checked_next_power_of_two() => {}
                ('a', [_, 0 | 8, ..]) => {}
                ('a' | 'f' | 'v', &[width, alignment, ..]) => {
                    drop(others.insert((letter, width), vec![alignment]))
                }
                (_, numbers) => drop(others.insert((letter, 0), numbers.to_vec())),
            }
        }
        let usual_pointer = others.get(&('p', 0))?.clone();
        others.retain(|&(letter, space), pointer| letter != 'p' || space == 0 || *pointer != usual_pointer);
        Some(Self { integers, others })
    }

    /// An integer that is not listed is aligned as the next wider one, or else as the widest.
    fn alignment_of_integer(&self, width: u32) -> Option<&u32> {
        self.integers.range(width..).next().or(self.integers.last_key_value()).map(|(_, alignment)| alignment)
    }
}

/// Whether a module with the layout `theirs` means the same under `ours`. LLVM 18 raised the alignment of integers
/// wider than 64 bits, so `module_text` may be needed to see whether it has any.
pub fn suits<E>(
    theirs: &str,
    ours: &str,
    module_text: impl FnOnce() -> Result<String, E>,
) -> Result<bool, E> {
    if theirs.is_empty() || theirs == ours {
        return Ok(true);
    }
    let (Some(theirs), Some(ours)) = (Layout::parse(theirs), Layout::parse(ours)) else { return Ok(false) };
    let agree_on = |width| theirs.alignment_of_integer(width) == ours.alignment_of_integer(width);
    if theirs.others != ours.others || !(1..=64).all(agree_on) {
        return Ok(false);
    }
    if theirs.integers.keys().chain(ours.integers.keys()).all(|&width| agree_on(width) && agree_on(width + 1))
    {
        return Ok(true);
    }
    let text = module_text()?;
    let outside_strings = text.split('"').step_by(2);
    let words = outside_strings
        .flat_map(|code| code.split(|letter: char| !letter.is_alphanumeric() && !"%@!$._".contains(letter)));
    Ok(words.filter_map(|word| word.strip_prefix('i')?.parse().ok()).all(agree_on))
}

/// `ours`, with the address spaces that `theirs` marks as non-integral. Passes must not turn such pointers into
/// integers, which would hide them from a collector.
pub fn with_non_integral_spaces(ours: &str, theirs: &str) -> String {
    let marks = theirs.split('-').filter(|entry| entry.starts_with("ni:"));
    std::iter::once(ours).chain(marks).collect::<Vec<_>>().join("-")
}

#[test]
fn another_layout_suits_unless_the_module_would_change() {
    const OLD: &str = "e-m:e-i64:64-f80:128-n8:16:32:64-S128";
    const NEW: &str = "e-m:e-p270:32:32-p271:32:32-p272:64:64-i64:64-i128:128-f80:128-n8:16:32:64-S128";
    let suits =
        |theirs: &str, ours: &str, body: &str| suits(theirs, ours, || Ok::<_, ()>(body.into())).unwrap();
    for (theirs, ours) in [(OLD, NEW), (NEW, OLD)] {
        assert!(suits(theirs, ours, "%i128 = type { i8, i64 }  @text = constant [4 x i8] c\"i128\""));
        for wide in ["i65", "i128", "i256"] {
            assert!(!suits(theirs, ours, &format!("%pair = type {{ i8, {wide} }}")));
        }
        assert!(!suits(&theirs.replace("i64:64", "i64:32"), ours, ""));
    }
    assert!(suits(NEW, NEW, "i128") && suits("", NEW, "i128"));
    for same in
        ["ni:1:2", "p:64:64:64:64", "p1:64:64", "i32:32:64", "i24:32", "f64:64", "v96:128", "a0:0:64", "A0"]
    {
        assert!(suits(&format!("{NEW}-{same}"), NEW, "i128"), "{same}");
    }
    for other in ["E", "p:64:64:64:32", "p1:32:32", "p270:64:32", "i24:8", "f64:32", "v256:128", "a:64", "A5"]
    {
        assert!(!suits(&format!("{NEW}-{other}"), NEW, ""), "{other}");
    }
}
