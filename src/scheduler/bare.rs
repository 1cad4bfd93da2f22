//! Coroutines that run without a [`Task`].
//!
//! Most coroutines are alone on their entity, have no options and no handle, and are asked nothing
//! until it despawns. Such a one is bare: its component knows its slot, and it is only given a task
//! when the component first has a request.

use super::{
    Core, Hub, Mail, Session, Task, TaskId,
    start::Adopted,
    state::{Life, TaskKey},
};
use crate::{
    Clock, CoroutineStatus,
    coroutine::{Options, body::BodyKind},
};
use bevy_ecs::entity::Entity;
use std::{borrow::Cow, sync::Arc};

/// What a component holds of a bare coroutine.
#[derive(Clone, Copy)]
pub(crate) struct Bare {
    pub kind: &'static BodyKind,
    id: TaskId,
    /// The low half of the start order, which is all there is room for.
    stamp: u32,
}

impl Bare {
    pub fn has_ended(self, hub: &Hub) -> bool {
        hub.read(|core| core.find_bare(self).is_none()).unwrap_or_else(|| hub.is_closed())
    }

    /// A task that describes the coroutine, and that the scheduler knows nothing of.
    pub fn stand_in(self, hub: &Arc<Hub>, entity: Entity) -> Arc<Task> {
        Task::live(self.kind, hub, entity, self.id)
    }

    /// Gives the coroutine its task, unless it has ended.
    pub fn share(self, hub: &Arc<Hub>, entity: Entity) -> Option<Arc<Task>> {
        let task = (!self.has_ended(hub)).then(|| self.stand_in(hub, entity))?;
        hub.post(Mail::Share(self, task.clone()));
        Some(task)
    }
}

/// What ties a slot to its owner.
#[derive(Clone)]
pub(crate) enum Tie {
    Task(Arc<Task>),
    Bare(&'static BodyKind, Entity),
}

impl Tie {
    pub fn task(&self) -> Option<&Arc<Task>> {
        match self {
            Self::Task(task) => Some(task),
            Self::Bare(..) => None,
        }
    }

    pub fn kind(&self) -> &'static BodyKind {
        match self {
            Self::Task(task) => task.kind,
            Self::Bare(kind, _) => kind,
        }
    }

    pub fn name(&self) -> Cow<'static, str> {
        self.task().map_or_else(|| self.kind().name().into(), |task| task.name())
    }

    pub fn options(&self) -> Options {
        self.task().map(|task| task.options()).unwrap_or_default()
    }
}

impl Core {
    /// The slot of a bare coroutine, unless that has begun to end.
    pub(super) fn find_bare(&self, bare: Bare) -> Option<TaskId> {
        let slot = self.slots.get(bare.id as usize)?;
        (slot.order as u32 == bare.stamp && slot.life != Life::Ending).then_some(bare.id)
    }

    pub(super) fn share(&mut self, bare: Bare, task: Arc<Task>) {
        match self.find_bare(bare) {
            Some(id) => self.slot(id).tie = Tie::Task(task),
            None => _ = task.end(CoroutineStatus::Stopped, None),
        }
    }
}

impl TaskKey {
    pub(super) fn bare(self, kind: &'static BodyKind) -> Bare {
        Bare { kind, id: self.id, stamp: self.order as u32 }
    }
}

impl Session {
    /// Gives a slot to the body of a task that nobody else holds and that has been asked nothing.
    pub fn adopt_bare(&self, task: &mut Arc<Task>, entity: Entity) -> Option<(Bare, Adopted)> {
        let mut core = self.core();
        let task = Arc::get_mut(task).filter(|_| !core.exiting)?;
        let body = task.take_plain_body()?;
        let adopted = core.seat(Tie::Bare(task.kind, entity), body, entity, Clock::default());
        Some((adopted.key.bare(task.kind), adopted))
    }
}
