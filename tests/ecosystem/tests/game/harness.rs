//! `DefaultPlugins` with no GPU, ten frames per second, and a player's hands.

use bevy::{
    input::{
        ButtonState,
        keyboard::{Key, KeyboardInput},
        mouse::MouseButtonInput,
    },
    log::LogPlugin,
    prelude::*,
    render::{RenderPlugin, settings::WgpuSettings},
    time::TimeUpdateStrategy,
    window::{PrimaryWindow, WindowEvent},
    winit::WinitPlugin,
};
use bevy_yield::{IntoCoroutine, prelude::*};
use core::time::Duration;

pub fn game() -> App {
    game_with(|_: &mut App| {})
}

pub fn game_with<M>(plugins: impl bevy::app::Plugins<M>) -> App {
    let no_gpu = WgpuSettings { backends: None, ..default() };
    let bevy = DefaultPlugins
        .set(RenderPlugin { render_creation: no_gpu.into(), ..default() })
        .set(AssetPlugin { file_path: "../../assets".into(), ..default() })
        .disable::<WinitPlugin>()
        .disable::<LogPlugin>();
    let mut app = App::new();
    app.add_plugins((bevy, CoroutinePlugin::default()))
        .add_plugins(plugins)
        .insert_resource(TimeUpdateStrategy::ManualDuration(Duration::from_millis(100)))
        .fail_on_coroutine_error();
    app.finish();
    app.spawn(Camera2d);
    app.step_frames(1);
    app
}

pub trait Play {
    fn spawn(&mut self, bundle: impl Bundle) -> Entity;
    fn start<B: IntoCoroutine>(&mut self, body: B) -> CoroutineHandle<B::Value>;
    fn command<T>(&mut self, give: impl FnOnce(&mut Commands) -> T) -> T;
    fn get<C: Component>(&self, entity: Entity) -> &C;
    fn position(&self, entity: Entity) -> Vec3;
    fn all<C: Component>(&mut self) -> Vec<Entity>;
    /// Presses and releases a key in the next frame.
    fn tap(&mut self, key: KeyCode) -> &mut Self;
    fn point_at(&mut self, position: Vec2) -> &mut Self;
    /// Presses the button for one frame, and releases it in the next.
    fn click(&mut self) -> &mut Self;
}

impl Play for App {
    fn spawn(&mut self, bundle: impl Bundle) -> Entity {
        self.world_mut().spawn(bundle).id()
    }

    fn start<B: IntoCoroutine>(&mut self, body: B) -> CoroutineHandle<B::Value> {
        self.world_mut().start_coroutine(body)
    }

    fn command<T>(&mut self, give: impl FnOnce(&mut Commands) -> T) -> T {
        let result = give(&mut self.world_mut().commands());
        self.world_mut().flush();
        result
    }

    fn get<C: Component>(&self, entity: Entity) -> &C {
        self.world().get(entity).unwrap()
    }

    fn position(&self, entity: Entity) -> Vec3 {
        self.get::<Transform>(entity).translation
    }

    fn all<C: Component>(&mut self) -> Vec<Entity> {
        self.world_mut().query_filtered::<Entity, With<C>>().iter(self.world()).collect()
    }

    fn tap(&mut self, key_code: KeyCode) -> &mut Self {
        let window = self.all::<PrimaryWindow>()[0];
        for state in [ButtonState::Pressed, ButtonState::Released] {
            let logical_key = Key::Dead(None);
            let input = KeyboardInput { key_code, logical_key, state, text: None, repeat: false, window };
            self.world_mut().write_message(input);
        }
        self.step_frames(1)
    }

    fn point_at(&mut self, position: Vec2) -> &mut Self {
        let window = self.all::<PrimaryWindow>()[0];
        self.world_mut().write_message(WindowEvent::from(CursorMoved { window, position, delta: None }));
        self.step_frames(1)
    }

    fn click(&mut self) -> &mut Self {
        let window = self.all::<PrimaryWindow>()[0];
        for state in [ButtonState::Pressed, ButtonState::Released] {
            let input = MouseButtonInput { button: MouseButton::Left, state, window };
            self.world_mut().write_message(WindowEvent::from(input));
            self.step_frames(1);
        }
        self
    }
}
