//! Writing the table of a body's variables and places.

use super::Emitter;
use crate::{
    fingerprint::Around,
    graph::{CleanUp, Local, Place, WaitPlan},
    signature::Signature,
};
use core::hash::Hasher;
use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, quote, quote_spanned};
use std::collections::BTreeSet;
use syn::{Error, Result, ext::IdentExt};

impl Emitter<'_> {
    pub(super) fn shape(&self, signature: &Signature) -> Result<TokenStream> {
        let Signature { ident, options, .. } = signature;
        let name = options.name.clone().unwrap_or_else(|| ident.unraw().to_string());
        let (was, restarts, revision) = (&options.was, options.restart, options.revision);
        let mut taken = BTreeSet::from(["start".to_owned()]);
        let mut names = self.graph.places.iter().flat_map(|place| &place.names);
        if let Some(name) = names.find(|name| !taken.insert(name.value())) {
            return Err(Error::new(name.span(), "another place in this body has this name"));
        }
        let has_defaults = self.slots.keys().any(|&local| self.graph.locals[local].default.is_some());
        let variables = self.graph.locals.iter().map(variable);
        let slots = self.slots.keys();
        let old_names = names_in_format_1(&self.graph.places, revision);
        let places = old_names.iter().enumerate().map(|(index, name)| self.place(index, name, ident.span()));
        Ok(quote! {
            ::bevy_yield::__saved::Shape {
                names: &[#name, #(#was),*],
                module: ::core::module_path!(),
                restarts: #restarts,
                has_defaults: #has_defaults,
                revision: #revision,
                variables: &[#(#variables),*],
                slots: &[#(#slots),*],
                places: &[#(#places),*],
                code: ::bevy_yield::__saved::code::<#ident>,
                layout: ::bevy_yield::__saved::LayoutCell::new(),
            }
        })
    }

    fn place(&self, index: usize, name_in_format_1: &str, body: Span) -> TokenStream {
        let Place { names, form, text, fingerprint, around, span, segment, after, waits, clean_up } =
            &self.graph.places[index];
        let Around { before, after: next } = around;
        let site = site(span.unwrap_or(body));
        let late = option(self.late_number(index));
        let locals = self.live[*segment].iter().map(|local| self.slots[local]);
        let waits = waits.iter().map(|wait| self.wait(index, wait));
        let clean_up = option(clean_up.as_ref().map(|CleanUp { guard, from, is_optional }| {
            let guard = option(*guard);
            quote!(::bevy_yield::__saved::CleanUpShape { guard: #guard, from: #from, is_optional: #is_optional })
        }));
        quote! {
            ::bevy_yield::__saved::Place {
                names: &[#(#names),*],
                name_in_format_1: #name_in_format_1,
                form: #form,
                text: #text,
                fingerprints: ::bevy_yield::__saved::Fingerprints { own: #fingerprint, before: #before, after: #next },
                site: #site,
                segment: #segment,
                after: #after,
                late: #late,
                locals: &[#(#locals),*],
                waits: &[#(#waits),*],
                clean_up: #clean_up,
            }
        }
    }

    fn wait(&self, place: usize, wait: &WaitPlan) -> TokenStream {
        let WaitPlan { form, fingerprint, span, is_joined, arguments, .. } = wait;
        let site = site(*span);
        let values = wait.values.iter().map(|local| self.slots[local]);
        let can_begin_late = self.late_code(place, wait).is_some();
        quote! {
            ::bevy_yield::__saved::WaitShape {
                form: #form,
                fingerprint: #fingerprint,
                site: #site,
                is_joined: #is_joined,
                values: &[#(#values),*],
                arguments: #arguments,
                can_begin_late: #can_begin_late,
            }
        }
    }
}

fn variable(Local { name, was, name_in_format_1, default, scope, hides, .. }: &Local) -> TokenStream {
    let hides = option(*hides);
    let name_in_format_1 = option(*name_in_format_1);
    let has_default = default.is_some();
    let (start, end) = (scope.start, scope.end);
    quote! {
        ::bevy_yield::__saved::Variable {
            name: #name,
            was: &[#(#was),*],
            name_in_format_1: #name_in_format_1,
            has_default: #has_default,
            scope: ::core::ops::Range { start: #start, end: #end },
            hides: #hides,
        }
    }
}

fn site(span: Span) -> TokenStream {
    quote_spanned!(span=> ::core::panic::Location::caller())
}

fn option(value: Option<impl ToTokens>) -> TokenStream {
    match value {
        Some(value) => quote!(::core::option::Option::Some(#value)),
        None => quote!(::core::option::Option::None),
    }
}

/// Each place's number among the awaits or the clean-ups, and a hash of all of those. Saves of format 1
/// hold these names, so they must never change.
fn names_in_format_1(places: &[Place], revision: u64) -> Vec<String> {
    let hashes = [false, true].map(|of_clean_ups| {
        let forms = places[1..].iter().filter(|place| place.clean_up.is_some() == of_clean_ups);
        let mut hasher = fnv::FnvHasher::default();
        hasher.write(forms.fold(revision.to_string(), |text, place| text + ";" + &place.form).as_bytes());
        hasher.finish()
    });
    let mut counts = [0; 2];
    let numbered = places[1..].iter().map(|place| {
        let kind = usize::from(place.clean_up.is_some());
        counts[kind] += 1;
        format!("{} {} of {:016x}", ["await", "clean-up"][kind], counts[kind], hashes[kind])
    });
    ["start".to_owned()].into_iter().chain(numbered).collect()
}
