//! Blocks, their statements, and the scopes of variables.

use super::{Destination, Lowering, control::Target};
use crate::{
    fingerprint::{self, Around},
    graph::{LocalId, Piece},
    mentions::{self, bindings},
    options::{Options, start_of},
    search::{ident_of, plain_arguments},
};
use core::mem;
use quote::{ToTokens, quote};
use syn::{
    Attribute, Block, Error, Expr, ExprAssign, Local, Pat, Result, Stmt, StmtMacro, Type,
    parse::{ParseStream, Parser},
    parse_quote,
};

impl Lowering {
    /// Lowers a block into the present one, which it must be the rest of.
    pub(super) fn block(&mut self, block: Block, destination: &Destination) -> Result<()> {
        self.scopes.push(Vec::new());
        let mut statements = block.stmts;
        if let Some(item) = statements.iter().find(|statement| matches!(statement, Stmt::Item(_))) {
            let advice = "in a saved body, declare this in the outermost block, or outside the function";
            return Err(Error::new(start_of(item), advice));
        }
        let fingerprints: Vec<_> = statements.iter().map(fingerprint::of).collect();
        let at = |index: usize| fingerprints.get(index).copied().unwrap_or_default();
        let around = |index: usize| Around { before: at(index.wrapping_sub(1)), after: at(index + 1) };
        let outer = self.around;
        let last = statements.pop();
        for (index, statement) in statements.into_iter().enumerate() {
            self.around = around(index);
            self.statement(statement, None)?;
        }
        self.around = around(fingerprints.len().saturating_sub(1));
        match last {
            Some(last) => self.statement(last, Some(destination))?,
            None => self.deliver(parse_quote!(()), destination)?,
        }
        self.around = outer;
        self.end_scope();
        Ok(())
    }

