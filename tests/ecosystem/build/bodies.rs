//! Writes random bodies twice, as saved and as ordinary ones. `SAVED_SEED` and `SAVED_BODIES` choose them.

use crate::setting;
use fastrand::Rng;

pub fn generate() -> String {
    let (seed, count) = (setting("SAVED_SEED", 0), setting("SAVED_BODIES", 30));
    let (mut saved, mut ordinary, mut cases) = (String::new(), String::new(), String::new());
    for body in 0..count {
        // Every third calls no other, so that not all of a run is spent deep in calls.
        let callees = if body % 3 == 0 { 0 } else { body };
        let mut writer = Writer { rng: Rng::with_seed(seed << 32 | body), callees, ..Writer::default() };
        writer.variables.push(Variable { name: "a", kind: Kind::Number, is_mutable: true });
        let text = writer.block(3, 10, |writer| format!("Ok({})", writer.number(1)));
        saved +=
            &format!("#[saved] pub async fn body_{body}(co: SavedCo, mut a: i64) -> Result<i64> {text}\n");
        ordinary += &format!("pub async fn body_{body}(co: Co, mut a: i64) -> Result<i64> {text}\n");
        cases += &format!("case!(body_{body}),");
    }
    // The one difference between the two texts is how a body is named with its argument.
    let saved = spell(&saved, ["", "", "(", ")", ")"]);
    let ordinary = spell(&ordinary, ["bound(", "co.call(bound(", ", ", ")", "))"]);
    format!(
        "mod saved {{ use super::*;\n{saved} }}\nmod ordinary {{ use super::*;\n{ordinary} }}\nfn cases() -> Vec<Case> {{ vec![{cases}] }}"
    )
}

/// Fills in `BODY name WITH argument END`, and `INLINE name WITH argument DONE` for one that is awaited itself.
fn spell(text: &str, spellings: [&str; 5]) -> String {
    let words = ["BODY ", "INLINE ", " WITH ", " END", " DONE"];
    words.into_iter().zip(spellings).fold(text.into(), |text, (word, spelling)| text.replace(word, spelling))
}

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Number,
    List,
    Ticker,
    Subscription,
    Events,
    Handle,
    Guards,
    Actor,
    /// It has been moved, but still hides any older variable of its name.
    Gone,
}

#[derive(Clone, Copy)]
struct Variable {
    name: &'static str,
    kind: Kind,
    is_mutable: bool,
}

#[derive(Default)]
struct Writer {
    rng: Rng,
    callees: u64,
    variables: Vec<Variable>,
    /// The label of each loop around the code, and whether it gives a value.
    loops: Vec<(String, bool)>,
    labels: u32,
}

impl Writer {
    fn pick<T: Copy>(&mut self, from: &[T]) -> T {
        from[self.rng.usize(..from.len())]
    }

    fn label(&mut self) -> u32 {
        self.labels += 1;
        self.labels
    }

