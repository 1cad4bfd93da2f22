//! A talk that is read from `assets/gatekeeper.dialogue`, with choices on buttons and a time limit.

use bevy::{input::common_conditions::input_just_pressed, prelude::*};
use bevy_yield::prelude::*;
use script::{Choice, Script};

const SECONDS_TO_CHOOSE: f32 = 6.0;

async fn talk(co: Co, speaker: Entity, caption: Entity) -> Result {
    let handle = co.load::<Script>("gatekeeper.dialogue").await?;
    let script =
        co.run(|all: Res<Assets<Script>>| all.get(&handle).cloned())?.ok_or("the script was unloaded")?;
    let mut scene = script.first();
    loop {
        for (index, line) in scene.lines.iter().enumerate() {
            if index > 0 {
                _ = co.timeout(1.5, advance(co)).await;
            }
            speak(co.on(speaker), co.on(caption), line).await?;
        }
        scene = if scene.choices.is_empty() {
            advance(co).await;
            script.first()
        } else {
            let chosen = choose(co, &scene.choices).await?.map(|choice| &choice.scene);
            script.scene(chosen.unwrap_or(&scene.on_silence))?
        };
    }
}

/// Types a line while the speaker nods. Space shows the rest at once.
async fn speak(speaker: CoEntity, caption: CoEntity, line: &str) -> Result {
    let nod = speaker.animate(0.17, |at: &mut Transform| &mut at.rotation).by(Quat::from_rotation_z(0.08));
    let nod = nod.ease(EaseFunction::SineInOut).yoyo().forever().restore();
    race((stage::typewrite(caption, line), nod, advance(caption.co()))).await;
    caption.insert(Text::new(line))
}

/// Gives `None` if the time runs out. The buttons go when this returns, however it does.
async fn choose(co: Co, choices: &[Choice]) -> Result<Option<&Choice>> {
    let menu = co.spawn(stage::column(140.0));
    let _close = co.despawn_on_drop(menu);
    let buttons =
        choices.iter().map(|choice| co.on(co.spawn((stage::button(&choice.text, 400.0), ChildOf(menu)))));
    let click = race_all(buttons.map(CoEntity::event::<PointerClick>));

    stage::spawn_bar(co, menu, 400.0, stage::GOLD).start(|co: Co| {
        co.tween(SECONDS_TO_CHOOSE, |bar: &mut Node, k| bar.width = percent(100.0 * (1.0 - k)))
    });
    Ok(co.timeout(SECONDS_TO_CHOOSE, click).await.ok().map(|(index, _)| &choices[index]))
}

async fn advance(co: Co) {
    co.until_next(input_just_pressed(KeyCode::Space)).await;
}

fn set_up(art: Res<stage::Art>, mut commands: Commands) {
    commands.spawn(stage::ground());
    commands.spawn((
        art.sprite("glow", stage::GOLD.with_alpha(0.25), 420.0),
        Transform::from_xyz(320.0, -70.0, -2.0),
    ));
    commands.spawn((
        art.sprite("robot", stage::MINT, 110.0),
        Transform::from_xyz(-320.0, stage::GROUND + 73.0, 0.0),
    ));
    let guard = Sprite { flip_x: true, ..art.sprite("robot", stage::GOLD, 160.0) };
    let speaker = commands.spawn((guard, Transform::from_xyz(320.0, stage::GROUND + 106.0, 0.0))).id();

    let column = commands.spawn(stage::column(50.0)).id();
    let panel = commands.spawn((stage::panel(700.0, stage::PANEL), ChildOf(column))).id();
    let caption = commands
        .spawn((stage::text("", 21.0), Node { min_height: px(26), ..default() }, ChildOf(panel)))
        .id();
    commands.start_coroutine(move |co: Co| talk(co, speaker, caption));
}

mod script;
#[path = "../common/stage.rs"]
mod stage;

fn main() -> AppExit {
    stage::app("dialogue", "Click: choose    Space: hurry, or talk again")
        .add_plugins(CoroutinePlugin::default())
        .init_asset::<Script>()
        .register_asset_loader(script::Loader)
        .add_systems(Startup, set_up)
        .run()
}
