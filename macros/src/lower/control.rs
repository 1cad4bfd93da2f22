//! Branches and loops. One with no await in it stays a branch or loop of Rust's own.

use super::{Cursor, Destination, Lowering, statements::refuse_cfg};
use crate::{
    graph::{Piece, SegmentId},
    mentions::bindings,
    options::{Options, start_of},
};
use proc_macro2::Span;
use quote::{quote, quote_spanned};
use syn::{
    BinOp, Block, Error, Expr, ExprForLoop, ExprIf, ExprMatch, ExprWhile, Label, Lifetime, Pat, Result,
    ext::IdentExt, parse_quote,
};

/// What a `break` or `continue` can go to.
pub struct Target {
    label: Option<Lifetime>,
    is_loop: bool,
    destination: Destination,
    /// The first of the places that are inside it.
    first_place: usize,
    has_await: bool,
    /// The beginning of a loop that has an await.
    head: Option<SegmentId>,
    exits: Vec<Cursor>,
}

impl Target {
    pub fn repeats_in_segment(&self) -> bool {
        self.is_loop && !self.has_await
    }

    pub fn first_place_of_loop(&self) -> Option<usize> {
        self.is_loop.then_some(self.first_place)
    }
}

impl Lowering {
    pub(super) fn expr(&mut self, expr: Expr, destination: &Destination) -> Result<()> {
        let found = self.search(&expr);
        match expr {
            _ if self.cursor.is_none() => Ok(()),
            _ if !found.needs_lowering => self.deliver(expr, destination),
            Expr::Paren(inner) => self.expr(*inner.expr, destination),
            Expr::Group(inner) => self.expr(*inner.expr, destination),
            Expr::If(choice) => self.choose(choice, destination),
            Expr::Match(choice) => self.match_arms(choice, destination),
            Expr::Block(block) => self.target(block.label, false, block.block, found.has_await, destination),
            Expr::Loop(repeat) => self.target(repeat.label, true, repeat.body, found.has_await, destination),
            Expr::While(ExprWhile { label, cond, body, .. }) => {
                self.expr(parse_quote!(#label loop { if #cond { #body; } else { break } }), destination)
            }
            Expr::ForLoop(repeat) => self.for_loop(repeat, destination),
            Expr::Break(exit) => {
                let value = exit.expr.map_or(parse_quote!(()), |value| *value);
                self.leave(exit.label, Some(value), exit.break_token.span)
            }
            Expr::Continue(exit) => self.leave(exit.label, None, exit.continue_token.span),
            expr => {
                let value = self.value(expr)?;
                self.deliver(value, destination)
            }
        }
    }

    /// Lowers code into a new block after `start`, and gives where it ends, if it does.
    pub(super) fn branch(
        &mut self,
        start: &Cursor,
        patterns: &[&Pat],
        lower: impl FnOnce(&mut Self) -> Result<()>,
    ) -> Result<Option<Cursor>> {
        let block = self.graph.add_block();
        self.graph.blocks[start.block].push(Piece::Block(block));
        self.cursor = Some(Cursor { block, ..start.clone() });
        self.scopes.push(Vec::new());
        let bindings: Vec<_> = patterns.iter().flat_map(|pattern| bindings(pattern)).collect();
        for binding in &bindings {
            self.declare(binding, &Options::default())?;
        }
        if bindings.is_empty() && !patterns.is_empty() {
            // What is matched lasts to the end of the arm, and any guard in it needs a variable to be caught for.
            let matched = self.graph.add_hidden("what is matched", Span::call_site());
            self.bring_into_scope(matched);
            self.push(Piece::Declared(matched));
        }
        lower(self)?;
        self.end_scope();
        Ok(self.cursor.replace(start.clone()))
    }

    /// A block is lowered even with no await in it, to see what it assigns to.
    fn branch_body(&mut self, body: Expr, destination: &Destination) -> Result<()> {
        match body {
            Expr::Block(block) if block.label.is_none() => self.block(block.block, destination),
            body => self.expr(body, destination),
        }
    }

    /// Goes on after some branches: in the same segment, unless one of them has left that.
    fn meet(&mut self, mut start: Cursor, ends: Vec<Cursor>) {
        if ends.is_empty() || ends.iter().any(|end| end.segment != start.segment) {
            return self.join(ends);
        }
        // A variable that only some of them assign to has to come with its old value.
        let segment = &mut self.graph.segments[start.segment];
        for &local in &segment.assigned {
            match ends.iter().filter(|end| end.declared.contains(&local)).count() {
                0 => {}
                all if all == ends.len() => _ = start.declared.insert(local),
                _ => _ = segment.taken.insert(local),
            }
        }
        self.cursor = Some(start);
    }

    fn choose(&mut self, choice: ExprIf, destination: &Destination) -> Result<()> {
        let mut patterns = Vec::new();
        let condition = self.condition(*choice.cond, &mut patterns)?;
        self.note_expr(&parse_quote!(if #condition {}))?;
        let Some(start) = self.cursor.clone() else { return Ok(()) };
        self.write(quote!(if #condition));
        let patterns: Vec<_> = patterns.iter().collect();
        let then = self.branch(&start, &patterns, |this| this.block(choice.then_branch, destination))?;
        self.write(quote!(else));
        let otherwise = choice.else_branch.map_or(parse_quote!(()), |(_, otherwise)| *otherwise);
        let otherwise = self.branch(&start, &[], |this| this.branch_body(otherwise, destination))?;
        self.meet(start, then.into_iter().chain(otherwise).collect());
        Ok(())
    }

    fn condition(&mut self, condition: Expr, patterns: &mut Vec<Pat>) -> Result<Expr> {
        match condition {
            Expr::Let(mut test) => {
                let value = self.value(*test.expr)?;
                *test.expr = self.before_binding(value, &[&test.pat], None)?;
                patterns.push((*test.pat).clone());
                Ok(Expr::Let(test))
            }
            Expr::Binary(mut chain)
                if matches!(chain.op, BinOp::And(_)) && (has_let(&chain.left) || has_let(&chain.right)) =>
            {
                *chain.left = self.condition(*chain.left, patterns)?;
                let pattern = if let Expr::Let(test) = &*chain.right { Some(&*test.pat) } else { None };
                // What the pattern shadows is secured before the whole chain, which must then not change it.
                let changes =
                    self.may_change(&parse_quote!(if #chain {}), &self.shadowed_by(pattern.as_slice()));
                if changes || self.search(&chain.right).needs_lowering {
                    let advice = "in a saved body, this needs an `if` of its own inside the one before it";
                    return Err(Error::new(start_of(&chain.right), advice));
                }
                self.before_binding(parse_quote!(()), pattern.as_slice(), None)?;
                patterns.extend(pattern.cloned());
                Ok(Expr::Binary(chain))
            }
            condition => self.value(condition),
        }
    }

    fn match_arms(&mut self, choice: ExprMatch, destination: &Destination) -> Result<()> {
        let value = self.value(*choice.expr)?;
        let value =
            self.before_binding(value, &choice.arms.iter().map(|arm| &arm.pat).collect::<Vec<_>>(), None)?;
        self.note_expr(&value)?;
        let Some(start) = self.cursor.clone() else { return Ok(()) };
        let (arms, mut ends) = (Cursor { block: self.graph.add_block(), ..start.clone() }, Vec::new());
        self.write(quote!(match #value));
        self.push(Piece::Block(arms.block));
        self.cursor = Some(arms.clone());
        for syn::Arm { attrs: attributes, pat: pattern, guard, body, .. } in choice.arms {
            if self.search(&body).needs_lowering {
                refuse_cfg(&attributes)?;
            }
            if let Some((_, guard)) = guard.as_ref().filter(|(_, guard)| self.search(guard).needs_lowering) {
                let advice = "the guard of an arm cannot await in a saved body: use an `if` inside the arm";
                return Err(Error::new(start_of(guard), advice));
            }
            let guard = guard.map(|(word, guard)| quote!(#word #guard));
            self.note_expr(&parse_quote!(match () { #pattern #guard => () }))?;
            self.write(quote!(#(#attributes)* #pattern #guard =>));
            ends.extend(self.branch(&arms, &[&pattern], |this| this.branch_body(*body, destination))?);
        }
        self.meet(start, ends);
        Ok(())
    }

    fn for_loop(&mut self, repeat: ExprForLoop, destination: &Destination) -> Result<()> {
        let ExprForLoop { label, pat: pattern, expr: items, body, .. } = repeat;
        let (mut iterator, span) = (self.make_up("for"), start_of(&items));
        iterator.set_span(iterator.span().located_at(span));
        let names = self.names_of_loop(&pattern);
        self.loops.push((iterator.clone(), names));
        let begin = match self.search(&parse_quote!(#body)).has_await {
            true => quote_spanned!(span=> ::bevy_yield::__saved::saved_items(#items)),
            false => quote_spanned!(span=> ::core::iter::IntoIterator::into_iter(#items)),
        };
        let repeat = parse_quote! {
            match #begin {
                mut #iterator => #label loop {
                    match ::core::iter::Iterator::next(&mut #iterator) {
                        ::core::option::Option::Some(#pattern) => { #body; }
                        ::core::option::Option::None => break,
                    }
                }
            }
        };
        self.expr(repeat, destination)
    }

    /// A save knows a loop by its variables and by the loop around it, so that two which change places do
    /// not take each other's counts.
    fn names_of_loop(&mut self, pattern: &Pat) -> Vec<String> {
        let variables: Vec<_> = bindings(pattern).iter().map(|it| it.ident.unraw().to_string()).collect();
        let own = format!("for {}", if variables.is_empty() { "_".into() } else { variables.join(" ") });
        let outer = self.loops.iter().rfind(|(iterator, _)| self.find_local(iterator).is_some());
        let mut names = match outer {
            Some((_, outer)) => outer.iter().map(|outer| format!("{own} in {outer}")).collect(),
            None => vec![own],
        };
        names.append(&mut self.options.was);
        names
    }

    /// A loop or a block.
    fn target(
        &mut self,
        label: Option<Label>,
        is_loop: bool,
        body: Block,
        has_await: bool,
        destination: &Destination,
    ) -> Result<()> {
        if is_loop && has_await {
            self.join(self.cursor.iter().cloned().collect());
        }
        let Some(start) = self.cursor.clone() else { return Ok(()) };
        let (label, head) = (label.map(|label| label.name), (is_loop && has_await).then_some(start.segment));
        let mut inside = start.clone();
        let label = match label {
            None if is_loop => Some(Lifetime { apostrophe: Span::mixed_site(), ident: self.make_up("loop") }),
            label => label,
        };
        if is_loop && !has_await {
            // The inner label makes an error of a `continue` that a macro hides.
            let round = Lifetime { apostrophe: Span::mixed_site(), ident: self.make_up("round") };
            inside.block = self.graph.add_block();
            self.write(quote!(#label: loop));
            self.push(Piece::Block(inside.block));
            self.graph.blocks[inside.block].push(Piece::Code(quote!(#round:)));
        } else if label.is_some() && !has_await {
            self.write(quote!(#label:));
        }
        let first_place = self.graph.places.len();
        self.targets.push(Target {
            label,
            is_loop,
            destination: destination.clone(),
            first_place,
            has_await,
            head,
            exits: Vec::new(),
        });
        let inner = if is_loop { &Destination::Nowhere } else { destination };
        let end = self.branch(&inside, &[], |this| this.block(body, inner))?;
        let mut exits = self.targets.pop().map(|target| target.exits).unwrap_or_default();
        match (end, head) {
            (Some(end), Some(head)) => self.jump(end, head),
            (end, _) => exits.extend(end.filter(|_| !is_loop)),
        }
        match has_await {
            true => self.join(exits),
            false => self.meet(start, exits),
        }
        Ok(())
    }

    /// A `break` with its value, or a `continue`.
    fn leave(&mut self, label: Option<Lifetime>, value: Option<Expr>, span: Span) -> Result<()> {
        let is_meant = |target: &Target| if label.is_some() { target.label == label } else { target.is_loop };
        let Some(index) = self.targets.iter().rposition(is_meant) else {
            return Err(Error::new(span, "there is no such loop around this"));
        };
        let Target { has_await, head, ref destination, .. } = self.targets[index];
        let (is_break, destination) = (value.is_some(), destination.clone());
        if let Some(value) = value {
            let value = self.value(value)?;
            self.deliver(value, &destination)?;
        }
        if !has_await {
            let label = self.targets[index].label.clone();
            self.write(if is_break { quote!(break #label;) } else { quote!(continue #label;) });
        }
        match (self.cursor.take(), head) {
            (Some(cursor), _) if is_break => self.targets[index].exits.push(cursor),
            (Some(cursor), Some(head)) => self.jump(cursor, head),
            _ => {}
        }
        Ok(())
    }
}

fn has_let(condition: &Expr) -> bool {
    match condition {
        Expr::Binary(chain) => has_let(&chain.left) || has_let(&chain.right),
        condition => matches!(condition, Expr::Let(_)),
    }
}
