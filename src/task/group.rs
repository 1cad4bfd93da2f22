//! An app's groups, which between them hold all of its live coroutines.

use super::{Dial, DialKind, Hub, Task};
use crate::trim::Trim;
use bevy_platform::collections::HashMap;
use std::{borrow::Cow, sync::Arc};

/// Coroutines that are controlled together. Every task that has started is in exactly one.
pub(crate) struct Group {
    pub name: Option<Cow<'static, str>>,
    pub hub: Arc<Hub>,
    /// The members are its followers.
    pub dial: Arc<Dial>,
}

/// A group with a name is only kept while it has members or a setting.
#[derive(Default)]
pub(super) struct Groups {
    nameless: Option<Arc<Group>>,
    named: HashMap<Cow<'static, str>, Arc<Group>>,
}

impl Hub {
    pub fn group(self: &Arc<Self>, name: Option<Cow<'static, str>>) -> Arc<Group> {
        let new = |name| Arc::new(Group { name, hub: self.clone(), dial: Dial::new(DialKind::Group) });
        self.groups.with(|groups| match name {
            None => groups.nameless.get_or_insert_with(|| new(None)).clone(),
            Some(name) => groups.named.entry(name).or_insert_with_key(|name| new(Some(name.clone()))).clone(),
        })
    }

    fn all_groups(&self) -> Vec<Arc<Group>> {
        self.groups.with(|groups| groups.named.values().chain(&groups.nameless).cloned().collect())
    }

    /// Every live coroutine, oldest first.
    pub fn tasks(&self) -> Vec<Arc<Task>> {
        let mut tasks: Vec<_> = self.all_groups().iter().flat_map(|group| group.dial.followers()).collect();
        tasks.sort_by_cached_key(|task| task.order());
        tasks
    }

    #[cfg(feature = "diagnostics")]
    pub fn count_tasks(&self) -> usize {
        self.all_groups().iter().map(|group| group.dial.count_followers()).sum()
    }

    /// Groups and their members hold each other, and the hub, until this is called.
    pub fn forget_groups(&self) {
        for group in self.all_groups() {
            group.dial.forget_all();
        }
        self.gameplay.forget_all();
        drop(self.groups.with(core::mem::take));
    }
}

impl Group {
    pub fn note_end(&self) {
        if self.dial.note_end() == 0 {
            self.forget_if_unused();
        }
    }

    pub fn forget_if_unused(&self) {
        if let Some(name) = &self.name
            && self.dial.is_neutral()
            && self.dial.count_followers() == 0
        {
            self.hub.groups.with(|groups| {
                groups.named.remove(name);
                groups.named.trim();
            });
        }
    }
}
