//! One sort for every type. Each use of the standard library's would add 4 to 7 KB to `libjitcore.so`.

use std::cmp::Ordering;

/// Sorting a slice.
pub trait Arrange<T> {
    /// A stable sort, which is quickest on what is already in order.
    fn arrange_by<K: Ord>(&mut self, key: impl Fn(&T) -> K);
}

impl<T: Copy> Arrange<T> for [T] {
    fn arrange_by<K: Ord>(&mut self, key: impl Fn(&T) -> K) {
        if !self.is_sorted_by_key(&key) {
            let items = self.to_vec();
            let order = order(items.len(), &|a, b| key(&items[a]).cmp(&key(&items[b])));
            self.iter_mut().zip(order).for_each(|(slot, index)| *slot = items[index]);
        }
    }
}

/// As [`Arrange::arrange_by`], for items that cannot be copied.
pub fn arranged<T, K: Ord + ?Sized>(items: Vec<T>, key: impl Fn(&T) -> &K) -> impl Iterator<Item = T> {
    let order = order(items.len(), &|a, b| key(&items[a]).cmp(key(&items[b])));
    let mut items: Vec<_> = items.into_iter().map(Some).collect();
    order.into_iter().filter_map(move |index| items[index].take())
}

#[inline(never)]
fn order(len: usize, compare: &dyn Fn(usize, usize) -> Ordering) -> Vec<usize> {
    let mut order: Vec<usize> = (0..len).collect();
    order.sort_by(|&a, &b| compare(a, b));
    order
}
