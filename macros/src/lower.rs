//! Cutting a body into segments. Code with nothing in it to lower is copied as it is, so the compiler
//! still checks the user's own text, and `?` and `return` keep their meaning.

mod control;
mod places;
mod statements;
mod values;

use crate::{
    graph::{BlockId, Graph, Jump, Local, LocalId, Locals, Piece, Place, SegmentId, private},
    mentions,
    search::{Context, Found},
    signature::Signature,
};
use proc_macro2::TokenStream;
use quote::quote;
use syn::{Block, Error, Expr, Ident, LitStr, PatIdent, Result, Stmt, ext::IdentExt};

pub fn body(signature: &Signature, mut block: Block) -> Result<Graph> {
    let mut lowering = Lowering {
        co: signature.co.binding.ident.clone(),
        graph: Graph::default(),
        scopes: vec![Vec::new()],
        targets: Vec::new(),
        names: Vec::new(),
        cursor: None,
        made_up: 0,
    };
    let mut arguments = Locals::new();
    for argument in &signature.arguments {
        arguments.insert(lowering.declare(&argument.binding, &argument.was));
    }
    let segment = lowering.begin_segment();
    // Even those that it does not use, since they are saved for a restart.
    lowering.graph.segments[segment].kept = arguments;
    lowering.graph.places.push(Place { form: "start".into(), segment, ..Place::default() });
    let (items, statements) =
        block.stmts.into_iter().partition(|statement| matches!(statement, Stmt::Item(_)));
    (lowering.graph.items, block.stmts) = (items, statements);
    lowering.block(block, &Destination::Return)?;
    Ok(lowering.graph)
}

struct Lowering {
    co: Ident,
    graph: Graph,
    scopes: Vec<Vec<(Ident, Binding)>>,
    /// The loops and labelled blocks around the code, innermost last.
    targets: Vec<control::Target>,
    /// The names that the present statement has for its await.
    names: Vec<LitStr>,
    /// `None` where no code can be reached.
    cursor: Option<Cursor>,
    /// How many names have been made up for values and loops.
    made_up: usize,
}

#[derive(Clone, Copy)]
enum Binding {
    Local(LocalId),
    /// With the place of its clean-up. The machine holds the guard itself.
    Guard(usize),
}

/// Where the next code goes, and what has happened since the segment began.
#[derive(Clone)]
struct Cursor {
    segment: SegmentId,
    block: BlockId,
    declared: Locals,
    shadowed: Locals,
}

/// Where the value of an expression goes.
#[derive(Clone)]
enum Destination {
    Nowhere,
    Return,
    /// There must be none, as after the `else` of a `let`.
    Never,
    /// A variable that is declared in this segment and has no value yet.
    Variable(Ident),
    /// An `Option` that outlasts the segment.
    Temporary(Ident),
}

impl Lowering {
    fn with_context<R>(&self, f: impl FnOnce(&Context) -> R) -> R {
        f(&Context { co: &self.co, is_guard: &|ident| matches!(self.find(ident), Some(Binding::Guard(_))) })
    }

    fn search(&self, expr: &Expr) -> Found {
        self.with_context(|context| context.search(expr))
    }

    fn find(&self, ident: &Ident) -> Option<Binding> {
        find_in(&self.scopes, ident)
    }

    fn find_local(&self, ident: &Ident) -> Option<LocalId> {
        self.find(ident)?.local()
    }

    fn declare(&mut self, binding: &PatIdent, was: &[String]) -> LocalId {
        let (ident, name) = (binding.ident.clone(), binding.ident.unraw().to_string());
        // The iterator of a loop has one name in saves, whatever number it has in the code.
        let names =
            [if name.starts_with("__for_") { "for".into() } else { name }].into_iter().chain(was.to_vec());
        self.graph.locals.push(Local {
            ident,
            names: names.collect(),
            is_mutable: binding.mutability.is_some(),
        });
        let local = self.bring_into_scope(self.graph.locals.len() - 1);
        self.push(Piece::TypeOf(local));
        local
    }

