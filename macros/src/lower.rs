//! Cutting a body into segments. Code with nothing in it to lower is copied as it is, so the compiler
//! still checks the user's own text, and `?` and `return` keep their meaning.

mod control;
mod places;
mod statements;
mod values;

use crate::{
    fingerprint::Around,
    graph::{BlockId, Graph, Jump, Local, LocalId, Locals, Piece, Place, SegmentId, machine, private},
    mentions,
    options::Options,
    search::{Context, Found, edit_arguments, ident_of},
    signature::Signature,
};
use proc_macro2::TokenStream;
use quote::quote;
use syn::{
    Block, Error, Expr, Ident, PatIdent, Result, Stmt,
    ext::IdentExt,
    parse_quote,
    visit_mut::{self, VisitMut},
};

pub fn body(signature: &Signature, mut block: Block) -> Result<Graph> {
    let mut lowering = Lowering {
        co: signature.co.binding.ident.clone(),
        graph: Graph::default(),
        scopes: vec![Vec::new()],
        targets: Vec::new(),
        options: Options::default(),
        around: Around::default(),
        loops: Vec::new(),
        cursor: None,
        made_up: 0,
    };
    let mut arguments = Locals::new();
    for argument in &signature.arguments {
        arguments.insert(lowering.declare(&argument.binding, &argument.options)?);
    }
    let segment = lowering.begin_segment();
    // Even those that it does not use, since they are saved for a restart.
    lowering.graph.segments[segment].kept = arguments;
    lowering.graph.places.push(Place { form: "start".into(), segment, ..Place::default() });
    let (items, statements) =
        block.stmts.into_iter().partition(|statement| matches!(statement, Stmt::Item(_)));
    (lowering.graph.items, block.stmts) = (items, statements);
    Handles(&signature.co.binding.ident).visit_block_mut(&mut block);
    lowering.block(block, &Destination::Return)?;
    lowering.end_scope();
    let mut graph = lowering.graph;
    for segment in &mut graph.segments {
        segment.kept.extend(&segment.lasting - &graph.moved);
    }
    Ok(graph)
}

/// `co.start(..)` gives nothing. Where it is awaited or given `stop_on_drop`, its handle is meant.
struct Handles<'a>(&'a Ident);

impl VisitMut for Handles<'_> {
    fn visit_expr_mut(&mut self, expr: &mut Expr) {
        visit_mut::visit_expr_mut(self, expr);
        let used = match expr {
            Expr::Await(awaited) => &mut *awaited.base,
            Expr::MethodCall(call) if call.method == "stop_on_drop" || call.method == "finished" => {
                &mut *call.receiver
            }
            _ => return,
        };
        if let Expr::MethodCall(call) = used
            && call.method == "start"
            && let Some(co) = ident_of(&call.receiver).filter(|&receiver| receiver == self.0)
        {
            *call.receiver = parse_quote!(#co.me());
        }
    }

    fn visit_macro_mut(&mut self, call: &mut syn::Macro) {
        edit_arguments(call, |argument| self.visit_expr_mut(argument));
    }
}

