//! Follows an expression in a syntax tree to the functions and fields that it has to do with.
//!
//! There is no type inference. Local variables are followed to the values that they were bound to.

use std::collections::{HashMap, HashSet};
use std::ops::Range;

use ra_ap_syntax::SyntaxKind::{ARG_LIST, COMMA, FN, IDENT, IMPL, TOKEN_TREE, TRAIT};
use ra_ap_syntax::ast::{self, AstNode, Expr, HasName};
use ra_ap_syntax::{NodeOrToken, SyntaxNode, SyntaxToken, TextRange, TextSize};
use serde::{Deserialize, Serialize};

use super::items::{ItemKind, type_name};
use super::tokens::tokenize;

/// How many variables a value is followed through.
const MAX_HOPS: usize = 3;
/// Of one expression. A longer one is a block, and refers to too much to tell anything.
const MAX_TOKENS: usize = 150;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum ReferenceRole {
    /// The probed value came from this call or field.
    Origin,
    /// The probed value is passed to this call, is its receiver, or is stored in this field.
    Destination,
    /// It has a part in the probed expression, or in one of its variables.
    Part,
}

/// A function, field or constant that a probed expression has to do with.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Reference {
    pub role: ReferenceRole,
    pub kind: ItemKind,
    pub name: String,
    /// Known for `Type::name`, `Self::name` and `self.name`.
    pub owner: Option<String>,
    /// Whether it is reached through a value, as in `x.name`.
    pub is_member: bool,
}

impl Reference {
    fn field(role: ReferenceRole, name: String, owner: Option<String>) -> Reference {
        Reference {
            role,
            kind: ItemKind::Field,
            name,
            owner,
            is_member: true,
        }
    }
}

/// What the code at each of these byte ranges refers to.
pub(super) fn references(root: &SyntaxNode, probes: &[Range<usize>]) -> Vec<Vec<Reference>> {
    if probes.is_empty() {
        return Vec::new();
    }
    let mut resolver = Resolver::default();
    for pattern in root.descendants().filter_map(ast::IdentPat::cast) {
        if let Some(name) = pattern.name() {
            let namesakes = resolver.bindings.entry(name.text().to_string());
            namesakes.or_default().push(pattern);
        }
    }
    let at = |bytes| resolver.references_at(root, bytes).unwrap_or_default();
    probes.iter().map(at).collect()
}

#[derive(Default)]
struct Resolver {
    /// By name, the patterns of the file that bind it, in source order.
    bindings: HashMap<String, Vec<ast::IdentPat>>,
}

impl Resolver {
    fn references_at(&self, root: &SyntaxNode, bytes: &Range<usize>) -> Option<Vec<Reference>> {
        if bytes.start > bytes.end || bytes.end > root.text_range().end().into() {
            return None;
        }
        let range = TextRange::new(bytes.start.try_into().ok()?, bytes.end.try_into().ok()?);
        let node = match root.covering_element(range) {
            NodeOrToken::Node(node) => node,
            NodeOrToken::Token(token) => token.parent()?,
        };
        // A macro's arguments are only tokens. The error may be in the part before a method or an
        // operator, so the whole argument counts.
        if let Some(arguments) = node.ancestors().find(|outer| outer.kind() == TOKEN_TREE) {
            let argument = argument_around(&arguments, range);
            let mut references = self.parts(&arguments, argument);
            if let Some(left) = compared_argument(&arguments, argument) {
                references.extend(self.parts(&arguments, left));
            }
            return Some(references);
        }
        let around = node.ancestors().find(|outer| {
            let kind = outer.kind();
            Expr::can_cast(kind) || ast::Pat::can_cast(kind) || ast::Type::can_cast(kind)
        })?;
        let mut references = Vec::new();
        if let Some(expression) = Expr::cast(around.clone()) {
            references = self.direct_references(&node, &expression);
            if let Some(left) = compared_operand(&expression) {
                references.extend(self.parts(left.syntax(), left.syntax().text_range()));
            }
        }
        // A part of a block, such as its `let`, says nothing of the rest.
        let is_block = ast::BlockExpr::can_cast(around.kind());
        let code = if is_block { &node } else { &around };
        references.extend(self.parts(code, code.text_range()));
        if ast::Pat::can_cast(around.kind())
            && let Some(value) = matched_value(&around)
        {
            references.extend(self.origin(&value, MAX_HOPS));
            references.extend(self.parts(value.syntax(), value.syntax().text_range()));
        }
        Some(references)
    }

