//! The score, the choice of towers, and announcements.

use super::*;
use crate::game::{
    Score,
    director::{Announce, WAVES},
};

pub fn plugin(app: &mut App) {
    app.add_systems(Startup, spawn).add_systems(Update, (show_score, show_choice)).add_observer(
        |news: On<Announce>, mut commands: Commands| {
            let line = news.0.clone();
            commands.start_coroutine(Coroutine::new(move |co: Co| announce(co, line)).replace());
        },
    );
}

#[derive(Component)]
struct ScoreLine;

#[derive(Component)]
struct Choice(Kind);

fn spawn(mut commands: Commands) {
    commands.spawn((ScoreLine, stage::text("", 20.0), stage::top_left()));
    let row = Node {
        flex_direction: FlexDirection::Row,
        justify_content: JustifyContent::Center,
        column_gap: px(10),
        ..stage::column(445.0)
    };
    let row = commands.spawn(row).id();
    let keys = [KeyCode::Digit1, KeyCode::Digit2, KeyCode::Digit3, KeyCode::Digit4];
    for (kind, key) in Kind::ALL.into_iter().zip(keys) {
        let label = Text(format!("{} {kind:?} {}g", kind as u8 + 1, kind.cost()));
        let label = (label, TextFont::from_font_size(16.0), TextColor(color(kind)), Pickable::IGNORE);
        let choose = Coroutine::new(move |co: Co| choose(co, kind, key)).clock(Clock::Real);
        let button = (stage::panel(160.0, stage::PANEL), children![label]);
        commands.spawn((Choice(kind), button, Coroutines::new(choose), ChildOf(row)));
    }
}

async fn choose(co: Co, kind: Kind, key: KeyCode) -> Result {
    loop {
        race((co.me().event::<PointerClick>(), co.until_next(pressed(key)))).await;
        co.resource(|chosen: &mut Chosen| chosen.0 = kind)?;
    }
}

fn show_choice(chosen: Res<Chosen>, mut buttons: Query<(&Choice, &mut BackgroundColor)>) {
    for (choice, mut background) in &mut buttons {
        background.0 = if choice.0 == chosen.0 { stage::BUTTON.lighter(0.08) } else { stage::PANEL };
    }
}

fn show_score(score: Res<Score>, time: Res<Time<Virtual>>, mut line: Single<&mut Text, With<ScoreLine>>) {
    let (Score { gold, lives, wave, .. }, speed) = (&*score, time.relative_speed());
    line.set_if_neq(Text(format!(
        "Gold {gold}   Lives {lives}   Wave {wave}/{}   Speed {speed}x",
        WAVES.len()
    )));
}

async fn announce(co: Co, line: String) -> Result {
    let caption = co.on(co.spawn(stage::text("", 28.0)));
    let column = co.spawn(stage::column(56.0));
    let _column = co.despawn_on_drop(column);
    caption.insert(ChildOf(column))?;
    stage::typewrite(caption, &line).await?;
    caption
        .animate(0.5, |color: &mut TextColor| &mut color.0)
        .to(stage::PAPER.with_alpha(0.0))
        .delay(1.8)
        .await
}
