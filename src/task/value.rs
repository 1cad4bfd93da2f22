//! The value that a coroutine has finished with, which its handles share.

use super::{Phase, Task};
use crate::{coroutine::Value, error::CoroutineError, sync::attempt};
use core::{any::Any, mem};
use std::thread::{self, ThreadId};

#[derive(Default)]
pub(crate) enum Output {
    #[default]
    None,
    Kept(Value),
    /// This thread has it for a user's `Clone`, which cannot run inside a lock.
    BeingCopied(ThreadId),
}

impl Task {
    pub fn add_handle(&self) {
        self.with(|state| state.handles += 1);
    }

    /// The value goes with the last handle.
    pub fn remove_handle(&self) {
        let unwanted = self.with(|state| {
            state.handles -= 1;
            let control = state.control.as_mut().filter(|_| state.handles == 0)?;
            Some(mem::take(&mut control.output))
        });
        drop(unwanted);
    }

    pub fn take_value(&self) -> Option<Value> {
        self.replace_value(|| Output::None)
    }

    /// Waits for another thread's copy to be made. Inside this thread's own, the value counts as taken.
    fn replace_value(&self, replacement: impl Fn() -> Output) -> Option<Value> {
        loop {
            let found = self.with(|state| {
                let output = &mut state.control.as_mut()?.output;
                Some(match *output {
                    Output::None => Output::None,
                    Output::BeingCopied(thread) => Output::BeingCopied(thread),
                    Output::Kept(_) => mem::replace(output, replacement()),
                })
            });
            match found? {
                Output::Kept(value) => return Some(value),
                Output::BeingCopied(other) if other != thread::current().id() => thread::yield_now(),
                Output::BeingCopied(_) | Output::None => return None,
            }
        }
    }

    /// A copy of the value of a coroutine that has ended, or why there is none. The caller has a handle.
    pub fn result<T: Any + Clone>(&self) -> Result<T, CoroutineError> {
        match self.with(|state| state.phase) {
            Phase::Finished => {}
            Phase::Failed => return Err(CoroutineError::Failed),
            _ => return Err(CoroutineError::Stopped),
        }
        let value = self.replace_value(|| Output::BeingCopied(thread::current().id()));
        let value = value.ok_or(CoroutineError::Taken)?;
        let copy = attempt(|| value.downcast_ref().cloned());
        self.with(|state| state.control().output = Output::Kept(value));
        let copy = copy.unwrap_or_else(|panic| std::panic::resume_unwind(panic));
        // A handle to `()` may be of a saved body with any value.
        copy.or_else(|| (&() as &dyn Any).downcast_ref().cloned()).ok_or(CoroutineError::Taken)
    }
}
