//! The values that a frame can hold, with their types erased.

use super::{
    data::Data,
    reflection::{from_data, to_data},
};
use crate::error::CoroutineError;
use bevy_ecs::error::BevyError;
use bevy_reflect::{FromReflect, Reflectable};
use core::{any::Any, fmt};

/// What can be kept across an await in a saved body.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be saved: keep an owned value that is `Clone` and `Reflect`",
    label = "this is still needed after an await, or by a closure that a load has to make again",
    note = "a type of your own needs `#[derive(Clone, Reflect)]`, and a `CoEntity` is kept as its `Entity`",
    note = "write a closure where it is used, and deal with a `Result` or a guard before the next await"
)]
pub trait Saveable: Clone + Send + Sync + 'static {
    fn to_data(&self) -> Data;

    fn from_data(data: &Data) -> Result<Self, String>;

    /// A copy that shares nothing with the running coroutine.
    fn snapshot(&self) -> Self {
        self.clone()
    }

    /// Connects a snapshot to the coroutine that goes on from it.
    fn resume(&mut self) {}
}

#[diagnostic::do_not_recommend]
impl<T: FromReflect + Reflectable + Clone> Saveable for T {
    fn to_data(&self) -> Data {
        to_data(self)
    }

    fn from_data(data: &Data) -> Result<Self, String> {
        from_data(data)
    }
}

/// An `Option` of any saveable type. Its box is used again each time that the slot is filled.
pub(super) trait Held: Any + Send + Sync {
    fn snapshot(&self) -> Option<Box<dyn Held>>;
    fn data(&self) -> Option<Data>;
    fn clear(&mut self);
    fn resume(&mut self);
}

impl<T: Saveable> Held for Option<T> {
    fn snapshot(&self) -> Option<Box<dyn Held>> {
        Some(Box::new(Some(self.as_ref()?.snapshot())))
    }

    fn data(&self) -> Option<Data> {
        self.as_ref().map(T::to_data)
    }

    fn clear(&mut self) {
        *self = None;
    }

    fn resume(&mut self) {
        self.iter_mut().for_each(T::resume);
    }
}

/// A slot's number and type. It carries what the type can do, so that [`slot`] is the one place where
/// the compiler complains of a type that cannot be saved.
pub struct Slot<T: 'static> {
    pub(super) index: usize,
    pub(super) kind: &'static Kind<T>,
}

pub(super) struct Kind<T> {
    pub hold: fn(T) -> Box<dyn Held>,
    pub copy: fn(&T) -> T,
    pub read: fn(&Data) -> Result<T, String>,
}

/// The slot with this number, whose type is left to the compiler.
#[inline]
pub fn slot<T: Saveable>(index: usize) -> Slot<T> {
    fn hold<T: Saveable>(value: T) -> Box<dyn Held> {
        Box::new(Some(value))
    }
    Slot { index, kind: const { &Kind { hold: hold::<T>, copy: T::clone, read: T::from_data } } }
}

impl<T> Clone for Slot<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Slot<T> {}

impl<T> fmt::Debug for Slot<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Slot").field(&self.index).finish()
    }
}

/// What an arm of a `join` can give, which has to be saved until the other arms end. The marker only
/// keeps the two implementations apart.
#[diagnostic::on_unimplemented(
    message = "a `join` in a saved body cannot keep a `{Self}`",
    note = "an arm gives a type with `#[derive(Clone, Reflect)]`, or Bevy's `Result` of one"
)]
pub trait ArmOutput<Marker> {
    type Kept: Saveable;

    fn keep(&self) -> Self::Kept;

    fn from_kept(kept: Self::Kept) -> Self;
}

impl<T: Saveable> ArmOutput<()> for T {
    type Kept = T;

    fn keep(&self) -> T {
        self.clone()
    }

    fn from_kept(kept: T) -> T {
        kept
    }
}

/// Of an error only the first line is kept, but the one from `or_stop` is known again by that.
impl<T: FromReflect + Reflectable + Clone> ArmOutput<BevyError> for Result<T, BevyError> {
    type Kept = Result<T, String>;

    fn keep(&self) -> Self::Kept {
        self.as_ref().cloned().map_err(|error| error.to_string().lines().take(1).collect())
    }

    fn from_kept(kept: Self::Kept) -> Self {
        let stop = CoroutineError::StoppedItself;
        kept.map_err(|message| if message == stop.to_string() { stop.into() } else { message.into() })
    }
}
