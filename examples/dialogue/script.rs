//! The `.dialogue` format, which the script in `assets` describes at its top.

use bevy::{
    asset::{AssetLoader, LoadContext, io::Reader},
    prelude::*,
};

/// Has at least one scene, and every choice leads to one.
#[derive(Asset, TypePath, Clone)]
pub struct Script(Vec<Scene>);

#[derive(Clone, Default)]
pub struct Scene {
    name: String,
    pub lines: Vec<String>,
    pub choices: Vec<Choice>,
    pub on_silence: String,
}

#[derive(Clone)]
pub struct Choice {
    pub text: String,
    pub scene: String,
}

impl Script {
    pub fn first(&self) -> &Scene {
        &self.0[0]
    }

    pub fn scene(&self, name: &str) -> Result<&Scene> {
        Ok(self
            .0
            .iter()
            .find(|scene| scene.name == name)
            .ok_or_else(|| format!("there is no scene [{name}]"))?)
    }

    fn parse(text: &str) -> Result<Self> {
        let mut scenes = Vec::new();
        let lines = text.trim_start_matches('\u{feff}').lines().map(str::trim).zip(1..);
        for (line, number) in lines.filter(|(line, _)| !line.is_empty() && !line.starts_with('#')) {
            if let Some(name) = line.strip_prefix('[').and_then(|rest| rest.strip_suffix(']')) {
                scenes.push(Scene { name: name.into(), on_silence: name.into(), ..default() });
                continue;
            }
            let scene =
                scenes.last_mut().ok_or_else(|| format!("line {number} comes before the first [scene]"))?;
            if let Some(choice) = line.strip_prefix('>') {
                let (text, to) =
                    choice.rsplit_once("->").ok_or_else(|| format!("line {number} lacks `-> scene`"))?;
                scene.choices.push(Choice { text: text.trim().into(), scene: to.trim().into() });
            } else if let Some(to) = line.strip_prefix("silence ->") {
                scene.on_silence = to.trim().into();
            } else {
                scene.lines.push(line.into());
            }
        }
        let script = Self(scenes);
        script.0.first().ok_or("the script has no [scene]")?;
        for scene in &script.0 {
            for name in scene.choices.iter().map(|choice| &choice.scene).chain([&scene.on_silence]) {
                script.scene(name)?;
            }
        }
        Ok(script)
    }
}

#[derive(TypePath)]
pub struct Loader;

impl AssetLoader for Loader {
    type Asset = Script;
    type Settings = ();
    type Error = BevyError;

    async fn load(&self, reader: &mut dyn Reader, (): &(), _: &mut LoadContext<'_>) -> Result<Script> {
        let mut bytes = Vec::new();
        reader.read_to_end(&mut bytes).await?;
        Script::parse(&String::from_utf8(bytes)?)
    }

    fn extensions(&self) -> &[&str] {
        &["dialogue"]
    }
}
