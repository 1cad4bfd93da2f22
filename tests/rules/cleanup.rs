//! Rule 16.

use crate::common::{test, *};

#[expect(clippy::manual_async_fn, reason = "a recursive `async fn` cannot infer that it is `Send`")]
fn nest(co: Co, names: &'static [&'static str]) -> impl Future<Output = ()> + Send {
    async move {
        let _variable = Variable(names[0]);
        match names {
            [_] => co.next_frame().await,
            _ => co.call(move |co: Co| nest(co, &names[1..])).await,
        }
        say("ran again");
    }
}

#[test]
fn stopping_four_nested_bodies_drops_each_once_innermost_first() {
    let mut game = Game::new();
    game.start(|co: Co| nest(co, &["a", "b", "c", "d"])).stop();
    game.step(3);
    assert_said(["1 drop d", "1 drop c", "1 drop b", "1 drop a"]);
}

#[native_test]
fn clean_ups_run_newest_first_however_it_ends() {
    for ending in ["return", "error", "panic", "stop", "despawn", "exit"] {
        let mut game = Game::new();
        let (entity, handle) = game.start_owned(move |co: Co| async move {
            co.on_end(|_| say("first"));
            co.on_end(|_| say("second"));
            let _third = co.on_drop(|_| say("third"));
            let _variable = Variable("variable");
            co.frames(2).await;
            match ending {
                "error" => Err("no".into()),
                "panic" => blow_up(),
                _ => Ok(()),
            }
        });
        game.step(1);
        match ending {
            "stop" => handle.stop(),
            "despawn" => game.once(Update, move |world: &mut World| _ = world.despawn(entity)),
            "exit" => game.once(Last, |mut exit: MessageWriter<AppExit>| _ = exit.write(AppExit::Success)),
            _ => {}
        }
        if ending == "exit" {
            handle.pause();
        }
        game.step(2);
        assert_eq!(errors().len(), usize::from(matches!(ending, "error" | "panic")));
        assert_said(["2 drop variable", "2 third", "2 second", "2 first"]);
    }
}

#[test]
fn guards_and_on_end_share_one_order_in_a_stop() {
    let mut game = Game::new();
    let handle = game.start(|co: Co| async move {
        let _first = co.on_drop(|_| say("first"));
        co.on_end(|_| say("second"));
        let _third = co.on_drop(|_| say("third"));
        co.on_end(|_| say("fourth"));
        pending::<()>().await;
    });
    handle.stop();
    game.step(1);
    assert_said(["1 fourth", "1 third", "1 second", "1 first"]);
}

#[test]
fn after_a_despawn_the_entity_is_already_gone() {
    let mut game = Game::new();
    let (entity, _) = game.start_owned(|co: Co| {
        co.on_end(move |world| say(world.get_entity(co.entity()).is_ok()));
        pending::<()>()
    });
    game.despawn(entity);
    assert_said(["0 false"]);
}

#[native_test]
fn a_panic_in_a_clean_up_or_destructor_is_reported_and_the_others_run() {
    struct Bomb;
    impl Drop for Bomb {
        fn drop(&mut self) {
            blow_up()
        }
    }
    let mut game = Game::new();
    let (entity, _) = game.start_owned(|co: Co| async move {
        co.on_end(|_| say("first"));
        co.on_end(|_| blow_up());
        co.on_end(|_| say("third"));
        let _bomb = Bomb;
        pending::<()>().await;
    });
    game.despawn(entity);
    let errors = errors();
    assert!(errors.len() == 2 && errors.iter().all(|error| error.contains(&format!("on entity {entity}"))));
    assert_said(["0 third", "0 first"]);
}

#[test]
fn a_guard_dropped_where_the_world_is_out_of_reach_runs_soon_after() {
    let mut game = Game::new();
    let handle = game.start(|co: Co| async move {
        let guard = co.on_drop(|_| say("in a closure"));
        co.world(|_| drop(guard));
        Ok(co.on_drop(|_| say("outside")))
    });
    drop(handle.take());
    game.step(1);
    assert_said(["0 in a closure", "1 outside"]);
}

#[test]
fn a_start_from_a_despawn_observer_or_a_clean_up_runs_or_is_stopped() {
    let start_both = |world: &mut World, gone: Entity| {
        world.start_coroutine(after(0.1, "unowned"));
        let handle = world.commands().entity(gone).start_coroutine(after(0.1, "orphan"));
        world.flush();
        say(format!("{:?}", handle.status()));
    };
    let mut game = Game::new();
    game.add_observer(move |event: On<Despawn<Value>>, mut commands: Commands| {
        let gone = event.entity;
        commands.queue(move |world: &mut World| start_both(world, gone));
    });
    let (entity, _) = game.start_owned(move |co: Co| {
        co.on_end(move |world| start_both(world, co.entity()));
        pending::<()>()
    });
    game.despawn(entity);
    game.step(2);
    assert_said(["0 Stopped", "0 Stopped", "1 unowned", "1 unowned"]);
}

