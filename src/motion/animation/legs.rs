//! Where in its repeats an animation is at a time.

use crate::motion::kinds::has_reached;

/// Times are in nanoseconds.
#[derive(Clone, Copy)]
pub(super) struct Legs {
    pub leg: f64,
    /// Between one leg and the next.
    pub rest: f64,
    pub count: f64,
    pub yoyo: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Place {
    Start,
    /// So far from the start value, from 0.0 to 1.0.
    Moving(f64),
    End,
}

impl Legs {
    /// Of all legs together.
    pub fn length(&self) -> f64 {
        match self.count {
            0.0 => 0.0,
            1.0 => self.leg,
            f64::INFINITY => f64::INFINITY,
            count => self.leg * count + self.rest * (count - 1.0),
        }
    }

    /// The number of the leg, and how much of it has been played. That is `None` once it is over.
    pub fn leg_at(&self, time: f64) -> (f64, Option<f64>) {
        if has_reached(self.length(), time) {
            return (self.count - 1.0, None);
        }
        let period = self.leg + self.rest;
        let index = (time / period).floor();
        let played = if self.rest == 0.0 { (time / period).fract() } else { (time % period) / self.leg };
        (index, (played < 1.0).then_some(played))
    }

    pub fn place_at(&self, time: f64) -> Place {
        if self.count == 0.0 {
            return Place::Start;
        }
        let (index, played) = self.leg_at(time);
        let is_backwards = self.yoyo && index % 2.0 == 1.0;
        match played {
            Some(played) => Place::Moving(if is_backwards { 1.0 - played } else { played }),
            None if is_backwards => Place::Start,
            None => Place::End,
        }
    }
}
