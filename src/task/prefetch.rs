//! Asking the processor for a task's memory a little ahead of its turn. After some minutes of play, tasks
//! lie in no order, and a resume would otherwise be mostly waiting for them.

use super::Task;
use crate::coroutine::Body;
use core::{ptr, sync::atomic::Ordering};

const CACHE_LINE: usize = 64;
/// In cache lines. Of a larger body, twice as many are fetched.
const SMALL_BODY: usize = 3;

#[inline(always)]
fn prefetch(address: usize, lines: usize) {
    for line in 0..lines {
        branches::prefetch_read_data::<u8, 0>(ptr::without_provenance(address + line * CACHE_LINE));
    }
}

impl Task {
    #[inline(always)]
    pub fn prefetch(&self) {
        prefetch(ptr::from_ref(self).addr(), size_of::<Self>().div_ceil(CACHE_LINE) + 1);
    }

    /// This reads the task, so it comes a few turns after [`prefetch`](Self::prefetch).
    #[inline(always)]
    pub fn prefetch_body(&self) {
        let hint = self.body_address.load(Ordering::Relaxed);
        // Two fixed counts, since a loop costs more than a line too many.
        prefetch(hint, SMALL_BODY);
        if hint % 2 == 1 {
            prefetch(hint + SMALL_BODY * CACHE_LINE, SMALL_BODY);
        }
    }

    #[inline(always)]
    pub fn expect_to_resume(&self, body: &Body) {
        let (address, size) = body.extent();
        let is_large = size > (SMALL_BODY - 1) * CACHE_LINE;
        self.body_address.store(address & !1 | usize::from(is_large), Ordering::Relaxed);
    }
}
