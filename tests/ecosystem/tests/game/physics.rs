use crate::harness::*;
use avian2d::prelude::*;
use bevy::{prelude::*, time::TimeUpdateStrategy};
use core::time::Duration;

fn game_at(fps: u32) -> App {
    let mut app = game_with(PhysicsPlugins::default());
    app.insert_resource(TimeUpdateStrategy::ManualDuration(Duration::from_secs(1) / fps));
    let mut fixed = app.world_mut().resource_mut::<Time<Fixed>>();
    fixed.discard_overstep(Duration::MAX);
    app
}

mod await_a_collision {
    use crate::harness::*;
    recipe!("await_a_collision");

    #[derive(Resource, Default)]
    struct Steps(Vec<f32>);

    /// The ball's upward speed at the start of each fixed step.
    fn run_over_a_mine(fps: u32) -> Vec<f32> {
        let mut app = super::game_at(fps);
        let record = |ball: Single<&LinearVelocity>, mut steps: ResMut<Steps>| steps.0.push(ball.y);
        app.init_resource::<Steps>().insert_resource(Gravity::ZERO).add_systems(FixedUpdate, record);
        app.command(lay_mine);
        let roll = (Transform::from_xyz(-2.0, 0.0, 0.0), LinearVelocity(Vec2::X * 2.0));
        app.spawn((RigidBody::Dynamic, Collider::circle(0.5), roll));
        assert_eq!(app.step_frames(fps).all::<Sensor>(), []);
        app.world().resource::<Steps>().0[..60].to_vec()
    }

    #[test]
    fn the_mine_goes_off_in_the_same_step_at_any_frame_rate() {
        let speeds = run_over_a_mine(64);
        // They touch after 16 steps, the next one notices, and the fuse takes 32.
        assert_eq!(speeds.iter().position(|&speed| speed == 20.0), Some(49));
        assert_eq!([run_over_a_mine(10), run_over_a_mine(144)], [speeds.clone(), speeds]);
    }
}

mod move_a_body {
    use crate::harness::*;
    recipe!("move_a_body");

    #[test]
    fn the_lift_carries_a_crate_and_stops_at_the_same_height_at_any_frame_rate() {
        for fps in [10, 64] {
            let mut app = super::game_at(fps);
            let lift = app.command(build_lift);
            let cargo =
                app.spawn((RigidBody::Dynamic, Collider::circle(0.5), Transform::from_xyz(0.0, 0.75, 0.0)));
            app.step_frames(fps * 5 / 2);
            assert!((app.position(lift).y - 3.0).abs() < 0.001, "{}", app.position(lift));
            assert!((app.position(cargo).y - 3.75).abs() < 0.02, "{}", app.position(cargo));
        }
    }

    #[test]
    fn the_lift_is_drawn_between_the_steps() {
        let mut app = super::game_at(128);
        let lift = app.command(build_lift);
        app.step_frames(8);
        let heights = [(); 5].map(|()| app.step_frames(1).position(lift).y);
        assert!(heights.windows(2).all(|pair| (pair[1] - pair[0] - 2.0 / 128.0).abs() < 1e-5), "{heights:?}");
    }
}
