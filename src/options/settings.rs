//! The project's settings, as Cargo.toml metadata and editors give them.

use anyhow::{Context, Result, bail};
use serde_json::Value;

use super::cargo_args::CargoArgs;
use super::checker::CheckerName;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct ProjectSettings {
    pub checker: Option<CheckerName>,
    pub args: CargoArgs,
    /// Members that no checker takes unless `-p` names them.
    pub exclude: Vec<String>,
}

impl ProjectSettings {
    pub fn parse(table: &Value) -> Result<ProjectSettings> {
        let mut settings = ProjectSettings::default();
        for (key, value) in table.as_object().context("expected a table with `checker` and `args`")? {
            match key.as_str() {
                "checker" => {
                    let name = value.as_str().context("`checker` must be \"check\" or \"clippy\"")?;
                    settings.checker = Some(CheckerName::parse(name, CheckerName::CONFIGURABLE)?);
                }
                "args" => {
                    let words: Vec<String> =
                        serde_json::from_value(value.clone()).ok().context("`args` must be a list of strings")?;
                    settings.args = CargoArgs::parse_confined(&words)?;
                    settings.args.validate_for_lints()?;
                }
                "exclude" => {
                    let names = serde_json::from_value(value.clone());
                    settings.exclude = names.ok().context("`exclude` must be a list of packages' names")?;
                }
                _ => bail!("unknown setting `{key}`; accepted: checker, args, exclude"),
            }
        }
        Ok(settings)
    }
}
