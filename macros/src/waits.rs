//! What can be awaited. The arguments of a wait are either data, which is worked out once and saved, or
//! code, which is run again to make the wait after a load.

use crate::{
    graph::{Graph, LocalId, WaitPlan, machine, slot},
    options::start_of,
    search::ident_of,
};
use proc_macro2::{Span, TokenStream};
use quote::{quote, quote_spanned};
use syn::{Error, Expr, ExprCall, ExprMethodCall, Ident, Result, parse_quote, spanned::Spanned};

/// One await, which may be several waits under `race`, `join` or `timeout`.
pub struct Awaited {
    /// Makes the future.
    pub code: TokenStream,
    pub form: String,
    pub parts: Parts,
}

#[derive(Default)]
pub struct Parts {
    pub waits: Vec<Wait>,
    /// The arguments that are code.
    pub closures: Vec<Expr>,
    /// The tickers and subscriptions that are awaited.
    pub receivers: Vec<LocalId>,
    pub values: Vec<LocalId>,
    /// Those of the values that are inboxes, which listen before any arm runs.
    pub inboxes: Vec<LocalId>,
}

pub struct Wait {
    pub plan: WaitPlan,
    pub target: Option<Expr>,
    /// The method of the machine that takes this argument, and the argument.
    pub amount: Option<(Ident, Expr)>,
}

pub struct Reader<'a> {
    pub co: &'a Ident,
    pub graph: &'a mut Graph,
    pub find_local: &'a dyn Fn(&Ident) -> Option<LocalId>,
    pub parts: Parts,
}

type Read = Result<(TokenStream, String)>;

const SUPPORTED: &str = "this cannot be saved. A saved body awaits `co`'s frames, seconds, passes, conditions, \
    messages and tweens, a ticker or subscription in a variable, `co.call(other_saved_body(..))`, and `race`, `join` or \
    `timeout` of those, written in place. Move an `async` block into a `#[saved]` function. For anything else, have a \
    system or an ordinary coroutine set a component, and await that with `until`";

fn unsupported<T>(span: Span) -> Result<T> {
    Err(Error::new(span, SUPPORTED))
}

