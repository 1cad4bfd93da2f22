//! Controlling and awaiting a coroutine from outside.

mod ending;
mod guards;

pub use ending::CoroutineResult;
pub use guards::{Hold, StopOnDrop};

use crate::scheduler::{Flags, Task};
use core::{fmt, marker::PhantomData};
use std::sync::Arc;

/// Where a coroutine is in its life.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "reflect", derive(bevy_reflect::Reflect))]
#[non_exhaustive]
pub enum CoroutineStatus {
    /// It is executing, waiting, or about to begin.
    Running,
    /// A handle, a hold, its entity, its group or `Disabled` keeps it from running.
    Paused,
    /// Its body returned.
    Finished,
    /// It was stopped, or its entity went.
    Stopped,
    /// Its body returned an error or panicked.
    Failed,
}

impl CoroutineStatus {
    /// Whether it is `Finished`, `Stopped` or `Failed`. Such a status never changes.
    pub fn is_over(self) -> bool {
        !matches!(self, Self::Running | Self::Paused)
    }
}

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
    value: PhantomData<fn() -> T>,
}

impl<T> CoroutineHandle<T> {
    pub(crate) fn new(task: Arc<Task>) -> Self {
        Self { task: Some(task), value: PhantomData }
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
            task.stop();
        }
    }

    /// Pauses the coroutine until [`resume`](Self::resume). Its waits keep their time and frames.
    pub fn pause(&self) {
        self.set(Flags::PAUSED_BY_HANDLE, true);
    }

    /// Lifts [`pause`](Self::pause). Any other kind of pause stays.
    pub fn resume(&self) {
        self.set(Flags::PAUSED_BY_HANDLE, false);
    }

    /// Runs the coroutine's clock forward in the next pass, from deadline to deadline, so that
    /// tweens land on their end value and every effect happens in its usual order.
    ///
    /// The skip ends when only waits on something other than time are left, such as a frame, a
    /// message or another coroutine, or after 10,000 waits. A paused coroutine skips once it resumes.
    pub fn skip(&self) {
        self.set(Flags::SKIP, true);
    }

    fn set(&self, flag: Flags, on: bool) {
        if let Some(task) = self.task() {
            task.set(flag, on);
        }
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
        self.task.clone().map(Self::new).unwrap_or_default()
    }
}

impl<T> Default for CoroutineHandle<T> {
    fn default() -> Self {
        Self { task: None, value: PhantomData }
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
