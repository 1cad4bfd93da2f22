use super::Task;
use crate::trim::Trim;
use core::mem;
use smallvec::SmallVec;
use std::{collections::VecDeque, sync::Arc};

/// Tasks in the order in which they were added. Leaving is cheap: whoever keeps the set only notes
/// that a member has ended, and those that have are swept out a few at a time.
#[derive(Default)]
pub(crate) enum TaskSet {
    #[default]
    Empty,
    One(Arc<Task>),
    Many(Box<Many>),
}

#[derive(Default)]
pub(crate) struct Many {
    /// The older ones, which the present sweep has passed.
    swept: VecDeque<Arc<Task>>,
    unswept: VecDeque<Arc<Task>>,
    /// How many were added whose end has not been noted.
    alive: usize,
}

impl TaskSet {
    #[inline]
    pub fn add(&mut self, task: Arc<Task>) {
        match self {
            Self::Empty => *self = Self::One(task),
            Self::One(first) => {
                let unswept = [first.clone(), task].into();
                *self = Self::Many(Box::new(Many { swept: VecDeque::new(), unswept, alive: 2 }));
            }
            Self::Many(many) => {
                // By an eighth, not double: the slack would be a large part of a sleeper's memory.
                if many.unswept.len() == many.unswept.capacity() {
                    many.unswept.reserve_exact(4 + many.unswept.len() / 8);
                }
                many.unswept.push_back(task);
                many.alive += 1;
            }
        }
    }

    /// To be called once for each member, when it has ended and cleaned up.
    pub fn note_end(&mut self) {
        let is_empty = match self {
            Self::Empty => true,
            Self::One(task) => task.has_ended(),
            Self::Many(many) => {
                many.note_end();
                many.alive == 0
            }
        };
        if is_empty {
            *self = Self::Empty;
        }
    }

    /// How many members there are whose end has not been noted.
    pub fn len(&self) -> usize {
        match self {
            Self::Empty => 0,
            Self::One(_) => 1,
            Self::Many(many) => many.alive,
        }
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        matches!(self, Self::Empty)
    }

    /// The members that have not ended.
    pub fn iter(&self) -> impl DoubleEndedIterator<Item = &Arc<Task>> {
        let (one, many) = match self {
            Self::Empty => (None, None),
            Self::One(task) => (Some(task), None),
            Self::Many(many) => (None, Some(many)),
        };
        let many = many.into_iter().flat_map(|many| many.swept.iter().chain(&many.unswept));
        one.into_iter().chain(many).filter(|task| !task.has_ended())
    }

    /// The same as a list of their own, to go through while the set may change.
    #[inline]
    pub fn to_list(&self) -> SmallVec<[Arc<Task>; 1]> {
        match self {
            Self::Empty => SmallVec::new(),
            Self::One(task) if !task.has_ended() => [task.clone()].into(),
            _ => self.iter().cloned().collect(),
        }
    }

    /// Takes out the oldest member, ended or not, if `is_taken` says so.
    pub fn pop_oldest_if(&mut self, is_taken: impl FnOnce(&Arc<Task>) -> bool) -> Option<Arc<Task>> {
        match self {
            Self::Empty => None,
            Self::One(task) => {
                let task = is_taken(task).then(|| task.clone())?;
                *self = Self::Empty;
                Some(task)
            }
            Self::Many(many) if many.swept.is_empty() => many.unswept.pop_front_if(|task| is_taken(task)),
            Self::Many(many) => many.swept.pop_front_if(|task| is_taken(task)),
        }
    }
}

impl Many {
    fn note_end(&mut self) {
        const SWEPT_PER_END: usize = 4;
        self.alive = self.alive.saturating_sub(1);
        if self.alive == 0 {
            // Ends may have been noted of tasks that were taken out, or were never here.
            self.alive = self.swept.iter().chain(&self.unswept).filter(|task| !task.has_ended()).count();
        }
        for _ in 0..SWEPT_PER_END {
            if self.swept.len() + self.unswept.len() <= 2 * self.alive {
                break;
            }
            match self.unswept.pop_front() {
                Some(task) if task.has_ended() => {}
                Some(task) => self.swept.push_back(task),
                None => mem::swap(&mut self.swept, &mut self.unswept),
            }
        }
        self.swept.trim_for(self.alive);
        self.unswept.trim_for(self.alive);
    }
}
