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
