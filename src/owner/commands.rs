//! Starting coroutines and commanding groups, through `Commands` or the `World`.

use super::{
    Carrier, CoroutineGroup, Coroutines, Crowd,
    group::Through,
    lifecycle::{start_on, start_unowned},
};
use crate::{
    coroutine::IntoCoroutine,
    handle::CoroutineHandle,
    runtime::enter,
    task::{Task, Why},
};
use bevy_ecs::prelude::*;
use std::{borrow::Cow, sync::Arc};

/// Coroutine methods for `Commands` and `World`.
///
/// ```
/// # use {bevy_ecs::prelude::*, bevy_yield::prelude::*};
/// async fn spawn_waves(co: Co) {
///     for _ in 0..3 {
///         co.spawn(Name::new("enemy"));
///         co.seconds(10.0).await;
///     }
/// }
///
/// fn begin_level(mut commands: Commands) {
///     commands.start_coroutine(Coroutine::new(spawn_waves).group("gameplay"));
/// }
///
/// fn open_menu(mut commands: Commands) {
///     commands.coroutine_group("gameplay").pause();
/// }
/// # let mut runner = CoroutineRunner::new();
/// # runner.world_mut().run_system_cached(begin_level).unwrap();
/// # runner.world_mut().run_system_cached(open_menu).unwrap();
/// # assert_eq!(runner.world().coroutine_traces()[0].status, CoroutineStatus::Paused);
/// ```
pub trait CoroutineCommands: sealed::Sealed {
    /// Starts a coroutine with no owner. It gets an entity of its own, which is despawned when the
    /// last coroutine on it ends. The body runs to its first suspension when the command applies.
    #[track_caller]
    fn start_coroutine<B: IntoCoroutine>(&mut self, body: B) -> CoroutineHandle<B::Value>;

    /// The coroutines that have this [`group`](crate::Coroutine::group), now or later.
    fn coroutine_group(&mut self, name: impl Into<Cow<'static, str>>) -> CoroutineGroup<'_>;

    /// Every coroutine that is not on [`Clock::Real`](crate::Clock::Real), now or later. Pausing
    /// these freezes a game with no group on any start, while a menu on the real clock goes on.
    fn gameplay_coroutines(&mut self) -> CoroutineGroup<'_>;

    /// [`skip`](CoroutineHandle::skip)s a coroutine and its branches when the command applies, and
    /// not in the next pass.
    fn finish_coroutine<T>(&mut self, handle: &CoroutineHandle<T>);
}

impl CoroutineCommands for Commands<'_, '_> {
    fn start_coroutine<B: IntoCoroutine>(&mut self, body: B) -> CoroutineHandle<B::Value> {
        let (carrier, handle) = Carrier::new(body.into_coroutine());
        self.queue(|world: &mut World| start_unowned(world, carrier));
        handle
    }

    fn coroutine_group(&mut self, name: impl Into<Cow<'static, str>>) -> CoroutineGroup<'_> {
        CoroutineGroup { crowd: Crowd::Group(name.into()), through: Through::Commands(self.reborrow()) }
    }

    fn gameplay_coroutines(&mut self) -> CoroutineGroup<'_> {
        CoroutineGroup { crowd: Crowd::Gameplay, through: Through::Commands(self.reborrow()) }
    }

    fn finish_coroutine<T>(&mut self, handle: &CoroutineHandle<T>) {
        let task = handle.task().cloned();
        self.queue(move |world: &mut World| finish(world, task.as_slice()));
    }
}

impl CoroutineCommands for World {
    fn start_coroutine<B: IntoCoroutine>(&mut self, body: B) -> CoroutineHandle<B::Value> {
        let (carrier, handle) = Carrier::new(body.into_coroutine());
        start_unowned(self, carrier);
        handle
    }

