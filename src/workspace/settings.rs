//! The `checker` and `args` settings, as Cargo.toml metadata and editors give them.

use anyhow::{Context, Result, bail};
use serde_json::Value;

use crate::options::{CargoArgs, Checker};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Settings {
    pub checker: Option<Checker>,
    pub args: CargoArgs,
}

impl Settings {
    pub fn parse(table: &Value) -> Result<Settings> {
        let mut settings = Settings::default();
        for (key, value) in table.as_object().context("expected a table with `checker` and `args`")? {
            match key.as_str() {
                "checker" => {
                    let name = value.as_str().context("`checker` must be \"check\" or \"clippy\"")?;
                    settings.checker = Some(Checker::parse(name, Checker::CONFIGURABLE)?);
                }
                "args" => {
                    let words: Vec<String> =
                        serde_json::from_value(value.clone()).ok().context("`args` must be a list of strings")?;
                    settings.args = CargoArgs::parse_confined(&words)?;
                    settings.args.validate(Checker::Clippy)?;
                }
                _ => bail!("unknown setting `{key}`; accepted: checker, args"),
            }
        }
        Ok(settings)
    }
}
