//! What every guard is made of: a clean-up that runs when the last copy of the guard is dropped.

use super::{try_current, try_world};
use crate::{
    age::Age,
    sync::Lock,
    task::{Cleanup, Flags, Hub, Mail},
};
use core::any::Any;
use core::panic::{RefUnwindSafe, UnwindSafe};
use std::sync::Arc;

pub(crate) struct Guarded {
    #[cfg_attr(not(feature = "save"), expect(dead_code, reason = "only saves read it"))]
    pub age: Age,
    /// What the guard is for, as data. Each kind of guard has a type of its own for that.
    pub purpose: Box<dyn Any + Send + Sync>,
    cleanup: Lock<Option<(Cleanup, Arc<Hub>)>>,
}

#[derive(Clone, Default)]
pub(crate) enum Tie {
    /// Making the guard failed.
    #[default]
    None,
    Live(Arc<Guarded>),
    /// The guard is in a snapshot, where it is only data.
    #[cfg(feature = "save")]
    Dormant(Arc<dyn Any + Send + Sync>),
}

// What a guard is for never changes.
impl UnwindSafe for Tie {}
impl RefUnwindSafe for Tie {}

impl Tie {
    pub fn new(hub: Arc<Hub>, purpose: impl Any + Send + Sync, cleanup: Cleanup) -> Self {
        let age = cleanup.age;
        let cleanup = Lock::new(Some((cleanup, hub)));
        Self::Live(Arc::new(Guarded { age, purpose: Box::new(purpose), cleanup }))
    }

    /// For a purpose that acts as it is dropped.
    pub fn around(age: Age, purpose: impl Any + Send + Sync) -> Self {
        Self::Live(Arc::new(Guarded { age, purpose: Box::new(purpose), cleanup: Lock::default() }))
    }

    pub fn purpose<P: Any>(&self) -> Option<&P> {
        match self {
            Self::Live(guarded) => guarded.purpose.downcast_ref(),
            _ => None,
        }
    }
}

impl Drop for Guarded {
    fn drop(&mut self) {
        if let Some((cleanup, hub)) = self.cleanup.with(Option::take) {
            run_guard_cleanup(cleanup, &hub);
        }
    }
}

/// Runs the clean-up of a guard that is being dropped, as soon as the world allows.
pub(crate) fn run_guard_cleanup(cleanup: Cleanup, hub: &Arc<Hub>) {
    let mut cleanup = Some(cleanup);
    try_current(|current| {
        let task = current.task();
        if !Arc::ptr_eq(current.runtime.hub(), hub) {
            return;
        }
        if task.has_ended() || std::thread::panicking() || task.has(Flags::DISCARDED) {
            task.with(|state| cleanup.take().map(|cleanup| state.stack.add_cleanup(cleanup)));
        } else {
            _ = try_world(|world| {
                cleanup.take().map(|cleanup| current.runtime.clean_up(world, cleanup, Some(task)))
            });
        }
    });
    if let Some(cleanup) = cleanup {
        hub.post(Mail::CleanUp(cleanup));
    }
}

/// Whether the running code belongs to a coroutine whose place a load has taken.
pub(crate) fn is_discarded() -> bool {
    try_current(|current| current.task().has(Flags::DISCARDED)) == Some(true)
}

#[cfg(feature = "save")]
pub(crate) use catching::{catch_guards, set_dropping};

/// A saved body drops the variables that it no longer mentions as it suspends. The guards in them must
/// last to the end of their scope all the same, so they are caught as they go.
#[cfg(feature = "save")]
mod catching {
    use super::Tie;
    use core::cell::{Cell, RefCell};
    use std::sync::Arc;

    thread_local! {
        static DROPPING: Cell<Option<u32>> = const { Cell::new(None) };
        static CAUGHT: RefCell<Vec<(u32, Tie)>> = const { RefCell::new(Vec::new()) };
    }

    /// Guards that are dropped from now on are caught for this variable.
    #[inline]
    pub(crate) fn set_dropping(variable: Option<u32>) {
        DROPPING.set(variable);
    }

    /// Ends the catching, and gives each guard with its variable.
    #[inline]
    pub(crate) fn catch_guards() -> Vec<(u32, Tie)> {
        DROPPING.set(None);
        CAUGHT.take()
    }

    impl Drop for Tie {
        fn drop(&mut self) {
            if let Self::Live(guarded) = self
                && let Some(variable) = DROPPING.get()
                && Arc::strong_count(guarded) == 1
            {
                CAUGHT.with_borrow_mut(|caught| caught.push((variable, Self::Live(guarded.clone()))));
            }
        }
    }
}
