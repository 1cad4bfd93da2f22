//! Coroutines that come and go with a component.

use super::{Carrier, begin_on, by_scene, entities_with, keep_observer};
use crate::{
    coroutine::{Coroutine, IntoCoroutine},
    runtime::{Begin, enter},
    sync::Lock,
    task::{Flags, Task, Why},
    trim::Trim,
};
use bevy_app::App;
use bevy_ecs::{entity::EntityHashMap, prelude::*};
use core::marker::PhantomData;
use std::sync::Arc;

/// Methods on `App` that give every entity with a component a coroutine.
///
/// ```
/// # use {bevy_app::App, bevy_ecs::prelude::*, bevy_time::TimePlugin, bevy_yield::prelude::*};
/// #[derive(Component)]
/// struct Fuse;
///
/// async fn burn(co: Co) {
///     co.seconds(1.0).await;
///     co.despawn().await
/// }
///
/// let mut app = App::new();
/// app.add_plugins((TimePlugin, CoroutinePlugin::default())).add_coroutine::<Fuse>(burn);
/// let bomb = app.world_mut().spawn(Fuse).id();
/// app.step_frames(60);
/// assert!(app.world().get_entity(bomb).is_err());
/// ```
pub trait AddCoroutine: sealed::Sealed {
    /// Starts a body on each entity that gains a `C`, however it does, and stops it when `C` goes.
    /// Entities that have one already start at once. A component may have any number of bodies.
    ///
    /// On an entity that a scene is writing, the body begins in the next pass, when all of the scene is
    /// there. Without feature `reflect`, `save` or `scene`, that needs this call to come before any `C` is spawned.
    #[track_caller]
    fn add_coroutine<C: Component>(
        &mut self,
        body: impl IntoCoroutine + Clone + Send + Sync + 'static,
    ) -> &mut Self;

    /// [`add_coroutine`](Self::add_coroutine) with options: `make` is called for each entity.
    fn add_coroutine_with<C: Component>(
        &mut self,
        make: impl Fn() -> Coroutine + Send + Sync + 'static,
    ) -> &mut Self;
}

impl AddCoroutine for App {
    fn add_coroutine<C: Component>(
        &mut self,
        body: impl IntoCoroutine + Clone + Send + Sync + 'static,
    ) -> &mut Self {
        follow::<C>(self.world_mut(), Box::new(move || Task::new(body.clone().into_coroutine())));
        self
    }

    fn add_coroutine_with<C: Component>(
        &mut self,
        make: impl Fn() -> Coroutine + Send + Sync + 'static,
    ) -> &mut Self {
        follow::<C>(self.world_mut(), Box::new(move || Task::new(make())));
        self
    }
}

mod sealed {
    pub trait Sealed {}
    impl Sealed for bevy_app::App {}
}

type MakeTask = Box<dyn Fn() -> Arc<Task> + Send + Sync>;

/// The bodies of one component, in the order in which they were added, and their tasks on each entity.
#[derive(Resource)]
struct Behaviours<C: Component> {
    bodies: Vec<MakeTask>,
    running: Lock<EntityHashMap<Vec<Arc<Task>>>>,
    component: PhantomData<C>,
}

/// A load can bring a component's saved bodies with it, so `SavedCoroutines` knows which have been started.
#[cfg(feature = "save")]
#[derive(Resource, Clone, Copy)]
pub(crate) struct SavedBehaviours {
    /// It is given the component's type name, and how many runs of this body that starts up to this one.
    pub start: fn(&mut World, Entity, &'static str, usize, Carrier, Begin),
    pub stop: fn(&mut World, Entity, &'static str),
}

/// The type names of the components that have bodies.
#[cfg(feature = "save")]
#[derive(Resource, Default)]
pub(crate) struct ComponentsWithBodies(pub Vec<&'static str>);

fn follow<C: Component>(world: &mut World, make: MakeTask) {
    if !world.contains_resource::<Behaviours<C>>() {
        let running = Lock::default();
        world.insert_resource(Behaviours::<C> { bodies: Vec::new(), running, component: PhantomData });
        by_scene::watch::<C>(world);
        #[cfg(feature = "save")]
        world.get_resource_or_init::<ComponentsWithBodies>().0.push(core::any::type_name::<C>());
        keep_observer(world, || Observer::new(on_add::<C>));
        keep_observer(world, || Observer::new(on_remove::<C>));
    }
    world.resource_mut::<Behaviours<C>>().bodies.push(make);
    let id = world.register_component::<C>();
    for entity in entities_with(world, id) {
        start_missing::<C>(world, entity);
    }
}

fn on_add<C: Component>(add: On<Add<C>>, mut commands: Commands) {
    let entity = add.entity;
    commands.queue(move |world: &mut World| start_missing::<C>(world, entity));
}

/// Each body may remove the component, so each start looks afresh.
fn start_missing<C: Component>(world: &mut World, entity: Entity) {
    let begin = if by_scene::has_just_inserted::<C>(world, entity) { Begin::NextPass } else { Begin::Now };
    while world.get::<C>(entity).is_some()
        && let Some(behaviours) = world.get_resource::<Behaviours<C>>()
        && let Some(make) =
            behaviours.bodies.get(behaviours.running.with(|all| all.get(&entity).map_or(0, Vec::len)))
    {
        let task = make();
        task.with(|state| state.flags.insert(Flags::KEPT_ON_INSERT));
        behaviours.running.with(|all| all.entry(entity).or_default().push(task.clone()));
        #[cfg(feature = "save")]
        if task.has(Flags::SAVED)
            && let Some(&saved) = world.get_resource::<SavedBehaviours>()
        {
            let is_namesake = |other: &&Arc<Task>| core::ptr::eq(other.kind, task.kind);
            let number = behaviours.running.with(|all| all[&entity].iter().filter(is_namesake).count());
            (saved.start)(world, entity, core::any::type_name::<C>(), number, Carrier(task), begin);
            continue;
        }
        begin_on(world, entity, Carrier(task), begin);
    }
}

fn on_remove<C: Component>(remove: On<Remove<C>>, behaviours: Res<Behaviours<C>>, mut commands: Commands) {
    let tasks = behaviours.running.with(|all| {
        all.trim();
        all.remove(&remove.entity)
    });
    let entity = remove.entity;
    commands.queue(move |world: &mut World| {
        by_scene::forget::<C>(world, entity);
        let Some(tasks) = tasks else { return };
        let why = if world.get_entity(entity).is_ok() { Why::ComponentWent } else { Why::Despawned };
        _ = enter(world, |runtime, world| {
            for task in &tasks {
                task.stop(why);
            }
            #[cfg(feature = "save")]
            if let Some(&saved) = world.get_resource::<SavedBehaviours>() {
                (saved.stop)(world, entity, core::any::type_name::<C>());
            }
            runtime.settle(world);
        });
    });
}
