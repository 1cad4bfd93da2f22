use super::look::each_frame_until;
use crate::{coroutine::Co, error::CoroutineError, runtime::try_world};
use bevy_asset::{
    Asset, AssetPath, AssetServer, Assets, Handle, LoadState, RecursiveDependencyLoadState, UntypedAssetId,
};
use bevy_ecs::prelude::*;
use bevy_platform::collections::{HashMap, HashSet};
use core::{
    any::{TypeId, type_name},
    panic::Location,
};

/// How far a set of assets has come. From [`Co::load_progress`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct LoadProgress {
    /// How many are loaded, with all that they depend on.
    pub loaded: usize,
    /// How many have failed, or are neither there nor being loaded.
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
        let path = path.into();
        let site = Location::caller();
        let started = try_world(|world| start_loading::<A>(world, path)).flatten();
        async move {
            let handle = started?;
            each_frame_until(site, || "an asset".into(), |world| has_arrived(world, &handle)).await?;
            Ok(handle)
        }
    }

    /// Waits for an asset and all that it depends on. It gives `Err` if that fails, or if the asset
    /// is neither there nor being loaded.
    #[track_caller]
    pub fn loaded<A: Asset>(self, handle: &Handle<A>) -> impl Future<Output = Result> + Send + use<A> {
        let handle = handle.clone();
        let test = move |world: &mut World| has_arrived(world, &handle);
        each_frame_until(Location::caller(), || "an asset".into(), test)
    }

    /// How far a set of handles or ids has come, typed or not. An asset that was made in code is loaded.
    pub fn load_progress(
        self,
        assets: impl IntoIterator<Item: Into<UntypedAssetId>>,
    ) -> Result<LoadProgress> {
        try_world(|world| {
            server(world)?;
            let mut progress = LoadProgress::default();
            for id in assets {
                progress.total += 1;
                match is_loaded(world, id.into()) {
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

/// Gives an asset's dependencies, if it is there.
type Lookup = fn(&World, UntypedAssetId) -> Option<Vec<UntypedAssetId>>;

/// Bevy cannot look an asset up without its type, so the types that have been waited for are kept.
#[derive(Resource, Default)]
struct Lookups(HashMap<TypeId, Lookup>);

fn has_arrived<A: Asset>(world: &mut World, handle: &Handle<A>) -> Result<Option<()>> {
    world.get_resource_or_init::<Lookups>().0.entry(TypeId::of::<A>()).or_insert(|world, id| {
        let mut dependencies = Vec::new();
        let asset = world.get_resource::<Assets<A>>()?.get(id.try_typed().ok()?)?;
        asset.visit_dependencies(&mut |dependency| dependencies.push(dependency));
        Some(dependencies)
    });
    Ok(is_loaded(world, handle.into())?.then_some(()))
}

/// The server's word stands, but for two cases in which it says "loading" for ever: a dependency that
/// was made in code, and a file that has been asked for a label which it lacks.
fn is_loaded(world: &World, root: UntypedAssetId) -> Result<bool, CoroutineError> {
    let server = server(world)?;
    let mut to_visit = vec![root];
    let mut seen = HashSet::new();
    let mut is_unexplained = false;
    let mut is_explained = false;
    while let Some(id) = to_visit.pop() {
        let lookup = world.get_resource::<Lookups>().and_then(|all| all.0.get(&id.type_id()));
        let found = lookup.map(|lookup| lookup(world, id));
        let missing = || CoroutineError::Asset(format!("{id} is neither there nor being loaded"));
        let dependencies = match (server.get_load_states(id), found) {
            (Some((LoadState::Failed(error), ..) | (.., RecursiveDependencyLoadState::Failed(error))), _) => {
                return Err(CoroutineError::Asset(error.to_string()));
            }
            (None | Some((LoadState::NotLoaded | LoadState::Loaded, ..)), Some(None)) => {
                return Err(missing());
            }
            (Some((LoadState::Loaded, _, RecursiveDependencyLoadState::Loaded)), _) => continue,
            (Some((LoadState::Loaded, ..)), Some(Some(dependencies))) => {
                is_unexplained = true;
                dependencies
            }
            (_, Some(Some(dependencies))) => {
                is_explained = true;
                dependencies
            }
            // Only `Assets` hands out such an id without the server knowing.
            (None, None) if matches!(id, UntypedAssetId::Index { .. }) || id != root => {
                is_explained = true;
                continue;
            }
            (None | Some((LoadState::NotLoaded, ..)), None) => return Err(missing()),
            (Some(_), _) => return Ok(false),
        };
        to_visit.extend(dependencies.into_iter().filter(|&dependency| seen.insert(dependency)));
    }
    Ok(is_explained || !is_unexplained)
}
