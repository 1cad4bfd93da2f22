//! The one rule by which a collection gives back the room that a crowd has left in it.

use bevy_ecs::entity::EntityHashMap;
use bevy_platform::collections::HashMap;
use core::hash::Hash;
use slab::Slab;
use std::collections::VecDeque;

pub(crate) trait Trim {
    /// Its length and its capacity.
    fn sizes(&self) -> (usize, usize);

    fn shrink(&mut self, capacity: usize);

    /// Shrinks it if it is mostly empty. That is rare enough to be done after every removal.
    #[inline]
    fn trim(&mut self) {
        self.trim_for(0);
    }

    /// For one that empties and fills again, with about as many as `expected`.
    #[inline]
    fn trim_for(&mut self, expected: usize) {
        let (len, capacity) = self.sizes();
        let needed = len.max(expected);
        if capacity > 8 * needed + 64 {
            self.shrink(2 * needed);
        }
    }
}

macro_rules! impl_trim {
    ($([$($parameters:tt)*] $collection:ty;)*) => {$(
        impl<$($parameters)*> Trim for $collection {
            #[inline]
            fn sizes(&self) -> (usize, usize) {
                (self.len(), self.capacity())
            }

            #[cold]
            fn shrink(&mut self, capacity: usize) {
                self.shrink_to(capacity);
            }
        }
    )*};
}

impl_trim! {
    [T] Vec<T>;
    [T] VecDeque<T>;
    [V] EntityHashMap<V>;
    [K: Eq + Hash, V] HashMap<K, V>;
}

impl<T> Trim for Slab<T> {
    fn sizes(&self) -> (usize, usize) {
        (self.len(), self.capacity())
    }

    fn shrink(&mut self, _: usize) {
        self.shrink_to_fit();
    }
}
