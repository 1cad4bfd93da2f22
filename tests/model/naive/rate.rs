//! A coroutine's rate, worked out afresh from everything that could bear on it.

use super::{Model, Setting};
use crate::program::{Covers, Crowd, Extra};
use std::iter::successors;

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
            let Some(&nearest) = line.iter().find(|&&id| self.covers(guard.covers, id)) else { continue };
            let is_exempt =
                |&id: &usize| self.all[id].owner == self.all[nearest].owner && self.is_unscaled(id);
            if matches!(guard.covers, Covers::Crowd(_)) || !line.iter().any(is_exempt) {
                let paused = guard.scale.is_none() && self.all[id].began.is_some();
                reasons.push(Setting { paused, speed: guard.scale });
            }
        }
        reasons
    }

    pub(super) fn is_paused(&self, id: usize) -> bool {
        self.reasons(id).iter().any(|reason| reason.paused)
    }

    pub(super) fn speed(&self, id: usize) -> f64 {
        self.reasons(id).iter().filter_map(|reason| reason.speed).product()
    }
}
