//! Audits cargo's idea of what is fresh, and finds the files that each unit read.

mod dep_info;
mod ledger;
mod units;

pub use ledger::Ledger;
pub use units::{inputs_of_failed, units_of};
