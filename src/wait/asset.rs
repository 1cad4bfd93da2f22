use super::condition::each_frame_until;
use crate::{
    Co, CoroutineError,
    scheduler::{Purpose, try_world},
};
use bevy_asset::{
    Asset, AssetPath, AssetServer, Assets, Handle, LoadState, RecursiveDependencyLoadState, UntypedAssetId,
};
use bevy_ecs::prelude::*;
use core::{any::type_name, panic::Location};

/// How far a set of assets has come. From [`Co::load_progress`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct LoadProgress {
    /// How many are loaded, with all that they depend on.
    pub loaded: usize,
    /// How many have failed, or were never given to the asset server.
    pub failed: usize,
    /// How many there are.
    pub total: usize,
}

impl LoadProgress {
    /// The share that is loaded, from 0.0 to 1.0. An empty set is fully loaded.
    pub fn fraction(self) -> f32 {
        match self.total {
            0 => 1.0,
            total => self.loaded as f32 / total as f32,
        }
    }

    /// Whether none is still loading.
    pub fn is_settled(self) -> bool {
        self.loaded + self.failed == self.total
    }
}

impl Co {
    /// Starts loading an asset, and waits for it and all that it depends on. A missing or broken
    /// file gives `Err`, and loading it again tries again.
    ///
    /// ```
    /// # use {bevy_asset::{Asset, Handle}, bevy_ecs::prelude::*, bevy_yield::prelude::*};
    /// async fn load_or_default<A: Asset>(co: Co, path: &'static str) -> Handle<A> {
    ///     co.load(path).await.unwrap_or_default()
    /// }
    /// ```
    #[track_caller]
    pub fn load<A: Asset>(
        self,
        path: impl Into<AssetPath<'static>>,
    ) -> impl Future<Output = Result<Handle<A>>> + Send {
        let (path, site) = (path.into(), Location::caller());
        let started = try_world(|world| start_loading::<A>(world, path)).flatten();
        async move {
            let handle = started?;
            each_frame_until(Purpose::Asset, site, |world| has_arrived(world, &handle)).await?;
            Ok(handle)
        }
    }

    /// Waits for an asset and all that it depends on. It gives `Err` if that fails, or if the asset
    /// is neither there nor being loaded.
    #[track_caller]
    pub fn loaded<A: Asset>(self, handle: &Handle<A>) -> impl Future<Output = Result> + Send + use<A> {
        let handle = handle.clone();
        let test = move |world: &mut World| has_arrived(world, &handle);
        each_frame_until(Purpose::Asset, Location::caller(), test)
    }

    /// How far the asset server has come with a set of handles or ids, typed or not.
    pub fn load_progress(
        self,
        assets: impl IntoIterator<Item: Into<UntypedAssetId>>,
    ) -> Result<LoadProgress> {
        try_world(|world| {
            let server = server(world)?;
            let mut progress = LoadProgress::default();
            for id in assets {
                progress.total += 1;
                match is_loaded(server, id.into()) {
                    Ok(is_loaded) => progress.loaded += usize::from(is_loaded),
                    Err(_) => progress.failed += 1,
                }
            }
            Ok(progress)
        })?
    }
}

fn server(world: &World) -> Result<&AssetServer, CoroutineError> {
    let server = world.get_resource();
    server.ok_or(CoroutineError::NoResource(type_name::<AssetServer>()))
}

fn start_loading<A: Asset>(world: &World, path: AssetPath<'static>) -> Result<Handle<A>, CoroutineError> {
    let server = server(world)?;
    // The server would panic on a type that it does not know.
    if !world.contains_resource::<Assets<A>>() {
        return Err(CoroutineError::NoResource(type_name::<Assets<A>>()));
    }
    let handle = server.load(&path);
    match handle.path() {
        Some(_) => Ok(handle),
        None => Err(CoroutineError::Asset(format!("the server refused the path `{path}`"))),
    }
}

fn has_arrived<A: Asset>(world: &World, handle: &Handle<A>) -> Result<Option<()>> {
    let server = server(world)?;
    let is_there = || (world.get_resource::<Assets<A>>()).is_some_and(|all| all.contains(handle));
    let is_made_in_code = !server.is_managed(handle) && is_there();
    Ok((is_made_in_code || is_loaded(server, handle.into())?).then_some(()))
}

fn is_loaded(server: &AssetServer, id: UntypedAssetId) -> Result<bool, CoroutineError> {
    match server.get_load_states(id) {
        Some((LoadState::Failed(error), ..) | (.., RecursiveDependencyLoadState::Failed(error))) => {
            Err(CoroutineError::Asset(error.to_string()))
        }
        None | Some((LoadState::NotLoaded, ..)) => {
            Err(CoroutineError::Asset(format!("{id} is not being loaded")))
        }
        Some((own, _, dependencies)) => Ok(own.is_loaded() && dependencies.is_loaded()),
    }
}
