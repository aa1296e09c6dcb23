//! The tools, their arguments and their descriptions. A model pays for every byte of these in every
//! session, so they are terse.

use std::path::{Path, PathBuf};

use anyhow::{Result, bail, ensure};
use serde::Deserialize;
use serde_json::{Map, Value, json};

use self::Tool::{Check, Expand, Explain, Fix, Ready, Test, Uses, Workspace};
use crate::options::{
    BudgetOptions, Cfgs, CheckerName, Format, Refactoring, ReportOptions, Rewrite,
};
use crate::text::clip;

/// Gemini CLI adds this argument to every tool, for its own scheduling, and passes it on.
const GEMINI_ARGUMENT: &str = "wait_for_previous";

const TOOLS: &[Tool] = &[Check, Fix, Test, Ready, Uses, Expand, Explain, Workspace];

/// The schema of each field of [`ToolArguments`], in the order in which a tool lists them.
#[rustfmt::skip]
const ARGUMENTS: &[Argument] = &[
    argument("code", Kind::String, &[Explain],
        "E0308, clippy::ptr_arg, Vec::retain, rand::Rng, rand"),
    argument("name", Kind::String, &[Uses], "Span::new, or FILE:LINE:COLUMN"),
    argument("at", Kind::String, &[Expand], "FILE:LINE[:COLUMN]"),
    argument("path", Kind::String, TOOLS,
        "In the workspace; no filter. Give it in a git worktree"),
    argument("checker", Kind::Checker, &[Check, Fix], ""),
    argument("args", Kind::Strings, &[Check, Fix, Test, Ready],
        r#"Cargo flags, e.g. ["-p","x","--","-W","clippy::pedantic"]"#),
    argument("cfgs", Kind::Cfgs, &[Check, Fix, Ready], "Other features, platforms"),
    argument("only", Kind::Strings, &[Check, Fix, Test, Ready], "Ids (unfolded), codes or levels"),
    argument("files", Kind::Strings, &[Check, Fix, Ready], "Keep these paths"),
    argument("failed_first", Kind::Bool, &[Test], "Stop if the last failures remain"),
    argument("affected", Kind::Bool, &[Test], "Only what the change reaches"),
    argument("since", Kind::String, &[Check, Test, Ready], "Git rev: only warnings on changed lines"),
    argument("baseline", Kind::String, &[Check, Ready], "Git rev: only warnings it lacks"),
    argument("full", Kind::Bool, &[Check, Test, Ready, Explain], "Unfold all"),
    argument("explain", Kind::Bool, &[Check], ""),
    argument("analyzer", Kind::Bool, &[Check], "Ask rust-analyzer past failures"),
    argument("apply", Kind::Strings, &[Fix], "Fix ids"),
    argument("rename", Kind::String, &[Fix], "Item, as for `uses`"),
    argument("rewrite", Kind::String, &[Fix], "Pattern, e.g. f($a, $$$rest)"),
    argument("to", Kind::String, &[Fix], "New name, or template, e.g. g($$$rest, $a)"),
    argument("of", Kind::String, &[Fix], "Rewrite only this item's uses"),
    argument("dry_run", Kind::Bool, &[Fix], ""),
    argument("max_diagnostics", Kind::Count, &[Check, Test, Ready], "Default 20"),
    argument("max_bytes", Kind::Count, &[Check, Test, Ready, Uses, Expand], "Default 10000"),
];

/// The arguments of a call. Those that the tool does not take have their defaults.
#[derive(Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
pub struct ToolArguments {
    pub code: Option<String>,
    pub name: Option<String>,
    pub at: Option<String>,
    rename: Option<String>,
    rewrite: Option<String>,
    to: Option<String>,
    of: Option<String>,
    /// Empty if none was given.
    pub path: String,
    pub checker: Option<String>,
    pub args: Vec<String>,
    pub cfgs: Option<String>,
    pub failed_first: bool,
    pub affected: bool,
    /// Unlike the flag, this can also turn off what `mcp --analyzer` has turned on.
    pub analyzer: Option<bool>,
    #[serde(flatten)]
    pub report: ReportOptions,
    #[serde(flatten)]
    pub budget: BudgetOptions,
}

impl ToolArguments {
    /// Whether an argument besides `path` may name a file outside the workspace.
    pub fn has_absolute_files(&self) -> bool {
        let places = [&self.at, &self.name, &self.rename, &self.of]
            .into_iter()
            .flatten();
        let mut files = self
            .report
            .files
            .iter()
            .map(PathBuf::as_path)
            .chain(places.map(Path::new));
        files.any(Path::is_absolute)
    }

    /// The rename or rewrite that a call of `fix` asks for.
    pub fn refactoring(&self) -> Result<Option<Refactoring>> {
        let refactoring = match (
            self.rename.clone(),
            self.rewrite.clone(),
            self.to.clone(),
            self.of.clone(),
        ) {
            (None, None, None, None) => return Ok(None),
            (Some(name), None, Some(new_name), None) => Refactoring::Rename { name, new_name },
            (None, Some(pattern), Some(template), of) => Refactoring::Rewrite(Rewrite {
                pattern,
                template,
                of,
            }),
            _ => bail!(
                "give `rename` and `to`, or `rewrite` and `to`; `of` goes only with `rewrite`"
            ),
        };
        ensure!(
            self.report.apply.is_empty(),
            "`apply` does not go with `rename` or `rewrite`"
        );
        Ok(Some(refactoring))
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Tool {
    Check,
    Fix,
    Test,
    Ready,
    Uses,
    Expand,
    Explain,
    Workspace,
}

impl Tool {
    pub fn name(self) -> &'static str {
        match self {
            Check => "check",
            Fix => "fix",
            Test => "test",
            Ready => "ready",
            Uses => "uses",
            Expand => "expand",
            Explain => "explain",
            Workspace => "workspace",
        }
    }

    fn arguments(self) -> impl Iterator<Item = &'static Argument> {
        ARGUMENTS
            .iter()
            .filter(move |argument| argument.tools.contains(&self))
    }

    /// Reads a call's arguments, and refuses those that this tool does not take.
    pub fn parse_arguments(self, mut given: Map<String, Value>) -> Result<ToolArguments> {
        given.remove(GEMINI_ARGUMENT);
        for (name, value) in &given {
            let Some(argument) = self.arguments().find(|argument| argument.name == name) else {
                let accepted: Vec<_> = self.arguments().map(|argument| argument.name).collect();
                bail!(
                    "`{}` has no argument `{}`; accepted: {}",
                    self.name(),
                    clip(name, 100),
                    accepted.join(", ")
                );
            };
            // Each is tried alone first, since serde's error would not name the argument.
            ensure!(
                value.is_null() || ToolArguments::deserialize(json!({name: value})).is_ok(),
                "`{name}` must be {}, not {}",
                argument.kind.expected(),
                clip(&value.to_string(), 100)
            );
        }
        // Some hosts send null for each argument that the model leaves out.
        given.retain(|_, value| !value.is_null());
        Ok(ToolArguments::deserialize(given)?)
    }

    /// Returns the tool's entry in `tools/list`. The schema is flat, since hosts differ in what
    /// else they take.
    pub fn definition(self, format: Format, enabled: &[Tool]) -> Value {
        let mut properties = Map::new();
        for argument in self.arguments() {
            let mut schema = argument.kind.schema();
            if self == Fix
                && argument.name == "checker"
                && enabled.contains(&Test)
                && let Some(checkers) = schema["enum"].as_array_mut()
            {
                checkers.extend([Test, Ready].map(|tool| json!(tool.name())));
            }
            let description = self.describe_argument(argument);
            if !description.is_empty() {
                schema["description"] = json!(description);
            }
            properties.insert(argument.name.to_owned(), schema);
        }
        let mut schema = json!({"type": "object", "properties": properties});
        match self {
            Uses => schema["required"] = json!(["name"]),
            Expand => schema["required"] = json!(["at"]),
            Explain => schema["required"] = json!(["code"]),
            _ => {}
        }
        let annotations = match self {
            // Build scripts, macros and tests are the project's own code, and may do anything.
            Check | Test | Ready | Uses | Expand => {
                json!({"readOnlyHint": false, "openWorldHint": true})
            }
            Fix => json!({"readOnlyHint": false, "destructiveHint": true}),
            Explain | Workspace => json!({"readOnlyHint": true}),
        };
        json!({
            "name": self.name(), "description": self.description(format),
            "inputSchema": schema, "annotations": annotations,
        })
    }

    fn description(self, format: Format) -> &'static str {
        match self {
            Check if format == Format::Text => {
                "Use instead of cargo check/clippy/build/fmt. `«»` marks a span and `←` its label. \
                 In a fix, `N=` is how line N would read, `N+` is added and `N-` goes. On \
                 `running`, call again."
            }
            Check => {
                "Use instead of cargo check/clippy/build/fmt. `«»` marks the span; `also` lists a \
                 problem's other places; an edit without `at` replaces the marked text. On \
                 `running`, call again."
            }
            Fix => {
                "Apply all `auto` fixes, or those in `apply`, and check again. Undoes any that \
                 break the build. Or `rename` an item, or `rewrite` all code that matches, `to` \
                 something new."
            }
            Test => "Use instead of cargo test.",
            Ready => "Before merging: fmt, clippy, doc, test and deny in one report.",
            Uses => {
                "Use instead of grep: an item's definition and uses, by type. `unresolved` places \
                 may be uses too."
            }
            Expand => "Expand a macro call or derive.",
            Explain => "Explain an error code or lint, or any crate's or std's real API.",
            Workspace => "List packages, targets and features.",
        }
    }

    /// Describes an argument only once: in `check`, if that takes it.
    fn describe_argument(self, argument: &Argument) -> &'static str {
        if self == Test && argument.name == "args" {
            "Cargo flags, --timeout N, --nextest; then \"--\", test names, --nocapture"
        } else if self == Explain && argument.name == "full" {
            "Whole docs, or own source"
        } else if self == Check || !argument.tools.contains(&Check) {
            argument.description
        } else {
            ""
        }
    }
}

