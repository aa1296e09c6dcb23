//! The other files that a source names: as modules, with `include!` and its kin, or with `#[path]`.

use std::path::{Path, PathBuf};

use memchr::memmem;

use super::cfg::Predicate;
use super::tokens::{Token, Tokens, tokenize, unquote};
use crate::workspace::{Workspace, manifest_dir, paths};

/// A longer argument of `include!` is no plain path.
const MAX_PATH_TOKENS: usize = 64;

/// The paths as they are written, which is relative to the source's directory. `variable` answers
/// `env!`.
pub fn included_paths(text: &str, variable: &dyn Fn(&str) -> Option<String>) -> Vec<String> {
    if !text.contains("include") && !text.contains("path") {
        return Vec::new();
    }
    let tokens = tokenize(text);
    let mut paths = Vec::new();
    for (index, token) in tokens.iter().enumerate() {
        let argument = match (token.text, tokens.text(index + 1)) {
            ("include" | "include_str" | "include_bytes", "!") => tokens.inside(index + 2),
            ("path", "=") if tokens.text(index + 2).ends_with(".rs\"") => tokens.tree(index + 2),
            _ => continue,
        };
        if argument.len() < MAX_PATH_TOKENS {
            paths.extend(concatenate(argument, variable).filter(|path| !path.is_empty()));
        }
    }
    paths
}

/// Lists the files that `text`, which is all or a part of `file`, includes.
pub fn included_files(text: &str, file: &Path, workspace: &Workspace) -> Vec<PathBuf> {
    let package_dir = workspace.member_containing(file).map(manifest_dir);
    let names = included_paths(text, &|variable| match variable {
        "CARGO_MANIFEST_DIR" => Some(package_dir?.display().to_string()),
        _ => None,
    });
    let files = names.iter().map(|name| file.with_file_name(name));
    files.map(|path| paths::normalize(&path)).collect()
}

/// Joins the strings and variables among the tokens, as `concat!` would.
fn concatenate(tokens: &[Token], variable: &dyn Fn(&str) -> Option<String>) -> Option<String> {
    let mut path = String::new();
    for (index, token) in tokens.iter().enumerate() {
        match unquote(token.text) {
            Some(name) if tokens.text_before(index, 3) == "env" => path += &variable(name)?,
            Some(text) => path += &text.replace("\\\\", "\\"),
            None => {}
        }
    }
    Some(path)
}

/// Whether the tokens have a `mod name;`, at any depth.
pub fn declares_module_file(tokens: &[Token]) -> bool {
    (0..tokens.len()).any(|it| tokens.text(it) == "mod" && tokens.text(it + 2) == ";")
}

/// A file that another takes in as code.
pub struct ModuleFile {
    /// The offset of its declaration.
    pub declared_at: usize,
    /// The modules from the declaring file down to it.
    pub names: Vec<String>,
    /// It is the first of these that exists.
    pub candidates: Vec<PathBuf>,
    /// Where its own modules lie.
    pub dir: PathBuf,
    /// From the `cfg_attr`s that choose a module's file.
    pub chosen_if: Predicate,
}

impl ModuleFile {
    fn at_path(
        declared_at: usize,
        names: Vec<String>,
        path: PathBuf,
        chosen_if: Predicate,
    ) -> ModuleFile {
        ModuleFile {
            declared_at,
            names,
            dir: path.parent().unwrap_or(&path).to_owned(),
            candidates: vec![path],
            chosen_if,
        }
    }
}

