//! The answer to `expand`, in each format and within the budget.

use serde::Serialize;

use super::json;
use crate::json_report::{JsonStatus, is_default};
use crate::options::{Format, View};
use crate::refactor::{Expansion, Expansions};
use crate::report::budget::largest_fitting;
use crate::text::{counted, printable, without_ci_commands};

/// A macro is left out rather than cut to less than this.
const MIN_CODE_BYTES: usize = 80;

#[derive(Serialize)]
struct Answer<'a> {
    status: JsonStatus,
    expansions: Vec<ShownExpansion<'a>>,
    #[serde(skip_serializing_if = "is_default")]
    more: usize,
    #[serde(skip_serializing_if = "Option::is_none")]
    hint: Option<String>,
}

#[derive(Serialize)]
struct ShownExpansion<'a> {
    name: &'a str,
    at: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    code: Option<&'a str>,
    /// A line that is cut in two counts as well.
    #[serde(skip_serializing_if = "is_default")]
    more_lines: usize,
    #[serde(skip_serializing_if = "Option::is_none")]
    note: Option<&'a str>,
}

/// Lists as many expansions as fit, and cuts the long ones to equal shares of the budget.
pub fn render(expansions: &Expansions, view: &View) -> String {
    let write = |count, code_bytes| {
        let answer = shorten(expansions, count, code_bytes, view);
        match view.format {
            Format::Json | Format::Sarif => json::to_safe_line(&answer),
            Format::Human | Format::Text | Format::Github => to_text(&answer),
        }
    };
    // The command line adds a line feed.
    let fits = |count, code_bytes| write(count, code_bytes).len() < view.budget.bytes;
    let all = expansions.listed.len();
    if fits(all, usize::MAX) {
        return write(all, usize::MAX);
    }
    let count = largest_fitting(0, all, |count| fits(count, MIN_CODE_BYTES));
    let max_bytes = view.budget.bytes;
    let code_bytes = largest_fitting(MIN_CODE_BYTES, max_bytes, |bytes| fits(count, bytes));
    write(count, code_bytes)
}

fn shorten<'a>(all: &'a Expansions, count: usize, code_bytes: usize, view: &View) -> Answer<'a> {
    let listed = all.listed.iter().take(count);
    let mut answer = Answer {
        status: JsonStatus::Ok,
        expansions: listed.map(|it| cut(it, code_bytes)).collect(),
        more: all.more + all.listed.len() - count,
        hint: None,
    };
    if answer.more > 0 || answer.expansions.iter().any(|it| it.more_lines > 0) {
        let mut hint = format!(
            "raise {} for the rest",
            view.frontend.option_name("max_bytes")
        );
        if all.listed.len() + all.more > 1 {
            hint += ", or choose one macro with FILE:LINE:COLUMN";
        }
        answer.hint = Some(hint);
    }
    answer
}

/// Keeps the whole lines that fit, or else the start of the first.
fn cut(expansion: &Expansion, max_bytes: usize) -> ShownExpansion<'_> {
    let mut shown = ShownExpansion {
        name: &expansion.name,
        at: &expansion.at,
        code: expansion.code.as_deref(),
        more_lines: 0,
        note: expansion.note.as_deref(),
    };
    if let Some(code) = shown.code
        && code.len() > max_bytes
    {
        let head = &code[..code.floor_char_boundary(max_bytes)];
        let end = head.rfind('\n');
        shown.code = Some(&head[..end.unwrap_or(head.len())]);
        shown.more_lines = code[end.map_or(0, |it| it + 1)..].lines().count();
    }
    shown
}

/// Writes the code as it is, and all else as comments.
fn to_text(answer: &Answer) -> String {
    let mut lines = Vec::new();
    for shown in &answer.expansions {
        let mut heading = format!("// {} at {}", shown.name, shown.at);
        if shown.code == Some("") {
            heading += " expands to nothing";
        }
        if let Some(note) = shown.note {
            heading = format!("{heading}: {note}");
        }
        lines.push(heading.replace('\n', " "));
        lines.extend(shown.code.unwrap_or_default().lines().map(str::to_owned));
        if shown.more_lines > 0 {
            lines.push(format!("// … {}", counted(shown.more_lines, "more line")));
        }
    }
    if answer.more > 0 {
        lines.push(format!("// … {}", counted(answer.more, "more macro")));
    }
    lines.extend(answer.hint.iter().map(|hint| format!("// {hint}")));
    without_ci_commands(&printable(&lines.join("\n")))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::options::{Budget, Frontend};

    fn rendered(codes: &[Option<&str>], format: Format) -> String {
        let expansion = |code: Option<&str>| Expansion {
            name: "m!".into(),
            at: "a.rs:1:1".into(),
            code: code.map(str::to_owned),
            note: code.map_or(Some("why".into()), |_| None),
        };
        let listed = codes.iter().copied().map(expansion).collect();
        let budget = Budget::DEFAULT.with_bytes(Some(1_000)).unwrap();
        let view = View::new(format, budget, Frontend::Cli);
        render(&Expansions { listed, more: 0 }, &view)
    }

    #[test]
    fn users_text_cannot_act_on_a_terminal_or_a_log() {
        let codes = [Some("\"\x1b[2J\n::error::x ##[y]\""), Some(""), None];
        insta::assert_snapshot!(rendered(&codes, Format::Text).replace('\u{200b}', "·"), @r#"
        // m! at a.rs:1:1
        "␛[2J
        │::error::x ##·[y]"
        // m! at a.rs:1:1 expands to nothing
        // m! at a.rs:1:1: why
        "#);
    }

    #[test]
    fn what_does_not_fit_is_counted() {
        let lines = "let é = \"\x1b\";\n".repeat(500);
        let one_line = "é".repeat(5_000);
        for count in [1, 3, 40] {
            for code in [lines.trim_end(), &one_line] {
                let codes = vec![Some(code); count];
                assert!(rendered(&codes, Format::Text).len() < 1_000);
                let text = rendered(&codes, Format::Json);
                assert!((800..1_000).contains(&text.len()), "{text}");
                let answer: serde_json::Value = serde_json::from_str(&text).unwrap();
                let listed = answer["expansions"].as_array().unwrap();
                let more = answer["more"].as_u64().unwrap_or(0) as usize;
                assert_eq!(listed.len() + more, count);
                let whole_lines = listed[0]["code"].as_str().unwrap().matches(';').count();
                let more_lines = listed[0]["more_lines"].as_u64().unwrap() as usize;
                assert_eq!(whole_lines + more_lines, code.lines().count());
            }
        }
    }
}
