use super::{BodyTrace, CoroutineTrace, CoroutineTraces, HoldTrace, Remaining, WaitTrace};
use crate::coroutine::Clock;
use bevy_ecs::entity::Entity;
use core::fmt::{Display, Formatter, Result};

impl Display for CoroutineTraces {
    fn fmt(&self, f: &mut Formatter<'_>) -> Result {
        if self.is_empty() {
            return writeln!(f, "no coroutines");
        }
        for trace in self {
            trace.fmt(f)?;
        }
        Ok(())
    }
}

impl Display for CoroutineTrace {
    fn fmt(&self, f: &mut Formatter<'_>) -> Result {
        const ENDS: usize = 32;
        let status = format!("{:?}", self.status).to_lowercase();
        write!(f, "coroutine `{}` on {}: {status}", self.name, Named(self.entity, &self.entity_name))?;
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
        if let Some(error) = &self.load_error {
            writeln!(f, "      it cannot be loaded: {error}")?;
        }
        for hold in &self.held_by {
            writeln!(f, "      {hold}")?;
        }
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

/// An entity, with its name if it has one.
struct Named<'a>(Entity, &'a Option<String>);

impl Display for Named<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> Result {
        match self.1 {
            Some(name) => write!(f, "{} \"{name}\"", self.0),
            None => write!(f, "{}", self.0),
        }
    }
}

impl Display for HoldTrace {
    fn fmt(&self, f: &mut Formatter<'_>) -> Result {
        write!(f, "held")?;
        if let (Some(keeper), Some(entity)) = (&self.keeper, self.entity) {
            write!(f, " by `{keeper}` on {}", Named(entity, &self.entity_name))?;
        }
        write!(f, ", at {}", self.location)
    }
}

#[cfg(feature = "diagnostics")]
impl Display for super::EndingTrace {
    fn fmt(&self, f: &mut Formatter<'_>) -> Result {
        let status = format!("{:?}", self.status).to_lowercase();
        let owner = Named(self.entity, &self.entity_name);
        write!(f, "coroutine `{}` on {owner}: {status} in frame {}: {}", self.name, self.frame, self.reason)
    }
}

impl Display for BodyTrace {
    fn fmt(&self, f: &mut Formatter<'_>) -> Result {
        write!(f, "{:>4}: {}", self.depth, self.name)?;
        if let Some(location) = &self.called_at {
            write!(f, ", called at {location}")?;
        }
        writeln!(f)?;
        for (name, value) in &self.variables {
            writeln!(f, "        {name} = {value}")?;
        }
        for wait in &self.waits {
            writeln!(f, "        waits for {wait}")?;
        }
        Ok(())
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
        if let Some(lasted) = self.lasted.filter(|lasted| lasted.as_secs() >= 2) {
            write!(f, ", for {:.1} s so far", lasted.as_secs_f64())?;
        }
        if let Some(location) = &self.location {
            write!(f, ", at {location}")?;
        }
        Ok(())
    }
}
