use super::{
    body::SavedCoroutine,
    data::Data,
    entry::{Control, Entry, Live, name_in},
    error::SaveError,
    leftovers::SharedLeftovers,
    tasks,
    writer::{Writer, Written},
};
use crate::{
    age::Age,
    handle::checked_speed,
    task::{Asked, Hub, Mail, Task, Why},
};
use bevy_ecs::{entity::MapEntities, prelude::*};
use bevy_platform::collections::HashMap;
use bevy_reflect::{Reflect, ReflectDeserialize, ReflectSerialize, std_traits::ReflectDefault};
use core::{
    fmt,
    hash::{Hash, Hasher},
};
use serde::{Deserialize, Deserializer, Serialize, Serializer, ser::Error};
use smallvec::SmallVec;
use std::sync::{Arc, Weak};

/// An entity's saved coroutines, as plain data that is always up to date. Clone it, compare it, or
/// serialize it with serde or reflection, as any other component.
///
/// Inserting one, or assigning one over it, goes on from that state: the coroutines that it replaces
/// vanish without cleaning up, and no effect is repeated. Removing it or despawning the entity stops
/// them, and their clean-ups run.
///
/// So to add one to an entity that may have some, use `start_coroutine` or [`start`](Self::start).
///
/// They run in the entity's [`Coroutines`](crate::Coroutines), so groups, guards, traces and all else
/// treat them as any others. Only the pause and speed that are set here or by a handle are saved.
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
#[derive(Default, Reflect)]
#[reflect(opaque, Component, Clone, Debug, Default, Hash, PartialEq, Serialize, Deserialize)]
#[type_path = "bevy_yield"]
pub struct SavedCoroutines {
    pub(super) entries: SmallVec<[Entry; 1]>,
    /// Set while this very value is on an entity.
    pub(super) address: Option<Address>,
    /// The command that begins its new coroutines is on its way.
    pub(super) begins_at_flush: bool,
    /// What the load that is under way has yet to clean up.
    pub(super) leftovers: Weak<SharedLeftovers>,
    /// The indices of the entries, by name. It is made when a name is first looked for.
    by_name: Option<Box<HashMap<String, Vec<usize>>>>,
}

/// The way from a component to the runtime.
#[derive(Clone)]
pub(super) struct Address {
    pub hub: Arc<Hub>,
    pub entity: Entity,
    pub jobs: &'static Jobs,
}

/// What a component has the runtime do for it, which this file cannot name.
pub(super) struct Jobs {
    /// Sees to what has been asked of loads.
    pub attach: fn(&mut World),
    pub start: fn(&mut World, Entity, &Arc<Task>),
}

impl Address {
    /// Has the runtime look at the entity's component, the next time that it looks at anything.
    pub fn ask_to_load(&self) {
        let is_first = self.hub.loads.asked.with(|asked| {
            self.hub.loads.set_incomplete(true);
            asked.push((self.entity, Asked::Load(Age::now())));
            asked.len() == 1
        });
        if is_first {
            self.hub.post(Mail::Job(Box::new(self.jobs.attach)));
        }
    }
}

impl SavedCoroutines {
    /// A component with one coroutine, which begins at the first flush after it is inserted.
    pub fn new(coroutine: impl Into<SavedCoroutine>) -> Self {
        Self::default().with(coroutine)
    }

    /// Adds another coroutine, which begins after those before it.
    #[must_use]
    pub fn with(mut self, coroutine: impl Into<SavedCoroutine>) -> Self {
        self.push(Entry::New(Arc::new(coroutine.into().into_record())));
        self
    }

    /// Starts a coroutine. There is no world here, so the body begins in the next pass.
    pub fn start(&mut self, coroutine: impl Into<SavedCoroutine>) {
        let Some(Address { hub, entity, jobs }) = self.address.clone() else {
            let mut record = coroutine.into().into_record();
            record.head.settings.order = Age::now();
            return self.push(Entry::Held(Arc::new(record)));
        };
        let (run, settings, _) = coroutine.into().into_run();
        let task = tasks::task(&run, &settings);
        self.push(Entry::Live(Live::new(task.clone(), run)));
        hub.post(Mail::Job(Box::new(move |world| (jobs.start)(world, entity, &task))));
    }

