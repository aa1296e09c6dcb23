//! Explains an error code or a lint, in the words of the toolchain's programs and books.

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use futures::{StreamExt, stream};

use super::{Lookup, MAX_NEAR_NAMES};
use crate::api::push_html_text;
use crate::diagnostic::{
    DENY_CODE, FMT_CODE, Filter, MACHETE_CODE, Problem, TEST_CODE, canonical_code, is_error_code,
    ranked,
};
use crate::log::OrLog;
use crate::options::Call;
use crate::process;
use crate::tasks::blocking;
use crate::text::last_segment;
use crate::workspace::read_text;

const MAX_CONCURRENT_LOOKUPS: usize = 4;
/// What a lint's name scores, besides its spelling, if it contains the missing name.
const SUBSTRING_BONUS: f64 = 0.4;
const MIN_NEAR_SCORE: f64 = 0.55;

// What the codes mean of the checkers that are no compilers.
const FMT_TEXT: &str = "Rustfmt would write this code differently, under the project's \
    rustfmt.toml if it has one.\n\n`cargo diag fmt --fix` rewrites it, and `--since REV` or \
    `--file PATH` keeps that to a part. `#[rustfmt::skip]` exempts an item. For the module of the \
    standard library, ask about `std::fmt`.";
const DENY_TEXT: &str = "Cargo-deny found a dependency that goes against deny.toml: by its name, \
    version, features, licence or source, or because of a security advisory. What follows `deny::` \
    is cargo-deny's own code.\n\nThe record stands where a member pulls the package in. Replace or \
    update that dependency, or allow it in deny.toml.";
const MACHETE_TEXT: &str = "No source file of the package names this dependency.\n\nCargo-machete \
    goes by names, so it is wrong about one that only a macro uses, or that is there for its \
    features. List such a one in `ignored` under [package.metadata.cargo-machete]. The record's \
    fix removes the dependency, and is undone if the code then fails to compile.";

/// Explains the codes that the call's report can list, if the call asks for that.
pub async fn explain_listed(
    problems: &[Problem],
    filter: &Filter,
    call: &Call<'_>,
) -> BTreeMap<String, String> {
    if !call.view.explain {
        return BTreeMap::new();
    }
    let mut listed = ranked(problems, filter, call.view.full);
    listed.truncate(call.view.budget.max_fitting_records());
    let mut codes: BTreeSet<_> = listed
        .iter()
        .map(|it| it.lead().code().to_owned())
        .collect();
    codes.retain(|code| !matches!(code.as_str(), "" | TEST_CODE));
    let dir = &call.job.dir;
    stream::iter(codes)
        .map(async |code| explain_code(&code, dir).await.map(|text| (code, text)))
        .buffer_unordered(MAX_CONCURRENT_LOOKUPS)
        .filter_map(std::future::ready)
        .collect()
        .await
}

/// Explains the code of a diagnostic, if anything is known about it.
pub async fn explain_code(code: &str, dir: &Path) -> Option<String> {
    match find(code, dir).await.or_log(format!("explain {code}"))? {
        Lookup::Found(text) => Some(text),
        Lookup::Missing(_) => None,
    }
}