    /// The origins and the destination of the value that is wrong if `node` is marked.
    fn direct_references(&self, node: &SyntaxNode, expression: &Expr) -> Vec<Reference> {
        if expression.syntax().text_range() == node.text_range() {
            let origin = self.origin(expression, MAX_HOPS);
            return origin
                .into_iter()
                .chain(self.destination(expression))
                .collect();
        }
        // The name after a dot or an operator is marked, and the values beside it may be wrong.
        let values = match expression {
            Expr::MethodCallExpr(call) => vec![call.receiver()],
            Expr::FieldExpr(field) => vec![field.expr()],
            Expr::TryExpr(attempt) => vec![attempt.expr()],
            Expr::BinExpr(operation) => vec![operation.lhs(), operation.rhs()],
            _ => Vec::new(),
        };
        let values = values.iter().flatten();
        values.filter_map(|it| self.origin(it, MAX_HOPS)).collect()
    }

    fn origin(&self, value: &Expr, hops_left: usize) -> Option<Reference> {
        match value {
            Expr::ParenExpr(inner) => self.origin(&inner.expr()?, hops_left),
            Expr::RefExpr(inner) => self.origin(&inner.expr()?, hops_left),
            Expr::AwaitExpr(inner) => self.origin(&inner.expr()?, hops_left),
            Expr::PathExpr(path) => {
                let binding = self.binding(&path.path()?.as_single_name_ref()?.ident_token()?)?;
                let statement = ast::LetStmt::cast(binding.syntax().parent()?)?;
                if statement.ty().is_some() {
                    return None;
                }
                self.origin(&statement.initializer()?, hops_left.checked_sub(1)?)
            }
            _ => self.callee_or_field(value, ReferenceRole::Origin),
        }
    }

    fn destination(&self, value: &Expr) -> Option<Reference> {
        let role = ReferenceRole::Destination;
        let parent = value.syntax().parent()?;
        if parent.kind() == ARG_LIST {
            return self.callee_or_field(&Expr::cast(parent.parent()?)?, role);
        }
        if let Some(field) = ast::RecordExprField::cast(parent.clone()) {
            let owner = named_type(&field.parent_record_lit().path()?)?;
            let name = field.field_name()?.to_string();
            return Some(Reference::field(role, name, Some(owner)));
        }
        match Expr::cast(parent)? {
            call @ Expr::MethodCallExpr(_) => self.callee_or_field(&call, role),
            borrowed @ Expr::RefExpr(_) => self.destination(&borrowed),
            // What is assigned goes to the field on the left.
            Expr::BinExpr(operation) => {
                self.callee_or_field(&operation.lhs().filter(|left| left != value)?, role)
            }
            _ => None,
        }
    }

    /// The function that an expression calls, or the field that it reads.
    fn callee_or_field(&self, expression: &Expr, role: ReferenceRole) -> Option<Reference> {
        let member = |name: ast::NameRef, receiver: Expr| {
            let is_self = receiver.syntax().text() == "self";
            let owner = if is_self {
                self_type(receiver.syntax())
            } else {
                None
            };
            Reference::field(role, name.to_string(), owner)
        };
        match expression {
            Expr::FieldExpr(field) => Some(member(field.name_ref()?, field.expr()?)),
            Expr::MethodCallExpr(call) => Some(Reference {
                kind: ItemKind::Function,
                ..member(call.name_ref()?, call.receiver()?)
            }),
            Expr::CallExpr(call) => {
                let path = ast::PathExpr::cast(call.expr()?.syntax().clone())?.path()?;
                let name = path.segment()?.name_ref()?;
                let variable = name.ident_token().and_then(|it| self.binding(&it));
                if path.qualifier().is_none() && variable.is_some() {
                    return None;
                }
                Some(Reference {
                    role,
                    kind: ItemKind::Function,
                    name: name.to_string(),
                    owner: path.qualifier().as_ref().and_then(named_type),
                    is_member: false,
                })
            }
            _ => None,
        }
    }

    /// All that has a part in the `range` of `node`, or in the values of its variables. This goes
    /// by tokens, so it sees into macro calls.
    fn parts(&self, node: &SyntaxNode, range: TextRange) -> Vec<Reference> {
        let mut references = Vec::new();
        let mut followed = HashSet::new();
        let mut pending = vec![(node.clone(), range, 0)];
        while let Some((node, range, hops)) = pending.pop() {
            let tokens = node
                .descendants_with_tokens()
                .filter_map(NodeOrToken::into_token)
                .filter(|it| range.contains_range(it.text_range()) && !it.kind().is_trivia());
            for name in tokens.take(MAX_TOKENS).filter(|it| it.kind() == IDENT) {
                let reference = part_reference(&name);
                let may_be_variable = !reference.is_member && !is_qualified(&name);
                match self.binding(&name) {
                    Some(binding) if may_be_variable => {
                        let is_new = followed.insert(binding);
                        if !is_new || hops == MAX_HOPS {
                            continue;
                        }
                        references.extend(bound_field(binding));
                        if let Some(value) = matched_value(binding.syntax()) {
                            let value = value.syntax();
                            pending.push((value.clone(), value.text_range(), hops + 1));
                        }
                    }
                    _ => references.push(reference),
                }
            }
        }
        references
    }

