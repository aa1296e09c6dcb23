//! Asks rust-analyzer where each word leads before a rename and after it. If all lead where they
//! did, the rename has changed no meaning.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::ops::Range;

use anyhow::{Context, Result, bail};
use lsp_types::request::{GotoDeclaration, GotoDefinition, Request};
use lsp_types::{Location, Url};
use serde_json::json;

use super::draft::{Draft, Status, Version, Word};
use crate::analyzer::DiskAnalyzer;
use crate::analyzer::positions::PositionMap;
use crate::diagnostic::Text;
use crate::syntax::{Medium, Token, Tokens, lex, tokenize};
use crate::tasks::blocking;
use crate::text::bom_length;
use crate::workspace::WorkspaceState;

/// A definition to which a word leads.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
enum Target {
    /// An offset in one of the draft's files.
    Own(Text, usize),
    /// A line and a character in a file that the rename does not change.
    Other(Url, u32, u32),
}

/// The targets of some words, by the word's index.
type Targets = BTreeMap<usize, BTreeSet<Target>>;

#[derive(Clone, Copy, PartialEq)]
enum Cfgs {
    AsConfigured,
    /// Each `#[cfg]` is blanked. This reveals gated code, but may pick the wrong one of two twins.
    Ignored,
}

pub struct Prover<'a> {
    analyzer: &'a mut DiskAnalyzer,
    state: &'a WorkspaceState,
    /// The original targets of the words in code that is switched off.
    gated: Targets,
}

