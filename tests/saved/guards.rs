//! Guards are values, which last as long as they would in Rust.

use crate::harness::{test, *};
use bevy_yield::TimeGuard;

/// Starts `effect` beside a nap of 0.2 s, which ends in frame 2 if nothing slows it.
macro_rules! assert_nap_ends {
    ($effect:ident($($argument:expr)?), $expected:expr) => {
        let set_up = |game: &mut Game| {
            game.0.register_saved::<nap>();
            let victim = owner(SavedCoroutine::new(nap(0.2, "up")).group("foes"), game);
            owner($effect(victim $(, $argument)?), game)
        };
        assert_plays::<$effect, _>(9, set_up, |_, _, _| {}, [$expected]);
    };
}

#[test]
fn a_hold_or_a_scale_on_an_entity_or_a_group() {
    #[saved]
    async fn effect(co: SavedCo, victim: Entity, form: u32) {
        let _guard = match form {
            0 => co.on(victim).hold(),
            1 => co.on(victim).scale_time(0.25),
            2 => co.group("foes").hold(),
            _ => co.gameplay().scale_time(0.25),
        };
        co.frames(4).await;
    }
    for (form, expected) in [(0, "6 up"), (1, "5 up"), (2, "6 up"), (3, "5 up")] {
        assert_nap_ends!(effect(form), expected);
    }
}

#[test]
fn those_in_a_list_that_is_never_read_again_last_to_the_end_of_its_scope() {
    #[saved]
    async fn effect(co: SavedCo, victim: Entity) {
        {
            let mut guards = Vec::new();
            guards.push(co.on(victim).hold());
            co.frames(3).await;
        }
        co.frames(9).await;
    }
    assert_nap_ends!(effect(), "5 up");
}

#[test]
fn one_from_a_plain_helper_can_be_passed_on_and_dropped_early() {
    fn freeze(co: Co, victim: Entity) -> Option<TimeGuard> {
        Some(co.on(victim).hold())
    }
    #[saved]
    async fn keep(co: SavedCo, guard: TimeGuard) {
        co.frames(2).await;
        drop(guard);
        co.frames(9).await;
    }
    #[saved]
    async fn effect(co: SavedCo, victim: Entity) {
        let Some(guard) = freeze(*co, victim) else { return };
        co.next_frame().await;
        keep(guard).await;
    }
    assert_nap_ends!(effect(), "5 up");
}

#[test]
fn an_assignment_lifts_the_one_before() {
    #[saved]
    async fn effect(co: SavedCo, victim: Entity) {
        let mut _guard = co.on(victim).hold();
        co.frames(2).await;
        _guard = co.on(victim).scale_time(0.5);
        co.frames(9).await;
    }
    assert_nap_ends!(effect(), "6 up");
}

#[test]
fn two_stuns_on_one_entity_each_run_out() {
    #[saved]
    async fn stun(co: SavedCo, seconds: f64) {
        let _still = co.me().hold();
        co.seconds(seconds).await;
        say("free");
    }
    let set_up = |game: &mut Game| {
        game.0.register_saved::<nap>();
        game.spawn(SavedCoroutines::new(nap(0.1, "up")).with(stun(0.3)).with(stun(0.2))).id()
    };
    assert_plays::<stun, _>(5, set_up, |_, _, _| {}, ["2 free", "3 free", "4 up"]);
}

#[test]
fn a_component_is_restored_and_minions_are_despawned_where_a_pattern_goes_out_of_scope() {
    #[saved]
    async fn rage(co: SavedCo) -> Result {
        co.insert(Health(1.0))?;
        let minions = [(); 2].map(|()| co.spawn(()));
        if let Ok(_calm) = co.me().restore_on_drop::<Health>() {
            let _minions = minions.map(|minion| co.despawn_on_drop(minion));
            co.insert(Health(9.0))?;
            co.frames(2).await;
            say(format!("{:?} {}", co.get::<Health>()?, co.on(minions[0]).insert(()).is_ok()));
        }
        say(format!("{:?} {}", co.get::<Health>()?, co.on(minions[1]).insert(()).is_ok()));
        Ok(())
    }
    assert_says(rage, 3, ["2 Health(9.0) true", "2 Health(1.0) false"]);
}

#[test]
fn a_hold_follows_its_victim_to_a_new_id() {
    use bevy_ecs::entity::MapEntities;
    #[saved]
    async fn effect(co: SavedCo, victim: Entity) {
        let _still = co.on(victim).hold();
        co.frames(3).await;
    }
    let mut game = game_with::<effect>();
    game.0.register_saved::<nap>();
    let old = owner(nap(0.1, "old"), &mut game);
    let new = owner(nap(0.1, "new"), &mut game);
    let caster = owner(effect(old), &mut game);
    saved(&mut game, caster).map_entities(&mut (old, new));
    game.step(4);
    assert_said(["1 old", "4 new"]);
}

#[test]
fn an_ordinary_clean_up_from_a_helper_warns_once_and_no_load_runs_it() {
    fn say_at_the_end(co: Co) {
        co.on_end(|_| say("cleans up"));
    }
    #[saved]
    async fn body(co: SavedCo) {
        say_at_the_end(*co);
        co.seconds(9.0).await;
    }
    let mut game = game_with::<body>();
    owner(body(), &mut game);
    owner(body(), &mut game);
    assert_one(logged(), &["guards.rs", "clean-up"]);
    reload(&mut game, Clone::clone);
    game.step(2);
    assert_said([]);
}
