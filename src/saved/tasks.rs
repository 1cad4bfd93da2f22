//! Making the task that runs a saved coroutine.

use super::{error::SaveError, names::without_paths, record::Settings, run::Run};
use crate::{
    coroutine::{Coroutine, StartHook, StateTie},
    task::{Pauses, Task},
};
use std::sync::Arc;

/// With all its options, but none of the controls among its settings.
pub(super) fn coroutine<T>(run: &Arc<Run>, settings: &Settings) -> Coroutine<T> {
    let mut coroutine = run.coroutine(settings);
    coroutine.options.hooks.extend(settings.ties.states.iter().filter_map(hook_for));
    coroutine
}

#[cfg(feature = "state")]
fn hook_for(tie: &StateTie) -> Option<StartHook> {
    crate::owner::hook_for_loaded(tie)
}

#[cfg(not(feature = "state"))]
fn hook_for(_: &StateTie) -> Option<StartHook> {
    None
}

pub(super) fn check_states(settings: &Settings) -> Result<(), SaveError> {
    match settings.ties.states.iter().find(|tie| hook_for(tie).is_none()) {
        Some(tie) => Err(SaveError::UnregisteredState(without_paths(&tie.type_name))),
        None => Ok(()),
    }
}

/// It has its pause and its speed, and has yet to start.
pub(super) fn task(run: &Arc<Run>, settings: &Settings) -> Arc<Task> {
    let task = Task::new(coroutine::<()>(run, settings));
    if settings.is_paused || settings.speed != 1.0 {
        task.change_rate(|control| {
            control.pauses.set(Pauses::HANDLE, settings.is_paused);
            control.speed = Some(settings.speed);
        });
    }
    task
}
