//! The arms of a `join`, which may have ended or lost a race before the save.

use super::SavedWait;
use crate::{
    error::CoroutineError,
    saved::{
        machine::{Boxed, Machine},
        slot::Slot,
        types::Saveable,
    },
};
use bevy_ecs::prelude::*;
use bevy_reflect::{FromReflect, Reflectable};
use core::future::{pending, ready};

/// What an arm can give, and how that is kept until the others have ended.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be saved: it needs `#[derive(Clone, Reflect)]`",
    label = "a `join` keeps what this gives until its other arms have ended"
)]
pub trait ArmOutput<Marker> {
    type Kept: Saveable;

    fn keep(&self) -> Self::Kept;
    fn from_kept(kept: Self::Kept) -> Self;
}

impl<T: Saveable> ArmOutput<()> for T {
    type Kept = Self;

    fn keep(&self) -> Self {
        self.clone()
    }

    fn from_kept(kept: Self) -> Self {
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

/// From a handle, which gives no other errors than these.
impl<T: FromReflect + Reflectable + Clone> ArmOutput<CoroutineError> for Result<T, CoroutineError> {
    type Kept = Result<T, String>;

    fn keep(&self) -> Self::Kept {
        self.as_ref().cloned().map_err(|error| format!("{error:?}"))
    }

    fn from_kept(kept: Self::Kept) -> Self {
        use CoroutineError::{AwaitedItself, Failed, Stopped, Taken, TimedOut};
        kept.map_err(|name| {
            let mut known = [Stopped, Taken, AwaitedItself, TimedOut].into_iter();
            known.find(|error| format!("{error:?}") == name).unwrap_or(Failed)
        })
    }
}

impl Machine {
    pub fn joined<T: ArmOutput<Marker> + Send + 'static, Marker: 'static>(
        &mut self,
        place: usize,
        index: usize,
        slot: Slot<T::Kept>,
        make: impl FnOnce(&mut Self) -> Boxed<T>,
    ) -> Boxed<T> {
        let wait = self.saved_wait(place, index);
        self.arm(wait, slot, make, |output| Some(output.keep()), T::from_kept)
    }

    /// A timeout only has an end of its own to keep. If what it limits has ended, that is kept already.
    pub fn joined_timeout<T: Send + 'static>(
        &mut self,
        place: usize,
        index: usize,
        slot: Slot<()>,
        make: impl FnOnce(&mut Self) -> Boxed<Result<T, CoroutineError>>,
    ) -> Boxed<Result<T, CoroutineError>> {
        let wait = self.saved_wait(place, index);
        self.arm(wait, slot, make, |output| output.is_err().then_some(()), |()| Err(CoroutineError::TimedOut))
    }

    fn arm<T: Send + 'static, Kept: Saveable>(
        &mut self,
        wait: SavedWait,
        slot: Slot<Kept>,
        make: impl FnOnce(&mut Self) -> Boxed<T>,
        keep: fn(&T) -> Option<Kept>,
        from_kept: fn(Kept) -> T,
    ) -> Boxed<T> {
        match self.frame().copy(slot) {
            Some(kept) => return Box::pin(ready(from_kept(kept))),
            None if wait.state.is_over => return Box::pin(pending()),
            None => {}
        }
        let future = make(self);
        let over = OverOnDrop(Some(wait));
        Box::pin(async move {
            let mut over = over;
            let output = future.await;
            match (keep(&output), &over.0) {
                (Some(kept), Some(wait)) => wait.put(slot, kept),
                _ => over.0 = None,
            }
            output
        })
    }
}

struct OverOnDrop(Option<SavedWait>);

impl Drop for OverOnDrop {
    fn drop(&mut self) {
        if let Some(wait) = &self.0 {
            wait.update(|state| state.is_over = true);
        }
    }
}
