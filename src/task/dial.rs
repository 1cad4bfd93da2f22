//! A pause and a speed that many coroutines follow: those of an entity, a group or a state.

use super::{Hub, Task, TaskSet, rate::Rate};
use crate::{age::Age, coroutine::Clock, sync::Lock};
use bevy_ecs::entity::Entity;
use core::sync::atomic::{AtomicBool, Ordering};
use std::{
    collections::BTreeMap,
    sync::{Arc, Weak},
};

pub(crate) struct Dial {
    /// What traces call a pause of it.
    reason: &'static str,
    /// The entity that this holds the guards of. Unscaled coroutines ignore such a dial.
    pub guarded: Option<Entity>,
    /// For the gameplay's dial, which is followed by nearly all tasks of this hub and keeps no set of them.
    gameplay_of: Option<Weak<Hub>>,
    is_neutral: AtomicBool,
    setting: Lock<Setting>,
    followers: Lock<TaskSet>,
}

#[derive(Default)]
struct Setting {
    is_paused: bool,
    speed: Option<f64>,
    guards: BTreeMap<(Age, Age), Effect>,
}

/// What a time guard does.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Effect {
    Hold,
    Scale(f64),
}

impl Dial {
    pub fn new(reason: &'static str) -> Arc<Self> {
        Arc::new(Self::plain(reason))
    }

    pub fn for_guards_on(entity: Entity) -> Arc<Self> {
        Arc::new(Self { guarded: Some(entity), ..Self::plain("guard") })
    }

    pub(super) fn for_gameplay(hub: Weak<Hub>) -> Arc<Self> {
        Arc::new(Self { gameplay_of: Some(hub), ..Self::plain("gameplay") })
    }

    fn plain(reason: &'static str) -> Self {
        Self {
            reason,
            guarded: None,
            gameplay_of: None,
            is_neutral: AtomicBool::new(true),
            setting: Lock::default(),
            followers: Lock::default(),
        }
    }

    /// Whether it changes nothing.
    #[inline]
    pub fn is_neutral(&self) -> bool {
        self.is_neutral.load(Ordering::Relaxed)
    }

    pub fn set_paused(&self, is_paused: bool) {
        self.turn(|setting| core::mem::replace(&mut setting.is_paused, is_paused) != is_paused);
    }

    pub fn set_speed(&self, speed: f64) {
        let speed = Some(speed).filter(|&speed| speed != 1.0);
        self.turn(|setting| core::mem::replace(&mut setting.speed, speed) != speed);
    }

    pub fn add_guard(&self, id: Age, maker: &Arc<Task>, effect: Effect) {
        self.turn(|setting| setting.guards.insert((id, maker.order()), effect).is_none());
    }

    pub fn remove_guard(&self, id: Age, maker: &Arc<Task>) {
        self.turn(|setting| setting.guards.remove(&(id, maker.order())).is_some());
    }

    /// Changes the setting, and tells the followers if `change` says that they need to know.
    fn turn(&self, change: impl FnOnce(&mut Setting) -> bool) {
        let is_news = self.setting.with(|setting| {
            let is_news = change(setting);
            let is_neutral = !setting.is_paused && setting.speed.is_none() && setting.guards.is_empty();
            self.is_neutral.store(is_neutral, Ordering::Relaxed);
            is_news
        });
        if is_news {
            for task in self.followers() {
                task.rate_changed();
            }
        }
    }

    pub(super) fn apply(&self, rate: &mut Rate, exempt_makers: &[Age], can_be_held: bool) {
        self.setting.with(|setting| {
            rate.pause_if(setting.is_paused, self.reason);
            rate.scale(setting.speed.unwrap_or(1.0));
            for (_, effect) in setting.guards.iter().filter(|((_, maker), _)| !exempt_makers.contains(maker))
            {
                match *effect {
                    Effect::Hold => {
                        rate.is_held = true;
                        rate.pause_if(can_be_held, "guard");
                    }
                    Effect::Scale(scale) => rate.scale(scale),
                }
            }
        });
    }

    /// Those that have not ended, in the order in which they began to follow.
    pub fn followers(&self) -> Vec<Arc<Task>> {
        let Some(hub) = self.gameplay_of.as_ref().and_then(Weak::upgrade) else {
            return self.followers.with(|followers| followers.iter().cloned().collect());
        };
        let mut tasks = hub.tasks();
        tasks.retain(|task| task.with(|state| state.clock != Clock::Real));
        tasks
    }

    pub fn stop_followers(&self) {
        for task in self.followers() {
            task.stop();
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
        drop(self.followers.with(core::mem::take));
    }

    /// Has nobody follow a dial that will not be turned again.
    pub fn retire(self: &Arc<Self>) {
        for task in self.followers.with(core::mem::take).iter() {
            task.forget_dial(self);
        }
    }
}
