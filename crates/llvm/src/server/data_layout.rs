//! Which data layouts mean the machine's. LLVM would swap in its own, and with any other it would lay out structures
//! otherwise than the front end believed.

use memchr::memmem;

/// Releases differ in whether they spell these out: pointers in Microsoft's address spaces, and the alignment of
/// functions.
const HARMLESS: [&[u8]; 4] = [b"p270:32:32", b"p271:32:32", b"p272:64:64", b"Fn32"];
/// LLVM 18 raised this on x86-64.
const WIDE_INTEGERS: &[u8] = b"i128:128";

/// Whether the module in `source`, which has the layout `theirs`, means the same under `ours`.
pub fn suits(theirs: &[u8], ours: &[u8], source: &[u8]) -> bool {
    if theirs.is_empty() || theirs == ours {
        return true;
    }
    let mentions = |text| memmem::find_iter(text, b"i128").count();
    let uses_wide_integers = mentions(source) != mentions(theirs);
    let counts = |entry: &&[u8]| !HARMLESS.contains(entry) && (uses_wide_integers || *entry != WIDE_INTEGERS);
    let [theirs, ours] = [theirs, ours].map(|layout| layout.split(|&byte| byte == b'-').filter(counts));
    theirs.eq(ours)
}

#[test]
fn another_releases_layout_suits_unless_the_module_would_change() {
    const OLD: &str = "e-m:e-i64:64-f80:128-n8:16:32:64-S128";
    const NEW: &str = "e-m:e-p270:32:32-p271:32:32-p272:64:64-i64:64-i128:128-f80:128-n8:16:32:64-S128";
    let suits = |theirs: &str, ours: &str, body| {
        suits(theirs.as_bytes(), ours.as_bytes(), format!("target datalayout = {theirs:?} {body}").as_bytes())
    };
    for (theirs, ours) in [(OLD, NEW), (NEW, OLD)] {
        assert!(suits(theirs, ours, "%pair = type { i8, i64 }"));
        assert!(!suits(theirs, ours, "%pair = type { i8, i128 }"));
        assert!(!suits(&theirs.replace("i64:64", "i64:32"), ours, ""));
    }
    assert!(suits(NEW, NEW, "i128") && suits("", NEW, "i128"));
}
