//! Reading what is awaited. The arguments of a wait are either data, which is worked out once and saved, or
//! code, which is run again to make the wait after a load.
//!
//! A method of `co` that gives an opaque future is known by its name, and its receiver by its type.
//! Anything else is a value, and the compiler decides by its type whether it can be awaited.

mod refusals;

use crate::{
    fingerprint,
    graph::{Awaited, Graph, LocalId, WaitPlan, machine, private, slot},
    options::start_of,
    search::ident_of,
};
use proc_macro2::{Span, TokenStream};
use quote::{quote, quote_spanned};
use syn::{
    Error, Expr, ExprCall, ExprMethodCall, Ident, Result, parse_quote, parse_quote_spanned, spanned::Spanned,
};

/// One await, which may be several waits under `race`, `join` or `timeout`.
pub struct Await {
    /// Makes the future.
    pub code: TokenStream,
    /// That future is a `Sleep`.
    pub is_sleep: bool,
    pub form: String,
    pub parts: Parts,
}

#[derive(Default)]
pub struct Parts {
    pub waits: Vec<Wait>,
    /// The arguments that are code.
    pub closures: Vec<Expr>,
    /// The tickers and subscriptions that are awaited.
    pub variables: Vec<LocalId>,
}

pub struct Wait {
    pub plan: WaitPlan,
    /// In the order in which they are worked out.
    pub data: Vec<(Datum, Expr)>,
}

/// Where an argument that is data goes.
pub enum Datum {
    Receiver(Ident),
    /// With the machine's method that takes it.
    Amount(Ident),
    Slot(LocalId),
    /// With the variable of its [`Awaited`], and its slot unless it is the body of a `call`.
    Awaited(Ident, Option<LocalId>),
}

pub struct Reader<'a> {
    pub co: &'a Ident,
    pub graph: &'a mut Graph,
    pub find_local: &'a dyn Fn(&Ident) -> Option<LocalId>,
    /// Tells the variables that it makes up from those of other awaits.
    pub number: usize,
    pub parts: Parts,
}

/// The code that makes a future, and its form.
type Read = Result<(TokenStream, String)>;

/// Has the number of the await's place, where its waits are made.
pub fn place() -> Ident {
    private("place", 0)
}

const ANIMATION_DATA: [&str; 7] = ["to", "by", "from", "delay", "repeat", "repeat_delay", "turn"];

