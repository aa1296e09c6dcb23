//! Follows an expression to the call or field that it comes from, or goes to.

use std::ops::Range;

use ra_ap_syntax::SyntaxKind::{ARG_LIST, FN, IMPL, TOKEN_TREE, TRAIT};
use ra_ap_syntax::ast::{self, AstNode, Expr, HasName};
use ra_ap_syntax::{NodeOrToken, SyntaxNode, TextRange};

use super::definitions::owner_name;
use super::outline::{Kind, Reference, Role};

/// How many `let`s a value is followed through.
const MAX_HOPS: usize = 3;

pub fn covering(root: &SyntaxNode, bytes: &Range<usize>) -> Option<SyntaxNode> {
    let range = (bytes.start <= bytes.end)
        .then_some(TextRange::new(bytes.start.try_into().ok()?, bytes.end.max(bytes.start).try_into().ok()?))?;
    match root.text_range().contains_range(range).then(|| root.covering_element(range))? {
        NodeOrToken::Node(node) => Some(node),
        NodeOrToken::Token(token) => token.parent(),
    }
}

pub fn of(node: &SyntaxNode) -> Vec<Reference> {
    // A macro's arguments are only tokens.
    let Some(expression) = node.ancestors().take_while(|node| node.kind() != TOKEN_TREE).find_map(Expr::cast) else {
        return Vec::new();
    };
    let is_whole = expression.syntax().text_range() == node.text_range();
    let values = match &expression {
        // The probe is the name after the dot, and what is wrong may be the value before it.
        Expr::MethodCallExpr(call) if !is_whole => vec![call.receiver()],
        Expr::FieldExpr(field) if !is_whole => vec![field.expr()],
        Expr::TryExpr(attempt) if !is_whole => vec![attempt.expr()],
        Expr::BinExpr(operation) if !is_whole => vec![operation.lhs(), operation.rhs()],
        _ if is_whole => vec![Some(expression.clone())],
        _ => Vec::new(),
    };
    let origins = values.into_iter().flatten().filter_map(|value| origin(value, MAX_HOPS));
    origins.chain(destination(&expression).filter(|_| is_whole)).collect()
}

fn origin(value: Expr, hops: usize) -> Option<Reference> {
    match &value {
        Expr::ParenExpr(inner) => origin(inner.expr()?, hops),
        Expr::RefExpr(inner) => origin(inner.expr()?, hops),
        Expr::AwaitExpr(inner) => origin(inner.expr()?, hops),
        Expr::PathExpr(path) => {
            let binding = binding_of(&path.path()?.as_single_name_ref()?)?;
            let statement =
                ast::LetStmt::cast(binding.syntax().parent()?).filter(|statement| statement.ty().is_none())?;
            origin(statement.initializer()?, hops.checked_sub(1)?)
        }
        _ => named_by(&value, Role::Origin),
    }
}

fn destination(value: &Expr) -> Option<Reference> {
    let parent = value.syntax().parent()?;
    if parent.kind() == ARG_LIST {
        return named_by(&Expr::cast(parent.parent()?)?, Role::Destination);
    }
    let field = ast::RecordExprField::cast(parent)?;
    let owner = owner_in(&field.parent_record_lit().path()?)?;
    Some(Reference {
        role: Role::Destination,
        kind: Kind::Field,
        name: field.field_name()?.text().to_string(),
        owner: Some(owner),
        is_member: true,
    })
}

/// The function that an expression calls, or the field that it reads.
fn named_by(expression: &Expr, role: Role) -> Option<Reference> {
    let member = |kind, name: ast::NameRef, receiver: Expr| {
        let owner = (receiver.syntax().text() == "self").then(|| own_type(receiver.syntax())).flatten();
        Reference { role, kind, name: name.text().to_string(), owner, is_member: true }
    };
    match expression {
        Expr::MethodCallExpr(call) => Some(member(Kind::Function, call.name_ref()?, call.receiver()?)),
        Expr::FieldExpr(field) => Some(member(Kind::Field, field.name_ref()?, field.expr()?)),
        Expr::CallExpr(call) => {
            let Expr::PathExpr(callee) = call.expr()? else { return None };
            let path = callee.path()?;
            let name = path.segment()?.name_ref()?;
            let is_closure = path.qualifier().is_none() && binding_of(&name).is_some();
            let owner = path.qualifier().and_then(|qualifier| owner_in(&qualifier));
            (!is_closure).then(|| Reference {
                role,
                kind: Kind::Function,
                name: name.text().to_string(),
                owner,
                is_member: false,
            })
        }
        _ => None,
    }
}

/// The type that a path names. By convention, a name in lower case is a module's.
fn owner_in(path: &ast::Path) -> Option<String> {
    match path.segment()?.name_ref()?.text().to_string() {
        name if name == "Self" => own_type(path.syntax()),
        name => name.starts_with(char::is_uppercase).then_some(name),
    }
}

fn own_type(node: &SyntaxNode) -> Option<String> {
    owner_name(&node.ancestors().find(|outer| matches!(outer.kind(), IMPL | TRAIT))?)
}

/// The last pattern before a use that binds its name, if that binding is still in scope there.
fn binding_of(name: &ast::NameRef) -> Option<ast::IdentPat> {
    let used = name.syntax().text_range();
    let function = name.syntax().ancestors().find(|outer| outer.kind() == FN)?;
    let is_earlier = |pattern: &ast::IdentPat| {
        let declaration = pattern.syntax().ancestors().find_map(ast::LetStmt::cast).filter(|statement| {
            statement.pat().is_some_and(|own| own.syntax().text_range().contains_range(pattern.syntax().text_range()))
        });
        let in_scope = declaration.is_none_or(|statement| {
            statement.syntax().text_range().end() <= used.start()
                && statement.syntax().parent().is_some_and(|block| block.text_range().contains_range(used))
        });
        in_scope && pattern.syntax().text_range().end() <= used.start()
    };
    let patterns = function.descendants().filter_map(ast::IdentPat::cast);
    patterns.filter(|pattern| pattern.name().is_some_and(|bound| bound.text() == name.text())).filter(is_earlier).last()
}
