//! The library's one kind of lock, and running a user's code so that its panic is caught.

use core::{any::Any, panic::AssertUnwindSafe};
use std::sync::{Mutex, PoisonError};

/// Guards the library's own data. The data is only reached in a closure, and that closure never runs
/// a user's code, which includes cloning and dropping a user's value. So it is held briefly, and no
/// panic leaves its data half-changed.
#[derive(Default)]
pub(crate) struct Lock<T>(Mutex<T>);

impl<T> Lock<T> {
    pub const fn new(value: T) -> Self {
        Self(Mutex::new(value))
    }

    #[inline(always)]
    pub fn with<R>(&self, f: impl FnOnce(&mut T) -> R) -> R {
        #[cfg(debug_assertions)]
        let _held = held::Held::new(core::ptr::from_ref(self).addr());
        f(&mut self.0.lock().unwrap_or_else(PoisonError::into_inner))
    }
}

pub(crate) type Panic = Box<dyn Any + Send>;

/// Runs a user's code. Whatever a panic leaves behind belongs to the one coroutine that it ends.
#[inline(always)]
pub(crate) fn attempt<R>(f: impl FnOnce() -> R) -> Result<R, Panic> {
    #[cfg(debug_assertions)]
    held::assert_none();
    std::panic::catch_unwind(AssertUnwindSafe(f))
}

/// Turns a deadlock into a panic, in debug builds.
#[cfg(debug_assertions)]
mod held {
    use core::cell::Cell;

    /// The addresses of this thread's locks, innermost first. The library never holds more.
    type Addresses = [usize; 3];

    thread_local!(static HELD: Cell<Addresses> = const { Cell::new([0; 3]) });

    pub struct Held(Addresses);

    impl Held {
        pub fn new(lock: usize) -> Self {
            let outer @ [first, second, third] = HELD.get();
            assert!(lock != first && lock != second, "a lock was taken inside itself");
            assert!(third == 0, "too many locks are held");
            HELD.set([lock, first, second]);
            Self(outer)
        }
    }

    impl Drop for Held {
        fn drop(&mut self) {
            HELD.set(self.0);
        }
    }

    pub fn assert_none() {
        assert!(HELD.get()[0] == 0, "a user's code was run inside a lock");
    }
}

#[cfg(all(test, debug_assertions))]
mod tests {
    use super::*;

    #[test]
    #[should_panic = "inside itself"]
    fn taking_a_lock_again_panics() {
        let lock = Lock::new(());
        lock.with(|()| lock.with(|()| {}));
    }

    #[test]
    #[should_panic = "inside a lock"]
    fn so_does_a_users_code_inside_one() {
        _ = Lock::new(()).with(|()| attempt(|| {}));
    }
}
