//! The one rule for whether a fix is safe. It finds the harm that no check would show. Reports,
//! `--fix` and the editor all go by its answer.
//!
//! Most harm is to code that the compiler did not see when it wrote the fix, which `conditional.rs`
//! finds (<https://github.com/rust-lang/rustfix/issues/196>). `removals.rs` judges the removal of
//! an import or a dependency, and `edited_file.rs` what becomes of comments.

mod conditional;
mod edited_file;
mod removals;

use std::collections::{BTreeSet, HashMap};
use std::path::PathBuf;
use std::rc::Rc;

use conditional::{ConditionalCode, Region, RegionKind, ReportedAt};
use edited_file::{EditedFile, EditedItem};
use removals::LazyCatalog;

use crate::api::Catalog;
use crate::diagnostic::splice::{are_in_order, fits};
use crate::diagnostic::{
    Diagnostic, Edit, FMT_CODE, Findings, FixAgreement, MACHETE_CODE, Objections, Safety,
    SourceFile, Suggestion, TEST_CODE, Text, edits_key,
};
use crate::log::OrLog;
use crate::options::Job;
use crate::runs::Outcome;
use crate::syntax::{Tokens, lex};
use crate::tasks::blocking;
use crate::text::{is_listed, quoted, words};
use crate::workspace::{MANIFEST, MemoTopic, Workspace, WorkspaceState};

const KEYWORDS: &str = "as break const continue crate dyn else false fn for if impl in let loop \
    match move mut pub ref return self Self static super true unsafe use where while _";

/// A fix, with the diagnostic that it is for.
type Fix<'a> = (&'a Diagnostic, &'a Suggestion);

/// Reviews all fixes of a run, and says for each that must not be applied why it is withheld.
pub async fn review_fixes(outcome: &Outcome, job: &Job) -> Objections {
    let state = &outcome.state;
    let fixes = fixes_to_review(&outcome.findings);
    if fixes.is_empty() {
        return Objections::new();
    }
    let work = async {
        let mut apis = LazyCatalog::Closed;
        let objections = blocking(|| review(&fixes, state, &mut apis));
        if !matches!(apis, LazyCatalog::Wanted) {
            return objections;
        }
        let catalog = Catalog::open(&state.workspace, job).await;
        let Some(catalog) = catalog.or_log("look up what a fix removes") else {
            return objections;
        };
        blocking(|| review(&fixes, state, &mut LazyCatalog::Open(catalog.into())))
    };
    let key_of = |(diagnostic, fix): &Fix| (edits_key(&fix.edits), diagnostic.agreement);
    let keys: Vec<_> = fixes.iter().map(key_of).collect();
    let memo = &outcome.memo;
    memo.get_or_compute(MemoTopic::Objections, keys, work).await
}

/// Reviews what one edit does to the comments of a file. This is the fuzzer's entry point.
pub fn objection_to_edit(source: &SourceFile, edit: &Edit) -> Option<String> {
    EditedFile::new(source).harm_to_comments(&[edit], std::slice::from_ref(edit))
}

fn fixes_to_review(findings: &Findings) -> Vec<Fix<'_>> {
    let mut fixes = Vec::new();
    for problem in &findings.problems {
        fixes.extend(problem.repairs.iter().map(|fix| (problem.lead(), fix)));
        for diagnostic in &problem.diagnostics {
            // Rustfmt sees the code behind every `cfg`, and nobody comments a lock file.
            // A test's fix replaces only a value that the test has just compared.
            if !matches!(diagnostic.code(), FMT_CODE | TEST_CODE) && !diagnostic.is_stale_lock() {
                fixes.extend(diagnostic.fixes().map(|fix| (diagnostic, fix)));
            }
        }
    }
    // A saved report's fixes met the rule before they were saved.
    fixes.retain(|(diagnostic, _)| diagnostic.saved.is_none());
    fixes.retain(|(_, fix)| fix.safety != Safety::HasPlaceholders && findings.fixes.may_apply(fix));
    fixes
}

fn review(fixes: &[Fix], state: &WorkspaceState, apis: &mut LazyCatalog) -> Objections {
    let mut reviewer = Reviewer {
        workspace: &state.workspace,
        code: ConditionalCode::new(state),
        apis,
        denies_unused: HashMap::new(),
    };
    let edits = fixes.iter().flat_map(|(_, fix)| &fix.edits);
    let mut sources = Vec::new();
    for name in edits.map(|edit| &edit.span.file).collect::<BTreeSet<_>>() {
        let source = reviewer.code.sources.text(&state.workspace.absolute(name));
        sources.extend(source.map(|source| (name, source)));
    }
    let files = sources.iter();
    let files = files
        .map(|(name, it)| (*name, EditedFile::new(it)))
        .collect();
    let mut objections = Objections::new();
    for (diagnostic, fix) in fixes {
        if let Some(objection) = reviewer.objection(diagnostic, fix, &files) {
            objections.insert(edits_key(&fix.edits), objection);
        }
    }
    objections
}

