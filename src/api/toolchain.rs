//! The project's toolchain: its target triple, and the standard library's source, which comes from
//! the `rust-src` component or else from the pages of `rust-docs`.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use memchr::memchr;

use crate::log::OrLog;
use crate::process::{rustc_output, rustc_output_with_env};
use crate::tasks::blocking;
use crate::workspace::read_text;

/// How rustc's names for the standard library's files start. There is no such directory.
const VIRTUAL_ROOT: &str = "/rustc/";

#[derive(Clone)]
pub struct Toolchain {
    sysroot: PathBuf,
    pub triple: String,
    /// The lines of `rustc --print cfg`.
    pub cfg: BTreeSet<String>,
}

impl Toolchain {
    /// Asks the rustc that is used in `dir` about a target triple, or else about the host.
    pub async fn find(dir: &Path, triple: Option<&String>) -> Result<Toolchain> {
        let mut args = vec!["--print=sysroot".to_owned(), "--print=cfg".to_owned()];
        args.extend(triple.map(|triple| format!("--target={triple}")));
        let version = rustc_output(dir, vec!["-vV".to_owned()]);
        // A stable rustc leaves out the unstable `cfg`s, on which the atomics of `core` depend.
        let printed = rustc_output_with_env(dir, args, &[("RUSTC_BOOTSTRAP", "1")]);
        let (printed, version) = tokio::try_join!(printed, version)?;
        let mut lines = printed.lines().map(str::to_owned);
        let sysroot = lines.next().context("rustc did not name its sysroot")?;
        let host = version.lines().find_map(|line| line.strip_prefix("host: "));
        let host = host.context("rustc did not name its host")?;
        Ok(Toolchain {
            sysroot: sysroot.into(),
            triple: triple.cloned().unwrap_or(host.to_owned()),
            cfg: lines.collect(),
        })
    }

    /// Returns the directory of a standard crate, which is a virtual one without `rust-src`.
    pub fn std_dir(&self, name: &str) -> PathBuf {
        let real = self.sysroot.join("lib/rustlib/src/rust/library").join(name);
        if real.is_dir() {
            return real;
        }
        Path::new(VIRTUAL_ROOT).join("std/library").join(name)
    }

    /// Returns the file that holds the text of `path`. For a virtual one, that may be an HTML page.
    pub fn file_on_disk(&self, path: &Path) -> PathBuf {
        let Some((name, file)) = split_virtual_path(path) else {
            return path.to_owned();
        };
        let dir = self.std_dir(name);
        if dir.starts_with(VIRTUAL_ROOT) {
            let page = format!("share/doc/rust/html/src/{name}/{file}.html");
            return self.sysroot.join(page);
        }
        dir.join("src").join(file)
    }

    /// Reads a source file, which may be a virtual one.
    pub fn read(&self, path: &Path) -> Option<String> {
        let file = self.file_on_disk(path);
        let text = read_text(&file)?;
        if file.extension() == path.extension() {
            return Some(text);
        }
        source_in_page(&text)
    }
}

/// Splits `/rustc/HASH/library/core/src/cmp.rs` into `core` and `cmp.rs`.
fn split_virtual_path(path: &Path) -> Option<(&str, &str)> {
    let name = path.to_str().filter(|it| it.starts_with(VIRTUAL_ROOT))?;
    name.split_once("/library/")?.1.split_once("/src/")
}

/// Reads the files that foreign spans name. It looks for the toolchain only if one needs that.
pub struct ForeignSources<'a> {
    /// Where rustc runs, which selects the toolchain.
    dir: &'a Path,
    toolchain: Option<Toolchain>,
}

impl<'a> ForeignSources<'a> {
    pub fn new(dir: &'a Path) -> ForeignSources<'a> {
        ForeignSources {
            dir,
            toolchain: None,
        }
    }

    pub async fn read(&mut self, file: &Path) -> Option<String> {
        if !file.starts_with(VIRTUAL_ROOT) {
            return blocking(|| read_text(file));
        }
        if self.toolchain.is_none() {
            let found = Toolchain::find(self.dir, None).await;
            self.toolchain = found.or_log("find the toolchain");
        }
        blocking(|| self.toolchain.as_ref()?.read(file))
    }
}

/// Extracts the source that a page of rustdoc's shows, line for line.
pub fn source_in_page(page: &str) -> Option<String> {
    let mut rest = page.split_once("<pre class=\"rust\"><code>")?.1;
    let mut source = String::with_capacity(rest.len() / 2);
    let mut is_line_number = false;
    loop {
        let (text, tail) = rest.split_at(memchr(b'<', rest.as_bytes())?);
        if !is_line_number {
            push_html_text(&mut source, text);
        }
        let (tag, tail) = tail.split_at(memchr(b'>', tail.as_bytes())? + 1);
        if tag == "</code>" {
            return Some(source);
        }
        is_line_number = tag.ends_with("data-nosnippet>");
        rest = tail;
    }
}

/// Appends text from between HTML tags, and decodes the entities that rustdoc and mdBook write.
pub fn push_html_text(output: &mut String, mut html: &str) {
    const ENTITIES: [(&str, char); 6] = [
        ("&lt;", '<'),
        ("&gt;", '>'),
        ("&amp;", '&'),
        ("&quot;", '"'),
        ("&#39;", '\''),
        ("&#x27;", '\''),
    ];
    while let Some(start) = memchr(b'&', html.as_bytes()) {
        let (plain, rest) = html.split_at(start);
        let known = ENTITIES.iter().find(|(entity, _)| rest.starts_with(entity));
        let (entity, character) = known.unwrap_or(&("&", '&'));
        output.push_str(plain);
        output.push(*character);
        html = &rest[entity.len()..];
    }
    output.push_str(html);
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_page_loses_its_tags_and_line_numbers_and_is_decoded_once() {
        let page = concat!(
            r#"<pre class="rust"><code><a href=#1 data-nosnippet>1</a>"#,
            "<b>&amp;lt;</b> &&gt;</code>",
        );
        assert_eq!(super::source_in_page(page).unwrap(), "&lt; &>");
    }
}
