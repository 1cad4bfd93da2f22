use super::{
    body::SavedCoroutine,
    data::Data,
    entry::Entry,
    error::SaveError,
    loading::{self, Link},
    record::Settings,
};
use crate::{handle::checked_speed, task::Task};
use bevy_ecs::{entity::MapEntities, prelude::*};
use bevy_reflect::{Reflect, ReflectDeserialize, ReflectSerialize, std_traits::ReflectDefault};
use core::{
    fmt,
    hash::{Hash, Hasher},
};
use serde::{Deserialize, Deserializer, Serialize, Serializer, ser::Error};

/// An entity's saved coroutines, as plain data that is always up to date. Clone it, compare it, or
/// serialize it with serde or reflection, as any other component.
///
/// Inserting one, or assigning one over it, goes on from that state: the coroutines that it replaces
/// vanish without cleaning up, and no effect is repeated. Removing it or despawning the entity stops
/// them, and their clean-ups run.
///
/// They run in the entity's [`Coroutines`](crate::Coroutines), so groups, guards, traces and all else
/// treat them as any others. Only the pause and speed that are set here are saved.
///
/// ```
/// # use {bevy_app::App, bevy_ecs::prelude::*, bevy_time::TimePlugin, bevy_yield::prelude::*};
/// #[saved]
/// async fn fuse(co: SavedCo) {
///     co.frames(10).await;
///     co.despawn().await
/// }
///
/// let mut app = App::new();
/// app.add_plugins((TimePlugin, CoroutinePlugin::default())).register_saved::<fuse>();
/// let bomb = app.world_mut().spawn(SavedCoroutines::new(fuse())).id();
/// let lit = app.world().get::<SavedCoroutines>(bomb).unwrap().clone();
///
/// app.step_frames(9).world_mut().entity_mut(bomb).insert(lit);
/// assert!(app.step_frames(9).world().get_entity(bomb).is_ok());
/// assert!(app.step_frames(1).world().get_entity(bomb).is_err());
/// ```
#[derive(Component, Default, Reflect)]
#[component(on_insert = loading::on_insert, on_discard = loading::on_discard, on_remove = loading::on_remove, map_entities)]
#[reflect(opaque, Component, Clone, Debug, Default, Hash, PartialEq, Serialize, Deserialize)]
#[type_path = "bevy_yield"]
pub struct SavedCoroutines {
    pub(super) entries: Vec<Entry>,
    /// Set while this very value is on an entity.
    pub(super) link: Option<Link>,
    /// How many of the entries have ended.
    pub(super) ended: usize,
}

impl SavedCoroutines {
    /// A component with one coroutine, which begins at the first flush after it is inserted.
    pub fn new(coroutine: impl Into<SavedCoroutine>) -> Self {
        Self::default().with(coroutine)
    }

    /// Adds another coroutine, which begins after those before it.
    #[must_use]
    pub fn with(mut self, coroutine: impl Into<SavedCoroutine>) -> Self {
        self.entries.reserve_exact(1);
        self.entries.push(Entry::New(coroutine.into().into_snapshot()));
        self
    }

    /// Starts a coroutine. There is no world here, so the body begins in the next pass.
    pub fn start(&mut self, coroutine: impl Into<SavedCoroutine>) {
        self.entries.push(Entry::Held(coroutine.into().into_snapshot()));
        self.link.iter().for_each(Link::ask_to_load);
    }

    /// Stops the coroutines with this name, be it explicit or that of their body.
    pub fn stop_named(&mut self, name: impl AsRef<str>) {
        let named = self.entries.iter_mut().filter(|entry| entry.name() == name.as_ref());
        named.for_each(|entry| entry.control(|settings| settings.is_stopped = true));
    }

    /// Stops all of them.
    pub fn stop_all(&mut self) {
        self.control(|settings| settings.is_stopped = true);
    }

    /// Pauses the coroutines that there are now, until [`resume`](Self::resume).
    pub fn pause(&mut self) {
        self.control(|settings| settings.is_paused = true);
    }

    /// Lifts [`pause`](Self::pause). Any other kind of pause stays.
    pub fn resume(&mut self) {
        self.control(|settings| settings.is_paused = false);
    }

    /// Scales the clocks of the coroutines that there are now, as a handle's
    /// [`set_speed`](crate::CoroutineHandle::set_speed) does.
    #[track_caller]
    pub fn set_speed(&mut self, speed: impl Into<f64>) {
        if let Some(speed) = checked_speed(speed.into()) {
            self.control(|settings| settings.speed = speed);
        }
    }

