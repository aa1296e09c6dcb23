//! A record, which stands for one problem at one or more locations, and how it is built from their
//! diagnostics within the budget's limits.

use std::collections::{BTreeSet, HashMap, HashSet};

use super::assemble::Assembler;
use super::budget::{Limits, Part};
use super::digest::Goal;
use super::notes::{self, RecordNote, Variant};
use crate::diagnostic::{
    Diagnostic, Edit, Level, MAX_SPAN_LINES, Note, NoteKind, OfferedFix, RecordGroup, Reporter,
    Safety, SourceLocation, Span, TEST_CODE, Text, phrases,
};
use crate::options::{Format, Frontend, View};
use crate::text::{clip, counted};

const MESSAGE_CHARS: usize = 600;
/// The usual length of a failed test's message, and of what a program printed.
pub const OUTPUT_CHARS: usize = 1_200;
const HELP_CHARS: usize = 400;
const FIX_CHARS: usize = 500;
const MAX_FIXES: usize = 12;
/// How many of a warning's other locations come with their lines.
const MAX_QUOTED_WARNINGS: usize = 12;
/// How many lines the marked code of a lint or of a note may take. It is often a whole item.
const BRIEF_LINES: usize = 4;
const MAX_FLAG_SETS: usize = 4;

/// A record, pruned and clipped, as every format gets it.
pub struct Record {
    pub id: String,
    pub level: Level,
    pub code: String,
    pub message: String,
    pub label: String,
    pub span: Option<Span>,
    pub quotation: Quotation,
    /// The enclosing item, or the name of the failed test.
    pub item: Option<String>,
    pub notes: Vec<RecordNote>,
    pub fixes: Vec<RecordFix>,
    /// How many diagnostics it has, listed or not.
    pub count: usize,
    /// The listed locations besides its own, each once and in source order.
    pub others: Vec<OtherLocation>,
    /// How many of its diagnostics enclose another, or start where another does.
    pub repeats: usize,
    /// The option that gives each of its diagnostics a record of its own.
    pub unfold_option: String,
    pub is_from_analyzer: bool,
    /// Whether the baseline has it too.
    pub is_known: bool,
    /// The flags under which it arose, unless the plain ones were among them.
    pub under: Vec<Text>,
    pub clipping: Clipping,
}

impl Record {
    pub fn unlisted_locations(&self) -> usize {
        self.count - 1 - self.others.len()
    }

    /// Counts what is not listed, for a format that leaves out the repeats by choice.
    pub fn unlisted_text(&self) -> Vec<String> {
        let mut parts = Vec::new();
        let cut = self.unlisted_locations().saturating_sub(self.repeats);
        if cut > 0 {
            parts.push(format!("{cut} more: see {}", self.unfold_option));
        }
        // A note names the tests that fail at one location.
        if self.repeats > 0 && self.code != TEST_CODE {
            parts.insert(
                0,
                format!("{} more at or around these places", self.repeats),
            );
        }
        parts
    }

    pub fn other_locations(&self) -> Vec<SourceLocation> {
        self.others
            .iter()
            .map(|other| other.span.location())
            .collect()
    }
}

pub struct OtherLocation {
    pub span: Span,
    /// If the compiler says something else here than at the first location: where a note has that.
    pub variant_at: Option<SourceLocation>,
    /// `None` if only its line and column are shown.
    pub quotation: Option<Quotation>,
    /// The enclosing item, if that was looked up.
    pub item: Option<String>,
}

/// What is shown of the code at a location.
pub struct Quotation {
    /// The whole signature that the span is in, if that has several lines. It replaces them.
    pub signature: Option<Text>,
    /// Longer code loses its middle.
    pub max_lines: usize,
    /// The lines of its statement or its `match`, with their numbers.
    pub context: Vec<(u32, Text)>,
}

impl Quotation {
    pub fn for_note(note: &RecordNote, clipping: Clipping) -> Quotation {
        Quotation {
            signature: note.quote.clone(),
            max_lines: match clipping {
                Clipping::Whole => MAX_SPAN_LINES,
                _ => BRIEF_LINES,
            },
            context: Vec::new(),
        }
    }
}

