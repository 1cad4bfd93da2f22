//! Knowing an await or a clean-up again after a patch, by a few hashes of it and of what is around it.
//!
//! A save has only its own place's marks, and not the old text. The first of these rules that applies decides.
//! Each capital is an await, and the save is at `B`.
//!
//! | Rule | Before | After | It goes on at |
//! |---|---|---|---|
//! | Only numbers have changed in the body | `A B(1) C` | `A B(2) C` | The same position |
//! | Its text was unique, and still is | `A B C` | `C X B` | That text |
//! | But a new await of its kind stands between the same statements | `f(); B g();` | `f(); B' g(); B` | None |
//! | Its text is one of several, and the statements next to it tell them apart | `B f(); B` | `B B f(); B` | That line |
//! | The same, and its number among them and its neighbours agree | `B A B C` | `X B A B C` | That one |
//! | Its text has gone, and one new await of its kind is between its neighbours | `A B C` | `X A B' C` | That one |
//! | Its text and a neighbour's have gone, and all kinds are where they were | `A B C` | `A' B' C` | The same position |
//! | Anything else | `A B C` | `A C X` | None |

use core::fmt;
use serde::{Deserialize, Serialize};

/// Two hashes of some code. Both are zero if there is none.
#[derive(Clone, Copy, Debug, PartialEq)]
#[expect(missing_docs, reason = "only the code from the macro sees these")]
pub struct Fingerprint {
    pub exact: u32,
    pub without_numbers: u32,
}

/// Those of an await or a clean-up, and of the statements next to it.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(from = "[u32; 6]", into = "[u32; 6]")]
#[expect(missing_docs, reason = "only the code from the macro sees these")]
pub struct Fingerprints {
    pub own: Fingerprint,
    pub before: Fingerprint,
    pub after: Fingerprint,
}

impl From<[u32; 6]> for Fingerprints {
    fn from(words: [u32; 6]) -> Self {
        let at = |index: usize| Fingerprint { exact: words[index], without_numbers: words[index + 1] };
        Self { own: at(0), before: at(2), after: at(4) }
    }
}

impl From<Fingerprints> for [u32; 6] {
    fn from(Fingerprints { own, before, after }: Fingerprints) -> Self {
        [
            own.exact,
            own.without_numbers,
            before.exact,
            before.without_numbers,
            after.exact,
            after.without_numbers,
        ]
    }
}

/// How many clean-ups may be waiting to run at a place, and how many of those have no `#[saved(default)]`.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) struct CleanUpCounts {
    pub all: u32,
    pub required: u32,
}

impl CleanUpCounts {
    pub fn of(are_optional: impl Iterator<Item = bool>) -> Self {
        let mut counts = Self::default();
        for is_optional in are_optional {
            counts.all += 1;
            counts.required += u32::from(!is_optional);
        }
        counts
    }
}

/// What the macro tells of one place.
pub(super) struct Input {
    pub form: &'static str,
    pub fingerprints: Fingerprints,
    pub is_named: bool,
    pub is_clean_up: bool,
    pub clean_ups: CleanUpCounts,
}

/// Awaits are only compared with awaits, and clean-ups with clean-ups.
#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Marks {
    pub is_named: bool,
    pub revision: u32,
    pub clean_ups: CleanUpCounts,
    /// Its place among all, and among those with the same text, of which there are `equals`.
    number: u32,
    nth: u32,
    equals: u32,
    form: u32,
    text: u32,
    /// Its line is its text together with the statement before it, which tells equal awaits apart.
    line: u32,
    is_line_unique: bool,
    /// Of the statements before and after it, without its own text. It is zero if it stands alone in its block.
    surroundings: u32,
    /// The texts and the lines of the places before and after it. At an end of the body they are zero.
    neighbours: [u32; 2],
    neighbour_lines: [u32; 2],
    /// No place with the same text has the same neighbours.
    are_neighbours_unique: bool,
    /// Of all the body's forms, and of all its lines without their numbers.
    forms: u32,
    lines_without_numbers: u32,
    /// A Bloom filter of all the body's texts.
    texts: [u32; 8],
}

fn hash(words: impl IntoIterator<Item = u32>) -> u32 {
    words.into_iter().fold(0x811c_9dc5, |hash: u32, word| {
        let mixed = (hash.rotate_left(13) ^ word).wrapping_mul(0x9e37_79b1);
        mixed ^ (mixed >> 15)
    })
}

fn filter_bits(text: u32) -> [(usize, u32); 2] {
    [text as u8, (text >> 16) as u8].map(|bit| (usize::from(bit / 32), 1 << (bit % 32)))
}

fn only<T>(mut all: impl Iterator<Item = T>) -> Option<T> {
    all.next().filter(|_| all.next().is_none())
}

