//! Patches of saves in the present format. `tests/ecosystem` has a generator of many more.

use crate::harness::{test, *};

/// Declares `old` and `new` as two texts of one body.
macro_rules! texts {
    ($co:ident, $old:block, $(#[$option:ident])? $new:block) => {
        #[saved(name = "quest")]
        async fn old($co: SavedCo) $old
        #[saved(name = "quest" $(, $option)?)]
        async fn new($co: SavedCo) $new
    };
}

#[track_caller]
fn assert_goes_on<const N: usize>(refusals: Vec<String>, expected: [&str; N]) {
    assert_eq!(refusals, [""; 0]);
    assert_said(expected);
}

#[test]
fn lines_that_are_added_cut_and_moved_leave_the_others_alone() {
    texts!(
        co,
        {
            nap(0.1, "a").await;
            nap(0.1, "b").await;
            nap(0.1, "c").await;
            nap(0.1, "d").await;
        },
        {
            nap(0.1, "new").await;
            nap(0.1, "d").await;
            nap(0.1, "b").await;
            nap(0.1, "c").await;
        }
    );
    assert_goes_on(patch::<new, _>(old(), 1), ["1 b", "2 c"]);
    assert_goes_on(patch::<new, _>(old(), 3), ["1 d", "2 b", "3 c"]);
}

#[test]
fn a_line_that_was_cut_is_refused_though_another_was_added() {
    texts!(
        co,
        {
            nap(0.1, "a").await;
            nap(0.1, "b").await;
            nap(0.1, "c").await;
        },
        {
            nap(0.1, "a").await;
            nap(0.1, "c").await;
            nap(0.1, "d").await;
        }
    );
    assert_one(patch::<new, _>(old(), 1), &["`quest` has changed", "`nap(..)`", "#[saved(at = "]);
}

#[test]
fn an_edited_await_keeps_its_length_beside_a_new_one() {
    texts!(
        co,
        {
            co.next_frame().await;
            co.seconds(0.3).await;
            say("up");
        },
        {
            co.frames(9).await;
            co.next_frame().await;
            co.seconds(5.0).await;
            say("up");
        }
    );
    assert_goes_on(patch::<new, _>(old(), 2), ["2 up"]);
}

#[test]
fn a_named_await_can_gain_an_arm_and_a_timeout_and_lose_an_arm() {
    texts!(
        co,
        {
            #[saved(at = "choice")]
            race((co.message::<Hit>(), co.seconds(0.6), late(3))).await;
        },
        {
            #[saved(at = "choice")]
            let won =
                co.timeout(0.7, race((co.event::<Choice>(), co.seconds(0.6), co.message::<Hit>()))).await;
            say(format!("{won:?}"));
        }
    );
    assert_goes_on(patch::<new, _>(old(), 2), ["4 Ok(B(()))"]);
}

#[test]
fn a_new_variable_takes_its_default() {
    texts!(
        co,
        {
            co.frames(2).await;
        },
        {
            #[saved(default)]
            let gems = 5_u32;
            #[saved(default = 7)]
            let gold = 5_u32;
            co.frames(2).await;
            say(gems + gold);
        }
    );
    assert_goes_on(patch::<new, _>(old(), 0), ["2 7"]);
}

#[test]
fn a_former_name_wins_over_a_name_that_was_reused() {
    texts!(
        co,
        {
            let (target, next) = (1_u32, 2_u32);
            co.next_frame().await;
            say(target + next);
        },
        {
            #[saved(was = "target")]
            let last = 0_u32;
            #[saved(was = "next")]
            let target = 0_u32;
            co.next_frame().await;
            say(format!("{last} {target}"));
        }
    );
    assert_goes_on(patch::<new, _>(old(), 0), ["1 1 2"]);
}

#[test]
fn loops_that_have_changed_places_are_refused() {
    texts!(
        co,
        {
            for x in 0..2 {
                for y in 0..3 {
                    co.next_frame().await;
                    say(x + y);
                }
            }
        },
        {
            for y in 0..3 {
                for x in 0..2 {
                    co.next_frame().await;
                    say(x + y);
                }
            }
        }
    );
    assert_one(patch::<new, _>(old(), 0), &["`for "]);
}

#[test]
fn a_new_clean_up_is_refused_unless_a_save_may_go_without() {
    texts!(
        co,
        {
            co.frames(2).await;
            say("unlocks");
        },
        {
            co.on_end(|_| say("unlocks"));
            co.frames(2).await;
        }
    );
    #[saved(name = "quest")]
    async fn optional(co: SavedCo) {
        #[saved(default)]
        co.on_end(|_| say("bows"));
        co.frames(2).await;
        say("unlocks");
    }
    assert_one(patch::<new, _>(old(), 0), &["clean-ups", "#[saved(default)]"]);
    assert_goes_on(patch::<optional, _>(old(), 0), ["2 unlocks"]);
}

#[test]
fn a_called_body_restarts_alone_and_first_cleans_up() {
    macro_rules! story {
        ($module:ident, $wait:ident($amount:literal)) => {
            mod $module {
                use crate::harness::*;

                #[saved(restart)]
                async fn harbour(co: SavedCo, ship: u32) {
                    say(format!("boards {ship}"));
                    let _ashore = co.on_drop(|_| say("leaves"));
                    co.$wait($amount).await;
                }

                #[saved]
                #[allow(dead_code, reason = "the patched one is only loaded")]
                pub async fn story(_co: SavedCo) {
                    say("prologue");
                    harbour(4).await;
                    say("voyage");
                }
            }
        };
    }
    story!(released, seconds(0.5));
    story!(patched, frames(2));
    assert_eq!(patch::<patched::story, _>(released::story(), 1), [""; 0]);
    assert_one(logged(), &["`story`", "restarts its call of `harbour`"]);
    assert_said(["1 leaves", "1 boards 4", "3 leaves", "3 voyage"]);
}

#[test]
fn forgetting_a_failure_runs_the_clean_ups_that_still_fit() {
    texts!(
        co,
        {
            co.on_end(|_| say("unlocks"));
            co.seconds(9.0).await;
        },
        {
            co.on_end(|_| say("unlocks"));
            co.frames(9).await;
        }
    );
    let mut game = game_with::<old>();
    let entity = owner(old(), &mut game);
    let save = through_ron(&saved(&mut game, entity));
    let mut game = game_with::<new>();
    let entity = game.spawn(save).id();
    game.step(1);
    assert_eq!((errors().len(), said().len()), (1, 0));
    saved(&mut game, entity).forget_failures();
    game.step(1);
    assert_said(["2 unlocks"]);
}

#[test]
fn an_arm_that_was_cut_short_is_refused_once_its_await_has_changed() {
    texts!(
        co,
        {
            #[saved(at = "both")]
            _ = join((race((co.frames(1), co.seconds(9.0))), late(4))).await;
            say("done");
        },
        {
            #[saved(at = "both")]
            _ = join((co.seconds(9.0), late(4))).await;
        }
    );
    assert_one(patch::<new, _>(old(), 2), &["\"both\"", "cut short"]);
    assert_goes_on(patch::<old, _>(old(), 2), ["2 done"]);
}

#[test]
fn a_guard_stays_in_its_variable_though_another_once_had_that_name() {
    #[saved]
    async fn quest(co: SavedCo) {
        #[saved(was = "_lock")]
        let _outer = 0;
        {
            let _lock = co.on_drop(|_| say("unlocks"));
            co.frames(2).await;
        }
        co.frames(2).await;
        say("ends");
    }
    assert_says(quest, 4, ["2 unlocks", "4 ends"]);
}

#[test]
fn a_guard_that_is_no_longer_mentioned_lasts_whatever_its_name() {
    texts!(
        co,
        {
            #[saved(was = "lock")]
            let lock1 = co.on_drop(|_| say("unlocks"));
            co.frames(2).await;
            drop(lock1);
        },
        {
            #[saved(was = "lock")]
            #[allow(unused_variables, reason = "it is a guard")]
            let lock1 = co.on_drop(|_| say("unlocks"));
            co.frames(2).await;
            co.frames(1).await;
        }
    );
    assert_goes_on(patch::<new, _>(old(), 0), ["3 unlocks"]);
}

#[test]
fn an_outer_variable_never_takes_the_value_of_an_inner_namesake() {
    texts!(
        co,
        {
            let hp = 100_u32;
            say(hp);
            {
                let hp = 5_u32;
                co.next_frame().await;
                say(hp);
            }
        },
        {
            let hp = 100_u32;
            {
                co.next_frame().await;
            }
            say(hp);
        }
    );
    assert_one(patch::<new, _>(old(), 0), &["`hp` of `quest` is not in the save"]);
}

#[test]
fn a_clean_up_that_may_be_missing_does_not_stand_in_for_a_new_one() {
    texts!(
        co,
        {
            #[saved(default)]
            co.on_end(|_| say("bows"));
            co.frames(2).await;
        },
        {
            #[saved(default)]
            co.on_end(|_| say("bows"));
            co.on_end(|_| say("unlocks"));
            co.frames(2).await;
        }
    );
    #[saved(name = "quest")]
    async fn required(co: SavedCo) {
        co.on_end(|_| say("bows"));
        co.frames(2).await;
    }
    assert_one(patch::<new, _>(old(), 0), &["one comes before it that did not"]);
    assert_one(patch::<new, _>(required(), 0), &["one comes before it that did not"]);
    assert_goes_on(patch::<required, _>(old(), 0), ["2 bows"]);
}

#[test]
fn a_restart_ends_the_old_branches() {
    texts!(
        co,
        {
            co.branch(nap(0.4, "escort"));
            co.seconds(9.0).await;
        },
        #[restart]
        {
            co.branch(nap(0.4, "escort"));
            co.frames(9).await;
        }
    );
    assert_eq!(patch::<new, _>(old(), 1), [""; 0]);
    assert_one(logged(), &["restarts"]);
    assert_said(["5 escort"]);
}

#[test]
fn a_call_that_restarts_runs_its_own_on_end_and_not_that_of_an_earlier_call() {
    macro_rules! story {
        ($module:ident, $wait:ident($amount:literal)) => {
            mod $module {
                use crate::harness::*;

                #[saved(restart)]
                async fn visit(co: SavedCo, town: u32) {
                    co.on_end(move |_| say(format!("leaves {town}")));
                    co.$wait($amount).await;
                }

                #[saved]
                #[allow(dead_code, reason = "the patched one is only loaded")]
                pub async fn story(_co: SavedCo) {
                    visit(1).await;
                    visit(2).await;
                }
            }
        };
    }
    story!(released, seconds(0.2));
    story!(patched, frames(2));
    assert_eq!(patch::<patched::story, _>(released::story(), 3), [""; 0]);
    assert_one(logged(), &["restarts its call of `visit`"]);
    assert_said(["1 leaves 2", "3 leaves 2", "3 leaves 1"]);
}

#[test]
fn what_a_restart_cleans_up_has_its_entities_mapped() {
    #[saved(name = "quest")]
    async fn old(co: SavedCo, marker: Entity) {
        let _marker = co.despawn_on_drop(marker);
        co.seconds(9.0).await;
    }
    #[saved(name = "quest", restart)]
    async fn new(co: SavedCo, marker: Entity) {
        let _marker = co.despawn_on_drop(marker);
        co.frames(9).await;
    }
    let mut game = game_with::<new>();
    let [bystander, marker] = [(); 2].map(|()| game.spawn_empty().id());
    let mut released = game_with::<old>();
    let entity = owner(old(bystander), &mut released);
    bevy_yield::begin_load(&mut game);
    let entity = game.spawn(through_ron(&saved(&mut released, entity))).id();
    // This has the runtime look at the component before it is mapped.
    game.start(async |_: Co| {});
    Component::map_entities(&mut *saved(&mut game, entity), &mut (bystander, marker));
    bevy_yield::end_load(&mut game);
    assert_eq!([bystander, marker].map(|it| game.get_entity(it).is_ok()), [true, false]);
    assert_one(logged(), &["restarts"]);
}

#[test]
fn an_edited_await_is_not_taken_for_a_new_one_that_has_its_old_text() {
    texts!(
        co,
        {
            co.seconds(1.0).await;
            say("reward");
        },
        {
            co.seconds(1.5).await;
            say("reward");
            say("farewell");
            co.seconds(1.0).await;
        }
    );
    assert_one(patch::<new, _>(old(), 1), &["cannot be told from another", "#[saved(at = "]);
}

#[test]
fn a_second_loop_with_the_same_await_leaves_the_first_alone() {
    texts!(
        co,
        {
            for _ in 0..2 {
                co.frames(1).await;
                say("sows");
            }
        },
        {
            for _ in 0..2 {
                co.frames(1).await;
                say("sows");
            }
            for _ in 0..1 {
                co.frames(1).await;
                say("reaps");
            }
        }
    );
    assert_goes_on(patch::<new, _>(old(), 1), ["1 sows", "2 reaps"]);
}

#[cfg(feature = "animate")]
#[test]
fn an_animation_does_not_go_on_with_another_field() {
    texts!(
        co,
        {
            _ = co.animate(0.3, |it: &mut Value| &mut it.0).to(9.0).await;
        },
        {
            _ = co.animate(0.3, |it: &mut Health| &mut it.0).to(9.0).await;
        }
    );
    #[saved(name = "quest")]
    async fn further(co: SavedCo) {
        _ = co.animate(5.0, |it: &mut Value| &mut it.0).by(20.0).await;
    }
    #[saved(name = "quest")]
    async fn slower(co: SavedCo) {
        _ = co.animate(5.0, |it: &mut Value| &mut it.0).to(20.0).await;
        say(co.get::<Value>().unwrap().0);
    }
    assert_one(patch::<new, _>(old(), 1), &["`animate`", "#[saved(at = "]);
    assert_one(patch::<further, _>(old(), 1), &["`wait 1 by`"]);
    assert_goes_on(patch::<slower, _>(old(), 1), ["2 9"]);
}

/// Saves a value of one type, and loads it as another.
macro_rules! retype {
    ($value:expr => $new:ty) => {{
        texts!(
            co,
            {
                let value = $value;
                co.next_frame().await;
                say(size_of_val(&value));
            },
            {
                let value: $new = unmade();
                co.next_frame().await;
                say(format!("{value:?}"));
            }
        );
        patch::<new, _>(old(), 0)
    }};
}

fn unmade<T>() -> T {
    unreachable!("it comes from the save")
}

mod released {
    use bevy_reflect::Reflect;

    #[derive(Clone, Reflect)]
    pub struct Purse {
        pub gold: u32,
        pub lint: bool,
    }

    #[derive(Clone, Reflect)]
    pub struct Hero {
        pub purse: Purse,
    }

    #[derive(Clone, Reflect)]
    pub struct Loot(pub u32);

    pub const PURSE: Purse = Purse { gold: 500, lint: true };
}

#[test]
fn a_field_can_go_or_come_with_a_default() {
    #[derive(Clone, Debug, Reflect)]
    struct Purse {
        gold: u32,
    }
    #[derive(Clone, Debug, Reflect)]
    struct Loot(u32, #[reflect(default)] bool);
    assert_goes_on(retype!(released::PURSE => Purse), ["1 Purse { gold: 500 }"]);
    assert_goes_on(retype!(released::Loot(7) => Loot), ["1 Loot(7, false)"]);
}

#[test]
fn no_value_is_replaced_by_a_default_in_silence() {
    use bevy_reflect::std_traits::ReflectDefault;

    #[derive(Clone, Debug, Default, Reflect)]
    struct Purse {
        gold: u32,
        lint: bool,
        gems: u32,
    }
    #[derive(Clone, Debug, Default, Reflect)]
    #[reflect(Default)]
    struct Hero {
        purse: Purse,
    }
    #[derive(Clone, Debug, Reflect)]
    struct Renamed {
        #[reflect(default)]
        coins: u32,
        lint: bool,
    }
    assert_one(retype!(released::Hero { purse: released::PURSE } => Hero), &["`value`", "gems"]);
    assert_one(retype!(released::PURSE => Renamed), &["`value`", "gold"]);
    assert_one(retype!(released::Loot(500) => (u8,)), &["`value`", "500"]);
    assert_one(retype!([1.0_f32; 3] => [f32; 4]), &["`value`"]);
}
