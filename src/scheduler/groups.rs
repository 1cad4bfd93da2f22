//! Coroutines that are paused or stopped together.

use super::{Core, Flags, Session, TaskId};
use bevy_platform::collections::HashMap;
use std::{borrow::Cow, collections::BTreeMap};

#[derive(Clone, Copy)]
pub(crate) enum GroupCommand {
    SetPaused(bool),
    Stop,
}

/// A group is only kept while it is paused or has members.
#[derive(Default)]
pub(super) struct Groups(HashMap<Cow<'static, str>, Group>);

#[derive(Default)]
struct Group {
    paused: bool,
    /// By start order.
    members: BTreeMap<u64, TaskId>,
}

impl Groups {
    fn forget_if_unused(&mut self, name: &str) {
        if (self.0.get(name)).is_some_and(|group| !group.paused && group.members.is_empty()) {
            self.0.remove(name);
        }
    }
}

impl Core {
    pub(super) fn join_group(&mut self, id: TaskId, name: Cow<'static, str>) {
        let slot = &mut self.slots[id as usize];
        let group = self.groups.0.entry(name.clone()).or_default();
        group.members.insert(slot.order, id);
        if let Some(task) = slot.tie.task().filter(|_| group.paused) {
            task.set(Flags::PAUSED_BY_GROUP, true);
        }
        slot.extras().group = Some(name);
    }

    pub(super) fn leave_group(&mut self, id: TaskId) {
        let slot = &mut self.slots[id as usize];
        if let Some(name) = slot.extras.as_mut().and_then(|extras| extras.group.take())
            && let Some(group) = self.groups.0.get_mut(&name)
        {
            group.members.remove(&slot.order);
            self.groups.forget_if_unused(&name);
        }
    }
}

impl Session {
    pub fn command_group(&self, name: Cow<'static, str>, command: GroupCommand) {
        {
            let core = &mut **self.core();
            let group = core.groups.0.entry(name.clone()).or_default();
            let (flag, on) = match command {
                GroupCommand::Stop => (Flags::STOP, true),
                GroupCommand::SetPaused(paused) => {
                    group.paused = paused;
                    (Flags::PAUSED_BY_GROUP, paused)
                }
            };
            for task in group.members.values().filter_map(|&id| core.slots[id as usize].tie.task()) {
                task.set(flag, on);
            }
            core.groups.forget_if_unused(&name);
        }
        self.settle();
    }
}