pub struct RecordFix {
    pub id: String,
    pub help: String,
    /// Empty if they are too long to show.
    pub edits: Vec<Edit>,
    pub applicability: Applicability,
    /// Why the safety rule withholds it.
    pub objection: Option<String>,
    /// Whether it repairs every location of its record.
    pub repairs_all: bool,
    /// Whether the fix before it is for the same location.
    pub is_alternative: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Applicability {
    /// `--fix` applies it.
    Auto,
    /// `--apply` applies it.
    OnRequest,
    /// It has placeholders or is withheld, so `--apply` refuses it.
    ByHand,
}

/// How much of a source line to show.
#[derive(Clone, Copy, PartialEq)]
pub enum Clipping {
    Whole,
    AroundSpan,
    NoSource,
}

/// Builds the records of one report.
pub struct RecordBuilder<'a> {
    assembler: &'a Assembler<'a>,
    pub(super) view: &'a View,
    pub(super) limits: Limits,
    /// The notes that a report shows only once, and that an earlier record has.
    shown_notes: HashSet<Note>,
    /// The compiler's other notes that an earlier record has, unless they are about the user's code.
    repeatable_notes: HashSet<Note>,
    /// The file and the first line of each statement that an earlier record shows.
    shown_statements: HashSet<(Text, u32)>,
    pub has_cut_output: bool,
}

impl<'a> RecordBuilder<'a> {
    pub fn new(assembler: &'a Assembler<'a>, limits: Limits) -> Self {
        RecordBuilder {
            assembler,
            view: assembler.view,
            limits,
            shown_notes: HashSet::new(),
            repeatable_notes: HashSet::new(),
            shown_statements: HashSet::new(),
            has_cut_output: false,
        }
    }

    pub fn record(&mut self, group: &RecordGroup) -> Record {
        let lead = group.lead();
        let chars = self.max_chars(MESSAGE_CHARS);
        // If one fix repairs every location, their differences are of no interest.
        let mut variants = Vec::new();
        if group.problem.repairs.is_empty() && !group.is_one_failed_place() {
            let sites = group.sites().filter(|site| !site.is_enclosing);
            let mut others: Vec<_> = sites.flat_map(|site| site.diagnostics).copied().collect();
            others.retain(|other| !std::ptr::eq(*other, lead));
            variants = notes::variants(lead, &others);
        }
        let mut notes = self.notes(group, &mut variants);
        let fixes = self.fixes(group, &mut notes);
        let is_repaired = fixes.iter().any(|fix| fix.repairs_all);
        let message = match lead.code() {
            TEST_CODE => self.shorten_output(&lead.message, false),
            _ => clip(&lead.message, chars).into(),
        };
        let label = if self.view.is_unpruned {
            lead.label.as_ref()
        } else {
            let label = lead.useful_label();
            label.filter(|label| !phrases::is_paraphrase(label))
        };
        let saved = lead.saved.as_ref();
        let items = &self.assembler.extras.items;
        let item = lead.test.as_deref();
        let item = item.or_else(|| Some(items.get(lead.span.as_ref()?)?));
        let item = item.or_else(|| saved?.item.as_deref());
        Record {
            id: group.problem.id.clone(),
            level: lead.level,
            code: lead.code().to_owned(),
            message,
            label: clip(label.map_or("", |label| label), chars).into(),
            span: lead.span.clone(),
            quotation: self.lead_quotation(lead),
            item: item.map(|item| clip(item, chars).into()),
            notes,
            fixes,
            count: group.diagnostics.len(),
            others: self.other_locations(group, &variants, is_repaired),
            repeats: group.diagnostics.len() - group.innermost().count(),
            unfold_option: self.unfold_option(group),
            is_from_analyzer: lead.reporter == Reporter::Analyzer,
            is_known: self.assembler.filter.is_known(lead)
                || saved.is_some_and(|saved| saved.is_known),
            under: self.flag_sets(group),
            clipping: match chars {
                usize::MAX => Clipping::Whole,
                _ if chars >= MESSAGE_CHARS / 4 => Clipping::AroundSpan,
                _ => Clipping::NoSource,
            },
        }
    }

    /// Shortens what a program printed. `is_wanted` tells whether the caller has asked to see it.
    pub fn shorten_output(&mut self, text: &Text, is_wanted: bool) -> String {
        let (goal, chars) = if is_wanted || self.view.full {
            (Goal::FillRoom, self.view.budget.bytes)
        } else {
            (Goal::ExplainFailure, OUTPUT_CHARS)
        };
        let limit = self.limits[Part::OutputChars].min(self.limits[Part::TextChars]);
        let digest = self.assembler.digests.shorten(text, chars.min(limit), goal);
        self.has_cut_output |= digest.is_cut;
        digest.text
    }

    fn unless_full(&self, limit: usize) -> usize {
        if self.view.full { usize::MAX } else { limit }
    }

    pub(super) fn max_chars(&self, usual: usize) -> usize {
        self.unless_full(usual).min(self.limits[Part::TextChars])
    }

