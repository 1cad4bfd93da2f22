//! Expressions that have an await somewhere inside.

use super::{Destination, Lowering};
use crate::{
    fingerprint,
    graph::Piece,
    mentions::{self, is_assignment},
    options::start_of,
    search::{ident_of, plain_arguments},
};
use core::mem;
use quote::quote;
use syn::{BinOp, Error, Expr, ExprBinary, ExprMacro, ExprUnary, Ident, Result, UnOp, parse_quote};

impl Lowering {
    /// Lowers what has to be, and gives the expression that is left.
    pub(super) fn value(&mut self, mut expr: Expr) -> Result<Expr> {
        let found = self.search(&expr);
        if !found.needs_lowering || self.cursor.is_none() {
            return Ok(expr);
        }
        if let Some(call) = self.with_context(|context| context.clean_up(&expr)) {
            return Ok(self.clean_up(call)?.0);
        }
        match expr {
            Expr::Await(awaited) => return self.suspend(&awaited.base),
            Expr::Macro(call) => return self.macro_call(call),
            Expr::Binary(ExprBinary { left, op: BinOp::And(_), right, .. }) => {
                return self.value(parse_quote!(if (#left) { #right } else { false }));
            }
            Expr::Binary(ExprBinary { left, op: BinOp::Or(_), right, .. }) => {
                return self.value(parse_quote!(if (#left) { true } else { #right }));
            }
            Expr::If(_)
            | Expr::Match(_)
            | Expr::Block(_)
            | Expr::Loop(_)
            | Expr::While(_)
            | Expr::ForLoop(_)
            | Expr::Break(_)
            | Expr::Continue(_) => return self.value_of_control(expr, found.has_await),
            _ => {}
        }
        let span = start_of(&expr);
        self.operands(operands(&mut expr))?;
        if self.cursor.is_some() && self.search(&expr).needs_lowering {
            return Err(Error::new(
                span,
                "a saved body cannot await here: await first, and keep the value in a variable",
            ));
        }
        Ok(expr)
    }

    fn macro_call(&mut self, mut call: ExprMacro) -> Result<Expr> {
        let mut arguments = plain_arguments(&call.mac).unwrap_or_default();
        let is_borrowed = !call.mac.path.is_ident("vec");
        self.operands(arguments.iter_mut().map(|expr| Operand { expr, is_borrowed }).collect())?;
        call.mac.tokens = quote!(#(#arguments),*);
        Ok(Expr::Macro(call))
    }

    fn value_of_control(&mut self, control: Expr, has_await: bool) -> Result<Expr> {
        let variable = self.make_up("value");
        if has_await {
            self.graph.temporaries.push(variable.clone());
            self.expr(control, &Destination::Temporary(variable.clone()))?;
            // No branch gives it a value, and so nothing gives it a type.
            self.graph.temporaries.retain(|other| self.cursor.is_some() || *other != variable);
            return Ok(parse_quote!(::bevy_yield::__saved::arrived(&mut #variable)));
        }
        self.write(quote!(let #variable;));
        self.expr(control, &Destination::Variable(variable.clone()))?;
        // A call, so that it is not taken for a variable that any segment can reach.
        Ok(parse_quote!(::core::convert::identity(#variable)))
    }

    /// Lowers operands in order. One that is worked out before an await is kept in a hidden variable.
    pub(super) fn operands(&mut self, mut operands: Vec<Operand>) -> Result<()> {
        while let Some(last) = operands.iter().rposition(|operand| self.search(operand.expr).needs_lowering) {
            let Operand { expr, is_borrowed } = operands.remove(0);
            *expr = self.value(mem::replace(expr, Expr::PLACEHOLDER))?;
            if last > 0 {
                self.secure(expr, is_borrowed, &operands[..last])?;
            }
        }
        Ok(())
    }

    /// Keeps as much of an operand as the later ones must not overtake: of a borrowed `a[i]`, only `i`.
    fn secure(&mut self, expr: &mut Expr, is_borrowed: bool, later: &[Operand]) -> Result<()> {
        match expr {
            Expr::Reference(it) => return self.secure(&mut it.expr, true, later),
            Expr::Paren(it) => return self.secure(&mut it.expr, is_borrowed, later),
            Expr::Group(it) => return self.secure(&mut it.expr, is_borrowed, later),
            // As in `a.max({ a = 1; .. })`. That only compiles if `a` is copied first, so it is kept as a value.
            Expr::Path(_) | Expr::Field(_)
                if is_borrowed && later.iter().any(|it| mentions::overwrites(it.expr, expr)) => {}
            Expr::Path(_) if is_borrowed => return Ok(()),
            Expr::Field(it) if is_borrowed => return self.secure(&mut it.base, true, later),
            Expr::Unary(ExprUnary { op: UnOp::Deref(_), expr, .. }) if is_borrowed => {
                return self.secure(expr, true, later);
            }
            Expr::Index(it) if is_borrowed => {
                self.secure(&mut it.expr, true, later)?;
                return self.secure(&mut it.index, false, later);
            }
            _ => {}
        }
        let read: Vec<_> = mentions::in_expr(expr).iter().filter_map(|name| self.find_local(name)).collect();
        if !is_simple(expr, &self.co) || later.iter().any(|later| self.may_change(later.expr, &read)) {
            *expr = self.keep(expr)?;
        }
        Ok(())
    }

    /// Works a value out now, into a hidden variable.
    pub(super) fn keep(&mut self, value: &Expr) -> Result<Expr> {
        self.note_expr(value)?;
        let local = self
            .graph
            .add_hidden(&format!("value {:08x}", fingerprint::of(value).without_numbers), start_of(value));
        self.graph.locals[local].name_in_format_1 = Some("value");
        self.bring_into_scope(local);
        let ident = self.graph.locals[local].ident.clone();
        self.write(quote!(let mut #ident = #value;));
        self.push(Piece::Declared(local));
        Ok(parse_quote!(#ident))
    }
}

pub struct Operand<'a> {
    pub expr: &'a mut Expr,
    /// It may be borrowed rather than copied.
    pub is_borrowed: bool,
}

/// The parts of an expression that are always worked out, in that order.
fn operands(expr: &mut Expr) -> Vec<Operand<'_>> {
    let value = |expr| Operand { expr, is_borrowed: false };
    let borrowed = |expr| Operand { expr, is_borrowed: true };
    match expr {
        Expr::Array(it) => it.elems.iter_mut().map(value).collect(),
        Expr::Tuple(it) => it.elems.iter_mut().map(value).collect(),
        Expr::Call(it) => {
            [borrowed(&mut *it.func)].into_iter().chain(it.args.iter_mut().map(value)).collect()
        }
        Expr::MethodCall(it) => {
            [borrowed(&mut *it.receiver)].into_iter().chain(it.args.iter_mut().map(value)).collect()
        }
        Expr::Struct(it) => it
            .fields
            .iter_mut()
            .map(|field| &mut field.expr)
            .chain(it.rest.as_deref_mut())
            .map(value)
            .collect(),
        Expr::Range(it) => {
            it.start.as_deref_mut().into_iter().chain(it.end.as_deref_mut()).map(value).collect()
        }
        Expr::Return(it) => it.expr.as_deref_mut().into_iter().map(value).collect(),
        Expr::Index(it) => vec![borrowed(&mut it.expr), value(&mut it.index)],
        Expr::Assign(it) => vec![value(&mut it.right)],
        Expr::Binary(ExprBinary { left, op, right, .. }) => (!is_assignment(*op))
            .then_some(&mut **left)
            .into_iter()
            .chain([&mut **right])
            .map(value)
            .collect(),
        Expr::Cast(it) => vec![value(&mut it.expr)],
        Expr::Field(it) => vec![value(&mut it.base)],
        Expr::Group(it) => vec![value(&mut it.expr)],
        Expr::Paren(it) => vec![value(&mut it.expr)],
        Expr::Reference(it) => vec![value(&mut it.expr)],
        Expr::Repeat(it) => vec![value(&mut it.expr)],
        Expr::Try(it) => vec![value(&mut it.expr)],
        Expr::Unary(it) => vec![value(&mut it.expr)],
        _ => Vec::new(),
    }
}

/// Whether an expression has no effect, so that it can as well be worked out later.
fn is_simple(expr: &Expr, co: &Ident) -> bool {
    match expr {
        Expr::Lit(_) | Expr::Path(_) | Expr::Closure(_) => true,
        Expr::Field(it) => is_simple(&it.base, co),
        Expr::Group(it) => is_simple(&it.expr, co),
        Expr::Paren(it) => is_simple(&it.expr, co),
        Expr::Reference(it) => is_simple(&it.expr, co),
        Expr::Unary(it) => is_simple(&it.expr, co),
        Expr::Index(it) => is_simple(&it.expr, co) && is_simple(&it.index, co),
        Expr::MethodCall(it) if it.method == "on" || it.method == "me" => {
            ident_of(&it.receiver) == Some(co) && it.args.iter().all(|argument| is_simple(argument, co))
        }
        _ => false,
    }
}
