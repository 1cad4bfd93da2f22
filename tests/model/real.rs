//! Runs a case on the plugin.

use crate::program::{Block, Case, ClockKind, Control, ENTITIES, FIXED_STEP_MS, Op};
use bevy_app::prelude::*;
use bevy_ecs::{entity_disabling::Disabled, prelude::*, schedule::SingleThreadedExecutor};
use bevy_time::{TimePlugin, TimeUpdateStrategy, prelude::*};
use bevy_yield::{RunFixedCoroutines, RunLastCoroutines, prelude::*};
use core::{cell::RefCell, mem, pin::Pin, time::Duration};
use std::sync::{Arc, Mutex};

#[derive(Default)]
struct Record {
    trace: Vec<String>,
    frame: usize,
    phase: &'static str,
    entities: Vec<Entity>,
    /// Whether each has been given a coroutine or a setting.
    is_touched: [bool; ENTITIES],
    /// `None` until its start has returned, and for good if it is bare.
    handles: Vec<Option<CoroutineHandle>>,
    in_update: Vec<Control>,
}

thread_local!(static RECORD: RefCell<Record> = RefCell::default());

fn say(what: String) {
    RECORD.with_borrow_mut(|record| record.trace.push(format!("{} {}: {what}", record.frame, record.phase)));
}

fn set_phase(phase: &'static str) {
    RECORD.with_borrow_mut(|record| record.phase = phase);
}

fn handle(number: usize) -> CoroutineHandle {
    let handles = RECORD.with_borrow(|record| record.handles.clone());
    number.checked_rem(handles.len()).and_then(|index| handles[index].clone()).unwrap_or_default()
}

#[derive(Component)]
struct Canvas;

#[derive(Resource)]
struct Easel(Entity);

pub fn run(case: &Case) -> Vec<String> {
    let mut app = App::new();
    app.add_plugins((TimePlugin, CoroutinePlugin::default()))
        .insert_resource(Time::<Fixed>::from_duration(Duration::from_millis(FIXED_STEP_MS)))
        .insert_resource(TimeUpdateStrategy::ManualDuration(Duration::ZERO))
        .set_error_handler(|_, _| say("error".into()))
        .add_systems(RunFixedCoroutines, (|| set_phase("fixed")).before(CoroutineSystems::Fixed))
        .add_systems(RunCoroutines, (|| set_phase("main")).before(CoroutineSystems::Main))
        .add_systems(RunLastCoroutines, (|| set_phase("last")).before(CoroutineSystems::Last))
        .add_systems(Update, |world: &mut World| {
            set_phase("update");
            RECORD
                .with_borrow_mut(|record| mem::take(&mut record.in_update))
                .iter()
                .for_each(|c| apply(world, c));
        });
    for (_, schedule) in app.world_mut().resource_mut::<Schedules>().iter_mut() {
        schedule.set_executor(SingleThreadedExecutor::new());
    }
    app.update();
    let world = app.world_mut();
    let canvas = world.spawn(Canvas).id();
    world.insert_resource(Easel(canvas));
    let entities = (0..ENTITIES).map(|_| world.spawn(Coroutines::default()).id()).collect();
    RECORD.set(Record { entities, ..Record::default() });

    for frame in &case.0 {
        RECORD.with_borrow_mut(|record| {
            (record.frame, record.phase) = (record.frame + 1, "before");
            record.in_update = frame.in_update.clone();
        });
        frame.before.iter().for_each(|control| apply(app.world_mut(), control));
        app.insert_resource(TimeUpdateStrategy::ManualDuration(Duration::from_millis(frame.millis)));
        app.update();
        let statuses = RECORD
            .with_borrow(|record| record.handles.iter().flatten().map(|h| h.status()).collect::<Vec<_>>());
        say(format!("{statuses:?}"));
    }
    set_phase("after");
    (0..ENTITIES).for_each(|entity| apply(app.world_mut(), &Control::Despawn(entity)));
    RECORD.take().trace
}

