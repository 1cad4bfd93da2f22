//! What a `for` loop with an await in it can go through. Rust's own iterators are not data.

use bevy_reflect::Reflect;
use core::{
    iter::Rev,
    ops::{Range, RangeFrom, RangeInclusive},
};
use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet, VecDeque};

#[diagnostic::on_unimplemented(
    message = "a `for` loop over `{Self}` cannot be saved",
    label = "this loop has an await in it",
    note = "loop over a range of integers, its `rev()`, or an owned collection",
    note = "for anything else, add `.collect::<Vec<_>>()`, and `.cloned()` before that if it gives references"
)]
pub trait SavedItems {
    type Iter: Iterator;

    fn into_saved_iter(self) -> Self::Iter;
}

/// Begins a loop. With the result as a parameter, the compiler complains once of a wrong type, and not at each use.
#[inline]
pub fn saved_items<T: SavedItems<Iter = I>, I>(items: T) -> I {
    items.into_saved_iter()
}

/// What is left of a collection.
#[derive(Clone, Debug, Reflect)]
pub struct Remaining<T>(VecDeque<T>);

impl<T> Iterator for Remaining<T> {
    type Item = T;

    fn next(&mut self) -> Option<T> {
        self.0.pop_front()
    }
}

macro_rules! collections {
    ($([$($parameters:tt)*] $ty:ty;)*) => {$(
        #[diagnostic::do_not_recommend]
        impl<$($parameters)*> SavedItems for $ty {
            type Iter = Remaining<<Self as IntoIterator>::Item>;

            fn into_saved_iter(self) -> Self::Iter {
                Remaining(self.into_iter().collect())
            }
        }
    )*};
}

collections! {
    [T] Vec<T>;
    [T] VecDeque<T>;
    [T, const N: usize] [T; N];
    [T] BTreeSet<T>;
    [K, V] BTreeMap<K, V>;
    [T, S] HashSet<T, S>;
    [K, V, S] HashMap<K, V, S>;
    [T, S] bevy_platform::collections::HashSet<T, S>;
    [K, V, S] bevy_platform::collections::HashMap<K, V, S>;
}

/// What is left of a range.
#[derive(Clone, Debug, Reflect)]
pub struct Counting<T> {
    next: Option<T>,
    last: Option<T>,
    is_down: bool,
}

pub trait Integer: Copy + PartialOrd {
    fn step(self, is_down: bool) -> Option<Self>;
}

macro_rules! integers {
    ($($ty:ty)*) => {$(
        impl Integer for $ty {
            fn step(self, is_down: bool) -> Option<Self> {
                if is_down { self.checked_sub(1) } else { self.checked_add(1) }
            }
        }
    )*};
}

integers!(u8 u16 u32 u64 usize i8 i16 i32 i64 isize);

impl<T: Integer> Iterator for Counting<T> {
    type Item = T;

    fn next(&mut self) -> Option<T> {
        let item = self.next?;
        let is_last = self.last.is_some_and(|last| if self.is_down { item <= last } else { item >= last });
        self.next = item.step(self.is_down).filter(|_| !is_last);
        Some(item)
    }
}

macro_rules! ranges {
    ($($ty:ty, $is_down:literal;)*) => {$(
        #[diagnostic::do_not_recommend]
        impl<T: Integer> SavedItems for $ty
        where
            Self: DoubleEndedIterator<Item = T>,
        {
            type Iter = Counting<T>;

            fn into_saved_iter(mut self) -> Counting<T> {
                let next = self.next();
                Counting { next, last: self.next_back().or(next), is_down: $is_down }
            }
        }
    )*};
}

ranges! {
    Range<T>, false;
    RangeInclusive<T>, false;
    Rev<Range<T>>, true;
    Rev<RangeInclusive<T>>, true;
}

#[diagnostic::do_not_recommend]
impl<T: Integer> SavedItems for RangeFrom<T> {
    type Iter = Counting<T>;

    fn into_saved_iter(self) -> Counting<T> {
        Counting { next: Some(self.start), last: None, is_down: false }
    }
}
