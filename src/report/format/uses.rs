//! The answer to `uses`, as JSON or as text.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

use super::json;
use crate::diagnostic::Span;
use crate::json_report::{JsonStatus, is_default};
use crate::options::{Format, View};
use crate::refactor::{Caveat, Reason, Unresolved, Use, Uses};
use crate::text::{clip, clip_start, counted, printable, without_ci_commands};

const MAX_LINE_CHARS: usize = 100;
const MAX_HEADER_CHARS: usize = 200;

/// Writes as many locations as fit the budget, and counts the rest. The CI formats have nothing to
/// annotate, so `github` is the text and `sarif` the JSON.
pub fn render(uses: &Uses, view: &View) -> String {
    let total = uses.sure.len() + uses.unresolved.len();
    let fitting = |write: &dyn Fn(usize) -> String| {
        let whole = write(total);
        if whole.len() <= view.budget.bytes {
            return whole;
        }
        let counts: Vec<usize> = (0..total).collect();
        let too_many = counts.partition_point(|count| write(*count).len() <= view.budget.bytes);
        write(too_many.saturating_sub(1))
    };
    if matches!(view.format, Format::Json | Format::Sarif) {
        return fitting(&|count| as_json(&Listing::new(uses, count, view)));
    }
    if total <= view.budget.records {
        let text = as_text(&Listing::new(uses, total, view), false);
        if text.len() <= view.budget.bytes {
            return text;
        }
    }
    fitting(&|count| as_text(&Listing::new(uses, count, view), true))
}

/// The part of the uses that is shown.
struct Listing<'a> {
    uses: &'a Uses,
    sure: &'a [Use],
    unresolved: &'a [Unresolved],
    more: usize,
    name: String,
    header: String,
    hint: String,
}

impl<'a> Listing<'a> {
    /// Shows `count` locations. Each list gets half of them, or more if the other is short.
    fn new(uses: &'a Uses, count: usize, view: &View) -> Listing<'a> {
        let unresolved = uses
            .unresolved
            .len()
            .min((count / 2).max(count.saturating_sub(uses.sure.len())));
        let more = uses.sure.len() + uses.unresolved.len() - count;
        let mut hints: Vec<String> = uses.caveats.iter().map(caveat).collect();
        if more > 0 {
            hints.push(format!(
                "Raise {} for the rest.",
                view.frontend.option_name("max_bytes")
            ));
        }
        let header = match &uses.declaration {
            Some(declaration) => clip(&declaration.header, MAX_HEADER_CHARS).into_owned(),
            None => source_line(&uses.definition),
        };
        let share = |text: &str, tenths: usize| {
            let end = text.floor_char_boundary(view.budget.bytes / 10 * tenths);
            clip(text, text[..end].chars().count()).into_owned()
        };
        Listing {
            uses,
            sure: &uses.sure[..count - unresolved],
            unresolved: &uses.unresolved[..unresolved],
            more,
            name: share(&uses.name, 1),
            header: share(&header, 2),
            hint: share(&hints.join(" "), 3),
        }
    }
}

fn caveat(caveat: &Caveat) -> String {
    match caveat {
        Caveat::Unhealthy(complaint) => format!("Some uses may be unresolved: {complaint}."),
        Caveat::Inactive(Some(cfg)) => {
            format!("The definition is behind cfg({cfg}), which is off.")
        }
        Caveat::Inactive(None) => "The definition is in no build with these features.".to_owned(),
        Caveat::InMacro => {
            "A macro defines it, so these are the uses of all that it makes of this name."
                .to_owned()
        }
        Caveat::Unwritten => {
            "No definition spells out its name, so the location is that of a use.".to_owned()
        }
        Caveat::Alias(name) => format!("`{name}` is another name of it."),
        Caveat::Unread(files) => format!(
            "Not searched, as too large, not UTF-8 or just changed: {}.",
            files.join(", ")
        ),
    }
}

#[derive(Serialize)]
struct JsonUses<'a> {
    status: JsonStatus,
    name: &'a str,
    at: String,
    source: &'a str,
    count: usize,
    uses: BTreeMap<&'a str, Vec<String>>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    unresolved: BTreeMap<&'a str, Vec<String>>,
    #[serde(skip_serializing_if = "is_default")]
    more: usize,
    #[serde(skip_serializing_if = "String::is_empty")]
    hint: String,
}

fn as_json(listing: &Listing) -> String {
    let uses = listing.uses;
    let mut counts = BTreeMap::new();
    for unresolved in &uses.unresolved {
        *counts.entry(unresolved.reason).or_insert(0) += 1;
    }
    let reasons: Vec<String> = counts
        .iter()
        .map(|(it, count)| format!("{count} {}", reason(*it)))
        .collect();
    let mut hint = listing.hint.clone();
    if !reasons.is_empty() {
        hint = format!("Unresolved: {}. {hint}", reasons.join(", "));
    }
    json::to_safe_line(&JsonUses {
        status: JsonStatus::Ok,
        name: &listing.name,
        at: uses.definition.to_string(),
        source: &listing.header,
        count: uses.sure.len(),
        uses: by_file(listing.sure),
        unresolved: by_file(listing.unresolved.iter().map(|it| &it.word)),
        more: listing.more,
        hint: hint.trim_end().to_owned(),
    })
}

