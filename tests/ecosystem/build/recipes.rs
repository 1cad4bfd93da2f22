//! Cuts the code out of `docs/recipes.md`, so that the tests run what readers see.

const PAGE: &str = include_str!("../../../docs/recipes.md");

/// Each recipe's heading in snake case, and its code after the page's imports.
pub fn extract() -> impl Iterator<Item = (String, String)> {
    let mut sections = PAGE.split("\n## ");
    let imports = code(sections.next().unwrap());
    sections.map(move |section| {
        let heading = section.lines().next().unwrap();
        (heading.to_lowercase().replace([' ', '-'], "_"), format!("{imports}{}", code(section)))
    })
}

fn code(section: &str) -> &str {
    assert_eq!(section.matches("```").count(), 2, "a recipe is to have one block of code: {section}");
    section.split("```").nth(1).and_then(|block| block.strip_prefix("rust")).expect("a block of Rust")
}

/// The changes that the page says make a recipe's bodies saved ones, and a function that registers them.
pub fn as_saved(code: &str) -> String {
    let mut saved =
        code.replace("async fn", "#[saved] async fn").replace("Coroutine::new", "SavedCoroutine::new");
    let mut registrations = String::new();
    for name in code.split("async fn ").skip(1).filter_map(|rest| rest.split('(').next()) {
        saved = saved.replace(&format!("{name}(co: Co"), &format!("{name}(co: SavedCo"));
        saved = saved.replace(&format!("({name})"), &format!("({name}())"));
        saved = saved.replace(&format!("|co: Co| {name}(co, "), &format!("{name}("));
        registrations += &format!("app.register_saved::<{name}>();");
    }
    format!("{saved}\nfn register(app: &mut App) {{ {registrations} }}")
}
