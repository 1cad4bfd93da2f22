/// The last named segment of a type's path: `game::flash<game::Red>::{{closure}}` is `flash`.
pub(super) fn last_segment(path: &str) -> &str {
    let mut name = path;
    let (mut depth, mut start, mut previous) = (0_u32, 0, ' ');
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
