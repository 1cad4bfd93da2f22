use super::State;

/// Why a coroutine is stopped. Only feature `diagnostics` keeps it.
#[derive(Clone, Copy)]
pub(crate) enum Why {
    Handle,
    Entity,
    Name,
    Group,
    Replaced,
    ParentEnded,
    Despawned,
    ComponentWent,
    Disabled,
    #[cfg(feature = "state")]
    State,
    Exit,
    Failed,
    Itself,
    #[cfg(feature = "save")]
    Load,
}

#[cfg(feature = "diagnostics")]
impl Why {
    pub fn describe(self) -> &'static str {
        match self {
            Self::Handle => "its handle stopped it",
            Self::Entity => "all of its entity's were stopped",
            Self::Name => "it was stopped by its name",
            Self::Group => "its group was stopped",
            Self::Replaced => "a namesake replaced it",
            Self::ParentEnded => "its parent ended",
            Self::Despawned => "its entity was despawned",
            Self::ComponentWent => "the component that it belonged to was removed or overwritten",
            Self::Disabled => "its entity was disabled",
            #[cfg(feature = "state")]
            Self::State => "its state was left",
            Self::Exit => "the app exited",
            Self::Failed => "it failed",
            Self::Itself => "it stopped itself with `or_stop`",
            #[cfg(feature = "save")]
            Self::Load => "a load took its place",
        }
    }
}

impl State {
    /// The first reason stands.
    #[cfg(feature = "diagnostics")]
    pub fn note_stop(&mut self, why: Why) {
        if !self.has_ended() {
            self.control().stopped_because.get_or_insert(why);
        }
    }

    #[cfg(not(feature = "diagnostics"))]
    #[inline]
    pub fn note_stop(&mut self, _: Why) {}
}