/// Returns the tools that remain when `--disable-tool` names these.
pub fn enabled(disabled: &[String]) -> Result<Vec<Tool>> {
    let mut tools = TOOLS.to_vec();
    for name in disabled {
        ensure!(
            TOOLS.iter().any(|tool| tool.name() == name),
            "--disable-tool `{name}` is not a tool; the tools are {}",
            names(TOOLS)
        );
        tools.retain(|tool| tool.name() != name);
    }
    // `ready` runs the tests too.
    if !tools.contains(&Test) {
        tools.retain(|tool| *tool != Ready);
    }
    Ok(tools)
}

/// Returns the server's instructions. Some hosts show only these and the tools' names, until the
/// model asks for more.
pub fn instructions(tools: &[Tool]) -> String {
    let purpose = |tool: &Tool| match tool {
        Check => Some("`check` for cargo check, clippy, build, doc or fmt"),
        Fix => Some(
            "`fix` to apply a report's fixes, with `rename` to rename an item everywhere, and with \
             `rewrite` to change all calls by a pattern instead of editing each",
        ),
        Test => Some("`test` for cargo test"),
        Ready => Some("`ready` for all checks before a merge"),
        Uses => Some("`uses` instead of grep for an item's definition and all its uses"),
        Expand => Some("`expand` to see what a macro call or derive generates"),
        Explain => Some("`explain` for an error code or a dependency's real API"),
        Workspace => None,
    };
    let purposes: Vec<&str> = tools.iter().filter_map(purpose).collect();
    let mut text = String::from(
        "In Rust projects, prefer these tools to cargo in a shell: their reports are shorter.",
    );
    if !purposes.is_empty() {
        text += &format!(" Use {}.", purposes.join("; "));
    }
    text
}

