use super::mailbox::{Subscription, Take, never_closed};
use crate::{
    coroutine::Co,
    error::CoroutineError,
    runtime::{fail, try_world},
    sync::attempt,
};
use bevy_ecs::prelude::*;
use bevy_tasks::{AsyncComputeTaskPool, TaskPool};
use core::{iter::once, panic::Location};
use std::sync::Arc;

/// Each job that has yet to deliver holds a clone.
#[derive(Resource, Default)]
struct Jobs(Arc<()>);

pub(crate) fn has_background_work(world: &World) -> bool {
    world.get_resource::<Jobs>().is_some_and(|jobs| Arc::strong_count(&jobs.0) > 1)
}

impl Co {
    /// Runs a closure on Bevy's `AsyncComputeTaskPool`, from this call on, and waits for its result.
    ///
    /// A panic fails only this coroutine. If the wait is dropped, work that has not begun is
    /// cancelled, and work that has runs to its end. Without Bevy's `multi_threaded` feature, and on
    /// the web, the pool runs on the main thread.
    ///
    /// ```
    /// # use {bevy_ecs::prelude::*, bevy_yield::prelude::*};
    /// async fn survey(co: Co) -> Result<u64> {
    ///     Ok(co.background(|| (1..=1000).sum()).await)
    /// }
    /// # let mut runner = CoroutineRunner::new();
    /// # let handle = runner.start(survey);
    /// # while !handle.status().is_over() { runner.tick(Default::default()) }
    /// # assert_eq!(handle.take(), Some(500_500));
    /// ```
    #[track_caller]
    pub fn background<T: Send + 'static>(
        self,
        work: impl FnOnce() -> T + Send + 'static,
    ) -> impl Future<Output = T> + Send {
        let (result, address) =
            Subscription::open(|| "background work".into(), Take::One, Location::caller());
        let busy = try_world(|world| world.get_resource_or_init::<Jobs>().0.clone());
        let job = AsyncComputeTaskPool::get_or_init(TaskPool::default).spawn(async move {
            let result = attempt(work).map_err(|panic| CoroutineError::from_panic(&*panic));
            address.deliver(once(result));
            drop(busy);
        });
        never_closed(async move {
            let _cancel_on_drop = job;
            result.only().await?.inspect_err(|error| fail(error.clone()))
        })
    }
}
