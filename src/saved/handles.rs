//! Handles as values.

use super::{
    data::{Data, map_entity},
    format::{self, Reference},
    read::{from_data, from_own_data},
    types::{Connecting, Link, ReflectLink, Saveable, Types},
    write::to_data,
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

    pub fn connect(self, connecting: &Connecting) -> Option<Arc<Task>> {
        let moved = Self { entity: connecting.entity(self.entity), ..self };
        try_world(|world| moved.find(world)).ok()?
    }
}

/// Whether a handle to it stands for the coroutine itself, and not for how that ended.
pub(super) fn goes_on(task: &Task) -> bool {
    !task.has_ended() || task.has(Flags::DISCARDED)
}

pub(super) fn unwritable_handle() -> Data {
    Data::Unwritable("a handle to an ordinary coroutine".into())
}

#[derive(Clone)]
enum Dormant<T> {
    Running(Reference),
    Finished(Age, Option<T>),
    Failed(Option<String>),
}

fn dormant<T: Saveable>(state: Dormant<T>) -> CoroutineHandle<T> {
    let mut handle = CoroutineHandle::default();
    handle.dormant = Some(Arc::new(state));
    handle
}

fn state_of<T: Saveable>(handle: &CoroutineHandle<T>) -> Option<&Dormant<T>> {
    handle.dormant.as_ref()?.downcast_ref()
}

impl_reflect_opaque!((in bevy_yield) CoroutineHandle<T: Saveable>(Clone, Link));

impl<T: Saveable> Link for CoroutineHandle<T> {
    /// One to an ordinary coroutine stays as it is, which is enough for a rollback.
    fn detached(&self) -> Self {
        let Some(task) = self.task() else { return self.clone() };
        if goes_on(task) {
            return Reference::to(task).map_or_else(|| self.clone(), |it| dormant(Dormant::Running(it)));
        }
        match task.with(|state| state.phase) {
            Phase::Finished => {
                let mut value = task.result::<T>().ok();
                Types::of::<Option<T>>().detach(&mut value);
                dormant(Dormant::Finished(task.order(), value))
            }
            Phase::Failed => dormant(Dormant::Failed(self.error())),
            _ => Self::default(),
        }
    }

    fn connect(&mut self, connecting: &mut Connecting) {
        let Some(state) = state_of(self).cloned() else { return };
        *self = match state {
            Dormant::Running(reference) => reference.connect(connecting).map(Self::new).unwrap_or_default(),
            Dormant::Finished(order, mut value) => connecting.once(order, |connecting| {
                Types::of::<Option<T>>().connect(&mut value, connecting);
                let task = Task::of_the_past(order, Phase::Finished, value.map(|it| Box::new(it) as _), None);
                Self::new(task)
            }),
            Dormant::Failed(error) => Self::new(Task::of_the_past(Age::NONE, Phase::Failed, None, error)),
        };
    }

    fn to_data(&self) -> Data {
        let detached = self.detached();
        to_data(&match state_of(&detached) {
            Some(Dormant::Running(reference)) => format::Handle::Running(*reference),
            Some(Dormant::Finished(order, value)) => {
                format::Handle::Finished { order: order.0, variables: to_data(value) }
            }
            Some(Dormant::Failed(error)) => format::Handle::Failed(error.clone()),
            None if detached.task().is_some() => return unwritable_handle(),
            None => format::Handle::Stopped,
        })
    }

    fn samples() -> Vec<Data> {
        let finished = |variables| to_data(&format::Handle::Finished { order: 0, variables });
        Types::of::<Option<T>>().samples().into_iter().map(finished).collect()
    }

    fn from_data(data: &Data) -> Result<Self, String> {
        Ok(match from_own_data(data)? {
            format::Handle::Running(reference) => dormant(Dormant::Running(reference)),
            format::Handle::Finished { order, variables } => {
                dormant(Dormant::Finished(Age::loaded(order), from_data(&variables)?))
            }
            format::Handle::Failed(error) => dormant(Dormant::Failed(error)),
            format::Handle::Stopped => Self::default(),
        })
    }

    fn map_entities(&mut self, mapper: &mut dyn EntityMapper) -> bool {
        let Some(mut state) = state_of(self).cloned() else { return false };
        let has_changed = match &mut state {
            Dormant::Running(reference) => map_entity(&mut reference.entity, mapper),
            Dormant::Finished(_, value) => Types::of::<Option<T>>().map_entities(value, mapper),
            Dormant::Failed(_) => false,
        };
        *self = dormant(state);
        has_changed
    }
}
