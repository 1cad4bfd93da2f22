//! A saved function as a type, and the ways to run its code.

use super::{
    frame::Frame,
    machine::{DEFAULTS, DESCRIBE, Machine},
    run::Run,
    shape::{Code, Root, START, Shape},
};
use crate::{
    coroutine::{Body, BodyKind, BodyOutput, Co},
    runtime::with_current,
};
use bevy_ecs::entity::Entity;
use core::{
    mem,
    pin::pin,
    task::{Context, Waker},
};
use std::sync::Arc;

/// A function with [`#[saved]`](crate::saved), named as a type: `app.register_saved::<patrol>()`.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a saved body",
    note = "put `#[saved]` on its `async fn`"
)]
pub trait SavedFn: 'static {
    /// What the function returns.
    type Output: Send + 'static;

    #[doc(hidden)]
    fn shape() -> &'static Shape;

    #[doc(hidden)]
    fn run(machine: Machine) -> impl Future<Output = Self::Output> + Send + 'static;
}

/// What a body's [`Shape`] has of its code.
pub fn code<F: SavedFn>() -> Code {
    fn dry_run<F: SavedFn>(entity: Entity, frame: Frame, segment: usize) -> super::machine::Findings {
        let (machine, findings) = Machine::for_dry_run(entity, frame, segment);
        _ = pin!(F::run(machine)).poll(&mut Context::from_waker(Waker::noop()));
        findings.with(mem::take)
    }

    Code {
        describe: || {
            dry_run::<F>(Entity::PLACEHOLDER, Frame::of(F::shape(), START, Box::new(())), DESCRIBE)
                .description
        },
        make_clean_up: |variables, place, entity| {
            dry_run::<F>(entity, Frame::of(F::shape(), place, variables), DEFAULTS).clean_up
        },
        kind: BodyKind::named::<F>,
    }
}

impl Root {
    pub fn of<F: SavedFn<Output: BodyOutput>>() -> Self {
        let body = |run: Arc<_>| {
            let bottom = Bottom(Arc::<dyn core::any::Any + Send + Sync>::downcast(run).ok());
            Body::root(move |co| F::run(bottom.into_machine(co)))
        };
        Self { shape: F::shape(), body }
    }
}

/// The run of a coroutine whose task has yet to poll it.
struct Bottom(Option<Arc<Run>>);

impl Bottom {
    fn into_machine(mut self, co: Co) -> Machine {
        let run = self.0.take().expect("a root is given a run");
        let clock = run.take_loaded_clock().unwrap_or_default();
        with_current(|current| current.set_clock(&clock));
        let bottom = run.bottom.clone();
        Machine::new(co, Some(run), bottom, 0)
    }
}

impl Drop for Bottom {
    fn drop(&mut self) {
        if let Some(run) = &self.0 {
            run.clear();
        }
    }
}
