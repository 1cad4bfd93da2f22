use crate::harness::*;
recipe!("scenes");

#[test]
fn a_scene_that_is_spawned_or_queued_lights_its_candles_and_falls() {
    let mut app = game();
    let lit = |app: &mut App, root| {
        let candles = app.get::<Children>(root).iter();
        candles.filter(|&candle| app.get::<Visibility>(candle) != Visibility::Hidden).count()
    };
    let first = app.command(|commands| commands.spawn_scene(chandelier()).id());
    assert_eq!(lit(app.step_frames(9), first), 0);
    assert_eq!(lit(app.step_frames(1), first), 1);
    let second = app.command(|commands| commands.queue_spawn_scene(chandelier()).id());
    assert_eq!([lit(app.step_frames(10), first), lit(&mut app, second)], [2, 0]);
    assert_eq!(lit(app.step_frames(1), second), 1);
    assert_eq!(app.step_frames(28).all::<Children>().len(), 2);
    assert_eq!(app.step_frames(1).all::<Children>(), [second]);
}