    fn find(&mut self, kind: Kind, must_be_mutable: bool) -> Option<&'static str> {
        let is_visible = |&(index, variable): &(usize, &Variable)| {
            self.variables.iter().rposition(|other| other.name == variable.name) == Some(index)
        };
        let visible = self.variables.iter().enumerate().filter(is_visible).map(|(_, variable)| variable);
        let found: Vec<_> =
            visible.filter(|it| it.kind == kind && (it.is_mutable || !must_be_mutable)).collect();
        self.rng.choice(found).map(|variable| variable.name)
    }

    /// Few names, so that they often shadow each other.
    fn declare(&mut self, kind: Kind) -> String {
        let (name, is_mutable) = (self.pick(&["a", "b", "c", "d"]), kind != Kind::Number || self.rng.bool());
        self.variables.push(Variable { name, kind, is_mutable });
        format!("{}{name}", if is_mutable { "mut " } else { "" })
    }

    fn scope(&mut self, write: impl FnOnce(&mut Self) -> String) -> String {
        let outer = self.variables.len();
        let text = write(self);
        self.variables.truncate(outer);
        text
    }

    fn block(&mut self, depth: u32, most: usize, tail: impl FnOnce(&mut Self) -> String) -> String {
        self.scope(|writer| {
            let statements: String =
                (0..writer.rng.usize(most / 2..=most)).map(|_| writer.statement(depth) + "\n").collect();
            format!("{{\n{statements}{} }}", tail(writer))
        })
    }

    fn plain_block(&mut self, depth: u32) -> String {
        self.block(depth, 3, |_| String::new())
    }

    fn number_block(&mut self, depth: u32) -> String {
        self.block(depth, 2, |writer| writer.number(depth))
    }

    fn loop_body(&mut self, depth: u32, label: &str, gives_value: bool) -> String {
        self.loops.push((label.into(), gives_value));
        (self.plain_block(depth), self.loops.pop()).0
    }

    /// With no await, so that it can be in a closure.
    fn atom(&mut self) -> String {
        self.find(Kind::Number, false)
            .filter(|_| self.rng.u8(..5) > 0)
            .map_or(format!("{}_i64", self.rng.u8(..9)), Into::into)
    }

    fn number(&mut self, depth: u32) -> String {
        let inner = depth.saturating_sub(1);
        match self.rng.u8(..if depth == 0 { 8 } else { 20 }) {
            0..5 => self.atom(),
            5 => format!("loud({}, {})", self.label(), self.atom()),
            6 if let Some(list) = self.find(Kind::List, true) => format!("{list}.pop().unwrap_or(1)"),
            7 => "(co.message::<Hit>().await.0)".into(),
            8..11 => format!("(({} + {}) % 97)", self.number(inner), self.number(inner)),
            11 | 12 if self.callees > 0 => format!("{}.await?", self.call(inner)),
            13 => format!(
                "(if {} {} else {})",
                self.condition(inner),
                self.number_block(inner),
                self.number_block(inner)
            ),
            14 => format!("({})", self.choice(inner, Self::number_block)),
            15 => {
                let label = format!("'l{}", self.label());
                format!(
                    "({label}: loop {{ {} break {}; }})",
                    self.loop_body(inner, &label, true),
                    self.number(inner)
                )
                .replace(&format!("continue {label};"), &format!("break {label} 0_i64;"))
            }
            16 => {
                let label = self.label();
                format!(
                    "('b{label}: {{ if {} {{ break 'b{label} {}; }} {} }})",
                    self.test(),
                    self.atom(),
                    self.number_block(inner)
                )
            }
            17 if let Some(hits) = self.find(Kind::Subscription, true) => format!("{hits}.next().await?.0"),
            18 => format!("checked({})?", self.number(inner)),
            _ => self.atom(),
        }
    }

    fn call(&mut self, depth: u32) -> String {
        let (callee, argument) = (self.callee(), self.number(depth));
        match self.rng.bool() {
            true => format!("co.call(BODY {callee} WITH {argument} END)"),
            false => format!("INLINE {callee} WITH {argument} DONE"),
        }
    }

    fn callee(&mut self) -> String {
        format!("body_{}", self.rng.u64(..self.callees.div_ceil(3)) * 3)
    }

    fn body(&mut self) -> String {
        format!("BODY {} WITH {} END", self.callee(), self.atom())
    }

    /// A `CoEntity`.
    fn actor(&mut self) -> &'static str {
        let written = self.pick(&["co.me()", "co.on(friend())"]);
        self.find(Kind::Actor, false).unwrap_or(written)
    }

    fn time_guard(&mut self) -> String {
        let covered = self.pick(&["co.on(friend())", "co.me()", "co.group(\"bystanders\")"]);
        format!("{covered}.{}", self.pick(&["hold()", "scale_time(0.5)", "scale_time(2.0)"]))
    }

    fn animation(&mut self) -> String {
        let mut text = format!("{}.animate(0.1, |mark: &mut Mark| &mut mark.0)", self.actor());
        text += &format!(".{}({} as f32)", self.pick(&["to", "by", "from"]), self.atom());
        for option in [
            ".ease(EaseFunction::QuadraticIn)",
            ".delay(0.07)",
            ".repeat(2)",
            ".yoyo()",
            ".repeat_delay(0.06)",
            ".restore()",
        ] {
            if self.rng.u8(..3) == 0 {
                text += option;
            }
        }
        text
    }

    /// One that listens, animates, or has to do with another entity or coroutine.
    fn other_wait(&mut self, is_arm: bool) -> String {
        match self.rng.u8(..13) {
            0..3 => self.animation(),
            3 => "co.event::<Shout>()".into(),
            4 => "co.on(friend()).event::<Poke>()".into(),
            5 if let Some(shouts) = self.find(Kind::Events, true).filter(|_| !is_arm) => {
                format!("{shouts}.next()")
            }
            6 => format!("co.timeout(0.2, co.on(bubble()).{}())", self.pick(&["gone", "despawned"])),
            7 => format!("co.state(Light::{})", self.pick(&["Red", "Green"])),
            8 => "co.timeout(0.1, core::future::pending::<()>())".into(),
            9 if let Some(handle) = self.find(Kind::Handle, false) => format!("{handle}.finished()"),
            10 => "co.on(friend()).changed::<Canvas>()".into(),
            11 if self.callees > 0 => format!("co.on(friend()).call({})", self.body()),
            _ => format!("co.wait_for(Countdown({} % 3))", self.atom()),
        }
    }

    /// One that makes or uses a guard, a handle, or another value that stands for something in the world.
    fn link_statement(&mut self, label: u32) -> String {
        let (kind, value) = match self.rng.u8(..14) {
            0 | 1 => return format!("let _guard = {};", self.time_guard()),
            2 => return format!("let _guard = {}.restore_on_drop::<Mark>()?;", self.actor()),
            3 => return "let _guard = co.despawn_on_drop(bubble());".into(),
            4 if let Some(guards) = self.find(Kind::Guards, true) => {
                return format!("{guards}.push({});", self.time_guard());
            }
            5 if let Some(guards) = self.find(Kind::Guards, true) => return format!("{guards}.pop();"),
            6 if let Some(handle) = self.find(Kind::Handle, false) => {
                return match self.rng.u8(..3) {
                    0 => format!("{handle}.stop();"),
                    1 => format!("let _guard = {handle}.stop_on_drop();"),
                    _ => format!("say(({label}, (&{handle}).await));"),
                };
            }
            6..9 if self.callees > 0 => (Kind::Handle, format!("{}.branch({})", self.actor(), self.body())),
            9 if self.callees > 0 => (Kind::Handle, format!("co.on(friend()).start({})", self.body())),
            10 => (Kind::Actor, "co.on(friend())".into()),
            11 => (Kind::Events, "co.events::<Shout>()".into()),
            _ => (Kind::Guards, format!("vec![{}]", self.time_guard())),
        };
        format!("let {} = {value};", self.declare(kind))
    }

    fn test(&mut self) -> String {
        format!("{} % {} == 0", self.atom(), self.rng.u8(2..4))
    }

    fn condition(&mut self, depth: u32) -> String {
        match self.rng.u8(..4) {
            0 => format!("{} {} {} < 5", self.test(), self.pick(&["&&", "||"]), self.number(depth)),
            _ => format!("{} % 2 == 0", self.number(depth)),
        }
    }

    fn choice(&mut self, depth: u32, block: fn(&mut Self, u32) -> String) -> String {
        let value = self.number(depth);
        let bound = self.scope(|writer| {
            format!("({}, 1) if {} => {}", writer.declare(Kind::Number), writer.test(), block(writer, depth))
        });
        format!(
            "match split({value}) {{ (_, 0) => {}, {bound}, _ => {} }}",
            block(self, depth),
            block(self, depth)
        )
    }

    fn seconds(&mut self) -> &'static str {
        self.pick(&["0.0", "0.03", "0.1", "0.15", "0.25"])
    }

    fn wait(&mut self, depth: u32, is_arm: bool) -> String {
        let (inner, label) = (depth.saturating_sub(1), self.label());
        if self.rng.u8(..3) == 0 {
            return self.other_wait(is_arm);
        }
        match self.rng.u8(..if depth == 0 { 16 } else { 24 }) {
            0 => format!("co.frames(({} % 3) as u32)", self.atom()),
            1..4 => format!("co.seconds({})", self.seconds()),
            4 => format!("co.real_seconds({})", self.seconds()),
            5 => "co.fixed_update()".into(),
            6 => "co.end_of_frame()".into(),
            7 | 8 => format!(
                "co.tween({}, move |on: &mut Canvas, k| on.say(({label}, {}, k)))",
                self.seconds(),
                self.atom()
            ),
            9 => format!(
                "co.each_frame_for::<&Canvas>({}, move |on, dt| on.say(({label}, dt)))",
                self.seconds()
            ),
            10 => {
                format!("co.until(move |turn: Res<Turn>| (loud({label}, turn.0) + {}) % 3 == 0)", self.atom())
            }
            11 => format!("co.me().until(move |canvas: &Canvas| (canvas.turn + {}) % 3 == 0)", self.atom()),
            12 => "co.message::<Hit>()".into(),
            // Two arms could not both borrow it.
            13 | 14 if let Some(ticker) = self.find(Kind::Ticker, true).filter(|_| !is_arm) => {
                format!("{ticker}.tick()")
            }
            16..20 => {
                let arms: Vec<_> = (0..self.rng.usize(2..4)).map(|_| self.wait(inner, true)).collect();
                format!("{}(({}))", self.pick(&["race", "join"]), arms.join(", "))
            }
            20 => format!("co.timeout({}, {})", self.seconds(), self.wait(inner, is_arm)),
            21..24 if self.callees > 0 => format!("co.call({})", self.body()),
            _ => "co.next_frame()".into(),
        }
    }

    fn statement(&mut self, depth: u32) -> String {
        let (inner, label) = (depth.saturating_sub(1), self.label());
        if self.rng.u8(..5) == 0 {
            return self.link_statement(label);
        }
        let loop_label = format!("'l{label}");
        match self.rng.u8(..if depth == 0 { 30 } else { 42 }) {
            0..8 => format!("say(({label}, {}.await, co.elapsed()));", self.wait(2, false)),
            8..11 => {
                let value = self.number(depth.min(2));
                format!("let {} = {value};", self.declare(Kind::Number))
            }
            11..14 if let Some(name) = self.find(Kind::Number, true) => {
                format!("{name} {} {};", self.pick(&["=", "=", "+="]), self.number(depth.min(2)))
            }
            14 => {
                let value = format!("vec![{}, {}]", self.number(1), self.number(0));
                format!("let {} = {value};", self.declare(Kind::List))
            }
            15 if let Some(list) = self.find(Kind::List, true) => format!("{list}.push({});", self.atom()),
            16 => format!(
                "{{ let list = vec![{}]; co.next_frame().await; drop(list); co.next_frame().await; }}",
                self.atom()
            ),
            17 => {
                let (period, name) = (self.seconds(), self.declare(Kind::Ticker));
                format!("let {name} = co.ticker({period});")
            }
            18 => format!("let {} = co.messages::<Hit>();", self.declare(Kind::Subscription)),
            19 => format!("co.on_end(move |_| say(({label}, \"end\", {})));", self.atom()),
            20 | 21 => {
                format!("let _guard = co.on_drop(move |_| say(({label}, \"guard\", {})));", self.atom())
            }
            22..25 if let Some((target, gives_value)) = self.rng.choice(self.loops.clone()) => {
                let value = if gives_value { self.atom() } else { String::new() };
                let exit = if self.rng.bool() {
                    format!("break {target} {value}")
                } else {
                    format!("continue {target}")
                };
                format!("if {} {{ {exit}; }}", self.test())
            }
            25 if depth < 2 => format!("if {} {{ return Ok({}); }}", self.test(), self.atom()),
            26 => {
                let (value, otherwise) = (self.number(1), self.atom());
                format!(
                    "let Some({}) = unless_seven({value}) else {{ co.next_frame().await; return Ok({otherwise}) }};",
                    self.declare(Kind::Number)
                )
            }
            27 if let Some(list) = self.find(Kind::List, false) => {
                let Some(variable) = self.variables.last_mut().filter(|last| last.name == list && depth == 3)
                else {
                    return format!("say(format!(\"{{{list}:?}}\"));");
                };
                variable.kind = Kind::Gone;
                format!("say({list});")
            }
            30 | 31 => format!(
                "if {} {} else {}",
                self.condition(inner),
                self.plain_block(inner),
                self.plain_block(inner)
            ),
            32 | 33 => {
                let value = self.number(inner);
                self.scope(|it| {
                    format!(
                        "if let Some({}) = unless_seven({value}) && {} {}",
                        it.declare(Kind::Number),
                        it.test(),
                        it.plain_block(inner)
                    )
                })
            }
            34 | 35 => self.choice(inner, Self::plain_block),
            36..39 => {
                let (one, other) = (self.atom(), self.number(inner.min(1)));
                let items = [
                    format!("0..{one} % 3"),
                    "(1..=2_i64).rev()".into(),
                    format!("vec![{one}, {other}]"),
                    format!("[{other}]"),
                ];
                let items = &items[self.rng.usize(..4)];
                self.scope(|it| {
                    format!(
                        "{loop_label}: for {} in {items} {}",
                        it.declare(Kind::Number),
                        it.loop_body(inner, &loop_label, false)
                    )
                })
            }
            39 | 40 => {
                let body = self.loop_body(inner, &loop_label, false);
                format!("let mut n{label} = 0; {loop_label}: while n{label} < 2 {{ n{label} += 1; {body} }}")
            }
            41 => self.plain_block(inner),
            _ => format!("say(({label}, {}));", self.atom()),
        }
    }
}
