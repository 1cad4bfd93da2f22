//! Fitting a save to the bodies that this build has, which may have been patched since.

use super::{
    body::{Root, SavedFn, Snapshot},
    data::Data,
    error::SaveError,
    frame::{Frame, NamedFrame},
    live::MAX_CALLS,
    machine::{Machine, READ},
    record::{CleanUp, Record},
    shape::Shape,
};
use crate::coroutine::BodyOutput;
use bevy_app::App;
use bevy_ecs::prelude::*;
use bevy_platform::collections::HashMap;
use core::{ptr, slice};
use std::sync::Arc;

/// The method on `App` that lets saves find a body.
pub trait RegisterSaved: sealed::Sealed {
    /// Registers a body that coroutines start with, and all that it calls. Do so before any load. See
    /// [`saved`](crate::saved) for an example.
    ///
    /// # Panics
    ///
    /// If two bodies have the same name, since a save could not tell them apart.
    #[track_caller]
    fn register_saved<F: SavedFn<Output: BodyOutput>>(&mut self) -> &mut Self;
}

impl RegisterSaved for App {
    fn register_saved<F: SavedFn<Output: BodyOutput>>(&mut self) -> &mut Self {
        if let Err(name) = self.world_mut().get_resource_or_init::<Bodies>().add(Root::of::<F>()) {
            panic!(
                "two saved bodies are called `{name}`: give one another name with `#[saved(name = \"..\")]`"
            );
        }
        self
    }
}

mod sealed {
    pub trait Sealed {}
    impl Sealed for bevy_app::App {}
}

/// By their present and former names.
#[derive(Resource, Default)]
pub(super) struct Bodies {
    shapes: HashMap<&'static str, &'static Shape>,
    roots: HashMap<&'static str, Root>,
}

type Fitted<T> = Result<T, SaveError>;

impl Bodies {
    pub fn has(&self, root: Root) -> bool {
        self.roots.contains_key(root.shape.name())
    }

    /// The error is a name that another body has.
    pub fn add(&mut self, root: Root) -> Result<(), &'static str> {
        self.roots.entry(root.shape.name()).or_insert(root);
        let mut to_add = vec![root.shape];
        while let Some(shape) = to_add.pop() {
            if self.shapes.get(shape.name()).is_some_and(|&known| ptr::eq(known, shape)) {
                continue;
            }
            for &name in shape.names {
                if !ptr::eq(*self.shapes.entry(name).or_insert(shape), shape) {
                    return Err(name);
                }
            }
            let waits = shape.places.iter().flat_map(|place| place.waits);
            to_add.extend(waits.filter_map(|wait| Some(wait.callee?())));
        }
        Ok(())
    }

    fn shape(&self, name: &str) -> Fitted<&'static Shape> {
        self.shapes.get(name).copied().ok_or_else(|| SaveError::Unregistered(name.to_owned()))
    }

    /// If the coroutine has had to restart, the reason comes with it.
    pub fn fit(&self, saved: &Record<NamedFrame>) -> Fitted<(Snapshot, Option<SaveError>)> {
        let name = &saved.stack.first().ok_or_else(|| damaged("has no bodies"))?.body;
        let root =
            *self.roots.get(self.shape(name)?.name()).ok_or_else(|| SaveError::Unregistered(name.clone()))?;
        let start = saved
            .start
            .as_ref()
            .and_then(|start| frame(root.shape, start).ok())
            .filter(|start| !start.has_begun())
            .map(Arc::new);
        let settings = saved.settings.clone();
        let unbegun = Record {
            settings,
            clock: None,
            stack: start.iter().cloned().collect(),
            clean_ups: Vec::new(),
            start,
        };
        let (record, restart) = match self.go_on(root.shape, saved, unbegun.clone()) {
            Err(why) if root.shape.restarts && unbegun.start.is_some() => (unbegun, Some(why)),
            fitted => (fitted?, None),
        };
        Ok((Snapshot { root, record: Arc::new(record) }, restart))
    }

    fn go_on(
        &self,
        bottom: &'static Shape,
        saved: &Record<NamedFrame>,
        unbegun: Record<Arc<Frame>>,
    ) -> Fitted<Record<Arc<Frame>>> {
        let (mut rest, mut stack) = (saved.stack.iter(), Vec::new());
        calls(bottom, &mut rest, &mut stack, 0)?;
        if rest.next().is_some() || stack[0].has_begun() != saved.clock.is_some() {
            return Err(damaged("has bodies that do not match its awaits"));
        }
        let clean_up = |saved: &CleanUp<NamedFrame>| {
            let frame = frame(self.shape(&saved.frame.body)?, &saved.frame)?;
            let has_holder =
                |body| stack.get(body).is_some_and(|holder: &Arc<Frame>| ptr::eq(holder.shape, frame.shape));
            let fits = saved.guarded_by.map_or(frame.place().form == "on_end", |it| {
                frame.place().form == "on_drop" && has_holder(it)
            });
            fits.then(|| CleanUp { frame: Arc::new(frame), guarded_by: saved.guarded_by })
                .ok_or_else(|| damaged("has a clean-up that is out of place"))
        };
        let clean_ups = saved.clean_ups.iter().map(clean_up).collect::<Fitted<_>>()?;
        Ok(Record { clock: saved.clock, stack, clean_ups, ..unbegun })
    }
}

