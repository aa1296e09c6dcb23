//! Options that outlast one request: the project's settings, which come from Cargo.toml or an
//! editor, and the flags of the two servers.

use std::path::PathBuf;

use anyhow::{Context, Result, bail};
use clap::Args;
use serde::Deserialize;
use serde_json::Value;

use super::cargo_args::CargoArgs;
use super::report_options::{AgentFormat, BudgetOptions};
use super::request::CheckerName;

const MAX_STEPS: usize = 64;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct ProjectSettings {
    pub checker: Option<CheckerName>,
    pub args: CargoArgs,
    /// Members that no checker takes unless `-p` names them.
    pub exclude: Vec<String>,
    /// The steps of `ready`. If empty, the default steps run.
    pub ready: Vec<(CheckerName, CargoArgs)>,
    /// Whether a new worktree takes built dependencies from another. It does by default.
    pub reuse_worktrees: Option<bool>,
}

impl ProjectSettings {
    /// Reads a `metadata.diag` table, or the same keys of an editor's settings.
    pub fn parse(table: &Value) -> Result<ProjectSettings> {
        let mut settings = ProjectSettings::default();
        let table = table.as_object();
        for (key, value) in table.context("expected a table with `checker` and `args`")? {
            let strings = || Vec::<String>::deserialize(value).ok();
            match key.as_str() {
                "checker" => {
                    let name = value.as_str();
                    let name = name.context("`checker` must be \"check\" or \"clippy\"")?;
                    settings.checker = Some(CheckerName::parse(name, CheckerName::CONFIGURABLE)?);
                }
                "args" => {
                    let args = strings().context("`args` must be a list of strings")?;
                    settings.args = CargoArgs::parse_confined(&args)?;
                    settings.args.validate_for_lints()?;
                }
                "exclude" => {
                    settings.exclude =
                        strings().context("`exclude` must be a list of packages' names")?;
                }
                "ready" => settings.ready = parse_steps(value)?,
                "reuse-worktrees" => {
                    let is_on = value.as_bool();
                    settings.reuse_worktrees =
                        Some(is_on.context("`reuse-worktrees` must be true or false")?);
                }
                _ => bail!(
                    "unknown setting `{key}`; accepted: checker, args, exclude, ready, \
                     reuse-worktrees"
                ),
            }
        }
        Ok(settings)
    }
}

fn parse_steps(value: &Value) -> Result<Vec<(CheckerName, CargoArgs)>> {
    const EXAMPLE: &str = r#"[["fmt"], ["test", "--lib"]]"#;
    let steps = Vec::<Vec<String>>::deserialize(value).unwrap_or_default();
    if !(1..=MAX_STEPS).contains(&steps.len()) {
        bail!("`ready` must be a list of 1 to {MAX_STEPS} steps, such as {EXAMPLE}");
    }
    steps
        .iter()
        .map(|step| parse_step(step).with_context(|| format!("in the step {step:?} of `ready`")))
        .collect()
}

/// Parses one step of `ready`, which has the arguments that would follow `cargo diag`.
fn parse_step(step: &[String]) -> Result<(CheckerName, CargoArgs)> {
    let Some((name, rest)) = step.split_first() else {
        bail!("a step starts with the name of a checker");
    };
    let checker = CheckerName::parse(name, CheckerName::ALL)?;
    // These two take the names of tests or of checks before their flags.
    let name_count = if matches!(checker, CheckerName::Test | CheckerName::Deny) {
        rest.iter().take_while(|arg| !arg.starts_with('-')).count()
    } else {
        0
    };
    let (names, flags) = rest.split_at(name_count);
    let mut args = CargoArgs::parse_confined(flags)?;
    args.trailing.splice(0..0, names.iter().cloned());
    Ok((checker, args))
}

#[derive(Args, Debug)]
pub struct McpOptions {
    /// Serve this directory and what is below it [default: the current one, its git repository and
    /// worktrees, and the client's roots]
    #[arg(long = "workspace", value_name = "DIR")]
    pub workspaces: Vec<PathBuf>,
    /// Hide this tool
    #[arg(long = "disable-tool", value_name = "NAME")]
    pub disabled_tools: Vec<String>,
    /// Ask rust-analyzer about what cargo could not reach, unless a call says otherwise
    #[arg(long)]
    pub analyzer: bool,
    /// Once a workspace has been checked, check it again in the background whenever it changes
    #[arg(long)]
    pub watch: bool,
    /// Answer `running` when a call takes longer than this
    #[arg(long, value_name = "SECONDS", default_value_t = 45.0)]
    pub wait: f64,
    /// Serve streamable HTTP at /mcp on this loopback address, with the bearer token in
    /// CARGO_DIAG_TOKEN
    #[expect(clippy::doc_markdown, reason = "clap prints this as it is")]
    #[arg(long, value_name = "ADDR")]
    pub http: Option<String>,
    /// How the tools answer
    #[arg(long, value_enum, default_value_t)]
    pub format: AgentFormat,
    /// Let cargo update Cargo.lock
    #[arg(long)]
    pub no_locked: bool,
    #[command(flatten)]
    pub budget: BudgetOptions,
}

#[derive(Args, Debug)]
pub struct LspOptions {
    /// Be the only Rust server: run rust-analyzer, and merge its diagnostics with cargo's
    #[arg(long)]
    pub analyzer: bool,
    /// Publish at most N diagnostics
    #[arg(long, value_name = "N", default_value_t = 1_000)]
    pub max_diagnostics: usize,
    /// Some clients add this, and it is the only transport.
    #[arg(long, hide = true)]
    stdio: bool,
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_step_of_tests_takes_names_before_its_flags() {
        let table = json!({"ready": [["fmt"], ["test", "parser", "--lib", "--", "--exact"]]});
        let steps = ProjectSettings::parse(&table).unwrap().ready;
        assert_eq!(steps[0], (CheckerName::Fmt, CargoArgs::default()));
        let (checker, args) = &steps[1];
        assert_eq!(*checker, CheckerName::Test);
        assert!(args.targets.lib);
        assert_eq!(args.trailing, ["parser", "--exact"]);
    }

    #[test]
    fn a_bad_setting_is_named() {
        for (table, expected) in [
            (json!([]), "expected a table"),
            (json!({"checker": "doc"}), "`doc`; accepted: check, clippy"),
            (json!({"args": "--lib"}), "`args` must be a list of strings"),
            (json!({"args": ["--doc"]}), "accepted by test only"),
            (json!({"ready": []}), "1 to 64 steps"),
            (json!({"ready": [["fmt", "x"]]}), r#"step ["fmt", "x"]"#),
            (json!({"arg": []}), "unknown setting `arg`"),
        ] {
            let error = format!("{:#}", ProjectSettings::parse(&table).unwrap_err());
            assert!(error.contains(expected), "{table}: {error}");
        }
    }
}
