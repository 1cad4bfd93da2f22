//! Makers of holds that would all pause one another. Those holds spare them, so each runs out.
//!
//! A hold points from its maker to the makers that follow its dial. A circle is found by going against
//! those arrows: from a maker to the dials that it is exposed to, and on to the makers of their holds.

use super::{
    Dial, Task,
    guards::{Affected, Exposure, Guard, GuardKey, Halt},
};
use crate::age::Age;
use bevy_platform::collections::HashSet;
use std::{
    collections::BTreeMap,
    sync::{Arc, Weak},
};

/// What a coroutine that has made holds knows of them.
#[derive(Default)]
pub(super) struct Maker {
    /// As their dials have it.
    pub exposure: Exposure,
    holds: BTreeMap<GuardKey, Weak<Dial>>,
}

/// The dials of an exposure, those that the makers of their holds are exposed to, and so on.
pub(super) fn dials_behind(exposure: &Exposure) -> Vec<Arc<Dial>> {
    let mut behind = Vec::new();
    let mut seen = HashSet::<Age>::new();
    let mut to_visit = vec![exposure.clone()];
    while let Some(exposure) = to_visit.pop() {
        for (id, dial) in exposure.0 {
            if let Some(dial) = dial.upgrade().filter(|_| seen.insert(id)) {
                for halt in [Halt::Hold, Halt::ZeroScale] {
                    to_visit.extend(dial.with_guards(|guards| guards.exposures_beside(halt, &[])));
                }
                behind.push(dial);
            }
        }
    }
    behind
}

/// Whether one of these makers, which a hold covers, would in turn pause the maker of that hold.
pub(super) fn closes_circle(covered_makers: &[Age], exposure: &Exposure) -> bool {
    let is_held_by_one = |dial: &Arc<Dial>| {
        dial.with_guards(|guards| covered_makers.iter().any(|&maker| guards.has_halt_by(maker)))
    };
    !covered_makers.is_empty() && dials_behind(exposure).iter().any(is_held_by_one)
}

impl Dial {
    pub fn add_guard(self: &Arc<Self>, guard: &Guard) {
        let maker = guard.maker().filter(|_| guard.effect.halt().is_some());
        let (exposure, lineage) = maker.as_ref().map(|maker| maker.exposure()).unwrap_or_default();
        if let Some(maker) = &maker {
            maker.change_rate(|control| {
                let made = control.maker.get_or_insert_default();
                made.exposure = exposure.clone();
                made.holds.insert(guard.key(), Arc::downgrade(self));
            });
        }
        self.tell(self.change_guards(|guards| guards.add(guard.clone(), &exposure, lineage)));
    }

    pub fn remove_guard(self: &Arc<Self>, guard: &Guard) {
        if let Some(maker) = guard.maker().filter(|_| guard.effect.halt().is_some()) {
            maker.with(|state| {
                let made = &mut state.control().maker;
                if let Some(made) = made {
                    made.holds.remove(&guard.key());
                }
                made.take_if(|made| made.holds.is_empty());
            });
            maker.rate_changed();
        }
        if let Some((_, affected)) = self.change_guards(|guards| guards.remove(guard.key())) {
            self.tell(affected);
        }
    }

    fn refile_guard(self: &Arc<Self>, key: GuardKey, exposure: &Exposure, lineage: usize) {
        let affected = self.change_guards(|guards| {
            let (guard, by_leaving) = guards.remove(key)?;
            Some([by_leaving, guards.add(guard, exposure, lineage)])
        });
        for affected in affected.into_iter().flatten() {
            self.tell(affected);
        }
    }

    fn tell(self: &Arc<Self>, affected: Affected) {
        match affected {
            Affected::Makers(makers) => {
                for maker in makers.iter().filter_map(Weak::upgrade) {
                    maker.rate_changed();
                }
            }
            Affected::Followers(exposure) => {
                self.tell_followers();
                let Some(exposure) = exposure else { return };
                let behind = dials_behind(&exposure);
                let is_in_circle = behind.iter().any(|dial| dial.id == self.id);
                if is_in_circle {
                    for dial in behind.iter().filter(|dial| dial.id != self.id && !dial.is_neutral()) {
                        dial.tell_followers();
                    }
                }
            }
        }
    }
}

impl Task {
    /// To be called when the dials that the task follows have changed, which its branches follow too.
    pub fn refile_holds(self: &Arc<Self>) {
        if self.with(|state| {
            state.control.as_ref().is_none_or(|it| it.maker.is_none() && it.branches.is_empty())
        }) {
            return;
        }
        for task in self.family() {
            if task.with(|state| state.control.as_ref().is_some_and(|control| control.maker.is_some())) {
                task.refile_own_holds();
            }
        }
    }

    fn refile_own_holds(&self) {
        let (exposure, lineage) = self.exposure();
        let holds = self.with(|state| {
            let made = state.control().maker.as_mut().filter(|made| made.exposure.ids() != exposure.ids())?;
            made.exposure = exposure.clone();
            Some(made.holds.clone())
        });
        refile(holds.unwrap_or_default(), &exposure, lineage);
    }
}

impl Maker {
    /// Nothing pauses a maker that has ended, so the holds that outlive it are in no circle.
    pub fn retire(self) {
        refile(self.holds, &Exposure::default(), 0);
    }
}

fn refile(holds: BTreeMap<GuardKey, Weak<Dial>>, exposure: &Exposure, lineage: usize) {
    for (key, dial) in holds {
        if let Some(dial) = dial.upgrade() {
            dial.refile_guard(key, exposure, lineage);
        }
    }
}
