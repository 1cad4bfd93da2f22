//! Fitting a save to the bodies that this build has, which may have been patched since.

use super::{
    bodies::Bodies,
    data::Data,
    error::SaveError,
    fit_frame::{Fitted, fit_clean_up, fit_frame, guards_of, restart},
    format::{self, Undo, damaged},
    frame::Frame,
    leftovers::{Dropped, Leftovers},
    migration::migrate,
    places::compare_clean_ups,
    record::{CleanUp, Head, Record, Settings, read_clock, read_readings},
    shape::Shape,
};
use core::ptr;
use std::sync::Arc;

/// The most bodies that may be inside each other.
pub(super) const MAX_CALLS: usize = 256;

pub(super) struct Fit {
    pub record: Record,
    pub leftovers: Leftovers,
    /// The bodies that begin again, and why.
    pub restarts: Vec<(&'static str, SaveError)>,
}

impl Bodies {
    pub fn fit(&self, data: &Data) -> Fitted<Fit> {
        let mut saved = format::Coroutine::from_data(data)?;
        let bottom = saved.stack.first().ok_or_else(|| damaged("has no bodies"))?;
        let shape = self.find(&bottom.body, &bottom.module, |shape| self.root_of(shape).is_some())?;
        let root = self.root_of(shape).ok_or_else(|| SaveError::Unregistered(bottom.body.clone()))?;
        migrate(&mut saved, self);
        let mut fitting = Fitting::new(self, &saved);
        let mut settings = Settings::read(&saved.settings);
        let mut clock = saved.clock.map(read_clock);
        let mut clean_ups = Vec::new();
        let leftovers = match fitting.all(shape) {
            Ok(fitted) => {
                clean_ups = fitted;
                Leftovers::of(self, &saved, &fitting.dropped)
            }
            Err(why) => {
                fitting.stack = vec![Arc::new(restart(shape, &saved.stack[0]).ok_or_else(|| why.clone())?)];
                fitting.restarts = vec![(shape.name(), why)];
                clock = None;
                // It has had its turn among its namesakes.
                settings.overlap = Default::default();
                Leftovers::of(self, &saved, &Dropped::all_of(&saved))
            }
        };
        let head = Head { settings, clock, owner: saved.owner };
        let record = Record { root, head, stack: fitting.stack.into(), clean_ups: clean_ups.into() };
        Ok(Fit { record, leftovers, restarts: fitting.restarts })
    }

    /// Fits made-up data whose bottom body may be one that is only called. Gives the place where that goes on,
    /// unless it restarts.
    pub fn try_out(&self, shape: &'static Shape, saved: &format::Coroutine) -> Fitted<Option<usize>> {
        let mut fitting = Fitting::new(self, saved);
        match fitting.all(shape) {
            Ok(_) => Ok(Some(fitting.stack[0].place)),
            Err(why) => restart(shape, &saved.stack[0]).map(|_| None).ok_or(why),
        }
    }

    /// For a coroutine that is given up.
    pub fn all_leftovers(&self, data: &Data) -> Leftovers {
        let Ok(mut saved) = format::Coroutine::from_data(data) else { return Leftovers::default() };
        migrate(&mut saved, self);
        Leftovers::of(self, &saved, &Dropped::all_of(&saved))
    }
}

struct Fitting<'a> {
    bodies: &'a Bodies,
    saved: &'a format::Coroutine,
    /// The index in the saved stack of the next body to fit.
    next: usize,
    stack: Vec<Arc<Frame>>,
    dropped: Dropped,
    restarts: Vec<(&'static str, SaveError)>,
}

impl<'a> Fitting<'a> {
    fn new(bodies: &'a Bodies, saved: &'a format::Coroutine) -> Self {
        Self { bodies, saved, next: 0, stack: Vec::new(), dropped: Dropped::default(), restarts: Vec::new() }
    }

    fn is_format_1(&self) -> bool {
        self.saved.version == 1
    }

    /// Fits the whole stack, and gives the clean-ups.
    fn all(&mut self, bottom: &'static Shape) -> Fitted<Vec<CleanUp>> {
        self.body(bottom, 0, 0)?;
        if self.next < self.saved.stack.len() || self.stack[0].has_begun() != self.saved.clock.is_some() {
            return Err(damaged("has bodies that do not match its awaits"));
        }
        self.clean_ups()
    }

    /// The index after a body and all that it calls.
    fn end_of(&self, mut index: usize) -> usize {
        let mut left = 1;
        while left > 0
            && let Some(frame) = self.saved.stack.get(index)
        {
            left = left - 1 + frame.waits.iter().filter(|wait| wait.calls).count();
            index += 1;
        }
        index
    }

