//! The outline of a release: all that its saves can say of its bodies. A game keeps the file, so these names
//! must never change.

use super::{bodies::Bodies, data::Data, format::VERSION, marks::Fingerprints, shape::Shape, types::Types};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

/// Each variable's name in saves, and the name of its type.
pub(super) type Variables = BTreeMap<String, String>;

#[derive(Serialize, Deserialize)]
pub(super) struct Outline {
    pub version: u64,
    pub bodies: Vec<Body>,
    /// By the name of a type.
    pub samples: BTreeMap<String, Vec<Data>>,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Body {
    pub name: String,
    pub module: String,
    #[serde(default, skip_serializing_if = "is_default")]
    pub revision: u64,
    /// Coroutines start with it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub is_started: bool,
    /// The start comes first.
    pub places: Vec<PlaceOutline>,
}

#[derive(Serialize, Deserialize)]
pub(super) struct PlaceOutline {
    pub text: String,
    pub at: String,
    #[serde(default, skip_serializing_if = "is_default")]
    pub is_named: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    pub variables: Variables,
    /// The names of the clean-ups that may be waiting to run.
    #[serde(default, skip_serializing_if = "is_default")]
    pub clean_ups: Vec<String>,
    /// For a clean-up, the variable that its guard goes into, and how many of that name come before it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub guard: Option<(String, usize)>,
    /// It is a clean-up with `#[saved(default)]`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub is_optional: bool,
    pub form: String,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub waits: Vec<Wait>,
    pub fingerprints: Fingerprints,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Wait {
    pub marks: String,
    /// The name and the module of the body.
    #[serde(default, skip_serializing_if = "is_default")]
    pub calls: Option<(String, String)>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub is_joined: bool,
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

impl Outline {
    pub fn of(known: &Bodies) -> Self {
        let mut outline = Self { version: VERSION, bodies: Vec::new(), samples: BTreeMap::new() };
        let mut shapes = known.shapes.clone();
        shapes.sort_by_key(|shape| (shape.name(), shape.module));
        for shape in shapes {
            let places = (0..shape.places.len()).map(|index| outline.place(shape, index)).collect();
            outline.bodies.push(Body {
                name: shape.name().into(),
                module: shape.module.into(),
                revision: shape.revision,
                is_started: known.root_of(shape).is_some(),
                places,
            });
        }
        outline
    }

    fn place(&mut self, shape: &Shape, index: usize) -> PlaceOutline {
        let place = &shape.places[index];
        let layout = shape.layout();
        let own = &layout.places[index];
        let guard = place.clean_up.as_ref().and_then(|clean_up| clean_up.guard).map(|guard| {
            (layout.guard_names[guard].clone(), shape.nth_in_scope(guard, shape.variables[guard].scope.start))
        });
        let waits = place.waits.iter().zip(&own.callees).map(|(wait, callee)| Wait {
            marks: wait.marks(),
            calls: callee.map(|callee| (callee.name().into(), callee.module.into())),
            is_joined: wait.is_joined,
        });
        PlaceOutline {
            text: if index == 0 { "its start" } else { place.text }.into(),
            at: own.name.clone(),
            is_named: !place.names.is_empty(),
            variables: own
                .slots
                .iter()
                .map(|(slot, name)| (name.clone(), self.add_type(layout.types[*slot])))
                .collect(),
            clean_ups: shape
                .clean_ups_before(index)
                .map(|(other, _)| layout.places[other].name.clone())
                .collect(),
            guard,
            is_optional: place.clean_up.as_ref().is_some_and(|clean_up| clean_up.is_optional),
            form: place.form.into(),
            waits: waits.collect(),
            fingerprints: place.fingerprints,
        }
    }

    /// Gives its name, which has no modules unless another type needs that.
    fn add_type(&mut self, types: &Types) -> String {
        let samples = types.samples();
        let short = types.info.ty().short_path();
        let is_taken = self.samples.get(short).is_some_and(|other| *other != samples);
        let name = if is_taken { types.info.type_path() } else { short };
        self.samples.insert(name.into(), samples);
        name.into()
    }

    /// With one line for each place, and for each sample.
    pub fn to_text(&self) -> String {
        const PLACES: usize = 4;
        let style = ron::ser::PrettyConfig::new().depth_limit(PLACES).new_line("\n");
        ron::ser::to_string_pretty(self, style).expect("an outline is plain data") + "\n"
    }
}
