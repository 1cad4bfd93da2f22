//! Lending the scheduler and the world to the code that runs inside them.

use super::{Core, Hub, Scheduler, StepId, Task, TaskId, attempt, express::is_in_lane};
use crate::CoroutineError;
use bevy_ecs::world::World;
use core::cell::{Cell, RefCell, RefMut};
use scoped_tls_hkt::scoped_thread_local;
use std::{panic::resume_unwind, sync::Arc};

scoped_thread_local!(static SESSION: Session);
// Unset while a closure has the world.
scoped_thread_local!(static mut WORLD: World);

/// One thread's turn with an app's scheduler.
pub(crate) struct Session {
    pub hub: Arc<Hub>,
    core: RefCell<Box<Core>>,
    /// The step whose closure is running. It is set per row, so it stays outside the core.
    pub stepping: Cell<Option<StepId>>,
}

impl Session {
    /// Never hold this across user code, which includes dropping a user's value.
    #[inline]
    pub fn core(&self) -> RefMut<'_, Box<Core>> {
        let mut core = self.core.borrow_mut();
        if is_in_lane() {
            core.leave_lane();
        }
        core
    }

    /// For destructors, which may run at any time.
    #[inline]
    pub(super) fn try_core(&self) -> Option<RefMut<'_, Box<Core>>> {
        let is_free = self.core.try_borrow_mut().is_ok();
        is_free.then(|| self.core())
    }

    /// The world, for scheduler code that runs outside any world closure.
    pub fn world<R>(&self, f: impl FnOnce(&mut World) -> R) -> R {
        WORLD.with(f)
    }

    pub(super) fn world_is_free(&self) -> bool {
        WORLD.is_set()
    }

    pub fn is_running(&self, task: &Arc<Task>) -> bool {
        let core = self.core();
        (core.running)
            .is_some_and(|running| core.tie(running.task).task().is_some_and(|own| Arc::ptr_eq(own, task)))
    }

    /// The coroutine on whose behalf the present code runs.
    #[inline]
    pub(super) fn current(&self, core: &Core) -> Option<TaskId> {
        match self.stepping.get() {
            Some(step) => core.steps.owner(step),
            None => core.running.map(|running| running.task),
        }
    }
}

/// Runs `f` in a session on this world, joining the one that is open if there is one.
pub(crate) fn enter<R>(world: &mut World, f: impl FnOnce(&Session) -> R) -> Result<R, CoroutineError> {
    let scheduler = world.get_resource::<Scheduler>();
    let hub = &scheduler.ok_or(CoroutineError::NoPlugin)?.0;
    let run = |session: &Session| {
        session.read_mail();
        f(session)
    };
    if try_session(|open| Arc::ptr_eq(&open.hub, hub)) == Some(true) {
        return Ok(WORLD.set(world, || SESSION.with(run)));
    }

    // The lane belongs to the innermost session, so another app's coroutine must leave it.
    try_session(|outer| drop(outer.core()));
    let mut core = hub.check_out().ok_or(CoroutineError::WorldInUse)?;
    if !core.lines.is_current {
        core.lines.read_time(world);
    }
    let session = Session { hub: hub.clone(), core: RefCell::new(core), stepping: Cell::new(None) };
    let result = SESSION.set(&session, || {
        WORLD.set(world, || {
            attempt(|| {
                let result = run(&session);
                session.settle();
                result
            })
        })
    });
    let mut core = session.core.into_inner();
    core.sweep_tickets();
    let handler_panic = core.handler_panic.take();
    core.pass = None;
    session.hub.check_in(core);
    match (result, handler_panic) {
        (Ok(result), None) => Ok(result),
        (Err(panic), _) | (_, Some(panic)) => resume_unwind(panic),
    }
}

#[inline]
pub(crate) fn try_session<R>(f: impl FnOnce(&Session) -> R) -> Option<R> {
    SESSION.is_set().then(|| SESSION.with(f))
}

/// Runs `f` with the core and the current coroutine.
///
/// # Panics
///
/// Outside any coroutine, where there is nothing to fail and nobody to report to.
#[inline]
#[track_caller]
pub(crate) fn with_running<R>(f: impl FnOnce(&mut Core, TaskId) -> R) -> R {
    let result = try_session(|session| {
        let mut core = session.core();
        let task = session.current(&core)?;
        Some(f(&mut core, task))
    });
    match result {
        Some(Some(result)) => result,
        _ => outside_coroutine(),
    }
}

#[cold]
#[track_caller]
pub(super) fn outside_coroutine() -> ! {
    panic!("{}", CoroutineError::OutsideCoroutine)
}

/// Runs `f` with the world, or says why that cannot be.
#[inline]
pub(crate) fn try_world<R>(f: impl FnOnce(&mut World) -> R) -> Result<R, CoroutineError> {
    let (mut f, mut result) = (Some(f), None);
    lend_world(&mut |world| result = f.take().map(|f| f(world)));
    result.ok_or_else(|| match SESSION.is_set() {
        true => CoroutineError::WorldInUse,
        false => CoroutineError::OutsideCoroutine,
    })
}

/// Not generic, so that the thread-local is reached directly and not through calls from other crates.
#[inline(never)]
fn lend_world(f: &mut dyn FnMut(&mut World)) {
    if WORLD.is_set() {
        WORLD.with(f);
    }
}

impl Hub {
    /// Reads the core from inside or outside a session.
    pub fn read<R>(&self, read: impl Fn(&Core) -> R) -> Option<R> {
        let own = |open: &Session| core::ptr::eq(&*open.hub, self).then(|| read(&open.core()));
        try_session(own).flatten().or_else(|| self.peek(read))
    }
}