    /// The last pattern before a name that binds it, if that binding is still in scope there.
    fn binding(&self, name: &SyntaxToken) -> Option<&ast::IdentPat> {
        let used = name.text_range();
        let function = name.parent_ancestors().find(|outer| outer.kind() == FN)?;
        let patterns = self.bindings.get(name.text())?;
        let earlier = patterns.partition_point(|it| it.syntax().text_range().end() <= used.start());
        let candidates = patterns[..earlier].iter().rev();
        candidates
            .take_while(|pattern| covers(&function, pattern.syntax().text_range()))
            .find(|pattern| is_in_scope(pattern, used))
    }
}

fn covers(node: &SyntaxNode, range: TextRange) -> bool {
    node.text_range().contains_range(range)
}

/// The variables of a `let` live from its end to that of its block. Any other is taken to live on.
fn is_in_scope(pattern: &ast::IdentPat, used: TextRange) -> bool {
    let Some(statement) = pattern.syntax().ancestors().find_map(ast::LetStmt::cast) else {
        return true;
    };
    let bound = pattern.syntax().text_range();
    let is_declared = statement.pat().is_some_and(|it| covers(it.syntax(), bound));
    let is_in_block = statement
        .syntax()
        .parent()
        .is_some_and(|it| covers(&it, used));
    !is_declared || (is_in_block && statement.syntax().text_range().end() <= used.start())
}

/// The expression that a pattern, or a part of one, takes apart.
fn matched_value(pattern: &SyntaxNode) -> Option<Expr> {
    let is_part = |node: &SyntaxNode| {
        ast::Pat::can_cast(node.kind())
            || ast::RecordPatField::can_cast(node.kind())
            || ast::RecordPatFieldList::can_cast(node.kind())
    };
    let holder = pattern.ancestors().find(|outer| !is_part(outer))?;
    ra_ap_syntax::match_ast! {
        match holder {
            ast::LetStmt(statement) => statement.initializer(),
            ast::LetExpr(condition) => condition.expr(),
            ast::ForExpr(repetition) => repetition.iterable(),
            ast::MatchArm(_) => holder.ancestors().find_map(ast::MatchExpr::cast)?.expr(),
            // A closure's parameter comes from the receiver of the method that takes the closure.
            _ => {
                let closure = ast::ClosureExpr::cast(holder.parent()?.parent()?)?;
                ast::MethodCallExpr::cast(closure.syntax().parent()?.parent()?)?.receiver()
            },
        }
    }
}

/// The field that `Item { name }` or `Item { name: variable }` binds.
fn bound_field(binding: &ast::IdentPat) -> Option<Reference> {
    let field = ast::RecordPatField::cast(binding.syntax().parent()?)?;
    let name = field.field_name()?.to_string();
    Some(Reference::field(ReferenceRole::Part, name, None))
}

/// From the comma before `range` to the comma after it, in a macro's arguments.
fn argument_around(arguments: &SyntaxNode, range: TextRange) -> TextRange {
    let mut start = arguments.text_range().start();
    let parts = arguments.children_with_tokens();
    for comma in parts
        .filter(|it| it.kind() == COMMA)
        .map(|it| it.text_range())
    {
        if comma.end() <= range.start() {
            start = comma.end();
        } else if comma.start() >= range.end() {
            return TextRange::new(start, comma.start());
        }
    }
    TextRange::new(start, arguments.text_range().end())
}

/// The first argument of a macro such as `assert_eq!`, if `argument` is the second. The compiler
/// takes the type that it expects from the first, and marks only the second.
fn compared_argument(arguments: &SyntaxNode, argument: TextRange) -> Option<TextRange> {
    let name = neighbours(&arguments.first_token()?, SyntaxToken::prev_token).nth(1)?;
    let compares = name.text().ends_with("assert_eq") || name.text().ends_with("assert_ne");
    let first = argument_around(arguments, TextRange::empty(arguments.text_range().start()));
    let is_second = first.end() + TextSize::of(',') == argument.start();
    if compares && is_second {
        Some(first)
    } else {
        None
    }
}

