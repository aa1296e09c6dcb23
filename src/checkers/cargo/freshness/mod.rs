//! Catches cargo calling code fresh that it has never compiled, which would pass broken code.
//!
//! A *unit* is one job of cargo's: a compilation of a target, or a run of a build script. For each,
//! cargo leaves a *fingerprint* in the build directory, and beside it a list of the files that were
//! read. Cargo calls the unit *fresh* and skips it while none of them is newer than its start.
//!
//! That is not enough:
//!
//! - `mv`, `cp -p` and a restored build directory put other content under an old modification time:
//!   <https://github.com/rust-lang/cargo/issues/6529>.
//! - Checkouts that share a build directory share their fingerprints too:
//!   <https://github.com/rust-lang/cargo/issues/12516>.
//! - The list leaves out some files that matter, such as those that a proc macro reads.
//!
//! So we keep a *ledger*, with a hash of the content that each unit was built from. After a build,
//! [`units`] finds the fingerprints, [`inputs`] hashes what each unit depends on, and
//! [`audit`] compares that with the [`ledger`] and decides whether to trust the unit. A
//! doubtful unit loses its fingerprint, and cargo runs again. Sources are never touched.
//! [`sccache`] keeps a compiler cache from undoing that.
//!
//! A unit's *products* are the files that it wrote. All times here are nanoseconds since the Unix
//! epoch. A file's `changed` time is the inode's, which unlike `modified` cannot be set back.

mod audit;
mod inputs;
mod ledger;
mod sccache;
mod units;

pub use audit::{discard_doubtful_units, trusts_finished_units};
pub use ledger::{Ledger, StopGuard};
pub use sccache::bypass_doubtful_cache;
pub use units::{
    Unit, UnitKind, artifact_units, build_units, entries, fingerprint_in, has_extension,
    inputs_by_crate, parse_makefile, unverifiable_packages,
};
