//! A generated block as the body of a real coroutine.

use super::{Canvas, Easel, Ping, RECORD, apply, handle, launch, say};
use crate::program::{Block, Covers, Crowd, Op, Source};
use bevy_ecs::prelude::*;
use bevy_yield::prelude::*;
use core::{
    pin::Pin,
    task::{Context, Poll},
};
use std::sync::{Arc, Mutex};

/// Ends when its source has fired again.
struct Outside {
    number: u32,
    after: u32,
}

impl Future for Outside {
    type Output = ();

    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<()> {
        RECORD.with_borrow_mut(|record| {
            record.outside.1.insert(self.number, cx.waker().clone());
            if record.outside.0 > self.after { Poll::Ready(()) } else { Poll::Pending }
        })
    }
}

impl Drop for Outside {
    fn drop(&mut self) {
        drop(RECORD.with_borrow_mut(|record| record.outside.1.remove(&self.number)));
    }
}

async fn listen(co: Co, source: Source) {
    match source {
        Source::Message => _ = co.message::<Ping>().await,
        Source::Event => _ = co.event::<Ping>().await,
        Source::Signal => {
            let (sender, mut signals) = co.signal();
            RECORD.with_borrow_mut(|record| record.senders.push(sender));
            _ = signals.next().await;
        }
        Source::Outside => {
            RECORD
                .with_borrow_mut(|record| {
                    record.outside_futures += 1;
                    Outside { number: record.outside_futures, after: record.outside.0 }
                })
                .await;
        }
    }
}

/// Gives the microseconds that it had come at each step.
async fn tween(canvas: CoEntity, millis: u64) -> Result<Vec<u64>> {
    let steps = Arc::new(Mutex::new(Vec::new()));
    let shared = steps.clone();
    let record = move |_: &mut Canvas, k: f32| {
        shared.lock().unwrap().push((f64::from(k) * millis as f64 * 1000.0).round() as u64);
    };
    canvas.tween(millis as f64 / 1000.0, record).await?;
    Ok(steps.lock().unwrap().clone())
}

/// Gives the seconds of each step.
async fn each_frame(canvas: CoEntity, count: usize) -> Result<Vec<f32>> {
    let mut steps = Vec::new();
    let record = move |_: &Canvas, seconds| {
        steps.push(seconds);
        if steps.len() < count { ControlFlow::Continue(()) } else { ControlFlow::Break(steps.clone()) }
    };
    canvas.each_frame::<&Canvas, _>(record).await
}

/// Makes a crowd of the same steps and waits as a case has, and says nothing.
pub async fn bystander(co: Co, index: u64) -> Result {
    loop {
        match index % 4 {
            0 => _ = tween(co.me(), 100 + index).await?,
            1 => _ = each_frame(co.me(), 9).await?,
            2 => co.seconds(index as f64 / 4000.0).await,
            _ => _ = race((co.message::<Ping>(), co.event::<Ping>(), co.frames(2))).await,
        }
    }
}

struct Variable(u32);

impl Drop for Variable {
    fn drop(&mut self) {
        say(format!("drop {}", self.0));
    }
}

/// Drops its values last to first, as a block does its variables.
struct Scope(Vec<Box<dyn Send>>);

impl Drop for Scope {
    fn drop(&mut self) {
        while self.0.pop().is_some() {}
    }
}

pub fn block(co: Co, ops: Block) -> Pin<Box<dyn Future<Output = Result> + Send>> {
    let seconds = |millis: u64| millis as f64 / 1000.0;
    Box::pin(async move {
        let canvas = co.on(co.resource(|easel: &mut Easel| easel.0)?);
        let mut scope = Scope(Vec::new());
        for op in ops.iter().cloned() {
            match op {
                Op::Say(label) => {
                    say(format!("say {label} at {} {}", co.elapsed().as_micros(), co.is_skipping()))
                }
                Op::Variable(label) => {
                    say(format!("make {label}"));
                    scope.0.push(Box::new(Variable(label)));
                }
                Op::Guard(label) | Op::OnEnd(label) => {
                    say(format!("register {label}"));
                    let clean = move |_: &mut World| say(format!("clean {label}"));
                    match op {
                        Op::Guard(_) => scope.0.push(Box::new(co.on_drop(clean))),
                        _ => co.on_end(clean),
                    }
                }
                Op::Frames(frames) => co.frames(frames).await,
                Op::Seconds(millis) => co.seconds(seconds(millis)).await,
                Op::RealSeconds(millis) => co.real_seconds(seconds(millis)).await,
                Op::FixedUpdate => co.fixed_update().await,
                Op::EndOfFrame => co.end_of_frame().await,
                Op::Tween(millis) => say(format!("tween {:?}", tween(canvas, millis).await?)),
                Op::EachFrame(count) => say(format!("steps {:?}", each_frame(canvas, count).await?)),
                Op::Listen(source) => listen(co, source).await,
                Op::TimeGuard(covers, scale) => {
                    let on = |entity: usize| co.on(RECORD.with_borrow(|record| record.entities[entity]));
                    let guard = |it: CoEntity| scale.map_or_else(|| it.hold(), |scale| it.scale_time(scale));
                    scope.0.push(Box::new(match covers {
                        Covers::Entity(entity) => guard(on(entity)),
                        Covers::WithDescendants(entity) => guard(on(entity)).with_descendants(),
                        Covers::Crowd(crowd) => {
                            let crowd = if crowd == Crowd::Group { co.group("group") } else { co.gameplay() };
                            scale.map_or_else(|| crowd.hold(), |scale| crowd.scale_time(scale))
                        }
                    }));
                }
                Op::Branch(start) => launch(&start, true, |entity, branch| co.on(entity).branch(branch)),
                Op::EndSkip => co.end_skip(),
                Op::Await(number) => say(format!("await {:?}", handle(number).await)),
                Op::Call(body) => co.call(move |co: Co| block(co, body)).await?,
                Op::Race(arms) => race_all(arms.into_iter().map(|arm| block(co, arm))).await.1?,
                Op::Join(arms) => join_all(arms.into_iter().map(|arm| block(co, arm)))
                    .await
                    .into_iter()
                    .collect::<Result>()?,
                Op::Timeout(millis, body) => {
                    co.timeout(seconds(millis), block(co, body)).await.unwrap_or(Ok(()))?
                }
                Op::Control(control) => co.world(|world| apply(world, &control, false)),
                Op::Fail => return Err(BevyError::ignore("fail")),
                Op::Panic => {
                    say("panic".into());
                    std::panic::resume_unwind(Box::new("panic"))
                }
            }
        }
        Ok(())
    })
}
