//! A body that has been cut into segments.

use crate::fingerprint::{Around, Fingerprint};
use proc_macro2::{Span, TokenStream};
use std::{collections::BTreeSet, ops::Range};
use syn::{Expr, Ident, LitStr, Stmt};

pub type LocalId = usize;
pub type SegmentId = usize;
pub type BlockId = usize;
pub type Locals = BTreeSet<LocalId>;

#[derive(Default)]
pub struct Graph {
    /// The arguments come first.
    pub locals: Vec<Local>,
    /// In the order of the text, which is the order that the compiler infers types in.
    pub segments: Vec<Segment>,
    pub blocks: Vec<Vec<Piece>>,
    /// The start comes first.
    pub places: Vec<Place>,
    /// The functions, types and constants that the body declares. They move to its top, where every segment sees them.
    pub items: Vec<Stmt>,
    /// Values on their way from a branch to where the branches meet.
    pub temporaries: Vec<Ident>,
    /// Variables such as `_guard`, which nothing mentions again and which are yet meant to last.
    pub lasting: Locals,
    /// Those that some code hands on, and that so cannot be made to last.
    pub moved: Locals,
    /// Those that come from `co.signal()`.
    pub signals: Locals,
}

pub struct Local {
    pub ident: Ident,
    /// What saves call it.
    pub name: String,
    pub was: Vec<String>,
    pub name_in_format_1: Option<&'static str>,
    /// Its value in a save that does not have it.
    pub default: Option<Expr>,
    /// The places at which it is in scope.
    pub scope: Range<usize>,
    /// The variable of an outer block that has the same name.
    pub hides: Option<LocalId>,
    pub is_mutable: bool,
}

#[derive(Default)]
pub struct Segment {
    pub block: BlockId,
    /// The variables of earlier segments that its code mentions, which it takes out of their slots.
    pub taken: Locals,
    /// Those that it gives a whole new value before it reads them.
    pub assigned: Locals,
    /// Those that must be in their slots, and that it leaves there.
    pub kept: Locals,
    /// Those that it keeps for being lasting.
    pub lasting: Locals,
    /// Where paths meet, the variables from this one on have gone out of scope.
    pub first_ended: Option<LocalId>,
    pub jumps: Vec<Jump>,
}

pub struct Jump {
    pub to: SegmentId,
    /// What the segment has declared or assigned on the way here.
    pub declared: Locals,
    /// What has lost its name to a newer variable on the way here.
    pub shadowed: Locals,
}

pub enum Piece {
    Code(TokenStream),
    Block(BlockId),
    /// Fills the slots that the next segment needs, and goes there. It is an index into the segment's jumps.
    Jump(usize),
    /// A variable is about to be shadowed, so this is the last chance to fill its slot.
    BeforeShadowing(LocalId),
    /// Follows a variable's declaration, so that a segment which only assigns to it gives it the same type.
    TypeOf(LocalId),
    /// Follows that too, and has the guards in the variable caught if a jump drops it.
    Declared(LocalId),
}

/// Where a save can find a body: at its start or at an await. Each clean-up has one too.
#[derive(Default)]
pub struct Place {
    pub names: Vec<LitStr>,
    /// What it does, as in `race(seconds,call)`.
    pub form: String,
    pub clean_up: Option<CleanUp>,
    /// The beginning of its text, for people.
    pub text: String,
    pub fingerprint: Fingerprint,
    pub around: Around,
    pub span: Option<Span>,
    /// The segment that makes its waits or its closure, and the one that follows the await.
    pub segment: SegmentId,
    pub after: SegmentId,
    pub waits: Vec<WaitPlan>,
}

pub struct CleanUp {
    /// The variable that its guard goes straight into.
    pub guard: Option<LocalId>,
    /// The first place at which it may have been registered.
    pub from: usize,
    pub is_optional: bool,
}

pub struct WaitPlan {
    pub form: String,
    pub fingerprint: Fingerprint,
    pub span: Span,
    /// It can be over while others of its await are not.
    pub is_joined: bool,
    /// Its slots. The first so many are its arguments, and the rest may be empty.
    pub values: Vec<LocalId>,
    pub arguments: usize,
    /// Variables that carry the inferred types of its receiver and of what it awaits from one segment to another.
    pub receiver: Option<Ident>,
    pub awaited: Option<Awaited>,
    /// In a named await, the code that begins it at a load, and the variables that this needs.
    pub late: Option<(TokenStream, Locals)>,
}

pub struct Awaited {
    pub variable: Ident,
    /// The library's function that gives the variable its value.
    pub made_by: Ident,
}

impl Place {
    pub fn values(&self) -> impl Iterator<Item = &LocalId> {
        self.waits.iter().flat_map(|wait| &wait.values)
    }
}

impl Local {
    pub fn new(ident: Ident, name: String, is_mutable: bool) -> Self {
        Self {
            ident,
            name,
            was: Vec::new(),
            name_in_format_1: None,
            default: None,
            scope: 0..0,
            hides: None,
            is_mutable,
        }
    }
}

impl Graph {
    pub fn add_block(&mut self) -> BlockId {
        self.blocks.push(Vec::new());
        self.blocks.len() - 1
    }

    pub fn add_segment(&mut self) -> SegmentId {
        let block = self.add_block();
        self.segments.push(Segment { block, ..Segment::default() });
        self.segments.len() - 1
    }

    /// Adds a variable that the user's text does not have. Errors about its type point at `span`.
    pub fn add_hidden(&mut self, name: &str, span: Span) -> LocalId {
        let ident =
            Ident::new(&format!("__hidden_{}", self.locals.len()), Span::mixed_site().located_at(span));
        self.locals.push(Local::new(ident, name.to_owned(), true));
        self.locals.len() - 1
    }
}

/// A name in the generated code that the user's code cannot see.
pub fn private(name: &str, number: usize) -> Ident {
    Ident::new(&format!("__{name}_{number}"), Span::mixed_site())
}

pub fn machine() -> Ident {
    private("machine", 0)
}

pub fn slot(local: LocalId) -> Ident {
    private("slot", local)
}

/// The label that a segment leaves by, with the number of the next.
pub fn segment_label() -> syn::Lifetime {
    syn::Lifetime::new("'__segment", Span::mixed_site())
}
