//! Imports between the library's modules point one way: up the tables in `docs/architecture.md`.

use std::{fs, path::Path};

/// The modules in the first column of the table that has this heading, in its order.
fn layers(heading: &str) -> Vec<String> {
    let page = fs::read_to_string("docs/architecture.md").unwrap();
    let table =
        page.lines().skip_while(|line| !line.starts_with(heading)).take_while(|line| line.starts_with('|'));
    let cells = table.skip(2).map(|row| row.split('|').nth(1).unwrap());
    cells.flat_map(|cell| cell.split(',')).map(|name| name.trim().trim_matches('`').to_owned()).collect()
}

/// The code of a file or of all in a folder, without comments, which may link to anything.
fn code(path: &Path) -> String {
    match fs::read_dir(path) {
        Ok(folder) => folder.map(|entry| code(&entry.unwrap().path())).collect(),
        Err(_) => {
            let text = fs::read_to_string(path).unwrap_or_default();
            text.lines().flat_map(|line| line.split("//").next()).collect()
        }
    }
}

/// The first segment of each path that follows `prefix`, as in `a::X` or `{a::{X, Y}, b}`.
fn imports<'a>(code: &'a str, prefix: &str) -> Vec<&'a str> {
    let mut found = Vec::new();
    for rest in code.split(prefix).skip(1) {
        let (mut depth, mut starts) = (0, Vec::new());
        for (at, character) in rest.char_indices() {
            depth += i32::from(character == '{') - i32::from(character == '}');
            if depth == 0 {
                starts.extend((at == 0).then_some(0));
                break;
            }
            starts.extend((depth == 1 && "{,".contains(character)).then_some(at + 1));
        }
        let word = |start: usize| {
            rest[start..].trim_start().split(|it: char| !it.is_alphanumeric() && it != '_').next()
        };
        found.extend(starts.into_iter().filter_map(word).filter(|word| !word.is_empty()));
    }
    found
}

#[test]
fn both_forms_of_import_are_found() {
    assert_eq!(imports("use crate::{a::{X, Y}, b, }; crate::c::f(1, 2);", "crate::"), ["a", "b", "c"]);
}

#[test]
fn each_module_imports_only_from_earlier_ones() {
    let layers = layers("| Module |");
    for entry in fs::read_dir("src").unwrap() {
        let path = entry.unwrap().path();
        let module = path.file_stem().unwrap().to_str().unwrap();
        if module == "lib" {
            continue;
        }
        let place = layers.iter().position(|layer| layer == module);
        let allowed = &layers[..=place.unwrap_or_else(|| panic!("`{module}` is not in the table of layers"))];
        for import in imports(&code(&path), "crate::") {
            assert!(allowed.iter().any(|layer| layer == import), "`{module}` imports `crate::{import}`");
        }
    }
}

#[test]
fn each_file_of_saved_imports_only_from_earlier_ones() {
    let layers = layers("| In `src/saved/` |");
    let mut count = 0;
    for entry in fs::read_dir("src/saved").unwrap() {
        let path = entry.unwrap().path();
        let module = path.file_stem().unwrap().to_str().unwrap();
        let place = layers.iter().position(|layer| layer == module);
        let later = &layers[1 + place.unwrap_or_else(|| panic!("`{module}` is not in the table of files"))..];
        let code = code(&path);
        for import in [imports(&code, "super::"), imports(&code, "saved::")].concat() {
            assert!(later.iter().all(|layer| layer != import), "`saved::{module}` imports `saved::{import}`");
            count += 1;
        }
    }
    assert!(count > layers.len());
}
