//! Counts a search's work against its budget.

/// The search has to end. Whatever it was in the middle of is void.
pub(super) struct Spent;

pub(super) struct Meter<'a> {
    pub nodes: u64,
    pub limit: u64,
    should_stop: &'a dyn Fn() -> bool,
}

impl<'a> Meter<'a> {
    pub fn new(limit: u64, should_stop: &'a dyn Fn() -> bool) -> Self {
        Self { nodes: 0, limit, should_stop }
    }

    pub fn count_node(&mut self) -> Result<(), Spent> {
        self.check()?;
        self.nodes += 1;
        Ok(())
    }

    pub fn check(&self) -> Result<(), Spent> {
        if self.nodes >= self.limit || (self.should_stop)() { Err(Spent) } else { Ok(()) }
    }
}
