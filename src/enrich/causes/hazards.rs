//! Finds out whether replacing a name only where the compiler misses it could leave code that
//! compiles and does something else. Such a fix is not offered.

use std::cell::LazyCell;

use super::changes::{ChangedFiles, ItemRef};
use super::scopes::{
    Container, Meaning, NameResolver, Occurrence, Occurrences, WorkspaceSources,
    may_share_namespace,
};
use crate::diagnostic::{Diagnostic, Findings, Note, NoteKind, Relevance, phrases};
use crate::enrich::errors::{Complaint, base_name, complaints, primary_spans};
use crate::syntax::{Definition, Form, ItemKind, Mention, Namespace, mentions};
use crate::text::{is_listed, words};

/// Each guess at an import costs a pass over the sources. Later ones are hidden unexamined.
const MAX_IMPORT_GUESSES: usize = 40;
/// Methods that most types have from the standard library, and those of its smart pointers.
const COMMON_METHODS: &str = "as_mut as_ref borrow borrow_mut clone clone_from clone_into deref \
    deref_mut eq get_mut get_ref into into_iter into_owned ne to_mut to_owned to_string try_into \
    type_id";
/// By trait, the provided methods that take `self`. A call on a value prefers them to a method of
/// its own type that takes `&self`.
const PROVIDED_METHODS: &[(&str, &str)] = &[
    ("Ord", "clamp max min"),
    ("Read", "bytes chain take"),
    ("BufRead", "lines split"),
    (
        "Iterator",
        "chain cloned cmp collect copied count cycle enumerate filter filter_map flat_map flatten \
        fold for_each fuse inspect last map map_while max max_by max_by_key min min_by min_by_key \
        partition peekable product reduce rev scan skip skip_while step_by sum take take_while \
        unzip zip",
    ),
];
const STD_MACROS: &str = "assert assert_eq assert_ne cfg column concat dbg debug_assert env eprint \
    eprintln file format include line matches panic print println stringify todo unimplemented \
    unreachable vec write writeln";

/// Hides the compiler's fixes that put a similar name into an import, where that has the hazards of
/// a rename.
pub fn hide_hazardous_imports(
    findings: &mut Findings,
    sources: &LazyCell<WorkspaceSources, impl FnOnce() -> WorkspaceSources>,
    changed: &ChangedFiles,
) {
    let mut examined = 0;
    for problem in &mut findings.problems {
        for error in problem
            .diagnostics
            .iter_mut()
            .filter(|it| it.code() == "E0432")
        {
            let errors = [error.clone()];
            for guess in &mut error.suggestions {
                let [edit] = &guess.edits[..] else { continue };
                if guess.relevance != Relevance::Useful
                    || !phrases::offers_similar_name(&guess.help)
                {
                    continue;
                }
                examined += 1;
                if examined > MAX_IMPORT_GUESSES {
                    guess.relevance = Relevance::Misleading;
                    continue;
                }
                let found = sources.occurrences(&[&*edit.old, &*edit.new].into());
                let replacement = Replacement::new(&edit.old, &edit.new, &errors, sources, &found);
                if let Some(hazard) = replacement.hazard(changed) {
                    guess.relevance = Relevance::Misleading;
                    problem.api_notes.push(hazard);
                }
            }
        }
        problem.api_notes.dedup();
    }
}

/// One name that is to take the place of another. For an item that only moved, the two are equal.
pub struct Replacement<'a> {
    old: &'a str,
    new: &'a str,
    /// The item at HEAD and now. `None` if it is not known to be the workspace's.
    item: Option<(&'a ItemRef, &'a ItemRef)>,
    /// The errors in which the compiler misses the old name.
    errors: &'a [Diagnostic],
    sources: &'a WorkspaceSources,
    /// Those of both names, and of the glob imports.
    occurrences: Vec<&'a Occurrence<'a>>,
}

