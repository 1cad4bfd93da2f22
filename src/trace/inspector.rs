use super::{CoroutineTraces, WorldTraces};
use bevy_ecs::prelude::*;
use bevy_reflect::Reflect;

/// Shows the traces of all coroutines to inspectors, through reflection.
///
/// Tick `enabled` in the inspector, or set it in code. Until then nothing is gathered.
#[derive(Resource, Reflect, Debug, Default)]
#[reflect(Resource)]
#[non_exhaustive]
pub struct CoroutineInspector {
    /// Whether the other fields are refreshed at the end of each frame.
    pub enabled: bool,
    /// The traces as one printed text.
    pub text: String,
    /// The traces as of the last refresh.
    pub traces: CoroutineTraces,
    /// The last few coroutines that have ended.
    #[cfg(feature = "diagnostics")]
    pub endings: Vec<super::EndingTrace>,
}

pub(crate) fn refresh_inspector(world: &mut World) {
    let inspector = world.get_resource::<CoroutineInspector>();
    if inspector.is_some_and(|inspector| inspector.enabled) {
        let traces = world.coroutine_traces();
        *world.resource_mut() = CoroutineInspector {
            enabled: true,
            text: traces.to_string(),
            traces,
            #[cfg(feature = "diagnostics")]
            endings: world.coroutine_endings(),
        };
    }
}
