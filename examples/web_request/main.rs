//! Real HTTP requests from a coroutine, while frames keep running. The server is on loopback.

use bevy_app::{ScheduleRunnerPlugin, prelude::*};
use bevy_ecs::prelude::*;
use bevy_time::TimePlugin;
use bevy_yield::prelude::*;
use std::time::Duration;

/// Unity's `yield return request.SendWebRequest()`. The client blocks, so it runs on the task pool.
async fn get(co: Co, url: String) -> Outcome {
    let request = co.background(move || {
        // A pool thread cannot be interrupted, so the client has a limit of its own to free it.
        let config = ureq::get(url).config().proxy(None).timeout_global(Some(Duration::from_secs(2)));
        config.build().call()?.body_mut().read_to_string()
    });
    match co.timeout(1.0, request).await {
        Ok(Ok(body)) => Outcome::Success(body),
        Ok(Err(ureq::Error::StatusCode(status))) => Outcome::ErrorStatus(status),
        Ok(Err(error)) => Outcome::NoConnection(error.to_string()),
        Err(_) => Outcome::TimedOut,
    }
}

async fn try_each(co: Co, urls: [String; 4]) -> Result {
    co.on_end(|world| _ = world.write_message(AppExit::Success));
    for url in urls {
        let before = co.resource(|frames: &mut Frames| frames.0)?;
        let outcome = get(co, url.clone()).await;
        let frames = co.resource(|frames: &mut Frames| frames.0)? - before;
        match outcome {
            Outcome::Success(body) => print!("success: {body}"),
            Outcome::ErrorStatus(status) => print!("error status: {status}"),
            Outcome::NoConnection(why) => print!("no connection: {why}"),
            Outcome::TimedOut => print!("timed out"),
        }
        println!("\n    {url}, while {frames} frames ran");
    }
    Ok(())
}

enum Outcome {
    Success(String),
    ErrorStatus(u16),
    NoConnection(String),
    TimedOut,
}

#[derive(Resource, Default)]
struct Frames(u32);

mod server;

fn main() -> Result {
    let (open, closed) = (server::start()?, server::closed_port()?);
    let urls = [(open, "score"), (open, "missing"), (closed, "score"), (open, "slow")]
        .map(|(address, path)| format!("http://{address}/{path}"));

    let mut app = App::new();
    app.add_plugins((TimePlugin, ScheduleRunnerPlugin::run_loop(Duration::from_millis(16))))
        .add_plugins(CoroutinePlugin::default())
        .init_resource::<Frames>()
        .add_systems(Update, |mut frames: ResMut<Frames>| frames.0 += 1);
    let requests = app.world_mut().start_coroutine(move |co: Co| try_each(co, urls));
    app.run();
    Ok(requests.take().ok_or("the requests did not finish")?)
}
