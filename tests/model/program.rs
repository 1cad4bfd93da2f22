//! What is generated. All times are in milliseconds and speeds are powers of two, so sums are exact.

use fastrand::Rng;
use std::sync::Arc;

pub const ENTITIES: usize = 3;
pub const FIXED_STEP_MS: u64 = 40;

pub type Block = Arc<[Op]>;

#[derive(Clone, Debug)]
pub enum Op {
    /// Records the coroutine's own clock.
    Say(u32),
    /// A variable that lives to the end of the block.
    Variable(u32),
    Guard(u32),
    OnEnd(u32),
    Frames(u32),
    Seconds(u64),
    RealSeconds(u64),
    FixedUpdate,
    EndOfFrame,
    /// Records how far it was at each step.
    Tween(u64),
    /// Records the time of each of this many steps.
    EachFrame(usize),
    Await(usize),
    Listen(Source),
    /// A hold, or else a scale, that lives to the end of the block.
    TimeGuard(Covers, Option<f64>),
    Branch(Start),
    EndSkip,
    Call(Block),
    Race(Vec<Block>),
    Join(Vec<Block>),
    Timeout(u64, Block),
    Control(Control),
    Fail,
    Panic,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum ClockKind {
    Virtual,
    Real,
    Fixed,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Source {
    Message,
    Event,
    Signal,
    /// A future with an ordinary waker.
    Outside,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Covers {
    Entity(usize),
    WithDescendants(usize),
    Crowd(Crowd),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Crowd {
    Group,
    Gameplay,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Overlap {
    Replace,
    Queue,
    UnlessRunning,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Extra {
    Unscaled,
    NoDrift,
    StopOnDisable,
    RunInState,
    StopOnExit,
}

#[derive(Clone, Debug)]
pub struct Start {
    pub entity: usize,
    pub clock: ClockKind,
    pub grouped: bool,
    pub name: Option<(u8, Overlap)>,
    pub extra: Option<Extra>,
    pub body: Block,
}

impl Start {
    pub fn plain(entity: usize, body: &Block) -> Self {
        Self {
            entity,
            clock: ClockKind::Virtual,
            grouped: false,
            name: None,
            extra: None,
            body: body.clone(),
        }
    }
}

/// What a body or the game can do. Coroutines are named by their number in the order of starts,
/// modulo how many there have been.
#[derive(Clone, Debug)]
pub enum Control {
    Start(Start),
    /// Comes with its component and has no handle. Nothing happens unless the entity is untouched.
    StartBare(usize, Block),
    /// Inserts a component whose coroutine has this body, unless the entity has it.
    Gain(usize, Block),
    Lose(usize),
    Stop(usize),
    Pause(usize, bool),
    Skip(usize),
    /// Only the game does this.
    Finish(usize),
    HandleSpeed(usize, f64),
    PauseEntity(usize, bool),
    StopEntity(usize),
    Disable(usize, bool),
    Speed(usize, f64),
    PauseCrowd(Crowd, bool),
    CrowdSpeed(Crowd, f64),
    SkipGroup,
    StopGroup,
    /// Makes entity 1 a child of entity 0, or frees it.
    Adopt(bool),
    /// Whether the app is to be in the state that coroutines follow.
    SetState(bool),
    Send(Source),
    /// Another entity takes its place.
    Despawn(usize),
    PauseTime(bool),
}

impl Control {
    /// The entity whose component this changes.
    pub fn touches(&self) -> Option<usize> {
        match *self {
            Self::Start(Start { entity, .. })
            | Self::Gain(entity, _)
            | Self::StartBare(entity, _)
            | Self::PauseEntity(entity, _)
            | Self::Speed(entity, _) => Some(entity),
            _ => None,
        }
    }
}

#[derive(Clone, Debug)]
pub struct Frame {
    pub before: Vec<Control>,
    pub in_update: Vec<Control>,
    pub millis: u64,
}

#[derive(Clone, Debug)]
pub struct Case(pub Vec<Frame>);

impl Case {
    pub fn generate(seed: u64) -> Self {
        let mut maker = Maker { rng: Rng::with_seed(seed), labels: 0 };
        let frames = (0..maker.rng.usize(4..20)).map(|index| Frame {
            before: match index {
                0 => (0..maker.rng.usize(1..5)).map(|_| maker.start(3)).collect(),
                _ => maker.controls(),
            },
            in_update: maker.controls(),
            millis: maker.pick([0, 5, 20, 20, 40, 50, 50, 100, 130]),
        });
        Self(frames.collect())
    }

    /// The case less one frame, control or operation, if it has that many.
    pub fn without(&self, part: usize) -> Option<Self> {
        let (mut frames, mut cut) = (self.0.clone(), Cut(Some(part)));
        frames.retain_mut(|frame| {
            cut.spares() && {
                frame.before.retain_mut(|control| cut.spares() && cut.control(control));
                frame.in_update.retain_mut(|control| cut.spares() && cut.control(control));
                true
            }
        });
        cut.0.is_none().then_some(Self(frames))
    }
}

/// Counts down to the part that is cut.
struct Cut(Option<usize>);

impl Cut {
    fn spares(&mut self) -> bool {
        let is_reached = self.0 == Some(0);
        self.0 = self.0.and_then(|left| left.checked_sub(1));
        !is_reached
    }

    fn control(&mut self, control: &mut Control) -> bool {
        if let Control::Start(Start { body, .. }) | Control::StartBare(_, body) | Control::Gain(_, body) =
            control
        {
            self.block(body);
        }
        true
    }

    fn block(&mut self, block: &mut Block) {
        let mut ops = block.to_vec();
        ops.retain_mut(|op| {
            self.spares() && {
                match op {
                    Op::Call(body) | Op::Timeout(_, body) | Op::Branch(Start { body, .. }) => {
                        self.block(body)
                    }
                    Op::Race(arms) | Op::Join(arms) => arms.iter_mut().for_each(|arm| self.block(arm)),
                    Op::Control(control) => _ = self.control(control),
                    _ => {}
                }
                true
            }
        });
        *block = ops.into();
    }
}

struct Maker {
    rng: Rng,
    labels: u32,
}

impl Maker {
    fn pick<T: Copy, const N: usize>(&mut self, from: [T; N]) -> T {
        from[self.rng.usize(..N)]
    }

    fn label(&mut self) -> u32 {
        self.labels += 1;
        self.labels
    }

    fn millis(&mut self) -> u64 {
        self.pick([0, 10, 40, 50, 100, 100, 150, 400])
    }

    fn controls(&mut self) -> Vec<Control> {
        (0..self.pick([0, 0, 0, 1, 1, 2])).map(|_| self.control(2)).collect()
    }

    fn start(&mut self, depth: u32) -> Control {
        if self.rng.u8(..4) == 0 {
            return Control::StartBare(self.rng.usize(..ENTITIES), self.block(depth, 9));
        }
        Control::Start(self.options(depth, 9))
    }

    fn options(&mut self, depth: u32, most: usize) -> Start {
        let overlap = self.pick([Overlap::Replace, Overlap::Replace, Overlap::Queue, Overlap::UnlessRunning]);
        let extras = [
            Extra::Unscaled,
            Extra::NoDrift,
            Extra::NoDrift,
            Extra::StopOnDisable,
            Extra::RunInState,
            Extra::StopOnExit,
        ];
        let needs_states = |extra: &Extra| matches!(extra, Extra::RunInState | Extra::StopOnExit);
        Start {
            entity: self.rng.usize(..ENTITIES),
            clock: self.pick([ClockKind::Virtual, ClockKind::Virtual, ClockKind::Real, ClockKind::Fixed]),
            grouped: self.rng.u8(..4) == 0,
            name: self.pick([None, None, None, Some((0, overlap)), Some((1, overlap))]),
            extra: extras
                .get(self.rng.usize(..14))
                .copied()
                .filter(|extra| cfg!(feature = "state") || !needs_states(extra)),
            body: self.block(depth, most),
        }
    }

    fn source(&mut self) -> Source {
        self.pick([Source::Message, Source::Event, Source::Signal, Source::Outside])
    }

    fn crowd(&mut self) -> Crowd {
        self.pick([Crowd::Group, Crowd::Group, Crowd::Gameplay])
    }

    fn control(&mut self, depth: u32) -> Control {
        let (coroutine, entity, on) =
            (self.rng.usize(..12), self.rng.usize(..ENTITIES), self.rng.u8(..5) < 2);
        match self.rng.u8(..42) {
            0..5 => self.start(depth),
            5 => Control::Stop(coroutine),
            6..10 => Control::Pause(coroutine % 3, on),
            10..13 => Control::Skip(coroutine),
            13 => Control::PauseEntity(entity, on),
            14 => Control::Disable(entity, on),
            15..18 => Control::Speed(entity, self.pick([0.0, 0.25, 0.5, 1.0, 2.0, 4.0])),
            18 => Control::PauseCrowd(self.crowd(), on),
            19 if on => Control::StopGroup,
            20 => Control::Despawn(entity),
            21..31 => Control::Send(self.source()),
            31 => Control::Finish(coroutine),
            32 => Control::HandleSpeed(coroutine, self.pick([0.5, 1.0, 2.0])),
            33 => Control::CrowdSpeed(self.crowd(), self.pick([0.5, 1.0, 2.0])),
            34 => Control::SkipGroup,
            35 if on => Control::StopEntity(entity),
            36 => Control::Adopt(!on),
            37 => Control::SetState(!on),
            38 => Control::Gain(entity, self.block(depth, 4)),
            39 => Control::Lose(entity),
            _ => Control::PauseTime(on),
        }
    }

    fn block(&mut self, depth: u32, most: usize) -> Block {
        let mut ops = Vec::new();
        for _ in 0..self.rng.usize(1..=most) {
            ops.extend([self.op(depth), Op::Say(self.label())]);
        }
        ops.into()
    }

    fn op(&mut self, depth: u32) -> Op {
        let inner = depth.saturating_sub(1);
        let arms = |maker: &mut Self| (0..maker.rng.usize(2..4)).map(|_| maker.block(inner, 3)).collect();
        match self.rng.u8(..if depth == 0 { 76 } else { 120 }) {
            0..4 => Op::Variable(self.label()),
            4..8 => Op::Guard(self.label()),
            8..11 => Op::OnEnd(self.label()),
            11..27 => Op::Frames(self.pick([0, 1, 1, 1, 1, 2, 3])),
            27..39 => Op::Seconds(self.millis()),
            39..43 => Op::RealSeconds(self.millis()),
            43..46 => Op::FixedUpdate,
            46..49 => Op::EndOfFrame,
            49..57 => Op::Tween(self.millis()),
            57..61 => Op::Await(self.rng.usize(..12)),
            61 => [Op::Fail, Op::Panic][self.rng.usize(..2)].clone(),
            62..68 => Op::Listen(self.source()),
            68..70 => Op::EachFrame(self.rng.usize(1..5)),
            70..75 => {
                let (entity, crowd) = (self.rng.usize(..ENTITIES), Covers::Crowd(self.crowd()));
                let covers = self.pick([
                    Covers::Entity(entity),
                    Covers::Entity(entity),
                    Covers::WithDescendants(0),
                    crowd,
                ]);
                Op::TimeGuard(covers, self.pick([None, Some(0.5), Some(2.0)]))
            }
            75 => Op::EndSkip,
            76..85 => Op::Call(self.block(inner, 3)),
            85..90 => Op::Race(arms(self)),
            90..95 => Op::Join(arms(self)),
            95..99 => Op::Timeout(self.millis(), self.block(inner, 3)),
            99..104 => Op::Branch(self.options(inner, 4)),
            _ => Op::Control(self.control(inner)),
        }
    }
}
