//! The component's hold on one coroutine.

use crate::scheduler::{Bare, Hub, Task};
use std::{borrow::Cow, sync::Arc};

pub(crate) enum Entry {
    Task(Arc<Task>),
    /// Always its component's only entry.
    Bare(Bare),
}

impl Entry {
    pub fn task(&self) -> Option<&Arc<Task>> {
        match self {
            Self::Task(task) => Some(task),
            Self::Bare(_) => None,
        }
    }

    pub fn name(&self) -> Cow<'static, str> {
        match self {
            Self::Task(task) => task.name(),
            Self::Bare(bare) => bare.kind.name().into(),
        }
    }

    pub fn has_ended(&self, hub: Option<&Hub>) -> bool {
        match self {
            Self::Task(task) => task.has_ended(),
            Self::Bare(bare) => hub.is_none_or(|hub| bare.has_ended(hub)),
        }
    }

    /// Also if it has been stopped, and has yet to end.
    pub fn is_over(&self, hub: Option<&Hub>) -> bool {
        self.task().map_or_else(|| self.has_ended(hub), |task| task.status().is_over())
    }
}
