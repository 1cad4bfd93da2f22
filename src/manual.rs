//! The manual. These modules hold no code.

// The pages' snippets need all of Bevy, so `tests/ecosystem` runs them.
macro_rules! pages {
    ($($name:ident),*) => {$(
        // The first definition of a link wins, so these take the place of the pages' links to files.
        #[doc = "[Recipes]: crate::manual::recipes"]
        #[doc = "[Rules]: crate::manual::rules"]
        #[doc = "[Saving]: crate::manual::saving"]
        #[doc = "[Upgrading]: crate::manual::upgrading"]
        #[doc = ""]
        #[doc = include_str!(concat!("../docs/", stringify!($name), ".md"))]
        pub mod $name {}
    )*};
}

pages!(guide, recipes, rules, saving, unity, upgrading);