/// Looks up the text for a code or a lint, in the toolchain that is used in `dir`.
pub(super) async fn find(code: &str, dir: &Path) -> Result<Lookup<String>> {
    let name = canonical_code(code);
    let is_code_char = |c: char| c.is_ascii_alphanumeric() || "_:".contains(c);
    match (&*name, name.split_once("::").map(|(tool, _)| tool)) {
        (FMT_CODE, _) => return Ok(Lookup::Found(FMT_TEXT.to_owned())),
        (MACHETE_CODE, _) => return Ok(Lookup::Found(MACHETE_TEXT.to_owned())),
        (DENY_CODE, _) | (_, Some(DENY_CODE)) => return Ok(Lookup::Found(DENY_TEXT.to_owned())),
        (_, None | Some("clippy" | "rustdoc")) if name.chars().all(is_code_char) => {}
        _ => return Ok(Lookup::Missing(Vec::new())),
    }
    if is_error_code(&name) {
        const EXAMPLES: &str = "codes are like E0308, E0382 or E0599";
        let text = run_rustc(&["--explain", &name], dir).await?;
        let unknown = || format!("{name} is not an error code of this toolchain; {EXAMPLES}");
        return text.map(Lookup::Found).with_context(unknown);
    }
    if let Some(lint) = name.strip_prefix("clippy::")
        && let Some(text) = explain_with_clippy(lint, dir).await
    {
        return Ok(Lookup::Found(text));
    }
    find_lint(&name, dir).await
}

/// A lint or a group of lints, as `-W help` lists it.
struct Lint {
    name: String,
    summary: String,
    is_group: bool,
}

/// Searches the lints of rustc, clippy and rustdoc in turn. `name` may lack its tool's prefix.
async fn find_lint(name: &str, dir: &Path) -> Result<Lookup<String>> {
    const HELP: &[&str] = &["-W", "help"];
    let mut known = Vec::new();
    for prefix in ["", "clippy::", "rustdoc::"] {
        let table = match prefix {
            "" => run_rustc(HELP, dir).await?,
            "clippy::" => run_tool("clippy-driver", HELP, dir).await,
            _ => run_tool("rustdoc", HELP, dir).await,
        };
        ensure!(
            table.is_some() || prefix != "clippy::" || !name.starts_with(prefix),
            "clippy is not installed; add it with `rustup component add clippy`"
        );
        for lint in parse_lints(&table.unwrap_or_default(), prefix) {
            if lint.name == name || lint.name.strip_prefix(prefix) == Some(name) {
                return Ok(Lookup::Found(describe_lint(&lint, dir).await));
            }
            known.push(lint.name);
        }
    }
    Ok(Lookup::Missing(nearest_lints(name, &known)))
}

/// Reads the lints that start with `prefix` from the tables of `-W help`.
fn parse_lints(tables: &str, prefix: &str) -> Vec<Lint> {
    let mut lints = Vec::new();
    let mut is_group = false;
    for line in tables.lines() {
        if line.starts_with("Lint ") {
            is_group = line.starts_with("Lint groups");
        }
        let Some((name, rest)) = line.trim().split_once("  ") else {
            continue;
        };
        let summary = match rest.trim().split_once(' ') {
            _ if is_group => format!("is a group of lints: {}", rest.trim().replace('-', "_")),
            Some((level @ ("allow" | "warn" | "deny" | "forbid"), meaning)) => {
                format!("({level} by default): {}", meaning.trim())
            }
            _ => continue,
        };
        let is_heading = name == "name" || name.starts_with('-');
        if name.starts_with(prefix) && !is_heading {
            lints.push(Lint {
                name: name.replace('-', "_"),
                summary,
                is_group,
            });
        }
    }
    lints
}

fn nearest_lints(name: &str, known: &[String]) -> Vec<String> {
    let wanted = last_segment(name);
    let mut scored = Vec::new();
    for lint in known {
        let bare = last_segment(lint);
        let mut score = strsim::normalized_damerau_levenshtein(wanted, bare);
        if bare.contains(wanted) {
            score += SUBSTRING_BONUS;
        }
        if score >= MIN_NEAR_SCORE {
            scored.push((score, lint.clone()));
        }
    }
    scored.sort_by(|a, b| b.0.total_cmp(&a.0));
    scored.truncate(MAX_NEAR_NAMES);
    scored.into_iter().map(|(_, lint)| lint).collect()
}

