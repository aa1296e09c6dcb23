//! The model of what a run found: its diagnostics, which of them are one problem, and their fixes.
//! Nothing here does I/O.

mod filter;
mod findings;
mod fold;
mod hints;
mod missing;
mod model;
pub mod phrases;
mod relevance;
mod span;
pub mod splice;

pub use filter::{BaselineRevision, ChangedLines, Filter, GitTree, RecordGroup, ranked};
pub use findings::{
    BaselineCounts, Findings, Objections, OfferedFix, Status, StepEnd, StepSummary, StrayOutput,
    TestResults, UnlistedCounts, edits_key,
};
pub use fold::{DiagnosticSet, Problem, RenamedItem, fold, short_hash, without_positions};
pub use hints::{
    BUILT_EXAMPLE, BaselineGap, Blocked, CfgRemedy, DOCTESTS, ExtraMembers, GatedLine, Hint,
    MissingFeatures, SavedUnchecked, TargetName, Touch, Unchecked, UncheckedCfg, UnverifiedFile,
};
pub use missing::{missing_paths, misused_path, private_path};
pub use model::{
    DENY_CODE, Diagnostic, Edit, FMT_CODE, FixAgreement, InputLine, Level, MACHETE_CODE,
    NOT_CALLABLE_CODE, Note, NoteKind, Origin, Relevance, Reporter, STALE_LOCK, Safety,
    SavedDetails, Suggestion, TEST_CODE, TestInput, canonical_code, documentation_url,
    is_error_code,
};
pub use relevance::rate_relevance;
pub use span::{MAX_SPAN_LINES, Position, SourceFile, SourceLocation, Span, Text, kept_ends};
