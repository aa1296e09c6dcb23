//! The answer to `workspace`.

use std::path::Path;

use anyhow::{Result, bail};
use serde_json::{Value, json};

use crate::options::CargoArgs;
use crate::report::format::json::render;
use crate::workspace::{Package, Workspace, dir_of, kind_of};

const NAMES_A_LIST: usize = 40;

/// The members as one line of JSON, as many as fit in `max_bytes`.
pub async fn overview(dir: &Path, args: &CargoArgs, max_bytes: usize) -> Result<String> {
    let workspace = Workspace::load(dir, args).await?;
    if let Some(rejection) = &workspace.rejection {
        bail!("cargo cannot read the workspace, and `check` shows where: {rejection}");
    }
    let mut members: Vec<&Package> = workspace.packages.iter().collect();
    members.sort_by_key(|package| dir_of(package));
    let mut overview = json!({"root": workspace.root.to_string_lossy(), "packages": [], "more": members.len()});
    let mut room = max_bytes.checked_sub(render(&overview).len());
    let fits = |package: &Value| {
        room = room.and_then(|room| room.checked_sub(render(package).len() + 1));
        room.is_some()
    };
    let packages: Vec<Value> = members.iter().map(|package| describe(package, &workspace)).take_while(fits).collect();
    match (members.len() - packages.len(), overview.as_object_mut()) {
        (0, Some(fields)) => _ = fields.shift_remove("more"),
        (more, _) => overview["more"] = json!(more),
    }
    overview["packages"] = Value::Array(packages);
    Ok(render(&overview))
}

fn describe(package: &Package, workspace: &Workspace) -> Value {
    let targets = package.targets.iter().filter_map(|target| match kind_of(target) {
        "build" => None,
        "lib" => Some("lib".to_owned()),
        kind => Some(format!("{kind}:{}", target.name)),
    });
    let mut description =
        json!({"name": package.name, "dir": workspace.relative(dir_of(package)), "targets": capped(targets.collect())});
    if !package.features.is_empty() {
        description["features"] = json!(capped(package.features.keys().cloned().collect()));
    }
    description
}

fn capped(mut names: Vec<String>) -> Vec<String> {
    if names.len() > NAMES_A_LIST {
        let rest = names.split_off(NAMES_A_LIST);
        names.push(format!("… {} more", rest.len()));
    }
    names
}