/// Holds fixes against the rule. Each of its `harm_` methods returns an objection, or `None`.
struct Reviewer<'a> {
    workspace: &'a Workspace,
    code: ConditionalCode<'a>,
    apis: &'a mut LazyCatalog,
    /// Whether a package denies unused results, by its manifest.
    denies_unused: HashMap<PathBuf, bool>,
}

/// One fix, as far as it lies in one file.
struct FileFix<'a> {
    diagnostic: &'a Diagnostic,
    fix: &'a Suggestion,
    file: &'a EditedFile<'a>,
    edits: Vec<&'a Edit>,
    at: ReportedAt,
}

impl Reviewer<'_> {
    fn objection(
        &mut self,
        diagnostic: &Diagnostic,
        fix: &Suggestion,
        files: &HashMap<&Text, EditedFile>,
    ) -> Option<String> {
        if !are_in_order(&fix.edits) {
            return Some("its own edits overlap".to_owned());
        }
        for edits in fix.edits.chunk_by(|a, b| a.span.file == b.span.file) {
            let name = &edits[0].span.file;
            let file = files.get(name)?;
            if !edits.iter().all(|edit| fits(edit, &file.source.text)) {
                return Some(format!("{name} does not have the text that the fix is for"));
            }
            let marked = diagnostic.span.as_ref().filter(|span| span.file == *name);
            let part = FileFix {
                diagnostic,
                fix,
                file,
                edits: edits.iter().collect(),
                at: ReportedAt {
                    file: self.workspace.absolute(name),
                    offset: marked.unwrap_or(&edits[0].span).bytes().start,
                    agreement: diagnostic.agreement,
                },
            };
            let harm = self.harm_to_code(&part);
            if let Some(harm) = harm.or_else(|| file.harm_to_comments(&part.edits, &fix.edits)) {
                return Some(harm);
            }
        }
        None
    }

    fn harm_to_code(&mut self, part: &FileFix) -> Option<String> {
        if part.diagnostic.code() == MACHETE_CODE {
            let key = quoted(&part.diagnostic.message).next()?;
            return removals::need_for_dependency(key, &part.at.file, &mut self.code, self.apis);
        }
        let is_in_comment = |edit: &&Edit| part.file.comment_around(&edit.span.bytes()).is_some();
        if part.file.is_manifest || part.edits.iter().all(is_in_comment) {
            return None;
        }
        let overwritten = self.harm_by_overwriting(part);
        // Code with an error has no configuration in which it is known to work.
        if overwritten.is_some() || !part.diagnostic.is_lint() {
            return overwritten;
        }
        removals::need_for_imports(part, &mut self.code, self.apis)
            .or_else(|| self.harm_within_item(part))
            .or_else(|| self.harm_to_users(part))
            .or_else(|| self.harm_to_other_build(part))
            .or_else(|| self.harm_by_additions(part))
    }

    /// Finds conditional code that an edit drops. The compiler writes a replacement from the code
    /// that it has seen.
    fn harm_by_overwriting(&mut self, part: &FileFix) -> Option<String> {
        let spaced = |text: &str| -> String { lex(text).flat_map(|it| [it.text, " "]).collect() };
        for edit in part.edits.iter().filter(|edit| edit.old.contains('#')) {
            for region in self.code.unseen_within(&edit.span.bytes(), &part.at) {
                let keeps_it = |edit: &&Edit| spaced(&edit.new).contains(&spaced(region.text()));
                if region.kind != RegionKind::MacroCall && !part.edits.iter().any(keeps_it) {
                    return Some(region.objection());
                }
            }
        }
        None
    }

    /// Finds a part of the same function or type that was off, so that the lint has judged the item
    /// without it.
    fn harm_within_item(&mut self, part: &FileFix) -> Option<String> {
        let item = part.file.item_at(part.at.offset)?;
        let unseen = self.code.unseen_within(&item.bytes, &part.at);
        if unseen.is_empty() {
            return None;
        }
        let mut names = removed_names(&part.edits);
        if part.diagnostic.code() == "unused_mut"
            && let Some(span) = &part.diagnostic.span
        {
            names.extend(words(span.covered_text()).last());
        }
        let matters = |it: &&Rc<Region>| it.kind == RegionKind::Code || it.has_any_word(&names);
        Some(unseen.iter().find(matters)?.objection())
    }

    /// Finds a user that no check compiles, of an item that the fix renames or gives a new
    /// signature.
    fn harm_to_users(&mut self, part: &FileFix) -> Option<String> {
        let item = part.file.item_at(part.at.offset)?;
        let names = changed_interface(item, part);
        if names.is_empty() {
            return None;
        }
        let files = self.code.files_of_package(&part.at.file);
        let mut unseen = self.code.unseen_within(&(0..usize::MAX), &part.at);
        unseen.extend(self.code.unseen_in_files(&files, &part.at));
        if let Some(user) = unseen.iter().find(|region| region.has_any_word(&names)) {
            return Some(user.objection());
        }
        if !item.may_be_exported {
            return None;
        }
        let mut lines = self.code.doctests(&part.at.file).iter();
        let user = lines.find(|line| words(&line.text).any(|word| names.contains(&word)))?;
        let location = format!("{}:{}", user.source.name, user.number);
        Some(format!(
            "the doctest at {location} may need what it changes"
        ))
    }

    /// Objects if rustc is silent in another build of the target, which then needs the code.
    /// Clippy's lints do not count, since it skips some in tests by design.
    fn harm_to_other_build(&mut self, part: &FileFix) -> Option<String> {
        let is_split = part.diagnostic.agreement == FixAgreement::Split;
        if !is_split || part.diagnostic.code().contains("::") || self.is_in_test_code(part) {
            return None;
        }
        let build = "another build of its target, such as that of the unit tests";
        Some(format!("{build}, needs what it changes"))
    }

    /// Objects to a new `std` or `must_use`, which compile here and can fail another configuration.
    fn harm_by_additions(&mut self, part: &FileFix) -> Option<String> {
        let objection = if part.fix.net_added("std") > 0
            && self.may_lack_std(part.diagnostic)
            && !self.is_in_test_code(part)
        {
            "it names `std` in a crate that can be built without"
        } else if part.fix.net_added("must_use") > 0 && self.denies_unused_results(part) {
            "the package denies unused results, so a doctest or gated code may stop compiling"
        } else {
            return None;
        };
        Some(objection.to_owned())
    }

    fn is_in_test_code(&mut self, part: &FileFix) -> bool {
        let condition = self.code.condition_at(&part.at);
        condition.names().any(|name| name == "test")
    }

    fn may_lack_std(&mut self, diagnostic: &Diagnostic) -> bool {
        let origins = diagnostic.origins.iter();
        let mut roots = origins.filter_map(|origin| self.code.sources.text(&origin.target));
        roots.any(|root| {
            root.text.contains("no_std") && lex(&root.text).any(|it| it.text == "no_std")
        })
    }

    fn denies_unused_results(&mut self, part: &FileFix) -> bool {
        let Some(package) = self.workspace.member_containing(&part.at.file) else {
            return false;
        };
        let manifest = package.manifest_path.as_std_path();
        let cached = self.denies_unused.entry(manifest.to_owned());
        *cached.or_insert_with(|| {
            let mut files = self.code.files_of_package(manifest);
            files.extend([manifest.to_owned(), self.workspace.root.join(MANIFEST)]);
            let mut sources = files.iter().filter_map(|file| self.code.sources.text(file));
            sources.any(|source| denies_unused(&source.text))
        })
    }
}

