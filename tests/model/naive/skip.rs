//! A skip, which moves every member's clock at every jump.

use super::{Coroutine, Model, Pass, Readings, tree::Wait};

/// How far off a wait's deadline is, if it is a time.
fn left(wait: &Wait, now: Readings) -> Option<u64> {
    match *wait {
        Wait::Time { deadline, real, .. } => {
            Some(deadline.saturating_sub(if real { now.real } else { now.time }))
        }
        Wait::Step(ref step) if !step.is_over => Some((step.from + step.length?).saturating_sub(now.time)),
        _ => None,
    }
}

impl Model {
    pub(super) fn with_branches(&self, id: usize) -> Vec<usize> {
        self.alive(|_| true).into_iter().filter(|&other| self.line(other).contains(&id)).collect()
    }

    pub(super) fn request_skip(&mut self, ids: impl IntoIterator<Item = usize>) {
        self.skips += 2;
        let alive = ids.into_iter().filter(|&id| self.all[id].ended.is_none());
        for id in alive.flat_map(|id| self.with_branches(id)).collect::<Vec<_>>() {
            let co = &mut self.all[id];
            if co.skip.is_none() || co.skip != self.running_skip {
                co.skip = Some(self.skips + usize::from(co.is_fixed));
            }
        }
    }

    fn members(&self, skip: usize) -> Vec<usize> {
        self.alive(|co| co.skip == Some(skip)).into_iter().filter(|&id| self.can_run(id)).collect()
    }

    pub(super) fn skip(&mut self, skip: usize, pass: Option<Pass>) {
        self.running_skip = Some(skip);
        loop {
            for id in self.members(skip) {
                self.end_frame_waits(id, pass);
            }
            if let Some(id) = self.members(skip).into_iter().find(|&id| self.all[id].woken) {
                self.resume(id, false);
            } else if !self.jump(skip) {
                break;
            }
        }
        self.running_skip = None;
        for id in self.members(skip) {
            (self.all[id].skip, self.all[id].skipping) = (None, false);
        }
    }

    /// Those that are due in this pass, and whose turn has yet to come.
    fn end_frame_waits(&mut self, id: usize, pass: Option<Pass>) {
        let Coroutine { tree: Some(tree), now, woken, is_fixed, .. } = &mut self.all[id] else { return };
        for wait in tree
            .waits()
            .into_iter()
            .filter(|_| pass == Some(if *is_fixed { Pass::Fixed } else { Pass::Main }))
        {
            if matches!(*wait, Wait::Frames(deadline) if deadline <= now.frames) {
                wait.end();
                *woken = true;
            }
        }
    }

    fn jump(&mut self, skip: usize) -> bool {
        let speed = |id| Some(self.speed(id)).filter(|&speed| speed > 0.0).unwrap_or(1.0);
        let members: Vec<_> = self.members(skip).into_iter().map(|id| (id, speed(id))).collect();
        let (mut jump, mut has_work) = (f64::INFINITY, false);
        for &(id, speed) in &members {
            let Coroutine { tree: Some(tree), now, .. } = &mut self.all[id] else { continue };
            for (wait, left) in
                tree.waits().into_iter().filter_map(|wait| left(wait, *now).map(|left| (wait, left)))
            {
                has_work |= !matches!(wait, Wait::Time { is_timeout: true, .. });
                jump = jump.min(left as f64 / speed);
            }
        }
        if !has_work {
            return false;
        }
        let mut families = Vec::new();
        for &(id, speed) in &members {
            let (jump, family) = (self.whole(jump * speed), self.line(id).pop());
            let Coroutine { tree: Some(tree), now, woken, .. } = &mut self.all[id] else { continue };
            (now.time, now.real) = (now.time + jump, now.real + jump);
            for wait in tree.waits() {
                self.is_unspecified |= left(wait, *now) == Some(1);
                if left(wait, *now) == Some(0) {
                    families.push(family);
                    *woken |= !matches!(wait, Wait::Step(_));
                    wait.end();
                }
            }
        }
        for (id, _) in members {
            if families.contains(&self.line(id).pop()) {
                self.run_steps(id, true);
            }
        }
        self.settle();
        // A jump that is not whole could go on for ever.
        !self.is_unspecified
    }
}