impl Reader<'_> {
    pub fn read(mut self, future: &Expr) -> Result<Await> {
        if let Expr::MethodCall(call) = future
            && is_sleep(call)
        {
            let index = self.add_wait(future, call.method.span(), false);
            let form = call.method.to_string();
            self.parts.waits[index].plan.form = form.clone();
            let code = self.sleep(call, index);
            return Ok(Await { code, is_sleep: true, form, parts: self.parts });
        }
        let (code, form) = self.future(future, false)?;
        Ok(Await { code, is_sleep: false, form, parts: self.parts })
    }

    fn future(&mut self, future: &Expr, is_joined: bool) -> Read {
        match future {
            Expr::Paren(inner) => self.future(&inner.expr, is_joined),
            Expr::Group(inner) => self.future(&inner.expr, is_joined),
            Expr::Call(call) if let Some(name) = combinator_name(call) => {
                self.combinator(call, &name, is_joined)
            }
            _ => self.wait(future, is_joined),
        }
    }

    fn combinator(&mut self, call: &ExprCall, name: &str, is_joined: bool) -> Read {
        let Some(Expr::Tuple(arms)) = call.args.first().filter(|_| call.args.len() == 1) else {
            return Err(Error::new(start_of(call), "in a saved body, write the arms here, as a tuple"));
        };
        let arms = arms.elems.iter().map(|arm| self.future(arm, is_joined || name.ends_with("join")));
        let (arms, forms): (Vec<_>, Vec<_>) = arms.collect::<Result<_>>()?;
        let function = &call.func;
        Ok((quote_spanned!(call.span()=> #function((#(#arms,)*))), format!("{name}({})", forms.join(","))))
    }

    fn add_wait(&mut self, future: &Expr, span: Span, is_joined: bool) -> usize {
        let plan = WaitPlan {
            form: String::new(),
            fingerprint: fingerprint::of(future),
            span,
            is_joined,
            values: Vec::new(),
            arguments: 0,
            receiver: None,
            awaited: None,
            late: None,
        };
        self.parts.waits.push(Wait { plan, data: Vec::new() });
        self.parts.waits.len() - 1
    }

    fn wait(&mut self, future: &Expr, is_joined: bool) -> Read {
        refusals::check(future, self.find_local)?;
        let call = if let Expr::MethodCall(call) = future { Some(call) } else { None };
        let animation = call.and_then(animation_chain);
        let named = animation.as_ref().map(|chain| chain[0]).or(call);
        let span = named.map_or_else(|| start_of(future), |call| call.method.span());
        let index = self.add_wait(future, span, is_joined);
        let known = match (animation, call) {
            (Some(chain), _) => Some(self.animation(&chain, index)?),
            (None, Some(call)) => self.method(call, index, is_joined)?,
            (None, None) => None,
        };
        let (code, form) = known.unwrap_or_else(|| self.by_type(future, index));
        let own_form = form.split('(').next().unwrap_or_default();
        self.parts.waits[index].plan.form = own_form.into();
        if !is_joined {
            return Ok((code, form));
        }
        let (machine, place) = (machine(), place());
        let result = slot(self.value(index, format!("result of wait {}", index + 1)));
        let keep = Ident::new(if own_form == "timeout" { "joined_timeout" } else { "joined" }, span);
        Ok((quote_spanned!(span=> #machine.#keep(#place, #index, #result, |#machine| #code)), form))
    }

    /// Gives `None` for a method that it does not know.
    fn method(
        &mut self,
        call: &ExprMethodCall,
        index: usize,
        is_joined: bool,
    ) -> Result<Option<(TokenStream, String)>> {
        let ExprMethodCall { method, turbofish, receiver, .. } = call;
        let (machine, place) = (machine(), place());
        let span = method.span();
        let mut form = method.to_string();
        let arguments: Vec<_> = call.args.iter().collect();
        let variable = ident_of(receiver).and_then(self.find_local);
        let code = match (&*form, &arguments[..], variable) {
            _ if is_sleep(call) => {
                let sleep = self.sleep(call, index);
                quote_spanned!(span=> #machine.plain(#place, #index, #sleep))
            }
            ("despawn", [], _) => {
                let receiver = self.receiver(receiver, index);
                quote_spanned!(span=> #machine.plain(#place, #index, #receiver.#method()))
            }
            ("timeout", [seconds, future], _) => {
                let receiver = self.receiver(receiver, index);
                self.amount(index, "seconds", seconds);
                let (future, inner) = self.future(future, is_joined)?;
                form = format!("timeout({inner})");
                let limited = private("limited", 0);
                quote_spanned!(span=> {
                    let #limited = #future;
                    #machine.plain(#place, #index, #receiver.#method(#machine.seconds(#index), #limited))
                })
            }
            ("tick" | "next", [], Some(variable)) | ("next_where", [_], Some(variable)) => {
                self.parts.variables.push(variable);
                let variable = slot(variable);
                let closures = arguments.iter().map(|code| self.closure(code));
                quote_spanned!(span=> #machine.make(#place, #index, #machine.co()).#method(#variable #(, #closures)*))
            }
            ("finished", [], _) => {
                let handle =
                    self.argument(index, "", parse_quote!(::bevy_yield::CoroutineHandle::clone(&#receiver)));
                quote_spanned!(span=> #machine.make(#place, #index, #machine.co()).#method(#handle))
            }
            ("call", [body], _) => {
                let making = self.making(receiver, index);
                let awaited = self.awaited(index, "called", body, None);
                quote_spanned!(span=> #awaited.make(#making, ::bevy_yield::__saved::slot(0)))
            }
            ("despawned" | "changed", [], _) => {
                let making = self.making(receiver, index);
                quote_spanned!(span=> #making.#method #turbofish())
            }
            ("message" | "event" | "gone", [], _) => {
                let making = self.making(receiver, index);
                let inbox = self.own_slot(index);
                quote_spanned!(span=> #making.#method #turbofish(#inbox))
            }
            ("state", [state], _) => {
                let making = self.making(receiver, index);
                let state = self.argument(index, "", (*state).clone());
                quote_spanned!(span=> #making.#method #turbofish(#state))
            }
            ("until_next" | "until_some" | "wait_while", [test], _) => {
                let making = self.making(receiver, index);
                let test = self.closure(test);
                quote_spanned!(span=> #making.#method #turbofish(#test))
            }
            ("until" | "each_frame", [step], _) | ("tween" | "each_frame_for", [_, step], _) => {
                if form == "until" && matches!(**receiver, Expr::MethodCall(_)) {
                    form = "until_component".into();
                }
                let making = self.making(receiver, index);
                if let [seconds, _] = arguments[..] {
                    self.amount(index, "seconds", seconds);
                }
                let ending = self.own_slot(index);
                let step = self.closure(step);
                quote_spanned!(span=> #making.#method #turbofish(#ending, #step))
            }
            _ => return Ok(None),
        };
        Ok(Some((code, form)))
    }

    fn sleep(&mut self, call: &ExprMethodCall, index: usize) -> TokenStream {
        let (machine, method) = (machine(), &call.method);
        let span = method.span();
        let receiver = self.receiver(&call.receiver, index);
        let Some(amount) = call.args.first() else { return quote_spanned!(span=> #receiver.#method()) };
        if method == "frames" {
            self.amount(index, "frames", amount);
            quote_spanned!(span=> #receiver.#method(#machine.frames(#index)))
        } else if method == "wait" {
            self.amount(index, "duration", amount);
            quote_spanned!(span=> #receiver.seconds(#machine.seconds(#index)))
        } else {
            self.amount(index, "seconds", amount);
            quote_spanned!(span=> #receiver.#method(#machine.seconds(#index)))
        }
    }

    /// `chain` is the call of `animate`, and then those of its options.
    fn animation(&mut self, chain: &[&ExprMethodCall], index: usize) -> Read {
        let ExprMethodCall { receiver, method, turbofish, args, .. } = chain[0];
        let (machine, place) = (machine(), place());
        let span = method.span();
        let receiver = self.receiver(receiver, index);
        self.amount(index, "seconds", &args[0]);
        // What a save holds of an animation only means something for the same field.
        self.parts.waits[index].plan.fingerprint.without_numbers = fingerprint::of(&args[1]).exact;
        let field = self.closure(&args[1]);
        let mut code = quote_spanned!(span=> #receiver.#method #turbofish(#machine.seconds(#index), #field));
        let mut names = Vec::new();
        for ExprMethodCall { method, turbofish, args, .. } in chain[1..].iter().copied() {
            let mut arguments = Vec::new();
            for argument in args {
                if ANIMATION_DATA.iter().any(|name| method == name) {
                    let primes = "'".repeat(names.iter().filter(|&&name| name == method).count());
                    names.push(method);
                    let slot = self.argument(index, &format!(" {method}{primes}"), argument.clone());
                    arguments.push(quote!(#machine.copy(#slot)));
                } else {
                    let code = self.closure(argument);
                    arguments.push(quote!(#code));
                }
            }
            code = quote_spanned!(span=> #code.#method #turbofish(#(#arguments),*));
        }
        let ending = self.own_slot(index);
        let course = slot(self.value(index, format!("wait {} course", index + 1)));
        let mut restore = quote!(::core::option::Option::None);
        if chain.iter().any(|call| call.method == "restore") {
            let slot = slot(self.value(index, format!("wait {} restore", index + 1)));
            restore = quote!(::core::option::Option::Some(#slot));
        }
        let animation = private("animation", 0);
        let code = quote_spanned!(span=> {
            let #animation = #code;
            #machine.make(#place, #index, #receiver).animate(#ending, #course, #restore, #animation)
        });
        Ok((code, "animate".into()))
    }

    fn by_type(&mut self, future: &Expr, index: usize) -> (TokenStream, String) {
        let (machine, place) = (machine(), place());
        let span = self.parts.waits[index].plan.span;
        // A slot cannot hold a reference, and only a handle can be awaited through one.
        let future = match future {
            Expr::Reference(_) => parse_quote_spanned!(span=> ::bevy_yield::CoroutineHandle::clone(#future)),
            _ => future.clone(),
        };
        let kept = self.value(index, format!("wait {}", index + 1));
        self.parts.waits[index].plan.arguments = 1;
        let awaited = self.awaited(index, "awaited", &future, Some(kept));
        let kept = slot(kept);
        (
            quote_spanned!(span=> #awaited.make(#machine.make(#place, #index, #machine.co()), #kept)),
            "value".into(),
        )
    }

    fn awaited(&mut self, index: usize, made_by: &str, value: &Expr, slot: Option<LocalId>) -> Ident {
        let variable = private(&format!("awaited_{}", self.number), index);
        let wait = &mut self.parts.waits[index];
        wait.plan.awaited =
            Some(Awaited { variable: variable.clone(), made_by: Ident::new(made_by, wait.plan.span) });
        wait.data.push((Datum::Awaited(variable.clone(), slot), value.clone()));
        variable
    }

    /// The code that gives the receiver again. Unless that is the body's own entity or a resource, it is data.
    fn receiver(&mut self, receiver: &Expr, index: usize) -> TokenStream {
        let machine = machine();
        let is_own = |expr: &Expr| ident_of(expr) == Some(self.co) && (self.find_local)(self.co).is_none();
        let span = self.parts.waits[index].plan.span;
        match receiver {
            _ if is_own(receiver) => quote_spanned!(span=> #machine.co()),
            Expr::MethodCall(call)
                if is_own(&call.receiver) && (call.method == "me" || call.method == "on_resource") =>
            {
                quote!(#call)
            }
            _ => {
                let ty = private(&format!("receiver_{}", self.number), index);
                let wait = &mut self.parts.waits[index];
                wait.plan.receiver = Some(ty.clone());
                wait.data.push((Datum::Receiver(ty.clone()), receiver.clone()));
                quote_spanned!(span=> #machine.receiver(#index, #ty))
            }
        }
    }

    fn making(&mut self, receiver: &Expr, index: usize) -> TokenStream {
        let (machine, place) = (machine(), place());
        let receiver = self.receiver(receiver, index);
        quote_spanned!(self.parts.waits[index].plan.span=> #machine.make(#place, #index, #receiver))
    }

    fn amount(&mut self, index: usize, method: &str, argument: &Expr) {
        let method = Ident::new(method, start_of(argument));
        self.parts.waits[index].data.push((Datum::Amount(method), argument.clone()));
    }

    /// Keeps an argument in a slot, and gives that.
    fn argument(&mut self, index: usize, suffix: &str, argument: Expr) -> Ident {
        let value = self.value(index, format!("wait {}{suffix}", index + 1));
        let wait = &mut self.parts.waits[index];
        wait.plan.arguments += 1;
        wait.data.push((Datum::Slot(value), argument));
        slot(value)
    }

    fn own_slot(&mut self, index: usize) -> Ident {
        slot(self.value(index, format!("wait {}", index + 1)))
    }

    fn value(&mut self, index: usize, name: String) -> LocalId {
        let plan = &mut self.parts.waits[index].plan;
        let value = self.graph.add_hidden(&name, plan.span);
        plan.values.push(value);
        value
    }

    fn closure(&mut self, code: &Expr) -> Expr {
        self.parts.closures.push(code.clone());
        owning(code.clone())
    }
}

fn is_sleep(call: &ExprMethodCall) -> bool {
    matches!(
        (&*call.method.to_string(), call.args.len()),
        ("next_frame" | "fixed_update" | "late_update" | "end_of_frame", 0)
            | ("frames" | "seconds" | "real_seconds" | "wait", 1)
    )
}

fn combinator_name(call: &ExprCall) -> Option<String> {
    let Expr::Path(function) = &*call.func else { return None };
    let name = function.path.segments.last()?.ident.to_string();
    ["race", "try_race", "join", "try_join"].contains(&&*name).then_some(name)
}

/// The call of `animate` that this one is an option of, and all that follow it.
fn animation_chain(mut call: &ExprMethodCall) -> Option<Vec<&ExprMethodCall>> {
    let mut chain = vec![call];
    while call.method != "animate" || call.args.len() != 2 {
        let Expr::MethodCall(inner) = &*call.receiver else { return None };
        call = inner;
        chain.push(call);
    }
    chain.reverse();
    Some(chain)
}

/// A closure that is made again gets copies of the saved variables, so it has to own them.
pub fn owning(mut code: Expr) -> Expr {
    if let Expr::Closure(closure) = &mut code {
        closure.capture.get_or_insert_with(|| parse_quote!(move));
    }
    code
}
