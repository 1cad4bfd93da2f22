//! Wakes, signals and handles from other threads. These run frames until the threads are done, so
//! they count on no timing.

use crate::common::*;
use std::{
    sync::{
        Arc, Barrier,
        atomic::{AtomicUsize, Ordering::SeqCst},
    },
    thread,
};

fn step_until(game: &mut Game, is_done: impl Fn() -> bool) {
    for _ in 0..1_000_000 {
        if is_done() {
            return;
        }
        game.step(1);
        thread::yield_now();
    }
    panic!("still waiting:\n{}", game.coroutine_traces());
}

#[native_test]
fn background_work_runs_beside_the_frames() {
    let mut game = Game::new();
    let (open, gate) = std::sync::mpsc::channel();
    let handle = game.start(|co: Co| async move { Ok(co.background(move || gate.recv().unwrap()).await) });
    game.step(3);
    assert_eq!(handle.status(), CoroutineStatus::Running);
    open.send(7).unwrap();
    step_until(&mut game, || handle.status().is_over());
    assert_eq!(handle.take(), Some(7));
}

#[native_test]
fn a_panic_in_the_background_fails_only_its_coroutine() {
    let mut game = Game::new();
    let failing = game.start(|co: Co| co.background::<()>(|| blow_up()));
    let other = game.start(|co: Co| co.background(|| {}));
    step_until(&mut game, || failing.status().is_over() && other.status().is_over());
    assert_eq!([failing.status(), other.status()], [CoroutineStatus::Failed, CoroutineStatus::Finished]);
    assert_one(errors(), &["boom"]);
}

#[native_test]
fn no_signal_is_lost_or_reordered() {
    let mut game = Game::new();
    let handle = game.start(|co: Co| async move {
        let (sender, mut numbers) = co.signal();
        for (thread, sender) in vec![sender; 4].into_iter().enumerate() {
            thread::spawn(move || (0..5000).try_for_each(|number| sender.send((thread, number))));
        }
        let mut next = [0; 4];
        while let Ok((thread, number)) = numbers.next().await {
            assert_eq!(number, next[thread]);
            next[thread] += 1;
        }
        Ok(next)
    });
    step_until(&mut game, || handle.status().is_over());
    assert_eq!(handle.take(), Some([5000; 4]));
}

#[native_test]
fn no_wake_is_lost_when_it_races_the_first_poll() {
    let mut game = Game::at_fps(1000);
    let (to_thread, requests) = std::sync::mpsc::channel::<futures_channel::oneshot::Sender<()>>();
    thread::spawn(move || requests.iter().try_for_each(|reply| reply.send(())));
    let handle = game.start(|co: Co| async move {
        for _ in 0..3000 {
            let (reply, replied) = futures_channel::oneshot::channel();
            to_thread.send(reply)?;
            // Each call is a new body, whose waker is not its own yet.
            co.call(|_: Co| replied).await?;
        }
        Ok(())
    });
    step_until(&mut game, || handle.status().is_over());
    assert_eq!(handle.status(), CoroutineStatus::Finished);
}

#[native_test]
fn handles_signals_and_waiters_race_with_stops_and_despawns() {
    const COUNT: usize = 300;
    for seed in 0..10 {
        let mut game = Game::new();
        let (begun, cleaned) = (Arc::new(AtomicUsize::new(0)), Arc::new(AtomicUsize::new(0)));
        let (to_threads, senders) = std::sync::mpsc::channel();
        let mut start = |_| {
            let (begun, cleaned, to_threads) = (begun.clone(), cleaned.clone(), to_threads.clone());
            game.start_owned(|co: Co| async move {
                begun.fetch_add(1, SeqCst);
                co.on_end(move |_| _ = cleaned.fetch_add(1, SeqCst));
                let (sender, mut signals) = co.signal();
                to_threads.send(sender).unwrap();
                loop {
                    race((signals.next(), co.call(|co: Co| co.next_frame()))).await;
                }
            })
        };
        let (entities, handles): (Vec<_>, Vec<CoroutineHandle>) = (0..COUNT).map(&mut start).unzip();
        let senders: Vec<_> = senders.try_iter().collect();
        let barrier = Barrier::new(3);

        thread::scope(|scope| {
            let meddler = scope.spawn(|| {
                barrier.wait();
                let mut rng = fastrand::Rng::with_seed(seed);
                for (index, handle) in handles.iter().enumerate() {
                    for _ in 0..20 {
                        let other = rng.usize(..COUNT);
                        _ = senders[other].send(());
                        drop(handles[other].hold());
                        [CoroutineHandle::pause, CoroutineHandle::resume, CoroutineHandle::skip]
                            [rng.usize(..3)](&handles[other]);
                    }
                    if index % 3 != 0 {
                        handle.stop();
                    }
                }
            });
            let waiter = scope.spawn(|| {
                barrier.wait();
                handles
                    .iter()
                    .all(|handle| bevy_tasks::block_on(handle.finished()) == CoroutineStatus::Stopped)
            });
            barrier.wait();
            for &entity in entities.iter().step_by(3) {
                game.despawn(entity);
                game.step(1);
            }
            step_until(&mut game, || meddler.is_finished() && waiter.is_finished());
            assert!(waiter.join().unwrap());
        });
        assert_eq!([begun.load(SeqCst), cleaned.load(SeqCst)], [COUNT; 2]);
        assert_said([]);
    }
}
