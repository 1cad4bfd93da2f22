//! Failures, which go to Bevy's error handler, and warnings, which go to the log.

use super::{
    Core, Session, TaskId,
    bare::Tie,
    session::outside_coroutine,
    stack::{FrameId, ROOT},
    try_session,
};
use crate::{CoroutineError, error::Site};
use bevy_ecs::{error::ErrorContext, prelude::*};
use bevy_platform::collections::HashSet;
use core::{any::Any, iter, panic::AssertUnwindSafe};

/// Runs user code. Whatever a panic leaves behind belongs to the one coroutine that it ends.
#[inline]
pub(crate) fn attempt<R>(f: impl FnOnce() -> R) -> Result<R, Box<dyn Any + Send>> {
    std::panic::catch_unwind(AssertUnwindSafe(f))
}

/// Fails the current coroutine, without unwinding. It ends at its next suspension.
///
/// # Panics
///
/// Outside any coroutine.
#[cold]
#[track_caller]
pub(crate) fn fail(error: impl Into<BevyError>) {
    let error = error.into();
    let failed = try_session(|session| {
        let mut core = session.core();
        let task = session.current(&core)?;
        let frame = core.running.filter(|by| by.task == task).map(|by| by.frame);
        core.fail(task, frame.unwrap_or(ROOT), error);
        Some(())
    });
    if failed.flatten().is_none() {
        outside_coroutine();
    }
}

/// Hands an error to Bevy, with a severity that lets the game go on.
pub(crate) fn report(world: &World, error: BevyError) {
    let severity = error.severity().min(Severity::Error);
    let context = ErrorContext::System { name: "bevy_yield".into(), last_run: world.last_change_tick() };
    world.fallback_error_handler()(error.with_severity(severity), context);
}

pub(super) struct Failure {
    pub error: BevyError,
    stack: String,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Limit {
    Spins,
    Rounds,
    Starts,
    Skip,
}

/// The limits that have been hit and where, since an endless loop hits its limit in every pass.
#[derive(Default)]
pub(super) struct Warnings(HashSet<(Limit, Option<Site>)>);

impl Core {
    /// Dooms a coroutine. Only its first failure is kept.
    #[cold]
    pub(super) fn fail(&mut self, task: TaskId, frame: FrameId, error: BevyError) {
        if self.slot(task).extras().failure.is_none() {
            let stack = self.describe_stack(task, frame);
            self.slot(task).extras().failure = Some(Box::new(Failure { error, stack }));
            self.doom(task);
        }
    }

    pub(super) fn failure_by_return(&mut self, task: TaskId, error: BevyError) -> Failure {
        let mut stack = self.describe_stack(task, ROOT);
        let returned = self.slot(task).stack().just_returned.iter().rev();
        let returned: Vec<_> = returned.map(|kind| kind.name()).collect();
        if !returned.is_empty() {
            stack = format!("{stack}, just back from {}", returned.join(" > "));
        }
        Failure { error, stack }
    }

    /// The bodies from the bottom one to `frame`, with the middle of a deep stack left out.
    fn describe_stack(&mut self, task: TaskId, frame: FrameId) -> String {
        const ENDS: usize = 8;
        let slot = self.slot(task);
        let root = slot.tie.kind();
        let stack = slot.stack();
        let frames = iter::successors(stack.get(frame), |frame| stack.get(frame.parent));
        let kinds: Vec<_> = frames.map(|frame| frame.kind).chain([root]).collect();
        let hidden = ENDS..kinds.len().saturating_sub(ENDS);
        let names = (kinds.iter().rev().enumerate()).filter_map(|(depth, kind)| match depth {
            _ if !hidden.contains(&depth) => Some(kind.name().to_owned()),
            ENDS => Some(format!("{} more", hidden.len())),
            _ => None,
        });
        names.collect::<Vec<_>>().join(" > ")
    }

    /// Warns once per line. With no site given, it is that of the coroutine's wait.
    #[cold]
    pub(super) fn warn(&mut self, limit: Limit, task: TaskId, site: Option<Site>) {
        let slot = &self.slots[task as usize];
        let site = site.or_else(|| slot.waits().next().map(|(.., record)| record.site));
        if !self.warnings.0.insert((limit, site)) {
            return;
        }
        let name = slot.tie.name();
        let at = site.map(|site| format!(" at {site}")).unwrap_or_default();
        let what = match limit {
            Limit::Spins => {
                "has passed 100,000 waits without suspending, and goes on in the next pass. \
                 Add `co.next_frame().await` to its loop"
            }
            Limit::Rounds => {
                "is still being woken after 1,000 rounds of wakes, and goes on in the next pass. \
                 Add `co.next_frame().await` to the coroutines that wake each other"
            }
            Limit::Starts => {
                "is beyond 64 nested starts, and begins in the next pass. \
                 Use a loop instead of having each coroutine start the next"
            }
            Limit::Skip => {
                "has skipped 10,000 waits, and goes on at normal speed. \
                 Leave endless loops when `co.is_skipping()`"
            }
        };
        log::warn!("coroutine `{name}`{at} {what}.");
    }
}

impl Session {
    pub(super) fn report(&self, error: BevyError) {
        if let Err(panic) = self.world(|world| attempt(|| report(world, error))) {
            self.core().handler_panic.get_or_insert(panic);
        }
    }

    /// The context goes around the error, so that handlers can still downcast it.
    pub(super) fn report_for(&self, tie: &Tie, entity: Entity, what: &str, error: BevyError) {
        let context = format!("coroutine `{}` on entity {entity} {what}", tie.name());
        if let Err(error) = Err::<(), _>(error).context(context) {
            self.report(error);
        }
    }

    fn report_of(&self, id: TaskId, what: &str, error: BevyError) {
        let core = self.core();
        let (tie, ending_owner) = (core.tie(id).clone(), core.ending_owners.last().copied());
        drop(core);
        let entity = match &tie {
            Tie::Task(task) => task.place_in(&self.hub).map(|(_, entity)| entity).or(ending_owner),
            Tie::Bare(_, entity) => Some(*entity),
        };
        self.report_for(&tie, entity.unwrap_or(Entity::PLACEHOLDER), what, error);
    }

    pub(super) fn report_failure(&self, id: TaskId, Failure { error, stack }: Failure) {
        self.report_of(id, &format!("failed (yield stack: {stack})"), error);
    }

    /// Runs code that reaches a user's clean-ups, hooks or observers, and reports its panic.
    pub(super) fn shielded(&self, of: Option<TaskId>, f: impl FnOnce(&mut World)) {
        let Err(panic) = self.world(|world| attempt(|| f(world))) else {
            return;
        };
        let error = CoroutineError::from_panic(&*panic).into();
        match of {
            Some(id) => self.report_of(id, "had a clean-up that failed", error),
            None => self.report(error),
        }
    }
}
