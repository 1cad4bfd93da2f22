//! Writing the code: a function that makes the first frame, a table of the body's places, and a loop
//! over its segments.

use crate::{
    graph::{BlockId, Graph, LocalId, Locals, Piece, Place, Segment, machine, private, segment_label, slot},
    signature::Signature,
};
use core::hash::Hasher;
use proc_macro2::TokenStream;
use quote::{quote, quote_spanned};
use std::collections::{BTreeMap, BTreeSet};
use syn::{Error, LitStr, Result, ext::IdentExt};

struct Emitter<'a> {
    graph: &'a Graph,
    /// By segment.
    live: &'a [Locals],
    /// The variables that have a slot, and its number.
    slots: BTreeMap<LocalId, usize>,
    /// Those that any segment has as `assigned`.
    assigned: Locals,
}

pub fn function(signature: &Signature, graph: &Graph, live: &[Locals]) -> Result<TokenStream> {
    let with_slots: Locals =
        live.iter().flatten().chain(graph.places.iter().flat_map(|place| &place.values)).copied().collect();
    let assigned = graph.segments.iter().flat_map(|segment| &segment.assigned).copied().collect();
    let emitter = Emitter { graph, live, assigned, slots: with_slots.into_iter().zip(0..).collect() };
    let (shape, run) = (emitter.shape(signature)?, emitter.run(signature));

    let Signature { visibility, ident, output, arguments, .. } = signature;
    let (docs, others): (Vec<_>, Vec<_>) =
        signature.attributes.iter().partition(|it| it.path().is_ident("doc"));
    let (names, types) = (arguments.iter().map(|it| &it.binding.ident), arguments.iter().map(|it| &it.ty));
    let filled = arguments.iter().enumerate().map(|(local, argument)| {
        let (slot, name) = (emitter.new_slot(local), &argument.binding.ident);
        quote!(.with(#slot, #name))
    });
    let machine = machine();
    Ok(quote! {
        #(#docs)*
        #visibility fn #ident(#(#names: #types),*) -> ::bevy_yield::SavedBody<#ident> {
            ::bevy_yield::__saved::new_body() #(#filled)*
        }

        #[doc(hidden)]
        #[derive(Debug)]
        #[allow(non_camel_case_types, dead_code, reason = "it only names the function as a type")]
        #visibility struct #ident {}

        #[automatically_derived]
        impl ::bevy_yield::SavedFn for #ident {
            type Output = #output;

            fn shape() -> &'static ::bevy_yield::__saved::Shape {
                static SHAPE: ::bevy_yield::__saved::Shape = #shape;
                &SHAPE
            }

            #(#others)*
            #[allow(
                unreachable_code, unused_assignments, unused_braces, unused_labels, unused_mut, unused_parens,
                clippy::complexity, clippy::style,
                reason = "the body is cut into segments, which these would complain of"
            )]
            async fn run(mut #machine: ::bevy_yield::__saved::Machine) -> #output {
                #run
            }
        }
    })
}

