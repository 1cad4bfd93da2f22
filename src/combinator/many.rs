//! Any number of arms. Each has a waker of its own, so that a wake costs the same however many there are.

use super::{arm::Arms, chain::Chain};
use crate::sync::Lock;
use core::{
    cmp::Reverse,
    mem,
    ops::ControlFlow,
    pin::Pin,
    task::{Context, Waker},
};
use futures_task::{ArcWake, waker_ref};
use std::{collections::BinaryHeap, sync::Arc};

pub struct Many<A> {
    arms: Vec<(Pin<Box<A>>, Arc<ArmWaker>, bool)>,
    unfinished: usize,
    woken: Arc<Lock<Woken>>,
}

#[derive(Default)]
struct Woken {
    is_woken: Vec<bool>,
    /// The arms that the present or the next poll will reach.
    ahead: BinaryHeap<Reverse<usize>>,
    /// Those that the present poll has passed.
    behind: Vec<usize>,
    polling: Option<usize>,
    parent: Option<Arc<Waker>>,
}

struct ArmWaker {
    index: usize,
    woken: Arc<Lock<Woken>>,
}

impl ArcWake for ArmWaker {
    fn wake_by_ref(this: &Arc<Self>) {
        let parent = this.woken.with(|woken| {
            let is_ahead = woken.polling.is_none_or(|polling| polling < this.index);
            match (mem::replace(&mut woken.is_woken[this.index], true), is_ahead) {
                (true, _) => {}
                (false, true) => woken.ahead.push(Reverse(this.index)),
                (false, false) => woken.behind.push(this.index),
            }
            woken.parent.clone().filter(|_| woken.polling.is_none() || !is_ahead)
        });
        if let Some(parent) = parent {
            parent.wake_by_ref();
        }
    }
}

impl<A> Many<A> {
    pub fn new(arms: Vec<A>) -> Self {
        let ahead = (0..arms.len()).map(Reverse).collect();
        let woken =
            Arc::new(Lock::new(Woken { is_woken: vec![true; arms.len()], ahead, ..Woken::default() }));
        let with_waker =
            |(index, arm)| (Box::pin(arm), Arc::new(ArmWaker { index, woken: woken.clone() }), false);
        Self { unfinished: arms.len(), arms: arms.into_iter().enumerate().map(with_waker).collect(), woken }
    }

    /// The next woken arm in written order.
    fn next_woken(&self) -> Option<usize> {
        self.woken.with(|woken| {
            woken.polling = woken.ahead.pop().map(|Reverse(index)| index);
            match woken.polling {
                Some(index) => woken.is_woken[index] = false,
                None => woken.ahead.extend(woken.behind.drain(..).map(Reverse)),
            }
            woken.polling
        })
    }
}

impl<A: Arms> Arms for Many<A> {
    type Exit = (usize, A::Exit);
    type Outputs = Vec<A::Outputs>;

    fn poll_arms(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        chain: &mut Chain,
    ) -> ControlFlow<Self::Exit, bool> {
        let this = self.get_mut();
        if !this.woken.with(|woken| woken.parent.as_ref().is_some_and(|parent| parent.will_wake(cx.waker())))
        {
            let parent = Arc::new(cx.waker().clone());
            drop(this.woken.with(|woken| woken.parent.replace(parent)));
        }
        while let Some(index) = this.next_woken() {
            let (arm, waker, is_finished) = &mut this.arms[index];
            let polled = arm.as_mut().poll_arms(&mut Context::from_waker(&waker_ref(waker)), chain);
            if polled.map_break(|exit| (index, exit))? && !mem::replace(is_finished, true) {
                this.unfinished -= 1;
            }
        }
        ControlFlow::Continue(this.unfinished == 0)
    }

    fn take_outputs(self: Pin<&mut Self>) -> Option<Self::Outputs> {
        self.get_mut().arms.iter_mut().map(|(arm, ..)| arm.as_mut().take_outputs()).collect()
    }
}

impl<A> Drop for Many<A> {
    fn drop(&mut self) {
        // What the arms leave behind must not wake the body that awaited them.
        drop(self.woken.with(|woken| woken.parent.take()));
    }
}
