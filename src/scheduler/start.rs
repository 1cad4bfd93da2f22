//! Giving a coroutine a slot and its first resume.

use super::{
    Core, Flags, Session, Task, TaskId,
    bare::Tie,
    report::Limit,
    stack::ROOT,
    state::{Life, Slot, TaskKey},
};
use crate::{
    Clock, Co, CoroutineError, CoroutineStatus,
    coroutine::{Options, body::Body},
    error::Site,
    owner::{self, FEW},
};
use bevy_ecs::entity::Entity;
use core::{
    any::TypeId,
    sync::atomic::{AtomicU64, Ordering},
};
use std::{borrow::Cow, collections::BTreeMap, sync::Arc};

pub(super) const MAX_NESTED_STARTS: u32 = 64;

/// Shared by all apps only so that a key from one is never taken for another's.
static NEXT_ORDER: AtomicU64 = AtomicU64::new(1);

/// Later starts have an order of at least this.
pub(super) fn next_order() -> u64 {
    NEXT_ORDER.load(Ordering::Relaxed)
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Begin {
    Now,
    NextPass,
}

/// A coroutine that has a slot, and has yet to begin.
pub(crate) struct Adopted {
    pub(super) key: TaskKey,
    site: Site,
}

/// How much of the native stack is in use.
#[derive(Default)]
pub(super) struct Nesting {
    pub calls: u32,
    starts: u32,
    /// The limit was hit. Every start waits until the outermost is over, or bodies that each start
    /// two more would fill all 64 levels.
    overflowed: bool,
    /// Clean-ups keep starting and stopping coroutines that have such clean-ups.
    pub endless_cleanups: bool,
}

/// What `replace` matches.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
enum Identity {
    Name(Cow<'static, str>),
    Type(TypeId),
}

impl Identity {
    /// The first is the one that the task replaces others by.
    fn of(task: &Task) -> impl Iterator<Item = Self> {
        let name = task.options().name.map(Self::Name);
        name.into_iter().chain([Self::Type(task.kind.type_id)])
    }
}

/// The coroutines that `replace` cannot find among the first few of one component: those with no
/// owner, and those on crowded entities.
#[derive(Default)]
pub(super) struct Namesakes(BTreeMap<(Option<Entity>, Identity, u64), TaskId>);

impl Namesakes {
    pub fn remove(&mut self, task: &Task, entity: Entity, order: u64) {
        for identity in Identity::of(task) {
            if self.0.remove(&(None, identity.clone(), order)).is_none() {
                self.0.remove(&(Some(entity), identity, order));
            }
        }
    }
}

impl Session {
    /// Starts a task that is in the entity's component. Nothing happens if it has started already.
    pub fn start(&self, task: Arc<Task>, entity: Entity, begin: Begin) {
        let owner = self.world(|world| owner::describe(world, entity));
        let Some(owner) = owner.filter(|_| !self.core().exiting) else {
            task.cancel(CoroutineStatus::Stopped);
            return self.tidy_later(entity);
        };
        if owner.is_disabled {
            task.set(Flags::PAUSED_BY_DISABLED, true);
        }
        let Some((adopted, options)) = self.core().adopt(self, &task, entity) else {
            return self.tidy_later(entity);
        };

        let (key, scope) = (adopted.key, owner.is_user_entity.then_some(entity));
        let replaced = match options.replace {
            true => self.namesakes(&task, entity, scope),
            false => Vec::new(),
        };
        if scope.is_none() || owner.tasks > FEW {
            let mut core = self.core();
            core.slot(key.id).indexed = true;
            for identity in Identity::of(&task) {
                (core.namesakes.0).insert((scope, identity, key.order), key.id);
            }
        }
        for old in &replaced {
            old.stop();
        }
        // If it ends at once, its value is then dropped where a panic is caught.
        drop(task);
        self.launch(adopted, &replaced, begin);
    }

    /// Ends the coroutines that it replaces and gives it its first resume, or leaves that to a pass.
    pub fn launch(&self, Adopted { key, site }: Adopted, replaced: &[Arc<Task>], begin: Begin) {
        if begin == Begin::Now && self.core().nest_start(key.id, site) {
            replaced.iter().for_each(|old| self.end_now(old));
            self.read_mail();
            self.begin(key);
            let nesting = &mut self.core().nesting;
            nesting.starts -= 1;
            nesting.overflowed &= nesting.starts > 0;
        } else {
            self.core().later.push((key, ROOT));
        }
    }

    fn begin(&self, key: TaskKey) {
        let mut core = self.core();
        let Some(slot) = core.live(key).filter(|slot| slot.life == Life::Unbegun) else {
            return;
        };
        slot.root_woken = true;
        if !slot.paused && !slot.doomed {
            drop(core);
            self.resume(key.id);
        }
    }

    /// The earlier coroutines that `task` replaces, oldest first.
    fn namesakes(&self, task: &Arc<Task>, entity: Entity, scope: Option<Entity>) -> Vec<Arc<Task>> {
        let Some(identity) = Identity::of(task).next() else {
            return Vec::new();
        };
        let siblings = self.world(|world| owner::first_few(world, entity));
        let siblings = (siblings.iter())
            .filter(|other| !Arc::ptr_eq(other, task) && Identity::of(other).any(|i| i == identity))
            .filter_map(|other| Some(other.place_in(&self.hub)?.0));

        let mut core = self.core();
        let range = (scope, identity.clone(), 0)..=(scope, identity.clone(), u64::MAX);
        let indexed = core.namesakes.0.range(range).map(|(_, &id)| id);
        let mut keys: Vec<_> = siblings.chain(indexed).map(|id| core.key(id)).collect();
        keys.sort_unstable();
        keys.dedup();
        let unlist = |key: &TaskKey| {
            let task = core.tie(key.id).task()?.clone();
            // Many starts may come before it has ended, and they need not find it again.
            core.namesakes.remove(&task, entity, key.order);
            Some(task)
        };
        keys.iter().filter_map(unlist).collect()
    }
}

impl Core {
    fn adopt(&mut self, session: &Session, task: &Arc<Task>, entity: Entity) -> Option<(Adopted, Options)> {
        let id = self.slots.vacant_key() as TaskId;
        let (body, options, requests) = task.adopt(&session.hub, entity, id)?;
        let adopted = self.seat(Tie::Task(task.clone()), body, entity, options.clock.unwrap_or_default());
        if !requests.flags.is_empty() || requests.speed != 1.0 {
            self.grant(requests);
        }
        if options.clock == Some(Clock::Fixed) && !self.lines.has_time {
            self.fail(id, ROOT, CoroutineError::NoTime.into());
        }
        if let Some(group) = &options.group {
            self.join_group(id, group.clone());
        }
        Some((adopted, options))
    }

    /// Puts a body in the vacant slot.
    pub(super) fn seat(&mut self, tie: Tie, mut body: Body, entity: Entity, clock: Clock) -> Adopted {
        // By an eighth, not double: the slack would be a large part of a sleeper's memory.
        if self.slots.len() == self.slots.capacity() {
            self.slots.reserve_exact(16 + self.slots.len() / 8);
        }
        let site = body.bind(Co::new(entity));
        let order = NEXT_ORDER.fetch_add(1, Ordering::Relaxed);
        let id = self.slots.insert(Slot {
            order,
            tie,
            root: Some(body),
            wait: None,
            began: 0,
            extras: None,
            clock,
            life: Life::Unbegun,
            root_woken: false,
            queued: false,
            paused: false,
            doomed: false,
            skipping: false,
            indexed: false,
        });
        Adopted { key: TaskKey { order, id: id as TaskId }, site }
    }

    /// Counts one more level of nested starts, if there is room for it.
    fn nest_start(&mut self, task: TaskId, site: Site) -> bool {
        let nesting = &mut self.nesting;
        nesting.overflowed |= nesting.starts >= MAX_NESTED_STARTS;
        if nesting.overflowed || nesting.endless_cleanups {
            self.warn(Limit::Starts, task, Some(site));
            return false;
        }
        nesting.starts += 1;
        true
    }
}
