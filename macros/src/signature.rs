//! The head of a saved function.

use crate::options::Options;
use proc_macro2::TokenStream;
use syn::{
    Attribute, Error, FnArg, Ident, ItemFn, Pat, PatIdent, Result, ReturnType, Type, Visibility, parse_quote,
};

pub struct Signature {
    pub attributes: Vec<Attribute>,
    pub visibility: Visibility,
    pub ident: Ident,
    pub options: Options,
    pub co: Argument,
    pub arguments: Vec<Argument>,
    pub output: Type,
}

pub struct Argument {
    pub binding: PatIdent,
    pub ty: Type,
    pub options: Options,
}

pub fn read(function: &ItemFn, option_tokens: TokenStream) -> Result<Signature> {
    let head = &function.sig;
    if head.asyncness.is_none() {
        return Err(Error::new_spanned(head.fn_token, "a saved body is an `async fn`"));
    }
    if !head.generics.params.is_empty() {
        return Err(Error::new_spanned(&head.generics, NOT_GENERIC));
    }
    let mut options = Options::default();
    options.read(option_tokens, &["name", "was", "revision", "restart"])?;
    let mut arguments = head.inputs.iter().map(argument).collect::<Result<Vec<_>>>()?.into_iter();
    let is_co = |first: &Argument| matches!(&first.ty, Type::Path(ty) if ty.path.segments.last().is_some_and(|it| it.ident == "SavedCo"));
    let Some(co) = arguments.next().filter(is_co) else {
        return Err(Error::new(head.ident.span(), "the first argument of a saved body is `co: SavedCo`"));
    };
    Ok(Signature {
        attributes: function.attrs.clone(),
        visibility: function.vis.clone(),
        ident: head.ident.clone(),
        options,
        co,
        arguments: arguments.collect(),
        output: match &head.output {
            ReturnType::Default => parse_quote!(()),
            ReturnType::Type(_, ty) if matches!(**ty, Type::Never(_)) => {
                parse_quote!(::bevy_yield::__saved::Never)
            }
            ReturnType::Type(_, ty) => (**ty).clone(),
        },
    })
}

const NOT_GENERIC: &str = "a saved body cannot be generic, since a save finds it by its name alone: \
                           write one for each type, or pass an enum";

fn argument(argument: &FnArg) -> Result<Argument> {
    let FnArg::Typed(typed) = argument else {
        return Err(Error::new_spanned(
            argument,
            "a saved body is a free function: pass the value as an argument",
        ));
    };
    match (&*typed.pat, &*typed.ty) {
        (_, Type::ImplTrait(ty)) => Err(Error::new_spanned(ty, NOT_GENERIC)),
        (Pat::Ident(binding @ PatIdent { by_ref: None, subpat: None, .. }), ty) => {
            let options = Options::take(&mut typed.attrs.clone(), &["was", "default"])?;
            Ok(Argument { binding: binding.clone(), ty: ty.clone(), options })
        }
        (pattern, _) => Err(Error::new_spanned(
            pattern,
            "a save knows an argument by its name: give it one, and take it apart with `let`",
        )),
    }
}