    /// [`skip`](crate::CoroutineHandle::skip)s the coroutines together.
    pub fn skip(&mut self) {
        self.control(|settings| settings.is_skipping = true);
        let task = |entry: &Entry| if let Entry::Live(live) = entry { Some(live.task.clone()) } else { None };
        Task::skip_all(&self.entries.iter().filter_map(task).collect::<Vec<_>>());
    }

    fn control(&mut self, change: impl Fn(&mut Settings)) {
        self.entries.iter_mut().for_each(|entry| entry.control(&change));
    }

    /// How many coroutines are running or paused.
    pub fn len(&self) -> usize {
        self.entries.iter().filter(|entry| entry.is_alive()).count()
    }

    /// Whether no coroutine is running or paused.
    pub fn is_empty(&self) -> bool {
        !self.entries.iter().any(Entry::is_alive)
    }

    /// The name of each coroutine that could not be loaded, and why. Their data is kept and written
    /// again, so a later build can still load them.
    pub fn failures(&self) -> impl Iterator<Item = (&str, &SaveError)> {
        self.entries.iter().filter_map(|entry| match entry {
            Entry::Failed { why, .. } => Some((entry.name(), why)),
            _ => None,
        })
    }

    /// Drops the data of the [`failures`](Self::failures).
    pub fn forget_failures(&mut self) {
        self.entries.retain(|entry| !matches!(entry, Entry::Failed { .. }));
    }

    /// A hash of the state that is the same on every machine, for finding where two runs part. It leaves
    /// out entity ids, which differ between peers. `Hash` uses it.
    pub fn checksum(&self) -> u64 {
        let mut hasher = fnv::FnvHasher::default();
        hasher.write(&self.to_data(false).bytes(false));
        hasher.finish()
    }

    fn to_data(&self, with_order: bool) -> Data {
        Data::List(self.entries.iter().filter_map(|entry| entry.to_data(with_order)).collect())
    }

    fn of(entries: Vec<Entry>) -> Self {
        Self { entries, link: None, ended: 0 }
    }
}

/// Covers an assignment, which runs no hook.
impl Drop for SavedCoroutines {
    fn drop(&mut self) {
        self.entries.clear();
        self.link.iter().for_each(Link::ask_to_load);
    }
}

impl Clone for SavedCoroutines {
    fn clone(&self) -> Self {
        let mut entries = Vec::with_capacity(self.entries.len());
        entries.extend(self.entries.iter().filter_map(Entry::snapshot));
        Self::of(entries)
    }
}

impl PartialEq for SavedCoroutines {
    fn eq(&self, other: &Self) -> bool {
        self.to_data(false).bytes(true) == other.to_data(false).bytes(true)
    }
}

impl Eq for SavedCoroutines {}

impl Hash for SavedCoroutines {
    fn hash<H: Hasher>(&self, state: &mut H) {
        state.write(&self.checksum().to_le_bytes());
    }
}

impl MapEntities for SavedCoroutines {
    fn map_entities<E: EntityMapper>(&mut self, mapper: &mut E) {
        for entry in &mut self.entries {
            if let Entry::Failed { data, .. } = entry {
                data.map_entities(mapper);
            } else if let Some(mut data) = entry.to_data(true)
                && data.map_entities(mapper)
            {
                *entry = Entry::from_data(data);
            }
        }
        self.link.iter().for_each(Link::ask_to_load);
    }
}

impl Serialize for SavedCoroutines {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut all = Vec::new();
        for (entry, data) in self.entries.iter().filter_map(|entry| Some((entry, entry.to_data(true)?))) {
            if let Some((path, what)) = data.find_unwritable(0) {
                let why = match path.strip_prefix('.') {
                    Some(path) => SaveError::Unwritable { path: path.into(), what },
                    None => SaveError::Executing,
                };
                return Err(Error::custom(format!(
                    "saved coroutine `{}` cannot be written: {why}",
                    entry.name()
                )));
            }
            all.push(data);
        }
        Serialize::serialize(&Data::List(all), serializer)
    }
}

impl<'de> Deserialize<'de> for SavedCoroutines {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let all = match Deserialize::deserialize(deserializer)? {
            Data::List(all) => all,
            foreign => vec![foreign],
        };
        Ok(Self::of(all.into_iter().map(Entry::from_data).collect()))
    }
}

impl fmt::Debug for SavedCoroutines {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let names: Vec<_> = self.entries.iter().filter(|entry| entry.is_alive()).map(Entry::name).collect();
        f.debug_tuple("SavedCoroutines").field(&names).finish()
    }
}
