//! The bodies that a coroutine has called. Under `race` or `join` one body awaits several calls, so
//! the stack is a tree.

use super::waker::BodyWaker;
use crate::{
    coroutine::body::{Body, BodyKind, Outcome},
    error::Site,
};
use core::{mem, task::Waker};
use slab::Slab;
use std::collections::BinaryHeap;

pub(crate) type FrameId = u32;

/// The bottom body, which lives in the coroutine's slot.
pub(super) const ROOT: FrameId = FrameId::MAX;

/// Frames by depth and age. It is empty between uses, and kept for its capacity.
pub(super) type PlanHeap = BinaryHeap<(u32, u32, FrameId)>;

pub(super) struct Frame {
    /// Empty during its poll, and once it has returned.
    pub body: Option<Body>,
    pub waker: Option<Box<BodyWaker>>,
    pub output: Option<Outcome>,
    pub kind: &'static BodyKind,
    pub site: Site,
    /// Tells this frame from others that have had its index.
    pub stamp: u32,
    pub depth: u32,
    pub woken: bool,
    pub parent: FrameId,
    /// Set when a combinator polls the call with a waker of its own.
    pub caller: Option<Waker>,
    newest_child: Option<FrameId>,
    older: Option<FrameId>,
    newer: Option<FrameId>,
}

#[derive(Default)]
pub(super) struct YieldStack {
    frames: Slab<Frame>,
    newest_child_of_root: Option<FrameId>,
    woken: Vec<FrameId>,
    pushes: u32,
    /// The calls that returned one into the next in this resume, innermost first. An error that
    /// `?` hands down has left the stack by the time it is reported, and this is its way back.
    pub just_returned: Vec<&'static BodyKind>,
    last_returned_to: FrameId,
}

impl YieldStack {
    pub fn get(&self, frame: FrameId) -> Option<&Frame> {
        self.frames.get(frame as usize)
    }

    #[inline]
    pub fn get_mut(&mut self, frame: FrameId) -> Option<&mut Frame> {
        self.frames.get_mut(frame as usize)
    }

    pub fn depth(&self, frame: FrameId) -> u32 {
        self.get(frame).map_or(0, |frame| frame.depth)
    }

    fn newest_child(&mut self, of: FrameId) -> Option<&mut Option<FrameId>> {
        match of {
            ROOT => Some(&mut self.newest_child_of_root),
            _ => Some(&mut self.get_mut(of)?.newest_child),
        }
    }

    /// The calls that a body awaits, newest first.
    pub fn children(&self, of: FrameId) -> impl Iterator<Item = FrameId> {
        let newest = match self.get(of) {
            Some(frame) => frame.newest_child,
            None => self.newest_child_of_root,
        };
        core::iter::successors(newest, |&child| self.get(child)?.older)
    }

    /// Adds a woken frame, and gives its index and stamp.
    pub fn push(&mut self, parent: FrameId, body: Body, site: Site) -> (FrameId, u32) {
        let id = self.frames.vacant_key() as FrameId;
        let older = (self.newest_child(parent)).and_then(|newest| newest.replace(id));
        if let Some(older) = older {
            self.frames[older as usize].newer = Some(id);
        }
        self.pushes = self.pushes.wrapping_add(1);
        self.frames.insert(Frame {
            kind: body.kind(),
            body: Some(body),
            waker: None,
            output: None,
            site,
            stamp: self.pushes,
            depth: self.depth(parent) + 1,
            woken: true,
            parent,
            caller: None,
            newest_child: None,
            older,
            newer: None,
        });
        (id, self.pushes)
    }

    /// Takes out the innermost frame at or above `from`, and gives it with the frame to go on from.
    /// `top` is the last to go, unless it is the root, which stays.
    pub fn remove_innermost(&mut self, top: FrameId, from: FrameId) -> Option<(Frame, FrameId)> {
        let mut id = if self.get(from).is_some() { from } else { top };
        while let Some(child) = *self.newest_child(id)? {
            id = child;
        }
        let frame = self.frames.try_remove(id as usize)?;
        match frame.newer {
            Some(newer) => self.frames[newer as usize].older = frame.older,
            None => *self.newest_child(frame.parent)? = frame.older,
        }
        if let Some(older) = frame.older {
            self.frames[older as usize].newer = frame.newer;
        }
        let parent = frame.parent;
        Some((frame, parent))
    }

    #[inline]
    pub fn has_woken(&self) -> bool {
        !self.woken.is_empty()
    }

    #[inline]
    pub fn wake(&mut self, id: FrameId) {
        if let Some(frame) = self.get_mut(id)
            && !mem::replace(&mut frame.woken, true)
        {
            self.woken.push(id);
        }
    }

    pub fn note_return(&mut self, id: FrameId, kind: &'static BodyKind, parent: FrameId) {
        const KEPT: usize = 16;
        if mem::replace(&mut self.last_returned_to, parent) != id {
            self.just_returned.clear();
        }
        if self.just_returned.len() < KEPT {
            self.just_returned.push(kind);
        }
    }

    /// Moves the woken frames into `plan`, with the one to poll first at its end.
    ///
    /// A lone frame is polled directly. Several are polled from the body where their branches meet,
    /// so that its `race` or `join` takes them in written order; the bodies between are woken too.
    #[inline]
    pub fn plan(&mut self, root_woken: &mut bool, plan: &mut Vec<FrameId>, deepest: &mut PlanHeap) {
        if let (&[only], false) = (&self.woken[..], *root_woken) {
            self.woken.clear();
            return plan.push(only);
        }
        let mut woken = mem::take(&mut self.woken);
        for id in woken.drain(..) {
            if let Some(frame) = self.get(id).filter(|frame| frame.woken) {
                deepest.push((frame.depth, frame.stamp, id));
            }
        }
        self.woken = woken;
        if *root_woken {
            deepest.push((0, 0, ROOT));
        }
        while let Some(entry @ (_, _, id)) = deepest.pop() {
            if deepest.peek() == Some(&entry) {
                continue;
            }
            plan.push(id);
            if deepest.is_empty() {
                break;
            }
            let parent = self.frames[id as usize].parent;
            let (woken, depth, stamp) = match self.get_mut(parent) {
                Some(frame) => (&mut frame.woken, frame.depth, frame.stamp),
                None => (&mut *root_woken, 0, 0),
            };
            *woken = true;
            deepest.push((depth, stamp, parent));
        }
    }
}
