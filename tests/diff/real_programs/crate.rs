//! Many instances of few generic functions, which only their hashes tell apart.

use std::collections::BTreeMap;
use std::fmt::Debug;

#[inline(never)]
fn tally<T: Ord + Clone + Debug>(items: &[T]) -> String {
    let mut counts = BTreeMap::new();
    items.iter().for_each(|item| *counts.entry(item.clone()).or_insert(0_usize) += 1);
    let mut pairs: Vec<_> = counts.into_iter().collect();
    pairs.sort_by_key(|pair| pair.1);
    format!("{pairs:?}")
}

pub fn words(text: &str) -> String {
    tally(&text.split(' ').map(str::to_owned).collect::<Vec<_>>())
}

pub fn bytes(text: &str) -> String {
    tally(text.as_bytes())
}
