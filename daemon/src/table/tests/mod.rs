mod holding;
mod host;
mod nesting;
mod simulation;
mod waiting;

use super::Table;

impl Table {
    /// Nothing is remembered of past keys.
    #[track_caller]
    fn assert_empty(&self) {
        let sizes = [
            ("usage", self.usage.len()),
            ("owners", usize::from(!self.owners.is_empty())),
            ("lines", self.lines.len()),
            ("waiters", self.waiters.len()),
            ("grants", self.grants.len()),
            ("claims", self.claims.len()),
            ("receipts", usize::from(self.owes_replies())),
            ("timers", self.timers.len()),
            ("riders", self.riders.len()),
        ];
        assert!(sizes.iter().all(|&(_, size)| size == 0), "the table is not empty: {sizes:?}");
    }
}
