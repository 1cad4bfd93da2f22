//! A stopped coroutine has cleaned up before any other starts, and none ends in silence.

use crate::common::{test, *};
use core::pin::Pin;

fn song(what: &'static str) -> Coroutine {
    Coroutine::new(async move |co: Co| {
        say(format!("play {what}"));
        co.on_end(move |_| say(format!("mute {what}")));
        pending::<()>().await;
    })
}

#[test]
fn a_start_on_another_entity_comes_after_the_clean_up() {
    let mut game = Game::new();
    game.start_owned(song("a")).1.stop();
    game.start_owned(song("b"));
    assert_said(["0 play a", "0 mute a", "0 play b"]);
}

#[test]
fn one_that_replaces_itself_cleans_up_before_its_successor_begins() {
    let mut game = Game::new();
    let first = async |co: Co| {
        co.on_end(|_| say("mute a"));
        co.next_frame().await;
        co.start(song("b").name("song").replace());
        say("last words");
        pending::<()>().await;
    };
    game.start_owned(Coroutine::new(first).name("song"));
    game.step(1);
    assert_said(["1 last words", "1 mute a", "1 play b"]);
}

#[test]
fn so_does_one_that_despawns_its_entity() {
    let mut game = Game::new();
    game.start_owned(async |co: Co| {
        co.on_end(|_| say("mute a"));
        co.me().despawn()?;
        co.spawn(Coroutines::new(song("b")));
        Ok(())
    });
    assert_said(["0 mute a", "0 play b"]);
}

#[test]
fn starts_from_clean_ups_wait_for_the_other_clean_ups_and_keep_their_order() {
    let mut game = Game::new();
    for what in ["a", "b"] {
        let body = async move |co: Co| {
            co.on_end(move |world| {
                say(format!("end {what}"));
                world.start_coroutine(song(what));
            });
            pending::<()>().await;
        };
        game.start(Coroutine::new(body).group("old"));
    }
    game.coroutine_group("old").stop();
    assert_said(["0 end a", "0 end b", "0 play a", "0 play b"]);
}

#[test]
fn an_endless_line_of_successors_does_not_hang_a_pass() {
    fn restless() -> Coroutine {
        Coroutine::new(async |co: Co| _ = co.start(restless())).replace()
    }
    let mut game = Game::new();
    game.start_owned(restless());
    game.step(2);
    assert_one(logged(), &["64 nested starts"]);
}

#[test]
fn a_long_chain_of_branches_cleans_up_deepest_first() {
    fn link(depth: u32) -> Coroutine {
        Coroutine::new(async move |co: Co| {
            co.on_end(move |_| say(depth));
            if depth < 50 {
                co.branch(link(depth + 1));
            }
            pending::<()>().await;
        })
    }
    let mut game = Game::new();
    game.start(link(0)).stop();
    game.step(1);
    assert_eq!(said(), (0..=50).rev().map(|depth| format!("1 {depth}")).collect::<Vec<_>>());
}

#[test]
fn a_branch_that_despawns_the_entity_still_ends_before_its_parent() {
    let mut game = Game::new();
    game.start_owned(async |co: Co| {
        co.on_end(|_| say("parent"));
        co.branch(async |co: Co| {
            co.on_end(|_| say("branch"));
            co.next_frame().await;
            co.me().despawn()
        });
        pending::<()>().await;
    });
    game.step(1);
    assert_said(["1 branch", "1 parent"]);
}

#[test]
fn overwriting_the_component_keeps_a_behaviour_and_its_branch() {
    for assigns in [false, true] {
        let mut game = Game::with(|app| {
            app.add_coroutine::<Value>(async |co: Co| _ = co.branch(after(0.2, "behaviour")).await);
        });
        let (entity, _) = game.start_owned(sleeper("plain ends"));
        game.coroutines(entity).pause();
        let new = Coroutines::new(after(0.3, "new"));
        match assigns {
            true => *game.coroutines(entity) = new,
            false => _ = game.entity_mut(entity).insert(new),
        }
        game.step(5);
        let expected = if assigns {
            ["1 plain ends", "2 behaviour", "4 new"]
        } else {
            ["0 plain ends", "2 behaviour", "3 new"]
        };
        assert_said(expected);
    }
}

