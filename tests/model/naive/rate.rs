//! A coroutine's rate, worked out afresh from everything that could bear on it.

use super::{Model, Setting, TimeGuard};
use crate::program::{Covers, Crowd, Extra};
use std::iter::successors;

impl TimeGuard {
    fn halts(&self) -> bool {
        self.scale.is_none_or(|scale| scale == 0.0)
    }
}

impl Model {
    /// The coroutine, its parent, and so on.
    pub(super) fn line(&self, id: usize) -> Vec<usize> {
        let parent = |&id: &usize| self.all[id].parent.filter(|_| self.all[id].ended.is_none());
        successors(Some(id), parent).collect()
    }

    pub(super) fn covers(&self, covers: Covers, id: usize) -> bool {
        let co = &self.all[id];
        match covers {
            Covers::Entity(owner) => co.owner == owner,
            Covers::WithDescendants(owner) => co.owner == owner || self.family == Some((owner, co.owner)),
            Covers::Crowd(Crowd::Group) => co.grouped,
            Covers::Crowd(Crowd::Gameplay) => !co.is_real,
        }
    }

    fn is_unscaled(&self, id: usize) -> bool {
        let mut guards = self.guards.iter().flatten();
        self.all[id].extra == Some(Extra::Unscaled)
            || guards.any(|guard| guard.maker == id && guard.covers_maker)
    }

    fn reasons(&self, id: usize) -> Vec<Setting> {
        let line = self.line(id);
        let any_covered = |covers| line.iter().any(|&id| self.covers(covers, id));
        let pause = |paused| Setting { paused, speed: None };
        let mut reasons = Vec::new();
        for co in line.iter().map(|&id| &self.all[id]) {
            let is_out_of_state = co.extra == Some(Extra::RunInState) && self.is_out_of_state;
            reasons.extend([
                co.own,
                pause(co.is_queued_behind || is_out_of_state || self.owners[co.owner].disabled),
            ]);
        }
        let owners =
            self.owners.iter().enumerate().map(|(index, owner)| (Covers::Entity(index), owner.setting));
        let crowds =
            [Crowd::Group, Crowd::Gameplay].map(|crowd| (Covers::Crowd(crowd), self.crowds[crowd as usize]));
        reasons.extend(
            owners.chain(crowds).filter(|&(covers, _)| any_covered(covers)).map(|(_, setting)| setting),
        );

        for guard in self.guards.iter().flatten().filter(|guard| !line.contains(&guard.maker)) {
            let is_in_circle =
                |&maker: &usize| self.reaches(guard, maker) && self.would_halt(maker, guard.maker);
            if self.reaches(guard, id) && !(guard.halts() && line.iter().any(is_in_circle)) {
                let paused = guard.scale.is_none() && self.all[id].began.is_some();
                reasons.push(Setting { paused, speed: guard.scale });
            }
        }
        reasons
    }

    /// Whether a guard covers a coroutine that does not ignore it, whoever has made it.
    fn reaches(&self, guard: &TimeGuard, id: usize) -> bool {
        let line = self.line(id);
        let Some(&nearest) = line.iter().find(|&&id| self.covers(guard.covers, id)) else { return false };
        let is_exempt = |&id: &usize| self.all[id].owner == self.all[nearest].owner && self.is_unscaled(id);
        self.all[id].ended.is_none()
            && (matches!(guard.covers, Covers::Crowd(_)) || !line.iter().any(is_exempt))
    }

    /// Whether the holds of one maker reach another, or reach a maker whose holds do, and so on.
    fn would_halt(&self, from: usize, to: usize) -> bool {
        let halts: Vec<_> = self.guards.iter().flatten().filter(|guard| guard.halts()).collect();
        let mut makers = vec![from];
        let mut visited = 0;
        while let Some(&maker) = makers.get(visited) {
            for own in halts.iter().filter(|guard| guard.maker == maker) {
                if self.reaches(own, to) {
                    return true;
                }
                for other in &halts {
                    if self.reaches(own, other.maker) && !makers.contains(&other.maker) {
                        makers.push(other.maker);
                    }
                }
            }
            visited += 1;
        }
        false
    }

    pub(super) fn is_paused(&self, id: usize) -> bool {
        self.reasons(id).iter().any(|reason| reason.paused)
    }

    pub(super) fn speed(&self, id: usize) -> f64 {
        self.reasons(id).iter().filter_map(|reason| reason.speed).product()
    }
}