    fn coroutine_group(&mut self, name: impl Into<Cow<'static, str>>) -> CoroutineGroup<'_> {
        CoroutineGroup { crowd: Crowd::Group(name.into()), through: Through::World(self) }
    }

    fn gameplay_coroutines(&mut self) -> CoroutineGroup<'_> {
        CoroutineGroup { crowd: Crowd::Gameplay, through: Through::World(self) }
    }

    fn finish_coroutine<T>(&mut self, handle: &CoroutineHandle<T>) {
        finish(self, handle.task().cloned().as_slice());
    }
}

/// Coroutine methods for `EntityCommands` and `EntityWorldMut`.
pub trait EntityCoroutineCommands: sealed::Sealed {
    /// Starts a coroutine on this entity, adding [`Coroutines`] if it has none.
    ///
    /// The body runs to its first suspension when the command applies. If the entity is gone by
    /// then, the handle is `Stopped`.
    #[track_caller]
    fn start_coroutine<B: IntoCoroutine>(&mut self, body: B) -> CoroutineHandle<B::Value>;

    /// Stops the entity's coroutines and runs their clean-ups when the command applies.
    fn stop_coroutines(&mut self) -> &mut Self;

    /// [`skip`](CoroutineHandle::skip)s the entity's coroutines and their branches together when the
    /// command applies, and not in the next pass.
    fn finish_coroutines(&mut self) -> &mut Self;
}

impl EntityCoroutineCommands for EntityCommands<'_> {
    fn start_coroutine<B: IntoCoroutine>(&mut self, body: B) -> CoroutineHandle<B::Value> {
        let entity = self.id();
        let (carrier, handle) = Carrier::new(body.into_coroutine());
        let start = move |world: &mut World| start_on(world, entity, carrier);
        self.commands().queue(start);
        handle
    }

    fn stop_coroutines(&mut self) -> &mut Self {
        let entity = self.id();
        self.commands().queue(move |world: &mut World| stop(world, entity));
        self
    }

    fn finish_coroutines(&mut self) -> &mut Self {
        let entity = self.id();
        self.commands().queue(move |world: &mut World| finish_on(world, entity));
        self
    }
}

impl EntityCoroutineCommands for EntityWorldMut<'_> {
    fn start_coroutine<B: IntoCoroutine>(&mut self, body: B) -> CoroutineHandle<B::Value> {
        let entity = self.id();
        let (carrier, handle) = Carrier::new(body.into_coroutine());
        self.world_scope(|world| start_on(world, entity, carrier));
        handle
    }

    fn stop_coroutines(&mut self) -> &mut Self {
        let entity = self.id();
        self.world_scope(|world| stop(world, entity));
        self
    }

    fn finish_coroutines(&mut self) -> &mut Self {
        let entity = self.id();
        self.world_scope(|world| finish_on(world, entity));
        self
    }
}

fn tasks_of(world: &World, entity: Entity) -> Vec<Arc<Task>> {
    world.get::<Coroutines>(entity).into_iter().flat_map(Coroutines::alive).cloned().collect()
}

fn stop(world: &mut World, entity: Entity) {
    _ = enter(world, |runtime, world| {
        let tasks = tasks_of(world, entity);
        for task in &tasks {
            task.stop(Why::Entity);
        }
        runtime.read_mail(world);
        for task in &tasks {
            runtime.end_now(world, task);
        }
    });
}

fn finish_on(world: &mut World, entity: Entity) {
    _ = enter(world, |runtime, world| runtime.finish(world, &tasks_of(world, entity)));
}

fn finish(world: &mut World, tasks: &[Arc<Task>]) {
    _ = enter(world, |runtime, world| runtime.finish(world, tasks));
}

mod sealed {
    use super::{Commands, EntityCommands, EntityWorldMut, World};

    pub trait Sealed {}
    impl Sealed for Commands<'_, '_> {}
    impl Sealed for World {}
    impl Sealed for EntityCommands<'_> {}
    impl Sealed for EntityWorldMut<'_> {}
}
