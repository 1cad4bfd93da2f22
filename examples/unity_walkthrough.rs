//! The usual first example of Unity's coroutines, with frame numbers: once to its end, and once
//! stopped by its owner at the tenth update.

use bevy_app::prelude::*;
use bevy_ecs::prelude::*;
use bevy_time::TimePlugin;
use bevy_yield::prelude::*;

async fn walkthrough(co: Co) {
    co.on_end(|world| log(world, "cleaned up"));
    say(co, "started");
    co.next_frame().await; // yield return null;
    say(co, "one frame later");
    co.next_frame().await;
    say(co, "another frame later");
    co.seconds(1.0).await; // yield return new WaitForSeconds(1);
    say(co, "one second later");
    co.call(three_frames).await; // yield return ThreeFrames();
    say(co, "back from the nested coroutine");
}

async fn three_frames(co: Co) {
    for count in 1..=3 {
        co.next_frame().await;
        say(co, &format!("  nested frame {count}"));
    }
}

/// Unity's `Start`.
fn start(mut commands: Commands) {
    let mut object = commands.spawn_empty();
    let handle = object.start_coroutine(walkthrough);
    object.insert(Owner(handle));
}

/// Unity's `Update`.
fn stop_at_tenth_update(frame: Res<Frame>, owner: Single<&Owner>) {
    if frame.0 == 10 {
        println!("frame {:2}: the owner stops the coroutine", frame.0);
        owner.0.stop();
    }
}

#[derive(Component)]
struct Owner(CoroutineHandle);

#[derive(Resource, Default)]
struct Frame(u32);

fn say(co: Co, what: &str) {
    co.world(|world| log(world, what));
}

fn log(world: &World, what: &str) {
    println!("frame {:2}: {what}", world.resource::<Frame>().0);
}

fn main() -> Result {
    for is_stopped in [false, true] {
        println!("{}, at 60 frames a second", if is_stopped { "\nStopped early" } else { "To the end" });
        let mut app = App::new();
        app.add_plugins((TimePlugin, CoroutinePlugin::default()))
            .init_resource::<Frame>()
            .add_systems(Startup, start)
            .add_systems(First, |mut frame: ResMut<Frame>| frame.0 += 1)
            .add_systems(Update, stop_at_tenth_update.run_if(move || is_stopped))
            .step_frames(70);
        let status = app.world_mut().run_system_cached(|owner: Single<&Owner>| owner.0.status())?;
        println!("status: {status:?}");
    }
    Ok(())
}
