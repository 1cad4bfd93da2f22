use bevy_ecs::{lifecycle::HookContext, prelude::*, world::DeferredWorld};
use std::sync::Arc;

/// On an observer that coroutines rely on. It says how to make another.
#[derive(Component, Clone)]
#[component(on_despawn = replace, clone_behavior = Ignore)]
struct Kept(Arc<dyn Fn() -> Observer + Send + Sync>);

/// Spawns an observer that comes back if it is despawned, as by a game that sweeps up after a level.
pub(crate) fn keep_observer(world: &mut World, make: impl Fn() -> Observer + Send + Sync + 'static) {
    world.spawn((make(), Kept(Arc::new(make))));
}

fn replace(mut world: DeferredWorld, HookContext { entity, .. }: HookContext) {
    if let Some(kept) = world.get::<Kept>(entity).cloned() {
        world.commands().spawn((kept.0(), kept));
    }
}
