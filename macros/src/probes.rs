//! Finding the bodies that some code starts, and the types that it listens for or restores. The library
//! has to know them before a load, when none of that code has run.

use crate::{
    graph::{machine, private},
    search::{edit_arguments, words},
};
use proc_macro2::TokenStream;
use quote::{ToTokens, format_ident, quote};
use syn::{
    Attribute, Block, Expr, ExprCall, ExprMethodCall, GenericArgument, Ident, Item, Macro, Stmt, parse_quote,
    visit_mut::{self, VisitMut},
};

const STARTING_METHODS: [&str; 3] = ["start", "branch", "start_coroutine"];
const STARTING_TYPES: [&str; 4] = ["SavedCoroutine", "SavedCoroutines", "Coroutine", "Coroutines"];

/// The methods of a `Probe` that tell of a method's type argument.
fn tellers_of(method: &Ident) -> &'static [&'static str] {
    match &*method.to_string() {
        "restore_on_drop" => &["tell_restored"],
        "messages" => &["tell_messages"],
        "event" | "events" => &["tell_events", "tell_entity_events"],
        _ => &[],
    }
}

pub struct Probes<'a> {
    co: &'a Ident,
    /// Each is a `PhantomData` of a body that may be started.
    pub variables: Vec<Ident>,
    pub telling: TokenStream,
    /// Whether the code that is being visited could not use one of the variables.
    is_closed_off: bool,
}

impl<'a> Probes<'a> {
    pub fn new(co: &'a Ident) -> Self {
        Self { co, variables: Vec::new(), telling: TokenStream::new(), is_closed_off: false }
    }

    /// Gives the same statements, with probes in them.
    pub fn put_in(&mut self, code: TokenStream) -> TokenStream {
        let is_sought = |word: &Ident| {
            !tellers_of(word).is_empty()
                || STARTING_METHODS.iter().chain(&STARTING_TYPES).any(|it| word == it)
        };
        if words(code.clone()).iter().any(is_sought)
            && let Ok(mut block) = syn::parse2::<Block>(quote!({ #code }))
        {
            self.visit_block_mut(&mut block);
            return block.stmts.iter().map(ToTokens::to_token_stream).collect();
        }
        code
    }

    fn probe_body(&mut self, argument: Option<&mut Expr>) {
        let Some(Expr::Call(call)) = argument.as_deref() else { return };
        let Some(name) = path_of(call).pop().map(|name| name.to_string()) else { return };
        // What these give is often inferred from where it goes, which a probe would cut short.
        let may_be_inferred =
            name.starts_with(char::is_uppercase) || ["new", "from", "default"].contains(&&*name);
        if may_be_inferred || self.is_closed_off || name == "identity" || name == "arrived" {
            return;
        }
        let machine = machine();
        let variable = private("started", self.variables.len());
        let value = private("body", 0);
        let probed = parse_quote!(match #call {
            #value => {
                ::bevy_yield::__saved::same_type(#variable, ::bevy_yield::__saved::Probe::of(&#value).type_of_body());
                #value
            }
        });
        if let Some(argument) = argument {
            *argument = probed;
        }
        self.telling.extend(quote!(::bevy_yield::__saved::Probe(#variable).tell_started(&#machine);));
        self.variables.push(variable);
    }

    fn probe_type(&mut self, call: &ExprMethodCall) {
        let Some(GenericArgument::Type(ty)) = call.turbofish.as_ref().and_then(|it| it.args.first()) else {
            return;
        };
        if words(ty.to_token_stream()).iter().any(|word| word == "_") {
            return;
        }
        let machine = machine();
        for teller in tellers_of(&call.method) {
            let teller = format_ident!("{teller}");
            self.telling.extend(
                quote!(::bevy_yield::__saved::Probe(::core::marker::PhantomData::<#ty>).#teller(&#machine);),
            );
        }
    }
}

fn path_of(call: &ExprCall) -> Vec<Ident> {
    let Expr::Path(function) = &*call.func else { return Vec::new() };
    function.path.segments.iter().map(|segment| segment.ident.clone()).collect()
}

/// The compiler may drop such code, and then nothing gives a probe its type.
fn has_cfg(statement: &Stmt) -> bool {
    struct Finder(bool);

    impl syn::visit::Visit<'_> for Finder {
        fn visit_attribute(&mut self, attribute: &Attribute) {
            self.0 |= attribute.path().is_ident("cfg");
        }

        fn visit_block(&mut self, _: &Block) {}
    }

    let mut finder = Finder(false);
    syn::visit::Visit::visit_stmt(&mut finder, statement);
    finder.0
}

impl VisitMut for Probes<'_> {
    fn visit_expr_mut(&mut self, expr: &mut Expr) {
        let was_closed_off = self.is_closed_off;
        let only_borrows = match &*expr {
            Expr::Closure(closure) => closure.capture.is_none(),
            Expr::Async(block) => block.capture.is_none(),
            _ => false,
        };
        // One that borrows nothing may have to be `'static`.
        self.is_closed_off |= only_borrows && !words(expr.to_token_stream()).contains(self.co);
        visit_mut::visit_expr_mut(self, expr);
        match expr {
            Expr::MethodCall(call) => {
                self.probe_type(call);
                let adds_to_component =
                    call.method == "with" && matches!(*call.receiver, Expr::Call(_) | Expr::MethodCall(_));
                if adds_to_component || STARTING_METHODS.iter().any(|it| call.method == it) {
                    self.probe_body(call.args.first_mut());
                }
            }
            Expr::Call(call)
                if path_of(call).iter().any(|name| STARTING_TYPES.iter().any(|it| name == it)) =>
            {
                self.probe_body(call.args.first_mut());
            }
            _ => {}
        }
        self.is_closed_off = was_closed_off;
    }

    /// The types that a block declares cannot be named outside it.
    fn visit_block_mut(&mut self, block: &mut Block) {
        if !block.stmts.iter().any(|statement| matches!(statement, Stmt::Item(_))) {
            for statement in block.stmts.iter_mut().filter(|statement| !has_cfg(statement)) {
                self.visit_stmt_mut(statement);
            }
        }
    }

    fn visit_macro_mut(&mut self, call: &mut Macro) {
        edit_arguments(call, |argument| self.visit_expr_mut(argument));
    }

    fn visit_item_mut(&mut self, _: &mut Item) {}
}
