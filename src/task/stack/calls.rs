//! The tree of called bodies.

use super::{BodyId, ROOT, Runnable, Shelf, YieldStack};
use crate::{
    coroutine::{Body, BodyKind, Outcome},
    error::Site,
    sync::{Panic, attempt},
    task::{CallWaker, Task},
};
use bevy_ecs::entity::Entity;
use core::{iter::successors, task::Waker};
use std::sync::Arc;

pub(crate) struct CalledBody {
    pub(super) shelf: Shelf,
    pub(super) stamp: u32,
    pub depth: u32,
    pub parent: BodyId,
    /// `Some(None)` if it was cut short, and has no output. One that has returned is never at the front.
    pub returned: Option<Option<Outcome>>,
    pub kind: &'static BodyKind,
    pub site: Site,
    /// The entity of the `Co` that it was given.
    pub entity: Entity,
    /// Set when a combinator polls the call with a waker of its own.
    pub caller: Option<Arc<Waker>>,
    newest_child: Option<BodyId>,
    older: Option<BodyId>,
    newer: Option<BodyId>,
}

/// Tells a called body from others that have had its id.
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct CallKey {
    pub id: BodyId,
    stamp: u32,
}

impl CalledBody {
    /// The call may have been handed to another task, under a combinator that only polls what is woken.
    pub(super) fn drop_and_tell_caller(mut self) {
        if let Some(caller) = self.caller.take() {
            caller.wake_by_ref();
        }
    }
}

impl YieldStack {
    pub fn call(&self, id: BodyId) -> Option<&CalledBody> {
        self.more.as_ref()?.calls.get(id)
    }

    #[inline]
    fn call_mut(&mut self, id: BodyId) -> Option<&mut CalledBody> {
        self.more.as_mut()?.calls.get_mut(id)
    }

    #[inline]
    pub fn find(&mut self, key: CallKey) -> Option<&mut CalledBody> {
        self.call_mut(key.id).filter(|call| call.stamp == key.stamp)
    }

    pub fn depth(&self, id: BodyId) -> u32 {
        self.call(id).map_or(0, |call| call.depth)
    }

    /// A called body and those below it, down to the last above the bottom one.
    pub fn callers(&self, id: BodyId) -> impl Iterator<Item = (BodyId, &CalledBody)> {
        let with_id = |id| Some((id, self.call(id)?));
        successors(with_id(id), move |(_, call)| with_id(call.parent))
    }

    /// The calls that a body awaits, newest first.
    pub fn children(&self, of: BodyId) -> impl Iterator<Item = BodyId> {
        let newest = match self.call(of) {
            Some(call) => call.newest_child,
            None => self.more.as_ref().and_then(|more| more.newest_child_of_root),
        };
        successors(newest, |&child| self.call(child)?.older)
    }

    fn newest_child(&mut self, of: BodyId) -> Option<&mut Option<BodyId>> {
        match of {
            ROOT => Some(&mut self.more.as_mut()?.newest_child_of_root),
            _ => Some(&mut self.call_mut(of)?.newest_child),
        }
    }

    /// Adds a body that its caller is about to poll.
    pub fn push(
        &mut self,
        task: &Arc<Task>,
        parent: BodyId,
        (body, kind): (Body, &'static BodyKind),
        entity: Entity,
        site: Site,
    ) -> CallKey {
        let more = self.more();
        more.stamps = more.stamps.wrapping_add(1);
        let key = CallKey { id: more.calls.vacant_key(), stamp: more.stamps };
        let older = self.newest_child(parent).and_then(|newest| newest.replace(key.id));
        if let Some(older) = older.and_then(|older| self.call_mut(older)) {
            older.newer = Some(key.id);
        }
        let waker = Some(Arc::new(CallWaker { task: task.clone(), key }));
        let call = CalledBody {
            shelf: Shelf { runnable: Some(Runnable { body, waker }), is_woken: false },
            stamp: key.stamp,
            depth: self.depth(parent) + 1,
            parent,
            returned: None,
            kind,
            site,
            entity,
            caller: None,
            newest_child: None,
            older,
            newer: None,
        };
        *self.more().calls.vacant().1 = Some(call);
        self.bring_to_front(key.id);
        self.wake(key.id);
        key
    }

    /// Gives a call another body, and wakes it. Gives `false` if that has to wait, as it is being polled.
    pub fn exchange_body(&mut self, key: CallKey, make: impl FnOnce(Body) -> Body) -> bool {
        let Some(call) = self.find(key) else { return true };
        if call.returned.is_some() {
            // It is a small record by now, which goes with its caller.
            return true;
        }
        let Some(place) = self.place(key.id) else { return true };
        let Some(Runnable { body, waker }) = place.take() else { return false };
        *place = Some(Runnable { body: make(body), waker });
        self.wake(key.id);
        true
    }

    /// Marks a call as over, and gives it to be filled with its outcome.
    pub fn leave(&mut self, id: BodyId) -> Option<&mut CalledBody> {
        if id == self.front_id {
            self.bring_to_front(self.call(id)?.parent);
        }
        self.take_woken(id);
        self.call_mut(id)
    }

    /// Takes out the innermost called body at or above `from`.
    pub(super) fn pop(&mut self, from: BodyId) -> Option<(BodyId, CalledBody)> {
        let mut id = from;
        while let Some(child) = *self.newest_child(id)? {
            id = child;
        }
        self.leave(id)?;
        let call = self.more().calls.remove(id)?;
        match call.newer {
            Some(newer) => self.call_mut(newer)?.older = call.older,
            None => *self.newest_child(call.parent)? = call.older,
        }
        if let Some(older) = call.older {
            self.call_mut(older)?.newer = call.newer;
        }
        Some((id, call))
    }
}

impl Task {
    /// Drops a called body and all that it has called, innermost first.
    pub fn drop_call(&self, top: CallKey, mut on_panic: impl FnMut(Panic)) {
        let mut from = top.id;
        // A destructor may drop other calls, so each step looks afresh.
        while let Some((id, call)) = self.with(|state| {
            state.stack.find(top)?;
            let start = if state.stack.call(from).is_some() { from } else { top.id };
            state.stack.pop(start)
        }) {
            from = call.parent;
            attempt(|| drop(call)).unwrap_or_else(&mut on_panic);
            if id == top.id {
                return;
            }
        }
    }
}
