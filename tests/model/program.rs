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
    Await(usize),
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

/// What a body or the game can do. Coroutines are named by their number in the order of starts,
/// modulo how many there have been.
#[derive(Clone, Debug)]
pub enum Control {
    Start {
        entity: usize,
        clock: ClockKind,
        grouped: bool,
        replace: Option<u8>,
        body: Block,
    },
    /// Comes with its component and has no handle. Nothing happens unless the entity is untouched.
    StartBare(usize, Block),
    Stop(usize),
    Pause(usize, bool),
    Skip(usize),
    PauseEntity(usize, bool),
    Disable(usize, bool),
    Speed(usize, f64),
    PauseGroup(bool),
    StopGroup,
    /// Another entity takes its place.
    Despawn(usize),
    PauseTime(bool),
}

impl Control {
    /// The entity whose component this changes.
    pub fn touches(&self) -> Option<usize> {
        match *self {
            Self::Start { entity, .. }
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
        if let Control::Start { body, .. } | Control::StartBare(_, body) = control {
            self.block(body);
        }
        true
    }

    fn block(&mut self, block: &mut Block) {
        let mut ops = block.to_vec();
        ops.retain_mut(|op| {
            self.spares() && {
                match op {
                    Op::Call(body) | Op::Timeout(_, body) => self.block(body),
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
        Control::Start {
            entity: self.rng.usize(..ENTITIES),
            clock: self.pick([ClockKind::Virtual, ClockKind::Virtual, ClockKind::Real, ClockKind::Fixed]),
            grouped: self.rng.u8(..5) == 0,
            replace: self.pick([None, None, None, Some(0), Some(1)]),
            body: self.block(depth, 9),
        }
    }

    fn control(&mut self, depth: u32) -> Control {
        let (coroutine, entity, on) =
            (self.rng.usize(..12), self.rng.usize(..ENTITIES), self.rng.u8(..5) < 2);
        match self.rng.u8(..22) {
            0..5 => self.start(depth),
            5 => Control::Stop(coroutine),
            6..10 => Control::Pause(coroutine % 3, on),
            10..13 => Control::Skip(coroutine),
            13 => Control::PauseEntity(entity, on),
            14 => Control::Disable(entity, on),
            15..18 => Control::Speed(entity, self.pick([0.0, 0.25, 0.5, 1.0, 2.0, 4.0])),
            18 => Control::PauseGroup(on),
            19 if on => Control::StopGroup,
            20 => Control::Despawn(entity),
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
        match self.rng.u8(..if depth == 0 { 62 } else { 100 }) {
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
            62..71 => Op::Call(self.block(inner, 3)),
            71..76 => Op::Race(arms(self)),
            76..81 => Op::Join(arms(self)),
            81..85 => Op::Timeout(self.millis(), self.block(inner, 3)),
            _ => Op::Control(self.control(inner)),
        }
    }
}
