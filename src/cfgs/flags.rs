//! Finds the flags of cargo's that a caller can add to a call, so that it compiles all the gated
//! code that it has left out.

use std::collections::HashSet;
use std::sync::Arc;

use cargo_metadata::DependencyKind::Development;

use super::CfgPlanner;
use super::solver::{BaseFeatures, Solution, Solver, StepVariant};
use super::sources::Inclusion;
use super::touched::GatedCode;
use crate::checkers::{Configuration, Step, features, selected_members};
use crate::options::{CargoArgs, CheckerName};
use crate::workspace::{Package, Workspace};

/// Returns such flags as `--features a,b`, or `None` if no one set is known to do it.
pub async fn flags_to_add(
    gated: &[&GatedCode],
    plain: &Step,
    configuration: &Configuration,
    planner: &CfgPlanner,
) -> Option<String> {
    let workspace = &planner.state.workspace;
    let mut variants = Vec::new();
    for (dir, bans) in &planner.touched().await.bans {
        let own = gated.iter().filter(|code| code.package == *dir);
        let own: Vec<&Inclusion> = own.map(|code| &code.inclusions[0]).collect();
        if own.is_empty() {
            continue;
        }
        let member = workspace.member_in(dir)?;
        let mut solver = Solver::new(member, plain, configuration, planner)?;
        solver.bans.clone_from(bans);
        // What other members have turned on stays on.
        let compiled = &configuration.packages.get(dir)?.feature_sets;
        solver.plain_features = Arc::new(compiled.iter().flatten().cloned().collect());
        variants.push((member, joint_variant(&own, &solver).await?));
    }
    word_flags(&variants, plain, workspace)
}

/// Finds one variant of the plain step that compiles all of these.
async fn joint_variant(inclusions: &[&Inclusion], solver: &Solver<'_>) -> Option<StepVariant> {
    let mut seen = HashSet::new();
    let mut joint: Option<Solution> = None;
    for &inclusion in inclusions {
        let is_new = seen.insert(inclusion);
        if !is_new {
            continue;
        }
        let closest = solver.solutions(inclusion).await.into_iter().next()?;
        let Some(joint) = &mut joint else {
            joint = Some(closest);
            continue;
        };
        let is_joined = solver.try_join(joint, &closest, inclusion);
        if !is_joined {
            return None;
        }
    }
    Some(joint?.variant)
}

/// Words what the members' variants add to the plain step, unless that clashes with its own flags.
fn word_flags(
    variants: &[(&Package, StepVariant)],
    plain: &Step,
    workspace: &Workspace,
) -> Option<String> {
    let (first_member, first) = variants.first()?;
    let given = &plain.args;
    let has_feature_flags = given.all_features || !given.features.is_empty();
    let drops_defaults = first.base_features == BaseFeatures::None;
    // A local dev-dependency may turn the default features on again.
    let mut used = first_member.dependencies.iter();
    let may_get_defaults = used.any(|it| it.kind == Development && it.path.is_some());
    if variants.iter().any(|(_, it)| !it.is_compatible(first))
        || (drops_defaults && (has_feature_flags || may_get_defaults))
        || (first.has_debug_assertions.is_some() && (given.release || given.profile.is_some()))
        // The tests of another target triple cannot be run.
        || (first.triple.is_some() && !CheckerName::CONFIGURABLE.contains(&plain.checker))
    {
        return None;
    }

    let mut flags = Vec::new();
    let mut names: Vec<String> = first.features.iter().cloned().collect();
    if selected_members(given, workspace).count() > 1 {
        let changes_only_features =
            !drops_defaults && first.triple.is_none() && first.has_debug_assertions.is_none();
        let is_selection_ours = given.applied_defaults.packages && !has_feature_flags;
        if changes_only_features && !features::uses_resolver_1(workspace) {
            names = variants.iter().flat_map(qualified_features).collect();
        } else if variants.len() == 1 && is_selection_ours {
            flags.push(format!("-p {}", first_member.name));
        } else {
            return None;
        }
    }
    let mut added = CargoArgs {
        no_default_features: drops_defaults,
        release: first.has_debug_assertions == Some(false),
        target_triples: Vec::from_iter(first.triple.clone()),
        ..CargoArgs::default()
    };
    if !names.is_empty() {
        added.features.push(names.join(","));
    }
    let added = added.cfg_flags();
    if added.is_empty() || first.has_debug_assertions == Some(true) {
        return None;
    }
    flags.extend(added);
    Some(flags.join(" "))
}

/// Lists a variant's features as `member/feature`. Those of its dependencies have that form already.
fn qualified_features((member, variant): &(&Package, StepVariant)) -> Vec<String> {
    let qualified = |name: &String| {
        if name.contains('/') {
            name.clone()
        } else {
            format!("{}/{name}", member.name)
        }
    };
    variant.features.iter().map(qualified).collect()
}
