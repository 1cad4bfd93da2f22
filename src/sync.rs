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

/// A value that is taken out of its lock for as long as a user's code looks at it.
pub(crate) struct Lent<T>(Lock<Place<T>>);

enum Place<T> {
    Here(T),
    /// The thread with this mark has it, and is about to bring it back.
    Visited(usize),
    #[cfg_attr(not(feature = "save"), allow(dead_code, reason = "only a saved body takes its frame"))]
    Taken,
}

fn thread_mark() -> usize {
    thread_local!(static MARK: u8 = const { 0 });
    MARK.with(|mark| core::ptr::from_ref(mark).addr())
}

impl<T> Lent<T> {
    pub fn new(value: T) -> Self {
        Self(Lock::new(Place::Here(value)))
    }

    /// Waits for another thread's visit to end. Gives `None` if the value is taken, or this thread has it.
    #[inline]
    fn exchange(&self, new: impl Fn() -> Place<T>) -> Option<T> {
        loop {
            let found = self.0.with(|place| match *place {
                Place::Here(_) => core::mem::replace(place, new()),
                Place::Visited(thread) => Place::Visited(thread),
                Place::Taken => Place::Taken,
            });
            match found {
                Place::Here(value) => return Some(value),
                Place::Visited(thread) if thread != thread_mark() => std::thread::yield_now(),
                Place::Visited(_) | Place::Taken => return None,
            }
        }
    }

    /// Runs `f` with the value, outside the lock.
    #[inline]
    pub fn visit<R>(&self, f: impl FnOnce(&mut T) -> R) -> Option<R> {
        let mut value = self.exchange(|| Place::Visited(thread_mark()))?;
        let result = attempt(|| f(&mut value));
        self.put(value);
        Some(result.unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
    }

    #[cfg(feature = "save")]
    #[inline]
    pub fn take(&self) -> Option<T> {
        self.exchange(|| Place::Taken)
    }

    #[inline]
    pub fn put(&self, value: T) {
        self.0.with(|place| *place = Place::Here(value));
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
