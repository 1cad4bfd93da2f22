//! A generated block as a saved body, and loads at random points.
//!
//! A handle outside a body does not come through a load, so its controls go to the component instead.

use super::{Behaviour, Canvas, Easel, Ping, RECORD, Variant, apply, launch, say};
use crate::program::{Block, Control, Covers, Crowd, ENTITIES, Op, Source};
use bevy_app::App;
use bevy_ecs::prelude::*;
use bevy_yield::{TimeGuard, prelude::*};
use core::cell::{Cell, RefCell};
use fastrand::Rng;

thread_local! {
    /// A body knows a block by its index here.
    static BLOCKS: RefCell<Vec<Block>> = RefCell::default();
    static LOADS: RefCell<Rng> = RefCell::default();
    /// Where the loads of the last run were, and of which way.
    pub static LOG: RefCell<Vec<String>> = RefCell::default();
    static HAS_SENT: Cell<bool> = const { Cell::new(false) };
}

pub fn set_up(app: &mut App, seed: u64) {
    BLOCKS.take();
    LOG.take();
    LOADS.set(Rng::with_seed(seed));
    HAS_SENT.set(false);
    app.register_saved::<block>().register_saved::<behave>().add_coroutine::<Behaviour>(behave());
    #[cfg(feature = "state")]
    app.register_saved_state::<super::IsOn>();
}

pub fn coroutine(ops: &Block) -> Coroutine {
    block(index_of(ops)).into()
}

fn index_of(ops: &Block) -> usize {
    BLOCKS.with_borrow_mut(|all| {
        all.push(ops.clone());
        all.len() - 1
    })
}

/// Now and then, saves and loads everything in one of the ways that there are.
pub fn maybe_load(world: &mut World) {
    let way @ 0..8 = LOADS.with_borrow_mut(|rng| rng.u8(..24)) else { return };
    let [is_through_text, is_inserted, is_bracketed] = [1, 2, 4].map(|bit| way & bit != 0);
    let place = RECORD.with_borrow(|record| format!("{} {}, way {way}", record.frame, record.phase));
    LOG.with_borrow_mut(|log| log.push(place));
    // An event is kept for a load, and is in no save until that load is complete.
    if HAS_SENT.take() {
        bevy_yield::end_load(world);
    }
    if is_bracketed {
        bevy_yield::begin_load(world);
    }
    let mut copies = Vec::new();
    for entity in RECORD.with_borrow(|record| record.entities.clone()) {
        let Some(live) = world.get::<SavedCoroutines>(entity) else { continue };
        let copy = if is_through_text {
            ron::from_str(&ron::to_string(live).unwrap()).unwrap()
        } else {
            live.clone()
        };
        assert!(copy == *live && copy.checksum() == live.checksum());
        copies.push((entity, copy));
    }
    // The unbroken run does all else, since `begin_load` has what was stopped clean up.
    copies.retain(|_| {
        matches!(RECORD.with_borrow(|record| record.variant), Variant::Saved { loads: true, .. })
    });
    for (entity, copy) in copies.into_iter().rev() {
        if is_inserted {
            world.entity_mut(entity).insert(copy);
        } else {
            *world.get_mut(entity).unwrap() = copy;
        }
    }
    if is_bracketed {
        bevy_yield::end_load(world);
    }
}

/// Gives whether it has carried the control out.
pub fn intercept(world: &mut World, control: &Control, is_outside: bool) -> bool {
    let entity = |number: usize| RECORD.with_borrow(|record| record.entities[number % ENTITIES]);
    let mut with = |number: usize, f: &dyn Fn(&mut SavedCoroutines)| {
        if let Some(mut component) = world.get_mut(entity(number)) {
            f(&mut component);
        }
    };
    match *control {
        Control::Stop(number) if number < 6 => with(number, &|all| all.stop_named("block")),
        Control::Stop(number) => with(number, &SavedCoroutines::stop_all),
        Control::Pause(number, true) => with(number, &SavedCoroutines::pause),
        Control::Pause(number, false) => with(number, &SavedCoroutines::resume),
        Control::Skip(number) => with(number, &SavedCoroutines::skip),
        Control::HandleSpeed(number, speed) => with(number, &|all| all.set_speed(speed)),
        Control::Finish(number) if is_outside => _ = world.entity_mut(entity(number)).finish_coroutines(),
        Control::StartBare(number, ref ops) => {
            let body = block(index_of(ops));
            match world.get_mut::<SavedCoroutines>(entity(number)) {
                Some(mut component) => component.start(body),
                None => _ = world.entity_mut(entity(number)).insert(SavedCoroutines::new(body)),
            }
        }
        Control::Send(_) => {
            HAS_SENT.set(true);
            return false;
        }
        _ => return false,
    }
    true
}

