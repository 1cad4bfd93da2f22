//! Rule 14.

use crate::common::{test, *};

#[derive(EntityEvent, Clone)]
struct Hit {
    entity: Entity,
    damage: u32,
}

#[derive(Component)]
struct Stunned;

#[test]
fn a_wait_listens_from_the_call_and_sees_nothing_older() {
    let mut game = Game::new();
    game.start(|co: Co| async move {
        let _keeps_the_feed_open = co.messages::<Note>();
        co.write_message(Note(1));
        co.trigger(Ping(1));
        let (note, ping) = (co.message::<Note>(), co.event::<Ping>());
        for number in [2, 3] {
            co.write_message(Note(number));
            co.trigger(Ping(number));
        }
        co.frames(5).await;
        say(format!("{:?} {:?}", note.await, ping.await));
    });
    game.step(5);
    assert_said(["5 Note(2) Ping(2)"]);
}

#[test]
fn ten_messages_wait_for_a_sleeping_subscriber_and_a_reader_sees_them_too() {
    let mut game = Game::new();
    let (counter, _) = game.start_owned(|co: Co| async move {
        let mut notes = co.messages::<Note>();
        co.seconds(2.0).await;
        let mut all = Vec::new();
        while let Ok(note) = co.timeout(0.0, notes.next()).await {
            all.push(note?.0);
        }
        say(format!("{all:?}"));
        Ok(())
    });
    game.0.add_systems(Update, |mut notes: MessageReader<Note>, mut count: Single<&mut Value>| {
        count.0 += notes.read().count() as f32;
    });
    for number in 0..10 {
        game.write_message(Note(number));
        game.step(1);
    }
    game.step(11);
    assert_eq!(game.value(counter), 10.0);
    assert_said(["21 [0, 1, 2, 3, 4, 5, 6, 7, 8, 9]"]);
}

#[test]
fn a_message_that_lingers_in_paused_time_is_not_new() {
    let mut game = Game::new();
    game.time().pause();
    game.write_message(Note(1));
    game.step(50);
    game.start(|co: Co| async move { say(co.message::<Note>().await.0) });
    game.step(1);
    game.write_message(Note(2));
    game.step(1);
    assert_said(["52 2"]);
}

#[test]
fn a_message_or_event_from_a_coroutine_is_heard_in_the_same_pass() {
    let mut game = Game::new();
    game.0.add_systems(PostUpdate, |_: &mut World| say("PostUpdate"));
    game.start(|co: Co| async move { say(co.event::<Ping>().await.0) });
    game.start(|co: Co| async move { co.trigger(Ping(co.message::<Note>().await.0 + 1)) });
    game.start(|co: Co| async move { co.write_message((co.next_frame().await, Note(1)).1) });
    game.step(1);
    assert_said(["1 2", "1 PostUpdate"]);
}

#[test]
fn next_where_discards_what_it_rejects_and_a_lost_race_loses_nothing() {
    let mut game = Game::new();
    game.start(|co: Co| async move {
        let mut pings = co.events::<Ping>();
        race((co.next_frame(), pings.next())).await;
        say(pings.next().await?.0);
        say(pings.next_where(|ping| ping.0 > 3).await?.0);
        say(pings.next().await?.0);
        Ok(())
    });
    game.once(Update, |mut commands: Commands| (1..=5).for_each(|number| commands.trigger(Ping(number))));
    game.step(1);
    assert_said(["1 1", "1 4", "1 5"]);
}

#[test]
fn an_entity_delivers_its_own_events_and_then_an_error() {
    let mut game = Game::new();
    let [target, other] = [(); 2].map(|()| game.spawn_empty().id());
    game.start(move |co: Co| async move {
        let mut hits = co.on(target).events::<Hit>();
        co.frames(2).await;
        while let Ok(hit) = hits.next().await {
            say(hit.damage);
        }
        say(cause(hits.next().await) == CoroutineError::NoEntity(target));
        say(co.on(target).event::<Hit>().await.is_err());
    });
    for (entity, damage) in [(target, 1), (other, 2), (target, 3)] {
        game.trigger(Hit { entity, damage });
    }
    game.despawn(target);
    game.step(2);
    assert_said(["2 1", "2 3", "2 true", "2 true"]);
}

