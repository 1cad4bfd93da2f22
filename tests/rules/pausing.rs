//! Rule 17.

use crate::common::{test, *};
use bevy_ecs::entity_disabling::Disabled;
use bevy_yield::Hold;

struct Subject {
    game: Game,
    entity: Entity,
    handle: CoroutineHandle,
    holds: Vec<Hold>,
}

impl Subject {
    fn new(body: Coroutine) -> Self {
        let mut game = Game::new();
        let (entity, handle) = game.start_owned(body.group("g"));
        Self { game, entity, handle, holds: Vec::new() }
    }

    fn set(&mut self, kind: &str, paused: bool) {
        match (kind, paused) {
            ("handle", true) => self.handle.pause(),
            ("handle", false) => self.handle.resume(),
            ("hold", true) => self.holds.push(self.handle.hold()),
            ("hold", false) => _ = self.holds.pop(),
            ("entity", true) => self.game.coroutines(self.entity).pause(),
            ("entity", false) => self.game.coroutines(self.entity).resume(),
            ("group", true) => self.game.coroutine_group("g").pause(),
            ("group", false) => self.game.coroutine_group("g").resume(),
            (_, true) => _ = self.game.entity_mut(self.entity).insert(Disabled),
            (_, false) => _ = self.game.entity_mut(self.entity).remove::<Disabled>(),
        }
    }
}

const KINDS: [&str; 5] = ["handle", "hold", "entity", "group", "Disabled"];

#[test]
fn every_wait_keeps_what_is_left_of_it_through_every_kind_of_pause() {
    for kind in KINDS {
        let mut subject = Subject::new(Coroutine::new(|co: Co| async move {
            join((
                say_after(co, 0.3, "seconds"),
                async { say(("frames", co.frames(4).await).0) },
                async { say(("real", co.real_seconds(0.5).await).0) },
                async { say(("tween", co.tween(0.6, |value: &mut Value, k| value.0 = k).await).0) },
            ))
            .await;
            say(format!("{:?}", co.elapsed()));
        }));
        subject.game.step(2);
        subject.set(kind, true);
        assert_eq!(subject.handle.status(), CoroutineStatus::Paused);
        assert_eq!(subject.game.coroutine_traces()[0].paused_by, [kind]);
        subject.game.step(10);
        assert_eq!(subject.game.value(subject.entity), 1.0 / 3.0);
        subject.set(kind, false);
        subject.game.step(5);
        assert_said(["13 seconds", "14 frames", "15 real", "16 tween", "16 600ms"]);
    }
}

#[test]
fn a_stun_that_ends_under_the_pause_menu_lifts_nothing() {
    for (stun, menu) in KINDS.into_iter().flat_map(|a| KINDS.map(|b| (a, b))) {
        if stun == menu && stun != "hold" {
            continue;
        }
        let mut subject = Subject::new(after(0.1, "end"));
        subject.set(stun, true);
        subject.set(menu, true);
        subject.game.step(2);
        subject.set(stun, false);
        subject.game.step(2);
        subject.set(menu, false);
        subject.game.step(2);
        assert_said(["5 end"]);
    }
}

#[test]
fn what_comes_during_a_pause_is_there_after_it() {
    let mut subject = Subject::new(Coroutine::new(|co: Co| async move {
        say(co.message::<Note>().await.0);
    }));
    subject.set("handle", true);
    subject.game.write_message(Note(7));
    subject.game.step(5);
    subject.set("handle", false);
    subject.game.step(1);
    assert_said(["6 7"]);
}

#[test]
fn a_pause_from_within_the_pass_loses_no_frame() {
    let mut game = Game::new();
    game.start(|co: Co| async move {
        let subject = co.start(|co: Co| async move {
            loop {
                co.next_frame().await;
                say(format!("{:?}", co.elapsed()));
            }
        });
        co.frames(2).await;
        subject.pause();
        co.frames(3).await;
        subject.resume();
    });
    game.step(6);
    assert_said(["1 100ms", "5 200ms", "6 300ms"]);
}

#[test]
fn a_disabled_entity_begins_nothing_until_it_is_enabled() {
    let mut game = Game::new();
    let entity = game.spawn((Disabled, Coroutines::new(|_: Co| async { say("begin") }))).id();
    game.step(2);
    game.entity_mut(entity).remove::<Disabled>();
    game.step(1);
    assert_said(["3 begin"]);
}

#[test]
fn a_paused_coroutine_can_be_stopped() {
    let mut subject = Subject::new(sleeper("clean-up"));
    subject.set("group", true);
    subject.handle.stop();
    subject.game.step(1);
    assert_said(["1 clean-up"]);
}
