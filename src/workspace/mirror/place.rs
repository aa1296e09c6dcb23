//! Where the mirror lies, and how cargo is pointed at it.

use std::borrow::Cow;
use std::fs::{self, File, TryLockError};
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result};
use percent_encoding::{AsciiSet, CONTROLS, utf8_percent_encode};

use super::fill::{self, Content, Overlay};
use super::layout::Layout;
use crate::options::CargoArgs;
use crate::tasks::blocking;
use crate::workspace::files::{LOCK_FILE, MANIFEST};
use crate::workspace::locate::find_manifest;
use crate::workspace::metadata::{Workspace, dir_of};
use crate::workspace::stamp::content_hash;
use crate::workspace::{git, paths};

/// As cargo spells a folder in a package's id.
const URL_PATH: &AsciiSet =
    &CONTROLS.add(b' ').add(b'"').add(b'#').add(b'%').add(b'<').add(b'>').add(b'?').add(b'`').add(b'{').add(b'}');
const CONFIGURATION: &str = "config.toml";
/// Names the manifests and the lock file for which the mirror's own lock file was brought up to date.
const RESOLVED: &str = "resolved";

/// Which folder stands for which.
#[derive(Clone)]
pub struct Reflection {
    home: PathBuf,
    layout: Layout,
}

impl Reflection {
    fn of(workspace: &Workspace) -> Reflection {
        let dependencies = workspace.packages.iter().flat_map(|package| &package.dependencies);
        let local = dependencies.filter_map(|dependency| Some(dependency.path.as_ref()?.as_std_path()));
        let in_repository = local.filter(|dir| workspace.repository.as_ref().is_some_and(|top| dir.starts_with(top)));
        let mut scope = workspace.root.clone();
        for dir in workspace.packages.iter().map(dir_of).chain(in_repository) {
            while !dir.starts_with(&scope) && scope.pop() {}
        }
        let repository = workspace.repository.as_deref().filter(|top| scope.starts_with(top));
        let top = repository.or(scope.parent()).unwrap_or(&scope).to_owned();
        let name = format!("cargo-diag/mirror-{:x}", content_hash(workspace.root.as_os_str().as_encoded_bytes()) >> 32);
        let home = workspace.build_dir.join(name);
        // Cargo looks for no workspace above a folder of this name.
        let copy = home.join("target/package").join(top.file_name().unwrap_or("top".as_ref()));
        Reflection { home, layout: Layout { scope, top, copy } }
    }

    /// The mirror, if it has the lock file that the present manifests need.
    pub fn if_resolved(workspace: &Workspace) -> Option<Reflection> {
        let reflection = Reflection::of(workspace);
        (fs::read_to_string(reflection.home.join(RESOLVED)).ok()? == resolution_key(workspace)).then_some(reflection)
    }

    /// The folder outside of which nothing is copied.
    pub fn scope(workspace: &Workspace) -> PathBuf {
        Reflection::of(workspace).layout.scope
    }

    pub fn copy_of(&self, real: &Path) -> PathBuf {
        self.layout.copy_of(real)
    }

    pub fn original_of(&self, copy: &Path) -> PathBuf {
        copy.strip_prefix(&self.layout.copy).map_or(copy.to_owned(), |within| self.layout.top.join(within))
    }

    /// What cargo says about the mirror, as if it were about the real files.
    pub fn as_real<'a>(&self, text: &'a str) -> Cow<'a, str> {
        if !text.contains("cargo-diag") {
            return text.into();
        }
        let [copy, top] = [&self.layout.copy, &self.layout.top].map(|dir| dir.to_string_lossy());
        let url = |dir: &str| format!("file://{}", utf8_percent_encode(dir, URL_PATH));
        text.replace(&url(&copy), &url(&top)).replace(&*copy, &top).into()
    }
}

fn resolution_key(workspace: &Workspace) -> String {
    let members = workspace.packages.iter().map(|member| member.manifest_path.as_std_path().to_owned());
    let files = [LOCK_FILE, MANIFEST].map(|name| workspace.root.join(name)).into_iter().chain(members);
    format!("{:x}", content_hash(&files.flat_map(|file| fs::read(file).unwrap_or_default()).collect::<Vec<u8>>()))
}

/// The right to fill the mirror and to run cargo in it. Each workspace has one, which bounds its size.
pub struct Mirror {
    pub reflection: Reflection,
    _lock: File,
}