/// Whether a text denies unused results in an attribute, also a doctest's, or in `[lints]`.
fn denies_unused(text: &str) -> bool {
    let covers =
        |lints: &str| words(lints).any(|it| is_listed("warnings unused unused_must_use", it));
    ["deny", "forbid"].iter().any(|level| {
        let after_level = text.split(level).skip(1);
        let mut lists = after_level.filter_map(|rest| rest.strip_prefix('(')?.split(')').next());
        let mut entries = text.lines().filter_map(|line| line.split_once('='));
        lists.any(covers)
            || entries.any(|(key, value)| covers(key) && value.contains(&format!("\"{level}\"")))
    })
}

/// The names by which other code uses what the fix changes in an item's declaration.
fn changed_interface<'a>(item: &EditedItem<'a>, part: &FileFix<'a>) -> Vec<&'a str> {
    let mut names = Vec::new();
    let Some(name) = item.name else {
        return names;
    };
    for edit in &part.edits {
        let bytes = edit.span.bytes();
        if !item.declaration.contains(&bytes.start) {
            continue;
        }
        let renames = bytes.contains(&name.start) && words(&edit.new).all(|it| it != name.name());
        // The compiler calls a fix machine-applicable only if the item's users can stay as they
        // are.
        let changes_shape = part.fix.safety != Safety::MachineApplicable
            && edit.new.strip_prefix('_') != Some(&edit.old);
        if renames || changes_shape {
            names.push(name.name());
        }
        if changes_shape && item.has_members {
            names.extend(removed_names(&[edit]));
        }
    }
    names
}

/// The variables and other names that the edits drop or replace.
fn removed_names<'a>(edits: &[&'a Edit]) -> Vec<&'a str> {
    let written: BTreeSet<&str> = edits.iter().flat_map(|edit| words(&edit.new)).collect();
    let mut names = Vec::new();
    for edit in edits {
        let tokens: Vec<_> = lex(&edit.old).collect();
        for (index, token) in tokens.iter().enumerate().filter(|(_, it)| it.is_name()) {
            let is_member = matches!(tokens.text_before(index, 1), "." | "::");
            if !is_member && !written.contains(token.name()) && !is_listed(KEYWORDS, token.text) {
                names.push(token.name());
            }
        }
    }
    names
}
