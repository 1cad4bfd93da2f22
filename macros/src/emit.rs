//! Writing the code: a function that makes the first frame, a table of the body's places, and a loop
//! over its segments.

mod shape;

use crate::{
    graph::{
        BlockId, Graph, LocalId, Locals, Piece, Segment, WaitPlan, machine, private, segment_label, slot,
    },
    probes::Probes,
    signature::Signature,
};
use proc_macro2::TokenStream;
use quote::{quote, quote_spanned};
use std::collections::BTreeMap;
use syn::Result;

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
        live.iter().flatten().chain(graph.places.iter().flat_map(|place| place.values())).copied().collect();
    let assigned = graph.segments.iter().flat_map(|segment| &segment.assigned).copied().collect();
    let emitter = Emitter { graph, live, assigned, slots: with_slots.into_iter().zip(0..).collect() };
    let (shape, run) = (emitter.shape(signature)?, emitter.run(signature));

    let Signature { visibility, ident, output, arguments, .. } = signature;
    let (docs, others): (Vec<_>, Vec<_>) =
        signature.attributes.iter().partition(|it| it.path().is_ident("doc"));
    let allowed = others.iter().filter(|it| it.path().is_ident("allow"));
    let (names, types) = (arguments.iter().map(|it| &it.binding.ident), arguments.iter().map(|it| &it.ty));
    let filled = arguments.iter().enumerate().map(|(local, argument)| {
        let (slot, name) = (emitter.new_slot(local), &argument.binding.ident);
        quote!(.with(#slot, #name))
    });
    let machine = machine();
    Ok(quote! {
        #(#docs)*
        #(#allowed)*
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
        let mut probes = Probes::new(co);
        let segments: Vec<_> = self.graph.segments.iter().map(|it| probes.put_in(self.segment(it))).collect();
        let numbers = 0..segments.len();
        let late_segments = (0..places.len()).filter_map(|place| self.late_segment(place));
        let types = self.inferred_types(signature);
        let defaults = self.defaults();
        let description = self.description();
        let Probes { variables: started, telling, .. } = probes;
        // All the types of the slots are inferred, since they are in one function with the user's code.
        // The label makes an error of a `break` or `continue` that a macro hides.
        quote! {
            #(#items)*
            #[allow(unused_imports, reason = "only some bodies have probes")]
            use ::bevy_yield::__saved::Untold as _;
            #[allow(unused_variables, reason = "a wait uses it, which is gone from the text")]
            let #co: #co_type = #machine.saved_co();
            loop {
                let mut #next = #machine.next().await;
                #types
                #(let #started = ::core::marker::PhantomData;)*
                #(let mut #temporaries = ::core::option::Option::None;)*
                while #next != ::bevy_yield::__saved::SUSPEND {
                    #next = #label: {
                        match #next {
                            #(#numbers => { #segments ::core::unreachable!() })*
                            #(#late_segments)*
                            ::bevy_yield::__saved::DEFAULTS => {
                                #defaults
                                #machine.first_segment()
                            }
                            _ => {
                                #telling
                                #description
                            }
                        }
                    };
                    #machine.arrive();
                }
            }
        }
    }

    /// Variables that hold nothing but a type, which one segment gives them and others take from them.
    fn inferred_types(&self, signature: &Signature) -> TokenStream {
        let mut code = TokenStream::new();
        for &local in self.slots.keys() {
            let (slot, new_slot) = (slot(local), self.new_slot(local));
            let ty = signature.arguments.get(local).map(|argument| &argument.ty).into_iter();
            code.extend(quote!(let #slot #(: ::bevy_yield::__saved::Slot<#ty>)* = #new_slot;));
        }
        for &local in &self.assigned {
            let name = private("type", local);
            let ty = signature.arguments.get(local).map(|argument| &argument.ty).into_iter();
            code.extend(quote!(let #name = ::core::marker::PhantomData #(::<#ty>)*;));
        }
        for (index, place) in
            self.graph.places.iter().enumerate().skip(1).filter(|(_, it)| it.clean_up.is_none())
        {
            let output = private("output", index);
            let receivers = place.waits.iter().filter_map(|wait| wait.receiver.clone());
            for name in receivers.chain([output]) {
                code.extend(quote!(let #name = ::core::marker::PhantomData;));
            }
            for awaited in place.waits.iter().filter_map(|wait| wait.awaited.as_ref()) {
                let (variable, made_by) = (&awaited.variable, &awaited.made_by);
                code.extend(
                    quote_spanned!(made_by.span()=> let #variable = ::bevy_yield::__saved::#made_by();),
                );
            }
        }
        code
    }

    /// The code that begins a wait at a load, if all that it needs is in the save.
    fn late_code<'w>(&self, place: usize, wait: &'w WaitPlan) -> Option<&'w (TokenStream, Locals)> {
        wait.late.as_ref().filter(|(_, needs)| needs.is_subset(&self.live[self.graph.places[place].segment]))
    }

    fn late_number(&self, place: usize) -> Option<usize> {
        let has_any = self.graph.places[place].waits.iter().any(|wait| self.late_code(place, wait).is_some());
        has_any.then_some(self.graph.segments.len() + place)
    }

    /// Begins the waits that a patch has added to an await.
    fn late_segment(&self, place: usize) -> Option<TokenStream> {
        let number = self.late_number(place)?;
        let machine = machine();
        let mut code = TokenStream::new();
        for (index, wait) in self.graph.places[place].waits.iter().enumerate() {
            let Some((begin, needs)) = self.late_code(place, wait) else { continue };
            let idents = needs.iter().map(|&local| &self.graph.locals[local].ident);
            let slots = needs.iter().map(|&local| slot(local));
            code.extend(quote!(if #machine.is_new(#index) {
                #(let mut #idents = #machine.copy(#slots);)*
                #begin
            }));
        }
        let segment = self.graph.places[place].segment;
        Some(quote!(#number => { #code #segment }))
    }

    fn defaults(&self) -> TokenStream {
        let machine = machine();
        let value = private("default", 0);
        let mut code = TokenStream::new();
        for &local in self.slots.keys() {
            if let Some(default) = &self.graph.locals[local].default {
                let slot = slot(local);
                code.extend(quote!(if #machine.lacks(#slot) {
                    let #value = #default;
                    #machine.put(#slot, #value);
                }));
            }
        }
        code
    }

    fn description(&self) -> TokenStream {
        let machine = machine();
        let mut code = TokenStream::new();
        for (place, waits) in self.graph.places.iter().map(|place| &place.waits).enumerate() {
            for (index, wait) in waits.iter().enumerate() {
                let variable = wait.awaited.iter().map(|awaited| &awaited.variable);
                code.extend(quote!(#(#variable.describe(&#machine, #place, #index);)*));
            }
        }
        let empty = |&local: &LocalId| {
            let span = self.graph.locals[local].ident.span();
            let slot = slot(local);
            // An error points at the argument, which this puts at the variable.
            quote_spanned!(span=> ::bevy_yield::__saved::empty(::core::convert::identity(#slot)))
        };
        let tree = pairs(&self.slots.keys().map(empty).collect::<Vec<_>>());
        quote!(#code #machine.describe(#tree))
    }

    fn segment(&self, segment: &Segment) -> TokenStream {
        let machine = machine();
        let mut code = TokenStream::new();
        for &local in segment.taken.union(&segment.assigned) {
            let variable = &self.graph.locals[local];
            let ident = &variable.ident;
            if segment.taken.contains(&local) {
                let mutable = (variable.is_mutable || segment.assigned.contains(&local)).then(|| quote!(mut));
                let slot = slot(local);
                code.extend(quote!(let #mutable #ident = #machine.take(#slot);));
            } else {
                let type_of = self.type_of(local);
                code.extend(quote!(let mut #ident; #type_of));
            }
            let (marker, number) = (private("marker", 0), local as u32);
            code.extend(quote!(let #marker = ::bevy_yield::__saved::Taken(#number);));
        }
        code.extend(self.block(segment, segment.block));
        code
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
                let first_ended = match self.graph.segments[to].first_ended {
                    Some(local) => quote!(#local),
                    None => quote!(::core::primitive::usize::MAX),
                };
                quote!(#(#machine.put(#slots, #idents);)* break #label #machine.leave(#to, #first_ended);)
            }
            Piece::TypeOf(local) if self.assigned.contains(&local) => self.type_of(local),
            Piece::Declared(local) if segment.jumps.iter().any(|jump| jump.declared.contains(&local)) => {
                let (marker, number) = (private("marker", 0), local as u32);
                quote!(let #marker = ::bevy_yield::__saved::Declared(#number);)
            }
            Piece::TypeOf(_) | Piece::Declared(_) => quote!(),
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
}

/// A balanced tree of pairs, so that no type is nested deeply.
fn pairs(leaves: &[TokenStream]) -> TokenStream {
    match leaves {
        [] => quote!(()),
        [leaf] => leaf.clone(),
        _ => {
            let (left, right) = leaves.split_at(leaves.len() / 2);
            let (left, right) = (pairs(left), pairs(right));
            quote!((#left, #right))
        }
    }
}
