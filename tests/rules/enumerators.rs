//! Unity's enumerator model, and running without a game.

use crate::common::{test, *};

#[test]
fn a_generator_runs_only_as_far_as_it_is_asked() {
    let borrowed = [1, 2];
    let mut numbers = Generator::new(async |out: Yielder<u32>| {
        for &number in borrowed.iter().chain([&0, &9]) {
            if number == 0 {
                return;
            }
            say(format!("before {number}"));
            out.give(number).await;
        }
    });
    assert_said([]);
    assert_eq!(numbers.next(), Some(1));
    assert_said(["0 before 1"]);
    assert_eq!([numbers.next(), numbers.next(), numbers.next()], [Some(2), None, None]);
    assert_said(["0 before 2"]);
}

#[test]
fn a_generator_loses_no_value_under_a_join() {
    let numbers = Generator::new(async |out: Yielder<u32>| _ = join((out.give(1), out.give(2))).await);
    assert!(numbers.eq([1, 2]));
}

#[native_test]
#[should_panic = "awaited something other than `give`"]
fn a_generator_that_awaits_anything_else_says_so() {
    Generator::new(async |_: Yielder<()>| pending().await).next();
}

#[test]
fn every_instruction_waits_as_its_method_does() {
    let mut game = Game::new();
    let nested = Coroutine::from_yields([Yield::NextFrame, Yield::Nested(after(0.1, "innermost"))]);
    let instructions = [
        Yield::NextFrame,
        Yield::Frames(2),
        Yield::Seconds(0.2),
        Yield::RealSeconds(0.1),
        Yield::EndOfFrame,
        Yield::FixedUpdate,
        Yield::Nested(nested),
        Yield::until(flag_is_set),
        Yield::wait_while(flag_is_set),
        Yield::future(game.start(|co: Co| co.frames(15))),
        Yield::Frames(0),
    ];
    let handle = game.start(Coroutine::from_yields(instructions.into_iter().inspect(|_| say("next"))));
    game.step(8);
    assert_eq!(game.coroutine_traces()[1].stack.len(), 3);
    game.step(2);
    game.insert_resource(Flag(true));
    game.step(2);
    game.insert_resource(Flag(false));
    game.step(3);
    assert_eq!(handle.status(), CoroutineStatus::Finished);
    assert_said([
        "0 next",
        "1 next",
        "3 next",
        "5 next",
        "6 next",
        "6 next",
        "7 next",
        "9 innermost",
        "9 next",
        "11 next",
        "13 next",
        "15 next",
    ]);
}

#[test]
fn a_nested_error_fails_the_enumerator() {
    let failing = Coroutine::new(|_: Co| async { Err("no".into()) });
    let handle = Game::new().start(Coroutine::from_yields([Yield::Nested(failing)]));
    assert_eq!(handle.status(), CoroutineStatus::Failed);
    assert_one(errors(), &["no"]);
}

#[test]
fn the_runner_counts_its_first_tick_and_drops_no_time() {
    let mut runner = CoroutineRunner::new();
    let handle = runner.start(|co: Co| async move {
        co.seconds(60.0).await;
        Ok(co.message::<Note>().await.0)
    });
    runner.tick(Duration::from_secs(60));
    runner.world_mut().write_message(Note(3));
    runner.tick(Duration::ZERO);
    assert_eq!(handle.take(), Some(3));
}

fn chime(seconds: f64) -> Generator<'static, Yield> {
    Generator::new(async move |out: Yielder<Yield>| {
        out.give(Yield::Seconds(seconds)).await;
        say("chime");
    })
}

fn knock() -> Generator<'static, Yield> {
    Generator::new(async |out: Yielder<Yield>| {
        out.give(Yield::Frames(3)).await;
        say("knock");
    })
}

#[test]
fn each_generator_has_its_own_name_and_replaces_only_itself() {
    let mut game = Game::new();
    let entity = game.spawn_empty().id();
    for generator in [knock(), chime(0.1), chime(0.2)] {
        game.entity_mut(entity).start_coroutine(Coroutine::from_yields(generator).replace());
    }
    let names: Vec<_> = game.coroutine_traces().iter().map(|trace| trace.name.to_string()).collect();
    assert_eq!(names, ["knock", "chime"]);
    game.step(2);
    game.coroutines(entity).stop_named("knock");
    game.step(2);
    assert_said(["2 chime"]);
}

#[test]
fn any_other_iterator_is_known_by_its_line() {
    let mut game = Game::new();
    let again = || Coroutine::from_yields([Yield::Frames(9)]).replace();
    let other = Coroutine::from_yields([Yield::Frames(9)]).replace();
    let statuses = [again(), other, again()].map(|it| game.start(it)).map(|handle| handle.status().is_over());
    assert_eq!(statuses, [true, false, false]);
    assert!(game.coroutine_traces()[0].name.contains(file!()));
}
