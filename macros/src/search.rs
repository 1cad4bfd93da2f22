//! Finding what keeps a piece of code from being copied as it is.

use proc_macro2::{TokenStream, TokenTree};
use syn::{
    Error, Expr, ExprMethodCall, Ident, Item, Label, Lifetime, Macro, Result, Stmt, Token,
    punctuated::Punctuated,
    visit::{self, Visit},
};

#[derive(Default)]
pub struct Found {
    pub has_await: bool,
    /// An await, a clean-up, or a `break` or `continue` that leaves the code.
    pub needs_lowering: bool,
}

/// What the names in the code stand for.
pub struct Context<'a> {
    pub co: &'a Ident,
}

impl Context<'_> {
    pub fn search(&self, expr: &Expr) -> Found {
        let mut search = Search { context: self, found: Found::default(), loops: 0, labels: Vec::new() };
        search.visit_expr(expr);
        search.found
    }

    /// A call of a method of `co` that registers a clean-up.
    pub fn clean_up<'e>(&self, expr: &'e Expr) -> Option<&'e ExprMethodCall> {
        let Expr::MethodCall(call) = expr else { return None };
        let is_clean_up = call.method == "on_end" || call.method == "on_drop";
        (is_clean_up && ident_of(&call.receiver) == Some(self.co)).then_some(call)
    }

    /// The value of a `let` that has a place. For `despawn_on_drop`, that is only because format 1 names it.
    pub fn guard<'e>(&self, expr: &'e Expr) -> Option<&'e ExprMethodCall> {
        let Expr::MethodCall(call) = expr else { return None };
        let is_guard = call.method == "on_drop" || call.method == "despawn_on_drop";
        (is_guard && ident_of(&call.receiver) == Some(self.co)).then_some(call)
    }

    /// Refuses what would work until the first load, in code that is copied as it is.
    pub fn check(&self, statement: &Stmt) -> Result<()> {
        let mut check = Check { context: self, error: None };
        check.visit_stmt(statement);
        check.error.map_or(Ok(()), Err)
    }
}

pub fn ident_of(expr: &Expr) -> Option<&Ident> {
    match expr {
        Expr::Path(path) => path.path.get_ident(),
        _ => None,
    }
}

/// The arguments of a macro that is known to work out each once and in order, as a function would.
pub fn plain_arguments(call: &Macro) -> Option<Vec<Expr>> {
    ["format", "print", "println", "eprint", "eprintln", "vec"]
        .iter()
        .find(|name| call.path.is_ident(name))?;
    let arguments = call.parse_body_with(Punctuated::<Expr, Token![,]>::parse_terminated).ok()?;
    arguments
        .iter()
        .all(|argument| !matches!(argument, Expr::Assign(_)))
        .then(|| arguments.into_iter().collect())
}

struct Search<'a> {
    context: &'a Context<'a>,
    found: Found,
    loops: u32,
    labels: Vec<Lifetime>,
}

impl Search<'_> {
    fn inside(&mut self, expr: &Expr, label: &Option<Label>, loops: u32) {
        let outer = self.labels.len();
        self.labels.extend(label.iter().map(|label| label.name.clone()));
        self.loops += loops;
        visit::visit_expr(self, expr);
        self.loops -= loops;
        self.labels.truncate(outer);
    }

    fn leaves(&self, label: &Option<Lifetime>) -> bool {
        label.as_ref().map_or(self.loops == 0, |label| !self.labels.contains(label))
    }
}

impl Visit<'_> for Search<'_> {
    fn visit_expr(&mut self, expr: &Expr) {
        match expr {
            Expr::Closure(_) | Expr::Async(_) => return,
            Expr::Loop(it) => return self.inside(expr, &it.label, 1),
            Expr::While(it) => return self.inside(expr, &it.label, 1),
            Expr::ForLoop(it) => return self.inside(expr, &it.label, 1),
            Expr::Block(it) => return self.inside(expr, &it.label, 0),
            Expr::Await(_) => return self.found = Found { has_await: true, needs_lowering: true },
            Expr::Break(it) => self.found.needs_lowering |= self.leaves(&it.label),
            Expr::Continue(it) => self.found.needs_lowering |= self.leaves(&it.label),
            _ => self.found.needs_lowering |= self.context.clean_up(expr).is_some(),
        }
        visit::visit_expr(self, expr);
    }

    fn visit_macro(&mut self, call: &Macro) {
        plain_arguments(call).iter().flatten().for_each(|argument| self.visit_expr(argument));
    }

    fn visit_item(&mut self, _: &Item) {}
}

struct Check<'a> {
    context: &'a Context<'a>,
    error: Option<Error>,
}

impl Visit<'_> for Check<'_> {
    fn visit_expr(&mut self, expr: &Expr) {
        match expr {
            // These have a `co` of their own, or cannot use ours.
            Expr::Async(_) => return,
            Expr::Closure(closure) if closure.asyncness.is_some() => return,
            Expr::MethodCall(call)
                if (call.method == "branch" || call.method == "start")
                    && ident_of(&call.receiver) == Some(self.context.co)
                    && matches!(call.args.first(), Some(Expr::Closure(_))) =>
            {
                let advice = "a closure cannot be saved: make it a `#[saved]` function. For a coroutine that a load \
                              may lose, use `co.me().start(..)`";
                self.error = Some(Error::new(call.method.span(), advice));
            }
            _ => {}
        }
        if let Some(call) = self.context.clean_up(expr) {
            let advice = "a clean-up cannot be saved from inside a closure: register it in the body itself";
            self.error = Some(Error::new(call.method.span(), advice));
        }
        visit::visit_expr(self, expr);
    }

    fn visit_macro(&mut self, call: &Macro) {
        let words = words(call.tokens.clone());
        if let Some(word) = words.iter().find(|word| *word == "await")
            && !words.iter().any(|word| word == "async")
        {
            let advice =
                "an await inside this macro cannot be saved: await first, and pass the value in a variable";
            self.error = Some(Error::new(word.span(), advice));
        }
    }

    fn visit_item(&mut self, _: &Item) {}
}

pub fn words(tokens: TokenStream) -> Vec<Ident> {
    let of = |token| match token {
        TokenTree::Ident(ident) => vec![ident],
        TokenTree::Group(group) => words(group.stream()),
        _ => Vec::new(),
    };
    tokens.into_iter().flat_map(of).collect()
}

/// Lets `edit` change the arguments of a macro that takes plain expressions.
pub fn edit_arguments(call: &mut Macro, edit: impl FnMut(&mut Expr)) {
    let Some(mut arguments) = plain_arguments(call) else { return };
    arguments.iter_mut().for_each(edit);
    call.tokens = quote::quote!(#(#arguments),*);
}
