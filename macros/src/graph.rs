//! A body that has been cut into segments.

use proc_macro2::{Span, TokenStream};
use std::collections::BTreeSet;
use syn::{Ident, LitStr, Path, Stmt};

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
}

pub struct Local {
    pub ident: Ident,
    /// What saves call it, and then its former names.
    pub names: Vec<String>,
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
}

/// Where a save can find a body: at its start or at an await. Each clean-up has one too.
#[derive(Default)]
pub struct Place {
    pub names: Vec<LitStr>,
    /// What it does, as in `race(seconds,call)`.
    pub form: String,
    pub is_clean_up: bool,
    /// The segment that makes its waits or its closure, and the one that follows the await.
    pub segment: SegmentId,
    pub after: SegmentId,
    pub waits: Vec<WaitPlan>,
    /// Slots for what its waits hold. They may be empty.
    pub values: Vec<LocalId>,
}

pub struct WaitPlan {
    pub callee: Option<Path>,
    /// It can be over while others of its await are not.
    pub is_joined: bool,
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
        self.locals.push(Local { ident, names: vec![name.to_owned()], is_mutable: true });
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
