//! Tickets by deadline, in a radix heap: a push is O(1), and far deadlines are not looked at.

use super::{TaskId, waits::WaitId};
use core::mem;

/// A hint that a wait may be over. Tickets are never taken back: whoever redeems one checks the
/// wait itself. They sort in the order in which their coroutines were started.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Ticket {
    pub order: u64,
    pub task: TaskId,
    pub wait: WaitId,
}

/// A ticket in a queue. It leaves out the start order, which is a third of the size.
#[derive(Clone, Copy)]
struct Entry {
    due: u64,
    task: TaskId,
    wait: WaitId,
}

const CHUNK_LEN: usize = 128;

/// Buckets are chains of pooled chunks, so that a steady load allocates nothing.
struct Chunk {
    entries: Vec<Entry>,
    next: Option<u32>,
}

#[derive(Clone, Copy)]
struct Chain {
    first: u32,
    last: u32,
}

pub(super) struct Queue {
    cursor: u64,
    /// Bucket 0 is overdue. In bucket `n`, bit `n - 1` is the highest that differs from the cursor.
    buckets: [Chain; 65],
    occupied: u128,
    chunks: Vec<Chunk>,
    spare: Vec<u32>,
    len: usize,
}

impl Default for Queue {
    fn default() -> Self {
        Self {
            cursor: 0,
            buckets: [Chain { first: 0, last: 0 }; 65],
            occupied: 0,
            chunks: Vec::new(),
            spare: Vec::new(),
            len: 0,
        }
    }
}

impl Queue {
    pub fn len(&self) -> usize {
        self.len
    }

    #[inline]
    fn bucket(&self, due: u64) -> usize {
        64 - (due.max(self.cursor) ^ self.cursor).leading_zeros() as usize
    }

    #[inline(always)]
    pub fn push(&mut self, due: u64, task: TaskId, wait: WaitId) {
        let bucket = self.bucket(due);
        self.len += 1;
        if self.occupied & (1 << bucket) != 0 {
            let entries = &mut self.chunks[self.buckets[bucket].last as usize].entries;
            if entries.len() < CHUNK_LEN {
                return entries.push(Entry { due, task, wait });
            }
        }
        self.extend(bucket).push(Entry { due, task, wait });
    }

    #[cold]
    fn extend(&mut self, bucket: usize) -> &mut Vec<Entry> {
        let chunk = self.spare.pop().unwrap_or_else(|| {
            self.chunks.push(Chunk { entries: Vec::with_capacity(CHUNK_LEN), next: None });
            self.chunks.len() as u32 - 1
        });
        let chain = &mut self.buckets[bucket];
        if self.occupied & (1 << bucket) == 0 {
            chain.first = chunk;
        } else {
            self.chunks[chain.last as usize].next = Some(chunk);
        }
        chain.last = chunk;
        self.occupied |= 1 << bucket;
        &mut self.chunks[chunk as usize].entries
    }

    /// Takes out the tickets that are due at `now`.
    #[inline]
    pub fn advance(&mut self, now: u64, mut take: impl FnMut(TaskId, WaitId)) {
        let mut reached = self.occupied & ((2 << self.bucket(now)) - 1);
        self.cursor = now;
        self.occupied &= !reached;
        // Lowest first: only the highest bucket holds tickets that go back in, into lower ones.
        while reached != 0 {
            let mut next = Some(self.buckets[reached.trailing_zeros() as usize].first);
            reached &= reached - 1;
            while let Some(index) = next {
                let chunk = &mut self.chunks[index as usize];
                next = chunk.next.take();
                let mut entries = mem::take(&mut chunk.entries);
                self.len -= entries.len();
                for Entry { due, task, wait } in entries.drain(..) {
                    if due <= now {
                        take(task, wait);
                    } else {
                        self.push(due, task, wait);
                    }
                }
                self.chunks[index as usize].entries = entries;
                self.spare.push(index);
            }
        }
    }
}

/// Sorts tickets of which a long first run is in order already, as those of frame waits are.
pub(super) fn sort(tickets: &mut [Ticket], scratch: &mut Vec<Ticket>) {
    let is_swapped = |pair: &[Ticket]| pair[0].order >= pair[1].order && pair[0] > pair[1];
    let Some(last_in_order) = tickets.windows(2).position(is_swapped) else {
        return;
    };
    let mut sorted = last_in_order + 1;
    scratch.extend_from_slice(&tickets[sorted..]);
    scratch.sort_unstable_by_key(|ticket| (ticket.order, ticket.wait));
    while let Some(&latest) = scratch.last() {
        let to = sorted + scratch.len() - 1;
        if sorted > 0 && tickets[sorted - 1] > latest {
            sorted -= 1;
            tickets[to] = tickets[sorted];
        } else {
            tickets[to] = latest;
            scratch.pop();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn agrees_with_a_plain_list() {
        let ticket = |task: TaskId, wait| Ticket { order: task.into(), task, wait };
        let mut rng = fastrand::Rng::with_seed(1);
        let (mut queue, mut list, mut now) = (Queue::default(), Vec::new(), 0_u64);
        for round in 0..300 {
            for wait in 0..rng.u32(..400) {
                let reach = 1 << rng.u32(..40);
                let due = (now + rng.u64(..reach)).saturating_sub(2);
                let task = round * 7 % 31;
                queue.push(due, task, wait);
                list.push((due, ticket(task, wait)));
            }
            let reach = 1 << rng.u32(..34);
            now += rng.u64(..reach);

            let mut due = Vec::new();
            queue.advance(now, |task, wait| due.push(ticket(task, wait)));
            sort(&mut due, &mut Vec::new());
            let reached = list.extract_if(.., |(due, _)| *due <= now);
            let mut expected: Vec<_> = reached.map(|(_, ticket)| ticket).collect();
            expected.sort();
            assert_eq!(due, expected);
            assert_eq!(queue.len(), list.len());
        }
    }
}
