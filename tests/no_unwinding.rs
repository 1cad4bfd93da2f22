//! The library's own failures reach the error handler without a panic, which the web would abort on.
//!
//! This has no test harness, so that CI can also build and run it with `panic = "abort"`.

mod common;

use common::*;

#[expect(clippy::manual_async_fn, reason = "a recursive `async fn` cannot infer that it is `Send`")]
fn endless(co: Co) -> impl Future<Output = ()> + Send {
    async move { co.call(endless).await }
}

fn main() {
    // Where a panic would only be caught, make it as fatal as it is on the web.
    std::panic::set_hook(Box::new(|info| {
        eprintln!("{info}");
        std::process::exit(1);
    }));
    let failures = [
        ("is NaN", Coroutine::new(|co: Co| co.seconds(f64::NAN))),
        ("is NaN", Coroutine::new(|co: Co| co.tween(f64::NAN, |_: &mut Value, _| {}))),
        ("deeper than", Coroutine::new(endless)),
        ("no arms", Coroutine::new(|_: Co| async { race_all(Vec::<bevy_yield::Sleep>::new()).await.1 })),
        ("already has it", Coroutine::new(|co: Co| async move { co.world(|_| co.trigger(Ping(0))) })),
        ("already has it", Coroutine::new(|co: Co| async move { co.world(|_| co.insert(())) })),
        ("does not exist", Coroutine::new(|co: Co| async move { co.on(Entity::PLACEHOLDER).despawn() })),
        ("was stopped", Coroutine::new(|_: Co| async { Ok(CoroutineHandle::default().await?) })),
        ("validation", Coroutine::new(|co: Co| co.until(|_: Res<Messages<Unregistered>>| true))),
    ];
    let count = failures.len();
    for (message, body) in failures {
        let mut game = Game::new();
        let (_, handle) = game.start_owned(body);
        game.step(1);
        assert_eq!(handle.status(), CoroutineStatus::Failed);
        assert_one(errors(), &[message]);
    }
    println!("{count} passed, 0 failed");
}

#[derive(Message)]
struct Unregistered;
