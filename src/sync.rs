use core::{
    any::Any,
    panic::{AssertUnwindSafe, RefUnwindSafe, UnwindSafe},
};
use spin::{mutex::SpinMutex, relax::Yield};
use std::sync::{Mutex, MutexGuard, PoisonError};

/// Guards the library's own data. The data is only reached in a closure, and that closure never runs
/// a user's code, which includes dropping a user's value. So it is held briefly, and never re-entered.
#[derive(Default)]
pub(crate) struct Lock<T>(SpinMutex<T, Yield>);

// No user's panic can happen inside it, so none leaves its data half-changed.
impl<T> UnwindSafe for Lock<T> {}
impl<T> RefUnwindSafe for Lock<T> {}

impl<T> Lock<T> {
    pub fn new(value: T) -> Self {
        Self(SpinMutex::new(value))
    }

    #[inline(always)]
    pub fn with<R>(&self, f: impl FnOnce(&mut T) -> R) -> R {
        f(&mut self.0.lock())
    }
}

/// Locks data that a user's code runs on, through poison: a panic leaves none of it half-changed.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

pub(crate) type Panic = Box<dyn Any + Send>;

/// Runs a user's code. Whatever a panic leaves behind belongs to the one coroutine that it ends.
#[inline(always)]
pub(crate) fn attempt<R>(f: impl FnOnce() -> R) -> Result<R, Panic> {
    std::panic::catch_unwind(AssertUnwindSafe(f))
}
