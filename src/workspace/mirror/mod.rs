//! A private copy of the sources, in which cargo can check a revision or other text.

mod fill;
mod layout;
mod manifests;
mod place;
mod revision;

pub use fill::{Content, Overlay};
pub use place::{Mirror, Reflection};
pub use revision::differences_from;
