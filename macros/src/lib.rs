//! The `#[saved]` attribute. Use it through `bevy_yield`, with feature `save`.
//!
//! It cuts a body into **segments**: runs of code that begin at the start, after an await, or where
//! paths with awaits meet. A variable that goes from one segment to another does so through a **slot**
//! of the body's frame, and those slots are what a save holds. The stages, in order:
//!
//! | File | Does |
//! |---|---|
//! | `signature`, `options` | Read the function's head and the `#[saved(..)]` attributes |
//! | `lower` | Cuts the body into the segments of a `graph`, with the help of `search`, `mentions`, `waits` and `fingerprint` |
//! | `liveness` | Works out which variables each segment needs |
//! | `emit` | Writes the code, with `probes` in it |

mod emit;
mod fingerprint;
mod graph;
mod liveness;
mod lower;
mod mentions;
mod options;
mod probes;
mod search;
mod signature;
mod waits;

use proc_macro::TokenStream;

/// Turns an `async fn` into a body that can be saved, cloned and rolled back.
#[proc_macro_attribute]
pub fn saved(options: TokenStream, function: TokenStream) -> TokenStream {
    expand(options, function).unwrap_or_else(syn::Error::into_compile_error).into()
}

fn expand(options: TokenStream, function: TokenStream) -> syn::Result<proc_macro2::TokenStream> {
    let function: syn::ItemFn = syn::parse(function)?;
    let signature = signature::read(&function, options.into())?;
    let with_body = |body| {
        let graph = lower::body(&signature, body)?;
        emit::function(&signature, &graph, &liveness::live_at_starts(&graph))
    };
    with_body(*function.block).or_else(|error| {
        // With a stand-in, so that its callers get no errors of their own.
        let (error, stand_in) =
            (error.into_compile_error(), with_body(syn::parse_quote!({ ::core::unreachable!() }))?);
        Ok(quote::quote!(#error #stand_in))
    })
}
