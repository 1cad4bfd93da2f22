//! Waits that look at the world in each frame. All that they save is the frame of their last look.

use super::Making;
use crate::{
    co::CoEntity,
    coroutine::Co,
    runtime::{fail, with_current},
    saved::{machine::Boxed, slot::Slot},
    wait::{SystemTest, each_frame_until, look_for_change},
};
use bevy_ecs::prelude::*;
use core::{future::pending, mem};

impl<R> Making<'_, R> {
    fn look<T: Send + 'static>(
        self,
        describe: fn() -> String,
        mut look: impl FnMut(&mut World) -> Result<Option<T>> + Send + 'static,
    ) -> Boxed<Result<T>> {
        let wait = self.wait.clone();
        let mut is_first = true;
        let look = move |world: &mut World| {
            if !mem::take(&mut is_first) {
                let frame = with_current(|current| current.frame());
                wait.update(|state| state.since.frames = frame);
            }
            look(world)
        };
        self.wait.run(Box::pin(each_frame_until(self.wait.site, describe, look)))
    }
}

impl Making<'_, Co> {
    /// It is given the slot that an entity's `until` needs, since the macro cannot tell the two apart.
    pub fn until<M>(self, _: Slot<()>, test: impl IntoSystem<(), bool, M>) -> Boxed<()> {
        self.condition(SystemTest::new(test), true, |holds| holds.then_some(()))
    }

    pub fn until_next<M>(self, test: impl IntoSystem<(), bool, M>) -> Boxed<()> {
        self.condition(SystemTest::new(test), false, |holds| holds.then_some(()))
    }

    pub fn wait_while<M>(self, test: impl IntoSystem<(), bool, M>) -> Boxed<()> {
        self.condition(SystemTest::new(test), true, |holds| (!holds).then_some(()))
    }

    pub fn until_some<T: Send + 'static, M>(self, find: impl IntoSystem<(), Option<T>, M>) -> Boxed<T> {
        self.condition(SystemTest::new(find), true, |found| found)
    }

    fn condition<Out, T: Send + 'static>(
        self,
        mut test: SystemTest<Out>,
        tests_at_once: bool,
        find: fn(Out) -> Option<T>,
    ) -> Boxed<T> {
        let tests_at_once = tests_at_once && !self.wait.is_restored;
        let look = move |world: &mut World| match test.has_begun() {
            true => test.run(world, find),
            false => test.begin(world, tests_at_once, find),
        };
        let found = self.look(|| "a condition".into(), look);
        Box::pin(async {
            match found.await {
                Ok(found) => return found,
                Err(error) => fail(error),
            }
            pending().await
        })
    }
}

impl Making<'_, CoEntity> {
    pub fn changed<C: Component>(self) -> Boxed<Result> {
        let look = look_for_change::<C>(self.target);
        self.look(|| "a component to change".into(), look)
    }
}
