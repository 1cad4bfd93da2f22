use crate::runtime::try_current;

/// Carries a chain of waits with no drift through one poll of several arms. All arms count from where
/// the chain stood when they began, and what follows them counts from the last of them to end.
#[derive(Debug)]
pub struct Chain {
    /// Set in the first poll.
    start: Option<Option<u128>>,
    /// `Some(None)` once an arm has ended at the present time, which is later than any deadline.
    end: Option<Option<u128>>,
}

impl Chain {
    #[inline]
    pub(super) fn new(is_first_poll: bool) -> Self {
        Self { start: is_first_poll.then(get), end: None }
    }

    #[inline]
    pub(super) fn before_arm(&self) {
        if let Some(start) = self.start {
            set(start);
        }
    }

    pub(super) fn after_arm_ends(&mut self) {
        let end = get();
        self.end = Some(self.end.map_or(end, |other| other.zip(end).map(|(a, b)| a.max(b))));
    }

    pub(super) fn after_all_end(self) {
        if let Some(end) = self.end {
            set(end);
        }
    }
}

fn get() -> Option<u128> {
    try_current(|current| current.chain.get()).flatten()
}

fn set(deadline: Option<u128>) {
    try_current(|current| current.chain.set(deadline));
}
