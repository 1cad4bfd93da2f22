//! Controlling and awaiting a coroutine from outside.

mod ending;
mod guards;

pub use ending::CoroutineResult;
#[cfg(feature = "save")]
pub(crate) use guards::Stopper;
pub use guards::{Hold, StopOnDrop};

use crate::{
    coroutine::CoroutineStatus,
    task::{Pauses, Task, Why},
};
use core::{
    fmt,
    hash::{Hash, Hasher},
    marker::PhantomData,
    panic::Location,
    panic::{RefUnwindSafe, UnwindSafe},
};
use std::sync::Arc;

/// Controls one coroutine, from any thread. Dropping it stops nothing.
///
/// Awaiting it, or a reference to it, gives a copy of the coroutine's value. Once the coroutine has
/// ended the controls do nothing, and the default handle is one that is already `Stopped`.
///
/// ```
/// # use {bevy_ecs::prelude::*, bevy_yield::prelude::*, core::time::Duration};
/// async fn roll_die(co: Co) -> Result<u32> {
///     co.seconds(1.0).await;
///     Ok(4)
/// }
///
/// let mut runner = CoroutineRunner::new();
/// let game = runner.start(|co: Co| async move {
///     let (first, second) = (co.start(roll_die), co.start(roll_die));
///     Ok(first.await? + second.await?)
/// });
/// runner.tick(Duration::from_secs(1));
/// assert_eq!(game.take(), Some(8));
/// ```
pub struct CoroutineHandle<T = ()> {
    task: Option<Arc<Task>>,
    /// In a snapshot it has no task, but data that says which coroutine it is of.
    #[cfg(feature = "save")]
    pub(crate) dormant: Option<Arc<dyn core::any::Any + Send + Sync>>,
    value: PhantomData<fn() -> T>,
}

// What `dormant` holds never changes.
impl<T> UnwindSafe for CoroutineHandle<T> {}
impl<T> RefUnwindSafe for CoroutineHandle<T> {}

impl<T> CoroutineHandle<T> {
    pub(crate) fn new(task: Arc<Task>) -> Self {
        task.add_handle();
        let mut handle = Self::default();
        handle.task = Some(task);
        handle
    }

    pub(crate) fn task(&self) -> Option<&Arc<Task>> {
        self.task.as_ref()
    }

    /// Where the coroutine is in its life.
    pub fn status(&self) -> CoroutineStatus {
        self.task().map_or(CoroutineStatus::Stopped, |task| task.status())
    }

    /// Stops the coroutine. It never resumes, and its clean-ups run by the end of the next pass.
    /// One that is executing runs on to its next suspension.
    pub fn stop(&self) {
        if let Some(task) = self.task() {
            task.stop(Why::Handle);
        }
    }

    /// Pauses the coroutine until [`resume`](Self::resume). Its waits keep their time and frames.
    pub fn pause(&self) {
        self.set_paused(true);
    }

    /// Lifts [`pause`](Self::pause). Any other kind of pause stays.
    pub fn resume(&self) {
        self.set_paused(false);
    }

    /// Runs the clocks of the coroutine and its branches forward in the next pass, from deadline to
    /// deadline, so that tweens land on their end value and every effect happens in its usual order.
    ///
    /// The skip ends when only waits on something other than time are left, such as a frame, a
    /// message or a coroutine that is no branch, or after 10,000 waits. A paused coroutine skips once it resumes.
    pub fn skip(&self) {
        Task::skip_all(&self.task);
    }

    /// Scales the coroutine's clock, also in the middle of a wait. It multiplies with the speeds of its
    /// entity and its group. One that is negative or not finite is logged and changes nothing.
    #[track_caller]
    pub fn set_speed(&self, speed: impl Into<f64>) {
        if let Some((task, speed)) = self.task().zip(checked_speed(speed.into())) {
            task.change_rate(|control| control.speed = Some(speed));
        }
    }

    fn set_paused(&self, is_paused: bool) {
        if let Some(task) = self.task() {
            task.set_pause(Pauses::HANDLE, is_paused);
        }
    }

    /// The message of the error or panic, if the coroutine has failed. Bevy's error handler is given
    /// the error itself.
    pub fn error(&self) -> Option<String> {
        self.task()?.with(|state| Some(state.control.as_ref()?.error.as_deref()?.to_owned()))
    }

    /// Takes the value of a coroutine that has finished. It can be taken once, by any handle.
    pub fn take(&self) -> Option<T>
    where
        T: 'static,
    {
        Some(*self.task()?.take_value()?.downcast().ok()?)
    }
}

impl<T> Clone for CoroutineHandle<T> {
    fn clone(&self) -> Self {
        if let Some(task) = &self.task {
            task.add_handle();
        }
        Self {
            task: self.task.clone(),
            #[cfg(feature = "save")]
            dormant: self.dormant.clone(),
            value: PhantomData,
        }
    }
}

impl<T> Drop for CoroutineHandle<T> {
    fn drop(&mut self) {
        if let Some(task) = &self.task {
            task.remove_handle();
        }
    }
}

/// Handles are equal if they are of the same coroutine.
impl<T> PartialEq for CoroutineHandle<T> {
    fn eq(&self, other: &Self) -> bool {
        self.task().map(Arc::as_ptr) == other.task().map(Arc::as_ptr)
    }
}

impl<T> Eq for CoroutineHandle<T> {}

impl<T> Hash for CoroutineHandle<T> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.task().map(Arc::as_ptr).hash(state);
    }
}

impl<T> Default for CoroutineHandle<T> {
    fn default() -> Self {
        Self {
            task: None,
            #[cfg(feature = "save")]
            dormant: None,
            value: PhantomData,
        }
    }
}

impl<T> fmt::Debug for CoroutineHandle<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let name = self.task().map(|task| task.name());
        f.debug_struct("CoroutineHandle")
            .field("name", &name.unwrap_or_default())
            .field("status", &self.status())
            .finish()
    }
}

/// Logs a speed that cannot be used.
#[track_caller]
pub(crate) fn checked_speed(speed: f64) -> Option<f64> {
    if !(0.0..f64::INFINITY).contains(&speed) {
        log::error!("the speed set at {} is {speed}: it must be finite and 0 or more", Location::caller());
        return None;
    }
    // Adding zero turns a negative zero into a plain one.
    Some(speed + 0.0)
}