    /// Gives a record's first location its statement, unless that is both needless and a repeat.
    fn lead_quotation(&mut self, lead: &Diagnostic) -> Quotation {
        let mut is_first = false;
        if let Some(span) = &lead.span
            && let Some(context) = self.assembler.extras.context.get(span)
            && let Some((start, _)) = context.lines.first()
        {
            is_first = self.shown_statements.insert((span.file.clone(), *start));
        }
        self.quotation(lead, Part::LeadLines, is_first)
    }

    /// Decides how much of a diagnostic's code to show, within the limit on `lines`. Without
    /// `wants_context`, it gets its statement only if that is needed.
    fn quotation(&self, diagnostic: &Diagnostic, lines: Part, wants_context: bool) -> Quotation {
        let mut max_lines = self.limits[lines].min(MAX_SPAN_LINES);
        if !diagnostic.is_hard_error() && !self.view.full {
            max_lines = max_lines.min(BRIEF_LINES);
        }
        let mut context = Vec::new();
        if let Some(span) = &diagnostic.span
            && let Some(found) = self.assembler.extras.context.get(span)
            && (wants_context || found.is_needed)
            && max_lines >= BRIEF_LINES
        {
            context.clone_from(&found.lines);
        }
        let shorten = |quote: &Text| clip(quote, self.max_chars(MESSAGE_CHARS)).into();
        Quotation {
            signature: diagnostic.quote.as_ref().map(shorten),
            max_lines,
            context,
        }
    }

    /// How many locations a record may list besides its own.
    pub(super) fn max_others(&self, level: Level) -> usize {
        match level {
            Level::Error => self.limits[Part::Locations],
            Level::Warning => self.limits[Part::Locations].min(self.limits[Part::WarningLocations]),
        }
    }

    /// Lists the other locations that the limits leave room for. Those that enclose another are the
    /// first to go, and only JSON has them at all. If a fix repairs all, none needs its lines.
    fn other_locations(
        &self,
        group: &RecordGroup,
        variants: &[Variant],
        is_repaired: bool,
    ) -> Vec<OtherLocation> {
        let lead = group.lead();
        let mut others: Vec<&Diagnostic> = group.innermost().collect();
        others.retain(|other| !std::ptr::eq(*other, lead));
        if !matches!(self.view.format, Format::Text | Format::Human) {
            let enclosing = group.sites().filter(|site| site.is_enclosing);
            others.extend(enclosing.map(|site| site.diagnostics[0]));
        }
        others.truncate(self.max_others(lead.level));
        others.sort_by_key(|other| &other.span);

        let is_text = self.view.format == Format::Text;
        let max_quoted = if is_repaired || !is_text {
            0
        } else if lead.is_hard_error() {
            self.limits[Part::QuotedErrors]
        } else {
            self.limits[Part::QuotedWarnings].min(MAX_QUOTED_WARNINGS)
        };
        let mut locations = Vec::new();
        for other in others {
            let Some(span) = other.span.as_ref().filter(|span| span.start.line > 0) else {
                continue;
            };
            let is_same = |each: &&Diagnostic| std::ptr::eq(*each, other);
            let mut variants = variants.iter();
            let variant = variants.find(|variant| variant.diagnostics.iter().any(is_same));
            let mut location = OtherLocation {
                span: span.clone(),
                variant_at: variant.and_then(Variant::first_span).map(Span::location),
                quotation: None,
                item: None,
            };
            // A second mark on the record's own line is shorter than its location.
            let is_beside_lead = is_text
                && span.start.line == span.end.line
                && lead
                    .span
                    .as_ref()
                    .is_some_and(|it| it.starts_on_line_of(span));
            if (locations.len() < max_quoted || is_beside_lead) && span.line.is_some() {
                location.quotation = Some(self.quotation(other, Part::OtherLines, false));
                location.item = self.assembler.extras.items.get(span).cloned();
            }
            locations.push(location);
        }
        locations
    }

