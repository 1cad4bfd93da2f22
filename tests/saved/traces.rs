//! What traces say of saved coroutines.

use crate::harness::{test, *};

#[saved(name = "guards::patrol")]
async fn patrol(co: SavedCo, post: u32) {
    let word = "halt";
    nap(9.0, word).await;
    say(post);
}

#[test]
fn variables_show_in_each_body_also_right_after_a_load() {
    let mut game = game_with::<patrol>();
    owner(patrol(7), &mut game);
    for _ in 0..2 {
        let traces = game.coroutine_traces();
        let mut variables: Vec<_> = traces[0].stack.iter().flat_map(|body| body.variables.clone()).collect();
        variables.sort();
        assert_eq!(variables, [("post".into(), "7".into()), ("what".into(), "\"halt\"".into())]);
        assert!(traces.to_string().contains("post = 7"), "{traces}");
        reload(&mut game, through_ron);
    }
}

#[test]
fn the_name_in_a_trace_stops_it_through_either_component() {
    let mut game = game_with::<patrol>();
    let [first, second] = [1, 2].map(|post| owner(patrol(post), &mut game));
    let name = game.coroutine_traces()[0].name.clone();
    assert_eq!(name, "guards::patrol");
    saved(&mut game, first).stop_named(&name);
    game.coroutines(second).stop_named(&name);
    assert!(game.coroutine_traces().is_empty());
}

#[test]
fn one_that_has_failed_to_load_shows_with_the_reason() {
    let mut game = Game::new();
    let entity = game.spawn(through_ron(&SavedCoroutines::new(patrol(7)))).id();
    game.step(1);
    assert_eq!(errors().len(), 1);
    for traces in [game.coroutine_traces(), saved(&mut game, entity).traces()] {
        assert_eq!((&*traces[0].name, traces[0].status), ("guards::patrol", CoroutineStatus::Failed));
        assert!(traces.to_string().contains("no saved body is called"), "{traces}");
    }
}
