//! What the runtime is in the middle of, and so how much of the native stack is in use.

use core::sync::atomic::{AtomicBool, AtomicU32, Ordering::Relaxed};

pub(super) const MAX_NESTED_STARTS: u32 = 64;

/// Only the thread that has the world changes these, so they need no lock.
#[derive(Default)]
pub(super) struct Nesting {
    is_entered: Switch,
    starts: Depth,
    /// The limit was hit. Every start waits until the outermost is over, or bodies that each start
    /// two more would fill all 64 levels.
    has_overflowed: Switch,
    /// Coroutines keep starting successors as they end.
    pub is_chain_endless: Switch,
    /// The coroutines that are ending, one inside the other.
    pub endings: Depth,
    /// The calls that are being polled inside their caller's poll.
    pub calls: Depth,
    /// Whether the core has any.
    pub has_chores: Switch,
    pub is_ending_doomed: Switch,
    pub is_beginning_starts: Switch,
    /// The coroutines that are doomed, but still executing.
    pub doomed_midway: Depth,
    pub is_exiting: Switch,
    /// The running poll only makes again the waits that had begun before a load.
    pub is_restoring: Switch,
}

#[derive(Default)]
pub(super) struct Switch(AtomicBool);

impl Switch {
    #[inline]
    pub fn get(&self) -> bool {
        self.0.load(Relaxed)
    }

    #[inline]
    pub fn set(&self, is_on: bool) {
        self.0.store(is_on, Relaxed);
    }
}

#[derive(Default)]
pub(super) struct Depth(AtomicU32);

impl Depth {
    #[inline]
    pub fn get(&self) -> u32 {
        self.0.load(Relaxed)
    }

    pub fn add(&self, change: i32) {
        self.0.store(self.get().saturating_add_signed(change), Relaxed);
    }

    /// Runs `f` one level deeper.
    #[inline(always)]
    pub fn deeper<R>(&self, f: impl FnOnce() -> R) -> R {
        let outer = self.get();
        self.0.store(outer + 1, Relaxed);
        let result = f();
        self.0.store(outer, Relaxed);
        result
    }
}

impl Nesting {
    /// Gives whether this is the outermost entry.
    pub fn enter(&self) -> bool {
        let is_outermost = !self.is_entered.get();
        self.is_entered.set(true);
        is_outermost
    }

    /// It puts right what a panic has left, too.
    pub fn leave(&self) {
        for switch in [
            &self.is_entered,
            &self.has_overflowed,
            &self.is_ending_doomed,
            &self.is_beginning_starts,
            &self.is_chain_endless,
            &self.is_restoring,
        ] {
            switch.set(false);
        }
        for depth in [&self.starts, &self.endings, &self.calls, &self.doomed_midway] {
            depth.0.store(0, Relaxed);
        }
    }

    pub fn is_in_ending(&self) -> bool {
        self.is_ending_doomed.get() || self.endings.get() > 0
    }

    pub fn is_in_coroutine(&self) -> bool {
        self.starts.get() > 0 || self.endings.get() > 0
    }

    /// Runs `f` as one more level of nested starts. Gives `false` if there is no room for that.
    #[inline(always)]
    pub fn nest_start(&self, f: impl FnOnce()) -> bool {
        if self.starts.get() >= MAX_NESTED_STARTS {
            self.has_overflowed.set(true);
        }
        if self.has_overflowed.get() || self.is_chain_endless.get() {
            return false;
        }
        self.starts.deeper(f);
        if self.starts.get() == 0 {
            self.has_overflowed.set(false);
        }
        true
    }
}
