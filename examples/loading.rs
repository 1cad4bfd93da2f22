//! Assets, background work and budgeted generation behind one progress bar, with a retry after a
//! failure, and then a change of state.

use bevy::{prelude::*, render::render_resource::Extent3d};
use bevy_yield::prelude::*;
use std::time::Duration;

async fn loading_screen(co: Co) -> Result {
    let screen = co.spawn(stage::column(210.0));
    let _close = co.despawn_on_drop(screen);
    let status = co.on(co.spawn((stage::text("", 22.0), ChildOf(screen))));
    let bar = stage::spawn_bar(co, screen, 480.0, stage::MINT);

    let mut attempt = 1;
    while let Err(error) = load_level(co, status, bar, attempt).await {
        let reason = error.to_string();
        status.insert(Text(format!("Failed: {}", reason.lines().next().unwrap_or_default())))?;
        let retry = co.on(co.spawn((stage::button("Retry (or wait 5 s)", 246.0), ChildOf(screen))));
        _ = co.timeout(5.0, retry.event::<PointerClick>()).await;
        retry.despawn()?;
        attempt += 1;
    }
    co.set_state(Screen::Playing)
}

async fn load_level(co: Co, status: CoEntity, bar: CoEntity, attempt: u32) -> Result {
    let show = |what: &str, done: f32| {
        status.insert(Text::new(what))?;
        bar.with(|node: &mut Node| node.width = percent(100.0 * done))
    };

    let images =
        co.run(|server: Res<AssetServer>| ["robot.png", "ship.png"].map(|path| server.load::<Image>(path)))?;
    while let progress = co.load_progress(&images)?
        && !progress.is_settled()
    {
        show("Loading images", 0.2 * progress.fraction())?;
        co.next_frame().await;
    }
    try_join((co.loaded(&images[0]), co.loaded(&images[1]))).await?;

    show("Surveying the island", 0.2)?;
    let heights = co.background(move || survey(attempt)).await?;

    let mut budget = co.budget(Duration::from_millis(1));
    let mut map = Image::default();
    map.resize(Extent3d { width: COLUMNS, height: ROWS, ..default() });
    for row in 0..ROWS {
        for column in 0..COLUMNS {
            map.set_color_at(column, row, paint(&heights, (row * COLUMNS + column) as usize))?;
        }
        show("Painting the map", 0.5 + 0.5 * row as f32 / ROWS as f32)?;
        budget.check().await;
    }
    let image = co.resource(|all: &mut Assets<Image>| all.add(map))?;
    co.spawn((Island, Sprite { image, custom_size: Some(stage::SIZE), ..default() }, Visibility::Hidden));
    Ok(())
}

async fn explorer(co: Co) -> Result {
    co.state(Screen::Playing).await;
    co.run(|mut island: Single<&mut Visibility, With<Island>>| **island = Visibility::Visible)?;
    co.spawn((stage::text("State: Playing", 20.0), stage::top_left()));
    let robot = stage::spawn_sprite(co, "robot", stage::GOLD, 44.0, vec3(0.0, 320.0, 1.0))?;
    robot
        .animate(1.2, |at: &mut Transform| &mut at.translation.y)
        .to(-25.0)
        .ease(EaseFunction::BounceOut)
        .await
}

const COLUMNS: u32 = 480;
const ROWS: u32 = 270;

/// Stands for slow work that can fail. The first attempt always does, to show the retry.
fn survey(attempt: u32) -> Result<Vec<f32>, &'static str> {
    std::thread::sleep(Duration::from_millis(700));
    if attempt == 1 {
        return Err("the survey ship was lost in fog");
    }
    let hills: Vec<_> = (0..40)
        .map(|hill| [0, 1, 2].map(|part| stage::noise(900 + hill * 3 + part)))
        .map(|[x, y, size]| ((vec2(x, y) - 0.5) * vec2(620.0, 300.0), 30.0 + 45.0 * size))
        .collect();
    let height = |at: Vec2| hills.iter().map(|&(top, size)| (-(at.distance(top) / size).powi(2)).exp()).sum();
    let place = |index: u32| (uvec2(index % COLUMNS, index / COLUMNS) * 2).as_vec2() - stage::SIZE / 2.0;
    Ok((0..COLUMNS * ROWS).map(|index| height(place(index))).collect())
}

fn paint(heights: &[f32], index: usize) -> Color {
    let height = heights[index];
    let sunlight = 0.7 * (height - heights[index.saturating_sub(COLUMNS as usize + 1)]);
    match height {
        ..0.35 => Color::oklch(0.35 + 0.8 * height, 0.1, 245.0 - 110.0 * height),
        ..0.55 => Color::oklch(0.86 + sunlight, 0.08, 90.0),
        ..2.8 => Color::oklch(0.74 - 0.08 * height + sunlight, 0.14, 140.0),
        _ => Color::oklch(0.35 + 0.1 * height + sunlight, 0.02, 80.0),
    }
}

#[derive(States, Clone, Debug, Default, PartialEq, Eq, Hash)]
enum Screen {
    #[default]
    Loading,
    Playing,
}

#[derive(Component)]
struct Island;

#[path = "common/stage.rs"]
mod stage;

fn main() -> AppExit {
    stage::app("loading", "")
        .add_plugins(CoroutinePlugin::default())
        .init_state::<Screen>()
        .add_systems(Startup, |mut commands: Commands| {
            commands.start_coroutine(loading_screen);
            commands.start_coroutine(explorer);
        })
        .run()
}
