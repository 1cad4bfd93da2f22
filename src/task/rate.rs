//! How fast a coroutine's clock runs. That is the product of its reasons: its own pauses and speed,
//! the dials that it follows, and all that its parent's rate is made of.

use super::{Control, Dial, Flags, Phase, State, Task};
use crate::{age::Age, coroutine::Clock};
use bevy_ecs::entity::Entity;
use smallvec::SmallVec;
use std::sync::Arc;

bitflags::bitflags! {
    /// The pauses that belong to one coroutine.
    #[derive(Clone, Copy, Default)]
    pub(crate) struct Pauses: u8 {
        const HANDLE = 1;
        const DISABLED = 1 << 1;
        const QUEUE = 1 << 2;
    }
}

pub(crate) struct Rate {
    pub speed: f64,
    /// What stops the clock, in the words of a trace.
    pub paused_by: SmallVec<[&'static str; 2]>,
    /// A guard holds it, whether or not that counts yet.
    pub is_held: bool,
}

impl Rate {
    pub fn is_paused(&self) -> bool {
        !self.paused_by.is_empty()
    }

    pub(super) fn pause_if(&mut self, is_paused: bool, reason: &'static str) {
        if is_paused && !self.paused_by.contains(&reason) {
            self.paused_by.push(reason);
        }
    }

    pub(super) fn scale(&mut self, speed: f64) {
        // Finite, so that a later zero gives zero and not NaN.
        self.speed = (self.speed * speed).min(f64::MAX);
    }
}

/// A dial that has the task among its followers.
pub(super) struct Following {
    pub dial: Arc<Dial>,
    /// A task whose entity has moved out from under a guard stays in the set, since leaving is slow.
    applies: bool,
}

/// What a task and its ancestors follow.
struct Reasons {
    /// From their own pauses and speeds.
    rate: Rate,
    is_disabled: bool,
    /// The task's order, its parent's, and so on.
    lineage: SmallVec<[Age; 2]>,
    /// Each once, with the entity of the nearest task that follows it.
    dials: SmallVec<[(Arc<Dial>, Entity); 4]>,
    unscaled_on: SmallVec<[Entity; 2]>,
}

impl Reasons {
    fn of(task: &Task) -> Self {
        let mut reasons = Self {
            rate: Rate { speed: 1.0, paused_by: SmallVec::new(), is_held: false },
            is_disabled: false,
            lineage: SmallVec::new(),
            dials: SmallVec::new(),
            unscaled_on: SmallVec::new(),
        };
        let mut parent = reasons.add(task);
        while let Some(task) = parent {
            parent = reasons.add(&task);
        }
        let unscaled_on = &reasons.unscaled_on;
        reasons.dials.retain(|(dial, entity)| dial.guarded.is_none() || !unscaled_on.contains(entity));
        reasons
    }

    /// Gives the task's parent.
    fn add(&mut self, task: &Task) -> Option<Arc<Task>> {
        self.lineage.push(task.order());
        task.with(|state| {
            for dial in state.dials() {
                if !self.dials.iter().any(|(other, _)| Arc::ptr_eq(other, dial)) {
                    self.dials.push((dial.clone(), state.entity));
                }
            }
            let control = state.control.as_ref()?;
            self.rate.pause_if(control.pauses.contains(Pauses::HANDLE), "handle");
            self.rate.pause_if(control.holds > 0, "hold");
            self.rate.pause_if(control.pauses.contains(Pauses::QUEUE), "queue");
            self.rate.scale(control.speed.unwrap_or(1.0));
            self.is_disabled |= control.pauses.contains(Pauses::DISABLED);
            if control.options.unscaled || control.guards_on_itself > 0 {
                self.unscaled_on.push(state.entity);
            }
            control.parent.clone()
        })
    }
}

impl State {
    /// The dials that the task itself follows.
    fn dials(&self) -> impl Iterator<Item = &Arc<Dial>> {
        let own = self.control.iter().flat_map(|control| &control.dials);
        let own = own.filter(|following| following.applies).map(|following| &following.dial);
        let group = self.group.as_ref();
        let gameplay = group.filter(|_| self.clock != Clock::Real).map(|group| &group.hub.gameplay);
        own.chain(group.map(|group| &group.dial)).chain(gameplay)
    }
}

impl Task {
    /// Works the rate out afresh. A dial counts once, however many of its ancestors follow it too.
    pub fn rate(&self) -> Rate {
        let Reasons { mut rate, is_disabled, lineage, dials, .. } = Reasons::of(self);
        // A start under a hold runs to its first suspension, so that it can take a guard too.
        let can_be_held = self.with(|state| !matches!(state.phase, Phase::Unstarted | Phase::Unbegun));
        for (dial, _) in dials.iter().filter(|(dial, _)| !dial.is_neutral()) {
            dial.apply(&mut rate, &lineage, can_be_held);
        }
        // Last, which is its place in a trace.
        rate.pause_if(is_disabled, "Disabled");
        rate
    }

    /// Tells the runtime that a dial which the task follows has turned.
    pub(super) fn rate_changed(self: &Arc<Self>) {
        self.request(|state| state.flags.insert(Flags::RATE_CHANGED));
    }

    /// Changes one of the task's own reasons.
    pub fn change_rate(self: &Arc<Self>, change: impl FnOnce(&mut Control)) {
        self.request(|state| {
            if !state.has_ended() {
                change(state.control());
                state.flags.insert(Flags::RATE_CHANGED);
            }
        });
    }

    pub fn set_pause(self: &Arc<Self>, pause: Pauses, is_on: bool) {
        self.change_rate(|control| control.pauses.set(pause, is_on));
    }

    pub fn follow(self: &Arc<Self>, dial: &Arc<Dial>) {
        self.change_rate(|control| self.add_dial(control, dial));
    }

    /// Has the task follow these dials of guards, and no others.
    pub fn follow_guards(self: &Arc<Self>, dials: &[Arc<Dial>]) {
        self.change_rate(|control| {
            for following in &mut control.dials {
                following.applies = following.dial.guarded.is_none();
            }
            for dial in dials {
                self.add_dial(control, dial);
            }
        });
    }

    fn add_dial(self: &Arc<Self>, control: &mut Control, dial: &Arc<Dial>) {
        match control.dials.iter_mut().find(|following| Arc::ptr_eq(&following.dial, dial)) {
            Some(following) => following.applies = true,
            None => {
                control.dials.push(Following { dial: dial.clone(), applies: true });
                dial.add_follower(self.clone());
            }
        }
    }

    /// The dial is neutral, so the rate stays as it is.
    pub(super) fn forget_dial(&self, dial: &Arc<Dial>) {
        self.with(|state| state.control().dials.retain(|following| !Arc::ptr_eq(&following.dial, dial)));
    }
}
