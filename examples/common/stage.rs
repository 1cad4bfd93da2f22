//! The window, the backdrop and the few widgets that the windowed examples share.

#![allow(dead_code, reason = "each example uses a part of this")]

#[path = "unattended.rs"]
mod unattended;

use bevy::{asset::AssetMetaCheck, camera::ScalingMode, prelude::*};
use bevy_yield::prelude::*;
use std::collections::HashMap;

pub const SIZE: Vec2 = vec2(960.0, 540.0);
pub const GROUND: f32 = -170.0;

pub const NIGHT: Color = Color::srgb(0.05, 0.06, 0.13);
pub const PANEL: Color = Color::srgb(0.11, 0.13, 0.24);
pub const BUTTON: Color = Color::srgb(0.19, 0.23, 0.42);
pub const PAPER: Color = Color::srgb(0.93, 0.94, 1.0);
pub const GOLD: Color = Color::srgb(1.0, 0.78, 0.35);
pub const MINT: Color = Color::srgb(0.45, 0.92, 0.8);
pub const ROSE: Color = Color::srgb(1.0, 0.42, 0.55);

/// An app with a window and a night sky, but without `CoroutinePlugin`.
pub fn app(title: &str, keys: &'static str) -> App {
    let window =
        Window { title: format!("bevy_yield: {title}"), resolution: SIZE.as_uvec2().into(), ..default() };
    // The images have no `.meta` files, and a browser would ask the server for each.
    let assets = AssetPlugin { meta_check: AssetMetaCheck::Never, ..default() };
    let mut app = App::new();
    app.add_plugins(
        DefaultPlugins.set(WindowPlugin { primary_window: Some(window), ..default() }).set(assets),
    )
    .insert_resource(ClearColor(NIGHT))
    .init_resource::<Art>()
    .add_systems(PreStartup, move |art: Res<Art>, commands: Commands| backdrop(&art, commands, keys));
    app.add_plugins(unattended::plugin);
    app
}

/// The images in `assets`, by name.
#[derive(Resource, Clone)]
pub struct Art(HashMap<&'static str, Handle<Image>>);

impl FromWorld for Art {
    fn from_world(world: &mut World) -> Self {
        let names = ["ball", "disc", "eye", "glow", "haze", "robot", "ship"];
        Self(names.map(|name| (name, world.load_asset(format!("{name}.png")))).into())
    }
}

impl Art {
    pub fn sprite(&self, name: &str, color: Color, width: f32) -> Sprite {
        let aspect = if name == "robot" { 4.0 / 3.0 } else { 1.0 };
        Sprite {
            image: self.0[name].clone(),
            color,
            custom_size: Some(vec2(width, width * aspect)),
            ..default()
        }
    }

    /// A glow that rises from the bottom of the window.
    pub fn haze(&self, color: Color) -> Sprite {
        Sprite { custom_size: Some(SIZE * vec2(4.0, 1.0)), ..self.sprite("haze", color, 0.0) }
    }
}

pub fn spawn_sprite(co: Co, name: &str, color: Color, width: f32, at: Vec3) -> Result<CoEntity> {
    let sprite = co.run(|art: Res<Art>| art.sprite(name, color, width))?;
    Ok(co.on(co.spawn((sprite, Transform::from_translation(at)))))
}

/// A number from 0 to 1 that looks random, and is the same in every run.
pub fn noise(seed: u64) -> f32 {
    fastrand::Rng::with_seed(seed).f32()
}

fn backdrop(art: &Art, mut commands: Commands, keys: &str) {
    let scaling_mode = ScalingMode::AutoMin { min_width: SIZE.x, min_height: SIZE.y };
    let projection = OrthographicProjection { scaling_mode, ..OrthographicProjection::default_2d() };
    commands.spawn((Camera2d, Projection::Orthographic(projection), Msaa::Off));
    commands.spawn((art.haze(Color::srgb(0.2, 0.16, 0.4)), Transform::from_xyz(0.0, 0.0, -20.0)));
    for star in 0..90 {
        let [x, y, size] = [0, 1, 2].map(|part| noise(star * 3 + part));
        let at = (vec2(x, y) - 0.5) * SIZE;
        let sprite = art.sprite("glow", PAPER.with_alpha(0.8 * y), 4.0 + 6.0 * size);
        commands.spawn((sprite, Transform::from_translation(at.extend(-19.0))));
    }
    let corner = Node { position_type: PositionType::Absolute, left: px(16), bottom: px(10), ..default() };
    commands.spawn((
        Text::new(keys),
        TextFont::from_font_size(15.0),
        TextColor(PAPER.with_alpha(0.5)),
        corner,
    ));
}

pub fn ground() -> impl Bundle {
    (
        Sprite::from_color(PANEL, vec2(4.0 * SIZE.x, SIZE.y)),
        Transform::from_xyz(0.0, GROUND - SIZE.y / 2.0, -1.0),
    )
}

pub fn text(text: impl Into<String>, size: f32) -> impl Bundle {
    (Text::new(text), TextFont::from_font_size(size), TextColor(PAPER), Pickable::IGNORE)
}

pub fn top_left() -> Node {
    Node { position_type: PositionType::Absolute, left: px(16), top: px(12), ..default() }
}

/// A column across the window, with its children centred.
pub fn column(top: f32) -> Node {
    Node {
        position_type: PositionType::Absolute,
        top: px(top),
        width: percent(100),
        flex_direction: FlexDirection::Column,
        align_items: AlignItems::Center,
        row_gap: px(10),
        ..default()
    }
}

pub fn panel(width: f32, color: Color) -> impl Bundle {
    let padding = UiRect::axes(px(18), px(12));
    (
        Node { width: px(width), padding, border_radius: BorderRadius::all(px(10)), ..default() },
        BackgroundColor(color),
    )
}

/// Spawns an empty bar, and gives its filling, whose width is a percentage.
pub fn spawn_bar(co: Co, parent: Entity, width: f32, color: Color) -> CoEntity {
    let bar = |width| Node { width, height: px(10), border_radius: BorderRadius::all(px(5)), ..default() };
    let track = co.spawn((bar(px(width)), BackgroundColor(BUTTON), ChildOf(parent)));
    co.on(co.spawn((bar(percent(0)), BackgroundColor(color), ChildOf(track))))
}

/// A button that lights up under the pointer. Await its `PointerClick`.
pub fn button(label: &str, width: f32) -> impl Bundle {
    async fn light_up(co: Co) -> Result {
        loop {
            co.me().event::<PointerOver>().await?;
            co.insert(BackgroundColor(BUTTON.lighter(0.08)))?;
            co.me().event::<PointerOut>().await?;
            co.insert(BackgroundColor(BUTTON))?;
        }
    }
    let light_up = Coroutine::new(light_up).clock(Clock::Real);
    (panel(width, BUTTON), Coroutines::new(light_up), children![text(label, 18.0)])
}

/// Writes a line into a `Text`, at 40 letters a second.
pub async fn typewrite(caption: CoEntity, line: &str) -> Result {
    caption.with(|text: &mut Text| text.0.clear())?;
    let mut ticker = caption.co().ticker(1.0 / 40.0);
    for letter in line.chars() {
        ticker.tick().await;
        caption.with(|text: &mut Text| text.0.push(letter))?;
    }
    Ok(())
}