    pub(super) fn push(&mut self, entry: Entry) {
        // A world in which no pass runs must not fill up either.
        if self.entries.len() == self.entries.capacity() && self.sweep() {
            self.entries.reserve(self.entries.len() + 1);
        }
        if let Some(by_name) = &mut self.by_name {
            by_name.entry(entry.name().into_owned()).or_default().push(self.entries.len());
        }
        self.entries.push(entry);
    }

    /// Lets go of the coroutines that have ended. Gives whether there were any.
    pub(super) fn sweep(&mut self) -> bool {
        let has_ended = |entry: &Entry| matches!(entry, Entry::Live(live) if live.task.has_ended());
        if !self.entries.iter().any(has_ended) {
            return false;
        }
        self.retain(|entry| !has_ended(entry) || entry.snapshot().map(|left| *entry = left).is_some());
        if self.entries.capacity() > 4 * self.entries.len() + 4 {
            self.entries.shrink_to_fit();
        }
        true
    }

    pub(super) fn retain(&mut self, keep: impl FnMut(&mut Entry) -> bool) {
        self.entries.retain(keep);
        self.by_name = None;
    }

    /// Stops the coroutines with this name, be it explicit or that of their body.
    pub fn stop_named(&mut self, name: impl AsRef<str>) {
        let entries = &mut self.entries;
        let by_name = self.by_name.get_or_insert_with(|| {
            let mut by_name = Box::<HashMap<_, Vec<_>>>::default();
            for (index, entry) in entries.iter().enumerate() {
                by_name.entry(entry.name().into_owned()).or_default().push(index);
            }
            by_name
        });
        for index in by_name.remove(name.as_ref()).unwrap_or_default() {
            entries[index].control(Control::Stop(Why::Name));
        }
    }

    /// Stops all of them.
    pub fn stop_all(&mut self) {
        self.control(Control::Stop(Why::Entity));
    }

    /// Pauses the coroutines that there are now, until [`resume`](Self::resume).
    pub fn pause(&mut self) {
        self.control(Control::Pause(true));
    }

    /// Lifts [`pause`](Self::pause). Any other kind of pause stays.
    pub fn resume(&mut self) {
        self.control(Control::Pause(false));
    }

    /// Scales the clocks of the coroutines that there are now, as a handle's
    /// [`set_speed`](crate::CoroutineHandle::set_speed) does. Their branches follow them.
    #[track_caller]
    pub fn set_speed(&mut self, speed: impl Into<f64>) {
        let Some(speed) = checked_speed(speed.into()) else { return };
        for entry in self.entries.iter_mut().filter(|entry| !entry.has_parent_here()) {
            entry.control(Control::Speed(speed));
        }
    }

    /// [`skip`](crate::CoroutineHandle::skip)s the coroutines together.
    pub fn skip(&mut self) {
        self.control(Control::Skip(Age::now()));
        Task::skip_all(self.live().map(|live| &live.task));
    }

    fn control(&mut self, control: Control) {
        for entry in &mut self.entries {
            entry.control(control);
        }
    }

    pub(super) fn live(&self) -> impl Iterator<Item = &Live> {
        self.entries.iter().filter_map(|entry| if let Entry::Live(live) = entry { Some(live) } else { None })
    }

    /// How many coroutines are running or paused.
    pub fn len(&self) -> usize {
        self.entries.iter().filter(|entry| entry.is_alive()).count()
    }

    /// Whether no coroutine is running or paused.
    pub fn is_empty(&self) -> bool {
        !self.entries.iter().any(Entry::is_alive)
    }

    /// Whether a coroutine with this name is running or paused.
    pub fn is_running(&self, name: impl AsRef<str>) -> bool {
        self.entries.iter().any(|entry| entry.is_alive() && entry.name() == name.as_ref())
    }

