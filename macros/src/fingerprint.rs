//! Hashes of code, by which a save knows an await again. Saves hold them, so they must never change.
//!
//! What a formatter may add or take away is left out, and so are comments and attributes.

use core::hash::Hasher;
use fnv::FnvHasher;
use proc_macro2::{Delimiter, TokenStream, TokenTree};
use quote::{ToTokens, quote};

/// Both hashes are zero only where there is no code.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Fingerprint {
    pub exact: u32,
    pub without_numbers: u32,
}

/// Those of the statements next to one, in its block.
#[derive(Clone, Copy, Default)]
pub struct Around {
    pub before: Fingerprint,
    pub after: Fingerprint,
}

impl ToTokens for Fingerprint {
    fn to_tokens(&self, tokens: &mut TokenStream) {
        let Self { exact, without_numbers } = self;
        tokens.extend(
            quote!(::bevy_yield::__saved::Fingerprint { exact: #exact, without_numbers: #without_numbers }),
        );
    }
}

pub fn of(code: &impl ToTokens) -> Fingerprint {
    let mut words = Vec::new();
    add_words(code.to_token_stream(), &mut words);
    words.retain(|word| word != "," && word != ";");
    let is_number = |word: &&String| *word == "-" || word.starts_with(|it: char| it.is_ascii_digit());
    Fingerprint {
        exact: hash(words.iter()),
        without_numbers: hash(words.iter().filter(|word| !is_number(word))),
    }
}

/// The beginning of some code, on one line.
pub fn excerpt(code: &impl ToTokens) -> String {
    const LENGTH: usize = 72;
    let mut words = Vec::new();
    add_words(code.to_token_stream(), &mut words);
    let is_in_word = |character: char| character.is_alphanumeric() || "_\"".contains(character);
    let mut text = String::new();
    for word in words {
        if word == ")" && text.ends_with(',') {
            text.pop();
        }
        if text.ends_with([',', ';'])
            || text.ends_with(|it| is_in_word(it) || it == ')') && word.starts_with(is_in_word)
        {
            text.push(' ');
        }
        text += &word;
    }
    text.chars().take(LENGTH).collect()
}

fn hash<'a>(words: impl Iterator<Item = &'a String>) -> u32 {
    let mut hasher = FnvHasher::default();
    for word in words {
        hasher.write(word.as_bytes());
        hasher.write(b" ");
    }
    let hash = hasher.finish();
    ((hash >> 32) as u32 ^ hash as u32).max(1)
}

fn add_words(tokens: TokenStream, words: &mut Vec<String>) {
    for token in tokens {
        match token {
            TokenTree::Group(group) => match group.delimiter() {
                Delimiter::Bracket if words.last().is_some_and(|last| last == "#") => _ = words.pop(),
                Delimiter::Brace | Delimiter::None => add_words(group.stream(), words),
                Delimiter::Parenthesis | Delimiter::Bracket => {
                    words.push("(".into());
                    add_words(group.stream(), words);
                    words.push(")".into());
                }
            },
            // A string keeps the line ends of its file, which a checkout may change.
            word => words.push(word.to_string().replace("\r\n", "\n")),
        }
    }
}

#[cfg(test)]
mod tests {
    use quote::quote;

    #[test]
    fn only_words_and_numbers_count() {
        let original = super::of(&quote!(co.tween(1.5, |it| it.0 = 2)));
        let formatted = quote!(co.tween(1.5, |it| {
            /// A comment.
            it.0 = 2;
        },));
        assert_eq!(super::of(&formatted), original);
        let edited = super::of(&quote!(co.tween(2.5, |it| it.0 = -3)));
        assert_ne!(edited.exact, original.exact);
        assert_eq!(edited.without_numbers, original.without_numbers);
    }
}