pub fn names(tools: &[Tool]) -> String {
    let names: Vec<&str> = tools.iter().map(|tool| tool.name()).collect();
    names.join(", ")
}

struct Argument {
    name: &'static str,
    kind: Kind,
    /// The tools that take it.
    tools: &'static [Tool],
    description: &'static str,
}

const fn argument(
    name: &'static str,
    kind: Kind,
    tools: &'static [Tool],
    description: &'static str,
) -> Argument {
    Argument {
        name,
        kind,
        tools,
        description,
    }
}

/// The type of an argument's value.
#[derive(Clone, Copy)]
enum Kind {
    Bool,
    Count,
    String,
    Strings,
    Checker,
    Cfgs,
}

impl Kind {
    fn schema(self) -> Value {
        let checkers = CheckerName::names(CheckerName::CALLABLE);
        match self {
            Kind::Bool => json!({"type": "boolean"}),
            Kind::Count => json!({"type": "integer"}),
            Kind::String => json!({"type": "string"}),
            Kind::Strings => json!({"type": "array", "items": {"type": "string"}}),
            Kind::Checker => json!({"type": "string", "enum": checkers}),
            Kind::Cfgs => json!({"type": "string", "enum": Cfgs::NAMES}),
        }
    }

    /// Completes "it must be …" in the error for a value of another type.
    fn expected(self) -> &'static str {
        match self {
            Kind::Bool => "true or false",
            Kind::Count => "a whole number, 0 or more",
            Kind::String => "a string",
            Kind::Strings => "a list of strings",
            Kind::Checker => "one of check, clippy, doc, build, fmt, deny, machete",
            Kind::Cfgs => "touched or each",
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(tool: Tool, arguments: Value) -> Result<ToolArguments> {
        tool.parse_arguments(serde_json::from_value(arguments).unwrap())
    }

    #[test]
    fn each_argument_in_the_schemas_sets_a_field_of_its_type() {
        for argument in ARGUMENTS {
            let value = match argument.kind {
                Kind::Bool => json!(true),
                Kind::Count => json!(5),
                Kind::String | Kind::Checker | Kind::Cfgs => json!("x"),
                Kind::Strings => json!(["x"]),
            };
            let parsed = parse(argument.tools[0], json!({argument.name: value}));
            let is_set = parsed.is_ok_and(|parsed| parsed != ToolArguments::default());
            assert!(is_set, "{}", argument.name);
        }
    }

    #[test]
    fn what_hosts_add_to_a_call_is_ignored() {
        let given = json!({"full": null, "max_bytes": null, "wait_for_previous": true});
        assert_eq!(parse(Check, given).unwrap(), ToolArguments::default());
    }

    #[test]
    fn a_bad_argument_is_named_with_what_is_accepted() {
        let given = [
            json!({"full": "true"}),
            json!({"only": ["a", 1]}),
            json!({"max_bytes": 1.5}),
            json!({"max_diagnostics": -1}),
            json!({"apply": []}),
        ];
        let errors = given.map(|given| parse(Test, given).unwrap_err().to_string());
        insta::assert_snapshot!(errors.join("\n"), @r#"
        `full` must be true or false, not "true"
        `only` must be a list of strings, not ["a",1]
        `max_bytes` must be a whole number, 0 or more, not 1.5
        `max_diagnostics` must be a whole number, 0 or more, not -1
        `test` has no argument `apply`; accepted: path, args, only, failed_first, affected, since, full, max_diagnostics, max_bytes
        "#);
    }

    #[test]
    fn the_instructions_teach_the_enabled_tools_in_under_700_bytes() {
        let all = instructions(TOOLS);
        assert!(all.len() < 700, "{} bytes", all.len());
        for name in ["`uses`", "`rename`", "`rewrite`", "`expand`"] {
            assert!(all.contains(name), "{name}");
        }
        let without_fix = instructions(&enabled(&["fix".to_owned()]).unwrap());
        assert!(!without_fix.contains("`rename`"));
    }

    #[test]
    fn disabling_the_tests_disables_ready_too() {
        let tools = enabled(&["test".to_owned()]).unwrap();
        assert_eq!(
            names(&tools),
            "check, fix, uses, expand, explain, workspace"
        );
    }
}