struct Lowering {
    co: Ident,
    graph: Graph,
    scopes: Vec<Vec<(Ident, LocalId)>>,
    /// The loops and labelled blocks around the code, innermost last.
    targets: Vec<control::Target>,
    /// What the present statement's attributes say, less what has been used.
    options: Options,
    around: Around,
    /// The `for` loops that have been met, each with its iterator and its present and former names.
    loops: Vec<(Ident, Vec<String>)>,
    /// `None` where no code can be reached.
    cursor: Option<Cursor>,
    /// How many names have been made up for values and loops.
    made_up: usize,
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
        f(&Context { co: &self.co })
    }

    fn search(&self, expr: &Expr) -> Found {
        self.with_context(|context| context.search(expr))
    }

    fn find_local(&self, ident: &Ident) -> Option<LocalId> {
        find_in(&self.scopes, ident)
    }

    fn declare(&mut self, binding: &PatIdent, options: &Options) -> Result<LocalId> {
        if let Some(name) =
            options.default.iter().flat_map(mentions::in_expr).find(|it| self.find_local(it).is_some())
        {
            return Err(Error::new(
                name.span(),
                "a default is worked out at a load, so it can use `co`, but no variable",
            ));
        }
        let name = binding.ident.unraw().to_string();
        let mut variable = Local::new(binding.ident.clone(), name, binding.mutability.is_some());
        variable.was.clone_from(&options.was);
        variable.default.clone_from(&options.default);
        if let Some((_, names)) = self.loops.iter().find(|(iterator, _)| *iterator == binding.ident) {
            variable.name.clone_from(&names[0]);
            variable.was = names[1..].to_vec();
            variable.name_in_format_1 = Some("for");
        }
        self.graph.locals.push(variable);
        let local = self.bring_into_scope(self.graph.locals.len() - 1);
        self.push(Piece::TypeOf(local));
        self.push(Piece::Declared(local));
        Ok(local)
    }

    fn bring_into_scope(&mut self, local: LocalId) -> LocalId {
        let ident = self.graph.locals[local].ident.unraw();
        let outer = self.find_local(&ident);
        if let Some(cursor) = &mut self.cursor {
            cursor.shadowed.extend(outer);
            cursor.declared.insert(local);
        }
        // The arguments and the outermost block end together.
        let outer_blocks = if self.scopes.len() > 2 { &self.scopes[..self.scopes.len() - 1] } else { &[] };
        self.graph.locals[local].hides = find_in(outer_blocks, &ident);
        self.graph.locals[local].scope.start = self.graph.places.len();
        self.scopes.last_mut().expect("the arguments have a scope").push((ident, local));
        local
    }

    fn end_scope(&mut self) {
        for (_, local) in self.scopes.pop().unwrap_or_default() {
            self.graph.locals[local].scope.end = self.graph.places.len();
        }
    }

    fn in_scope(&self) -> impl Iterator<Item = LocalId> {
        self.scopes.iter().flatten().map(|&(_, local)| local)
    }

    fn make_up(&mut self, name: &str) -> Ident {
        self.made_up += 1;
        private(name, self.made_up)
    }

    /// The variables among some names.
    fn locals(&self, names: &[Ident]) -> Locals {
        names.iter().filter_map(|name| self.find_local(name)).collect()
    }

    /// Takes note of code that is about to be copied as it is.
    fn note(&mut self, statement: &Stmt) -> Result<()> {
        self.with_context(|context| context.check(statement))?;
        let locals = self.locals(&mentions::in_statement(statement));
        if !locals.is_disjoint(&self.graph.lasting) {
            self.graph.moved.extend(&self.locals(&mentions::handed_on_by(statement)) & &locals);
        }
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
            self.graph.segments[segment].first_ended = Some(self.in_scope().max().map_or(0, |last| last + 1));
            for path in paths {
                self.jump(path, segment);
            }
        }
    }

    /// Writes an expression that has nothing left to lower, and sends its value on.
    fn deliver(&mut self, value: Expr, destination: &Destination) -> Result<()> {
        let mut replaced = None;
        if let Expr::Assign(assignment) = &value {
            replaced = self.before_assignment(assignment)?;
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
        if let Some(local) = replaced {
            let machine = machine();
            self.write(quote!(#machine.assigned(#local);));
        }
        self.cursor.take_if(|_| returns || matches!(destination, Destination::Return | Destination::Never));
        Ok(())
    }
}

fn find_in(scopes: &[Vec<(Ident, LocalId)>], ident: &Ident) -> Option<LocalId> {
    let ident = ident.unraw();
    scopes.iter().flatten().rfind(|(other, _)| *other == ident).map(|&(_, local)| local)
}