fn damaged(why: &str) -> SaveError {
    SaveError::Damaged(format!("it {why}"))
}

/// Fits the next body of a stack, and those that it calls.
fn calls(
    shape: &'static Shape,
    saved: &mut slice::Iter<NamedFrame>,
    stack: &mut Vec<Arc<Frame>>,
    depth: usize,
) -> Fitted<()> {
    let named = saved.next().ok_or_else(|| damaged("lacks a body that is being called"))?;
    if depth == MAX_CALLS {
        return Err(SaveError::TooDeep);
    } else if !shape.names.contains(&&*named.body) {
        return Err(SaveError::OtherCall { saved: named.body.clone(), called: shape.name().into() });
    } else if named.form.starts_with("on_") {
        return Err(damaged("has a clean-up in the place of a body"));
    }
    let frame = Arc::new(frame(shape, named)?);
    stack.push(frame.clone());
    frame.open_calls().try_for_each(|(_, callee)| calls(callee, saved, stack, depth + 1))
}

fn frame(shape: &'static Shape, saved: &NamedFrame) -> Fitted<Frame> {
    let body = || shape.name().to_owned();
    let index =
        shape.places.iter().position(|place| place.names.contains(&&*saved.at) && place.form == saved.form);
    let index = index.ok_or_else(|| SaveError::NoPlace {
        body: body(),
        place: saved.at.clone(),
        form: saved.form.clone(),
    })?;
    let place = &shape.places[index];
    let can_be = saved.waits.iter().zip(place.waits).all(|(state, wait)| wait.is_joined || !state.is_over);
    if saved.waits.len() != place.waits.len() || !can_be {
        return Err(damaged("has waits that do not match its await"));
    }
    let mut frame = Frame {
        began: saved.began,
        waits: saved.waits.iter().copied().collect(),
        ..Frame::new(shape, index)
    };
    let wrong = |slot, why| SaveError::Variable {
        body: body(),
        name: shape.names_of(place, slot).take(1).collect(),
        why,
    };
    for &slot in place.locals.iter().chain(place.values) {
        match shape.names_of(place, slot).find_map(|name| saved.variables.get(&name)) {
            Some(data) => frame.slots[slot] = Some(Box::new(Some::<Data>(data.clone()))),
            None if place.values.contains(&slot) => {}
            None => return Err(wrong(slot, MISSING.into())),
        }
    }
    let state = Machine::run_segment(Entity::PLACEHOLDER, frame, READ).expect("reading leaves the frame");
    state.unreadable.map_or(Ok(state.frame), |(slot, why)| Err(wrong(slot, why)))
}

const MISSING: &str = "is not in the save: if it has been renamed, mark it with `#[saved(was = \"..\")]`";