impl<'a> Prover<'a> {
    pub fn new(analyzer: &'a mut DiskAnalyzer, state: &'a WorkspaceState) -> Prover<'a> {
        Prover {
            analyzer,
            state,
            gated: Targets::new(),
        }
    }

    /// Fails if the rename changes what a word means in the code that rust-analyzer sees.
    /// `has_begun` says that the user has renamed some words already.
    pub async fn prove_active_code(&mut self, draft: &Draft, has_begun: bool) -> Result<()> {
        let asked = draft.select(|word| !word.is_in_docs() && word.status != Status::Open);
        let original = draft.original();
        let mut before = self
            .ask(&asked, draft, &original, Cfgs::AsConfigured)
            .await?;
        for (index, word) in draft.words.iter().enumerate() {
            let is_hidden = match word.status {
                Status::Open => true,
                Status::Namesake => false,
                _ => word.is_gated && !word.is_in_docs(),
            };
            if is_hidden && word.occurrence.enclosure.is_none() {
                self.gated.insert(index, BTreeSet::new());
            }
        }
        if has_begun {
            // With the old name put back, a renamed pattern or member of an `impl` declares itself.
            before.retain(|index, targets| {
                draft.words[*index].status != Status::NewName
                    || !targets.iter().any(|it| word_at(it, draft) == Some(*index))
            });
        }
        before.retain(|_, targets| !targets.is_empty());
        self.compare(&before, draft, Cfgs::AsConfigured).await
    }

    /// Renames the open words that lead to the item once the `cfg`s are ignored.
    pub async fn infer_gated_words(&mut self, draft: &mut Draft) -> Result<()> {
        let asked: Vec<usize> = self.gated.keys().copied().collect();
        if asked.is_empty() {
            return Ok(());
        }
        self.blank_other_files(draft);
        self.gated = self
            .ask(&asked, draft, &draft.original(), Cfgs::Ignored)
            .await?;
        let leads_to = |index: usize, is_wanted: &dyn Fn(usize) -> bool| {
            let targets = self.gated.get(&index).into_iter().flatten();
            targets.filter_map(|it| word_at(it, draft)).any(is_wanted)
        };
        let is_renamed = |index: usize| draft.words[index].is_renamed();
        // A call leads to the member of an `impl`, and that to the trait's.
        let is_item = |index: usize| is_renamed(index) || leads_to(index, &is_renamed);
        let is_open = |index: &usize| {
            let word = &draft.words[*index];
            // Anywhere in a link or a string, the answer is about the end of the path.
            word.status == Status::Open
                && (word.medium() == Medium::Code || !word.occurrence.is_qualifier)
        };
        let open = asked.into_iter().filter(is_open);
        let (ours, others): (Vec<usize>, Vec<usize>) = open.partition(|it| leads_to(*it, &is_item));
        // If gated code binds the name to something else, only the compiler can tell which is meant.
        let binds_name = |word: &Word| word.occurrence.is_import || word.declaration().is_some();
        let has_rival = others.iter().any(|it| binds_name(&draft.words[*it]));
        for index in ours {
            let word = &mut draft.words[index];
            if !has_rival || word.medium() == Medium::DocLink {
                word.status = Status::Inferred;
            }
        }
        Ok(())
    }

    /// Fails if the rename changes what a word means in code that is switched off.
    pub async fn prove_gated_code(&mut self, draft: &Draft) -> Result<()> {
        let mut before = self.gated.clone();
        before.retain(|index, targets| !targets.is_empty() && !draft.words[*index].is_in_docs());
        self.compare(&before, draft, Cfgs::Ignored).await
    }

    /// The words that were found in code that is switched off.
    pub fn gated_words(&self) -> Vec<usize> {
        self.gated.keys().copied().collect()
    }

    async fn compare(&mut self, before: &Targets, draft: &Draft, cfgs: Cfgs) -> Result<()> {
        let asked: Vec<usize> = before.keys().copied().collect();
        let version = draft.renamed();
        let after = self.ask(&asked, draft, &version, cfgs).await?;
        let settle = |target: &Target| match target {
            Target::Own(file, offset) => {
                let now = version.bytes_now(file, *offset..*offset).start;
                Target::Own(file.clone(), version.original_offset(file, now))
            }
            Target::Other(..) => target.clone(),
        };
        for (index, targets) in before {
            let now = &after[index];
            // A word that leads nowhere is an error, which is for the compiler to find.
            if now.is_empty() || targets.iter().all(|it| now.contains(&settle(it))) {
                continue;
            }
            let word = &draft.words[*index];
            // An import may bring in several items of one name, of which the others stay.
            if word.occurrence.is_import && word.is_renamed() {
                continue;
            }
            let Draft { old, new, .. } = draft;
            let at = draft.span(word);
            match word.status {
                Status::NewName => bail!("`{new}` at {at} would no longer mean what it does"),
                Status::Sure | Status::Inferred => {
                    let mut others = now.iter().filter_map(|it| word_at(it, draft));
                    let other = others.find(|it| !draft.words[*it].is_renamed());
                    let other = other.map_or("another item".to_owned(), |it| {
                        format!("the one at {}", draft.span(&draft.words[it]))
                    });
                    bail!("at {at}, `{new}` would mean {other}")
                }
                _ => bail!("`{old}` at {at} would no longer mean what it does"),
            }
        }
        Ok(())
    }

    /// Shows rust-analyzer a version of the texts, and asks where some words lead in it.
    async fn ask(
        &mut self,
        asked: &[usize],
        draft: &Draft,
        version: &Version,
        cfgs: Cfgs,
    ) -> Result<Targets> {
        let mut targets = Targets::new();
        if asked.is_empty() {
            return Ok(targets);
        }
        let mut files: HashMap<Url, (&Text, PositionMap)> = HashMap::new();
        let mut uris: HashMap<&Text, Url> = HashMap::new();
        for (name, text) in version
            .texts
            .iter()
            .filter(|(name, _)| name.ends_with(".rs"))
        {
            let path = self.state.workspace.absolute(name);
            let document = match cfgs {
                Cfgs::AsConfigured => self.analyzer.alter(&path, text),
                Cfgs::Ignored => self.analyzer.alter(&path, &without_cfgs(text)),
            };
            let document = document.with_context(|| format!("{name} has no URI"))?;
            uris.insert(name, document.uri.clone());
            files.insert(document.uri, (name, self.analyzer.positions(document.text)));
        }
        let mut askers = Vec::new();
        let mut requests = Vec::new();
        for &index in asked {
            targets.insert(index, BTreeSet::new());
            let word = &draft.words[index];
            let Some(uri) = uris.get(&word.file) else {
                continue;
            };
            // Only this request leads from the member of an `impl` to the trait's.
            let method = match word.declaration() {
                Some(_) => GotoDeclaration::METHOD,
                None => GotoDefinition::METHOD,
            };
            let text = &version.texts[&word.file];
            for offset in name_offsets(text, version.bytes_now(&word.file, word.bytes())) {
                let position = files[uri].1.position(offset - bom_length(text));
                let params = json!({"textDocument": {"uri": uri}, "position": position});
                askers.push(index);
                requests.push((method, params));
            }
        }
        let answers = self.analyzer.request_all(&requests).await?;
        for (index, answer) in askers.into_iter().zip(answers) {
            let locations = serde_json::from_value::<Vec<Location>>(answer.unwrap_or_default());
            for Location { uri, range } in locations.unwrap_or_default() {
                let target = match files.get(&uri) {
                    // The last byte is the name's, while the first may be that of an `r#`.
                    Some((name, positions)) => {
                        let end = positions.offset(range.end) + bom_length(&version.texts[*name]);
                        let last = version.original_offset(name, end.saturating_sub(1));
                        Target::Own((*name).clone(), last)
                    }
                    None => Target::Other(uri, range.start.line, range.start.character),
                };
                targets.entry(index).or_default().insert(target);
            }
        }
        Ok(targets)
    }

    /// Blanks the `cfg`s of the other files in the gated words' packages, since those declare the
    /// modules and the types.
    fn blank_other_files(&mut self, draft: &Draft) {
        let workspace = &self.state.workspace;
        let package =
            |file: &str| Some(&workspace.member_containing(&workspace.absolute(file))?.id);
        let files = self.gated.keys().map(|it| &draft.words[*it].file);
        let packages: BTreeSet<_> = files.map(|file| package(file)).collect();
        for source in self.state.rust_sources() {
            if source.text.contains("cfg") && packages.contains(&package(&source.name)) {
                let text = blocking(|| without_cfgs(&source.text));
                self.analyzer
                    .alter(&workspace.absolute(&source.name), &text);
            }
        }
    }
}

fn word_at(target: &Target, draft: &Draft) -> Option<usize> {
    match target {
        Target::Own(file, offset) => draft.find(file, *offset),
        Target::Other(..) => None,
    }
}

/// Where to ask about a word: in the middle of each name, of which an expanded shorthand has two.
fn name_offsets(text: &str, bytes: Range<usize>) -> impl Iterator<Item = usize> {
    let names = lex(&text[bytes.clone()]).filter(Token::is_name);
    names.map(move |it| text.floor_char_boundary(bytes.start + it.start + it.text.len() / 2))
}

/// The text with spaces in place of each `#[cfg]`, so that every offset holds.
fn without_cfgs(text: &str) -> String {
    let tokens = tokenize(text);
    let mut blanked = text.to_owned();
    for index in 0..tokens.len() {
        let bracket = index + 1 + usize::from(tokens.text(index + 1) == "!");
        // In a `cfg_if!`, the attribute is a part of the syntax.
        if tokens.text(index) == "#"
            && tokens.are_at(bracket, &["[", "cfg", "("])
            && tokens.text_before(index, 1) != "if"
        {
            for token in &tokens[index..tokens.after(bracket)] {
                blanked.replace_range(token.bytes(), &" ".repeat(token.text.len()));
            }
        }
    }
    blanked
}
