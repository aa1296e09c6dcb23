//! What the compiler does not say. All of it is optional: what cannot be found costs a note, never the report.

mod causes;
mod items;

pub use causes::with_causes;
pub use items::{Items, enclosing_items};
