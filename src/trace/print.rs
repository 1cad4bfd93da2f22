use super::{BodyTrace, CoroutineTrace, CoroutineTraces, Remaining, WaitTrace};
use crate::coroutine::Clock;
use core::fmt::{Display, Formatter, Result};

impl Display for CoroutineTraces {
    fn fmt(&self, f: &mut Formatter<'_>) -> Result {
        if self.is_empty() {
            return writeln!(f, "no coroutines");
        }
        self.iter().try_for_each(|trace| trace.fmt(f))
    }
}

impl Display for CoroutineTrace {
    fn fmt(&self, f: &mut Formatter<'_>) -> Result {
        const ENDS: usize = 32;
        let status = format!("{:?}", self.status).to_lowercase();
        write!(f, "coroutine `{}` on {}: {status}", self.name, self.entity)?;
        if !self.paused_by.is_empty() {
            write!(f, " by {}", self.paused_by.join(" and "))?;
        }
        if let Some(group) = &self.group {
            write!(f, ", in group `{group}`")?;
        }
        if self.clock != Clock::Virtual {
            write!(f, ", on the {:?} clock", self.clock)?;
        }
        if self.in_cycle {
            write!(f, ", IN A CYCLE of coroutines that await each other")?;
        }
        writeln!(f)?;
        let hidden = ENDS..self.stack.len().saturating_sub(ENDS);
        for (index, body) in self.stack.iter().rev().enumerate() {
            if !hidden.contains(&index) {
                body.fmt(f)?;
            } else if index == ENDS {
                writeln!(f, "      ... {} more", hidden.len())?;
            }
        }
        Ok(())
    }
}

impl Display for BodyTrace {
    fn fmt(&self, f: &mut Formatter<'_>) -> Result {
        write!(f, "{:>4}: {}", self.depth, self.name)?;
        if let Some(location) = &self.called_at {
            write!(f, ", called at {location}")?;
        }
        writeln!(f)?;
        (self.waits.iter()).try_for_each(|wait| writeln!(f, "        waits for {wait}"))
    }
}

impl Display for WaitTrace {
    fn fmt(&self, f: &mut Formatter<'_>) -> Result {
        f.write_str(&self.what)?;
        match self.remaining {
            Some(Remaining::Frames(frames)) => write!(f, ", {frames} left")?,
            Some(Remaining::Time(time)) => write!(f, ", {:.3} s left", time.as_secs_f64())?,
            None => {}
        }
        (self.location.iter()).try_for_each(|location| write!(f, ", at {location}"))
    }
}
