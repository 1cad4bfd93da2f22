use crate::{age::Age, task::Task};
use bevy_platform::collections::{HashMap, HashSet};
use std::sync::Arc;

/// The start orders of the coroutines on cycles of awaited handles that can be reached from `starts`.
pub(super) fn cycles(starts: impl Iterator<Item = Arc<Task>>) -> HashSet<Age> {
    let awaited = |task: &Task| -> Vec<Arc<Task>> {
        task.with(|state| {
            state.waits.iter().filter_map(|(id, _)| state.stack.extra(id)?.awaited.clone()).collect()
        })
    };
    // Tarjan's components, without recursion: `low` is `None` once a component is closed.
    let mut low = HashMap::<Age, Option<usize>>::new();
    let mut open = Vec::new();
    let mut cycles = HashSet::new();
    let mut path: Vec<(Age, usize, Vec<Arc<Task>>)> = Vec::new();
    let mut starts = starts.fuse();
    loop {
        let next = match path.last_mut() {
            Some((.., unvisited)) => unvisited.pop(),
            None => starts.next(),
        };
        let reached = match next.map(|task| (task.order(), task)) {
            Some((id, task)) if !low.contains_key(&id) => {
                low.insert(id, Some(open.len()));
                path.push((id, open.len(), awaited(&task)));
                open.push(id);
                continue;
            }
            Some((id, _)) => id,
            None => {
                let Some((id, position, _)) = path.pop() else {
                    return cycles;
                };
                if low[&id] == Some(position) {
                    let component = open.split_off(position);
                    low.extend(component.iter().map(|&member| (member, None)));
                    cycles.extend(component.iter().filter(|_| component.len() > 1));
                }
                id
            }
        };
        if let (Some((from, ..)), Some(reached)) = (path.last(), low[&reached]) {
            low.insert(*from, low[from].min(Some(reached)));
        }
    }
}