    /// The name of each coroutine that could not be loaded, and why. Their data is kept and written
    /// again, so a later build can still load them.
    pub fn failures(&self) -> impl Iterator<Item = (&str, &SaveError)> {
        self.entries.iter().filter_map(|entry| match entry {
            Entry::Failed(failure) => Some((name_in(&failure.data), &failure.why)),
            _ => None,
        })
    }

    /// Drops the data of the [`failures`](Self::failures). Those of their clean-ups that still fit run
    /// before the next pass, so that nothing stays as they have left it.
    pub fn forget_failures(&mut self) {
        for entry in &mut self.entries {
            if let Entry::Failed(failure) = entry {
                *entry = Entry::Forgotten(Box::new(core::mem::take(&mut failure.data)));
            }
        }
        self.ask_to_load();
    }

    /// A hash of the state that is the same on every machine, for finding where two runs part. It leaves
    /// out entity ids, which differ between peers. `Hash` uses it.
    pub fn checksum(&self) -> u64 {
        self.write(Writer::CHECKSUM).hash()
    }

    fn write(&self, writer: Writer) -> Written {
        writer.list(self.entries.iter().filter_map(|entry| entry.write(writer)))
    }

    fn of(entries: impl Iterator<Item = Entry>) -> Self {
        Self {
            entries: entries.collect(),
            address: None,
            begins_at_flush: false,
            leftovers: Weak::new(),
            by_name: None,
        }
    }

    pub(super) fn ask_to_load(&self) {
        if let Some(address) = &self.address {
            address.ask_to_load();
        }
    }
}

/// Covers an assignment, which runs no hook.
impl Drop for SavedCoroutines {
    fn drop(&mut self) {
        self.ask_to_load();
    }
}

impl Clone for SavedCoroutines {
    fn clone(&self) -> Self {
        Self::of(self.entries.iter().filter_map(Entry::snapshot))
    }
}

impl PartialEq for SavedCoroutines {
    fn eq(&self, other: &Self) -> bool {
        Writer::COMPARISONS.iter().all(|&writer| self.write(writer).hash() == other.write(writer).hash())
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
        let mut needs_load = false;
        for entry in &mut self.entries {
            match entry {
                Entry::New(record) | Entry::Held(record) => _ = Arc::make_mut(record).map_entities(mapper),
                Entry::Unread(data) | Entry::Forgotten(data) => _ = data.map_entities(mapper),
                Entry::Failed(failure) => {
                    // It may have failed for want of this mapping.
                    if failure.data.map_entities(mapper) && matches!(failure.why, SaveError::NoParent(_)) {
                        *entry = Entry::from_data(core::mem::take(&mut failure.data));
                        needs_load = true;
                    }
                }
                Entry::Live(live) => {
                    if let Some(Ok(mut record)) = live.run.snapshot(&live.task)
                        && Arc::make_mut(&mut record).map_entities(mapper)
                    {
                        // Before the old task is stopped, so that it has not ended when that is seen to.
                        if let Some(address) = &self.address {
                            address.ask_to_load();
                        }
                        *entry = Entry::Held(record);
                    }
                }
                Entry::Ended(_) => {}
            }
        }
        if let Some(shared) = self.leftovers.upgrade() {
            // The mapper is a user's code, which must not run under the lock.
            let mut all = shared.with(core::mem::take);
            for leftovers in &mut all {
                leftovers.map_entities(mapper);
            }
            shared.with(|kept| *kept = all);
        }
        if needs_load {
            self.ask_to_load();
        }
    }
}

impl Serialize for SavedCoroutines {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut all = Vec::new();
        for entry in &self.entries {
            let Some(data) = entry.write(Writer::Tree).map(Written::into_tree) else { continue };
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
        Ok(Self::of(all.into_iter().map(Entry::from_data)))
    }
}

impl fmt::Debug for SavedCoroutines {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let names: Vec<_> = self.entries.iter().filter(|entry| entry.is_alive()).map(Entry::name).collect();
        f.debug_tuple("SavedCoroutines").field(&names).finish()
    }
}
