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
    ///
    /// It looks at once and then in each frame. It gives `Err` if the entity goes, or if the asset
    /// that one of those components or a `ScenePatchInstance` holds fails to load.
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
            let (is_ready, asset) = instance::<WorldAssetRoot>(world, root)
                .or_else(|| instance::<DynamicWorldRoot>(world, root))
                .unwrap_or_else(|| {
                    (
                        root.contains::<WasReady>(),
                        root.get().map(|it: &ScenePatchInstance| it.0.id().untyped()),
                    )
                });
            match asset.filter(|_| !is_ready).and_then(|id| failure(world, id)) {
                Some(error) => Err(error.into()),
                None => Ok(is_ready.then_some(())),
            }
        };
        each_frame_until(Location::caller(), || "a scene".into(), look)
    }
}

/// Whether the world that a `Root` asks for has been spawned, and its asset.
fn instance<Root: AsAssetId>(world: &World, entity: EntityRef) -> Option<(bool, Option<UntypedAssetId>)> {
    let root = entity.get_ref::<Root>()?;
    let is_ready = |instance: Ref<WorldInstance>| {
        // An instance that is older than the root is about to be replaced.
        !root.last_changed().is_newer_than(instance.last_changed(), world.read_change_tick())
            && world.get_resource::<WorldInstanceSpawner>().is_some_and(|it| it.instance_is_ready(**instance))
    };
    Some((entity.get_ref().is_some_and(is_ready), Some(root.as_asset_id().untyped())))
}

fn failure(world: &World, asset: UntypedAssetId) -> Option<CoroutineError> {
    match world.get_resource::<AssetServer>()?.get_load_states(asset)? {
        (LoadState::Failed(error), ..) | (.., RecursiveDependencyLoadState::Failed(error)) => {
            Some(CoroutineError::Asset(error.to_string()))
        }
        _ => None,
    }
}
