//! Awaits and clean-ups: the code that a load runs again, in segments of its own.

use super::{Lowering, control::Target, find_in, values::Operand};
use crate::{
    fingerprint,
    graph::{CleanUp, Jump, LocalId, Locals, Place, machine, private, segment_label, slot},
    mentions,
    options::start_of,
    waits::{self, Await, Datum, Reader, Wait, owning},
};
use core::mem;
use proc_macro2::{Span, TokenStream};
use quote::{quote, quote_spanned};
use syn::{Error, Expr, ExprMethodCall, Ident, Result, parse_quote};

impl Lowering {
    pub(super) fn suspend(&mut self, future: &Expr) -> Result<Expr> {
        let names = mem::take(&mut self.options.at);
        let around = self.around;
        self.made_up += 1;
        let scopes = &self.scopes;
        let find_local = &|ident: &_| find_in(scopes, ident);
        let reader = Reader {
            co: &self.co,
            graph: &mut self.graph,
            find_local,
            number: self.made_up,
            parts: Default::default(),
        };
        let Await { code, is_sleep, form, mut parts } = reader.read(future)?;
        if parts.variables.iter().any(|variable| self.graph.signals.contains(variable)) {
            let advice =
                "a signal's senders cannot be saved: have them write a message, and await `co.message()`";
            return Err(Error::new(start_of(future), advice));
        }
        self.begin_waits(&mut parts.waits, !names.is_empty())?;
        let Some(before) = self.cursor.clone() else { return Ok(parse_quote!(())) };

        let place = self.graph.places.len();
        let segment = self.begin_segment();
        self.jump(before, segment);
        let mut assigned = parts.closures.iter().flat_map(mentions::assigned_by);
        if let Some(name) = assigned.find(|name| self.find_local(name).is_some()) {
            let advice = "what a closure changes in itself is in no save: keep this value in a component";
            return Err(Error::new(name.span(), advice));
        }
        let captured = self.captured(&parts.closures)?;
        let copies = self.copies(&captured);
        let (machine, label, output) = (machine(), segment_label(), private("output", place));
        let (number, made) = (waits::place(), private("future", 0));
        let suspend = if is_sleep { quote!(sleep) } else { quote!(suspend) };
        self.write(quote! {
            #copies
            let #number = #place;
            let #made = #code;
            break #label #machine.#suspend(#number, #output, #made);
        });
        let lasting = self.in_scope().filter(|local| self.graph.lasting.contains(local)).collect();

        let after = self.begin_segment();
        let making = &mut self.graph.segments[segment];
        making.kept = captured.into_iter().chain(parts.variables).collect();
        making.lasting = lasting;
        making.jumps.push(Jump { to: after, declared: Locals::new(), shadowed: Locals::new() });
        self.cursor.take_if(|_| form == "despawn");
        let waits: Vec<_> = parts.waits.into_iter().map(|wait| wait.plan).collect();
        let span = waits.first().map(|wait| wait.span);
        self.graph.places.push(Place {
            names,
            form,
            clean_up: None,
            text: fingerprint::excerpt(future),
            fingerprint: fingerprint::of(future),
            around,
            span,
            segment,
            after,
            waits,
        });
        let span = Span::mixed_site().located_at(start_of(future));
        syn::parse2(quote_spanned!(span=> #machine.output(#output)))
    }

    /// Works out the arguments that are data, and hands them to the machine.
    fn begin_waits(&mut self, waits: &mut [Wait], is_named: bool) -> Result<()> {
        let is_plain = |wait: &Wait| wait.data.iter().all(|(_, expr)| !self.search(expr).needs_lowering);
        let can_be_late = is_named && waits.iter().all(is_plain);
        let data = waits.iter_mut().flat_map(|wait| &mut wait.data);
        self.operands(data.map(|(_, expr)| Operand { expr, is_borrowed: false }).collect())?;
        for (index, wait) in waits.iter_mut().enumerate() {
            let mut needs = Locals::new();
            for (_, expr) in &wait.data {
                self.note_expr(expr)?;
                needs.extend(self.locals(&mentions::in_expr(expr)));
            }
            let code = begin_wait(index, wait);
            wait.plan.late = can_be_late.then(|| (code.clone(), needs));
            self.write(code);
        }
        Ok(())
    }

    /// The variables that some closures use.
    fn captured(&self, closures: &[Expr]) -> Result<Locals> {
        for closure in closures {
            if let Some(part) = unrepeatable_part(closure, &self.co) {
                let advice = "a load works this out again: write a closure here, and put what it needs in variables first";
                return Err(Error::new(start_of(part), advice));
            }
            self.with_context(|context| context.check(&syn::Stmt::Expr(closure.clone(), None)))?;
        }
        Ok(self.locals(&closures.iter().flat_map(mentions::in_expr).collect::<Vec<_>>()))
    }

    /// None is `mut`: a change to a copy inside a closure would be in no save.
    fn copies(&self, locals: &Locals) -> TokenStream {
        let machine = machine();
        let copy = |&local: &LocalId| {
            let (ident, slot) = (&self.graph.locals[local].ident, slot(local));
            quote!(let #ident = #machine.copy(#slot);)
        };
        locals.iter().map(copy).collect()
    }

    /// A clean-up is saved as a frame of its own, with copies of the variables that its closure uses. Gives
    /// the code that registers it, and its place.
    pub(super) fn clean_up(&mut self, call: &ExprMethodCall) -> Result<(Expr, usize)> {
        let Some(argument) = call.args.first().filter(|_| call.args.len() == 1) else {
            return Err(Error::new(call.method.span(), "this takes one argument"));
        };
        let names = mem::take(&mut self.options.at);
        let is_optional = self.options.default.take().is_some();
        let around = self.around;
        let mut closure = owning(argument.clone());
        if call.method == "despawn_on_drop" {
            let entity = self.value(argument.clone())?;
            let entity = self.keep(&entity)?;
            closure = parse_quote!(move |world| _ = world.try_despawn(#entity));
        }
        self.note_expr(&closure)?;
        let kept = self.captured(core::slice::from_ref(&closure))?;
        let place = self.graph.places.len();
        let (machine, label) = (machine(), segment_label());
        let span = call.method.span();
        let register = Ident::new(if call.method == "on_end" { "on_end" } else { "on_drop" }, span);
        let idents = kept.iter().map(|&it| &self.graph.locals[it].ident);
        let slots = kept.iter().map(|&it| slot(it));
        let registering =
            parse_quote!(#machine.#register(#machine.frame_at(#place) #(.with(#slots, &#idents))*));

        let before = self.cursor.take();
        let segment = self.begin_segment();
        let copies = self.copies(&kept);
        self.write(quote!(#copies break #label #machine.clean_up(#closure);));
        self.graph.segments[segment].kept = kept;
        self.cursor = before;
        // In a loop, it comes before all of the next round.
        let from = self.targets.iter().find_map(Target::first_place_of_loop).unwrap_or(place);
        self.graph.places.push(Place {
            names,
            form: register.to_string(),
            clean_up: Some(CleanUp { guard: None, from, is_optional }),
            text: fingerprint::excerpt(call),
            fingerprint: fingerprint::of(call),
            around,
            span: Some(span),
            segment,
            after: segment,
            waits: Vec::new(),
        });
        Ok((registering, place))
    }
}

fn begin_wait(index: usize, wait: &Wait) -> TokenStream {
    let machine = machine();
    let mut working_out = TokenStream::new();
    let mut begin = quote!(#machine.begin_wait(#index));
    let mut keeping = TokenStream::new();
    for (number, (datum, expr)) in wait.data.iter().enumerate() {
        let mut value = private("datum", number);
        value.set_span(value.span().located_at(start_of(expr)));
        working_out.extend(quote!(let #value = #expr;));
        match datum {
            Datum::Receiver(ty) => begin.extend(quote_spanned!(wait.plan.span=> .on(#ty, &#value))),
            Datum::Amount(method) => begin.extend(quote!(.#method(#value))),
            Datum::Slot(local) => {
                let slot = slot(*local);
                keeping.extend(quote!(#machine.put(#slot, #value);));
            }
            Datum::Awaited(awaited, None) => {
                keeping.extend(quote!(#awaited.begin(&mut #machine, #index, #value);))
            }
            Datum::Awaited(awaited, Some(local)) => {
                let slot = slot(*local);
                keeping.extend(quote! {
                    let #value = #awaited.begin(&mut #machine, #index, #value);
                    #machine.put(#slot, #value);
                });
            }
        }
    }
    quote!({ #working_out #begin; #keeping })
}

/// Code is a closure, a function, or a run condition that is made of those and of plain values.
fn unrepeatable_part<'a>(code: &'a Expr, co: &Ident) -> Option<&'a Expr> {
    let first_of = |parts: Vec<&'a Expr>| parts.into_iter().find_map(|part| unrepeatable_part(part, co));
    match code {
        Expr::Closure(_) | Expr::Lit(_) => None,
        Expr::Path(path) if !path.path.is_ident(co) => None,
        Expr::MethodCall(it) if it.method == "entity" && it.args.is_empty() => None,
        Expr::MethodCall(it) => first_of([&*it.receiver].into_iter().chain(&it.args).collect()),
        Expr::Call(it) => first_of(it.args.iter().collect()),
        Expr::Binary(it) => first_of(vec![&it.left, &it.right]),
        Expr::Field(it) => first_of(vec![&it.base]),
        Expr::Group(it) => first_of(vec![&it.expr]),
        Expr::Paren(it) => first_of(vec![&it.expr]),
        _ => Some(code),
    }
}
