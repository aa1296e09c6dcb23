//! Tests of reading and editing manifests.

use std::path::Path;

use cargo_metadata::DependencyKind::{self, Build, Development, Normal};

use super::Manifest;
use super::edit::{self, Addition};
use crate::diagnostic::{Edit, splice};

/// Removes the first line break and the indentation of a fixture.
fn fixture(text: &str) -> String {
    let text = text.strip_prefix('\n').unwrap().trim_end_matches(' ');
    let indent = text.len() - text.trim_start_matches(' ').len();
    text.split_inclusive('\n')
        .map(|line| line.get(indent..).unwrap_or("\n"))
        .collect()
}

/// Checks what an edit makes of a manifest, with either kind of line ending.
#[track_caller]
fn assert_edit(edit: impl Fn(&Manifest) -> Option<Vec<Edit>>, before: &str, after: &str) {
    for ending in ["\n", "\r\n"] {
        let text = fixture(before).replace('\n', ending);
        let edits = edit(&Manifest::parse(&text).unwrap()).expect("there is no edit");
        assert!(edits.iter().all(|edit| splice::fits(edit, &text)));
        let edited = splice::splice(&text, &edits.iter().collect::<Vec<_>>());
        assert_eq!(edited, fixture(after).replace('\n', ending), "{ending:?}");
    }
}

#[track_caller]
fn assert_no_edit(edit: impl Fn(&Manifest) -> Option<Vec<Edit>>, text: &str) {
    assert_eq!(edit(&parse(text)), None);
}

fn parse(text: &str) -> Manifest {
    Manifest::parse(fixture(text)).unwrap()
}

fn enable(features: &[&str], kind: DependencyKind) -> impl Fn(&Manifest) -> Option<Vec<Edit>> {
    let features: Vec<String> = features.iter().map(ToString::to_string).collect();
    let is_active = |target: &str| target == "cfg(unix)";
    move |manifest| edit::add_features(manifest, "dep", &features, kind, &is_active)
}

fn add(addition: Addition, kind: DependencyKind) -> impl Fn(&Manifest) -> Option<Vec<Edit>> {
    move |manifest| edit::add_dependency(manifest, "dep", &addition, kind, &|_| true)
}

fn remove(manifest: &Manifest) -> Option<Vec<Edit>> {
    edit::remove_dependency(manifest, "dep")
}

fn mirrored(text: &str) -> Option<String> {
    let redirect = |path: &Path| path.to_str().unwrap().replace("/real", "/copy").into();
    edit::redirect_absolute_paths(&Manifest::parse(text).unwrap(), redirect)
}

#[test]
fn a_bare_version_becomes_an_inline_table_with_features() {
    assert_edit(
        enable(&["a", "b"], Normal),
        r#"
        [dependencies]
        dep = "1" # why
        "#,
        r#"
        [dependencies]
        dep = { version = "1", features = ["a", "b"] } # why
        "#,
    );
}

#[test]
fn an_inherited_dependency_gains_features() {
    assert_edit(
        enable(&["new"], Normal),
        r"
        [dependencies]
        dep = { workspace = true }
        ",
        r#"
        [dependencies]
        dep = { workspace = true, features = ["new"] }
        "#,
    );
}

#[test]
fn dotted_keys_gain_a_dotted_key() {
    assert_edit(
        enable(&["new"], Normal),
        r#"
        [dependencies]
        dep.workspace = true # shared
        other = "1"
        "#,
        r#"
        [dependencies]
        dep.workspace = true # shared
        dep.features = ["new"]
        other = "1"
        "#,
    );
}

#[test]
fn a_table_of_its_own_gains_a_line() {
    assert_edit(
        enable(&["new"], Normal),
        r#"
        [dependencies.dep]
          version = "1"

        [features]
        "#,
        r#"
        [dependencies.dep]
          version = "1"
          features = ["new"]

        [features]
        "#,
    );
}

#[test]
fn a_list_gains_only_the_missing_features() {
    assert_edit(
        enable(&["old", "new"], Normal),
        r#"
        [dependencies]
        dep = { version = "1", features = ["old"] }
        "#,
        r#"
        [dependencies]
        dep = { version = "1", features = ["old", "new"] }
        "#,
    );
}

