//! Counts a search's work against its budget.

/// The search has to end. Whatever it was in the middle of is void.
pub(super) struct SearchAborted;

pub(super) struct NodeCounter<'a> {
    pub nodes: u64,
    pub max_nodes: u64,
    should_stop: &'a dyn Fn() -> bool,
}

impl<'a> NodeCounter<'a> {
    pub fn new(limit: u64, should_stop: &'a dyn Fn() -> bool) -> Self {
        Self { nodes: 0, max_nodes: limit, should_stop }
    }

    pub fn count_node(&mut self) -> Result<(), SearchAborted> {
        self.check()?;
        self.nodes += 1;
        Ok(())
    }

    pub fn check(&self) -> Result<(), SearchAborted> {
        if self.nodes >= self.max_nodes || (self.should_stop)() {
            Err(SearchAborted)
        } else {
            Ok(())
        }
    }
}
