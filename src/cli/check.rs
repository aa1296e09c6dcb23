//! The subcommands that end in a report.

use std::io::IsTerminal;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Result, ensure};
use indicatif::{ProgressBar, ProgressFinish};

use super::args::{CheckOptions, Format};
use super::{format_or_default, here};
use crate::diagnostic::words::printable;
use crate::engine::{Call, Engine, path_in_repository};
use crate::options::{Budget, CargoArgs, Checker, Job, Repair, Spelling, View};
use crate::report::Status;
use crate::report::format::{github, human, json, sarif};

/// The text to print, and the exit code.
pub async fn run(checker: Option<Checker>, options: CheckOptions) -> Result<(String, u8)> {
    let format = format_or_default(options.format);
    let repair = Repair { auto: options.fix, ids: options.apply, dry_run: options.dry_run };
    let is_repair = repair.auto || !repair.ids.is_empty();
    ensure!(is_repair || !repair.dry_run, "`--dry-run` needs `--fix` or `--apply`");
    ensure!(!is_repair || checker != Some(Checker::Test), "test does not fix; use `cargo diag --fix`");
    ensure!(
        options.from.is_empty() || options.cargo == CargoArgs::default(),
        "`--from` runs no cargo, so it takes no cargo flags"
    );

    let budget = match format {
        Format::Sarif => Budget::UNLIMITED,
        // Annotations are not JSON, and each is one place.
        Format::Github => Budget { records: 50, ..Budget::UNLIMITED },
        Format::Human | Format::Json => Budget::DEFAULT,
    };
    let view = View {
        only: options.only,
        files: options.files,
        since: options.since,
        analyzer: options.analyzer,
        full: options.full || matches!(format, Format::Github | Format::Sarif),
        explain: options.explain || format == Format::Sarif,
        ..View::new(options.budget.resolve(budget)?, Spelling::Flags)
    };
    let mut job = Job { dir: here()?, checker, args: options.cargo };
    job.args.manifest_path = job.args.manifest_path.map(|manifest| without_links(manifest, &job.dir));
    let spinner = spinner();
    let on_progress = |activity: &str| spinner.set_message(printable(activity).into_owned());
    let call = Call { job: &job, view: &view, deadline: None, on_progress: &on_progress };
    let engine = Engine::new(false);
    let report = match (is_repair, options.from.as_slice()) {
        (true, _) => engine.fix(&call, &repair).await?,
        (false, []) => engine.check(&call).await?,
        (false, streams) => engine.merge(streams, &call).await?,
    };

    let prefix = || path_in_repository(report.root.as_deref().map_or(&job.dir, Path::new));
    let text = match format {
        Format::Human => human::render(&report),
        Format::Json => json::render(&report),
        Format::Github => github::render(&report, &prefix()),
        Format::Sarif => sarif::render(&report, &prefix()),
    };
    let has_failed = report.status != Status::Ok || (options.deny_warnings && report.matching_warnings > 0);
    Ok((text, u8::from(has_failed)))
}

/// Cargo keeps a link in this path, and would then spell every file differently from the disk.
fn without_links(manifest: PathBuf, dir: &Path) -> PathBuf {
    let has_link = manifest.ancestors().skip(1).any(|folder| dir.join(folder).is_symlink());
    let real = || Some(dir.join(&manifest).parent()?.canonicalize().ok()?.join(manifest.file_name()?));
    has_link.then(real).flatten().unwrap_or(manifest)
}

fn spinner() -> ProgressBar {
    if !std::io::stderr().is_terminal() {
        return ProgressBar::hidden();
    }
    let spinner = ProgressBar::new_spinner().with_finish(ProgressFinish::AndClear);
    spinner.enable_steady_tick(Duration::from_millis(80));
    spinner
}
