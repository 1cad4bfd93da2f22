//! Subscriptions as values.

use super::{
    data::{Data, map_entity},
    format, names,
    read::{from_data, from_own_data},
    types::{Connecting, Link, ReflectLink, Saveable, Types},
    writer::{VARIABLES, Writer, Written},
};
use crate::{
    age::Age,
    co::messages_mut,
    coroutine::Co,
    owner::keep_observer,
    runtime::{Runtime, try_world},
    wait::{
        Listen, Source, SourceName, Subscription, Take, anywhere, follow_messages, listen_again,
        on_entity_again,
    },
};
use bevy_ecs::{prelude::*, world::DeferredWorld};
use bevy_platform::collections::HashSet;
use bevy_reflect::impl_reflect_opaque;
use core::{
    any::{Any, type_name},
    fmt,
    panic::Location,
};

/// A [`Subscription`] to messages that a saved body can keep in a variable. From
/// [`SavedCo::messages`](crate::SavedCo::messages). Await the next one with `subscription.next().await`.
///
/// Its clones read the same messages: each goes to whichever asks first.
pub struct SavedSubscription<M>(pub(super) Subscription<M>);

impl<M: Message + Clone> SavedSubscription<M> {
    /// The next message, if one has come already.
    pub fn try_next(&mut self) -> Option<M> {
        self.0.try_next()
    }

    /// Discards all that has come so far.
    pub fn clear(&mut self) {
        self.0.clear();
    }
}

impl<M: Message + Clone> Clone for SavedSubscription<M> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<M> fmt::Debug for SavedSubscription<M> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("SavedSubscription").finish_non_exhaustive()
    }
}

impl_reflect_opaque!((in bevy_yield) SavedSubscription<M: Message + Saveable>(Clone, Link));

impl<M: Message + Saveable> Link for SavedSubscription<M> {
    fn detached(&self) -> Self {
        Self(self.0.detached())
    }

    fn connect(&mut self, connecting: &mut Connecting) {
        self.0.connect(connecting);
    }

    fn write(&self, writer: Writer) -> Written {
        note_messages::<M>();
        self.0.write(writer)
    }

    fn from_data(data: &Data) -> Result<Self, String> {
        note_messages::<M>();
        // Its type says what it listens for, whatever that was called.
        let saved = match data.items() {
            [unread, Data::Bool(wants_one)] => format::Subscription {
                order: Age::now().0,
                kind: MESSAGES.into(),
                module: String::new(),
                target: None,
                wants_one: *wants_one,
                variables: unread.clone(),
            },
            _ => from_own_data(data)?,
        };
        read(&format::Subscription { module: type_name::<M>().into(), ..saved }).map(Self)
    }

    fn map_entities(&mut self, mapper: &mut dyn EntityMapper) -> bool {
        Link::map_entities(&mut self.0, mapper)
    }

    fn samples() -> Vec<Data> {
        let in_format_1 = |unread| Data::List(vec![unread, Data::Bool(false)]);
        Types::of::<Vec<M>>().samples().into_iter().map(in_format_1).collect()
    }

    fn prepare(world: &mut World) {
        prepare_messages::<M>(world);
    }
}

impl_reflect_opaque!((in bevy_yield) Subscription<T: Saveable>(Clone, Link));

impl<T: Saveable> Link for Subscription<T> {
    fn detached(&self) -> Self {
        let (take, site) = self.take_and_site();
        let mut unread = self.copy_unread();
        Types::of::<Vec<T>>().detach(&mut unread);
        Self::dormant(self.source.clone(), take, site, unread)
    }

    fn connect(&mut self, connecting: &mut Connecting) {
        let Some(source) = self.source.clone().filter(|source| source.is_dormant) else { return };
        let (take, site) = self.take_and_site();
        let mut unread = self.copy_unread();
        *self = connecting.once(source.id, |connecting| {
            Types::of::<Vec<T>>().connect(&mut unread, connecting);
            let target = source.target.map(|target| target.moved_to(connecting.entity(target.id())));
            unread.extend(missed(source.name, target.map(|target| target.id()), connecting.since));
            let site = if site.file() == file!() { connecting.site } else { site };
            let mut live = (source.listen)(source.id, target, take, site);
            live.source = Some(Source { is_dormant: false, target, ..source });
            live.put_first(unread);
            live
        });
    }

    fn write(&self, writer: Writer) -> Written {
        let Some(source) =
            self.source.as_ref().filter(|it| names::find::<Listen<T>>(it.name.0, it.name.1).is_some())
        else {
            return writer
                .unwritable(0, || "a subscription that no saved body has made in its own text".into());
        };
        let types = Types::of::<T>();
        let unread = if types.has_links {
            // An item may hold a subscription, and only one can be looked into at a time.
            Types::of::<Vec<T>>().write(&self.copy_unread(), writer)
        } else {
            self.with_unread(|unread| writer.list(unread.iter().map(|item| types.write(item, writer))))
        };
        let mut fields = writer.fields();
        fields.add_order(source.id);
        fields.add("kind", writer.text(source.name.0));
        fields.add_unhashed("module", || Some(Data::Text(source.name.1.into())));
        fields.add("target", writer.option(source.target.map(|target| writer.entity(target.id()))));
        fields.add("wants_one", writer.bool(self.take_and_site().0 == Take::One));
        fields.add(VARIABLES, unread);
        fields.end()
    }