    /// Returns a record's notes, and drops the variants that get none.
    fn notes(&mut self, group: &RecordGroup, variants: &mut Vec<Variant>) -> Vec<RecordNote> {
        let lead = group.lead();
        let causes = self.unshown(&group.problem.causes);
        let mut compilers = self.compiler_notes(lead, &causes);
        let room = self.limits[Part::Notes];
        compilers.truncate(room);
        let unshown = notes::limit_variants(variants, room - compilers.len());

        let mut notes = Vec::from_iter(self.input_note(lead));
        let api_notes = self.unshown(&group.problem.api_notes);
        let added = causes.into_iter().chain(api_notes);
        for note in added.take(self.limits[Part::AddedNotes]) {
            notes.push(RecordNote::from_note(&note, self.view.full));
            self.shown_notes.insert(note);
        }
        if self.limits[Part::AddedNotes] > 0
            && let Some(pattern) = self
                .assembler
                .extras
                .rewrite_patterns
                .get(&group.problem.id)
        {
            notes.push(RecordNote::plain(self.rewrite_advice(group, pattern)));
        }
        notes.extend(compilers);
        let from_variant = |variant| RecordNote::from_variant(variant, self.view.format);
        notes.extend(variants.iter().map(from_variant));
        if unshown > 0 {
            let locations = counted(unshown, "more place");
            let option = self.unfold_option(group);
            let text = format!("other names or types at {locations}: see {option}");
            notes.push(RecordNote::plain(text));
        }
        // These stand for locations, so they shrink with those and not with the notes.
        notes.extend(self.other_tests(group));
        notes
    }

