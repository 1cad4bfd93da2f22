//! Which bodies a resume polls, and in what order.

use super::{BodyId, YieldStack};
use crate::task::Wakers;
use core::{cell::RefCell, cmp::Reverse, mem};
use smallvec::SmallVec;

/// The bodies that a resume has yet to poll, with the next one at the end.
pub(crate) type Plan = Vec<BodyId>;

impl YieldStack {
    /// Gives the first body of a resume, and plans the others. The wakers of combinators that must be
    /// told of it are added to `wakers`.
    ///
    /// A lone woken body is polled directly. Several are polled from the body where their branches
    /// meet, so that its `race` or `join` takes them in written order; those between are woken too.
    #[inline(always)]
    pub fn plan(&mut self, plan: &RefCell<Plan>, wakers: &mut Wakers) -> BodyId {
        if !self.any_shelved_is_woken {
            return self.front_id;
        }
        let mut plan = plan.borrow_mut();
        self.plan_from_fork(&mut plan, wakers);
        plan.pop().unwrap_or(self.front_id)
    }

    #[inline(never)]
    fn plan_from_fork(&mut self, plan: &mut Plan, wakers: &mut Wakers) {
        let rank = |stack: &Self, id| stack.call(id).map_or((0, 0), |call| (call.depth, call.stamp));
        let mut shallower = SmallVec::<[BodyId; 8]>::from_slice(&self.more().woken);
        shallower.push(self.front_id);
        shallower.retain(|id| self.body_is_woken(*id));
        shallower.sort_unstable_by_key(|&id| rank(self, id));
        shallower.dedup();
        // Level by level from the deepest, until one body is left.
        let mut level = SmallVec::<[BodyId; 8]>::new();
        while let Some(depth) = level.first().or(shallower.last()).map(|&id| self.depth(id)) {
            level.extend(shallower.drain(shallower.partition_point(|&id| self.depth(id) < depth)..));
            level.sort_unstable_by_key(|&id| Reverse(rank(self, id)));
            level.dedup();
            plan.extend_from_slice(&level);
            if level.len() == 1 && shallower.is_empty() {
                return;
            }
            for id in mem::take(&mut level) {
                let Some(call) = self.call(id) else { return };
                let parent = call.parent;
                wakers.push(call.caller.as_ref());
                self.wake(parent);
                level.push(parent);
            }
        }
    }
}
