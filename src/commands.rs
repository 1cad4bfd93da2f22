//! Starting coroutines and commanding groups, through `Commands` or the `World`.

use crate::{
    CoroutineHandle, Coroutines, IntoCoroutine, owner,
    scheduler::{GroupCommand, enter, report},
};
use bevy_ecs::prelude::*;
use core::fmt;
use std::borrow::Cow;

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
}

impl CoroutineCommands for Commands<'_, '_> {
    fn start_coroutine<B: IntoCoroutine>(&mut self, body: B) -> CoroutineHandle<B::Value> {
        let (carrier, handle) = Coroutines::carrying(body);
        self.queue(|world: &mut World| owner::start_unowned(world, carrier));
        handle
    }

    fn coroutine_group(&mut self, name: impl Into<Cow<'static, str>>) -> CoroutineGroup<'_> {
        let (name, through) = (name.into(), Through::Commands(self.reborrow()));
        CoroutineGroup { name, through }
    }
}

impl CoroutineCommands for World {
    fn start_coroutine<B: IntoCoroutine>(&mut self, body: B) -> CoroutineHandle<B::Value> {
        let (carrier, handle) = Coroutines::carrying(body);
        owner::start_unowned(self, carrier);
        handle
    }

    fn coroutine_group(&mut self, name: impl Into<Cow<'static, str>>) -> CoroutineGroup<'_> {
        let (name, through) = (name.into(), Through::World(self));
        CoroutineGroup { name, through }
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
}

impl EntityCoroutineCommands for EntityCommands<'_> {
    fn start_coroutine<B: IntoCoroutine>(&mut self, body: B) -> CoroutineHandle<B::Value> {
        let (entity, (carrier, handle)) = (self.id(), Coroutines::carrying(body));
        let start = move |world: &mut World| owner::start_on(world, entity, carrier);
        self.commands().queue(start);
        handle
    }
}

impl EntityCoroutineCommands for EntityWorldMut<'_> {
    fn start_coroutine<B: IntoCoroutine>(&mut self, body: B) -> CoroutineHandle<B::Value> {
        let (entity, (carrier, handle)) = (self.id(), Coroutines::carrying(body));
        self.world_scope(|world| owner::start_on(world, entity, carrier));
        handle
    }
}

mod sealed {
    use super::{Commands, EntityCommands, EntityWorldMut, World};

    pub trait Sealed {}
    impl Sealed for Commands<'_, '_> {}
    impl Sealed for World {}
    impl Sealed for EntityCommands<'_> {}
    impl Sealed for EntityWorldMut<'_> {}
}

/// The coroutines of one group, from [`coroutine_group`](CoroutineCommands::coroutine_group).
pub struct CoroutineGroup<'a> {
    name: Cow<'static, str>,
    through: Through<'a>,
}

enum Through<'a> {
    Commands(Commands<'a, 'a>),
    World(&'a mut World),
}

impl CoroutineGroup<'_> {
    /// Pauses the group's coroutines, and those that join it later, until [`resume`](Self::resume).
    pub fn pause(&mut self) {
        self.command(GroupCommand::SetPaused(true));
    }

    /// Lifts [`pause`](Self::pause). Any other kind of pause stays.
    pub fn resume(&mut self) {
        self.command(GroupCommand::SetPaused(false));
    }

    /// Stops the coroutines that are in the group now.
    pub fn stop(&mut self) {
        self.command(GroupCommand::Stop);
    }

    fn command(&mut self, command: GroupCommand) {
        let name = self.name.clone();
        let apply = move |world: &mut World| {
            if let Err(error) = enter(world, |session| session.command_group(name, command)) {
                report(world, error.into());
            }
        };
        match &mut self.through {
            Through::Commands(commands) => commands.queue(apply),
            Through::World(world) => apply(world),
        }
    }
}

impl fmt::Debug for CoroutineGroup<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("CoroutineGroup").field(&self.name).finish()
    }
}