fn apply(world: &mut World, control: &Control) {
    let entities = RECORD.with_borrow(|record| record.entities.clone());
    let was_touched = RECORD.with_borrow_mut(|record| {
        control.touches().is_some_and(|entity| mem::replace(&mut record.is_touched[entity], true))
    });
    let mut coroutines =
        |entity: usize, f: &dyn Fn(&mut Coroutines)| f(&mut world.get_mut(entities[entity]).unwrap());
    match *control {
        Control::Start { entity, clock, grouped, replace, ref body } => {
            let body = body.clone();
            let mut coroutine = Coroutine::new(move |co: Co| block(co, body)).clock(match clock {
                ClockKind::Virtual => Clock::Virtual,
                ClockKind::Real => Clock::Real,
                ClockKind::Fixed => Clock::Fixed,
            });
            if grouped {
                coroutine = coroutine.group("group");
            }
            if let Some(name) = replace {
                coroutine = coroutine.name(name.to_string()).replace();
            }
            let number = RECORD.with_borrow_mut(|record| (record.handles.len(), record.handles.push(None)).0);
            let handle = world.entity_mut(entities[entity]).start_coroutine(coroutine);
            RECORD.with_borrow_mut(|record| record.handles[number] = Some(handle));
        }
        Control::StartBare(..) if was_touched => {}
        Control::StartBare(entity, ref body) => {
            let body = body.clone();
            RECORD.with_borrow_mut(|record| record.handles.push(None));
            world.entity_mut(entities[entity]).insert(Coroutines::new(move |co: Co| block(co, body)));
        }
        Control::Stop(number) => handle(number).stop(),
        Control::Pause(number, true) => handle(number).pause(),
        Control::Pause(number, false) => handle(number).resume(),
        Control::Skip(number) => handle(number).skip(),
        Control::PauseEntity(entity, true) => coroutines(entity, &Coroutines::pause),
        Control::PauseEntity(entity, false) => coroutines(entity, &Coroutines::resume),
        Control::Speed(entity, speed) => coroutines(entity, &|all| all.set_speed(speed)),
        Control::Disable(entity, true) => _ = world.entity_mut(entities[entity]).insert(Disabled),
        Control::Disable(entity, false) => _ = world.entity_mut(entities[entity]).remove::<Disabled>(),
        Control::PauseGroup(true) => world.coroutine_group("group").pause(),
        Control::PauseGroup(false) => world.coroutine_group("group").resume(),
        Control::StopGroup => world.coroutine_group("group").stop(),
        Control::Despawn(entity) => {
            world.despawn(entities[entity]);
            let successor = world.spawn(Coroutines::default()).id();
            RECORD.with_borrow_mut(|record| {
                (record.entities[entity], record.is_touched[entity]) = (successor, false);
            });
        }
        Control::PauseTime(true) => world.resource_mut::<Time<Virtual>>().pause(),
        Control::PauseTime(false) => world.resource_mut::<Time<Virtual>>().unpause(),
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

fn block(co: Co, ops: Block) -> Pin<Box<dyn Future<Output = Result> + Send>> {
    let seconds = |millis: u64| millis as f64 / 1000.0;
    Box::pin(async move {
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
                Op::Tween(millis) => {
                    let steps = Arc::new(Mutex::new(Vec::new()));
                    let (canvas, shared) = (co.resource(|easel: &mut Easel| easel.0)?, steps.clone());
                    let record = move |_: &mut Canvas, k: f32| {
                        shared.lock().unwrap().push((f64::from(k) * millis as f64 * 1000.0).round() as u64);
                    };
                    co.on(canvas).tween(seconds(millis), record).await?;
                    say(format!("tween {:?}", steps.lock().unwrap()));
                }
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
                Op::Control(control) => co.world(|world| apply(world, &control)),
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