    fn from_data(data: &Data) -> Result<Self, String> {
        read(&from_own_data(data)?)
    }

    fn map_entities(&mut self, mapper: &mut dyn EntityMapper) -> bool {
        let (take, site) = self.take_and_site();
        let mut unread = self.copy_unread();
        let mut source = self.source.clone();
        let mut has_changed = Types::of::<Vec<T>>().map_entities(&mut unread, mapper);
        if let Some(target) = source.as_mut().and_then(|source| source.target.as_mut()) {
            let mut entity = target.id();
            has_changed |= map_entity(&mut entity, mapper);
            *target = target.moved_to(entity);
        }
        *self = Self::dormant(source, take, site, unread);
        has_changed
    }
}

fn read<T: Saveable>(saved: &format::Subscription) -> Result<Subscription<T>, String> {
    let Some((kind, name, listen)) = names::find::<Listen<T>>(&saved.kind, &saved.module) else {
        return Err(format!(
            "listens for `{}`, which it no longer does",
            names::without_paths(&saved.module)
        ));
    };
    let target = saved.target.map(|entity| Co::new(entity).me());
    let source =
        Source { id: Age::loaded(saved.order), name: (kind, name), target, listen, is_dormant: true };
    let take = if saved.wants_one { Take::One } else { Take::All };
    Ok(Subscription::dormant(Some(source), take, Location::caller(), from_data(&saved.variables)?))
}

const MESSAGES: &str = "messages";
const EVENTS: &str = "events";
const ENTITY_EVENTS: &str = "entity events";

pub(super) fn note_messages<M: Message + Clone>() {
    names::add::<Listen<M>>(MESSAGES, type_name::<M>(), listen_again::<M>);
}

pub(super) fn prepare_messages<M: Message + Clone>(world: &mut World) {
    messages_mut::<M>(world);
    follow_messages::<M>(world);
}

pub(super) fn note_events<E: EventPattern<Event: Clone>>() {
    names::add::<Listen<E::Event>>(EVENTS, type_name::<E>(), |_, _, take, site| anywhere::<E>(take, site));
}

pub(super) fn note_entity_events<E: EventPattern<Event: EntityEvent + Clone>>() {
    names::add::<Listen<E::Event>>(ENTITY_EVENTS, type_name::<E>(), on_entity_again::<E>);
}

/// The events that have come while a load was incomplete, and so had nobody to hear them.
#[derive(Resource, Default)]
pub(super) struct Backlog {
    observed: HashSet<SourceName>,
    events: Vec<Missed>,
}

struct Missed {
    age: Age,
    source: SourceName,
    target: Option<Entity>,
    event: Box<dyn Any + Send + Sync>,
}

impl Backlog {
    pub fn clear(&mut self) {
        self.events = Vec::new();
    }
}

pub(super) fn prepare_events<E: EventPattern<Event: Clone>>(world: &mut World) {
    keep_backlog::<E>(world, EVENTS, |_| None);
}

pub(super) fn prepare_entity_events<E: EventPattern<Event: EntityEvent + Clone>>(world: &mut World) {
    keep_backlog::<E>(world, ENTITY_EVENTS, |event| Some(event.event_target()));
}

fn keep_backlog<E: EventPattern<Event: Clone>>(
    world: &mut World,
    kind: &'static str,
    target_of: fn(&On<E>) -> Option<Entity>,
) {
    let name = (kind, type_name::<E>());
    let keep = move |event: On<E>, mut world: DeferredWorld| {
        if Runtime::is_loading(&world)
            && let Some(mut backlog) = world.get_resource_mut::<Backlog>()
        {
            let target = target_of(&event);
            backlog.events.push(Missed {
                age: Age::now(),
                source: name,
                target,
                event: Box::new(event.event().clone()),
            });
        }
    };
    if world.get_resource_or_init::<Backlog>().observed.insert(name) {
        keep_observer(world, move || Observer::new(keep));
    }
}

fn missed<T: Any + Clone>(name: SourceName, target: Option<Entity>, since: Age) -> Vec<T> {
    let find = |world: &mut World| {
        let events = world.get_resource::<Backlog>().into_iter().flat_map(|backlog| &backlog.events);
        let missed = events.filter(|it| it.age > since && (it.source, it.target) == (name, target));
        missed.filter_map(|it| it.event.downcast_ref().cloned()).collect()
    };
    try_world(find).unwrap_or_default()
}