#[test]
fn removing_the_component_stops_a_behaviour_too() {
    let mut game = Game::with(|app| _ = app.add_coroutine_with::<Value>(|| sleeper("ends")));
    game.spawn(Value(0.0)).remove::<Coroutines>();
    assert_said(["0 ends"]);
}

#[test]
fn one_that_is_inserted_after_an_assignment_begins_before_a_despawn() {
    let mut game = Game::new();
    let (entity, _) = game.start_owned(after(9.0, "never"));
    *game.coroutines(entity) = Coroutines::default();
    game.commands().entity(entity).insert(Coroutines::new(song("a"))).despawn();
    game.flush();
    assert_said(["0 play a", "0 mute a"]);
}

#[test]
fn or_stop_hides_no_misuse() {
    let mut game = Game::new();
    let (_, misused) =
        game.start_owned(async |co: Co| co.with(|_: &mut Value| co.get::<Value>())?.or_stop().map(drop));
    assert_one(errors(), &["inside a closure that already has it"]);
    let missed = game.start(async |co: Co| co.get::<Value>().or_stop().map(drop));
    assert_eq!([misused.status(), missed.status()], [CoroutineStatus::Failed, CoroutineStatus::Stopped]);
    assert_said([]);
}

#[test]
fn a_call_that_is_dropped_elsewhere_ends() {
    type Handed = Pin<Box<dyn Future<Output = ()> + Send>>;
    let (sender, receiver) = std::sync::mpsc::channel::<Handed>();
    let mut game = Game::new();
    game.start(async move |co: Co| {
        let mut call: Handed = Box::pin(co.call(async |co: Co| {
            let _guard = co.on_drop(|_| say("call dropped"));
            say_after(co, 0.3, "call goes on").await;
        }));
        race((&mut call, co.next_frame())).await;
        sender.send(call).unwrap();
        say_after(co, 0.4, "caller").await;
    });
    game.step(1);
    drop(receiver.recv());
    game.step(5);
    assert_said(["2 call dropped", "5 caller"]);
}

#[test]
fn a_test_that_writes_runs_once_unless_it_is_known_to_read() {
    #[derive(Resource)]
    struct Jobs(Vec<u32>);
    #[derive(bevy_ecs::system::SystemParam)]
    struct Board<'w> {
        jobs: ResMut<'w, Jobs>,
    }
    let mut game = Game::new();
    game.insert_resource(Jobs(vec![1, 2, 3]));
    game.start(async |co: Co| say(co.until_some(|mut board: Board| board.jobs.0.pop()).await));
    assert_said(["0 3"]);
    assert_eq!(game.resource::<Jobs>().0, [1, 2]);
}

#[test]
fn an_app_that_sleeps_until_the_next_is_due_ends_five_seconds_in_five() {
    let mut game = Game::new();
    let wait = game.start(|co: Co| co.seconds(5.0));
    let mut slept = Duration::ZERO;
    while !wait.status().is_over() {
        let due = game.next_coroutine_due().unwrap();
        game.set_frame_time(due);
        game.step(1);
        slept += due;
    }
    assert_eq!(slept.as_secs_f32().round(), 5.0);
}

#[cfg(feature = "redraw")]
#[test]
fn a_paused_app_stops_asking_for_redraws() {
    use bevy_window::RequestRedraw;
    let mut game = Game::with(|app| _ = app.add_message::<RequestRedraw>());
    game.time().pause();
    game.start(after(0.3, "faded").clock(Clock::Real));
    let requests = [2, 10].map(|frames| {
        game.step(frames);
        !game.resource::<Messages<RequestRedraw>>().is_empty()
    });
    assert_eq!(requests, [true, false]);
    assert_said(["3 faded"]);
}
