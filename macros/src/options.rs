//! What `#[saved(..)]` may say on a function, a variable or a statement.

use proc_macro2::{Span, TokenStream};
use syn::{
    Attribute, Expr, LitInt, LitStr, Result, Token, parse::Parser, parse_quote_spanned, spanned::Spanned,
};

#[derive(Clone, Default)]
pub struct Options {
    pub name: Option<String>,
    pub was: Vec<String>,
    /// The names of a statement's await.
    pub at: Vec<LitStr>,
    pub revision: u64,
    pub restart: bool,
    pub default: Option<Expr>,
}

impl Options {
    pub fn read(&mut self, tokens: TokenStream, allowed: &[&str]) -> Result<()> {
        let parser = syn::meta::parser(|meta| {
            let key = meta.path.get_ident().map(ToString::to_string).filter(|key| allowed.contains(&&**key));
            match key.as_deref() {
                Some("name") => self.name = Some(meta.value()?.parse::<LitStr>()?.value()),
                Some("was") => self.was.push(meta.value()?.parse::<LitStr>()?.value()),
                Some("at") => self.at.push(meta.value()?.parse()?),
                Some("revision") => self.revision = meta.value()?.parse::<LitInt>()?.base10_parse()?,
                Some("restart") => self.restart = true,
                Some("default") if meta.input.peek(Token![=]) => self.default = Some(meta.value()?.parse()?),
                Some("default") => {
                    self.default =
                        Some(parse_quote_spanned!(meta.path.span()=> ::core::default::Default::default()));
                }
                _ => return Err(meta.error(format!("`saved` takes `{}` here", allowed.join("`, `")))),
            }
            Ok(())
        });
        parser.parse2(tokens)
    }

    /// Takes our attributes out of a list, and leaves the others.
    pub fn take(attributes: &mut Vec<Attribute>, allowed: &[&str]) -> Result<Self> {
        let mut options = Self::default();
        for attribute in attributes.extract_if(.., |attribute| attribute.path().is_ident("saved")) {
            options.read(attribute.meta.require_list()?.tokens.clone(), allowed)?;
        }
        Ok(options)
    }
}

/// The first token of some code, which is where an error about all of it points.
pub fn start_of(code: &impl quote::ToTokens) -> Span {
    code.to_token_stream().into_iter().next().span()
}
