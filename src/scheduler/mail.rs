//! Acting on what handles, wakers and components have posted. No user code runs here.

use super::{
    Begin, Core, Flags, Mail, Session, TaskId, end::Chore, stack::FrameId, state::Life, task::Requests,
    waits::WaitId,
};
use crate::owner;

impl Session {
    #[inline]
    pub(super) fn read_mail(&self) {
        if self.hub.has_mail() {
            self.read_all_mail();
        }
    }

    /// Reads the mail, and ends the coroutines that it stopped.
    #[inline]
    pub fn settle(&self) {
        self.read_mail();
        if self.core().has_chores() {
            self.do_chores();
        }
    }

    #[inline(never)]
    fn read_all_mail(&self) {
        // Acting on mail posts more, but only as much again: a busy thread cannot keep us here.
        for _ in 0..4 {
            self.hub.collect_mail(&mut self.core().mail);
            loop {
                let Some(mail) = self.core().mail.pop_front() else {
                    break;
                };
                self.act_on(mail);
            }
            if !self.hub.has_mail() {
                return;
            }
        }
    }

    fn act_on(&self, mail: Mail) {
        match mail {
            Mail::Changed(task) => {
                if let Some(requests) = task.take_requests() {
                    self.core().grant(requests);
                }
            }
            Mail::Wake(bell) => {
                if let Some((key, frame)) = bell.answer()
                    && self.core().is_wakeable(key)
                {
                    self.core().wake_by_waker(key.id, frame);
                }
            }
            Mail::Notify(key, wait) => {
                if self.core().is_wakeable(key) {
                    self.notify(key.id, wait);
                }
            }
            Mail::Share(bare, task) => self.core().share(bare, task),
            Mail::Start(task, entity) => self.start(task, entity, Begin::NextPass),
            Mail::Overwritten(entity) => owner::attach(self, entity, Begin::NextPass),
            Mail::CleanUp(cleanup) => self.core().chores.push_back(Chore::CleanUp(cleanup)),
        }
    }

    /// Delivers what a coroutine was told while it was executing. Any sooner, and a body that had
    /// suspended could run again in the same resume.
    pub(super) fn deliver_held_notices(&self, task: TaskId) {
        let mut core = self.core();
        let key = core.key(task);
        let own: Vec<_> = core.held_notices.extract_if(.., |(to, _)| *to == key).collect();
        drop(core);
        for (_, wait) in own {
            self.notify(task, wait);
        }
    }

    pub(super) fn notify(&self, task: TaskId, wait: WaitId) {
        let mut core = self.core();
        if core.slot(task).life == Life::Executing {
            let key = core.key(task);
            return core.held_notices.push((key, wait));
        }
        let waker = core.slot(task).rouse(wait);
        core.enqueue(task);
        drop(core);
        if let Some(waker) = waker {
            waker.wake();
        }
    }
}

impl Core {
    pub(super) fn grant(&mut self, Requests { id, flags, speed }: Requests) {
        if flags.contains(Flags::STOP) {
            return self.doom(id);
        }
        let paused = flags.intersects(Flags::PAUSED);
        let slot = self.slot(id);
        slot.skipping |= flags.contains(Flags::SKIP);
        if paused != slot.paused || speed != slot.speed() {
            self.hold_steps(id);
            let slot = &mut self.slots[id as usize];
            let clock = slot.clock;
            let warp = slot.extras().warp.get_or_insert_default();
            warp.set_pace(clock, &self.lines, paused, speed);
            slot.paused = paused;
            self.reissue_tickets(id);
        }
        let slot = self.slot(id);
        if slot.is_woken() || slot.skipping {
            self.enqueue(id);
        }
    }

    /// A wake during the coroutine's own poll waits for the next pass, or a future that yields in
    /// a loop would hold up this one.
    fn wake_by_waker(&mut self, id: TaskId, frame: FrameId) {
        if self.slot(id).life == Life::Executing {
            let key = self.key(id);
            self.later.push((key, frame));
        } else {
            self.wake(id, frame);
        }
    }
}