impl Emitter<'_> {
    /// An error about a type that cannot be saved points at its variable.
    fn new_slot(&self, local: LocalId) -> TokenStream {
        let number = self.slots[&local];
        quote_spanned!(self.graph.locals[local].ident.span()=> ::bevy_yield::__saved::slot(#number))
    }

    fn run(&self, signature: &Signature) -> TokenStream {
        let Graph { items, temporaries, places, .. } = self.graph;
        let (machine, next, label) = (machine(), private("next", 0), segment_label());
        let (co, co_type) = (&signature.co.binding.ident, &signature.co.ty);
        let slots: Vec<_> = self.slots.keys().map(|&local| slot(local)).collect();
        let new_slots = self.slots.keys().map(|&local| self.new_slot(local));
        let arguments = signature.arguments.iter().enumerate().map(|(local, argument)| {
            let (slot, ty) = (slot(local), &argument.ty);
            quote!(let _: ::bevy_yield::__saved::Slot<#ty> = #slot;)
        });
        let types = self.assigned.iter().map(|&local| {
            let (name, argument) =
                (private("type", local), signature.arguments.get(local).map(|it| &it.ty).into_iter());
            quote!(let #name = ::core::marker::PhantomData #(::<#argument>)*;)
        });
        let outputs = (1..places.len())
            .filter(|&place| !places[place].is_clean_up)
            .map(|place| private("output", place));
        let (numbers, segments) =
            (0..self.graph.segments.len(), self.graph.segments.iter().map(|it| self.segment(it)));
        // All the types of the slots are inferred, since they are in one function with the user's code.
        // The label makes an error of a `break` or `continue` that a macro hides.
        quote! {
            #(#items)*
            #[allow(unused_variables, reason = "a wait uses it, which is gone from the text")]
            let #co: #co_type = #machine.saved_co();
            loop {
                let mut #next = #machine.next().await;
                #(let #slots = #new_slots;)*
                #(#arguments)*
                #(let #outputs = ::core::marker::PhantomData;)*
                #(#types)*
                #(let mut #temporaries = ::core::option::Option::None;)*
                while #next != ::bevy_yield::__saved::SUSPEND {
                    #next = #label: {
                        match #next {
                            #(#numbers => { #segments ::core::unreachable!() })*
                            _ => {
                                #(#machine.read(#slots);)*
                                ::bevy_yield::__saved::SUSPEND
                            }
                        }
                    };
                }
            }
        }
    }

    fn segment(&self, segment: &Segment) -> TokenStream {
        let machine = machine();
        let take = |&local: &LocalId| {
            let (variable, slot) = (&self.graph.locals[local], slot(local));
            let mutable = (variable.is_mutable || segment.assigned.contains(&local)).then(|| quote!(mut));
            let ident = &variable.ident;
            quote!(let #mutable #ident = #machine.take(#slot);)
        };
        let declare = |&local: &LocalId| {
            let (ident, type_of) = (&self.graph.locals[local].ident, self.type_of(local));
            quote!(let mut #ident; #type_of)
        };
        let declared = segment.assigned.difference(&segment.taken).map(declare);
        segment.taken.iter().map(take).chain(declared).chain([self.block(segment, segment.block)]).collect()
    }

    /// Code that never runs, and gives all the declarations of one variable one type.
    fn type_of(&self, local: LocalId) -> TokenStream {
        let (machine, ident, ty) = (machine(), &self.graph.locals[local].ident, private("type", local));
        quote!(if false { #ident = #machine.output(#ty); ::core::unreachable!() })
    }

    fn block(&self, segment: &Segment, block: BlockId) -> TokenStream {
        let (machine, label) = (machine(), segment_label());
        let is_at_hand =
            |declared: &Locals, local: &LocalId| declared.contains(local) || segment.taken.contains(local);
        let piece = |piece: &Piece| match *piece {
            Piece::Code(ref code) => code.clone(),
            Piece::Block(inner) => {
                let inner = self.block(segment, inner);
                quote!({ #inner })
            }
            Piece::Jump(index) => {
                let (jump, to) = (&segment.jumps[index], segment.jumps[index].to);
                let needed =
                    self.live[to].difference(&jump.shadowed).filter(|it| is_at_hand(&jump.declared, it));
                let (slots, idents): (Vec<_>, Vec<_>) =
                    needed.map(|&it| (slot(it), &self.graph.locals[it].ident)).unzip();
                quote!(#(#machine.put(#slots, #idents);)* break #label #to;)
            }
            Piece::TypeOf(local) if self.assigned.contains(&local) => self.type_of(local),
            Piece::TypeOf(_) => quote!(),
            Piece::BeforeShadowing(local) => {
                let mut jumps = segment.jumps.iter().filter(|jump| jump.shadowed.contains(&local));
                let is_needed = jumps
                    .any(|jump| self.live[jump.to].contains(&local) && is_at_hand(&jump.declared, &local));
                let (slot, ident) = (slot(local), &self.graph.locals[local].ident);
                if is_needed { quote!(#machine.put_copy(#slot, &#ident);) } else { quote!() }
            }
        };
        self.graph.blocks[block].iter().map(piece).collect()
    }

    fn shape(&self, signature: &Signature) -> Result<TokenStream> {
        let Signature { ident, options, .. } = signature;
        let name = options.name.clone().unwrap_or_else(|| ident.unraw().to_string());
        let (was, restarts) = (&options.was, options.restart);
        let slots = self
            .slots
            .keys()
            .map(|&local| &self.graph.locals[local].names)
            .map(|names| quote!(&[#(#names),*]));
        let mut taken = BTreeSet::from(["start".to_owned()]);
        if let Some(name) =
            self.graph.places.iter().flat_map(|place| &place.names).find(|name| !taken.insert(name.value()))
        {
            return Err(Error::new(name.span(), "another place in this body has this name"));
        }
        let defaults = default_names(&self.graph.places, options.revision);
        let places =
            self.graph.places.iter().zip(defaults).map(|(place, default)| self.place(place, default));
        Ok(quote! {
            ::bevy_yield::__saved::Shape {
                names: &[#name, #(#was),*],
                restarts: #restarts,
                slots: &[#(#slots),*],
                places: &[#(#places),*],
                poll_once: ::bevy_yield::__saved::poll_once::<#ident>,
            }
        })
    }

    fn place(&self, place: &Place, default_name: String) -> TokenStream {
        let Place { form, segment, after, .. } = place;
        let names = place.names.iter().map(LitStr::value).chain([default_name]);
        let locals = self.live[*segment].iter().map(|local| self.slots[local]);
        let values = place.values.iter().map(|local| self.slots[local]);
        let waits = place.waits.iter().map(|wait| {
            let is_joined = wait.is_joined;
            let callee = match &wait.callee {
                Some(callee) => {
                    quote!(::core::option::Option::Some(<#callee as ::bevy_yield::SavedFn>::shape))
                }
                None => quote!(::core::option::Option::None),
            };
            quote!(::bevy_yield::__saved::WaitShape { callee: #callee, is_joined: #is_joined })
        });
        quote! {
            ::bevy_yield::__saved::Place {
                names: &[#(#names),*],
                form: #form,
                segment: #segment,
                after: #after,
                locals: &[#(#locals),*],
                values: &[#(#values),*],
                waits: &[#(#waits),*],
            }
        }
    }
}

/// Each place's number among the awaits or the clean-ups, and a hash of all of those. Saves hold these
/// names, so `docs/saving.md` specifies them, and they must never change.
fn default_names(places: &[Place], revision: u64) -> Vec<String> {
    let hashes = [false, true].map(|of_clean_ups| {
        let forms = places[1..].iter().filter(|place| place.is_clean_up == of_clean_ups);
        let mut hasher = fnv::FnvHasher::default();
        hasher.write(forms.fold(revision.to_string(), |text, place| text + ";" + &place.form).as_bytes());
        hasher.finish()
    });
    let mut counts = [0; 2];
    let numbered = places[1..].iter().map(|place| {
        let kind = usize::from(place.is_clean_up);
        counts[kind] += 1;
        format!("{} {} of {:016x}", ["await", "clean-up"][kind], counts[kind], hashes[kind])
    });
    ["start".to_owned()].into_iter().chain(numbered).collect()
}