#[test]
fn an_empty_list_gains_a_feature() {
    assert_edit(
        enable(&["new"], Normal),
        r#"
        [dependencies]
        dep = { features = [], version = "1" }
        "#,
        r#"
        [dependencies]
        dep = { features = ["new"], version = "1" }
        "#,
    );
}

#[test]
fn a_list_of_several_lines_gains_a_line() {
    assert_edit(
        enable(&["new"], Normal),
        r#"
        [dependencies]
        dep = { version = "1", features = [
            "old", # why
        ] }
        "#,
        r#"
        [dependencies]
        dep = { version = "1", features = [
            "old", # why
            "new",
        ] }
        "#,
    );
}

#[test]
fn a_feature_that_is_on_needs_no_edit() {
    assert_no_edit(
        enable(&["new"], Normal),
        r#"
        [dependencies]
        dep = { version = "1", features = ["new"] }
        "#,
    );
}

#[test]
fn a_feature_goes_under_the_active_target() {
    assert_edit(
        enable(&["new"], Normal),
        r#"
        [target.'cfg(windows)'.dependencies]
        dep = "1"

        [target.'cfg(unix)'.dependencies]
        dep = "2"
        "#,
        r#"
        [target.'cfg(windows)'.dependencies]
        dep = "1"

        [target.'cfg(unix)'.dependencies]
        dep = { version = "2", features = ["new"] }
        "#,
    );
}

#[test]
fn a_feature_for_tests_goes_to_the_dev_dependency() {
    assert_edit(
        enable(&["new"], Development),
        r#"
        [dependencies]
        dep = "1"

        [dev-dependencies]
        dep = "1"
        "#,
        r#"
        [dependencies]
        dep = "1"

        [dev-dependencies]
        dep = { version = "1", features = ["new"] }
        "#,
    );
}

#[test]
fn a_new_dependency_keeps_the_list_sorted() {
    assert_edit(
        add(Addition::Version("1".into()), Normal),
        r#"
        [dependencies]
        a = "1"
        b.version = "1"
        b.optional = true # why
        z = "1"
        "#,
        r#"
        [dependencies]
        a = "1"
        b.version = "1"
        b.optional = true # why
        dep = "1"
        z = "1"
        "#,
    );
}

#[test]
fn a_new_dependency_can_come_first() {
    assert_edit(
        add(Addition::Inherited, Normal),
        r#"
        [dependencies] # sorted
        z = "1"
        "#,
        r#"
        [dependencies] # sorted
        dep = { workspace = true }
        z = "1"
        "#,
    );
}

#[test]
fn a_missing_section_is_added_at_the_end() {
    assert_edit(
        add(
            Addition::Fields(vec![("path".into(), "../dep".into())]),
            Build,
        ),
        r#"
        [build-dependencies.other]
        version = "1"
        "#,
        r#"
        [build-dependencies.other]
        version = "1"

        [build-dependencies]
        dep = { path = "../dep" }
        "#,
    );
}

#[test]
fn nothing_is_added_to_an_inline_section() {
    assert_no_edit(
        add(Addition::Inherited, Normal),
        r#"
        dependencies = { a = "1" }
        "#,
    );
}

#[test]
fn a_dev_dependency_moves_with_its_comments() {
    assert_edit(
        add(Addition::From(Development), Normal),
        r#"
        [dependencies]
        a = "1"

        [dev-dependencies]
        b = "1"
        # Above.
        dep = "2" # Beside.
        z = "1"
        "#,
        r#"
        [dependencies]
        a = "1"
        # Above.
        dep = "2" # Beside.

        [dev-dependencies]
        b = "1"
        z = "1"
        "#,
    );
}

#[test]
fn a_table_is_copied_inline_and_is_no_longer_optional() {
    assert_edit(
        add(Addition::From(Normal), Build),
        r#"
        [build-dependencies]

        [dependencies.dep]
        version = "1"
        optional = true
        features = ["a"]
        "#,
        r#"
        [build-dependencies]
        dep = { version = "1", features = ["a"] }

        [dependencies.dep]
        version = "1"
        optional = true
        features = ["a"]
        "#,
    );
}

