//! Compiles and runs the snippets of the README and the manual. The recipes have tests of their own.

macro_rules! pages {
    ($($name:ident = $path:literal),*) => {$(
        #[cfg(doctest)]
        #[doc = include_str!($path)]
        mod $name {}
    )*};
}

pages!(
    readme = "../../../README.md",
    architecture = "../../../docs/architecture.md",
    guide = "../../../docs/guide.md",
    performance = "../../../docs/performance.md",
    rules = "../../../docs/rules.md",
    saving = "../../../docs/saving.md",
    unity = "../../../docs/unity.md"
);
