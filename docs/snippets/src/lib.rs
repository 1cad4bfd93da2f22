//! Stands in for the `bevy` crate, so that `cargo test` compiles the manual's snippets as written.

pub use {bevy_ecs as ecs, bevy_input as input, bevy_time as time};

pub mod prelude {
    pub use crate::MinimalPlugins;
    pub use {
        bevy_app::prelude::*, bevy_curve::prelude::*, bevy_ecs::prelude::*, bevy_input::prelude::*,
        bevy_math::prelude::*, bevy_time::prelude::*, bevy_transform::prelude::*,
    };
}

pub struct MinimalPlugins;

impl bevy_app::Plugin for MinimalPlugins {
    fn build(&self, app: &mut bevy_app::App) {
        app.add_plugins((bevy_time::TimePlugin, bevy_app::ScheduleRunnerPlugin::default()));
    }
}

macro_rules! pages {
    ($($name:ident = $path:literal),*) => {$(
        #[cfg(doctest)]
        #[doc = include_str!($path)]
        mod $name {}
    )*};
}

pages!(
    readme = "../../../README.md",
    architecture = "../../architecture.md",
    guide = "../../guide.md",
    performance = "../../performance.md",
    rules = "../../rules.md",
    saving = "../../saving.md",
    unity = "../../unity.md"
);