#[saved]
async fn behave(co: SavedCo) -> Result {
    block(index_of(&co.get::<Behaviour>()?.0)).await
}

fn time_guard(co: Co, covers: Covers, scale: Option<f64>) -> TimeGuard {
    let on = |entity: usize| co.on(RECORD.with_borrow(|record| record.entities[entity]));
    let guard = |it: CoEntity| scale.map_or_else(|| it.hold(), |scale| it.scale_time(scale));
    match covers {
        Covers::Entity(entity) => guard(on(entity)),
        Covers::WithDescendants(entity) => guard(on(entity)).with_descendants(),
        Covers::Crowd(crowd) => {
            let crowd = if crowd == Crowd::Group { co.group("group") } else { co.gameplay() };
            scale.map_or_else(|| crowd.hold(), |scale| crowd.scale_time(scale))
        }
    }
}

fn seconds(millis: u64) -> f64 {
    millis as f64 / 1000.0
}

#[saved]
async fn block(co: SavedCo, ops: usize) -> Result {
    let canvas = co.on(co.resource(|easel: &mut Easel| easel.0)?);
    let mut guards = Vec::new();
    let mut time_guards = Vec::new();
    let mut branches = Vec::new();
    for index in 0..BLOCKS.with_borrow(|all| all[ops].len()) {
        match BLOCKS.with_borrow(|all| all[ops][index].clone()) {
            Op::Say(label) => {
                say(format!("say {label} at {} {}", co.elapsed().as_micros(), co.is_skipping()))
            }
            Op::Guard(label) | Op::Variable(label) => {
                say(format!("register {label}"));
                guards.push(co.on_drop(move |_| say(format!("clean {label}"))));
            }
            Op::OnEnd(label) => {
                say(format!("register {label}"));
                co.on_end(move |_| say(format!("clean {label}")));
            }
            Op::Frames(frames) => co.frames(frames).await,
            Op::Seconds(millis) => co.seconds(seconds(millis)).await,
            Op::RealSeconds(millis) => co.real_seconds(seconds(millis)).await,
            Op::FixedUpdate => co.fixed_update().await,
            Op::EndOfFrame => co.end_of_frame().await,
            Op::Tween(millis) => {
                canvas.tween(seconds(millis), |_: &mut Canvas, k| say(format!("tween {k}"))).await?
            }
            Op::EachFrame(count) => {
                canvas
                    .each_frame_for::<&Canvas>(0.03 * count as f64, |_, delta| say(format!("step {delta}")))
                    .await?;
            }
            Op::Listen(Source::Message | Source::Signal) => _ = co.message::<Ping>().await,
            Op::Listen(Source::Event | Source::Outside) => _ = co.event::<Ping>().await,
            Op::TimeGuard(covers, scale) => time_guards.push(time_guard(*co, covers, scale)),
            Op::Branch(start) => launch(&start, true, |entity, branch| {
                branches.push(co.on(entity).branch(branch));
                CoroutineHandle::default()
            }),
            Op::EndSkip => co.end_skip(),
            Op::Await(number) => {
                if let Some(branch) = number.checked_rem(branches.len()) {
                    say(format!("await {:?}", (&branches[branch]).await));
                }
            }
            Op::Call(ops) => block(index_of(&ops)).await?,
            Op::Race(arms) => match race((block(index_of(&arms[0])), block(index_of(&arms[1])))).await {
                Won::A(result) | Won::B(result) => result?,
            },
            Op::Join(arms) => {
                let (first, second) = join((block(index_of(&arms[0])), block(index_of(&arms[1])))).await;
                first.and(second)?;
            }
            Op::Timeout(millis, ops) => {
                co.timeout(seconds(millis), block(index_of(&ops))).await.unwrap_or(Ok(()))?
            }
            Op::Control(control) => co.world(|world| apply(world, &control, false)),
            Op::Fail => return Err(BevyError::ignore("fail")),
            Op::Panic => std::panic::resume_unwind(Box::new("panic")),
        }
    }
    Ok(())
}
