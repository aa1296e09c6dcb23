//! What the codes of the checkers that are no compilers mean.

use crate::diagnostic::{DENY_CODE, FMT_CODE, MACHETE_CODE};

const FMT: &str = "Rustfmt would write this code differently, under the project's rustfmt.toml if it has one.\n\n\
    `cargo diag fmt --fix` rewrites it, and `--since REV` or `--file PATH` keeps that to a part. `#[rustfmt::skip]` \
    exempts an item. For the module of the standard library, ask about `std::fmt`.";
const DENY: &str = "Cargo-deny found a dependency that goes against deny.toml: by its name, version, features, \
    licence or source, or because of a security advisory. What follows `deny::` is cargo-deny's own code.\n\n\
    The record stands where a member pulls the package in. Replace or update that dependency, or allow it in deny.toml.";
const MACHETE: &str = "No source file of the package names this dependency.\n\n\
    Cargo-machete goes by names, so it is wrong about one that only a macro uses, or that is there for its features. \
    List such a one in `ignored` under [package.metadata.cargo-machete]. The record's fix removes the dependency, and \
    is undone if the code then fails to compile.";

pub fn describe(code: &str) -> Option<&'static str> {
    match code.split_once("::") {
        Some((DENY_CODE, _)) => Some(DENY),
        Some(_) => None,
        None => [(FMT_CODE, FMT), (DENY_CODE, DENY), (MACHETE_CODE, MACHETE)]
            .into_iter()
            .find(|(own, _)| *own == code)
            .map(|(_, text)| text),
    }
}
