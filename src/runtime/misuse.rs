//! Remembering a misuse for `or_stop`, which takes errors of any type and so cannot look into one.

use super::try_current;
use crate::error::CoroutineError;
use core::cell::RefCell;

/// The coroutine that is running and its frame, if any is.
type Moment = Option<(u32, u64)>;

thread_local! {
    static LAST: RefCell<Option<(CoroutineError, Moment)>> = const { RefCell::new(None) };
}

fn now() -> Moment {
    try_current(|current| (current.id.get(), current.frame()))
}

/// For an error that is about to be given to a user, and that only a mistake in their code can cause.
#[cold]
pub(crate) fn misuse(error: CoroutineError) -> CoroutineError {
    LAST.set(Some((error.clone(), now())));
    error
}

/// The misuse that the running code has been told of in this frame.
pub(crate) fn take_misuse() -> Option<CoroutineError> {
    LAST.take().filter(|(_, moment)| *moment == now()).map(|(error, _)| error)
}
