//! How fast a coroutine's clock runs. That is the product of its reasons: its own pauses and speed,
//! the dials that it follows, and all that its parent's rate is made of.

use super::{Age, Control, Flags, Phase, Task};
use crate::{coroutine::Clock, sync::Lock};
use bevy_ecs::entity::Entity;
use smallvec::SmallVec;
use std::{collections::BTreeMap, sync::Arc};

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

pub(crate) type GuardId = Age;

/// A pause and a speed that many coroutines follow: those of an entity, a group or a state. Whoever
/// turns it must tell each of them, as [`Task::rate_changed`] does.
pub(crate) struct Dial {
    /// What traces call a pause of it.
    reason: &'static str,
    /// The entity that this holds the guards of. Unscaled coroutines ignore such a dial.
    pub guarded: Option<Entity>,
    setting: Lock<Setting>,
}

#[derive(Default)]
struct Setting {
    is_paused: bool,
    speed: Option<f64>,
    /// The start order of each guard's maker, and its scale. One with no scale is a hold.
    guards: BTreeMap<GuardId, (u64, Option<f64>)>,
}

impl Dial {
    pub fn new(reason: &'static str) -> Arc<Self> {
        Arc::new(Self { reason, guarded: None, setting: Lock::default() })
    }

    pub fn for_guards_on(entity: Entity) -> Arc<Self> {
        Arc::new(Self { reason: "guard", guarded: Some(entity), setting: Lock::default() })
    }

    pub fn set_paused(&self, is_paused: bool) {
        self.setting.with(|setting| setting.is_paused = is_paused);
    }

    pub fn set_speed(&self, speed: f64) {
        self.setting.with(|setting| setting.speed = Some(speed).filter(|&speed| speed != 1.0));
    }

    pub fn add_guard(&self, id: GuardId, maker: u64, scale: Option<f64>) {
        self.setting.with(|setting| setting.guards.insert(id, (maker, scale)));
    }

    pub fn remove_guard(&self, id: GuardId) {
        self.setting.with(|setting| setting.guards.remove(&id));
    }

    /// Whether it changes nothing.
    pub fn is_neutral(&self) -> bool {
        self.setting
            .with(|setting| !setting.is_paused && setting.speed.is_none() && setting.guards.is_empty())
    }

    fn apply(&self, rate: &mut Rate, exempt_makers: &[u64], can_be_held: bool) {
        self.setting.with(|setting| {
            rate.pause_if(setting.is_paused, self.reason);
            rate.scale(setting.speed.unwrap_or(1.0));
            for &(_, scale) in setting.guards.values().filter(|(maker, _)| !exempt_makers.contains(maker)) {
                rate.is_held |= scale.is_none();
                rate.pause_if(scale.is_none() && can_be_held, "guard");
                rate.scale(scale.unwrap_or(1.0));
            }
        });
    }
}

impl Task {
    /// Works the rate out afresh. A dial counts once, however many of its ancestors follow it too.
    pub fn rate(&self) -> Rate {
        let mut rate = Rate { speed: 1.0, paused_by: SmallVec::new(), is_held: false };
        // Each with the entity of the nearest task that follows it, which decides whether it is ignored.
        let mut dials = SmallVec::<[(Arc<Dial>, Entity); 4]>::new();
        let (mut lineage, mut unscaled_on) = (SmallVec::<[u64; 2]>::new(), SmallVec::<[Entity; 2]>::new());
        let (mut has_begun, mut is_disabled) = (None, false);
        let mut visit = |task: &Task| {
            task.with(|state| {
                has_begun.get_or_insert(!matches!(state.phase, Phase::Unstarted | Phase::Unbegun));
                lineage.push(state.order);
                let shared = state.group.iter().flat_map(|group| {
                    [Some(&group.dial), (state.clock != Clock::Real).then_some(&group.hub.gameplay)]
                });
                let own = state.control.iter().flat_map(|control| &control.dials);
                for dial in own.chain(shared.flatten()).filter(|dial| !dial.is_neutral()) {
                    if !dials.iter().any(|(other, _)| Arc::ptr_eq(other, dial)) {
                        dials.push((dial.clone(), state.entity));
                    }
                }
                let control = state.control.as_ref()?;
                rate.pause_if(control.pauses.contains(Pauses::HANDLE), "handle");
                rate.pause_if(control.holds > 0, "hold");
                is_disabled |= control.pauses.contains(Pauses::DISABLED);
                rate.pause_if(control.pauses.contains(Pauses::QUEUE), "queue");
                rate.scale(control.speed.unwrap_or(1.0));
                unscaled_on.extend((control.unscaled > 0).then_some(state.entity));
                control.parent.clone()
            })
        };
        let mut parent = visit(self);
        while let Some(task) = parent {
            parent = visit(&task);
        }
        for (dial, entity) in dials {
            if dial.guarded.is_none() || !unscaled_on.contains(&entity) {
                // A start under a hold runs to its first suspension, so that it can take a guard too.
                dial.apply(&mut rate, &lineage, has_begun == Some(true));
            }
        }
        // Last, which is its place in a trace.
        rate.pause_if(is_disabled, "Disabled");
        rate
    }

    /// Tells the runtime that a dial which the task follows has turned.
    pub fn rate_changed(self: &Arc<Self>) {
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
        self.change_rate(|control| {
            if !control.dials.iter().any(|other| Arc::ptr_eq(other, dial)) {
                control.dials.push(dial.clone());
            }
        });
    }
}
