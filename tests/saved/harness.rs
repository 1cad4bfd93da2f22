pub use {crate::common::*, bevy_reflect::Reflect, bevy_yield::SaveError};

use bevy_yield::{BodyOutput, SavedBody, SavedFn};

#[derive(Message, Reflect, Clone, Debug)]
pub struct Hit(pub u32);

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

/// Replaces each entity's saved coroutines with a copy of themselves.
fn reload(world: &mut World, copy: fn(&SavedCoroutines) -> SavedCoroutines) {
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
                "RON" => reload(&mut game, |it| from_ron(&ron::to_string(it).unwrap())),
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

/// Gives its argument after that many frames.
#[saved]
pub async fn late(co: SavedCo, frames: u32) -> u32 {
    co.frames(frames).await;
    frames
}