    /// The last statement of a block is given the block's destination.
    fn statement(&mut self, statement: Stmt, destination: Option<&Destination>) -> Result<()> {
        if self.cursor.is_none() {
            return Ok(());
        }
        let (mut attributes, statement) = without_attributes(statement)?;
        let statement = match statement {
            Stmt::Macro(StmtMacro { mac, semi_token, .. }) if plain_arguments(&mac).is_some() => {
                Stmt::Expr(parse_quote!(#mac), semi_token)
            }
            statement => statement,
        };
        let allowed: &[_] = match statement {
            Stmt::Local(_) => &["at", "was", "default"],
            Stmt::Expr(Expr::ForLoop(_), _) => &["at", "was"],
            _ => &["at", "default"],
        };
        let outer_options = mem::replace(&mut self.options, Options::take(&mut attributes, allowed)?);
        match statement {
            Stmt::Local(local) => {
                self.local(Local { attrs: attributes, ..local })?;
                destination.map_or(Ok(()), |it| self.deliver(parse_quote!(()), it))?;
            }
            Stmt::Expr(expr, semicolon)
                if self.search(&expr).needs_lowering
                    || (matches!(expr, Expr::Return(_) | Expr::Assign(_)) && attributes.is_empty()) =>
            {
                refuse_cfg(&attributes)?;
                self.expr(
                    expr,
                    destination.filter(|_| semicolon.is_none()).unwrap_or(&Destination::Nowhere),
                )?;
                destination
                    .filter(|_| semicolon.is_some())
                    .map_or(Ok(()), |it| self.deliver(parse_quote!(()), it))?;
            }
            statement => match (destination, statement) {
                (Some(destination), Stmt::Expr(value, None)) if attributes.is_empty() => {
                    self.deliver(value, destination)?
                }
                // As a block, which has any type if the statement never ends.
                (Some(destination), statement) => {
                    self.deliver(parse_quote!({ #(#attributes)* #statement }), destination)?
                }
                (None, statement) => {
                    self.note(&statement)?;
                    self.write(quote!(#(#attributes)* #statement));
                }
            },
        }
        let unused = mem::replace(&mut self.options, outer_options);
        if let Some(name) = unused.at.first() {
            return Err(Error::new(
                name.span(),
                "put this on the statement that has the await or the clean-up",
            ));
        }
        match unused.default {
            Some(default) => Err(Error::new(start_of(&default), "put this on a `let`, or on a clean-up")),
            None => Ok(()),
        }
    }

    fn local(&mut self, local: Local) -> Result<()> {
        let Local { attrs: attributes, pat: pattern, init, .. } = local;
        let (value, otherwise) = init.map(|init| (*init.expr, init.diverge)).unzip();
        let has_value = value.is_some();
        let is_signal = matches!(&value, Some(Expr::MethodCall(call)) if call.method == "signal");
        let guard =
            value.as_ref().and_then(|value| self.with_context(|context| context.guard(value)).cloned());
        let guard = guard.filter(|_| matches!(pattern, Pat::Ident(_)));
        if guard.is_some() || value.as_ref().is_some_and(|value| self.search(value).needs_lowering) {
            refuse_cfg(&attributes)?;
        }
        // The default of a guard's variable is for its clean-up.
        let default = self.options.default.take_if(|_| guard.is_none());
        let options = Options { was: mem::take(&mut self.options.was), default, ..Options::default() };
        let guard = guard.map(|call| self.clean_up(&call)).transpose()?;
        match value {
            Some(value) => {
                let value = match &guard {
                    Some((registering, _)) => registering.clone(),
                    None => self.value(value)?,
                };
                let ty = if let Pat::Type(typed) = &pattern { Some(&*typed.ty) } else { None };
                let value = self.before_binding(value, &[&pattern], ty)?;
                self.note_expr(&value)?;
                self.write(quote!(#(#attributes)* let #pattern = #value));
            }
            None => {
                self.before_binding(parse_quote!(()), &[&pattern], None)?;
                self.write(quote!(#(#attributes)* let #pattern));
            }
        }
        if let Some(((_, otherwise), start)) = otherwise.flatten().zip(self.cursor.clone()) {
            self.write(quote!(else));
            let block = self.graph.blocks.len();
            self.branch(&start, &[], |this| this.expr(*otherwise, &Destination::Never))?;
            // The compiler does not see that every way out of the block is a jump.
            self.graph.blocks[block].push(Piece::Code(quote!(::core::unreachable!())));
            self.cursor = Some(start);
        }
        self.write(quote!(;));
        let bindings = bindings(&pattern);
        if (!options.was.is_empty() || options.default.is_some()) && bindings.len() != 1 {
            return Err(Error::new_spanned(pattern, "`was` and `default` need a `let` with one variable"));
        }
        for binding in &bindings {
            if has_value && bindings.len() > 1 && bindings.iter().any(|it| it.mutability.is_some()) {
                // So that the guards of one that is given a new value can be told from the others'.
                let (mutable, ident) =
                    (binding.mutability.filter(|_| binding.by_ref.is_none()), &binding.ident);
                self.write(quote!(let #mutable #ident = #ident;));
            }
            let local = self.declare(binding, &options)?;
            self.graph.signals.extend(is_signal.then_some(local));
            if let Some(clean_up) =
                guard.as_ref().and_then(|&(_, place)| self.graph.places[place].clean_up.as_mut())
            {
                clean_up.guard = Some(local);
                self.graph.locals[local].name_in_format_1 = Some("guard of a clean-up");
            } else if binding.ident.to_string().starts_with('_') {
                self.graph.lasting.insert(local);
            }
        }
        Ok(())
    }

    /// A variable that is given a whole new value need not have kept its old one across an await. Gives it.
    pub(super) fn before_assignment(&mut self, assignment: &ExprAssign) -> Result<Option<LocalId>> {
        self.note_expr(&assignment.right)?;
        if let Some(local) = ident_of(&assignment.left).and_then(|ident| self.find_local(ident))
            && !self.targets.iter().any(Target::repeats_in_segment)
            && let Some(cursor) = &mut self.cursor
            && cursor.declared.insert(local)
        {
            self.graph.segments[cursor.segment].assigned.insert(local);
            return Ok(Some(local));
        }
        Ok(None)
    }

    /// The variables that these patterns are about to shadow.
    pub(super) fn shadowed_by(&self, patterns: &[&Pat]) -> Vec<usize> {
        let bindings = patterns.iter().flat_map(|pattern| bindings(pattern));
        bindings.filter_map(|binding| self.find_local(&binding.ident)).collect()
    }

    /// Whether working out a value may change one of these variables.
    pub(super) fn may_change(&self, value: &Expr, locals: &[usize]) -> bool {
        let mut changed = mentions::changed_by(value).into_iter().filter_map(|name| self.find_local(&name));
        changed.any(|local| locals.contains(&local) && self.graph.locals[local].is_mutable)
    }

    /// Secures the variables that patterns will shadow. If their value may change one, it is worked out first.
    pub(super) fn before_binding(
        &mut self,
        mut value: Expr,
        patterns: &[&Pat],
        ty: Option<&Type>,
    ) -> Result<Expr> {
        let shadowed = self.shadowed_by(patterns);
        let mut all = patterns.iter().flat_map(|pattern| bindings(pattern));
        if let Some(binding) = all.find(|binding| binding.by_ref.is_some() && binding.mutability.is_some())
            && self.locals(&mentions::in_expr(&value)).iter().any(|local| shadowed.contains(local))
        {
            let advice =
                "in a saved body, a pattern with `ref mut` cannot shadow what it matches: use another name";
            return Err(Error::new(binding.ident.span(), advice));
        }
        if self.may_change(&value, &shadowed) {
            let (variable, ty) = (self.make_up("matched"), ty.into_iter());
            self.note_expr(&value)?;
            self.write(quote!(let #variable #(: #ty)* = #value;));
            value = parse_quote!(#variable);
        }
        shadowed.into_iter().for_each(|local| self.push(Piece::BeforeShadowing(local)));
        Ok(value)
    }
}

/// `syn` hangs a statement's attributes on whichever expression comes first in it.
fn without_attributes(statement: Stmt) -> Result<(Vec<Attribute>, Stmt)> {
    let tokens = statement.to_token_stream();
    if tokens.clone().into_iter().next().is_none_or(|first| first.to_string() != "#") {
        return Ok((Vec::new(), statement));
    }
    let parser = |input: ParseStream| {
        Ok((input.call(Attribute::parse_outer)?, input.call(Block::parse_within)?.remove(0)))
    };
    parser.parse2(tokens)
}

pub fn refuse_cfg(attributes: &[Attribute]) -> Result<()> {
    let advice = "saves must not depend on the build: use `if cfg!(..)` around an await or a clean-up";
    attributes
        .iter()
        .find(|it| it.path().is_ident("cfg"))
        .map_or(Ok(()), |cfg| Err(Error::new_spanned(cfg, advice)))
}
