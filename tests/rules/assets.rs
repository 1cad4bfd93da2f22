//! Loading real files. Bevy reads them on other threads, so these count no frames.

use crate::common::*;
use bevy_asset::{AssetLoader, LoadContext, io::Reader, prelude::*};
use bevy_reflect::TypePath;
use std::{fs, path::PathBuf};

/// A file of one line: a number, or the name of another such file.
#[derive(Asset, TypePath)]
struct Number {
    value: u32,
    #[dependency]
    next: Option<Handle<Number>>,
}

#[derive(TypePath)]
struct NumberLoader;

impl AssetLoader for NumberLoader {
    type Asset = Number;
    type Settings = ();
    type Error = BevyError;

    async fn load(&self, reader: &mut dyn Reader, (): &(), context: &mut LoadContext<'_>) -> Result<Number> {
        let mut bytes = Vec::new();
        reader.read_to_end(&mut bytes).await?;
        let text = String::from_utf8(bytes)?;
        Ok(match text.ends_with(".number") {
            true => Number { value: 0, next: Some(context.load(text)) },
            false => Number { value: text.parse()?, next: None },
        })
    }

    fn extensions(&self) -> &[&str] {
        &["number"]
    }
}

/// Runs a body to its end, in an app whose asset folder it is given.
fn run<Fut>(name: &str, body: impl FnOnce(Co, PathBuf) -> Fut + Send + 'static)
where
    Fut: Future<Output = Result> + Send + 'static,
{
    let folder = PathBuf::from(env!("CARGO_TARGET_TMPDIR")).join(name);
    _ = fs::remove_dir_all(&folder);
    fs::create_dir_all(&folder).unwrap();
    for (file, text) in
        [("good", "7"), ("broken", "seven"), ("link", "good.number"), ("dead_link", "no.number")]
    {
        fs::write(folder.join(format!("{file}.number")), text).unwrap();
    }
    fs::write(folder.join("good.unknown"), "7").unwrap();
    let mut game = Game::with(|app| {
        let assets = AssetPlugin { file_path: folder.display().to_string(), ..Default::default() };
        app.add_plugins((TaskPoolPlugin::default(), assets))
            .init_asset::<Number>()
            .register_asset_loader(NumberLoader);
    });
    let handle = game.start(move |co: Co| body(co, folder));
    let result = game.0.run_until_finished(&handle, 1_000_000);
    assert_said([]);
    assert_eq!(result, Ok(()));
}

fn value(co: Co, handle: &Handle<Number>) -> Result<u32> {
    co.run(|all: Res<Assets<Number>>| {
        let number = all.get(handle).unwrap();
        number.next.as_ref().map_or(number.value, |next| all.get(next).unwrap().value)
    })
}

#[native_test]
fn an_asset_is_there_with_its_dependencies_when_the_wait_ends() {
    run("good", |co, _| async move {
        let link = co.load("link.number").await?;
        assert_eq!(value(co, &link)?, 7);
        let before = co.elapsed();
        let made = co.resource(|all: &mut Assets<Number>| all.add(Number { value: 1, next: None }))?;
        try_join((co.loaded(&link), co.loaded(&made))).await?;
        assert_eq!(co.elapsed(), before);
        Ok(())
    });
}

#[native_test]
fn what_cannot_be_loaded_gives_an_error() {
    #[derive(Asset, TypePath)]
    struct Unregistered;
    run("bad", |co, _| async move {
        for path in [
            "no.number",
            "broken.number",
            "dead_link.number",
            "good.number#no",
            "../out.number",
            "no://a.number",
            "",
        ] {
            let result = co.load::<Number>(path).await;
            assert!(matches!(cause(result), CoroutineError::Asset(_)), "{path}");
        }
        assert!(co.loaded(&Handle::<Number>::default()).await.is_err());
        assert!(matches!(
            cause(co.load::<Unregistered>("good.unknown").await),
            CoroutineError::NoResource(_)
        ));
        Ok(())
    });
}

#[native_test]
fn a_second_try_sees_the_repaired_file() {
    run("retry", |co, folder| async move {
        let kept = co.run(|server: Res<AssetServer>| server.load::<Number>("broken.number"))?;
        assert!(co.loaded(&kept).await.is_err());
        fs::write(folder.join("broken.number"), "8")?;
        assert_eq!(value(co, &co.load("broken.number").await?)?, 8);
        Ok(())
    });
}

#[native_test]
fn progress_counts_the_loaded_and_the_failed() {
    run("progress", |co, _| async move {
        let paths = ["good.number", "link.number", "broken.number", "no.number"];
        let handles = co.run(|server: Res<AssetServer>| paths.map(|path| server.load::<Number>(path)))?;
        assert_eq!(co.load_progress(&handles)?.fraction(), 0.0);
        while !co.load_progress(&handles)?.is_settled() {
            co.next_frame().await;
        }
        let progress = co.load_progress(&handles)?;
        assert_eq!((progress.loaded, progress.failed, progress.fraction()), (2, 2, 0.5));
        Ok(())
    });
}

#[native_test]
fn a_missing_asset_plugin_is_named() {
    Game::new().start(|co: Co| async move { say(cause(co.load::<Number>("good.number").await)) });
    assert_one(said(), &["AssetServer", "add the plugin"]);
}

#[native_test]
fn what_was_made_in_code_counts_as_loaded_also_as_a_dependency() {
    run("made", |co, _| async move {
        let made = co.resource(|all: &mut Assets<Number>| all.add(Number { value: 3, next: None }))?;
        assert_eq!(co.load_progress([&made])?.loaded, 1);
        let link = co.run(|server: Res<AssetServer>| server.add(Number { value: 0, next: Some(made) }))?;
        co.loaded(&link).await?;
        assert_eq!((value(co, &link)?, co.load_progress([&link])?.loaded), (3, 1));
        Ok(())
    });
}

#[native_test]
fn a_wrong_label_spoils_nothing_and_a_removed_asset_is_an_error() {
    run("removed", |co, _| async move {
        let good = co.load::<Number>("good.number").await?;
        assert!(co.load::<Number>("good.number#no").await.is_err());
        co.loaded(&good).await?;

        let link = co.load::<Number>("link.number").await?;
        co.resource(|all: &mut Assets<Number>| all.remove(&link))?;
        assert!(matches!(cause(co.loaded(&link).await), CoroutineError::Asset(_)));
        assert_eq!(co.load_progress([&link])?.failed, 1);
        Ok(())
    });
}
