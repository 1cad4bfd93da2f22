//! Awaits and clean-ups: the code that a load runs again, in segments of its own.

use super::{Binding, Lowering, find_in, values::Operand};
use crate::{
    graph::{Jump, LocalId, Locals, Place, machine, private, segment_label, slot},
    mentions,
    options::start_of,
    waits::{Awaited, Reader, Wait, owning},
};
use core::mem;
use proc_macro2::TokenStream;
use quote::{quote, quote_spanned};
use syn::{Error, Expr, ExprMethodCall, Ident, Pat, Result, ext::IdentExt, parse_quote};

impl Lowering {
    pub(super) fn suspend(&mut self, future: &Expr) -> Result<Expr> {
        let (machine, names, scopes) = (machine(), mem::take(&mut self.names), &self.scopes);
        let find_local = &|ident: &_| find_in(scopes, ident)?.local();
        let reader = Reader { co: &self.co, graph: &mut self.graph, find_local, parts: Default::default() };
        let Awaited { code, form, mut parts } = reader.read(future)?;
        self.add_waits(&mut parts.waits)?;
        let Some(before) = self.cursor.clone() else { return Ok(parse_quote!(())) };

        let (place, segment, label) = (self.graph.places.len(), self.begin_segment(), segment_label());
        self.jump(before, segment);
        let mut assigned = parts.closures.iter().flat_map(mentions::assigned_by);
        if let Some(name) = assigned.find(|name| self.find_local(name).is_some()) {
            let advice = "what a closure changes in itself is in no save: keep this value in a component";
            return Err(Error::new(name.span(), advice));
        }
        let captured = self.captured(&parts.closures)?;
        let (copies, inboxes, output) =
            (self.copies(&captured), parts.inboxes.iter().map(|&it| slot(it)), private("output", place));
        self.write(quote! {
            #copies
            #(#machine.listen(#inboxes);)*
            let future = #code;
            break #label #machine.suspend(#place, #output, future);
        });
        let in_scope = self.scopes.iter().flatten().filter_map(|(_, binding)| binding.local());
        let lasting = in_scope.filter(|local| self.graph.lasting.contains(local));
        let kept = captured.into_iter().chain(parts.receivers).chain(lasting).collect();

        let after = self.begin_segment();
        let (declared, shadowed) = Default::default();
        self.graph.segments[segment].kept = kept;
        self.graph.segments[segment].jumps.push(Jump { to: after, declared, shadowed });
        let (waits, never_ends) =
            (parts.waits.into_iter().map(|wait| wait.plan).collect(), form == "despawn");
        self.graph.places.push(Place {
            names,
            form,
            is_clean_up: false,
            segment,
            after,
            waits,
            values: parts.values,
        });
        self.cursor.take_if(|_| never_ends);
        let span = proc_macro2::Span::mixed_site().located_at(start_of(future));
        syn::parse2(quote_spanned!(span=> #machine.output(#output)))
    }

    /// Works out the arguments that are data, and hands them to the machine.
    fn add_waits(&mut self, waits: &mut [Wait]) -> Result<()> {
        let data = waits
            .iter_mut()
            .flat_map(|wait| wait.target.iter_mut().chain(wait.amount.iter_mut().map(|it| &mut it.1)));
        self.operands(data.map(|expr| Operand { expr, is_borrowed: false }).collect())?;
        let (machine, target_value, amount_value) = (machine(), private("target", 0), private("amount", 0));
        for Wait { target, amount, .. } in waits {
            let (mut before, mut add) = (quote!(), quote!(#machine.add_wait()));
            if let Some((method, amount)) = amount {
                self.note_expr(amount)?;
                (before, add) =
                    (quote!(let #amount_value = #amount;), quote!(#machine.#method(#amount_value)));
            }
            if let Some(target) = target {
                self.note_expr(target)?;
                (before, add) =
                    (quote!(let #target_value = #target; #before), quote!(#add.on(#target_value)));
            }
            self.write(quote!(#before #add;));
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
        self.locals(&closures.iter().flat_map(mentions::in_expr).collect::<Vec<_>>())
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

    pub(super) fn on_end(&mut self, call: &ExprMethodCall) -> Result<Expr> {
        if call.method != "on_end" {
            return Err(Error::new(call.method.span(), KEEP_GUARD));
        }
        self.clean_up(call, quote!(on_end))?;
        Ok(parse_quote!(()))
    }

    pub(super) fn guard(&mut self, pattern: &Pat, value: &Expr) -> Result<()> {
        match (pattern, value) {
            (Pat::Ident(binding), Expr::MethodCall(call)) if call.method != "on_end" => {
                let place = self.clean_up(call, quote!(on_drop))?;
                self.bind(binding.ident.unraw(), Binding::Guard(place));
                Ok(())
            }
            _ => Err(Error::new_spanned(pattern, KEEP_GUARD)),
        }
    }

    /// A clean-up is saved as a frame of its own, with copies of the variables that its closure uses.
    fn clean_up(&mut self, call: &ExprMethodCall, register: TokenStream) -> Result<usize> {
        let Some(argument) = call.args.first().filter(|_| call.args.len() == 1) else {
            return Err(Error::new(call.method.span(), "this takes one argument"));
        };
        let (machine, names) = (machine(), mem::take(&mut self.names));
        let mut closure = owning(argument.clone());
        if call.method == "despawn_on_drop" {
            let entity = self.value(argument.clone())?;
            let entity = self.keep(&entity)?;
            closure = parse_quote!(move |world| _ = world.try_despawn(#entity));
        }
        self.note_expr(&closure)?;
        let (kept, place) = (self.captured(core::slice::from_ref(&closure))?, self.graph.places.len());
        let (idents, slots) =
            (kept.iter().map(|&it| &self.graph.locals[it].ident), kept.iter().map(|&it| slot(it)));
        self.write(quote!(#machine.#register(#machine.frame_at(#place) #(.with(#slots, &#idents))*);));

        let (before, label) = (self.cursor.take(), segment_label());
        let segment = self.begin_segment();
        let copies = self.copies(&kept);
        self.write(quote!(#copies break #label #machine.clean_up(#closure);));
        (self.graph.segments[segment].kept, self.cursor) = (kept, before);
        let (form, (waits, values)) = (register.to_string(), Default::default());
        self.graph.places.push(Place {
            names,
            form,
            is_clean_up: true,
            segment,
            after: segment,
            waits,
            values,
        });
        Ok(place)
    }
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

const KEEP_GUARD: &str = "in a saved body, write `co.on_end(..);` or `let _guard = co.on_drop(..);`";
