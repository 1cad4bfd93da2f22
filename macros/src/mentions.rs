//! The names that some code uses without declaring them.

use proc_macro2::{TokenStream, TokenTree};
use syn::{
    Arm, BinOp, Block, Expr, ExprClosure, ExprForLoop, ExprIf, ExprLet, ExprLit, ExprPath, ExprWhile, Ident,
    Item, Lit, LitStr, Local, Macro, Pat, PatIdent, Stmt, Token,
    ext::IdentExt,
    parse_quote,
    punctuated::Punctuated,
    visit::{self, Visit},
};

pub fn in_expr(expr: &Expr) -> Vec<Ident> {
    let mut mentions = Mentions::default();
    mentions.visit_expr(expr);
    mentions.found
}

pub fn in_statement(statement: &Stmt) -> Vec<Ident> {
    let mut mentions = Mentions::default();
    mentions.visit_stmt(statement);
    mentions.found
}

/// Those of its mentions that an expression assigns to, or borrows with `&mut`.
pub fn assigned_by(expr: &Expr) -> Vec<Ident> {
    changes(expr, false)
}

/// Those that it may change, which a method or a macro can do too.
pub fn changed_by(expr: &Expr) -> Vec<Ident> {
    changes(expr, true)
}

fn changes(expr: &Expr, with_possible: bool) -> Vec<Ident> {
    struct Changes {
        with_possible: bool,
        found: Vec<Ident>,
    }

    impl Visit<'_> for Changes {
        fn visit_expr(&mut self, expr: &Expr) {
            self.found.extend(match expr {
                Expr::Assign(it) => variable_of(&it.left),
                Expr::Binary(it) if is_assignment(it.op) => variable_of(&it.left),
                Expr::Reference(it) if it.mutability.is_some() => variable_of(&it.expr),
                Expr::MethodCall(it) if self.with_possible => variable_of(&it.receiver),
                _ => None,
            });
            visit::visit_expr(self, expr);
        }

        fn visit_macro(&mut self, call: &Macro) {
            self.found.extend(in_expr(&parse_quote!(#call)).into_iter().filter(|_| self.with_possible));
        }
    }

    let mut changes = Changes { with_possible, found: Vec::new() };
    changes.visit_expr(expr);
    in_expr(expr).into_iter().filter(|name| changes.found.contains(name)).collect()
}

/// The names that a statement may move from, and not only borrows.
pub fn handed_on_by(statement: &Stmt) -> Vec<Ident> {
    struct Moves(Vec<Ident>);

    impl Visit<'_> for Moves {
        fn visit_expr(&mut self, expr: &Expr) {
            match expr {
                Expr::Path(it) => self.0.extend(it.path.get_ident().cloned()),
                Expr::Field(_) | Expr::Index(_) if variable_of(expr).is_some() => {}
                Expr::Reference(it) if variable_of(&it.expr).is_some() => {}
                Expr::MethodCall(it) if variable_of(&it.receiver).is_some() => {
                    for argument in &it.args {
                        self.visit_expr(argument);
                    }
                }
                Expr::Assign(it) => self.visit_expr(&it.right),
                Expr::Macro(it) if it.mac.path.is_ident("vec") => self.0.extend(in_expr(expr)),
                _ => visit::visit_expr(self, expr),
            }
        }
    }

    let mut moves = Moves(Vec::new());
    moves.visit_stmt(statement);
    moves.0
}

/// Whether an expression assigns to a place such as `a.b`, to a part of it or to what it is a part of.
pub fn overwrites(expr: &Expr, place: &Expr) -> bool {
    struct Overwrites(String, bool);

    fn path(place: &Expr) -> String {
        quote::quote!(#place).to_string().replace(' ', "") + "."
    }

    impl Visit<'_> for Overwrites {
        fn visit_expr(&mut self, expr: &Expr) {
            let written = match expr {
                Expr::Assign(it) => Some(path(&it.left)),
                Expr::Binary(it) if is_assignment(it.op) => Some(path(&it.left)),
                Expr::Reference(it) if it.mutability.is_some() => Some(path(&it.expr)),
                _ => None,
            };
            self.1 |=
                written.is_some_and(|written| written.starts_with(&self.0) || self.0.starts_with(&written));
            visit::visit_expr(self, expr);
        }
    }

    let mut overwrites = Overwrites(path(place), false);
    overwrites.visit_expr(expr);
    overwrites.1
}

/// The `a` of `a.b[c]`.
fn variable_of(place: &Expr) -> Option<Ident> {
    match place {
        Expr::Path(it) => it.path.get_ident().cloned(),
        Expr::Field(it) => variable_of(&it.base),
        Expr::Index(it) => variable_of(&it.expr),
        Expr::Paren(it) => variable_of(&it.expr),
        Expr::Unary(it) => variable_of(&it.expr),
        _ => None,
    }
}

pub fn is_assignment(operator: BinOp) -> bool {
    use BinOp::{Eq, Ge, Le, Ne};
    quote::quote!(#operator).to_string().ends_with('=') && !matches!(operator, Eq(_) | Ne(_) | Le(_) | Ge(_))
}

/// The variables that a pattern declares. A capital marks a constant or a variant, such as `None`.
pub fn bindings(pattern: &Pat) -> Vec<PatIdent> {
    struct Bindings(Vec<PatIdent>);

    impl Visit<'_> for Bindings {
        fn visit_pat_ident(&mut self, binding: &PatIdent) {
            let is_new = self.0.iter().all(|other| other.ident != binding.ident);
            if is_new && !binding.ident.to_string().starts_with(char::is_uppercase) {
                self.0.push(binding.clone());
            }
            visit::visit_pat_ident(self, binding);
        }

        fn visit_expr(&mut self, _: &Expr) {}
    }

    let mut bindings = Bindings(Vec::new());
    bindings.visit_pat(pattern);
    bindings.0
}

#[derive(Default)]
struct Mentions {
    declared: Vec<Ident>,
    found: Vec<Ident>,
}

impl Mentions {
    fn mention(&mut self, ident: &Ident) {
        if !self.declared.contains(&ident.unraw()) {
            self.found.push(ident.clone());
        }
    }

    fn declare(&mut self, pattern: &Pat) {
        self.declared.extend(bindings(pattern).iter().map(|binding| binding.ident.unraw()));
    }

    fn scope(&mut self, f: impl FnOnce(&mut Self)) {
        let outer = self.declared.len();
        f(self);
        self.declared.truncate(outer);
    }

    /// The `name` of `{name}`, `{name:?}` and `{:name$}`.
    fn format_string(&mut self, text: &LitStr) {
        let value = text.value().replace("{{", "");
        for field in value.split('{').skip(1).filter_map(|rest| Some(rest.split_once('}')?.0)) {
            let (name, style) = field.split_once(':').unwrap_or((field, ""));
            let is_separator = |character: char| !character.is_alphanumeric() && character != '_';
            let sizes =
                style.split_inclusive('$').filter_map(|it| it.strip_suffix('$')?.rsplit(is_separator).next());
            for name in sizes.map(|name| name.trim_start_matches('0')).chain([name.trim()]) {
                if let Ok(ident) = syn::parse_str::<Ident>(name) {
                    self.mention(&Ident::new(&ident.unraw().to_string(), text.span()));
                }
            }
        }
    }

    /// For a macro whose arguments are not expressions: any word may be a variable.
    fn tokens(&mut self, tokens: TokenStream) {
        for token in tokens {
            match token {
                TokenTree::Ident(ident) => self.mention(&ident),
                TokenTree::Group(group) => self.tokens(group.stream()),
                TokenTree::Literal(literal) => {
                    if let Lit::Str(text) = Lit::new(literal) {
                        self.format_string(&text);
                    }
                }
                TokenTree::Punct(_) => {}
            }
        }
    }
}

impl Visit<'_> for Mentions {
    fn visit_expr_path(&mut self, path: &ExprPath) {
        path.path.get_ident().into_iter().for_each(|ident| self.mention(ident));
    }

    fn visit_macro(&mut self, call: &Macro) {
        let Ok(arguments) = call.parse_body_with(Punctuated::<Expr, Token![,]>::parse_terminated) else {
            return self.tokens(call.tokens.clone());
        };
        for argument in &arguments {
            match argument {
                Expr::Lit(ExprLit { lit: Lit::Str(text), .. }) => self.format_string(text),
                _ => self.visit_expr(argument),
            }
        }
    }

    fn visit_block(&mut self, block: &Block) {
        self.scope(|this| visit::visit_block(this, block));
    }

    fn visit_local(&mut self, local: &Local) {
        local.init.iter().for_each(|init| self.visit_local_init(init));
        self.declare(&local.pat);
    }

    fn visit_expr_let(&mut self, test: &ExprLet) {
        self.visit_expr(&test.expr);
        self.declare(&test.pat);
    }

    fn visit_expr_if(&mut self, choice: &ExprIf) {
        self.scope(|this| {
            this.visit_expr(&choice.cond);
            this.visit_block(&choice.then_branch);
        });
        choice.else_branch.iter().for_each(|(_, otherwise)| self.visit_expr(otherwise));
    }

    fn visit_expr_while(&mut self, repeat: &ExprWhile) {
        self.scope(|this| visit::visit_expr_while(this, repeat));
    }

    fn visit_expr_for_loop(&mut self, repeat: &ExprForLoop) {
        self.visit_expr(&repeat.expr);
        self.scope(|this| {
            this.declare(&repeat.pat);
            this.visit_block(&repeat.body);
        });
    }

    fn visit_arm(&mut self, arm: &Arm) {
        self.scope(|this| {
            this.declare(&arm.pat);
            arm.guard.iter().for_each(|(_, guard)| this.visit_expr(guard));
            this.visit_expr(&arm.body);
        });
    }

    fn visit_expr_closure(&mut self, closure: &ExprClosure) {
        self.scope(|this| {
            closure.inputs.iter().for_each(|input| this.declare(input));
            this.visit_expr(&closure.body);
        });
    }

    fn visit_item(&mut self, _: &Item) {}
}

#[cfg(test)]
mod tests {
    use syn::parse_quote;

    #[test]
    fn closures_patterns_fields_and_format_strings_are_told_apart() {
        let code = parse_quote!({
            let inner = a.field;
            run(|t, None| t + inner + b, Point { c, y: d });
            if let Some(e) = e {
                drop(e)
            } else {
                f
            }
            println!("{g} {{not}} {:>width$} {0}", h..i);
            vec![j; 3]
        });
        let names: Vec<_> = super::in_expr(&code).iter().map(ToString::to_string).collect();
        assert_eq!(names.join(" "), "a run b c d e drop f g width h i j");
    }
}
