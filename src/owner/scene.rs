//! Coroutines that are written into a `bsn!` scene.

use super::{Carrier, keep_observer, start_on};
use crate::{
    coroutine::{Coroutine, IntoCoroutine},
    runtime::Runtime,
    task::Task,
};
use bevy_ecs::{
    prelude::*,
    template::{Template, TemplateContext},
};
use bevy_scene::{EmptySceneEffect, Ready, ResolveContext, ResolveSceneError, ResolvedScene, Scene};
use std::sync::Arc;

/// In a `bsn!` scene, starts a body on the entity once that has its components and descendants.
///
/// An entity can have any number of these, also from scenes that it includes. They start in written order.
///
/// ```
/// # use {bevy_app::prelude::*, bevy_asset::AssetPlugin, bevy_ecs::prelude::*, bevy_scene::{ScenePlugin, prelude::*}};
/// use bevy_yield::{prelude::*, start_coroutine};
///
/// async fn burn(co: Co, seconds: f32) {
///     co.seconds(seconds).await;
///     co.despawn().await
/// }
///
/// # let mut app = App::new();
/// # app.add_plugins((TaskPoolPlugin::default(), AssetPlugin::default(), ScenePlugin, bevy_time::TimePlugin));
/// # let world = app.add_plugins(CoroutinePlugin::default()).world_mut();
/// let candle = world.spawn_scene(bsn! { #Candle @start_coroutine(|co: Co| burn(co, 1.0)) })?.id();
/// assert!(app.step_frames(60).world().get_entity(candle).is_err());
/// # Ok::<(), BevyError>(())
/// ```
pub fn start_coroutine(body: impl IntoCoroutine + Clone + Send + Sync + 'static) -> impl Scene {
    Start(Arc::new(move || Task::new(body.clone().into_coroutine())))
}

/// [`start_coroutine`] with options: `make` is called each time that the scene is spawned.
pub fn start_coroutine_with(make: impl Fn() -> Coroutine + Send + Sync + 'static) -> impl Scene {
    Start(Arc::new(move || Task::new(make())))
}

struct Start(Arc<dyn Fn() -> Arc<Task> + Send + Sync>);

impl Scene for Start {
    fn resolve(self, _: &mut ResolveContext, scene: &mut ResolvedScene) -> Result<(), ResolveSceneError> {
        scene.push_template(self);
        Ok(())
    }
}

impl Template for Start {
    type Output = EmptySceneEffect;

    fn build_template(&self, context: &mut TemplateContext) -> Result<EmptySceneEffect> {
        // With no plugin, nothing would ever start it.
        Runtime::of(context.entity.world())?;
        context.entity.entry::<StartWhenReady>().or_default().get_mut().0.push(Carrier(self.0()));
        Ok(EmptySceneEffect)
    }

    fn clone_template(&self) -> Self {
        Self(self.0.clone())
    }
}

/// A list, because an observer for each would run them in hash order.
#[derive(Component, Default)]
#[component(storage = "SparseSet")]
struct StartWhenReady(Vec<Carrier>);

/// Bevy only tells of a `bsn!` scene as it becomes ready, which may be before anyone waits.
#[derive(Component)]
#[component(storage = "SparseSet")]
pub(crate) struct WasReady;

pub(crate) fn follow_scenes(world: &mut World) {
    keep_observer(world, || Observer::new(on_ready));
}

fn on_ready(ready: On<Ready>, mut commands: Commands) {
    let entity = ready.entity;
    commands.queue(move |world: &mut World| {
        let Ok(mut root) = world.get_entity_mut(entity) else { return };
        let StartWhenReady(starts) = root.insert(WasReady).take().unwrap_or_default();
        for start in starts {
            start_on(world, entity, start);
        }
    });
}
