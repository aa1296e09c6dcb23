//! Which places a caller has asked about. Reports show these, and fixing touches only these.

use std::collections::HashMap;
use std::ops::RangeInclusive;

use super::code::canonical_code;
use super::model::{Diagnostic, Level};
use super::problem::Problem;

/// Paths are spelled as spans spell them.
#[derive(Clone, Default)]
pub struct Filter {
    /// Ids, codes and levels.
    pub only: Vec<String>,
    pub files: Vec<String>,
    pub changed_lines: Option<HashMap<String, Vec<RangeInclusive<u32>>>>,
}

impl Filter {
    pub fn is_set(&self) -> bool {
        !self.only.is_empty() || !self.files.is_empty() || self.changed_lines.is_some()
    }

    /// The places of a problem that pass.
    pub fn places<'a>(&self, problem: &'a Problem) -> Vec<&'a Diagnostic> {
        if !self.only.is_empty() && !self.only.iter().any(|name| is_named(problem, name)) {
            return Vec::new();
        }
        problem.places.iter().filter(|place| self.is_in_files(place) && self.is_new(place)).collect()
    }

    fn is_in_files(&self, place: &Diagnostic) -> bool {
        let holds = |wanted: &String, file: &str| {
            (wanted == "." && !file.starts_with("../") && !file.starts_with('/'))
                || file.strip_prefix(wanted.as_str()).is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
        };
        self.files.is_empty()
            || place.span.as_ref().is_some_and(|span| self.files.iter().any(|wanted| holds(wanted, &span.file)))
    }

    fn is_new(&self, place: &Diagnostic) -> bool {
        let Some(changed) = self.changed_lines.as_ref().filter(|_| place.level == Level::Warning) else { return true };
        place.span.iter().chain(&place.calls).any(|span| {
            let touches =
                |lines: &RangeInclusive<u32>| span.start.line <= *lines.end() && *lines.start() <= span.end.line;
            changed.get(&*span.file).is_some_and(|ranges| span.start.line == 0 || ranges.iter().any(touches))
        })
    }
}

fn is_named(problem: &Problem, name: &str) -> bool {
    let (wanted, code) = (canonical_code(name), problem.lead().code());
    let is_code = wanted == code || code.split_once("::").is_some_and(|(_, lint)| lint == wanted);
    name == problem.id || name.trim_end_matches('s') == problem.lead().level.name() || (!code.is_empty() && is_code)
}
