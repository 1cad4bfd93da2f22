//! The example's logic, played to its end with no window.

#[path = "../examples/tower_defence/game/mod.rs"]
mod game;

use bevy_app::App;
use bevy_ecs::{entity_disabling::Disabled, prelude::*, schedule::SingleThreadedExecutor};
use bevy_time::{Fixed, Time, TimePlugin, TimeUpdateStrategy, Virtual};
use bevy_yield::prelude::*;
use core::time::Duration;
use game::{
    Score,
    director::{Announce, INTRO, new_game},
    effects::{Aura, Hurt, Kind},
    enemies::{Enemy, Health},
    player::{PLAN, player},
    snapshot::Snapshot,
};

/// What happened, each with the time of its fixed step.
#[derive(Resource, Clone, Default, PartialEq, Debug)]
struct Story {
    announcements: Vec<(Duration, String)>,
    hurts: Vec<(Duration, f32)>,
}

fn new_app(fps: u32) -> App {
    let mut app = App::new();
    app.add_plugins((TimePlugin, CoroutinePlugin::default(), game::plugin))
        .fail_on_coroutine_error()
        .insert_resource(TimeUpdateStrategy::ManualDuration(Duration::from_secs(1) / fps))
        .init_resource::<Story>()
        .add_observer(|news: On<Announce>, time: Res<Time<Fixed>>, mut story: ResMut<Story>| {
            story.announcements.push((time.elapsed(), news.0.clone()));
        })
        .add_observer(
            |hurt: On<Hurt>, all: Query<&Health>, time: Res<Time<Fixed>>, mut story: ResMut<Story>| {
                story.hurts.push((time.elapsed(), all.get(hurt.event_target()).unwrap().0));
            },
        );
    // Handing systems to other threads would take most of the time.
    for (_, schedule) in app.world_mut().resource_mut::<Schedules>().iter_mut() {
        schedule.set_executor(SingleThreadedExecutor::new());
    }
    app
}

fn begin(fps: u32, plan: &'static [(usize, Kind)]) -> App {
    let mut app = new_app(fps);
    app.world_mut().start_coroutine(new_game());
    app.world_mut().start_coroutine(player(plan));
    app
}

fn is_over(story: &Story) -> bool {
    story.announcements.last().is_some_and(|last| last.1.contains("gate"))
}

fn finish(app: &mut App) -> (Score, Story) {
    app.step_until(|story: Res<Story>| is_over(&story), 30_000);
    (app.world().resource::<Score>().clone(), core::mem::take(&mut app.world_mut().resource_mut()))
}

fn lines(story: &Story) -> Vec<&str> {
    story.announcements.iter().map(|(_, line)| line.as_str()).collect()
}

#[test]
fn a_game_is_won_in_the_same_way_at_any_frame_rate_and_at_double_speed() {
    let [(score, story), others @ ..] = [(30, 1.0), (60, 1.0), (144, 1.0), (60, 2.0)].map(|(fps, speed)| {
        let mut app = begin(fps, &PLAN);
        app.world_mut().resource_mut::<Time<Virtual>>().set_relative_speed(speed);
        finish(&mut app)
    });
    assert_eq!(
        lines(&story)[6..],
        ["Wave 4", "It calls its brood!", "It charges!", "The gate stands! R: play again"]
    );
    assert!(score.kills > 29 && story.hurts.len() > 100, "{score:?}");
    for (other_score, other_story) in others {
        assert_eq!((&other_score, &other_story), (&score, &story));
    }
}

#[test]
fn with_no_towers_it_is_lost_in_the_first_wave_and_can_be_played_again() {
    let mut app = begin(30, &[]);
    for _ in 0..2 {
        let (score, story) = finish(&mut app);
        assert_eq!(score, Score { gold: 120, lives: 0, kills: 0, wave: 1 });
        assert_eq!(lines(&story)[3..], ["Wave 1", "The gate has fallen. R: play again"]);
        app.world_mut().start_coroutine(new_game());
    }
}

#[test]
fn enemies_are_pooled_and_all_three_effects_overlap() {
    let mut app = begin(30, &PLAN);
    let has_all = |enemies: Query<&Children, With<Enemy>>, auras: Query<&Aura>| {
        let has =
            |children: &Children, kind| children.iter().any(|it| auras.get(it).is_ok_and(|it| it.0 == kind));
        enemies.iter().any(|children| Kind::ALL[1..].iter().all(|&kind| has(children, kind)))
    };
    app.step_until(has_all, 30_000);
    let (score, _) = finish(&mut app);
    let world = app.world_mut();
    let pool = world.query_filtered::<(), (With<Health>, With<Disabled>)>().iter(world).count();
    assert!(pool <= 12 && score.kills > 29, "{pool} entities for {score:?}");
    assert_eq!(world.query::<&Aura>().iter(world).count(), 0);
}

#[test]
fn skipping_the_intro_gives_its_gold_and_a_pause_freezes_the_wave() {
    let mut app = begin(60, &[]);
    app.world_mut().coroutine_group(INTRO).skip();
    app.step_frames(1);
    assert_eq!(*app.world().resource::<Score>(), Score { gold: 120, lives: 5, kills: 0, wave: 1 });

    app.step_until(any_with_component::<Enemy>, 200);
    app.world_mut().gameplay_coroutines().pause();
    let before = app.world().coroutine_traces();
    assert_eq!(app.step_frames(600).world().coroutine_traces(), before);
}

/// With what the test itself needs to go on: the story so far, and the clock that it is told by.
#[derive(Clone)]
struct Moment(Snapshot, Story, Time<Fixed>);

impl Moment {
    fn of(app: &mut App) -> Self {
        let world = app.world_mut();
        Self(Snapshot::take(world), world.resource::<Story>().clone(), *world.resource())
    }

    fn restore(self, app: &mut App) {
        self.0.restore(app.insert_resource(self.1).insert_resource(self.2).world_mut());
    }
}

#[test]
fn a_game_that_is_loaded_into_a_new_app_every_few_frames_ends_as_the_unbroken_one() {
    let mut app = begin(30, &PLAN);
    for frames in [1, 7, 3, 11].into_iter().cycle().take(2000) {
        let Moment(snapshot, story, clock) = Moment::of(app.step_frames(frames));
        if is_over(&story) {
            break;
        }
        let text = ron::to_string(&snapshot).unwrap();
        app = new_app(30);
        // Bevy's first frame has no length.
        app.update();
        Moment(ron::from_str(&text).unwrap(), story, clock).restore(&mut app);
    }
    assert_eq!(finish(&mut app), finish(&mut begin(30, &PLAN)));
}

#[test]
fn a_game_that_is_rolled_back_eight_frames_in_every_frame_ends_as_the_unbroken_one() {
    let mut app = begin(30, &PLAN);
    let mut past: Vec<_> = (0..8).map(|_| Moment::of(app.step_frames(1))).collect();
    for _ in 0..10_000 {
        if is_over(app.world().resource()) {
            break;
        }
        past.swap_remove(0).restore(&mut app);
        past = (0..8).map(|_| Moment::of(app.step_frames(1))).collect();
    }
    assert_eq!(finish(&mut app), finish(&mut begin(30, &PLAN)));
}
