//! Blocks, their statements, and the scopes of variables.

use super::{Binding, Destination, Lowering, control::Target};
use crate::{
    graph::{Piece, machine},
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
        let last = statements.pop();
        for statement in statements {
            self.statement(statement, None)?;
        }
        match last {
            Some(last) => self.statement(last, Some(destination))?,
            None => self.deliver(parse_quote!(()), destination)?,
        }
        self.drop_guards(self.scopes.len() - 1);
        self.scopes.pop();
        Ok(())
    }

    /// Drops the guards of this scope and of those inside it, newest first.
    pub(super) fn drop_guards(&mut self, scope: usize) {
        let (machine, mut code) = (machine(), quote!());
        for (_, binding) in self.scopes[scope..].iter().flatten().rev() {
            if let Binding::Guard(place) = binding {
                code.extend(quote!(#machine.drop_guard(#place);));
            }
        }
        self.write(code);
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
        let allowed: &[_] = if matches!(statement, Stmt::Local(_)) { &["at", "was"] } else { &["at"] };
        let options = Options::take(&mut attributes, allowed)?;
        let outer_names = mem::replace(&mut self.names, options.at);
        match statement {
            Stmt::Local(local) => {
                self.local(Local { attrs: attributes, ..local }, &options.was)?;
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
        match mem::replace(&mut self.names, outer_names).first() {
            Some(name) => {
                Err(Error::new(name.span(), "put this on the statement that has the await or the clean-up"))
            }
            None => Ok(()),
        }
    }

    fn local(&mut self, local: Local, was: &[String]) -> Result<()> {
        let Local { attrs: attributes, pat: pattern, init, .. } = local;
        let (value, otherwise) = init.map(|init| (*init.expr, init.diverge)).unzip();
        if value.as_ref().is_some_and(|value| self.search(value).needs_lowering) {
            refuse_cfg(&attributes)?;
        }
        match value {
            Some(value) if self.with_context(|context| context.clean_up(&value).is_some()) => {
                return self.guard(&pattern, &value);
            }
            Some(value) => {
                let value = self.value(value)?;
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
        if !was.is_empty() && bindings.len() != 1 {
            return Err(Error::new_spanned(pattern, "`was` needs a `let` with one variable"));
        }
        for binding in &bindings {
            let local = self.declare(binding, was);
            self.graph.lasting.extend(binding.ident.to_string().starts_with('_').then_some(local));
        }
        Ok(())
    }

    /// A variable that is given a whole new value need not have kept its old one across an await.
    pub(super) fn before_assignment(&mut self, assignment: &ExprAssign) -> Result<()> {
        self.note_expr(&assignment.right)?;
        if let Some(local) = ident_of(&assignment.left).and_then(|ident| self.find_local(ident))
            && !self.targets.iter().any(Target::repeats_in_segment)
            && let Some(cursor) = &mut self.cursor
            && cursor.declared.insert(local)
        {
            self.graph.segments[cursor.segment].assigned.insert(local);
        }
        Ok(())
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
            && self.locals(&mentions::in_expr(&value))?.iter().any(|local| shadowed.contains(local))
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
