//! A random body and a random patch of it. A statement keeps its id through the patch.

use fastrand::Rng;

/// Each lasts one frame of 100 ms.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Wait {
    Frame,
    Seconds,
    Condition,
    Talk,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    Say,
    Await(Wait),
    Let {
        has_default: bool,
    },
    /// Says the variable of the `let` or the loop whose id is its constant.
    Show,
    For,
    End,
    OnEnd,
    Guard,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Statement {
    pub id: u32,
    pub kind: Kind,
    pub constant: u32,
}

/// What a variable has when a save lacks it.
pub const DEFAULT: u32 = 777;

impl Statement {
    /// On one line.
    pub fn to_rust(self) -> String {
        let Self { id, constant, .. } = self;
        match self.kind {
            Kind::Say => format!("say(\"word {constant}\");"),
            Kind::Await(Wait::Frame) => "co.next_frame().await;".into(),
            Kind::Await(Wait::Seconds) => format!("co.seconds(0.0{constant:03}).await;"),
            Kind::Await(Wait::Condition) => format!("co.until_next(|| {constant} > 0).await;"),
            Kind::Await(Wait::Talk) => format!("talk(\"line {constant}\").await;"),
            Kind::Let { has_default: false } => format!("let v{id} = {constant}_u32;"),
            Kind::Let { has_default: true } => {
                format!("#[saved(default = {DEFAULT})] let v{id} = {constant}_u32;")
            }
            Kind::Show => format!("say(v{constant});"),
            Kind::For => format!("for v{id} in 0..{constant}_u32 {{"),
            Kind::End => "}".into(),
            Kind::OnEnd => format!("co.on_end(|_| say(\"end {constant}\"));"),
            Kind::Guard => format!("let _g{id} = co.on_drop(|_| say(\"guard {constant}\"));"),
        }
    }
}

/// The indices of the statements before `index` whose block has not ended there.
pub fn in_scope(text: &[Statement], index: usize) -> Vec<usize> {
    let mut open = Vec::new();
    for (at, statement) in text[..index].iter().enumerate() {
        match statement.kind {
            Kind::End => {
                open.truncate(open.iter().rposition(|&it: &usize| text[it].kind == Kind::For).unwrap())
            }
            _ => open.push(at),
        }
    }
    open
}

/// The index of a loop's end.
pub fn end_of(text: &[Statement], head: usize) -> usize {
    (head + 1..text.len()).find(|&it| text[it].kind == Kind::End && text[it].id == text[head].id).unwrap()
}

fn is_sound(text: &[Statement]) -> bool {
    let mut loops = Vec::new();
    text.iter().enumerate().all(|(index, statement)| match statement.kind {
        Kind::For => (loops.push(statement.id), loops.len() <= 2).1,
        Kind::End => loops.pop() == Some(statement.id),
        Kind::OnEnd => loops.is_empty(),
        Kind::Show => in_scope(text, index).iter().any(|&it| text[it].id == statement.constant),
        _ => true,
    })
}

struct Editor {
    rng: Rng,
    text: Vec<Statement>,
    ids: u32,
    is_patch: bool,
}

impl Editor {
    /// Often one of a few, so that there are equal lines.
    fn constant(&mut self) -> u32 {
        if self.rng.u8(..3) == 0 { self.rng.u32(1..3) } else { self.own_constant() }
    }

    fn own_constant(&mut self) -> u32 {
        self.ids += 1;
        self.ids
    }

    fn insert(&mut self, kind: Kind, constant: u32) -> usize {
        let at = self.rng.usize(..=self.text.len());
        let id = self.own_constant();
        self.text.insert(at, Statement { id, kind, constant });
        at
    }

    fn add(&mut self) {
        let constant = self.constant();
        let has_default = self.is_patch && self.rng.bool();
        let variables = self.text.iter().filter(|it| matches!(it.kind, Kind::Let { .. } | Kind::For));
        let variable = self.rng.choice(variables.map(|it| it.id).collect::<Vec<_>>());
        match self.rng.u8(..20) {
            0..10 => {
                let waits =
                    [Wait::Frame, Wait::Seconds, Wait::Seconds, Wait::Condition, Wait::Talk, Wait::Talk];
                let wait = self.rng.choice(waits).unwrap();
                self.insert(Kind::Await(wait), constant);
            }
            10 | 11 => {
                let at = self.insert(Kind::Let { has_default }, constant);
                let show =
                    Statement { id: self.own_constant(), kind: Kind::Show, constant: self.text[at].id };
                self.text.insert(self.rng.usize(at + 1..=self.text.len()), show);
            }
            12 if let Some(variable) = variable => _ = self.insert(Kind::Show, variable),
            13 | 14 => {
                let at = self.insert(Kind::For, 2);
                let end = Statement { kind: Kind::End, ..self.text[at] };
                self.text.insert(self.rng.usize(at + 1..=self.text.len()), end);
            }
            15 => _ = self.insert(Kind::OnEnd, constant),
            16 => _ = self.insert(Kind::Guard, constant),
            _ => _ = self.insert(Kind::Say, constant),
        }
    }

    fn change(&mut self) {
        let at = self.rng.usize(..self.text.len());
        let Statement { id, kind, .. } = self.text[at];
        match (self.rng.u8(..4), kind) {
            (0, _) => self.add(),
            (1, _) => self.text.retain(|it| it.id != id && (it.kind != Kind::Show || it.constant != id)),
            (2, _) | (_, Kind::Show | Kind::End) => {
                let moved = self.text.remove(at);
                self.text.insert(self.rng.usize(..=self.text.len()), moved);
            }
            (_, Kind::For) => self.text[at].constant = self.rng.u32(1..4),
            _ => self.text[at].constant = self.constant(),
        }
    }

    /// Tries until the text is another, and compiles.
    fn edit(&mut self, edit: fn(&mut Self)) {
        let before = self.text.clone();
        while self.text == before || !is_sound(&self.text) {
            self.text.clone_from(&before);
            edit(self);
        }
    }
}

pub fn body(seed: u64) -> Vec<Statement> {
    let mut editor = Editor { rng: Rng::with_seed(seed), text: Vec::new(), ids: 10, is_patch: false };
    for _ in 0..editor.rng.u8(8..16) {
        editor.edit(Editor::add);
    }
    editor.text
}

/// The first patch of each body only adds awaits with texts of their own.
pub fn patch(seed: u64, number: u64) -> Vec<Statement> {
    let rng = Rng::with_seed((seed << 8 | number) ^ 0x5eed);
    let mut editor = Editor { rng, text: body(seed), ids: 500, is_patch: true };
    for _ in 0..editor.rng.u8(1..5) {
        if number == 0 {
            let wait = editor.rng.choice([Wait::Seconds, Wait::Condition, Wait::Talk]).unwrap();
            let constant = editor.own_constant();
            editor.insert(Kind::Await(wait), constant);
        } else {
            editor.edit(Editor::change);
        }
    }
    editor.text
}