impl Marks {
    /// The first place is the start.
    pub fn of_places(places: &[Input], revision: u64) -> Vec<Self> {
        let mut all = vec![Self::default(); places.len()];
        for of_clean_ups in [false, true] {
            let indices: Vec<_> =
                (1..places.len()).filter(|&it| places[it].is_clean_up == of_clean_ups).collect();
            let inputs: Vec<_> = indices.iter().map(|&index| &places[index]).collect();
            for (index, marks) in indices.into_iter().zip(Self::of_sequence(&inputs, revision)) {
                all[index] = marks;
            }
        }
        all
    }

    fn of_sequence(places: &[&Input], revision: u64) -> Vec<Self> {
        let form = |place: &Input| hash(place.form.bytes().map(u32::from));
        let fingerprints: Vec<_> = places.iter().map(|place| place.fingerprints).collect();
        let text = |index: usize| fingerprints.get(index).map_or(0, |it| it.own.exact);
        let line =
            |index: usize| fingerprints.get(index).map_or(0, |it| hash([it.own.exact, it.before.exact]));
        let around = |index: usize| [index.wrapping_sub(1), index + 1];
        let forms = hash(places.iter().map(|place| form(place)));
        let lines_without_numbers =
            hash(fingerprints.iter().flat_map(|it| [it.own.without_numbers, it.before.without_numbers]));
        let mut texts = [0; 8];
        for (word, bit) in (0..places.len()).flat_map(|index| filter_bits(text(index))) {
            texts[word] |= bit;
        }
        let marks = |(index, place): (usize, &&Input)| {
            let equals: Vec<_> = (0..places.len()).filter(|&other| text(other) == text(index)).collect();
            let others = || equals.iter().filter(|&&other| other != index);
            Self {
                is_named: place.is_named,
                revision: revision as u32,
                clean_ups: place.clean_ups,
                number: index as u32,
                nth: equals.partition_point(|&other| other < index) as u32,
                equals: equals.len() as u32,
                form: form(place),
                text: text(index),
                line: line(index),
                is_line_unique: place.fingerprints.before.exact != 0
                    && others().all(|&other| line(other) != line(index)),
                surroundings: match [place.fingerprints.before.exact, place.fingerprints.after.exact] {
                    [0, 0] => 0,
                    both => hash(both),
                },
                neighbours: around(index).map(text),
                neighbour_lines: around(index).map(line),
                are_neighbours_unique: others()
                    .all(|&other| around(other).map(line) != around(index).map(line)),
                forms,
                lines_without_numbers,
                texts,
            }
        };
        places.iter().enumerate().map(marks).collect()
    }

    pub fn default_name(&self, form: &str) -> String {
        match self.equals {
            1 => format!("{form} {:08x}", self.text),
            equals => format!("{form} {:08x} {}/{equals}", self.text, self.nth + 1),
        }
    }

    /// Whether the body that these are from may have had this text anywhere.
    fn may_have_had(&self, text: u32) -> bool {
        filter_bits(text).iter().all(|&(word, bit)| self.texts[word] & bit != 0)
    }

    /// Where the place that these marks were made of is now, among the body's present awaits or clean-ups.
    pub fn find(&self, now: &[&Self]) -> Option<usize> {
        let first = now.first().filter(|first| first.revision == self.revision)?;
        let same_number = now.get(self.number as usize).filter(|it| it.form == self.form);
        if first.lines_without_numbers == self.lines_without_numbers {
            return same_number.map(|it| it.number as usize);
        }
        let equals: Vec<_> = now.iter().copied().filter(|it| it.text == self.text).collect();
        let found = match equals[..] {
            [] => self.edited(now, same_number.copied()),
            [only] if self.equals == 1 => Some(only).filter(|only| !self.has_rival(only, now)),
            _ => self.among_equals(&equals, now),
        };
        found.map(|it| it.number as usize)
    }

    fn has_surroundings_of(&self, other: &Self) -> bool {
        self.surroundings != 0 && self.surroundings == other.surroundings
    }

    /// Whether a new await stands just where this one stood, while its text is now elsewhere. Either may be it.
    fn has_rival(&self, with_text: &Self, now: &[&Self]) -> bool {
        let is_rival =
            |it: &&Self| it.form == self.form && self.has_surroundings_of(it) && !self.may_have_had(it.text);
        !self.has_surroundings_of(with_text) && now.iter().any(is_rival)
    }