#[test]
fn a_feature_finds_the_old_spelling_of_a_section() {
    assert_edit(
        enable(&["new"], Development),
        r#"
        [dev_dependencies]
        dep = "1"
        "#,
        r#"
        [dev_dependencies]
        dep = { version = "1", features = ["new"] }
        "#,
    );
}

#[test]
fn a_removal_takes_whole_lines() {
    assert_edit(
        remove,
        r#"
        [dependencies]
        # Stays.
        dep = { version = "1", features = [
            "a",
        ] } # Goes.
        z = "1"
        "#,
        r#"
        [dependencies]
        # Stays.
        z = "1"
        "#,
    );
}

#[test]
fn a_removal_takes_each_dotted_key() {
    assert_edit(
        remove,
        r#"
        [dependencies]
        dep.workspace = true
        other = "1"
        dep.features = ["a"]

        [workspace.dependencies]
        dep = "1"
        "#,
        r#"
        [dependencies]
        other = "1"

        [workspace.dependencies]
        dep = "1"
        "#,
    );
}

#[test]
fn a_removal_takes_a_table_with_its_header() {
    assert_edit(
        remove,
        r#"
        [dependencies.dep]
        version = "1"
        features = ["a"]
        [features]
        "#,
        r"
        [features]
        ",
    );
}

#[test]
fn a_removal_covers_all_targets_and_one_kind_of_section() {
    assert_edit(
        remove,
        r#"
        [dev-dependencies]
        dep = "1"
        [target.'cfg(unix)'.dependencies]
        dep = "1"
        [target.'cfg(windows)'.dependencies]
        dep = "1"
        "#,
        r#"
        [dev-dependencies]
        dep = "1"
        [target.'cfg(unix)'.dependencies]
        [target.'cfg(windows)'.dependencies]
        "#,
    );
}

#[test]
fn a_removal_finds_the_old_spelling_of_a_section() {
    assert_edit(
        remove,
        r#"
        [dev_dependencies]
        dep = "1"
        "#,
        r"
        [dev_dependencies]
        ",
    );
}

#[test]
fn a_line_with_another_dependency_is_not_removed() {
    assert_no_edit(
        remove,
        r#"
        dependencies = { dep = "1", other = "1" }
        "#,
    );
}

#[test]
fn a_line_with_another_dependency_under_a_target_is_not_removed() {
    assert_no_edit(
        remove,
        r#"
        [target]
        'cfg(unix)'.dependencies = { dep = "1", other = "1" }
        "#,
    );
}

#[test]
fn absolute_paths_of_dependencies_lead_into_the_mirror() {
    let text = r#"
        [lib]
        path = "/real/lib.rs"

        [package.metadata.tool.dependencies]
        ignored = { path = "/real/ignored" }

        [dependencies]
        inline = { path = "/real/inline" } # why
        dotted.path = '/real/dotted'
        relative = { path = "../relative" }

        [target.'cfg(unix)'.build-dependencies.table]
        path = "/real/table"

        [workspace.dependencies]
        shared = { path = "/real/shared" }

        [patch.crates-io]
        patched = { path = "/real/patched" }

        [replace]
        "replaced:1.0.0" = { path = "/real/replaced" }
        "#;
    let expected = r#"
        [lib]
        path = "/real/lib.rs"

        [package.metadata.tool.dependencies]
        ignored = { path = "/real/ignored" }

        [dependencies]
        inline = { path = "/copy/inline" } # why
        dotted.path = "/copy/dotted"
        relative = { path = "../relative" }

        [target.'cfg(unix)'.build-dependencies.table]
        path = "/copy/table"

        [workspace.dependencies]
        shared = { path = "/copy/shared" }

        [patch.crates-io]
        patched = { path = "/copy/patched" }

        [replace]
        "replaced:1.0.0" = { path = "/copy/replaced" }
        "#;
    let drive = if cfg!(windows) { "C:" } else { "" };
    for ending in ["\n", "\r\n"] {
        let [text, expected] = [text, expected].map(|text| {
            fixture(text)
                .replace('\n', ending)
                .replace("/real", &format!("{drive}/real"))
                .replace("/copy", &format!("{drive}/copy"))
        });
        assert_eq!(mirrored(&text), Some(expected), "{ending:?}");
    }
}

