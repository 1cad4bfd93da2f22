//! Telling one body from another, and naming it.

use crate::{error::Site, sync::Lock};
use core::any::{TypeId, type_name};
use std::{collections::BTreeMap, sync::LazyLock};

/// Equal for two runs of one body.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Identity(TypeId, Option<(&'static str, Site)>);

/// What is known of a body before it runs.
pub(crate) struct BodyKind {
    type_name: fn() -> &'static str,
    pub identity: Identity,
}

impl BodyKind {
    pub fn of<Fut: 'static>() -> &'static Self {
        const { &Self { type_name: type_name::<Fut>, identity: Identity(TypeId::of::<Fut>(), None) } }
    }

    /// For a body whose future has the same type as others', such as one that runs an iterator.
    pub fn made_at(name: &str, site: Site) -> &'static Self {
        // There is one for each such line of code, so they are never freed.
        static KINDS: LazyLock<Lock<BTreeMap<(Site, String), &BodyKind>>> = LazyLock::new(Lock::default);
        KINDS.with(|kinds| {
            *kinds.entry((site, name.to_owned())).or_insert_with(|| {
                let identity = Identity(TypeId::of::<Self>(), Some((name.to_owned().leak(), site)));
                Box::leak(Box::new(Self { type_name: type_name::<Self>, identity }))
            })
        })
    }

    /// For a saved body, which has one name in saves, in traces and for `stop_named`.
    #[cfg(feature = "save")]
    pub fn named<F: 'static>(name: &'static str) -> Self {
        let identity = Identity(TypeId::of::<F>(), Some((name, core::panic::Location::caller())));
        Self { type_name: type_name::<F>, identity }
    }

    pub fn name(&self) -> &'static str {
        self.identity.1.map_or_else(|| last_segment((self.type_name)()), |(name, _)| name)
    }
}

/// The last named segment of a type's path: `game::flash<game::Red>::{{closure}}` is `flash`.
pub(crate) fn last_segment(path: &str) -> &str {
    let mut name = path;
    let mut depth = 0_u32;
    let mut start = 0;
    let mut previous = ' ';
    for (at, character) in path.char_indices().chain([(path.len(), ':')]) {
        if !(character.is_alphanumeric() || character == '_') {
            if depth == 0 && start < at {
                name = &path[start..at];
            }
            start = at + character.len_utf8();
        }
        match character {
            '<' | '{' | '(' | '[' => depth += 1,
            '>' if previous == '-' => {}
            '>' | '}' | ')' | ']' => depth = depth.saturating_sub(1),
            _ => {}
        }
        previous = character;
    }
    name
}

#[cfg(test)]
mod tests {
    use super::last_segment;

    #[test]
    fn paths_generics_and_closures_are_cut() {
        for (path, name) in [
            ("game::flash::{{closure}}", "flash"),
            ("game::setup::{{closure}}::{{closure}}", "setup"),
            ("game::fade<game::Red, fn() -> a::B>::{{closure}}", "fade"),
            ("<game::Boss as game::Ai>::think::{{closure}}", "think"),
            ("core::future::ready::Ready<()>", "Ready"),
            ("spiel::grüßen::{async_fn_env#0}", "grüßen"),
        ] {
            assert_eq!(last_segment(path), name);
        }
    }
}
