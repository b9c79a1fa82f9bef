//! Counts the positions that a search visits, and ends the search when its budget runs out.

/// The error that ends a search early. The results of unfinished nodes must not be used.
pub(super) struct SearchAborted;

/// The nodes visited so far, and the conditions for stopping.
pub(super) struct NodeCounter<'a> {
    pub nodes: u64,
    pub max_nodes: u64,
    should_stop: &'a dyn Fn() -> bool,
}

impl<'a> NodeCounter<'a> {
    pub fn new(max_nodes: u64, should_stop: &'a dyn Fn() -> bool) -> Self {
        Self { nodes: 0, max_nodes, should_stop }
    }

    /// Counts one more node, unless the search must end.
    pub fn count_node(&mut self) -> Result<(), SearchAborted> {
        self.check()?;
        self.nodes += 1;
        Ok(())
    }

    /// Fails if the search must end.
    pub fn check(&self) -> Result<(), SearchAborted> {
        if self.nodes >= self.max_nodes || (self.should_stop)() {
            Err(SearchAborted)
        } else {
            Ok(())
        }
    }
}
