//! The recipe for live traces, in a window.

include!(concat!(env!("OUT_DIR"), "/live_traces.rs"));

#[derive(Message, Clone)]
struct Parry;

async fn boss(co: Co) {
    loop {
        race((co.call(reload), co.message::<Parry>())).await;
    }
}

async fn reload(co: Co) {
    co.seconds(5.0).await;
}

async fn patrol(co: Co) {
    co.frames(100_000).await;
}

fn main() -> AppExit {
    App::new()
        .add_plugins((DefaultPlugins, CoroutinePlugin::default(), plugin))
        .add_message::<Parry>()
        .add_systems(Startup, |mut commands: Commands| {
            commands.spawn(Camera2d);
            commands.spawn(Coroutines::new(boss).with(patrol));
        })
        .run()
}
