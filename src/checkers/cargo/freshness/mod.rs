//! Audits cargo's idea of what is fresh, and finds the files that each unit read.

mod audit;
mod contents;
mod dep_info;
mod ledger;
mod provenance;
mod stopped;
mod undeclared;
mod units;

pub use audit::{Build, audit, vouch};
pub use ledger::Ledger;
pub use stopped::StopGuard;
pub use units::{Unit, any_fingerprint, inputs_by_crate, units_of, units_of_one, unverifiable};
