//! Describes the project: its members, its files at one moment, and what git knows of them.

mod config;
mod files;
mod filter;
pub mod git;
mod locate;
pub mod manifest;
mod metadata;
mod mirror;
pub mod paths;
mod snapshot;
mod state;
mod store;
mod walk;

pub use cargo_metadata::{Package, Target};
pub use config::{Config, Profile, Profiles};
pub use files::{
    LOCK_FILE, MANIFEST, Stamp, cargo_home, content_hash, hash_of, is_ignored_dir, is_rust,
    is_source, read_text, remove, unix_nanos,
};
pub use filter::{
    MissingFiles, find_changed_lines, resolve_file, resolve_filter, uncommitted_lines,
    written_lines,
};
pub use git::{GitStatus, texts_in_tree};
pub use locate::{
    Worktrees, git_common_dir, linked_worktree_of, projects_at, redirect_to_worktree,
};
pub use metadata::{
    LockedPackage, MemberSummary, TargetKind, Workspace, WorkspaceSummary, cannot_start_cargo,
    crate_name, locked_packages, manifest_dir,
};
pub use mirror::{Mirror, MirrorPaths, Overlay, OverlayContent, overlay_for_revision};
pub use snapshot::{Inputs, Snapshot, UnsavedBuffers, find_remapped_source};
pub use state::{StateCache, WorkspaceState, build_env_hash, full_env_hash};
pub use store::{CacheEntry, CacheKind, LockKind, Memo, MemoTopic, Store};