#[test]
fn a_manifest_without_absolute_paths_is_not_rewritten() {
    let text = r#"
        [dependencies]
        relative = { path = "../relative" }
        "#;
    assert_eq!(mirrored(&fixture(text)), None);
}

#[test]
fn a_dependency_is_found_by_its_key_before_its_package() {
    let manifest = parse(
        r#"
        [workspace.dependencies]
        shared = "1"
        both = "1"
        [dependencies]
        alias = { package = "renamed", version = "1" }
        old = { package = "both", version = "1" }
        [target.'cfg(unix)'.dev-dependencies]
        both = "2"
        [patch.crates-io]
        patched = { path = "patched" }
        "#,
    );
    for (name, expected) in [
        ("shared", Some(2)),
        ("renamed", Some(5)),
        ("both", Some(8)),
        ("patched", None),
    ] {
        let line = manifest.dependency_span(name).map(|span| span.start.line);
        assert_eq!(line, expected, "{name}");
    }
}

#[test]
fn a_key_is_found_by_its_whole_path() {
    let manifest = parse(
        r#"
        [package]
        version = "1.0.0"
        [[bin]]
        version = "1"
        [dependecies]
        [target.'cfg(unix)'.dependencies]
        dep = { version = "1", feature = [] }
        "#,
    );
    for (key, expected) in [
        ("bin.0.version", Some(4)),
        ("dependecies", Some(5)),
        ("target.cfg(unix).dependencies.dep.feature", Some(7)),
        ("lib.version", None),
    ] {
        assert_eq!(manifest.line_of_key(key), expected, "{key}");
    }
}

#[test]
fn a_setting_is_found_by_its_value_or_else_its_key() {
    let manifest = parse(
        r#"
        [workspace.metadata.diag]
        checker = "clippy"
        exclude = ["a", "b"]
        "#,
    );
    for (names, expected) in [
        (&["checker", "b"][..], Some(r#"exclude = ["a", "b"]"#)),
        (&["checker"], Some(r#"checker = "clippy""#)),
        (&["other"], None),
    ] {
        let text = manifest
            .find_setting(names)
            .map(|bytes| &manifest.source.text[bytes]);
        assert_eq!(text, expected, "{names:?}");
    }
}

#[test]
fn build_scripts_follow_the_build_key() {
    for (text, expected) in [
        ("[workspace]", &[][..]),
        ("[package]", &["build.rs"]),
        ("package.build = true", &["build.rs"]),
        ("package.build = false", &[]),
        ("package.build = 'make.rs'", &["make.rs"]),
    ] {
        assert_eq!(
            Manifest::parse(text).unwrap().build_scripts(),
            expected,
            "{text}"
        );
    }
}

#[test]
fn only_a_member_with_a_workspace_key_may_inherit() {
    for (text, expected) in [
        ("package.version.workspace = true", true),
        ("dependencies.dep = { workspace = true }", true),
        ("package.description = 'No workspace.'", false),
        ("[workspace]", false),
    ] {
        assert_eq!(
            Manifest::parse(text).unwrap().may_inherit(),
            expected,
            "{text}"
        );
    }
}

#[test]
fn a_section_that_is_spelled_with_an_underscore_gets_no_twin() {
    assert_edit(
        add(Addition::Version("1".to_owned()), Development),
        r#"
        [dev_dependencies]
        a = "1"
        "#,
        r#"
        [dev_dependencies]
        a = "1"
        dep = "1"
        "#,
    );
    assert_edit(
        add(Addition::Version("1".to_owned()), Build),
        r#"
        [build_dependencies.a]
        version = "1"
        "#,
        r#"
        [build_dependencies.a]
        version = "1"

        [build_dependencies]
        dep = "1"
        "#,
    );
}
