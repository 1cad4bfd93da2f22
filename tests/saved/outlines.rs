//! The check before a release.

use crate::harness::{test, *};
use bevy_yield::OutlineError;

/// What 0.1.1 wrote for [`released`]. Every later release must read it.
const STORED: &str = include_str!("saves/quest-v2.outline.ron");

#[derive(Clone, Reflect)]
enum Reward {
    Gold(u32),
    Sword,
}

#[saved(name = "quest")]
async fn released(co: SavedCo, reward: Reward) {
    let _lock = co.on_drop(|_| say("unlocks"));
    nap(1.0, "Find my ring.").await;
    for wolf in 0..3 {
        co.message::<Hit>().await;
        say(wolf);
    }
    co.seconds(2.0).await;
    say(matches!(reward, Reward::Sword));
}

#[test]
fn a_build_fits_its_own_outline_however_the_file_was_saved() {
    let game = game_with::<released>();
    assert_eq!(game.0.saved_outline(), STORED.replace("\r\n", "\n"));
    for text in [STORED.to_owned(), format!("\u{feff}{}", STORED.replace('\n', "\r\n"))] {
        assert_eq!(game.0.check_saved_outline(&text).unwrap(), Default::default());
    }
}

#[test]
fn it_lists_what_would_be_refused_and_what_is_only_a_guess() {
    #[saved(name = "quest")]
    async fn patched(co: SavedCo, reward: Reward) {
        let _lock = co.on_drop(|_| say("unlocks"));
        nap(1.0, "Find my necklace.").await;
        for wolf in 0..3 {
            co.message::<Hit>().await;
            say(wolf);
        }
        say(matches!(reward, Reward::Sword));
    }
    let check = game_with::<patched>().0.check_saved_outline(STORED).unwrap();
    let [misfit] = &check.misfits[..] else { panic!("{check}") };
    assert_eq!((&*misfit.body, &*misfit.text), ("quest", "co.seconds(2.0)"));
    assert!(misfit.why.to_string().contains(&format!("#[saved(at = \"{}\")]", misfit.place)));
    assert_one(check.guesses, &["Find my ring.", "Find my necklace.", "outlines.rs"]);
}

#[test]
fn it_finds_a_variant_that_has_gone_and_a_body_that_is_not_registered() {
    #[derive(Clone, Reflect)]
    enum Reward {
        Gold(u32),
    }
    #[saved(name = "quest")]
    async fn patched(co: SavedCo, reward: Reward) {
        co.seconds(2.0).await;
        say(matches!(reward, Reward::Gold(1)));
    }
    let check = game_with::<patched>().0.check_saved_outline(STORED).unwrap();
    assert!(check.misfits[0].why.to_string().contains("Sword"), "{check}");
    let check = Game::new().0.check_saved_outline(STORED).unwrap();
    assert_eq!(check.misfits[0].why, SaveError::Unregistered("quest".into()));
}

#[test]
fn a_file_that_is_no_outline_is_an_error() {
    let game = Game::new();
    for text in ["", &STORED[..STORED.len() / 2], crate::format::RON] {
        assert!(matches!(game.0.check_saved_outline(text), Err(OutlineError::Damaged(_))));
    }
    let newer = STORED.replacen("version: 2", "version: 3", 1);
    assert_eq!(game.0.check_saved_outline(&newer), Err(OutlineError::NewerVersion(3)));
}
