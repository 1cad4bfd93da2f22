//! A tool that reads traces over HTTP.

use crate::harness::*;
use std::{net::TcpListener, thread};

recipe!("remote_traces");

/// The game runs until it has answered.
fn ask(app: &mut App, port: u16, request: &'static str) -> String {
    let post = move || {
        let agent = ureq::Agent::config_builder().proxy(None).build().new_agent();
        agent.post(format!("http://127.0.0.1:{port}")).send(request)?.body_mut().read_to_string()
    };
    // The server is up some frames after the app.
    for _ in 0..10_000 {
        let tool = thread::spawn(post);
        while !tool.is_finished() {
            app.update();
        }
        if let Ok(answer) = tool.join().unwrap() {
            return answer;
        }
    }
    panic!("the game never answered");
}

async fn wait_for_dawn(co: Co) {
    co.seconds(f64::INFINITY).await;
}

#[test]
fn a_tool_turns_traces_on_and_reads_them() {
    let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
    let mut app = game_with(move |app: &mut App| plugin(app, port));
    app.world_mut().spawn((Name::new("Smith"), Coroutines::new(wait_for_dawn)));
    let enabled = ask(&mut app, port, ENABLE);
    assert!(!enabled.contains("error"), "{enabled}");
    let answer = ask(app.step_frames(1), port, READ);
    assert!(
        answer.contains(r#""name":"wait_for_dawn""#) && answer.contains(r#""entity_name":"Smith""#),
        "{answer}"
    );
}
