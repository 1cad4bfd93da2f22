//! What is known by its spelling not to be savable, each with its own way out.

use crate::{graph::LocalId, options::start_of, search::ident_of};
use syn::{Error, Expr, Ident, Result};

pub fn check(future: &Expr, find_local: &dyn Fn(&Ident) -> Option<LocalId>) -> Result<()> {
    let (span, advice) = match future {
        Expr::Async(_) => (
            start_of(future),
            Some("an `async` block cannot be saved: move it into a `#[saved]` function, and call that here"),
        ),
        Expr::Call(call) if let Expr::Path(function) = &*call.func => {
            let name = function.path.segments.last().map(|segment| segment.ident.to_string());
            (start_of(future), name.and_then(|name| for_function(&name)))
        }
        Expr::MethodCall(call) if call.method == "call" && call.args.len() == 1 => {
            let is_ordinary = match &call.args[0] {
                Expr::Closure(_) => true,
                Expr::Path(_) => ident_of(&call.args[0]).and_then(find_local).is_none(),
                _ => false,
            };
            let advice =
                "a saved body calls only `#[saved]` functions, with their arguments: `co.call(rest(2.0))`";
            (start_of(&call.args[0]), is_ordinary.then_some(advice))
        }
        Expr::MethodCall(call) if call.method == "tick" || call.method == "next" => {
            let advice =
                "a saved body awaits a ticker or a subscription that it keeps in a variable: put this in one";
            (call.method.span(), ident_of(&call.receiver).and_then(find_local).is_none().then_some(advice))
        }
        Expr::MethodCall(call) => (call.method.span(), for_method(&call.method.to_string())),
        _ => return Ok(()),
    };
    advice.map_or(Ok(()), |advice| Err(Error::new(span, advice)))
}

fn for_function(name: &str) -> Option<&'static str> {
    Some(match name {
        "join_all" => {
            "`join_all` cannot be saved: `co.branch(..)` each body, keep the handles in a `Vec`, and await them in a loop"
        }
        "race_all" => {
            "`race_all` cannot be saved: `race` a tuple of arms, or wait with `until_some` for the first that is done"
        }
        _ => return None,
    })
}

fn for_method(name: &str) -> Option<&'static str> {
    Some(match name {
        "stagger" => {
            "`stagger` cannot be saved: in a loop, `co.branch(..)` each body and await `co.seconds(..)`"
        }
        "load" | "loaded" | "load_progress" | "scene_ready" => {
            "a wait for an asset cannot be saved: load it before this body starts, or test its state with `co.until(..)`"
        }
        "clip_ended" | "animation_event" => {
            "a clip's progress is not saved: test the `AnimationPlayer` with `co.on(..).until(..)`"
        }
        "playback" => {
            "an animation's `playback` cannot be saved: keep its progress in a component, and use `each_frame`"
        }
        "background" => {
            "background work cannot be saved: start it in a system, and wait for its result with `co.until_some(..)`"
        }
        _ => return None,
    })
}
