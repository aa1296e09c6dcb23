//! The tools and their arguments. Every byte here is paid for in every conversation.

use serde_json::{Map, Value, json};

use crate::options::Checker;

pub const CHECKERS: &[Checker] = &[Checker::Check, Checker::Clippy, Checker::Doc, Checker::Build];

#[derive(Clone, Copy, PartialEq)]
pub enum Type {
    Text,
    List,
    Flag,
    Count,
    Checker,
}

pub struct Parameter {
    pub name: &'static str,
    pub ty: Type,
    about: &'static str,
}

pub struct Tool {
    pub name: &'static str,
    about: &'static str,
    pub parameters: &'static [Parameter],
    is_read_only: bool,
}

const fn parameter(name: &'static str, ty: Type, about: &'static str) -> Parameter {
    Parameter { name, ty, about }
}

const PATH: Parameter = parameter("path", Type::Text, "");
const CHECKER: Parameter = parameter("checker", Type::Checker, "");

pub const TOOLS: &[Tool] = &[
    Tool {
        name: "check",
        about: "Compile a Rust workspace and get its errors and warnings as deduplicated JSON records. Use instead of cargo \
            check/clippy/build. `«»` marks the span; `also` lists a problem's other places; an edit without `at` replaces the \
            marked text; `unchecked` is what the run did not cover. On status `running`, call again.",
        parameters: &[
            parameter("path", Type::Text, "Any file or folder in the workspace; does not filter"),
            CHECKER,
            parameter("args", Type::List, "Cargo flags, e.g. [\"-p\",\"x\",\"--\",\"-W\",\"clippy::pedantic\"]"),
            parameter("only", Type::List, "Keep these record ids (unfolds them), codes or levels"),
            parameter("files", Type::List, "Keep these files or folders"),
            parameter("since", Type::Text, "Git revision: keep warnings only on lines changed since"),
            parameter("full", Type::Flag, "Unfold and unclip all"),
            parameter("explain", Type::Flag, "Add each code's explanation"),
            parameter("analyzer", Type::Flag, "Also ask rust-analyzer about packages blocked by a failure"),
            parameter("max_diagnostics", Type::Count, "Records, default 20"),
            parameter("max_bytes", Type::Count, "Default 10000"),
        ],
        is_read_only: true,
    },
    Tool {
        name: "fix",
        about: "Apply the compiler's fixes to the source files and check again, undoing any that break the build. Without \
            `apply`, applies all fixes marked `auto`. Other arguments as in check.",
        parameters: &[
            PATH,
            CHECKER,
            parameter("args", Type::List, ""),
            parameter("only", Type::List, ""),
            parameter("files", Type::List, ""),
            parameter("apply", Type::List, "Ids from a record's `fixes`, each applied at all its places"),
            parameter("dry_run", Type::Flag, "Only show the diff"),
        ],
        is_read_only: false,
    },
    Tool {
        name: "test",
        about: "Run cargo test. Compile errors and failed tests come as records like check's; passing tests are counted.",
        parameters: &[
            PATH,
            parameter("args", Type::List, "Cargo flags, then \"--\" and test names"),
            parameter("max_diagnostics", Type::Count, ""),
        ],
        is_read_only: false,
    },
    Tool {
        name: "explain",
        about: "Explain a Rust error code or lint.",
        parameters: &[parameter("code", Type::Text, "E0308, dead_code, clippy::ptr_arg"), PATH],
        is_read_only: true,
    },
    Tool {
        name: "workspace",
        about: "List a Rust workspace's packages, targets and features.",
        parameters: &[PATH],
        is_read_only: true,
    },
];

impl Tool {
    /// The tool's entry in `tools/list`. The schema is flat, since hosts differ in what else they take.
    pub fn definition(&self) -> Value {
        let properties: Map<String, Value> =
            self.parameters.iter().map(|parameter| (parameter.name.to_owned(), parameter.schema())).collect();
        let mut schema = json!({"type": "object", "properties": properties});
        if self.name == "explain" {
            schema["required"] = json!(["code"]);
        }
        let mut annotations = json!({"readOnlyHint": self.is_read_only, "openWorldHint": false});
        if !self.is_read_only {
            annotations["destructiveHint"] = json!(self.name == "fix");
        }
        json!({"name": self.name, "description": self.about, "inputSchema": schema, "annotations": annotations})
    }
}

impl Parameter {
    fn schema(&self) -> Value {
        let mut schema = match self.ty {
            Type::Text => json!({"type": "string"}),
            Type::List => json!({"type": "array", "items": {"type": "string"}}),
            Type::Flag => json!({"type": "boolean"}),
            Type::Count => json!({"type": "integer"}),
            Type::Checker => {
                json!({"type": "string", "enum": CHECKERS.iter().map(|checker| checker.name()).collect::<Vec<_>>()})
            }
        };
        if !self.about.is_empty() {
            schema["description"] = json!(self.about);
        }
        schema
    }
}