    fn bring_into_scope(&mut self, local: LocalId) -> LocalId {
        let ident = self.graph.locals[local].ident.unraw();
        let outer = self.find_local(&ident);
        if let Some(cursor) = &mut self.cursor {
            cursor.shadowed.extend(outer);
            cursor.declared.insert(local);
        }
        self.bind(ident, Binding::Local(local));
        local
    }

    fn make_up(&mut self, name: &str) -> Ident {
        self.made_up += 1;
        private(name, self.made_up)
    }

    fn bind(&mut self, ident: Ident, binding: Binding) {
        self.scopes.last_mut().expect("the arguments have a scope").push((ident, binding));
    }

    /// The variables among some names.
    fn locals(&self, names: &[Ident]) -> Result<Locals> {
        let advice =
            "a guard in a saved body stays in its variable: all that can be done with it is `drop(guard)`";
        let local = |name: &Ident| match self.find(name)? {
            Binding::Local(local) => Some(Ok(local)),
            Binding::Guard(_) => Some(Err(Error::new(name.span(), advice))),
        };
        names.iter().filter_map(local).collect()
    }

    /// Takes note of code that is about to be copied as it is.
    fn note(&mut self, statement: &Stmt) -> Result<()> {
        self.with_context(|context| context.check(statement))?;
        let locals = self.locals(&mentions::in_statement(statement))?;
        if let Some(cursor) = &self.cursor {
            self.graph.segments[cursor.segment].taken.extend(&locals - &cursor.declared);
        }
        Ok(())
    }

    fn note_expr(&mut self, expr: &Expr) -> Result<()> {
        self.note(&Stmt::Expr(expr.clone(), None))
    }

    fn push(&mut self, piece: Piece) {
        if let Some(cursor) = &self.cursor {
            self.graph.blocks[cursor.block].push(piece);
        }
    }

    fn write(&mut self, code: TokenStream) {
        self.push(Piece::Code(code));
    }

    /// Adds a segment, and goes on at its beginning.
    fn begin_segment(&mut self) -> SegmentId {
        let segment = self.graph.add_segment();
        let (block, (declared, shadowed)) = (self.graph.segments[segment].block, Default::default());
        self.cursor = Some(Cursor { segment, block, declared, shadowed });
        segment
    }

    fn jump(&mut self, from: Cursor, to: SegmentId) {
        let jumps = &mut self.graph.segments[from.segment].jumps;
        self.graph.blocks[from.block].push(Piece::Jump(jumps.len()));
        jumps.push(Jump { to, declared: from.declared, shadowed: from.shadowed });
    }

    /// Goes on in a new segment, which all of these paths lead to.
    fn join(&mut self, paths: Vec<Cursor>) {
        self.cursor = None;
        if !paths.is_empty() {
            let segment = self.begin_segment();
            paths.into_iter().for_each(|path| self.jump(path, segment));
        }
    }

    /// Writes an expression that has nothing left to lower, and sends its value on.
    fn deliver(&mut self, value: Expr, destination: &Destination) -> Result<()> {
        if let Expr::Assign(assignment) = &value {
            self.before_assignment(assignment)?;
        }
        self.note_expr(&value)?;
        let returns = matches!(value, Expr::Return(_));
        self.write(match destination {
            Destination::Nowhere if matches!(&value, Expr::Tuple(unit) if unit.elems.is_empty()) => quote!(),
            _ if returns => quote!(#value;),
            Destination::Nowhere => quote!(#value;),
            Destination::Return => quote!(return #value;),
            Destination::Never => quote!(let _: ::core::convert::Infallible = #value;),
            Destination::Variable(variable) => quote!(#variable = #value;),
            Destination::Temporary(temporary) => quote!(#temporary = ::core::option::Option::Some(#value);),
        });
        self.cursor.take_if(|_| returns || matches!(destination, Destination::Return | Destination::Never));
        Ok(())
    }
}

impl Binding {
    fn local(self) -> Option<LocalId> {
        match self {
            Self::Local(local) => Some(local),
            Self::Guard(_) => None,
        }
    }
}

fn find_in(scopes: &[Vec<(Ident, Binding)>], ident: &Ident) -> Option<Binding> {
    let ident = ident.unraw();
    scopes.iter().flatten().rfind(|(other, _)| *other == ident).map(|&(_, binding)| binding)
}
