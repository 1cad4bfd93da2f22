use super::CoroutineHandle;
use crate::{
    age::Age,
    runtime::{run_guard_cleanup, try_current},
    task::{Cleanup, Task},
};
use core::{fmt, ops::Deref};
use std::sync::Arc;

impl<T> CoroutineHandle<T> {
    /// Ties the coroutine to a scope: it is stopped when the guard is dropped. In a body, its
    /// clean-ups run where an [`on_drop`](crate::Co::on_drop) clean-up would.
    ///
    /// ```
    /// # use {bevy_yield::prelude::*, core::time::Duration};
    /// # async fn blink(co: Co) { loop { co.next_frame().await } }
    /// async fn invulnerable(co: Co) {
    ///     let _blinking = co.start(blink).stop_on_drop();
    ///     co.seconds(2.0).await;
    /// }
    /// # let mut runner = CoroutineRunner::new();
    /// # runner.start(invulnerable);
    /// # runner.tick(Duration::from_secs(2));
    /// # assert!(runner.world().coroutine_traces().is_empty());
    /// ```
    pub fn stop_on_drop(&self) -> StopOnDrop<T> {
        StopOnDrop(self.clone(), Age::now())
    }

    /// Pauses the coroutine while the guard lives. Holds are counted, so two stuns can overlap.
    pub fn hold(&self) -> Hold {
        if let Some(task) = self.task() {
            task.change_rate(|control| control.holds += 1);
        }
        Hold(self.task.clone())
    }
}

/// Stops a coroutine when it is dropped. From [`CoroutineHandle::stop_on_drop`].
///
/// Awaiting it gives what awaiting the handle would, and stops the coroutine if the wait is dropped.
#[must_use = "the coroutine is stopped as soon as this guard is dropped"]
#[derive(Debug)]
pub struct StopOnDrop<T = ()>(CoroutineHandle<T>, Age);

impl<T> Deref for StopOnDrop<T> {
    type Target = CoroutineHandle<T>;

    fn deref(&self) -> &Self::Target {
        &self.0
    }
}

impl<T> Drop for StopOnDrop<T> {
    fn drop(&mut self) {
        self.0.stop();
        if let Some(task) = self.0.task().filter(|task| !task.has_ended()) {
            try_current(|current| {
                run_guard_cleanup(Cleanup::ending(task.clone(), self.1), current.runtime.hub())
            });
        }
    }
}

/// Keeps a coroutine paused until it is dropped. From [`CoroutineHandle::hold`].
#[must_use = "the pause lifts as soon as this guard is dropped"]
pub struct Hold(Option<Arc<Task>>);

impl Drop for Hold {
    fn drop(&mut self) {
        if let Some(task) = &self.0 {
            task.change_rate(|control| control.holds -= 1);
        }
    }
}

impl fmt::Debug for Hold {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let name = self.0.as_ref().map(|task| task.name());
        f.debug_tuple("Hold").field(&name).finish()
    }
}