    fn among_equals<'a>(&self, equals: &[&'a Self], now: &[&Self]) -> Option<&'a Self> {
        let by_line =
            equals.iter().find(|it| self.is_line_unique && it.is_line_unique && it.line == self.line);
        if by_line.is_some() {
            return by_line.copied();
        }
        if self.equals == 1
            && let Some(found) = only(equals.iter().filter(|it| self.has_surroundings_of(it)))
        {
            return Some(found);
        }
        let by_number = equals.get(self.nth as usize).filter(|_| equals.len() == self.equals as usize);
        let has_neighbours = |it: &&&Self| it.neighbour_lines == self.neighbour_lines && it.line == self.line;
        let by_neighbours = only(equals.iter().filter(has_neighbours)).filter(|_| self.are_neighbours_unique);
        match (by_number, by_neighbours) {
            (Some(one), Some(other)) => (one.number == other.number).then_some(*one),
            (Some(one), None) => self.is_in_order(one, now).then_some(*one),
            (None, other) => other.copied(),
        }
    }

    /// Whether the old neighbours, where they can still be told, are on their sides of a place, with
    /// nothing in between that was in the old body under this text.
    fn is_in_order(&self, place: &Self, now: &[&Self]) -> bool {
        let number = place.number as usize;
        (0..2).all(|side| {
            let is_neighbour = |it: &&&Self| {
                let is_line = it.line == self.neighbour_lines[side] && it.is_line_unique;
                is_line || (it.text == self.neighbours[side] && it.equals == 1 && it.text != self.text)
            };
            let Some(neighbour) = now.iter().find(is_neighbour).map(|it| it.number as usize) else {
                return true;
            };
            let between =
                if side == 0 { now.get(neighbour + 1..number) } else { now.get(number + 1..neighbour) };
            between.is_some_and(|between| between.iter().all(|it| it.text != self.text))
        })
    }

    /// For a text that the body no longer has: the place that is this one with a constant changed.
    fn edited<'a>(&self, now: &[&'a Self], same_number: Option<&'a Self>) -> Option<&'a Self> {
        let position = |side: usize| {
            let by_line = only(now.iter().filter(|it| it.line == self.neighbour_lines[side]));
            let by_text = only(now.iter().filter(|it| it.text == self.neighbours[side]));
            Some(by_line.or(by_text)?.number as usize)
        };
        let from = if self.neighbours[0] == 0 { Some(0) } else { position(0).map(|it| it + 1) };
        let to = if self.neighbours[1] == 0 { Some(now.len()) } else { position(1) };
        if let Some((from, to)) = from.zip(to) {
            let found = only(now.get(from..to)?.iter().filter(|it| it.form == self.form))?;
            // A text that the old body may have had was moved here, unless all else is as it was.
            let is_in_place = to == from + 1 && now[0].forms == self.forms && from == self.number as usize;
            return (is_in_place && found.equals == 1 || !self.may_have_had(found.text)).then_some(*found);
        }
        let number = self.number as usize;
        let has_none_moved = from.is_none_or(|from| from == number) && to.is_none_or(|to| to == number + 1);
        same_number.filter(|it| has_none_moved && it.forms == self.forms && !self.may_have_had(it.text))
    }

    fn to_words(&self) -> Vec<u32> {
        let flags = [self.is_named, self.is_line_unique, self.are_neighbours_unique];
        let flags = flags.iter().rev().fold(0, |bits, &flag| bits << 1 | u32::from(flag));
        let CleanUpCounts { all, required } = self.clean_ups;
        let counts = [flags, self.revision, all, required, self.number, self.nth, self.equals];
        let own =
            [self.form, self.text, self.line, self.surroundings, self.forms, self.lines_without_numbers];
        [&counts[..], &own, &self.neighbours, &self.neighbour_lines, &self.texts].concat()
    }

    pub fn parse(text: &str) -> Option<Self> {
        let words: Vec<_> =
            text.split('.').map(|word| u32::from_str_radix(word, 16).ok()).collect::<Option<_>>()?;
        let (&[flags, revision, all, required, number, nth, equals], rest) = words.split_first_chunk()?;
        let (&[form, text, line, surroundings, forms, lines_without_numbers], rest) =
            rest.split_first_chunk()?;
        let (&neighbours, rest) = rest.split_first_chunk()?;
        let (&neighbour_lines, texts) = rest.split_first_chunk()?;
        Some(Self {
            is_named: flags & 1 != 0,
            is_line_unique: flags & 2 != 0,
            are_neighbours_unique: flags & 4 != 0,
            revision,
            clean_ups: CleanUpCounts { all, required },
            number,
            nth,
            equals,
            form,
            text,
            line,
            surroundings,
            neighbours,
            neighbour_lines,
            forms,
            lines_without_numbers,
            texts: texts.try_into().ok()?,
        })
    }
}

impl fmt::Display for Marks {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let words: Vec<_> = self.to_words().iter().map(|word| format!("{word:x}")).collect();
        f.write_str(&words.join("."))
    }
}
