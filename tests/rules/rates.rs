//! Speeds, holds and scales, and how they combine.

use crate::common::{test, *};

async fn frost(co: Co, seconds: f64) {
    let _slow = co.me().scale_time(0.5);
    say_after(co, seconds, "thawed").await;
}

async fn stun(co: Co, seconds: f64) {
    let _still = co.me().hold();
    say_after(co, seconds, "recovered").await;
}

#[test]
fn scales_multiply_and_each_lifts_its_own() {
    let mut game = Game::new();
    let (entity, _) = game.start_owned(after(0.5, "walked"));
    game.entity_mut(entity).start_coroutine(|co: Co| frost(co, 0.4));
    game.entity_mut(entity).start_coroutine(|co: Co| frost(co, 0.8));
    game.step(12);
    // Four frames at a quarter, four at a half, and two more.
    assert_said(["4 thawed", "8 thawed", "10 walked"]);
}

#[test]
fn two_stuns_and_a_frost_run_out_on_time_and_an_unscaled_one_goes_on() {
    let mut game = Game::new();
    let (entity, walk) = game.start_owned(after(0.2, "walked"));
    let mut entity = game.entity_mut(entity);
    entity.start_coroutine(|co: Co| stun(co, 0.3));
    entity.start_coroutine(|co: Co| stun(co, 0.5));
    entity.start_coroutine(|co: Co| frost(co, 0.7));
    entity.start_coroutine(after(0.1, "poisoned").unscaled());
    assert_eq!(walk.status(), CoroutineStatus::Paused);
    assert_eq!(game.coroutine_traces()[0].paused_by, ["guard"]);
    game.step(12);
    assert_said(["1 poisoned", "3 recovered", "5 recovered", "7 thawed", "8 walked"]);
}

#[test]
fn a_start_under_a_hold_runs_to_its_first_suspension() {
    let mut game = Game::new();
    let (entity, _) = game.start_owned(|co: Co| stun(co, 0.3));
    game.entity_mut(entity).start_coroutine(async |co: Co| {
        say("begun");
        co.next_frame().await;
        say("on");
    });
    game.step(5);
    assert_said(["0 begun", "3 recovered", "4 on"]);
}

#[test]
fn a_guard_is_lifted_however_its_coroutine_ends_and_no_frame_is_lost() {
    let mut game = Game::new();
    let (entity, _) = game.start_owned(after(0.2, "walked"));
    let holder = game.start(async move |co: Co| (co.on(entity).hold(), pending::<()>().await).1);
    game.step(3);
    holder.stop();
    game.step(3);
    assert_said(["5 walked"]);
}

#[test]
fn a_guard_with_descendants_follows_the_hierarchy() {
    let mut game = Game::new();
    let [root, child, adopted] = [(); 3].map(|()| game.spawn_empty().id());
    let grandchild = game.spawn(ChildOf(child)).id();
    game.entity_mut(child).insert(ChildOf(root));
    game.entity_mut(grandchild).start_coroutine(after(0.2, "grandchild"));
    game.entity_mut(adopted).start_coroutine(after(0.2, "adopted"));
    game.start(async move |co: Co| {
        let _still = co.on(root).hold().with_descendants();
        co.seconds(0.8).await;
    });
    game.step(1);
    game.entity_mut(adopted).insert(ChildOf(root));
    game.step(2);
    game.entity_mut(child).remove::<ChildOf>();
    game.step(9);
    assert_said(["5 grandchild", "9 adopted"]);
}

#[test]
fn a_hit_stop_holds_its_group_but_not_itself() {
    let mut game = Game::new();
    game.start(after(0.2, "member").group("actors"));
    game.start(after(0.2, "other"));
    let hit_stop = async |co: Co| {
        let _frozen = co.group("actors").hold();
        say_after(co, 0.3, "over").await;
    };
    game.start(Coroutine::new(hit_stop).group("actors"));
    game.step(6);
    assert_said(["2 other", "3 over", "5 member"]);
}

#[test]
fn a_groups_speed_reaches_later_joiners_and_no_others() {
    let mut game = Game::new();
    game.start(after(1.0, "member").group("slow"));
    game.coroutine_group("slow").set_speed(0.2);
    game.start(after(1.0, "other"));
    game.step(5);
    game.start(after(1.0, "joiner").group("slow"));
    game.step(50);
    assert_said(["10 other", "50 member", "55 joiner"]);
}

#[test]
fn the_speeds_of_a_handle_an_entity_a_group_and_a_guard_multiply() {
    let mut game = Game::new();
    let (entity, handle) = game.start_owned(after(1.5, "end").group("g"));
    handle.set_speed(3.0);
    game.coroutines(entity).set_speed(0.5);
    game.coroutine_group("g").set_speed(4.0);
    game.start(async |co: Co| (co.group("g").scale_time(0.5), pending::<()>().await).1);
    game.step(6);
    assert_said(["5 end"]);
}

#[test]
fn pausing_gameplay_spares_only_the_real_clock() {
    let mut game = Game::new();
    game.start(async |co: Co| say(("frames", co.frames(2).await).0));
    game.gameplay_coroutines().pause();
    game.start(after(0.0, "fixed").clock(Clock::Fixed));
    game.start(after(0.2, "menu").clock(Clock::Real));
    game.step(4);
    game.gameplay_coroutines().resume();
    game.step(2);
    assert_said(["2 menu", "5 fixed", "6 frames"]);
}

#[test]
fn a_bad_scale_fails_its_coroutine_and_a_bad_speed_is_logged() {
    for bad in [f64::NAN, -1.0, f64::INFINITY] {
        let mut game = Game::new();
        let (entity, walk) = game.start_owned(after(0.2, "walked").group("g"));
        game.start(async move |co: Co| (co.on(entity).scale_time(bad), pending::<()>().await).1);
        assert_one(errors(), &["must be finite, and 0 or more", file!()]);
        walk.set_speed(bad);
        assert_one(logged(), &["must be finite", file!()]);
        game.coroutine_group("g").set_speed(bad);
        assert_one(logged(), &["must be finite", file!()]);
        game.step(2);
        assert_said(["2 walked"]);
    }
}

#[test]
fn a_guard_on_an_entity_that_goes_does_no_harm() {
    let mut game = Game::new();
    let entity = game.spawn_empty().id();
    game.start(async move |co: Co| {
        let before = co.on(entity).hold().with_descendants();
        co.on(entity).despawn()?;
        let after = co.on(entity).scale_time(2.0).with_descendants();
        co.next_frame().await;
        drop((before, after));
        say("end");
        Ok(())
    });
    game.step(1);
    assert_said(["1 end"]);
}
