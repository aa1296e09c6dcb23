//! Notes that point at an error's cause: the item that it is about, and how that differs from HEAD.
//!
//! There is no type inference here, only names. A wrong guess is worse than none, so a note needs
//! a name that fits one definition, and a change that is of the kind that the error complains about.

mod changes;
mod finder;
mod names;
mod notes;
mod signatures;
mod subjects;

pub use notes::add;