impl<'a> Replacement<'a> {
    fn new(
        old: &'a str,
        new: &'a str,
        errors: &'a [Diagnostic],
        sources: &'a WorkspaceSources,
        occurrences: &'a Occurrences,
    ) -> Replacement<'a> {
        Replacement {
            old,
            new,
            item: None,
            errors,
            sources,
            occurrences: occurrences.select(old, new),
        }
    }

    pub fn of_item(
        before: &'a ItemRef,
        now: &'a ItemRef,
        errors: &'a [Diagnostic],
        sources: &'a WorkspaceSources,
        occurrences: &'a Occurrences,
    ) -> Replacement<'a> {
        Replacement {
            item: Some((before, now)),
            ..Replacement::new(&before.name, &now.name, errors, sources, occurrences)
        }
    }

    /// A note that says why there is no fix, if there must be none.
    pub fn hazard(&self, changed: &ChangedFiles) -> Option<Note> {
        if let Some(hazard) = self.twin_hazard() {
            return Some(hazard);
        }
        match self.item {
            Some((_, now)) if now.kind == ItemKind::Macro => self.macro_hazard(now),
            Some((_, now)) if now.owner.is_some() && now.kind != ItemKind::Variant => {
                self.member_hazard(now)
            }
            _ => self.path_hazard(changed),
        }
    }

    /// The uses of the old name that an unresolved import keeps the compiler from reporting, in the
    /// files with such an import. Each leads to the item by its scopes, and could take the new name.
    pub fn hidden_uses(&self) -> Vec<&'a Occurrence<'a>> {
        let is_failed_import = |it: &&Occurrence| {
            it.mention.form == Form::Import { is_aliased: false } && self.is_reported(it)
        };
        let imports: Vec<_> = self.occurrences().filter(is_failed_import).collect();
        let old = self.resolver(self.old);
        let new = self.resolver(self.new);
        let is_hidden_use = |at: &&Occurrence<'a>| {
            let mention = &at.mention;
            mention.name == self.old
                && matches!(
                    mention.form,
                    Form::Path | Form::Pattern | Form::Import { .. }
                )
                && may_share_namespace(self.namespace(), mention.namespace)
                && mention
                    .qualifier
                    .iter()
                    .all(|it| ["self", "super"].contains(it))
                && imports.iter().any(|import| import.is_in_file_of(at))
                && old.meanings_at(at).first() == Some(&Meaning::OldItem)
                && !new.meanings_at(at).contains(&Meaning::OtherItem)
                && !self.has_variable(self.new, at)
        };
        self.occurrences().filter(is_hidden_use).collect()
    }

    /// Looks for the item's twin under another `cfg`, which has kept the old name. The fix would
    /// break the code that has that twin.
    fn twin_hazard(&self) -> Option<Note> {
        let (_, now) = self.item?;
        let file = &now.file.now;
        let is_twin = |it: &&Definition| {
            (it.kind, &it.owner, &it.scope, &it.implements)
                == (now.kind, &now.owner, &now.scope, &now.implements)
        };
        let mut twins = file.definitions.iter().filter(is_twin);
        let twin = twins.find(|it| it.name == self.old && !self.keeps_name())?;
        let text = format!("no fix is offered: its twin is still named `{}`", self.old);
        Some(Note::new(NoteKind::Note, text, file.span_of(twin)))
    }

    fn occurrences(&self) -> impl Iterator<Item = &'a Occurrence<'a>> {
        self.occurrences.iter().copied()
    }

    fn keeps_name(&self) -> bool {
        self.old == self.new
    }

    /// Whether the compiler misses the old name here, so that the fix would edit it.
    fn is_reported(&self, at: &Occurrence) -> bool {
        let mut spans = self.errors.iter().flat_map(primary_spans);
        at.mention.name == self.old && spans.any(|span| at.is_within(span))
    }

    fn namespace(&self) -> Option<Namespace> {
        match self.item?.1.kind {
            ItemKind::Function | ItemKind::Constant => Some(Namespace::Value),
            ItemKind::Module | ItemKind::Trait => Some(Namespace::Type),
            _ => None,
        }
    }

    /// Whether the name alone can be a pattern: a constant, a unit struct or a unit variant.
    fn can_be_pattern(&self) -> bool {
        let Some((before, _)) = self.item else {
            return self.old.starts_with(char::is_uppercase);
        };
        let after_name = before.file_text()[before.name_range.end..before.range.end].trim();
        match before.kind {
            ItemKind::Constant => before.signature.starts_with("const"),
            ItemKind::Variant => !after_name.starts_with(['(', '{']),
            ItemKind::Struct | ItemKind::Alias => after_name == ";",
            _ => false,
        }
    }

    /// Whether the function around an occurrence may have a variable or a parameter of this name.
    fn has_variable(&self, name: &str, at: &Occurrence) -> bool {
        self.variables(name, at).next().is_some()
    }

    /// The mentions of a name that may declare a variable in the function around `at`.
    pub fn variables(&self, name: &str, at: &Occurrence) -> impl Iterator<Item = &Mention<'a>> {
        let in_file = self.occurrences().filter(|it| it.is_in_file_of(at));
        let function = at.mention.function;
        in_file.map(|it| &it.mention).filter(move |it| {
            let may_bind = match it.form {
                Form::Label => true,
                Form::Pattern => !name.starts_with(char::is_uppercase),
                _ => false,
            };
            may_bind && it.name == name && function.is_some() && it.function == function
        })
    }

    /// A resolver for one of the two names, which knows what the fix makes of its imports.
    fn resolver(&self, name: &'a str) -> NameResolver<'a> {
        let mut resolver =
            NameResolver::new(name, self.namespace(), &self.occurrences, self.sources);
        if name == self.old {
            resolver.old_container = self.item.map(|(before, _)| container_of(before));
        }
        for binding in self.occurrences().filter(|it| it.mention.name == name) {
            let is_import = matches!(binding.mention.form, Form::Import { .. });
            let is_reported = is_import && self.is_reported(binding);
            // The fix of a move points an import at the new module, and all its uses with it.
            let is_redirected = is_import
                && self.keeps_name()
                && (is_reported
                    || resolver
                        .meanings_at(binding)
                        .starts_with(&[Meaning::OldItem]));
            if is_redirected || self.item.is_some_and(|(_, now)| declares(binding, now)) {
                resolver.known.push((binding, Meaning::NewItem));
            } else if is_reported {
                resolver.known.push((binding, Meaning::OldItem));
            }
        }
        resolver
    }

    /// Examines every use of the two names, for an item that code reaches by a path.
    fn path_hazard(&self, changed: &ChangedFiles) -> Option<Note> {
        let old = self.resolver(self.old);
        let new = self.resolver(self.new);
        let mut uses = self.occurrences().filter(|it| {
            let form = &it.mention.form;
            matches!(form, Form::Path | Form::Pattern | Form::Import { .. })
                && may_share_namespace(self.namespace(), it.mention.namespace)
        });
        uses.find_map(|at| {
            if at.mention.name == self.old {
                self.hazard_at_old_name(at, &old, &new)
            } else if at.mention.name == self.new && self.would_capture(at, &old, changed) {
                Some(self.name_is_taken(at))
            } else {
                None
            }
        })
    }

    fn hazard_at_old_name(
        &self,
        at: &Occurrence<'a>,
        old: &NameResolver<'a>,
        new: &NameResolver<'a>,
    ) -> Option<Note> {
        use Meaning::{ForeignGlob, NewItem, OldItem, OtherItem};
        // Without an error here, the old name may have fallen to something else.
        if !self.is_reported(at) {
            let meanings = old.meanings_at(at);
            let mut certain = meanings.iter().copied().filter(|it| *it != ForeignGlob);
            let is_variable =
                at.is_bare() && !self.can_be_pattern() && self.has_variable(self.old, at);
            if certain.next() != Some(OldItem) || is_variable {
                return None;
            }
            let fallback = certain.find(|meaning| *meaning != OldItem);
            // The fix of a move adds an import to a file in which the bare name is reported.
            let mut in_file = self.occurrences().filter(|it| it.is_in_file_of(at));
            if fallback == Some(NewItem)
                || (self.keeps_name() && in_file.any(|it| it.is_bare() && self.is_reported(it)))
            {
                return None;
            }
            let name = self.old;
            let silently = |what| no_fix(&format!("{what}, without an error"), Some(at));
            if fallback == Some(OtherItem) {
                return Some(silently(format!("`{name}` would mean another item here")));
            }
            if meanings.contains(&ForeignGlob) && self.may_have_foreign_namesake(at) {
                return Some(silently(format!(
                    "`{name}` may come from a glob import here"
                )));
            }
            if at.mention.form == Form::Pattern && self.can_be_pattern() {
                return Some(silently(format!(
                    "the pattern `{name}` would match anything"
                )));
            }
        }
        if self.keeps_name() {
            return None;
        }
        let is_imported = at.mention.form == Form::Import { is_aliased: false };
        if new.meanings_at(at).contains(&OtherItem)
            || (is_imported && new.in_scope(at).contains(&OtherItem))
            || (at.is_bare() && self.has_variable(self.new, at))
            || (at.is_bare() && new.in_blocks(at).contains(&ForeignGlob))
        {
            return Some(self.name_is_taken(at));
        }
        None
    }

    fn name_is_taken(&self, at: &Occurrence) -> Note {
        let reason = format!("`{}` may already mean something else here", self.new);
        no_fix(&reason, Some(at))
    }

    /// Whether the new name stood here at HEAD, and so for something else, in a scope that the
    /// item is in.
    fn would_capture(
        &self,
        at: &Occurrence<'a>,
        old: &NameResolver<'a>,
        changed: &ChangedFiles,
    ) -> bool {
        if !at.is_bare() || self.has_variable(self.new, at) {
            return false;
        }
        let meanings = old.meanings_at(at);
        // It was a generic parameter, or came from another crate's glob.
        let may_be_undeclared =
            self.new.starts_with(char::is_uppercase) || meanings.contains(&Meaning::ForeignGlob);
        if !meanings.contains(&Meaning::OldItem) || !may_be_undeclared {
            return false;
        }
        changed.get(&at.source.name).is_none_or(|file| {
            let at_head = mentions(&file.before.source.text, |name| name == self.new);
            let mut named = at_head.iter().filter(|it| it.name == self.new);
            named.any(|it| it.form == at.mention.form && it.qualifier.is_empty())
        })
    }

    /// Whether a glob import of another crate may supply the old name here.
    fn may_have_foreign_namesake(&self, at: &Occurrence) -> bool {
        let mut beside = self.occurrences().filter(|it| it.container == at.container);
        if beside.any(|it| it.mention.form == Form::Path && it.is_bare() && self.is_reported(it)) {
            return false;
        }
        // For a broken import, the compiler offers other crates' types, but not their values.
        if self.namespace() == Some(Namespace::Value) || self.item.is_none() {
            return self.errors.iter().any(|error| error.code() == "E0432");
        }
        let mut offered = Vec::new();
        for fix in self.errors.iter().flat_map(|error| &error.suggestions) {
            if phrases::offers_exact_import(&fix.help) {
                offered.extend(fix.edits.iter().map(|it| it.new.trim_start_matches("use ")));
            }
        }
        for note in self.errors.iter().flat_map(|error| &error.notes) {
            if phrases::offers_exact_import(&note.text) {
                offered.extend(note.text.lines().skip(1));
            }
        }
        let mut roots = offered.iter().filter_map(|it| it.trim().split("::").next());
        roots.any(|root| !self.sources.is_own_root(root))
    }

    /// Looks for any other macro with one of the names, since macros are in scope by text order.
    fn macro_hazard(&self, now: &ItemRef) -> Option<Note> {
        if self.keeps_name() {
            return None;
        }
        let namesake = self.occurrences().find(|it| {
            it.mention.form == Form::Item
                && it.mention.namespace == Some(Namespace::Macro)
                && !declares(it, now)
        });
        let mut names = [self.old, self.new].into_iter();
        let name = match namesake {
            Some(namesake) => namesake.mention.name,
            None => names.find(|name| is_listed(STD_MACROS, name))?,
        };
        let reason = format!("another macro is named `{name}`");
        Some(no_fix(&reason, namesake))
    }

    /// Looks for another field or method with one of the names that a receiver may have too.
    fn member_hazard(&self, member: &ItemRef) -> Option<Note> {
        let owner = member.owner.as_deref()?;
        let of_trait = if member.is_in_trait() {
            Some(owner)
        } else {
            member.implements.as_deref()
        };
        let receivers = self.receivers();
        let mut types: Vec<&str> = receivers.iter().flat_map(|ty| words(ty)).collect();
        types.push(owner);
        types.retain(|word| word.starts_with(char::is_uppercase));
        // Any type may lie on the way of a `Deref`.
        let is_through_deref =
            of_trait.is_none() && receivers.iter().any(|ty| words(ty).all(|it| it != owner));
        let has_deref = self.sources.implements(owner, "Deref");

        for namesake in self.occurrences().filter(|it| !declares(it, member)) {
            let Form::Member(header) = &namesake.mention.form else {
                continue;
            };
            let is_field = !header.contains(&"impl") && !header.contains(&"trait");
            let is_same_member = match of_trait {
                Some(name) => header.contains(&name),
                // This is its twin under another `cfg`.
                None => header.contains(&owner) && !header.contains(&"for"),
            };
            if is_field != (member.kind == ItemKind::Field) || is_same_member {
                continue;
            }
            let name = namesake.mention.name;
            let is_in_reach = if name == self.new {
                is_through_deref || header.iter().any(|it| *it == "trait" || types.contains(it))
            } else {
                // A use of the old name goes on to this one, without an error.
                has_deref || (of_trait.is_none() && header.ends_with(&["for", owner]))
            };
            if is_in_reach {
                let reason = format!("the receiver may have this `{name}` too");
                return Some(no_fix(&reason, Some(namesake)));
            }
        }
        if member.kind != ItemKind::Function || receivers.is_empty() {
            return None;
        }
        let new = self.new;
        let is_provided = PROVIDED_METHODS.iter().any(|(of_trait, methods)| {
            is_listed(methods, new) && types.iter().any(|ty| self.sources.implements(ty, of_trait))
        });
        let reason = if is_provided || is_listed(COMMON_METHODS, new) {
            format!("the receiver may have a `{new}` from the standard library")
        } else if of_trait.is_some() {
            // A type's own methods come before a trait's, and another crate's are not known here.
            let foreign = receivers.iter().find(|ty| self.is_foreign_type(ty))?;
            format!("`{foreign}` may have a `{new}` of its own")
        } else {
            return None;
        };
        Some(no_fix(&reason, None))
    }

    /// The types on which the compiler misses the member, as it prints them.
    fn receivers(&self) -> Vec<&'a str> {
        let errors = self.errors.iter();
        let at_uses = errors.filter(|it| matches!(it.code(), "E0599" | "E0609" | "E0615"));
        let mut receivers = Vec::new();
        for complaint in at_uses.flat_map(complaints) {
            if let Complaint::MissingMember { ty, .. } = complaint {
                receivers.push(ty);
            }
        }
        receivers
    }

    /// Whether a type, or what it points to, is a concrete one from outside the workspace.
    fn is_foreign_type(&self, ty: &str) -> bool {
        let name = match ty.split_once('<') {
            Some((pointer, inner)) if matches!(base_name(pointer), "Box" | "Rc" | "Arc") => {
                base_name(inner.trim_end_matches('>'))
            }
            _ => base_name(ty),
        };
        let is_generic =
            name == "Self" || (name.len() == 1 && name.starts_with(char::is_uppercase));
        let is_abstract = is_generic || ty.contains("dyn ") || ty.contains("impl ");
        let kinds = [ItemKind::Struct, ItemKind::Enum, ItemKind::Trait];
        !is_abstract && !self.sources.declarations.has(&kinds, name)
    }
}

fn no_fix(reason: &str, at: Option<&Occurrence>) -> Note {
    let span = at.and_then(|at| at.source.span(at.mention.bytes.clone()));
    Note::new(NoteKind::Note, format!("no fix is offered: {reason}"), span)
}

fn container_of(item: &ItemRef) -> Container<'_> {
    let inner = item.inline_modules().chain(item.owner.as_deref());
    Container::new(&item.file.module, inner)
}

/// Whether the occurrence declares the item, or its twin under another `cfg`.
fn declares(at: &Occurrence, now: &ItemRef) -> bool {
    let mention = &at.mention;
    if at.source.name != *now.file.name() || mention.name != now.name {
        return false;
    }
    let is_in_module = mention.form == Form::Item && mention.blocks.is_empty();
    now.name_range.contains(&mention.bytes.start)
        || (is_in_module && at.container == container_of(now))
}
