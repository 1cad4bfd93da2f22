//! Waiting for a spawned scene.

use super::look::each_frame_until;
use crate::{co::CoEntity, error::CoroutineError, owner::WasReady};
use bevy_asset::{AsAssetId, AssetServer, LoadState, RecursiveDependencyLoadState, UntypedAssetId};
use bevy_ecs::prelude::*;
use bevy_scene::ScenePatchInstance;
use bevy_world_serialization::{DynamicWorldRoot, WorldAssetRoot, WorldInstance, WorldInstanceSpawner};
use core::panic::Location;

impl CoEntity {
    /// Waits until the scene on this entity has been spawned, with all its descendants: a
    /// `WorldAssetRoot` such as a glTF, a `DynamicWorldRoot`, or the first `bsn!` scene that it gets.
    /// The scenes that its descendants hold, such as the models in a level, are waited for too.
    ///
    /// It looks at once and then in each frame. It gives `Err` if the entity goes, or if the asset
    /// that one of those components or a `ScenePatchInstance` holds fails to load.
    ///
    /// A scene that was given to `queue_spawn_scene` or `queue_apply_scene` leaves no handle on its entity. If a
    /// file that it needs is missing, this cannot tell, and waits for ever. Put a [`timeout`](crate::Co::timeout) around it.
    ///
    /// ```
    /// # use {bevy_ecs::prelude::*, bevy_world_serialization::prelude::*, bevy_yield::prelude::*};
    /// async fn spawn_knight(co: Co) -> Result<Entity> {
    ///     let knight = co.spawn(WorldAssetRoot(co.load("knight.glb#Scene0").await?));
    ///     co.on(knight).scene_ready().await?;
    ///     Ok(knight)
    /// }
    /// ```
    #[track_caller]
    pub fn scene_ready(self) -> impl Future<Output = Result> + Send {
        let look = move |world: &mut World| {
            let root = world.get_entity(self.id()).map_err(|_| self.missing())?;
            let mut is_ready = is_spawned(world, root)?.unwrap_or_else(|| root.contains::<WasReady>());
            let mut to_visit = children(root).to_vec();
            while let Some(entity) = to_visit.pop() {
                let Ok(descendant) = world.get_entity(entity) else { continue };
                is_ready &= is_spawned(world, descendant)?.unwrap_or(true);
                to_visit.extend(children(descendant));
            }
            Ok(is_ready.then_some(()))
        };
        each_frame_until(Location::caller(), || "a scene".into(), look)
    }
}

fn children(entity: EntityRef<'_>) -> &[Entity] {
    entity.get::<Children>().map_or(&[], |children| children)
}

/// Whether the scene whose handle this entity holds is there. Gives `None` if it holds none.
fn is_spawned(world: &World, entity: EntityRef) -> Result<Option<bool>, CoroutineError> {
    let patch =
        || Some((entity.contains::<WasReady>(), entity.get::<ScenePatchInstance>()?.0.id().untyped()));
    let scene =
        instance::<WorldAssetRoot>(world, entity).or_else(|| instance::<DynamicWorldRoot>(world, entity));
    let Some((is_ready, asset)) = scene.or_else(patch) else { return Ok(None) };
    if !is_ready && let Some(error) = failure(world, asset) {
        return Err(error);
    }
    Ok(Some(is_ready))
}

/// Whether the world that a `Root` asks for has been spawned, and its asset.
fn instance<Root: AsAssetId>(world: &World, entity: EntityRef) -> Option<(bool, UntypedAssetId)> {
    let root = entity.get_ref::<Root>()?;
    let is_ready = |instance: Ref<WorldInstance>| {
        // An instance that is older than the root is about to be replaced.
        !root.last_changed().is_newer_than(instance.last_changed(), world.read_change_tick())
            && world.get_resource::<WorldInstanceSpawner>().is_some_and(|it| it.instance_is_ready(**instance))
    };
    Some((entity.get_ref().is_some_and(is_ready), root.as_asset_id().untyped()))
}

fn failure(world: &World, asset: UntypedAssetId) -> Option<CoroutineError> {
    match world.get_resource::<AssetServer>()?.get_load_states(asset)? {
        (LoadState::Failed(error), ..) | (.., RecursiveDependencyLoadState::Failed(error)) => {
            Some(CoroutineError::Asset(error.to_string()))
        }
        _ => None,
    }
}
