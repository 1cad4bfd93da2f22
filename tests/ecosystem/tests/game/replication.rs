//! `bevy_replicon` sends the component to a client, which holds it and does not run it.

use bevy::{prelude::*, state::app::StatesPlugin, time::TimeUpdateStrategy};
use bevy_replicon::{prelude::*, test_app::ServerTestAppExt};
use bevy_yield::{SavedInert, prelude::*};
use core::time::Duration;

#[derive(Component, serde::Serialize, serde::Deserialize)]
struct Shot;

#[saved]
async fn turret(co: SavedCo) {
    for _ in 0..3 {
        co.seconds(0.25).await;
        co.spawn((Shot, Replicated));
    }
}

struct Network {
    server: App,
    client: App,
    turret: Entity,
}

impl Network {
    /// The client has four frames for each of the server's.
    fn new() -> Self {
        let [mut server, mut client] = [100, 25].map(|millis| {
            let mut app = App::new();
            let replicon = RepliconPlugins.set(ServerPlugin::new(PostUpdate));
            app.add_plugins((MinimalPlugins, StatesPlugin, replicon, CoroutinePlugin::default()))
                .insert_resource(TimeUpdateStrategy::ManualDuration(Duration::from_millis(millis)))
                .replicate::<SavedCoroutines>()
                .replicate::<Shot>()
                .register_required_components::<Remote, SavedInert>()
                .register_saved::<turret>()
                .fail_on_coroutine_error()
                .finish();
            app
        });
        server.connect_client(&mut client);
        let turret = server.world_mut().spawn((Replicated, SavedCoroutines::new(turret()))).id();
        Self { server, client, turret }
    }

    /// Gives the bytes that the server has sent.
    fn tick(&mut self) -> usize {
        self.server.update();
        let messages = self.server.world().resource::<ServerMessages>();
        let sent = messages.iter_sent().map(|(.., message)| message.len()).sum();
        self.server.exchange_with_client(&mut self.client);
        for _ in 0..4 {
            self.client.update();
        }
        self.server.exchange_with_client(&mut self.client);
        sent
    }
}

#[test]
fn a_client_has_the_servers_state_and_sees_each_shot_once() {
    let mut network = Network::new();
    let state = |app: &mut App| {
        let world = app.world_mut();
        let checksum = world.query::<&SavedCoroutines>().single(world).unwrap().checksum();
        (checksum, world.query::<&Shot>().iter(world).count())
    };
    for _ in 0..15 {
        network.tick();
        assert_eq!(state(&mut network.client), state(&mut network.server));
    }
    assert_eq!(state(&mut network.client).1, 3);
}

#[test]
fn a_paused_coroutine_sends_nothing() {
    let mut network = Network::new();
    assert!(network.tick() > 0);
    network.server.world_mut().get_mut::<SavedCoroutines>(network.turret).unwrap().pause();
    let sent: Vec<_> = (0..8).map(|_| network.tick()).collect();
    assert_eq!(sent[3..], [0; 5]);
}
