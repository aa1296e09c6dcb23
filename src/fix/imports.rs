//! How code shows that it uses an import. A trait is used without being named.

use crate::api::{Catalog, Export, Walk};
use crate::log::OrLog;
use crate::options::Job;
use crate::syntax::library::{Import, ItemKind};
use crate::tasks::blocking;
use crate::text::is_word_char;
use crate::workspace::WorkspaceState;

pub enum Usage {
    /// It has one of these words.
    Words(Vec<String>),
    /// Any code may use it.
    Unknown,
}

pub struct Traits<'a> {
    state: &'a WorkspaceState,
    job: &'a Job,
    /// Opened when it is first needed.
    catalog: Option<Option<Catalog>>,
}

impl<'a> Traits<'a> {
    pub fn new(state: &'a WorkspaceState, job: &'a Job) -> Traits<'a> {
        Traits { state, job, catalog: None }
    }

    pub async fn usage_of(&mut self, import: &Import) -> Usage {
        let Some(name) = import.path.last().filter(|_| import.name != "*") else { return Usage::Unknown };
        let mut words = vec![import.name.clone()];
        if !name.starts_with(char::is_uppercase) || !name.contains(char::is_lowercase) {
            return Usage::Words(words);
        }
        if self.catalog.is_none() {
            self.catalog = Some(Catalog::open(&self.state.workspace, self.job).await.or_log("look up an import"));
        }
        let catalog = self.catalog.as_ref().and_then(Option::as_ref);
        match blocking(|| catalog.and_then(|catalog| methods_of(&import.path, catalog))) {
            Some(methods) => words.extend(methods),
            None if self.is_own_type(name) => {}
            None => return Usage::Unknown,
        }
        if words.iter().any(|word| word == "write_fmt") {
            words.extend(["write", "writeln"].map(str::to_owned));
        }
        words.retain(|word| word != "_");
        Usage::Words(words)
    }

    fn is_own_type(&self, name: &str) -> bool {
        let sources = self.state.rust_sources();
        let declares = |keyword: &str| {
            let start = format!("{keyword} {name}");
            sources.iter().any(|file| file.text.split(&start).skip(1).any(|rest| !rest.starts_with(is_word_char)))
        };
        ["struct", "enum", "type"].into_iter().any(declares) && !declares("trait")
    }
}

/// None at all for an item that is no trait. `None` if the path is not found.
fn methods_of(path: &[String], catalog: &Catalog) -> Option<Vec<String>> {
    let (first, rest) = path.split_first()?;
    let is_named = |number: &usize| catalog.packages[*number].library.as_ref().is_some_and(|(name, _)| name == first);
    let package = (0..catalog.packages.len()).find(is_named)?;
    let Walk::Found(exports) = catalog.walk(Export::root(package, first), rest) else { return None };
    let mut methods = Vec::new();
    for export in exports {
        match catalog.item(export.def).kind {
            ItemKind::Trait => methods.extend(catalog.children(export.def).map(|(_, item)| item.name.clone())),
            ItemKind::Import => return None,
            _ => {}
        }
    }
    Some(methods)
}
