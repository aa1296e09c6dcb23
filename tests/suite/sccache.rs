//! The real sccache as the compiler's wrapper.

use serde_json::Value;

use crate::support::report::column;
use crate::support::*;

/// A project with a cache and a server of its own, which the first compilation starts.
struct Cached(Project);

impl Cached {
    fn new(project: Project) -> Cached {
        let [cache, socket, config] = ["cache", "socket", "none"].map(|it| project.outside(it));
        let project = project
            .with_env("RUSTC_WRAPPER", "sccache")
            .with_env("SCCACHE_DIR", cache)
            .with_env("SCCACHE_SERVER_UDS", socket)
            .with_env("SCCACHE_CONF", config)
            // Otherwise it leaves the members to rustc.
            .with_env("CARGO_INCREMENTAL", "0");
        project.exec("sccache --version");
        Cached(project)
    }

    fn hits(&self) -> u64 {
        let stats = self.0.exec("sccache --show-stats --stats-format json").out;
        let stats: Value = serde_json::from_str(&stats).unwrap();
        stats["stats"]["cache_hits"]["counts"]["Rust"]
            .as_u64()
            .unwrap_or(0)
    }
}

impl Drop for Cached {
    fn drop(&mut self) {
        self.0.try_sh("sccache --stop-server");
    }
}

#[test]
fn a_cached_compilation_gives_the_same_report_and_the_server_outlives_a_check() {
    let cached = Cached::new(Project::lib(UNUSED_MUT).with_dep("", CLEAN));
    let project = &cached.0;
    let reports =
        || ["check", "clippy", "test"].map(|it| project.report(&[it])["diagnostics"].clone());
    let cold = reports();
    assert_has(&cold[0], "unused_mut");
    project.sh("rm -r target");
    let hits = cached.hits();
    assert_eq!(reports(), cold);
    assert!(cached.hits() >= hits + 4);
}

#[test]
fn the_mirror_and_the_working_tree_get_their_own_results() {
    let cached = Cached::new(Project::lib(UNUSED_MUT).with_dep("", CLEAN).committed());
    let project = &cached.0;
    project.write("src/lib.rs", format!("use std::fmt;\n{UNUSED_MUT}"));
    for checker in ["check", "test", "check"] {
        let report = project.report(&[checker, "--baseline", "HEAD"]);
        assert_eq!(column(&report, "code"), ["unused_imports"]);
        assert_eq!(report["baseline"]["known"], 1);
        project.sh("rm -r target");
    }
    assert!(cached.hits() > 0);
}

#[test]
fn what_the_audit_discards_does_not_come_back_from_the_cache() {
    let reads_file = r#"#[proc_macro] pub fn read(_: TokenStream) -> TokenStream {
        let dir = std::env::var("CARGO_MANIFEST_DIR").unwrap();
        std::fs::read_to_string(dir + "/value.txt").unwrap().parse().unwrap() }"#;
    let source = "pub const N: u8 = pm::read!();\n";
    let cached = Cached::new(
        Project::lib(source)
            .with_proc_macro(reads_file)
            .with("value.txt", "1"),
    );
    let project = &cached.0;
    let status = || project.report(&["--lib"])["status"].clone();
    assert_eq!(status(), "ok");
    project.move_in("src/lib.rs", BROKEN);
    assert_eq!(status(), "failed");
    project.move_in("src/lib.rs", source);
    assert_eq!(status(), "ok");

    // Sccache does not know of this file either.
    project.write("value.txt", "true");
    for _ in 0..2 {
        assert_eq!(status(), "failed");
        project.sh("rm -rf target/cargo-diag/failures");
    }
    project.write("value.txt", "2");
    assert_eq!(status(), "ok");
    // Cargo builds again by itself here, with sources that the cache has seen.
    project.write("value.txt", "true");
    project.write("src/lib.rs", source);
    assert_eq!(status(), "failed");
}