impl Mirror {
    pub async fn open(workspace: &Workspace) -> Result<Mirror> {
        let reflection = Reflection::of(workspace);
        let create = || {
            workspace.create_own_dir()?;
            fs::create_dir_all(&reflection.layout.copy)?;
            File::create(reflection.home.join("lock"))
        };
        let lock = blocking(create).with_context(|| format!("cannot create {}", reflection.home.display()))?;
        while let Err(TryLockError::WouldBlock) = lock.try_lock() {
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
        Ok(Mirror { reflection, _lock: lock })
    }

    /// Makes it hold the working tree with `overlay` on top. Only what differs is written.
    pub async fn fill(&self, workspace: &Workspace, mut overlay: Overlay) -> Result<()> {
        let (home, Layout { scope, .. }) = (&self.reflection.home, &self.reflection.layout);
        let ignored = match &workspace.repository {
            Some(_) => git::ignored_folders(scope).await,
            None => Default::default(),
        };
        blocking(|| {
            let lock_file = workspace.root.join(LOCK_FILE);
            let changes_resolution = overlay.keys().any(|file| file.ends_with(MANIFEST) || file.ends_with(LOCK_FILE));
            // Resolving again would ask the registry each time.
            if !changes_resolution && Reflection::if_resolved(workspace).is_some() {
                let resolved = fs::read(self.reflection.copy_of(&lock_file)).ok();
                overlay.extend(resolved.map(|bytes| (lock_file, Content::File { bytes, is_executable: false })));
            }
            fs::write(home.join(RESOLVED), "")?;
            let packages = fill::fill(&self.reflection.layout, workspace, overlay, &ignored)?;
            Ok(fs::write(home.join(CONFIGURATION), self.configuration(&packages))?)
        })
    }

    /// Cargo names a package's artifacts after its path within the workspace, so the copy's would
    /// replace the user's, and pass for fresh there. Another profile gives them names of their own.
    fn configuration(&self, packages: &[String]) -> String {
        let units = 257 + content_hash(self.reflection.home.as_os_str().as_encoded_bytes()) % 30_000;
        let overrides: String =
            packages.iter().map(|name| format!("{} = {{ codegen-units = {units} }}\n", quoted(name))).collect();
        format!("[profile.dev.package]\n{overrides}[profile.release.package]\n{overrides}")
    }

    /// Whether this is cargo's remark on a package of ours that the revision does not use.
    pub fn is_own_warning(message: &str) -> bool {
        message.starts_with("profile package spec `") && message.contains("did not match any packages")
    }

    /// The flags that make cargo, started in the real `dir`, check the mirror. It may update the lock file there.
    /// `has_products` if the command puts programs or documentation in the target directory.
    pub fn arguments(
        &self,
        mut args: CargoArgs,
        dir: &Path,
        workspace: &Workspace,
        has_products: bool,
    ) -> Result<CargoArgs> {
        let Reflection { home, .. } = &self.reflection;
        let manifest = args
            .manifest_path
            .as_ref()
            .map_or_else(|| find_manifest(dir), |path| Ok(paths::normalize(&dir.join(path))))?;
        let copies = [manifest, workspace.root.join(MANIFEST)].map(|manifest| self.reflection.copy_of(&manifest));
        args.manifest_path = copies.iter().find(|manifest| manifest.is_file()).cloned();
        args.manifest_path.as_ref().context("it has no Cargo.toml there")?;
        args.offline |= args.frozen;
        (args.locked, args.frozen, args.further.open, args.further.artifact_dir) = (false, false, false, None);
        args.further.config.push(home.join(CONFIGURATION).to_string_lossy().into_owned());
        // The dependencies are shared, and the user's products stay. An older cargo cannot do both at once.
        if workspace.knows_build_dir {
            args.further.config.push(format!("build.build-dir={}", quoted(&workspace.build_dir.to_string_lossy())));
        }
        if workspace.knows_build_dir || has_products {
            args.target_dir = Some(home.join("products"));
        }
        Ok(args)
    }

    /// The lock file that cargo has brought up to date, which is kept for the next time.
    pub fn keep_resolution(&self, workspace: &Workspace) -> Result<String> {
        let resolved = fs::read_to_string(self.reflection.copy_of(&workspace.root.join(LOCK_FILE)))?;
        fs::write(self.reflection.home.join(RESOLVED), resolution_key(workspace))?;
        Ok(resolved)
    }
}

/// JSON's strings are TOML's too.
fn quoted(text: &str) -> String {
    serde_json::Value::from(text).to_string()
}