#[test]
fn lifecycle_events_can_be_awaited() {
    let mut game = Game::new();
    let target = game.spawn_empty().id();
    game.start(move |co: Co| async move {
        say(co.event::<Add<Value>>().await.entity == target);
        co.on(target).event::<Add<Stunned>>().await?;
        say("stunned");
        co.on(target).event::<Remove<Stunned>>().await?;
        say("removed by the despawn");
        Ok(())
    });
    game.entity_mut(target).insert(Value(0.0));
    game.step(1);
    game.spawn(Stunned);
    game.step(1);
    game.entity_mut(target).insert(Stunned);
    game.step(1);
    game.despawn(target);
    game.step(1);
    assert_said(["1 true", "3 stunned", "4 removed by the despawn"]);
}

#[test]
fn despawned_is_not_fooled_by_a_clear() {
    let mut game = Game::new();
    let target = game.spawn(Value(0.0)).id();
    game.start(move |co: Co| async move {
        for _ in 0..2 {
            co.on(target).despawned().await;
            say("gone");
        }
    });
    game.entity_mut(target).clear();
    game.step(2);
    game.despawn(target);
    game.step(1);
    assert_said(["3 gone", "3 gone"]);
}

#[test]
fn thousands_of_waiters_share_one_observer() {
    let mut game = Game::new();
    let observers = |game: &mut Game| game.query::<&Observer>().iter(game).count();
    let before = observers(&mut game);
    for _ in 0..2000 {
        game.start_owned(
            |co: Co| async move { _ = race((co.event::<Ping>(), co.me().event::<Hit>())).await },
        );
    }
    assert_eq!(observers(&mut game), before + 2);
    game.trigger(Ping(0));
    game.step(1);
    assert!(game.coroutine_traces().is_empty());
}

#[test]
fn a_subscription_warns_once_at_65_536_unread_and_keeps_them_all() {
    let mut game = Game::new();
    let handle = game.start(|co: Co| async move {
        let mut notes = co.messages::<Note>();
        co.frames(4).await;
        for number in 0..65_537 {
            assert_eq!(notes.next().await?.0, number);
        }
        Ok(())
    });
    for (numbers, warnings) in [(0..65_535, 0), (65_535..65_536, 1), (65_536..65_537, 0)] {
        game.write_message_batch(numbers.map(Note));
        game.step(1);
        assert_eq!(logged().iter().filter(|warning| warning.contains("listening.rs")).count(), warnings);
    }
    game.step(1);
    assert_eq!(handle.status(), CoroutineStatus::Finished);
}

#[test]
fn a_signal_gives_what_was_sent_and_then_says_that_it_is_closed() {
    let mut game = Game::new();
    let handle = game.start(|co: Co| async move {
        let (sender, mut numbers) = co.signal();
        co.start(move |_: Co| async move {
            say(numbers.next().await?);
            say(cause(numbers.next().await));
            Ok(())
        });
        let (unheard, _) = co.signal();
        assert_eq!(unheard.send(1), Err(1));
        Ok(sender)
    });
    let sender = handle.take().unwrap();
    drop(sender.clone());
    game.step(1);
    sender.send(7).unwrap();
    drop(sender);
    game.step(1);
    assert_said(["2 7", "2 the other end of the signal was dropped"]);
}

#[test]
fn a_listening_wait_can_move_to_another_coroutine() {
    let mut game = Game::new();
    game.start(|co: Co| async move {
        let mut note = Box::pin(co.message::<Note>());
        race((&mut note, co.next_frame())).await;
        co.start(|_: Co| async { say(note.await.0) });
        pending::<()>().await;
    });
    game.step(2);
    let waits: Vec<_> =
        game.coroutine_traces().iter().map(|it| it.stack[0].waits[0].location.is_some()).collect();
    assert_eq!(waits, [false, true]);
    game.write_message(Note(5));
    game.step(1);
    assert_said(["3 5"]);
}