impl Reader<'_> {
    pub fn read(mut self, future: &Expr) -> Result<Awaited> {
        let (code, form) = self.future(future, false)?;
        Ok(Awaited { code, form, parts: self.parts })
    }

    fn future(&mut self, future: &Expr, is_joined: bool) -> Read {
        match future {
            Expr::Paren(inner) => self.future(&inner.expr, is_joined),
            Expr::Group(inner) => self.future(&inner.expr, is_joined),
            Expr::Call(call) => self.combinator(call, is_joined),
            Expr::MethodCall(call) => self.wait(call, is_joined),
            _ => unsupported(start_of(future)),
        }
    }

    fn combinator(&mut self, call: &ExprCall, is_joined: bool) -> Read {
        let (Expr::Path(function), Some(Expr::Tuple(arms))) = (&*call.func, call.args.first()) else {
            return unsupported(start_of(call));
        };
        let name = function.path.segments.last().map(|segment| segment.ident.to_string()).unwrap_or_default();
        if !["race", "try_race", "join", "try_join"].contains(&&*name) || call.args.len() > 1 {
            return unsupported(start_of(call));
        }
        let arms = arms.elems.iter().map(|arm| self.future(arm, is_joined || name.ends_with("join")));
        let (arms, forms): (Vec<_>, Vec<_>) = arms.collect::<Result<_>>()?;
        Ok((quote_spanned!(call.span()=> #function((#(#arms,)*))), format!("{name}({})", forms.join(","))))
    }

    fn wait(&mut self, call: &ExprMethodCall, is_joined: bool) -> Read {
        let (machine, index, span) = (machine(), self.parts.waits.len(), call.method.span());
        self.parts.waits.push(Wait {
            plan: WaitPlan { callee: None, is_joined },
            target: None,
            amount: None,
        });
        let (code, form) = match ident_of(&call.receiver) {
            Some(receiver) if receiver != self.co => self.on_variable(call, receiver, index)?,
            Some(_) => self.on_co(call, index, is_joined)?,
            None => self.step(call, index)?,
        };
        if !is_joined {
            return Ok((code, form));
        }
        let result = slot(self.value(&format!("result of wait {}", index + 1), span));
        let keep = Ident::new(if call.method == "timeout" { "joined_timeout" } else { "joined" }, span);
        Ok((quote_spanned!(span=> #machine.#keep(#index, #result, || #code)), form))
    }

    fn on_variable(&mut self, call: &ExprMethodCall, receiver: &Ident, index: usize) -> Read {
        let (machine, method) = (machine(), &call.method);
        let is_known = (method == "tick" || method == "next") && call.args.is_empty();
        let Some(local) = (self.find_local)(receiver).filter(|_| is_known) else {
            return unsupported(method.span());
        };
        self.parts.receivers.push(local);
        let receiver = slot(local);
        Ok((quote_spanned!(method.span()=> #machine.wait(#index).#method(#receiver)), method.to_string()))
    }

    fn on_co(&mut self, call: &ExprMethodCall, index: usize, is_joined: bool) -> Read {
        let ExprMethodCall { method, turbofish, .. } = call;
        let (machine, span, mut form) = (machine(), method.span(), method.to_string());
        let code = match (&*form, &call.args.iter().collect::<Vec<_>>()[..]) {
            ("next_frame" | "fixed_update" | "late_update" | "end_of_frame" | "despawn", []) => {
                quote_spanned!(span=> #machine.co().#method())
            }
            ("frames", [frames]) => {
                self.amount(index, "add_frames", frames);
                quote_spanned!(span=> #machine.co().frames(#machine.frames(#index)))
            }
            ("seconds" | "real_seconds", [seconds]) => {
                self.amount(index, "add_seconds", seconds);
                quote_spanned!(span=> #machine.co().#method(#machine.seconds(#index)))
            }
            ("wait", [duration]) => {
                self.amount(index, "add_duration", duration);
                quote_spanned!(span=> #machine.co().seconds(#machine.seconds(#index)))
            }
            ("timeout", [seconds, future]) => {
                self.amount(index, "add_seconds", seconds);
                let (future, inner) = self.future(future, is_joined)?;
                form = format!("timeout({inner})");
                quote_spanned!(span=> #machine.co().timeout(#machine.seconds(#index), #future))
            }
            ("until" | "until_next" | "until_some" | "wait_while", [test]) => {
                let test = self.closure(test);
                quote_spanned!(span=> #machine.wait(#index).#method #turbofish(#test))
            }
            ("message", []) => {
                let inbox = self.value(&format!("wait {}", index + 1), span);
                self.parts.inboxes.push(inbox);
                let inbox = slot(inbox);
                quote_spanned!(span=> #machine.wait(#index).message #turbofish(#inbox))
            }
            ("call", [body]) => {
                let callee = match body {
                    Expr::Call(ExprCall { func, .. }) if let Expr::Path(callee) = &**func => &callee.path,
                    _ => {
                        return Err(Error::new(
                            start_of(body),
                            "name the saved body here, as in `co.call(rest(2.0))`",
                        ));
                    }
                };
                self.parts.waits[index].plan.callee = Some(callee.clone());
                self.amount(index, "add_call", body);
                quote_spanned!(span=> #machine.call::<#callee>(#index))
            }
            _ => return self.step(call, index),
        };
        Ok((code, form))
    }

    fn step(&mut self, call: &ExprMethodCall, index: usize) -> Read {
        let (machine, turbofish, span) = (machine(), &call.turbofish, call.method.span());
        let (form, step) = match (&*call.method.to_string(), &call.args.iter().collect::<Vec<_>>()[..]) {
            (name @ ("tween" | "each_frame_for"), [seconds, step]) => {
                self.amount(index, "add_seconds", seconds);
                (name.to_owned(), *step)
            }
            ("each_frame", [step]) => ("each_frame".to_owned(), *step),
            ("until", [test]) => ("until_component".to_owned(), *test),
            _ => return unsupported(span),
        };
        let target = match &*call.receiver {
            Expr::MethodCall(on) if ident_of(&on.receiver) == Some(self.co) => match on.args.first() {
                Some(entity) if on.method == "on" => {
                    self.parts.waits[index].target = Some(entity.clone());
                    quote!(#machine.target(#index))
                }
                None if on.method == "me" || on.method == "on_resource" => quote!(#on),
                _ => return unsupported(on.method.span()),
            },
            receiver if ident_of(receiver) == Some(self.co) => quote!(#receiver.me()),
            receiver => return unsupported(start_of(receiver)),
        };
        let (method, step) = (Ident::new(&form, span), self.closure(step));
        let result = slot(self.value(&format!("wait {}", index + 1), span));
        let code = quote_spanned!(span=> #machine.wait(#index).#method #turbofish(#target, #machine.ending(#result), #step));
        Ok((code, form))
    }

    fn amount(&mut self, index: usize, method: &str, argument: &Expr) {
        self.parts.waits[index].amount = Some((Ident::new(method, start_of(argument)), argument.clone()));
    }

    fn value(&mut self, name: &str, span: Span) -> LocalId {
        let value = self.graph.add_hidden(name, span);
        self.parts.values.push(value);
        value
    }

    fn closure(&mut self, code: &Expr) -> Expr {
        self.parts.closures.push(code.clone());
        owning(code.clone())
    }
}

/// A closure that is made again gets copies of the saved variables, so it has to own them.
pub fn owning(mut code: Expr) -> Expr {
    if let Expr::Closure(closure) = &mut code {
        closure.capture.get_or_insert_with(|| parse_quote!(move));
    }
    code
}