/// The left side of the comparison whose right side this is.
fn compared_operand(right: &Expr) -> Option<Expr> {
    let operation = ast::BinExpr::cast(right.syntax().parent()?)?;
    match operation.op_kind()? {
        ast::BinaryOp::CmpOp(_) => operation.lhs().filter(|left| left != right),
        _ => None,
    }
}

/// What a name refers to, going by the tokens beside it.
fn part_reference(name: &SyntaxToken) -> Reference {
    let before: Vec<SyntaxToken> = neighbours(name, SyntaxToken::prev_token).take(3).collect();
    let text_before = |index: usize| before.get(index).map_or("", SyntaxToken::text);
    let is_member = text_before(0) == "." && text_before(1) != ".";
    let next = neighbours(name, SyntaxToken::next_token).next();
    let kind = match next.as_ref().map(SyntaxToken::text) {
        Some("(") => ItemKind::Function,
        Some("::") if is_member => ItemKind::Function,
        _ if is_member => ItemKind::Field,
        _ => ItemKind::Constant,
    };
    let owner = match before.iter().find(|token| !token.text().starts_with(':')) {
        Some(qualifier) if is_qualified(name) => type_called(qualifier),
        _ if is_member && text_before(1) == "self" => name.parent().and_then(|it| self_type(&it)),
        _ => None,
    };
    Reference {
        role: ReferenceRole::Part,
        kind,
        name: name.text().to_owned(),
        owner,
        is_member,
    }
}

/// Whether `::` stands before a name. Inside a macro call, that is two tokens.
fn is_qualified(name: &SyntaxToken) -> bool {
    let before = neighbours(name, SyntaxToken::prev_token).take(2);
    let colons = before.take_while(|token| token.text().starts_with(':'));
    colons.map(|token| token.text().len()).sum::<usize>() >= 2
}

fn neighbours(
    token: &SyntaxToken,
    step: fn(&SyntaxToken) -> Option<SyntaxToken>,
) -> impl Iterator<Item = SyntaxToken> {
    std::iter::successors(step(token), step).filter(|token| !token.kind().is_trivia())
}

fn named_type(path: &ast::Path) -> Option<String> {
    type_called(&path.segment()?.name_ref()?.syntax().first_token()?)
}

/// The type that a segment of a path names. By convention, a name in lower case is a module's.
fn type_called(segment: &SyntaxToken) -> Option<String> {
    match segment.text() {
        "Self" => self_type(&segment.parent()?),
        name if name.starts_with(char::is_uppercase) => Some(name.to_owned()),
        _ => None,
    }
}

/// What `Self` means at a node, named as the owner of a definition is.
fn self_type(node: &SyntaxNode) -> Option<String> {
    let owner = node
        .ancestors()
        .find(|it| matches!(it.kind(), IMPL | TRAIT))?;
    match ast::Impl::cast(owner.clone()) {
        Some(block) => Some(type_name(&tokenize(&block.self_ty()?.to_string()))),
        None => Some(ast::Trait::cast(owner)?.name()?.to_string()),
    }
}

#[cfg(test)]
mod tests {
    use crate::syntax::parse_outline;

    #[test]
    fn a_value_is_followed_through_variables_to_its_calls_and_fields() {
        for (code, expected) in [
            (
                "let a = &self.load(); save(«a»)",
                "Origin S.load, Destination save, Part S.load",
            ),
            ("let a: u8 = load(); «a»", "Part load"),
            ("{ let a = load(); } «a»", "Part a"),
            ("Self { size: «1» }", "Destination S.size"),
            ("self.size = «1»", "Destination S.size"),
            (
                "let T { size } = T::new(); «size»",
                "Part size, Part T, Part T.new",
            ),
            ("print!(\"\", a, «b».c)", "Part b, Part c"),
            ("assert_eq!(a(), «b», \"\", c)", "Part b, Part a"),
            ("assert_eq!(a(), b, \"\", «c»)", "Part c"),
            ("let a = load(); a == «None»", "Part load, Part None"),
        ] {
            let text = format!("impl<T> m::S<T> {{ fn f() {{ {code} }} }}");
            let bytes = text.find('«').unwrap()..text.find('»').unwrap() - '«'.len_utf8();
            let outline = parse_outline(&text.replace(['«', '»'], ""), &[bytes]);
            let found = outline.references[0].iter().map(|it| match &it.owner {
                Some(owner) => format!("{:?} {owner}.{}", it.role, it.name),
                None => format!("{:?} {}", it.role, it.name),
            });
            assert_eq!(found.collect::<Vec<_>>().join(", "), expected, "{code}");
        }
    }
}