/// Returns a lint's whole documentation if that is installed, and else its summary.
async fn describe_lint(lint: &Lint, dir: &Path) -> String {
    let long = match lint.name.split_once("::") {
        _ if lint.is_group => None,
        Some(("clippy", name)) => explain_with_clippy(name, dir).await,
        Some((_, name)) => find_in_books(&["rustdoc/lints.html".to_owned()], name, dir).await,
        None => {
            let pages = ["warn", "allowed", "deny"]
                .map(|level| format!("rustc/lints/listing/{level}-by-default.html"));
            find_in_books(&pages, &lint.name.replace('_', "-"), dir).await
        }
    };
    long.unwrap_or_else(|| format!("`{}` {}", lint.name, lint.summary))
}

async fn explain_with_clippy(lint: &str, dir: &Path) -> Option<String> {
    run_tool("cargo-clippy", &["clippy", "--explain", lint], dir).await
}

/// Returns what rustc prints, or `None` if it refuses the arguments.
async fn run_rustc(args: &[&str], dir: &Path) -> Result<Option<String>> {
    let output = process::rustc_output(dir, args.iter().map(ToString::to_string).collect()).await;
    match output.map_err(anyhow::Error::downcast::<io::Error>) {
        Ok(text) => Ok(Some(text.trim().to_owned())),
        Err(Ok(error)) => {
            Err(error).context("cannot start rustc; is Rust installed and on the PATH?")
        }
        Err(Err(_)) => Ok(None),
    }
}

/// Returns what an optional program prints, or `None` if it is missing or fails.
async fn run_tool(program: &str, args: &[&str], dir: &Path) -> Option<String> {
    let output = process::output(process::command(program, dir).args(args)).await;
    let output = output.or_log(format!("start {program}"))?;
    if !output.status.success() {
        return None;
    }
    Some(String::from_utf8_lossy(&output.stdout).trim().to_owned())
}

/// Finds a section in these pages of the books that the `rust-docs` component installs.
async fn find_in_books(pages: &[String], anchor: &str, dir: &Path) -> Option<String> {
    let sysroot = run_rustc(&["--print", "sysroot"], dir).await;
    let books = Path::new(&sysroot.or_log("find the sysroot")??).join("share/doc/rust/html");
    let section = |page| section_as_markdown(&read_text(&books.join(page))?, anchor);
    blocking(|| pages.iter().find_map(section))
}

/// Turns the section under `<h2 id="anchor">` of an mdBook page back into Markdown.
fn section_as_markdown(page: &str, anchor: &str) -> Option<String> {
    let (_, heading) = page.split_once(&format!("<h2 id=\"{anchor}\""))?;
    let (_, body) = heading.split_once("</h2>")?;
    let mut rest = body.split("<h2 ").next()?.split("</main>").next()?;
    let mut markdown = String::new();
    let mut is_in_block = false;
    while let Some((text, tail)) = rest.split_once('<') {
        push_html_text(&mut markdown, text);
        let (tag, tail) = tail.split_once('>')?;
        rest = tail;
        match tag.split(' ').next().unwrap_or_default() {
            // mdBook hides these lines of an example, and so do we.
            "span" if tag.contains("boring") => rest = rest.split_once("</span>")?.1,
            "pre" => is_in_block = true,
            "/pre" => is_in_block = false,
            "code" | "/code" if !is_in_block => markdown += "`",
            "code" if tag.contains("language-rust") => markdown += "\n```rust\n",
            "code" => markdown += "\n```text\n",
            "/code" => markdown = format!("{}\n```\n", markdown.trim_end()),
            "h3" | "h4" => markdown += "\n### ",
            "li" => markdown += "- ",
            "p" if !markdown.trim_end().ends_with("\n-") => markdown += "\n",
            "/p" | "/h3" | "/h4" => markdown += "\n",
            _ => {}
        }
    }
    let mut lines: Vec<&str> = markdown.trim().lines().map(str::trim_end).collect();
    lines.dedup_by(|a, b| a.is_empty() && b.is_empty());
    Some(lines.join("\n"))
}
