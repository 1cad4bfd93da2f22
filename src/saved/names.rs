//! The types that a save names, where no variable's type says what they are: the components that guards
//! restore, and what subscriptions listen for. Like the code that they stand for, they belong to the process.

use crate::sync::Lock;
use core::any::{Any, TypeId};
use std::sync::Arc;

struct Named {
    kind: &'static str,
    type_name: &'static str,
    entry: Arc<dyn Any + Send + Sync>,
}

static ALL: Lock<Vec<Named>> = Lock::new(Vec::new());

pub(super) fn add<E: Any + Send + Sync>(kind: &'static str, type_name: &'static str, entry: E) {
    let is_same =
        |it: &Named| (it.kind, it.type_name, (*it.entry).type_id()) == (kind, type_name, TypeId::of::<E>());
    ALL.with(|all| {
        if !all.iter().any(is_same) {
            all.push(Named { kind, type_name, entry: Arc::new(entry) });
        }
    });
}

/// A type that has moved to another module is still found, unless that leaves a choice.
pub(super) fn find<E: Any + Copy>(kind: &str, type_name: &str) -> Option<(&'static str, &'static str, E)> {
    ALL.with(|all| {
        let of_kind = all.iter().filter(|it| it.kind == kind);
        let entries = of_kind.filter_map(|it| Some((it.kind, it.type_name, *it.entry.downcast_ref::<E>()?)));
        if let Some(exact) = entries.clone().find(|it| it.1 == type_name) {
            return Some(exact);
        }
        let mut namesakes = entries.filter(|it| without_paths(it.1) == without_paths(type_name));
        namesakes.next().filter(|_| namesakes.next().is_none())
    })
}

/// `a::Add<b::Stunned>` is `Add<Stunned>`.
pub(super) fn without_paths(type_name: &str) -> String {
    let mut short = String::new();
    for part in type_name.split_inclusive(|it: char| !it.is_alphanumeric() && it != '_' && it != ':') {
        short += part.rsplit("::").next().unwrap_or(part);
    }
    short
}