    /// Words the request that changes all of a record's calls. The pattern has no quote in it.
    fn rewrite_advice(&self, group: &RecordGroup, pattern: &str) -> String {
        let id = &group.problem.id;
        let request = match self.view.frontend {
            Frontend::Cli => format!("cargo diag rewrite '{pattern}' '…' --only {id}"),
            Frontend::Mcp => format!(r#"fix {{"rewrite":"{pattern}","to":"…","only":["{id}"]}}"#),
        };
        format!("to change all {}: {request}", group.diagnostics.len())
    }

    /// Returns those of our notes that no earlier record has.
    fn unshown(&self, notes: &[Note]) -> Vec<Note> {
        let is_new = |note: &&Note| !self.shown_notes.contains(note);
        notes.iter().filter(is_new).cloned().collect()
    }

    /// Returns the compiler's notes for `lead`. `causes` are ours, which will stand before them.
    fn compiler_notes(&mut self, lead: &Diagnostic, causes: &[Note]) -> Vec<RecordNote> {
        let is_full = self.view.full;
        let is_pruned = !is_full && !self.view.is_unpruned;
        let mut own = if self.view.is_unpruned {
            notes::all_notes(lead)
        } else {
            notes::useful_notes(lead, causes)
        };
        own = self.without_excess_stock(own);
        let mut left_out = 0;
        if is_pruned {
            left_out = notes::limit(&mut own);
        }
        own.retain(|note| !self.shown_notes.contains(note));

        let mut notes = Vec::from_iter(RecordNote::from_macro_calls(lead, is_full));
        for note in own {
            if note.kind.is_output() {
                let text = self.shorten_output(&note.text, false);
                notes.push(RecordNote::from_output(note.kind, &text));
            } else {
                notes.push(RecordNote::from_note(&note, is_full));
            }
            let is_long_list =
                is_pruned && note.span.is_none() && phrases::lists_implementors(&note.text);
            if note.kind == NoteKind::LintLevel || is_long_list {
                self.shown_notes.insert(note);
            } else if note.own_span().is_none() && !note.kind.is_output() {
                self.repeatable_notes.insert(note);
            }
        }
        if left_out > 0 {
            notes.push(RecordNote::not_shown(left_out, "more note"));
        }
        notes
    }

    /// Drops the stock notes that the budget has no room for.
    fn without_excess_stock(&self, notes: Vec<Note>) -> Vec<Note> {
        let mut room = self.limits[Part::StockNotes];
        let mut kept = Vec::new();
        for (is_stock, note) in notes::find_stock(&notes).into_iter().zip(notes) {
            if is_stock || self.repeatable_notes.contains(&note) {
                if room == 0 {
                    continue;
                }
                room -= 1;
            }
            kept.push(note);
        }
        kept
    }

    /// Writes the option that gives each of a group's locations a record of its own.
    pub(super) fn unfold_option(&self, group: &RecordGroup) -> String {
        format!(
            "{} {}",
            self.view.frontend.option_name("only"),
            group.problem.id
        )
    }

    /// Returns each kind of fix, at the first location that has it. It adds notes on those that are
    /// withheld or left out.
    fn fixes(&self, group: &RecordGroup, notes: &mut Vec<RecordNote>) -> Vec<RecordFix> {
        let max = self.limits[Part::Fixes].min(self.unless_full(MAX_FIXES));
        let mut fixes = Vec::new();
        let mut seen_ids = HashSet::new();
        let mut seen_edits = HashSet::new();
        // For each fix's id, at how many diagnostics `--fix` applies it.
        let mut auto_counts: HashMap<String, usize> = HashMap::new();
        let lead = group.lead();
        let others = group.diagnostics.iter().copied();
        for diagnostic in [lead]
            .into_iter()
            .chain(others.filter(|it| !std::ptr::eq(*it, lead)))
        {
            let earlier = fixes.len();
            for fix in self
                .assembler
                .findings
                .fixes
                .offered_for(group.problem, diagnostic)
            {
                if fix.is_auto() {
                    *auto_counts.entry(fix.id.clone()).or_default() += 1;
                }
                let edits = &fix.suggestion.edits;
                if seen_ids.contains(&fix.id) || (!edits.is_empty() && seen_edits.contains(edits)) {
                    continue;
                }
                if fixes.len() < max {
                    fixes.push(RecordFix {
                        is_alternative: fixes.len() > earlier,
                        ..self.fix(&fix, group, diagnostic)
                    });
                }
                seen_ids.insert(fix.id);
                seen_edits.insert(&fix.suggestion.edits);
            }
        }
        for fix in &mut fixes {
            fix.repairs_all |= auto_counts.get(&fix.id) == Some(&group.diagnostics.len());
        }

        let max_notes = self.limits[Part::Notes];
        for fix in fixes.iter().take(max_notes) {
            if let Some(objection) = &fix.objection {
                let reason = clip(objection, self.max_chars(MESSAGE_CHARS));
                let text = format!("fix {} is withheld: {reason}", fix.id);
                notes.push(RecordNote::plain(text));
            }
        }
        let left_out = seen_ids.len() - fixes.len();
        if left_out > 0 && max_notes > 0 {
            notes.push(RecordNote::not_shown(left_out, "more fix"));
        }
        fixes
    }

    fn fix(&self, fix: &OfferedFix, group: &RecordGroup, diagnostic: &Diagnostic) -> RecordFix {
        let suggestion = fix.suggestion;
        let edit_bytes =
            |edit: &Edit| edit.span.to_string().len() + edit.old.len() + edit.new.len();
        let bytes: usize = suggestion.edits.iter().map(edit_bytes).sum();
        let mut edits = Vec::new();
        // Nobody edits a lock file by hand.
        if bytes <= self.max_chars(FIX_CHARS) && (self.view.full || !diagnostic.is_stale_lock()) {
            edits.clone_from(&suggestion.edits);
        }
        let help = if self.view.is_unpruned {
            &suggestion.help
        } else {
            suggestion.title()
        };
        let applicability = if fix.is_auto() {
            Applicability::Auto
        } else if suggestion.safety == Safety::HasPlaceholders || fix.objection.is_some() {
            Applicability::ByHand
        } else {
            Applicability::OnRequest
        };
        let has_same_edits =
            |each: &Diagnostic| each.fixes().any(|it| it.edits == suggestion.edits);
        let is_shared = applicability != Applicability::ByHand
            && diagnostic.code() != TEST_CODE
            && group.innermost().all(has_same_edits);
        RecordFix {
            id: fix.id.clone(),
            help: clip(help, self.max_chars(HELP_CHARS)).into(),
            edits,
            applicability,
            objection: fix.objection.map(str::to_owned),
            is_alternative: false,
            repairs_all: is_shared || group.problem.repairs.contains(suggestion),
        }
    }

    /// Lists the sets of flags under which a problem arose, or none if the plain flags will do. The
    /// shortest come first, since they tell most about the cause.
    fn flag_sets(&self, group: &RecordGroup) -> Vec<Text> {
        fn parts(flags: &str) -> BTreeSet<&str> {
            flags.split([' ', ',']).collect()
        }
        if group
            .diagnostics
            .iter()
            .any(|each| each.extra_flags.is_empty())
        {
            return Vec::new();
        }
        let all: BTreeSet<&Text> = group
            .diagnostics
            .iter()
            .flat_map(|each| &each.extra_flags)
            .collect();
        let mut sets: Vec<&Text> = all.iter().copied().collect();
        sets.sort_by_key(|flags| parts(flags).len());
        if !self.view.full {
            // More flags on top of a set that is enough say nothing.
            let all: Vec<_> = all.iter().map(|flags| parts(flags)).collect();
            sets.retain(|flags| {
                let own = parts(flags);
                !all.iter()
                    .any(|other| *other != own && other.is_subset(&own))
            });
        }
        let max = self.limits[Part::Names].clamp(1, self.unless_full(MAX_FLAG_SETS));
        let shorten = |flags: &&Text| clip(flags, self.max_chars(MESSAGE_CHARS)).into();
        let mut shown: Vec<Text> = sets.iter().take(max).map(shorten).collect();
        if sets.len() > max {
            shown.push(format!("and {} more", sets.len() - max).into());
        }
        shown
    }
}
