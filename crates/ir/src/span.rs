//! A run of items in one of a module's arrays.

use std::marker::PhantomData;
use std::ops::Range;

#[derive(Debug, PartialEq, Eq, Hash)]
pub struct Span<T> {
    start: u32,
    end: u32,
    of: PhantomData<T>,
}

impl<T> Span<T> {
    pub const EMPTY: Self = Self::new(0..0);

    #[inline]
    pub const fn new(range: Range<usize>) -> Self {
        Self { start: range.start as u32, end: range.end as u32, of: PhantomData }
    }

    /// What has been added to `array` since its length was `start`.
    #[inline]
    pub fn since(start: usize, array: &[T]) -> Self {
        Self::new(start..array.len())
    }

    /// Adds `items` to `array`.
    #[inline]
    pub fn append(array: &mut Vec<T>, items: &[T]) -> Self
    where
        T: Copy,
    {
        array.extend_from_slice(items);
        Self::since(array.len() - items.len(), array)
    }

    #[inline]
    pub fn range(self) -> Range<usize> {
        self.start as usize..self.end as usize
    }

    #[inline]
    pub fn of(self, array: &[T]) -> &[T] {
        &array[self.range()]
    }

    #[inline]
    pub fn len(self) -> usize {
        (self.end - self.start) as usize
    }

    #[inline]
    pub fn is_empty(self) -> bool {
        self.start == self.end
    }
}

impl<T> Clone for Span<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Span<T> {}

impl<T> Default for Span<T> {
    fn default() -> Self {
        Self::EMPTY
    }
}