fn by_file<'a>(uses: impl IntoIterator<Item = &'a Use>) -> BTreeMap<&'a str, Vec<String>> {
    let mut files: BTreeMap<&str, Vec<String>> = BTreeMap::new();
    for Use { span, .. } in uses {
        files
            .entry(&span.file)
            .or_default()
            .push(span.location().within_file());
    }
    files
}

fn reason(reason: Reason) -> &'static str {
    match reason {
        Reason::Cfg => "behind a cfg",
        Reason::MacroBody => "in a macro's body",
        Reason::MacroArgument => "in a macro's arguments",
        Reason::Doctest => "in a doctest",
        Reason::DocLink => "in a doc link",
        Reason::AttributeString => "in an attribute's string",
        Reason::FormatString => "in a format string",
        Reason::NoTarget => "in a file that no target includes",
        Reason::Generic => "through the trait",
        Reason::InactiveDefinition => "in a build that has the definition",
        Reason::Unknown => "where a type or a name is unknown",
    }
}

fn as_text(listing: &Listing, is_folded: bool) -> String {
    let uses = listing.uses;
    let mut totals = vec![counted(uses.sure.len(), "use")];
    if !uses.unresolved.is_empty() {
        totals.push(format!("{} unresolved", uses.unresolved.len()));
    }
    if uses.others > 0 {
        totals.push(format!("{} of other items", uses.others));
    }
    let mut lines = vec![
        format!("{}: {}", listing.name, totals.join(", ")),
        format!("{}: {}", uses.definition, listing.header),
    ];
    if !listing.sure.is_empty() {
        lines.push("uses:".to_owned());
        add_uses(&mut lines, listing.sure.iter().collect(), is_folded);
    }
    let mut groups: BTreeMap<(Reason, String), Vec<&Unresolved>> = BTreeMap::new();
    for unresolved in listing.unresolved {
        let is_apart = unresolved.reason == Reason::Cfg && !is_folded;
        let cfg = if is_apart {
            unresolved.cfg.to_string()
        } else {
            String::new()
        };
        groups
            .entry((unresolved.reason, cfg))
            .or_default()
            .push(unresolved);
    }
    for group in groups.into_values() {
        lines.push(format!("unresolved, {}:", title(&group)));
        add_uses(
            &mut lines,
            group.iter().map(|it| &it.word).collect(),
            is_folded,
        );
    }
    if listing.more > 0 {
        lines.push(format!("… {} more", listing.more));
    }
    if !listing.hint.is_empty() {
        lines.push(format!("hint: {}", listing.hint));
    }
    without_ci_commands(&printable(&lines.join("\n")))
}

/// Words the reason that a group shares.
fn title(group: &[&Unresolved]) -> String {
    let first = group[0];
    if first.reason != Reason::Cfg {
        return reason(first.reason).to_owned();
    }
    let cfgs: BTreeSet<String> = group.iter().map(|it| it.cfg.to_string()).collect();
    let cfg = first.cfg.to_string();
    let cfg = clip(&cfg, MAX_LINE_CHARS);
    match cfgs.len() {
        1 => format!("behind cfg({cfg})"),
        count => format!("behind cfg({cfg}) or {}", counted(count - 1, "other")),
    }
}

/// Adds a line for each use, or else one for each shape with the locations under it.
fn add_uses(lines: &mut Vec<String>, uses: Vec<&Use>, is_folded: bool) {
    let mut groups: Vec<Vec<&Use>> = Vec::new();
    for found in uses {
        match groups
            .iter_mut()
            .find(|it| is_folded && it[0].shape == found.shape)
        {
            Some(group) => group.push(found),
            None => groups.push(vec![found]),
        }
    }
    for group in groups {
        let line = source_line(&group[0].span);
        if let [only] = group[..] {
            lines.push(format!("  {}: {line}", only.span));
            continue;
        }
        lines.push(format!("  {} like: {line}", group.len()));
        for (file, locations) in by_file(group) {
            lines.push(format!("    {file} {}", locations.join(" ")));
        }
    }
}

/// A span's line without its indentation, clipped around the span.
fn source_line(span: &Span) -> String {
    let (before, name, after) = span.split_line().unwrap_or_default();
    let line = format!(
        "{}{name}{after}",
        clip_start(before.trim_start(), MAX_LINE_CHARS / 2)
    );
    clip(line.trim_end(), MAX_LINE_CHARS).into_owned()
}
