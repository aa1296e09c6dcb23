//! What the compiler does not say. All of it is optional: what cannot be found costs a note, never the report.

mod causes;
mod enricher;
mod items;

pub use enricher::Enricher;
pub use items::{Items, enclosing_items};
