use std::sync::{Mutex, MutexGuard, PoisonError};

/// Locks through poison: no lock here guards state that a panic can leave half-changed.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