#[test]
fn app_exit_stops_everything_after_the_last_pass_and_lets_nothing_start() {
    let mut game = Game::new();
    game.start(|co: Co| async move {
        co.on_end(|world| say(format!("{:?}", world.start_coroutine(sleeper("late")).status())));
        co.write_message(AppExit::Success);
        co.end_of_frame().await;
        say("last pass");
        pending::<()>().await;
    });
    game.start(sleeper("other"));
    game.step(1);
    assert_said(["1 last pass", "1 Stopped", "1 other"]);
}

#[test]
fn dropping_or_clearing_the_world_discards_clean_ups() {
    let ways: [fn(Game); 2] = [drop, |mut game| game.clear_all()];
    for way in ways {
        let mut game = Game::new();
        let (_, handle) = game.start_owned(|co: Co| async move {
            co.on_end(|_| say("on_end"));
            let _guard = co.on_drop(|_| say("on_drop"));
            nest(co, &["outer", "inner"]).await;
        });
        way(game);
        assert_eq!(handle.status(), CoroutineStatus::Stopped);
        assert_said(["0 drop inner", "0 drop outer"]);
    }
}

#[native_test]
fn a_chain_of_100_000_clean_ups_fits_a_2_mb_stack() {
    let chain = || {
        let mut game = Game::new();
        let mut next = game.spawn(Coroutines::new(sleeper("last"))).id();
        for _ in 0..100_000 {
            let link = move |co: Co| {
                co.on_end(move |world| _ = world.despawn(next));
                pending::<()>()
            };
            next = game.spawn(Coroutines::new(link)).id();
        }
        game.despawn(next);
        assert_said(["0 last"]);
    };
    std::thread::Builder::new().stack_size(2 << 20).spawn(chain).unwrap().join().unwrap();
}

#[native_test]
fn a_panic_in_one_branch_drops_the_others_once_and_runs_none_of_them() {
    let mut game = Game::new();
    game.start(|co: Co| async move {
        let _variable = Variable("caller");
        let panics = co.call(|co: Co| async move {
            co.next_frame().await;
            blow_up()
        });
        join((panics, co.call(|co: Co| nest(co, &["outer", "inner"])))).await;
    });
    game.step(2);
    assert_one(errors(), &["boom"]);
    assert_said(["1 drop inner", "1 drop outer", "1 drop caller"]);
}

async fn set_for_now(co: Co, value: f32) -> Result {
    let _before = co.me().restore_on_drop::<Value>()?;
    co.insert(Value(value))?;
    pending().await
}

#[test]
fn a_child_tied_to_a_scope_cleans_up_in_its_turn_however_the_parent_ends() {
    for ending in ["return", "stop", "replace"] {
        let mut game = Game::new();
        let parent = |co: Co| async move {
            let _first = co.me().restore_on_drop::<Value>()?;
            co.insert(Value(1.0))?;
            let _second = co.start(|co: Co| set_for_now(co, 2.0)).stop_on_drop();
            let _third = co.me().restore_on_drop::<Value>()?;
            co.next_frame().await;
            Ok(())
        };
        let (entity, handle) = game.start_owned(Coroutine::new(parent).name("parent"));
        match ending {
            "stop" => handle.stop(),
            "replace" => _ = game.entity_mut(entity).start_coroutine(after(9.0, "").name("parent").replace()),
            _ => {}
        }
        game.step(1);
        assert_eq!(game.value(entity), 0.0, "after a {ending}");
    }
}

#[native_test]
fn a_long_chain_of_scoped_children_ends_without_recursing() {
    let chain = || {
        let mut game = Game::new();
        let mut child = game.start(sleeper("last"));
        for _ in 0..20_000 {
            let guard = child.stop_on_drop();
            child = game.start(|_: Co| async { (pending::<()>().await, drop(guard)).0 });
        }
        child.stop();
        game.step(1);
        assert_said(["1 last"]);
    };
    std::thread::Builder::new().stack_size(2 << 20).spawn(chain).unwrap().join().unwrap();
}

#[test]
fn an_unowned_entity_is_there_for_the_last_clean_up() {
    let body = |co: Co| async move {
        co.on_end(move |world| say(world.get_entity(co.entity()).is_ok()));
        let _child = co.start(sleeper("child")).stop_on_drop();
        pending::<()>().await;
    };
    let mut game = Game::new();
    game.start(body);
    let entity = game.coroutine_traces()[0].entity;
    game.start(Coroutine::new(body).replace());
    assert!(game.get_entity(entity).is_err());
    assert_said(["0 child", "0 true"]);
}

#[test]
fn a_refused_start_from_a_clean_up_leaves_an_unowned_entity_until_that_is_over() {
    let mut game = Game::new();
    let ending = game.start(async |co: Co| {
        co.on_end(move |world| {
            world.entity_mut(co.entity()).start_coroutine(Coroutine::new(|co: Co| co.frames(9)).name("x"));
            say(world.get_entity(co.entity()).is_ok());
        });
        co.write_message(AppExit::Success);
        co.frames(9).await;
    });
    game.step(1);
    assert_eq!(ending.status(), CoroutineStatus::Stopped);
    assert_said(["1 true"]);
}
