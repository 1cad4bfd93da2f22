//! A pause and a speed that many coroutines follow: those of an entity, a group or a state.

use super::{Hub, Task, TaskSet, Why, guards::Guards};
use crate::{age::Age, coroutine::Clock, sync::Lock};
use core::{
    mem,
    sync::atomic::{AtomicBool, Ordering},
};
use std::sync::{Arc, Weak};

pub(crate) struct Dial {
    pub(super) id: Age,
    pub(super) kind: DialKind,
    is_neutral: AtomicBool,
    setting: Lock<Setting>,
    followers: Lock<TaskSet>,
}

/// Whose it is.
pub(crate) enum DialKind {
    Entity,
    #[cfg(feature = "state")]
    State,
    Group,
    /// Nearly all tasks of this hub follow it, so it keeps no set of them.
    Gameplay(Weak<Hub>),
    /// The time guards on an entity. Unscaled coroutines ignore it.
    Guards,
    /// The holds through one coroutine's handles.
    Holds,
}

impl DialKind {
    /// What traces call a pause of it.
    pub(super) fn name(&self) -> &'static str {
        match self {
            Self::Entity => "entity",
            #[cfg(feature = "state")]
            Self::State => "state",
            Self::Group => "group",
            Self::Gameplay(_) => "gameplay",
            Self::Guards => "guard",
            Self::Holds => "hold",
        }
    }

    pub(super) fn takes_guards(&self) -> bool {
        matches!(self, Self::Group | Self::Gameplay(_) | Self::Guards | Self::Holds)
    }
}

#[derive(Default)]
struct Setting {
    is_paused: bool,
    speed: Option<f64>,
    guards: Guards,
}

impl Dial {
    pub fn new(kind: DialKind) -> Arc<Self> {
        Arc::new(Self {
            id: Age::now(),
            kind,
            is_neutral: AtomicBool::new(true),
            setting: Lock::default(),
            followers: Lock::default(),
        })
    }

    /// Whether it changes nothing.
    #[inline]
    pub fn is_neutral(&self) -> bool {
        self.is_neutral.load(Ordering::Relaxed)
    }

    pub fn set_paused(&self, is_paused: bool) {
        if self.change(|setting| mem::replace(&mut setting.is_paused, is_paused)) != is_paused {
            self.tell_followers();
        }
    }

    pub fn set_speed(&self, speed: f64) {
        let speed = Some(speed).filter(|&speed| speed != 1.0);
        if self.change(|setting| mem::replace(&mut setting.speed, speed)) != speed {
            self.tell_followers();
        }
    }

    /// Whether it is paused, and its speed. Its guards are not counted.
    pub fn pause_and_speed(&self) -> (bool, f64) {
        self.setting.with(|setting| (setting.is_paused, setting.speed.unwrap_or(1.0)))
    }

    pub(super) fn with_guards<R>(&self, f: impl FnOnce(&Guards) -> R) -> R {
        self.setting.with(|setting| f(&setting.guards))
    }

    pub(super) fn change_guards<R>(&self, change: impl FnOnce(&mut Guards) -> R) -> R {
        self.change(|setting| change(&mut setting.guards))
    }

    fn change<R>(&self, change: impl FnOnce(&mut Setting) -> R) -> R {
        self.setting.with(|setting| {
            let result = change(setting);
            let is_neutral = !setting.is_paused && setting.speed.is_none() && setting.guards.is_empty();
            self.is_neutral.store(is_neutral, Ordering::Relaxed);
            result
        })
    }

    pub(super) fn tell_followers(&self) {
        for task in self.followers() {
            task.rate_changed();
        }
    }

    /// Those that have not ended, in the order in which they began to follow.
    pub fn followers(&self) -> Vec<Arc<Task>> {
        let DialKind::Gameplay(hub) = &self.kind else {
            return self.followers.with(|followers| followers.iter().cloned().collect());
        };
        let mut tasks = hub.upgrade().map(|hub| hub.tasks()).unwrap_or_default();
        tasks.retain(|task| task.with(|state| state.clock != Clock::Real));
        tasks
    }

    pub fn stop_followers(&self, why: Why) {
        // A load may have had them follow in another order than that of their starts.
        let mut followers = self.followers();
        followers.sort_by_key(|task| (task.order() == Age::NONE, task.order()));
        for task in followers {
            task.stop(why);
        }
    }

    pub fn add_follower(&self, task: Arc<Task>) {
        self.followers.with(|followers| followers.add(task));
    }

    pub(super) fn count_followers(&self) -> usize {
        self.followers.with(|followers| followers.len())
    }

    /// A follower has ended. Gives how many are left.
    pub(super) fn note_end(&self) -> usize {
        self.followers.with(|followers| {
            followers.note_end();
            followers.len()
        })
    }

    /// Lets go of every task, as its app ends.
    pub(super) fn forget_all(&self) {
        drop(self.followers.with(mem::take));
    }

    /// Has nobody follow a dial that will not be turned again.
    pub fn retire(self: &Arc<Self>) {
        for task in self.followers.with(mem::take).iter() {
            task.forget_dial(self);
        }
    }
}
