pub use {crate::common::*, bevy_reflect::Reflect, bevy_yield::SaveError};

use bevy_yield::{BodyOutput, SavedBody, SavedFn};

#[derive(Message, Reflect, Clone, Debug)]
pub struct Hit(pub u32);

#[derive(Component, Reflect, Clone, Copy, Debug, PartialEq)]
#[reflect(Component)]
pub struct Health(pub f32);

#[derive(Event, Reflect, Clone, Debug)]
pub struct Choice(pub u32);

#[derive(EntityEvent, Reflect, Clone, Debug)]
pub struct Died {
    pub entity: Entity,
}

pub fn game_with<F: SavedFn<Output: BodyOutput>>() -> Game {
    Game::with(|app| _ = app.add_message::<Hit>().register_saved::<F>())
}

pub fn saved(game: &mut Game, entity: Entity) -> Mut<'_, SavedCoroutines> {
    game.get_mut(entity).unwrap()
}

pub fn to_ron(game: &World, entity: Entity) -> String {
    ron::ser::to_string_pretty(game.get::<SavedCoroutines>(entity).unwrap(), Default::default()).unwrap()
}

pub fn from_ron(text: &str) -> SavedCoroutines {
    ron::from_str(text).unwrap()
}

pub fn through_ron(component: &SavedCoroutines) -> SavedCoroutines {
    from_ron(&ron::to_string(component).unwrap())
}

/// Replaces each entity's saved coroutines with a copy of themselves.
pub fn reload(world: &mut World, copy: fn(&SavedCoroutines) -> SavedCoroutines) {
    for mut component in world.query::<&mut SavedCoroutines>().iter_mut(world) {
        let copied = copy(&component);
        assert_eq!((&copied, copied.checksum()), (&*component, component.checksum()));
        *component = copied;
    }
}

/// Runs a scene straight through, and with each way to save and load it in every frame. All must say the same.
#[track_caller]
pub fn assert_plays<F: SavedFn<Output: BodyOutput>, const N: usize>(
    frames: u32,
    set_up: impl Fn(&mut Game) -> Entity,
    before_frame: impl Fn(&mut Game, Entity, u32),
    expected: [&str; N],
) {
    for way in ["never", "a clone", "RON", "postcard, in `Update`"] {
        let mut game = game_with::<F>();
        if way.ends_with("`Update`") {
            let copy = |it: &_| postcard::from_bytes(&postcard::to_allocvec(it).unwrap()).unwrap();
            game.0.add_systems(Update, move |world: &mut World| reload(world, copy));
        }
        let entity = set_up(&mut game);
        for frame in 1..=frames {
            before_frame(&mut game, entity, frame);
            match way {
                "a clone" => reload(&mut game, Clone::clone),
                "RON" => reload(&mut game, through_ron),
                _ => {}
            }
            game.step(1);
        }
        assert_eq!((errors(), logged()), (vec![], vec![]), "{way}");
        assert_eq!(said(), expected, "saved by: {way}");
    }
}

pub fn owner(coroutine: impl Into<SavedCoroutine>, game: &mut Game) -> Entity {
    game.spawn((Value(0.0), SavedCoroutines::new(coroutine))).id()
}

/// [`assert_plays`] for one body that is left alone.
#[track_caller]
pub fn assert_says<F: SavedFn<Output: BodyOutput>, const N: usize>(
    body: fn() -> SavedBody<F>,
    frames: u32,
    expected: [&str; N],
) {
    assert_plays::<F, N>(frames, |game| owner(body(), game), |_, _, _| {}, expected);
}

/// Saves a body after some frames, and plays 8 more in a new app that has `New`. Gives why it was refused.
pub fn patch<New: SavedFn<Output: BodyOutput>, Old: SavedFn<Output: BodyOutput>>(
    old: SavedBody<Old>,
    frames: u32,
) -> Vec<String> {
    let mut game = game_with::<Old>();
    let entity = owner(old, &mut game);
    game.step(frames);
    let save = through_ron(&saved(&mut game, entity));
    let outline = game.0.saved_outline();
    said();

    let mut game = game_with::<New>();
    let entity = game.spawn((Value(0.0), save)).id();
    game.step(8);
    let refusals: Vec<_> = saved(&mut game, entity).failures().map(|(_, why)| why.to_string()).collect();
    assert_eq!(errors().len(), refusals.len());
    let foretold = game.0.check_saved_outline(&outline).unwrap().to_string();
    assert!(refusals.is_empty() || foretold.contains("does not fit"), "not foretold: {refusals:?}");
    refusals
}

/// Says `what` after that many seconds.
#[saved]
pub async fn nap(co: SavedCo, seconds: f64, what: &'static str) {
    co.seconds(seconds).await;
    say(what);
}

/// Says `what` in each frame.
#[saved]
pub async fn chant(co: SavedCo, what: &'static str) {
    loop {
        co.next_frame().await;
        say(what);
    }
}

/// Gives its argument after that many frames.
#[saved]
pub async fn late(co: SavedCo, frames: u32) -> u32 {
    co.frames(frames).await;
    frames
}
