//! How fast a coroutine's clock runs. That is the product of its reasons: its own pauses and speed,
//! the dials that it follows, and all that its parent's rate is made of.

use super::{
    Control, Dial, DialKind, Flags, Phase, State, Task,
    circle::closes_circle,
    guards::{Exposure, Guard, Halt},
};
use crate::{age::Age, coroutine::Clock};
use bevy_ecs::entity::Entity;
use core::mem;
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

    fn pause_if(&mut self, is_paused: bool, reason: &'static str) {
        if is_paused && !self.paused_by.contains(&reason) {
            self.paused_by.push(reason);
        }
    }

    fn scale(&mut self, speed: f64) {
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
    /// Those of the lineage that have made holds.
    makers: Vec<(Age, Exposure)>,
}

impl Reasons {
    fn of(task: &Task) -> Self {
        let mut reasons = Self {
            rate: Rate { speed: 1.0, paused_by: SmallVec::new(), is_held: false },
            is_disabled: false,
            lineage: SmallVec::new(),
            dials: SmallVec::new(),
            unscaled_on: SmallVec::new(),
            makers: Vec::new(),
        };
        let mut parent = reasons.add(task);
        while let Some(task) = parent {
            parent = reasons.add(&task);
        }
        let unscaled_on = &reasons.unscaled_on;
        reasons.dials.retain(|(dial, entity)| !dial.is_of_guards() || !unscaled_on.contains(entity));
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
            self.rate.pause_if(control.pauses.contains(Pauses::QUEUE), "queue");
            self.rate.scale(control.speed.unwrap_or(1.0));
            self.is_disabled |= control.pauses.contains(Pauses::DISABLED);
            if control.options.unscaled || control.guards_on_itself > 0 {
                self.unscaled_on.push(state.entity);
            }
            if let Some(maker) = &control.maker {
                self.makers.push((task.order(), maker.exposure.clone()));
            }
            control.parent.clone()
        })
    }

    /// The makers in the lineage that a hold on this dial covers.
    fn makers_under(&self, dial: &Dial) -> SmallVec<[Age; 2]> {
        self.makers.iter().filter(|(_, exposure)| exposure.has(dial)).map(|&(order, _)| order).collect()
    }

    fn is_halted_by(&self, dial: &Dial, halt: Halt) -> bool {
        if self.makers.is_empty() {
            return dial.with_guards(|guards| guards.has(halt));
        }
        let covered = self.makers_under(dial);
        let exposures = dial.with_guards(|guards| guards.exposures_beside(halt, &self.lineage));
        exposures.iter().any(|exposure| !closes_circle(&covered, exposure))
    }
}

impl Dial {
    fn is_of_guards(&self) -> bool {
        matches!(self.kind, DialKind::Guards)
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
        let mut reasons = Reasons::of(self);
        // A start under a time guard's hold runs to its first suspension, so that it can take a guard too.
        let has_begun = self.with(|state| !matches!(state.phase, Phase::Unstarted | Phase::Unbegun));
        for (dial, _) in mem::take(&mut reasons.dials).iter().filter(|(dial, _)| !dial.is_neutral()) {
            let (is_paused, speed) = dial.pause_and_speed();
            let is_held = reasons.is_halted_by(dial, Halt::Hold);
            let scale = match reasons.is_halted_by(dial, Halt::ZeroScale) {
                true => 0.0,
                false => dial.with_guards(|guards| guards.scale_beside(&reasons.lineage)),
            };
            let rate = &mut reasons.rate;
            rate.pause_if(is_paused, dial.kind.name());
            rate.scale(speed);
            rate.scale(scale);
            rate.is_held |= is_held;
            match dial.kind {
                DialKind::Holds => rate.pause_if(is_held, "hold"),
                _ => rate.pause_if(is_held && has_begun, "guard"),
            }
        }
        // Last, which is its place in a trace.
        reasons.rate.pause_if(reasons.is_disabled, "Disabled");
        reasons.rate
    }

    /// The holds that pause it, oldest first.
    pub fn holds(&self) -> Vec<Guard> {
        let reasons = Reasons::of(self);
        let mut holds = Vec::new();
        for (dial, _) in reasons.dials.iter().filter(|(dial, _)| !dial.is_neutral()) {
            let covered = reasons.makers_under(dial);
            for (guard, exposure) in dial.with_guards(|guards| guards.holds_beside(&reasons.lineage)) {
                if !closes_circle(&covered, &exposure) {
                    holds.push(guard);
                }
            }
        }
        holds.sort_by_key(|guard| guard.id);
        holds
    }

    /// The dials through which it can be held, and how many ancestors it has, with itself.
    pub(super) fn exposure(&self) -> (Exposure, usize) {
        if self.has_ended() {
            return Default::default();
        }
        let reasons = Reasons::of(self);
        let dials = reasons.dials.iter().filter(|(dial, _)| dial.kind.takes_guards());
        let mut exposure = Exposure(dials.map(|(dial, _)| (dial.id, Arc::downgrade(dial))).collect());
        exposure.0.sort_unstable_by_key(|&(id, _)| id);
        (exposure, reasons.lineage.len())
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
        self.refile_holds();
    }

    /// Has the task follow these dials of guards, and no others.
    pub fn follow_guards(self: &Arc<Self>, dials: &[Arc<Dial>]) {
        self.change_rate(|control| {
            for following in &mut control.dials {
                following.applies = !following.dial.is_of_guards();
            }
            for dial in dials {
                self.add_dial(control, dial);
            }
        });
        self.refile_holds();
    }

    /// The dial of the holds through its handles. One that has ended has none.
    pub fn dial_of_holds(self: &Arc<Self>) -> Option<Arc<Dial>> {
        let mut found = None;
        self.change_rate(|control| {
            let old = control.dials.iter().find(|following| matches!(following.dial.kind, DialKind::Holds));
            let dial = old.map_or_else(|| Dial::new(DialKind::Holds), |following| following.dial.clone());
            self.add_dial(control, &dial);
            found = Some(dial);
        });
        self.refile_holds();
        found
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

    /// Leaves the dials of the component that the task was in.
    pub fn leave_entity_dial(self: &Arc<Self>) {
        self.change_rate(|control| control.dials.retain(|it| !matches!(it.dial.kind, DialKind::Entity)));
    }

    /// The dial is neutral, so the rate stays as it is.
    pub(super) fn forget_dial(&self, dial: &Arc<Dial>) {
        self.with(|state| state.control().dials.retain(|following| !Arc::ptr_eq(&following.dial, dial)));
    }
}