    /// Fits the next body of the stack, and those that it calls. `called_at` is the order of its call.
    fn body(&mut self, shape: &'static Shape, called_at: u64, depth: usize) -> Fitted<()> {
        let named =
            self.saved.stack.get(self.next).ok_or_else(|| damaged("lacks a body that is being called"))?;
        if depth == MAX_CALLS {
            return Err(SaveError::TooDeep);
        } else if !shape.names.contains(&&*named.body) {
            return Err(SaveError::OtherCall { saved: named.body.clone(), called: shape.name().into() });
        } else if format::is_clean_up(&named.form) {
            return Err(damaged("has a clean-up in the place of a body"));
        }
        let now = self.saved.clock.map(|clock| read_readings(clock.now)).unwrap_or_default();
        let fitted = fit_frame(shape, named, now, self.is_format_1());
        let (frame, matches) = fitted.map_err(|why| self.with_name_of_callee(why, named))?;
        self.check_clean_ups(&frame, named, called_at)?;
        let frame = Arc::new(frame);
        self.stack.push(frame.clone());

        let mut callees = vec![None; named.waits.len()];
        let mut end = self.next + 1;
        for (index, _) in named.waits.iter().enumerate().filter(|(_, wait)| wait.calls) {
            callees[index] = Some(end);
            end = self.end_of(end);
        }
        for wait in frame.open_calls() {
            let found = matches[wait].and_then(|old| Some((callees[old].take()?, named.waits[old].order)));
            let (first, called_at) = found.ok_or_else(|| damaged("lacks a body that is being called"))?;
            self.callee(frame.layout().callees[wait].unwrap_or(shape), first, called_at, depth + 1)?;
        }
        for first in callees.into_iter().flatten() {
            self.dropped.frames.extend(first..self.end_of(first));
        }
        self.next = end;
        Ok(())
    }

    /// The macro cannot tell a plain call from any other value that is awaited, but the save can.
    fn with_name_of_callee(&self, mut why: SaveError, named: &format::Frame) -> SaveError {
        if let SaveError::NoPlace { form, .. } = &mut why
            && form == "value"
            && named.waits.iter().any(|wait| wait.calls)
            && let Some(callee) = self.saved.stack.get(self.next + 1)
        {
            *form = format!("{}(..)", callee.body);
        }
        why
    }

    /// Fits a called body, or has it restart.
    fn callee(&mut self, shape: &'static Shape, first: usize, called_at: u64, depth: usize) -> Fitted<()> {
        let before = (self.stack.len(), self.dropped.clone(), self.restarts.len());
        self.next = first;
        let Err(why) = self.body(shape, called_at, depth) else { return Ok(()) };
        let named = self.saved.stack.get(first).filter(|named| shape.names.contains(&&*named.body));
        let Some(start) = named.and_then(|named| restart(shape, named)).filter(|_| why != SaveError::TooDeep)
        else {
            return Err(why);
        };
        self.stack.truncate(before.0);
        self.dropped = before.1;
        self.restarts.truncate(before.2);
        self.stack.push(Arc::new(start));
        self.restarts.push((shape.name(), why));

        let frames = first..self.end_of(first);
        // It is about to register these again.
        for clean_up in self.saved.clean_ups.iter().filter(|it| it.frame.form == "on_end") {
            let is_its_own = self.saved.stack[frames.clone()].iter().any(|it| it.body == clean_up.frame.body);
            if is_its_own && clean_up.order > called_at {
                self.dropped.on_ends.push(clean_up.order);
            }
        }
        self.dropped.frames.extend(frames);
        Ok(())
    }

    /// A body's clean-ups must fit for it to, so that this is the body which restarts.
    fn check_clean_ups(&self, frame: &Frame, named: &format::Frame, called_at: u64) -> Fitted<()> {
        let guards = guards_of(named);
        let mut registered = Vec::new();
        for clean_up in &self.saved.clean_ups {
            let is_its_own = match &*clean_up.frame.form {
                "on_end" => clean_up.frame.body == named.body && clean_up.order > called_at,
                _ => {
                    guards.iter().any(|it| matches!(it.on_drop, Undo::CleanUp) && it.order == clean_up.order)
                }
            };
            if is_its_own {
                let fitted = fit_clean_up(self.bodies, clean_up, self.is_format_1())?.frame;
                registered.extend(ptr::eq(fitted.shape, frame.shape).then_some(fitted.place));
            }
        }
        compare_clean_ups(frame.shape, frame.place, named, &registered)
    }

    fn clean_ups(&self) -> Fitted<Vec<CleanUp>> {
        let dropped = self.dropped.clean_ups(self.saved);
        let mut all = Vec::new();
        for saved in self.saved.clean_ups.iter().filter(|it| !dropped.contains(&it.order)) {
            let clean_up = fit_clean_up(self.bodies, saved, self.is_format_1())?;
            if !self.is_format_1() && self.is_still_to_come(&clean_up.frame) {
                return Err(SaveError::CleanUps {
                    body: self.stack[0].shape.name().into(),
                    place: self.saved.stack[0].at.clone(),
                    why: "one that came before it now comes after it. Keep that where it was".into(),
                });
            }
            all.push(clean_up);
        }
        Ok(all)
    }

    /// Whether the bottom body is about to register a clean-up that it has already. A body that is called may
    /// have its own from an earlier call.
    fn is_still_to_come(&self, clean_up: &Frame) -> bool {
        let bottom = &self.stack[0];
        let is_bottom = |shape: &Shape| ptr::eq(shape, bottom.shape);
        let mut callees = bottom.shape.layout().places.iter().flat_map(|it| it.callees.iter().flatten());
        let is_called =
            callees.any(|it| is_bottom(it)) || self.stack[1..].iter().any(|it| is_bottom(it.shape));
        let is_ahead = clean_up.place().clean_up.as_ref().is_some_and(|it| it.from > bottom.place);
        is_bottom(clean_up.shape) && is_ahead && !is_called
    }
}
