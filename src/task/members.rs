use super::Task;
use crate::sync::Lock;
use std::sync::Arc;

/// A set of tasks that is cheap to join and to leave: those that have ended are swept out later.
#[derive(Default)]
pub(crate) struct Members {
    tasks: Vec<Arc<Task>>,
    ended: usize,
    sweep_at: usize,
}

impl Members {
    pub fn add(&mut self, task: Arc<Task>) {
        // By an eighth, not double: the slack would be a large part of a sleeper's memory.
        if self.tasks.len() == self.tasks.capacity() {
            self.tasks.reserve_exact(4 + self.tasks.len() / 8);
        }
        self.tasks.push(task);
    }

    /// Notes that a member has ended. It locks a few tasks, so call it with none locked.
    pub fn note_end(&mut self) {
        self.ended += 1;
        for _ in 0..4 {
            if self.ended * 2 <= self.tasks.len() || self.tasks.is_empty() {
                break;
            }
            self.sweep_at = self.sweep_at.checked_sub(1).unwrap_or(usize::MAX).min(self.tasks.len() - 1);
            if self.tasks[self.sweep_at].has_ended() {
                self.tasks.swap_remove(self.sweep_at);
                self.ended -= 1;
            }
        }
        if self.tasks.capacity() > 4 * self.tasks.len() + 1024 {
            self.tasks.shrink_to(2 * self.tasks.len());
        }
    }

    /// How many have not ended.
    pub fn len(&self) -> usize {
        self.tasks.len().saturating_sub(self.ended)
    }

    /// All of them in no order, with some that have ended.
    pub fn all(&self) -> Vec<Arc<Task>> {
        self.tasks.clone()
    }

    /// The members that have not ended, in the order of their starts.
    pub fn alive(members: &Lock<Self>) -> Vec<Arc<Task>> {
        Self::oldest_first(members.with(|members| members.all()))
    }

    /// Those of some tasks that have not ended, in the order of their starts.
    pub fn oldest_first(mut tasks: Vec<Arc<Task>>) -> Vec<Arc<Task>> {
        tasks.retain(|task| !task.has_ended());
        tasks.sort_by_cached_key(|task| task.order());
        tasks
    }
}
