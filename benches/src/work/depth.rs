use super::{resume::bump_each_frame, spawn};
use crate::harness::Contender;
use bevy::prelude::*;
use bevy_yield::prelude::*;

/// An app whose coroutines resume in each frame, this many calls deep.
pub fn app(entities: usize, depth: u32) -> App {
    let mut app = Contender::Yield.app();
    spawn(&mut app, entities, || (), |mut e, _| _ = e.start_coroutine(move |co| descend(co, depth)));
    app
}

#[expect(clippy::manual_async_fn, reason = "a recursive `async fn` cannot infer that it is `Send`")]
fn descend(co: Co, depth: u32) -> impl Future<Output = Result> + Send {
    async move {
        match depth {
            0 => bump_each_frame(co).await,
            _ => co.call(move |co| descend(co, depth - 1)).await,
        }
    }
}
