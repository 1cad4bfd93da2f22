//! An app's groups, which between them hold all of its live coroutines.

use super::Runtime;
use crate::{
    sync::Lock,
    task::{Dial, Group, Hub, Members, Task},
};
use bevy_platform::collections::HashMap;
use std::{borrow::Cow, sync::Arc};

pub(super) struct Groups {
    nameless: Arc<Group>,
    /// A group is only kept while it has members or a setting.
    named: HashMap<Cow<'static, str>, Arc<Group>>,
}

fn new_group(name: Option<Cow<'static, str>>, hub: &Arc<Hub>) -> Arc<Group> {
    Arc::new(Group { name, hub: hub.clone(), dial: Dial::new("group"), members: Lock::default() })
}

impl Groups {
    pub fn new(hub: &Arc<Hub>) -> Self {
        Self { nameless: new_group(None, hub), named: HashMap::new() }
    }

    pub fn get(&mut self, name: Option<Cow<'static, str>>) -> Arc<Group> {
        let Some(name) = name else { return self.nameless.clone() };
        let group = self.named.entry(name);
        let key = group.key().clone();
        group.or_insert_with(|| new_group(Some(key), &self.nameless.hub)).clone()
    }

    pub fn note_end(&mut self, group: &Group) {
        if group.members.with(|members| (members.note_end(), members.len()).1) == 0 {
            self.forget_if_unused(group);
        }
    }

    fn forget_if_unused(&mut self, group: &Group) {
        if let Some(name) = &group.name
            && group.dial.is_neutral()
            && group.members.with(|members| members.len() == 0)
        {
            group.members.with(core::mem::take);
            self.named.remove(name);
        }
    }

    fn all(&self) -> impl Iterator<Item = &Arc<Group>> {
        self.named.values().chain([&self.nameless])
    }

    #[cfg(feature = "diagnostics")]
    pub fn members(&self) -> usize {
        self.all().map(|group| group.members.with(|members| members.len())).sum()
    }

    pub fn trim(&mut self) {
        self.named.shrink_to(1024);
    }

    pub fn clear(&mut self) {
        self.all().for_each(|group| drop(group.members.with(core::mem::take)));
    }
}

impl Runtime {
    /// Every live coroutine, oldest first.
    pub fn tasks(&self) -> Vec<Arc<Task>> {
        let members = |group: &Arc<Group>| group.members.with(|members| members.all());
        Members::oldest_first(self.core(|core| core.groups.all().flat_map(members).collect()))
    }

    /// Runs `f` with a group's dial, and gives the group's coroutines, oldest first.
    pub fn with_group(&self, name: Cow<'static, str>, f: impl FnOnce(&Dial)) -> Vec<Arc<Task>> {
        Members::oldest_first(self.core(|core| {
            let group = core.groups.get(Some(name));
            f(&group.dial);
            core.groups.forget_if_unused(&group);
            group.members.with(|members| members.all())
        }))
    }
}
