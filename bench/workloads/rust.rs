//! A Rust static library, which brings the standard library with it.

#[unsafe(no_mangle)]
pub extern "C" fn entry() -> i64 {
    let words: std::collections::HashSet<String> = (0..100).map(|n| format!("{:.1}", f64::from(n % 42))).collect();
    words.len() as i64
}
