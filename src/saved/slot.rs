//! A body's variables as one typed value: a tree of pairs, with a leaf for each slot.

use super::types::{Saveable, Types};
use crate::handle::StopOnDrop;
use bevy_reflect::{FromReflect, PartialReflect, Reflectable};
use core::{any::Any, fmt, marker::PhantomData};
use std::sync::Arc;

/// A slot's number and type.
pub struct Slot<T>(pub(super) usize, PhantomData<fn() -> T>);

/// The slot with this number, whose type is left to the compiler.
#[inline(always)]
pub fn slot<T>(index: usize) -> Slot<T> {
    Slot(index, PhantomData)
}

impl<T> Clone for Slot<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Slot<T> {}

impl<T> fmt::Debug for Slot<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Slot").field(&self.0).finish()
    }
}

/// What can be kept across an await in a saved body.
pub trait Storable: FromReflect + Reflectable {
    fn copy(&self) -> Self;
}

impl<T: Saveable> Storable for T {
    #[inline]
    fn copy(&self) -> Self {
        self.clone()
    }
}

impl<T: Saveable> Storable for StopOnDrop<T> {
    fn copy(&self) -> Self {
        self.share()
    }
}

/// One slot.
#[derive(Debug)]
pub struct Kept<T>(pub(super) Option<T>);

impl<T: Storable> Clone for Kept<T> {
    #[inline]
    fn clone(&self) -> Self {
        Self(self.0.as_ref().map(T::copy))
    }
}

/// A slot of any type.
pub trait Held: Any {
    fn value(&self) -> Option<&dyn PartialReflect>;
    fn value_mut(&mut self) -> Option<&mut dyn PartialReflect>;
    /// Puts a copy in another slot of the same type.
    fn copy_to(&self, other: &mut dyn Any);
    fn copy_from(&mut self, value: &dyn Any);
    fn fill(&mut self, value: Box<dyn PartialReflect>);
    fn clear(&mut self);
    fn types(&self) -> &'static Types;
}

impl<T: Storable> Held for Kept<T> {
    fn value(&self) -> Option<&dyn PartialReflect> {
        Some(self.0.as_ref()?)
    }

    fn value_mut(&mut self) -> Option<&mut dyn PartialReflect> {
        Some(self.0.as_mut()?)
    }

    fn copy_to(&self, other: &mut dyn Any) {
        if let Some(other) = other.downcast_mut::<Self>() {
            other.clone_from(self);
        }
    }

    fn copy_from(&mut self, value: &dyn Any) {
        self.0 = value.downcast_ref().map(T::copy);
    }

    fn fill(&mut self, value: Box<dyn PartialReflect>) {
        self.0 = T::take_from_reflect(value).ok();
    }

    fn clear(&mut self) {
        self.0 = None;
    }

    fn types(&self) -> &'static Types {
        Types::of::<T>()
    }
}

/// Some slots.
pub trait Tree: Clone + Send + Sync + 'static {
    const LEN: usize;
    fn held(&self, index: usize) -> &dyn Held;
    fn held_mut(&mut self, index: usize) -> &mut dyn Held;
}

impl<T: Storable> Tree for Kept<T> {
    const LEN: usize = 1;

    #[inline]
    fn held(&self, _: usize) -> &dyn Held {
        self
    }

    #[inline]
    fn held_mut(&mut self, _: usize) -> &mut dyn Held {
        self
    }
}

impl<A: Tree, B: Tree> Tree for (A, B) {
    const LEN: usize = A::LEN + B::LEN;

    #[inline]
    fn held(&self, index: usize) -> &dyn Held {
        if index < A::LEN { self.0.held(index) } else { self.1.held(index - A::LEN) }
    }

    #[inline]
    fn held_mut(&mut self, index: usize) -> &mut dyn Held {
        if index < A::LEN { self.0.held_mut(index) } else { self.1.held_mut(index - A::LEN) }
    }
}

/// An empty slot. This is the one place where the compiler complains of a type that cannot be saved.
pub fn empty<T: HasSlot<Marker, Slot = K>, Marker, K>(_: Slot<T>) -> K {
    T::empty()
}

/// [`Storable`], for the compiler's message. With only one impl for all types, the compiler would take that
/// for a wrong type too, and complain again of all that holds its slot.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be saved: keep an owned value that is `Clone` and `Reflect`",
    label = "this is still needed after an await, or by a closure that a load has to make again",
    note = "a type of your own needs `#[derive(Clone, Reflect)]`",
    note = "write a closure where it is used, and deal with a `Result` before the next await"
)]
pub trait HasSlot<Marker> {
    type Slot;

    fn empty() -> Self::Slot;
}

#[diagnostic::do_not_recommend]
impl<T: Storable> HasSlot<()> for T {
    type Slot = Kept<T>;

    fn empty() -> Kept<T> {
        Kept(None)
    }
}

/// No type is.
pub trait Impossible {}

#[diagnostic::do_not_recommend]
impl<T: Impossible> HasSlot<bool> for T {
    type Slot = ();

    fn empty() {}
}

/// For a body that has no slots.
impl Tree for () {
    const LEN: usize = 0;

    fn held(&self, _: usize) -> &dyn Held {
        unreachable!("there is no slot to ask for")
    }

    fn held_mut(&mut self, _: usize) -> &mut dyn Held {
        unreachable!("there is no slot to ask for")
    }
}

/// A [`Tree`] with its type erased.
pub trait Variables: Send + Sync {
    fn get(&self, slot: usize) -> &dyn Held;
    fn get_mut(&mut self, slot: usize) -> &mut dyn Held;
    fn copy(&self) -> Box<dyn Variables>;
    fn share(&self) -> Arc<dyn Variables>;
}

impl<T: Tree> Variables for T {
    fn get(&self, slot: usize) -> &dyn Held {
        self.held(slot)
    }

    fn get_mut(&mut self, slot: usize) -> &mut dyn Held {
        self.held_mut(slot)
    }

    fn copy(&self) -> Box<dyn Variables> {
        Box::new(self.clone())
    }

    fn share(&self) -> Arc<dyn Variables> {
        Arc::new(self.clone())
    }
}
