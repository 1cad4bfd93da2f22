//! A crate of its own, since `tracing` decides for the whole process whether a span is of interest.

#![cfg(feature = "diagnostics")]

mod common;

use common::*;

#[test]
fn each_resume_has_a_span() {
    use tracing::{Event, Id, Metadata, span};

    struct Spans;
    impl tracing::Subscriber for Spans {
        fn enabled(&self, metadata: &Metadata) -> bool {
            metadata.target().starts_with("bevy_yield")
        }
        fn new_span(&self, span: &span::Attributes) -> Id {
            say(format!("{} {}", span.metadata().name(), span.values()));
            Id::from_u64(1)
        }
        fn record(&self, _: &Id, _: &span::Record) {}
        fn record_follows_from(&self, _: &Id, _: &Id) {}
        fn event(&self, _: &Event) {}
        fn enter(&self, _: &Id) {}
        fn exit(&self, _: &Id) {}
    }
    tracing::subscriber::with_default(Spans, || {
        let mut game = Game::new();
        game.start(Coroutine::new(|co: Co| co.next_frame()).name("blink"));
        game.step(1);
    });
    assert_said(["0 coroutine {name: \"blink\"}", "1 coroutine {name: \"blink\"}"]);
}
