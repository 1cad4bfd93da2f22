use core::sync::atomic::{AtomicU64, Ordering};

/// When something was made, among all else that needs an order: starts, clean-ups, guards and steps.
///
/// All apps share the count, so that a wait of one is never taken for another's.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Age(pub u64);

static NEXT: AtomicU64 = AtomicU64::new(1);

impl Age {
    /// Before all others.
    pub const NONE: Self = Self(0);

    /// An age that nothing else has.
    pub fn now() -> Self {
        Self(NEXT.fetch_add(1, Ordering::Relaxed))
    }

    /// All that is made from here on is at least this young.
    pub fn upcoming() -> Self {
        Self(NEXT.load(Ordering::Relaxed))
    }
}

#[cfg(feature = "save")]
impl Age {
    /// An age from a save, which all later ones will be above. One that no game reaches counts as none, so
    /// that an edited save cannot use up the rest.
    pub fn loaded(number: u64) -> Self {
        if number >= 1 << 60 {
            return Self::NONE;
        }
        NEXT.fetch_max(number + 1, Ordering::Relaxed);
        Self(number)
    }
}
