use super::CoroutineHandle;
use crate::{
    age::Age,
    runtime::{Tie, enter, is_discarded, run_guard_cleanup, try_current},
    task::{Cleanup, Dial, Effect, Guard, Task, Why},
};
use bevy_ecs::world::World;
use core::{fmt, ops::Deref, panic::Location};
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
        StopOnDrop(self.clone(), Stopper::tie(self.task().cloned(), Age::now()))
    }

    /// Pauses the coroutine while the guard lives. Holds are counted, so two stuns can overlap.
    ///
    /// That is this one coroutine, from anywhere. The [`TimeGuard`](crate::TimeGuard) that
    /// [`CoEntity::hold`](crate::CoEntity::hold) gives covers all of an entity's, and only a body can make it.
    #[track_caller]
    pub fn hold(&self) -> Hold {
        let Some(task) = self.task() else { return Hold { task: None, _held: Tie::None } };
        let site = Location::caller();
        try_current(|current| current.warn_if_saved(site));
        // A hold on the running coroutine, or on its branch, is meant to pause that.
        let maker = try_current(|current| current.task().clone()).filter(|maker| !task.descends_from(maker));
        let guard = Guard::new(Effect::Hold, site, maker.as_ref());
        let held = task.dial_of_holds().map_or(Tie::None, |dial| {
            dial.add_guard(&guard);
            Tie::around(Age::NONE, Held(dial, guard))
        });
        Hold { task: Some(task.clone()), _held: held }
    }
}

/// Stops a coroutine when it is dropped. From [`CoroutineHandle::stop_on_drop`].
///
/// Awaiting it gives what awaiting the handle would, and stops the coroutine if the wait is dropped.
#[must_use = "the coroutine is stopped as soon as this guard is dropped"]
#[cfg_attr(feature = "save", derive(bevy_reflect::Reflect))]
pub struct StopOnDrop<T = ()>(
    CoroutineHandle<T>,
    #[cfg_attr(not(feature = "save"), expect(dead_code, reason = "it is only dropped"))] Tie,
);

#[cfg(feature = "save")]
impl<T> StopOnDrop<T> {
    /// It is not `Clone`, since `guard.clone()` gives a handle.
    pub(crate) fn share(&self) -> Self {
        Self(self.0.clone(), self.1.clone())
    }
}

impl<T> Deref for StopOnDrop<T> {
    type Target = CoroutineHandle<T>;

    fn deref(&self) -> &Self::Target {
        &self.0
    }
}

impl<T> fmt::Debug for StopOnDrop<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("StopOnDrop").field(&self.0).finish()
    }
}

pub(crate) struct Stopper {
    pub task: Arc<Task>,
    age: Age,
}

impl Stopper {
    pub fn tie(task: Option<Arc<Task>>, age: Age) -> Tie {
        task.map_or(Tie::None, |task| Tie::around(age, Self { task, age }))
    }
}

impl Drop for Stopper {
    fn drop(&mut self) {
        if self.task.has_ended() || is_discarded() {
            return;
        }
        self.task.stop(Why::Handle);
        // It ends in its turn among the clean-ups of the coroutine that drops this.
        try_current(|current| {
            let task = self.task.clone();
            let end =
                move |world: &mut World| _ = enter(world, |runtime, world| runtime.end_now(world, &task));
            run_guard_cleanup(Cleanup::aged(self.age, end), current.runtime.hub());
        });
    }
}

/// Keeps a coroutine paused until it is dropped. From [`CoroutineHandle::hold`].
#[must_use = "the pause lifts as soon as this guard is dropped"]
pub struct Hold {
    task: Option<Arc<Task>>,
    _held: Tie,
}

struct Held(Arc<Dial>, Guard);

impl Drop for Held {
    fn drop(&mut self) {
        self.0.remove_guard(&self.1);
    }
}

impl fmt::Debug for Hold {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let name = self.task.as_ref().map(|task| task.name());
        f.debug_tuple("Hold").field(&name).finish()
    }
}