/// The files that `file` takes in as modules or with `include!`. `dir` is where its modules lie.
pub fn module_files(text: &str, file: &Path, dir: &Path) -> Vec<ModuleFile> {
    let is_keyword = |start: usize| text[start + "mod".len()..].starts_with(char::is_whitespace);
    if !memmem::find_iter(text.as_bytes(), "mod").any(is_keyword) && !text.contains("include!") {
        return Vec::new();
    }
    let tokens = tokenize(text);
    let file_dir = file.parent().unwrap_or(file);
    let mut found = Vec::new();
    // The `#[path]`s of the next item, each with its condition.
    let mut paths: Vec<(Predicate, &str)> = Vec::new();
    // The end, the directory and the name of each inline module around the token.
    let mut inline: Vec<(usize, PathBuf, &str)> = Vec::new();
    for (index, token) in tokens.iter().enumerate() {
        inline.pop_if(|(end, ..)| *end <= index);
        let base_of_names = inline.last().map_or(dir, |(_, inner, _)| inner);
        let base_of_paths = inline.last().map_or(file_dir, |(_, inner, _)| inner);
        match token.text {
            "#" if tokens.text(index + 1) == "[" => {
                paths.extend(path_attribute(tokens.inside(index + 1)));
            }
            "mod" if tokens.is_name(index + 1) => {
                let name = tokens[index + 1].name();
                let mut own_dir = base_of_names.join(name);
                if tokens.text(index + 2) == "{" {
                    if let Some((_, path)) = paths.last() {
                        own_dir = base_of_paths.join(path);
                    }
                    inline.push((tokens.after(index + 2), own_dir, name));
                } else if tokens.text(index + 2) == ";" {
                    let around = inline.iter().map(|it| it.2);
                    let names: Vec<String> = around.chain([name]).map(str::to_owned).collect();
                    for (condition, path) in &paths {
                        let path = base_of_paths.join(path);
                        found.push(ModuleFile::at_path(
                            token.start,
                            names.clone(),
                            path,
                            condition.clone(),
                        ));
                    }
                    if paths.iter().all(|(it, _)| *it != Predicate::ALWAYS) {
                        found.push(ModuleFile {
                            declared_at: token.start,
                            names,
                            candidates: vec![own_dir.with_extension("rs"), own_dir.join("mod.rs")],
                            dir: own_dir,
                            chosen_if: Predicate::all(paths.drain(..).map(|(it, _)| it.negated())),
                        });
                    }
                }
            }
            "include" if tokens.are_at(index + 1, &["!", "("]) => {
                if let Some(path) = unquote(tokens.text(index + 3)) {
                    let path = file_dir.join(path);
                    let names = inline.iter().map(|it| it.2.to_owned()).collect();
                    found.push(ModuleFile::at_path(
                        token.start,
                        names,
                        path,
                        Predicate::ALWAYS,
                    ));
                }
            }
            ";" | "{" | "}" => paths.clear(),
            _ => {}
        }
    }
    found
}

/// Reads `path = "…"`, also in a `cfg_attr`.
fn path_attribute<'a>(attribute: &[Token<'a>]) -> Option<(Predicate, &'a str)> {
    let path_in = |tokens: &[Token<'a>]| match tokens {
        [name, _, value] if name.text == "path" => unquote(value.text),
        _ => None,
    };
    if attribute.text(0) != "cfg_attr" {
        return Some((Predicate::ALWAYS, path_in(attribute)?));
    }
    let arguments = attribute.inside(1).split_list(",");
    let path = arguments.iter().skip(1).find_map(|it| path_in(it))?;
    Some((Predicate::parse(arguments[0])?, path))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::workspace::paths::slashed;

    #[test]
    fn literals_and_variables_are_joined() {
        let text = r#"
            #![doc = include_str!("../A.md")] // include!("no")
            #[path = "b.rs"] mod b;
            include!(concat!(env!("DIR"), "/c.rs"));
            include!(env!("UNSET"));"#;
        let variable = |name: &str| name.strip_prefix("DIR").map(|_| "/d".to_owned());
        assert_eq!(
            included_paths(text, &variable),
            ["../A.md", "b.rs", "/d/c.rs"]
        );
    }

    #[test]
    fn a_module_lies_where_its_name_or_its_path_says() {
        let text = r#"
            mod r#type;
            #[cfg_attr(unix, path = "unix.rs")] mod os;
            mod inline { #[path = "other.rs"] mod b; }
            include!("generated.rs");"#;
        let files = module_files(text, Path::new("src/a.rs"), Path::new("src/a"));
        let row = |it: &ModuleFile| format!("{} if {}\n", slashed(&it.candidates[0]), it.chosen_if);
        insta::assert_snapshot!(files.iter().map(row).collect::<String>(), @"
        src/a/type.rs if all()
        src/unix.rs if unix
        src/a/os.rs if not(unix)
        src/a/inline/other.rs if all()
        src/generated.rs if all()
        ");
    }
}
