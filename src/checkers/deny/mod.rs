//! `cargo deny check`: banned packages, licences, sources and advisories.

mod chains;
mod checker;
mod records;

pub use checker::{Deny, configuration_of};
pub use records::Records;
