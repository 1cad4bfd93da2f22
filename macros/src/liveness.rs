//! Which variables are still needed when each segment begins. Only those are saved.

use crate::graph::{Graph, Locals};

/// By segment, what it or a later one reads before declaring it.
pub fn live_at_starts(graph: &Graph) -> Vec<Locals> {
    let mut live: Vec<_> = graph.segments.iter().map(|segment| &segment.taken | &segment.kept).collect();
    // Backwards, so that only loops need another round.
    let mut has_grown = true;
    while core::mem::take(&mut has_grown) {
        for (id, segment) in graph.segments.iter().enumerate().rev() {
            for jump in &segment.jumps {
                for local in &live[jump.to] - &jump.declared {
                    has_grown |= live[id].insert(local);
                }
            }
        }
    }
    live
}
