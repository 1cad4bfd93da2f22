//! Handles as values.

use super::{
    data::{Data, map_entity},
    format::{self, Reference},
    read::{from_data, from_own_data},
    types::{Connecting, Link, ReflectLink, Saveable, Types},
    write::to_data,
    writer::{VARIABLES, Writer, Written},
};
use crate::{
    age::Age,
    handle::CoroutineHandle,
    owner::Coroutines,
    runtime::try_world,
    task::{Flags, Phase, State, Task},
};
use bevy_ecs::prelude::*;
use bevy_reflect::impl_reflect_opaque;
use std::sync::Arc;

/// The order that other coroutines know a saved one by.
pub(super) fn known_order(task: &Task, state: &mut State) -> Age {
    state.saved().map(|saved| saved.loaded_order).filter(|&order| order != Age::NONE).unwrap_or(task.order())
}

impl Reference {
    /// Gives `None` for an ordinary coroutine.
    pub fn to(task: &Task) -> Option<Self> {
        task.with(|state| {
            state.saved()?;
            Some(Self { entity: state.entity, order: known_order(task, state).0 })
        })
    }

    /// Those of the present load come first, since an order from another run may be in use in this one.
    pub fn find(self, world: &World) -> Option<Arc<Task>> {
        let mut running = None;
        for task in world.get::<Coroutines>(self.entity)?.tasks().filter(|task| !task.has(Flags::DISCARDED)) {
            match task.with(|state| Some(state.saved()?.loaded_order)) {
                Some(Age::NONE) if task.order().0 == self.order => running = Some(task.clone()),
                Some(loaded) if loaded.0 == self.order => return Some(task.clone()),
                _ => {}
            }
        }
        running
    }

    pub fn write(self, writer: Writer) -> Written {
        let mut fields = writer.fields();
        fields.add("entity", writer.entity(self.entity));
        fields.add_order(Age(self.order));
        fields.end()
    }

    pub fn connect(self, connecting: &Connecting) -> Option<Arc<Task>> {
        let moved = Self { entity: connecting.entity(self.entity), ..self };
        try_world(|world| moved.find(world)).ok()?
    }
}

/// Whether a handle to it stands for the coroutine itself, and not for how that ended.
pub(super) fn goes_on(task: &Task) -> bool {
    !task.has_ended() || task.has(Flags::DISCARDED)
}

pub(super) fn unwritable_handle(writer: Writer) -> Written {
    writer.unwritable(0, || "a handle to an ordinary coroutine".into())
}

#[derive(Clone)]
enum DormantHandle<T> {
    Running(Reference),
    Finished(Age, Option<T>),
    Failed(Option<String>),
}

fn dormant<T: Saveable>(state: DormantHandle<T>) -> CoroutineHandle<T> {
    let mut handle = CoroutineHandle::default();
    handle.dormant = Some(Arc::new(state));
    handle
}

fn state_of<T: Saveable>(handle: &CoroutineHandle<T>) -> Option<&DormantHandle<T>> {
    handle.dormant.as_ref()?.downcast_ref()
}

/// What a save says of a handle's coroutine. Gives `None` if that was stopped, or is an ordinary one that goes on.
fn describe<T: Saveable>(task: &Task) -> Option<DormantHandle<T>> {
    if goes_on(task) {
        return Reference::to(task).map(DormantHandle::Running);
    }
    match task.with(|state| state.phase) {
        Phase::Finished => Some(DormantHandle::Finished(task.order(), task.result().ok())),
        Phase::Failed => {
            Some(DormantHandle::Failed(task.with(|state| state.control().error.as_deref().map(Into::into))))
        }
        _ => None,
    }
}

impl_reflect_opaque!((in bevy_yield) CoroutineHandle<T: Saveable>(Clone, Link));

impl<T: Saveable> Link for CoroutineHandle<T> {
    /// One to an ordinary coroutine stays as it is, which is enough for a rollback.
    fn detached(&self) -> Self {
        let Some(task) = self.task() else { return self.clone() };
        match describe(task) {
            Some(mut state) => {
                if let DormantHandle::Finished(_, value) = &mut state {
                    Types::of::<Option<T>>().detach(value);
                }
                dormant(state)
            }
            None if goes_on(task) => self.clone(),
            None => Self::default(),
        }
    }

    fn connect(&mut self, connecting: &mut Connecting) {
        let Some(state) = state_of(self).cloned() else { return };
        *self = match state {
            DormantHandle::Running(reference) => {
                reference.connect(connecting).map(Self::new).unwrap_or_default()
            }
            DormantHandle::Finished(order, mut value) => connecting.once(order, |connecting| {
                Types::of::<Option<T>>().connect(&mut value, connecting);
                let task = Task::of_the_past(order, Phase::Finished, value.map(|it| Box::new(it) as _), None);
                Self::new(task)
            }),
            DormantHandle::Failed(error) => {
                Self::new(Task::of_the_past(Age::NONE, Phase::Failed, None, error))
            }
        };
    }

    fn write(&self, writer: Writer) -> Written {
        let described = self.task().and_then(|task| describe(task));
        match described.as_ref().or(state_of(self)) {
            Some(DormantHandle::Running(reference)) => writer.variant("Running", [reference.write(writer)]),
            Some(DormantHandle::Finished(order, value)) => {
                let mut fields = writer.fields();
                fields.add_order(*order);
                fields.add(VARIABLES, Types::of::<Option<T>>().write(value, writer));
                writer.one_field("Finished", fields.end())
            }
            Some(DormantHandle::Failed(error)) => {
                writer.variant("Failed", [writer.option(error.as_deref().map(|error| writer.text(error)))])
            }
            None if self.task().is_some_and(|task| goes_on(task)) => unwritable_handle(writer),
            None => writer.text("Stopped"),
        }
    }

    fn samples() -> Vec<Data> {
        let finished = |variables| to_data(&format::Handle::Finished { order: 0, variables });
        Types::of::<Option<T>>().samples().into_iter().map(finished).collect()
    }

    fn from_data(data: &Data) -> Result<Self, String> {
        Ok(match from_own_data(data)? {
            format::Handle::Running(reference) => dormant(DormantHandle::Running(reference)),
            format::Handle::Finished { order, variables } => {
                dormant(DormantHandle::Finished(Age::loaded(order), from_data(&variables)?))
            }
            format::Handle::Failed(error) => dormant(DormantHandle::Failed(error)),
            format::Handle::Stopped => Self::default(),
        })
    }

    fn map_entities(&mut self, mapper: &mut dyn EntityMapper) -> bool {
        let Some(mut state) = state_of(self).cloned() else { return false };
        let has_changed = match &mut state {
            DormantHandle::Running(reference) => map_entity(&mut reference.entity, mapper),
            DormantHandle::Finished(_, value) => Types::of::<Option<T>>().map_entities(value, mapper),
            DormantHandle::Failed(_) => false,
        };
        *self = dormant(state);
        has_changed
    }
}
