//! A wait from the public API alone, of which the macro knows nothing.

use crate::harness::{test, *};
use bevy_yield::{Until, Wait, WaitContext};

/// Tries a door less and less often, and gives how many tries it took.
#[derive(Clone, Reflect)]
struct BackOff {
    door: Entity,
    tries: u32,
    co: Co,
}

impl Wait for BackOff {
    type Output = u32;

    fn check(&mut self, _: &mut WaitContext) -> ControlFlow<u32, Until> {
        self.tries += 1;
        say(format!("try {}", self.tries));
        if self.co.on(self.door).get::<Health>().is_ok() {
            return ControlFlow::Break(self.tries);
        }
        ControlFlow::Continue(Until::seconds(0.1 * f64::from(self.tries)))
    }
}

#[saved]
async fn enter(co: SavedCo, door: Entity) {
    let tries = co.wait_for(BackOff { door, tries: 0, co: *co }).await;
    say(format!("in after {tries}"));
}

#[test]
fn it_is_saved_in_the_middle_and_hears_nothing_of_a_load() {
    let set_up = |game: &mut Game| {
        let door = game.spawn(()).id();
        owner(enter(door), game);
        door
    };
    let open = |game: &mut Game, door: Entity, frame: u32| {
        if frame == 4 {
            game.entity_mut(door).insert(Health(0.0));
        }
    };
    assert_plays::<enter, _>(7, set_up, open, ["0 try 1", "1 try 2", "3 try 3", "6 try 4", "6 in after 4"]);
}

#[test]
fn a_sleep_in_a_variable_counts_from_its_await() {
    #[saved]
    async fn later(co: SavedCo) {
        let nap = co.seconds(0.2);
        nap.await;
        say("up");
    }
    assert_says(later, 3, ["2 up"]);
}
