//! What each kind of pattern matches and writes, and the properties that hold for all.

use proptest::prelude::*;

use super::*;

fn run(pattern: &str, template: &str, input: &RewriteInput) -> Rewritten {
    rewrite_text(&Rule::parse(pattern, template).unwrap(), input).unwrap()
}

fn file(text: &str) -> RewriteInput {
    RewriteInput {
        text: text.to_owned(),
        ..RewriteInput::default()
    }
}

/// Each line of the table is `pattern ⇒ template ¦ code ⇒ result`, for code in a function's body.
fn assert_table(table: &str) {
    let mut wrong = Vec::new();
    for row in table.lines().map(str::trim).filter(|row| !row.is_empty()) {
        let row = row.replace('⏎', "\n");
        let cells: Vec<&str> = row.split(['⇒', '¦']).map(str::trim).collect();
        let in_body = |code: &str| format!("fn main() {{\n{code}\n}}");
        let rule = Rule::parse(cells[0], cells[1]).expect(&row);
        let result = rewrite_text(&rule, &file(&in_body(cells[2]))).map(|it| it.text);
        if result.as_ref().ok() != Some(&in_body(cells[3])) {
            wrong.push(format!("{row}\n    gave {result:?}"));
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

/// Lists what was left, each with the rest of its line.
fn left(result: &Rewritten, text: &str) -> Vec<String> {
    let describe = |(obstacle, offset): &(Obstacle, usize)| {
        format!("{obstacle:?} {}", text[*offset..].lines().next().unwrap())
    };
    result.left.iter().map(describe).collect()
}

#[test]
fn a_binding_of_the_template_captures_nothing() {
    let text = "fn main() {\n    add(1, x);\n    add(1, tmp);\n}";
    let result = run("add($a, $b)", "{ let tmp = $a; tmp + $b }", &file(text));
    assert_eq!(result.replaced, 1);
    assert_eq!(left(&result, text), ["Capture add(1, tmp);"]);
}

#[test]
fn variables_stand_for_syntax() {
    assert_table(
        r#"
        f($a, $b) ⇒ f($b, $a) ¦ f(|a, b| a, x as M<A, B>) ⇒ f(x as M<A, B>, |a, b| a)
        f($a, $b) ⇒ f($b, $a) ¦ f(g::<A, B>(), f(1, 2)); f(1) ⇒ f(f(2, 1), g::<A, B>()); f(1)
        f($a) ⇒ g($a) ¦ "f(1)"; /* f(1) */ x.f(1); ff(1) ⇒ "f(1)"; /* f(1) */ x.f(1); ff(1)
        f($a) ⇒ g($a) ¦ #[cfg(windows)] f(1); ⇒ #[cfg(windows)] g(1);
        $x.f() ⇒ g($x) ¦ a.f().b.f() ⇒ g(g(a).b)
        $x.$m(0) ⇒ $x.$m() ¦ a.b(0).c::<T>(0) ⇒ a.b().c::<T>()
        $x + $x ⇒ 2 * $x ¦ (f(a) + f( a ), a + b) ⇒ (2 * f(a), a + b)
        |$x| f($x) ⇒ f ¦ m(|a| f(a), |a| f(b)) ⇒ m(f, |a| f(b))
        Old<$t> ⇒ New<$t, ()> ¦ let a: Old<Old<u8>>; ⇒ let a: New<New<u8, ()>, ()>;
        V($x) ⇒ V($x, 0) ¦ let V(a) = V(1); ⇒ let V(a, 0) = V(1, 0);
        let $x = f(); ⇒ let mut $x = g(); h(); ¦ let a = f(); ⇒ let mut a = g(); h();
        f($x); ⇒ ¦ a(); f(1); b(); ⇒ a();  b();
        S { a: $x } ⇒ S { a: $x, b: 0 } ¦ (S { a }, S { a: 1 }) ⇒ (S { a, b: 0 }, S { a: 1, b: 0 })
        S { a: $x } ⇒ T::new($x) ¦ S { a } ⇒ T::new(a)
        a ⇒ self.a ¦ S { a, b: a } ⇒ S { a: self.a, b: self.a }
        size_of::<$t>() ⇒ $t::SIZE ¦ size_of::<Vec<u8>>() + size_of::<a::B>() ⇒ <Vec<u8>>::SIZE + a::B::SIZE
        "#,
    );
}

#[test]
fn lists_leave_no_stray_comma() {
    assert_table(
        "
        f($a, $$$r) ⇒ g($$$r, $a) ¦ f(1); f(1, 2, 3); f() ⇒ g(1); g(2, 3, 1); f()
        f($$$r) ⇒ f(0, $$$r) ¦ f(); f(1,) ⇒ f(0); f(0, 1)
        f($$$r) ⇒ f(0, $$$r, 9) ¦ f() ⇒ f(0, 9)
        f($a, $$$r) ⇒ f($$$r) ¦ f(1,) ⇒ f()
        f($$$a, 0, $$$b) ⇒ f($$$a, $$$b) ¦ f(0); f(1, 0); f(0, 2) ⇒ f(); f(1); f(2)
        t(($$$x)) ⇒ ($$$x) ¦ t((a, b)); t((a,)); t(()); t((a)) ⇒ (a, b); (a,); (); t((a))
        f($$$x) ⇒ f(($$$x)) ¦ f(a) ⇒ f((a,))
        f($x) ⇒ ($x) ¦ f(a,) ⇒ (a)
        f(g($$$a, $x, $$$b), $x) ⇒ $x ¦ f(g(1, 2, 3), 3) ⇒ 3
        vec![$$$x] ⇒ [$$$x] ¦ (vec![1, 2], vec![0; 4]) ⇒ ([1, 2], vec![0; 4])
        S { $$$f } ⇒ S { z: 0, $$$f } ¦ S { a, ..b } ⇒ S { z: 0, a, ..b }
        unsafe { $$$s } ⇒ { $$$s } ¦ let a = unsafe { b(); c }; ⇒ let a = { b(); c };
        ",
    );
}

#[test]
fn a_path_matches_its_end_and_keeps_the_rest() {
    assert_table(
        "
        P::new($a) ⇒ P::at($a) ¦ ast::P::new(1); ::c::P::new(2); Q::new(3) ⇒ ast::P::at(1); ::c::P::at(2); Q::new(3)
        old($a) ⇒ new($a) ¦ m::old(1); ::old(2) ⇒ new(1); new(2)
        P::new($a) ⇒ P::new($a, 0) ¦ P::<u8>::new::<T>(1) ⇒ P::<u8>::new::<T>(1, 0)
        $t::new() ⇒ $t::default() ¦ a::B::<u8>::new() ⇒ a::B::<u8>::default()
        a::Old ⇒ b::New ¦ use a::Old; let x: a::Old = a::Old::new(); ⇒ use b::New; let x: b::New = b::New::new();
        ",
    );
}

#[test]
fn precedence_is_kept_with_no_more_parentheses_than_needed() {
    assert_table(
        "
        g($a, $b) ⇒ $a.g($b) ¦ g(a + 1, b + 2); g(&a, b); g(a.b, c) ⇒ (a + 1).g(b + 2); (&a).g(b); a.b.g(c)
        $a.g() ⇒ g($a) ¦ (a + 1).g() ⇒ g(a + 1)
        add($a, $b) ⇒ $a + $b ¦ 2 * add(p * q, r); add(1, 2) + 3 ⇒ 2 * (p * q + r); 1 + 2 + 3
        sub($a, $b) ⇒ $a - $b ¦ sub(sub(1, 2), sub(3, 4)) ⇒ 1 - 2 - (3 - 4)
        lt($a, $b) ⇒ $a < $b ¦ lt(x as u8, y.len()) ⇒ (x as u8) < y.len()
        eq($a, $b) ⇒ $a == $b ¦ eq(a == b, c) ⇒ (a == b) == c
        call($f) ⇒ $f() ¦ call(a.b); call(|| 1) ⇒ (a.b)(); (|| 1)()
        new($a) ⇒ S { a: $a } ¦ if x == new(1) { new(2); } ⇒ if x == (S { a: 1 }) { S { a: 2 }; }
        f($a) ⇒ match $a {} ¦ f(1); f(2) - 1 ⇒ match 1 {}; (match 2 {}) - 1
        f($a) ⇒ $a as u8 ¦ f(1).g() ⇒ (1 as u8).g()
        f($a) ⇒ $a.h() ¦ x * f(x * f(x)) ⇒ x * (x * x.h()).h()
        get($p) ⇒ *$p ¦ a/get(p); get(p).b ⇒ a/ *p; (*p).b
        id($a) ⇒ $a ¦ id(a + b) * 2; m!(-id(a + b)) ⇒ (a + b) * 2; m!(-(a + b))
        Box<$t> ⇒ &$t ¦ let a: Box<dyn A + B>; let b: Box<dyn A>; ⇒ let a: &(dyn A + B); let b: &dyn A;
        B($p) ⇒ &$p ¦ let B(1 | 2) = x; ⇒ let &(1 | 2) = x;
        ",
    );
}

#[test]
fn comments_and_layout_stay() {
    assert_table(
        "
        f($a, $b) ⇒ f($b, $a) ¦ f(/* x */ 1, 2 /* y */) ⇒ f(2 /* y */, /* x */ 1)
        f($a, $b) ⇒ f($b, $a) ¦ f(⏎ 1, // x⏎ // y⏎ 2,⏎) ⇒ f(⏎ // y⏎ 2,⏎ 1, // x⏎)
        f($a, $b) ⇒ f($b, $a) ¦ f(1, // x⏎ 2) ⇒ f(2,⏎ 1 // x⏎)
        f($a, $b) ⇒ $a ¦ f(1, /* y */ 2) ⇒ /* y */ 1
        $x.f($a) ⇒ $x.g($a) ¦ a⏎ // why⏎ .f(1) ⇒ a⏎ // why⏎ .g(1)
        f($a) ⇒ g($a /* new */) ¦ f(1) ⇒ g(1 /* new */)
        ",
    );
}

#[test]
fn macro_arguments_are_code() {
    assert_table(
        r#"
        f($a) ⇒ g($a) ¦ assert_eq!(f(1), vec![f(2); 3], "f(4)") ⇒ assert_eq!(g(1), vec![g(2); 3], "f(4)")
        f($a) ⇒ g($a) ¦ json!({"a": f(1), "b": [f(json!({"c": 2}))]}) ⇒ json!({"a": g(1), "b": [g(json!({"c": 2}))]})
        f($a) ⇒ g($a) ¦ m! { static ref A: T = f(1); } ⇒ m! { static ref A: T = g(1); }
        f($a) ⇒ $a.f() ¦ matches!(f(1), A(ref b) if f(b)) ⇒ matches!(1.f(), A(ref b) if b.f())
        assert!($a == $b) ⇒ assert_eq!($a, $b) ¦ assert!(a + 1 == b); ⇒ assert_eq!(a + 1, b);
        try!($a) ⇒ $a? ¦ try!(try!(a).b()); ⇒ a?.b()?;
        a!($$$x) ⇒ b!($$$x) ¦ a!(k => v, l => w); ⇒ b!(k => v, l => w);
        "#,
    );
}

#[test]
fn doctests_are_code_and_other_comments_are_not() {
    let text = r##"
//! Call f(1, 2).
//!
//!     f(1, 2);
//!
//! - A list.
//!
//!     f(1, 2) is prose here.

/// ```
/// # f(1, 2);
/// f(
///     1, // one
///     2,
/// );
/// ```
/// ```text
/// f(1, 2)
/// ```
const A: &str = r#"
/// ```
/// f(1, 2);
/// ```
"#;
/**
 * ```no_run
 * f(1, 2);
 * ```
 */
struct B;
"##;
    let result = run("f($a, $b)", "f($b, $a)", &file(text));
    let expected = text
        .replace("    f(1, 2);", "    f(2, 1);")
        .replace("# f(1, 2)", "# f(2, 1)")
        .replace("* f(1, 2)", "* f(2, 1)")
        .replace("1, // one\n///     2,", "2,\n///     1, // one");
    assert_eq!(result.text, expected);
    assert_eq!(result.replaced, 4);
}

#[test]
fn new_lines_get_the_margin_and_the_line_ending_of_the_match() {
    let text = "\u{feff}/// ```\r\n/// f(1);\r\n/// ```\r\nconst A: u8 = f(2);\r\n";
    assert_eq!(
        run("f($a)", "$a\n.g()", &file(text)).text,
        "\u{feff}/// ```\r\n/// 1\r\n/// .g();\r\n/// ```\r\nconst A: u8 = 2\r\n.g();\r\n"
    );
}

#[test]
fn what_cannot_be_rewritten_is_listed() {
    let text = "
        macro_rules! m { ($a:expr) => {
            P::new($a)
        } }
        impl P { fn f() {
            Self::new(1);
            P::new::<u8>(2);
            quote!(P::new(#a));
            let P::new(b) = P::new(3);
            P::new(4 5);
        } }";
    let result = run("P::new($a)", "P::at($a + 1)", &file(text));
    assert_eq!(result.text, text.replace("new(3)", "at(3 + 1)"));
    assert_eq!(
        left(&result, text),
        [
            "Unparsed P::new($a)",
            "Unparsed P::new(#a));",
            "Unparsed P::new(4 5);",
            "OtherSyntax P::new(b) = P::new(3);",
            "GenericArguments P::new::<u8>(2);",
            "SelfPath Self::new(1);",
        ]
    );
}

/// Rewrites the matches at the sites, which are between `«` and `»`.
fn at_sites(pattern: &str, template: &str, marked: &str, kind: SiteKind) -> (String, Vec<String>) {
    let mut text = String::new();
    let mut sites = Vec::new();
    for (index, part) in marked.split(['«', '»']).enumerate() {
        if index % 2 == 1 {
            let bytes = text.len()..text.len() + part.len();
            sites.push(Site { bytes, kind });
        }
        text += part;
    }
    let input = RewriteInput {
        selections: vec![sites],
        ..file(&text)
    };
    let result = run(pattern, template, &input);
    let left = left(&result, &text);
    (result.text, left)
}

#[test]
fn a_site_selects_one_match() {
    let calls = "fn f() { «a(i)»(i); b(|j| «c»(j))(i); }";
    let (text, left) = at_sites("$f(i)", "$f.p(i)", calls, SiteKind::Callee);
    assert_eq!(text, "fn f() { a(i).p(i); b(|j| c(j))(i); }");
    assert_eq!(left, ["OtherShape c(j))(i); }"]);

    let marked = "fn f() { g(«a + 1», b); }";
    let (text, _) = at_sites("$x", "&$x", marked, SiteKind::Marked);
    assert_eq!(text, "fn f() { g(&(a + 1), b); }");

    let uses = "use a::«n»; fn f() { a.«n»().n(); m(T::«n»); }";
    let (text, left) = at_sites("$x.n()", "$x.n(1)", uses, SiteKind::Use);
    assert_eq!(text, "use a::n; fn f() { a.n(1).n(); m(T::n); }");
    assert_eq!(left, ["OtherShape n); }"]);

    let (text, left) = at_sites("$x.n()", "$x.n(1)", uses, SiteKind::Unresolved);
    assert_eq!(text, uses.replace(['«', '»'], ""));
    assert_eq!(left, ["Unresolved n().n(); m(T::n); }"]);
}

#[test]
fn a_bad_rule_or_result_is_refused() {
    let long = "a".repeat(5_000);
    let deep = format!("{}a", "!".repeat(120));
    for (pattern, template, expected) in [
        ("f($a)", "f($b)", "the template has `$b`"),
        ("f($$$a)", "f($a)", "the template has `$a`"),
        ("f($$a)", "f()", "`$$a` in the pattern is no variable"),
        ("f($a", "f()", "the pattern does not parse"),
        ("", "f()", "the pattern does not parse"),
        ("a, b", "f()", "the pattern does not parse"),
        (
            "f($a)",
            "…",
            "the template does not parse as one expression",
        ),
        ("1 + $$$a", "f()", "`$$$a` must stand in a list"),
        (&long, "f()", "longer than 4000 bytes"),
        ("f()", &deep, "the template is nested too deeply"),
    ] {
        let error = Rule::parse(pattern, template).err().expect(expected);
        assert!(error.to_string().contains(expected), "{error}");
    }

    let rule = Rule::parse("f($a)", "x.$a").unwrap();
    let result = rewrite_text(&rule, &file("const A: u8 = f(&b);"));
    assert!(
        matches!(result, Err(RewriteFailure::DoesNotParse(14))),
        "{result:?}"
    );

    let nested = format!(
        "const A: u8 = {}\"{long}\"{};",
        "f(".repeat(20),
        ")".repeat(20)
    );
    let result = rewrite_text(&Rule::parse("f($a)", "g($a, $a)").unwrap(), &file(&nested));
    assert!(matches!(result, Err(RewriteFailure::TooLarge)));
}

/// Expressions of these leaves, with comments and line breaks between their tokens.
fn expression(leaves: &'static [&str], gaps: &'static [&str]) -> impl Strategy<Value = String> {
    const FORMS: &[&str] = &[
        "f(·A·)",
        "m::f(·A·,·B·)",
        "f(A,·B,·)",
        "(A)·.g(·B)",
        "x·.g(A)",
        "(A)·+·(B)",
        "x·*·f(A)",
        "-·(A)",
        "(·A,·B)",
        "(A,·)",
        "[A,·B]",
        "v![·A,·B·]",
        "(|x|·A)",
        "(S {·x,·y:·A·})",
    ];
    let leaf = prop::sample::select(leaves).prop_map(str::to_owned);
    leaf.prop_recursive(3, 12, 2, move |inner| {
        let parts = (prop::sample::select(FORMS), prop::sample::select(gaps));
        (parts, inner.clone(), inner).prop_map(|((form, gap), a, b)| {
            form.replace('·', gap).replace('A', &a).replace('B', &b)
        })
    })
}

const PATTERNS: &[&str] = &[
    "f($a)",
    "f($a, $b)",
    "f($a, $$$r)",
    "$a.g($b)",
    "$a + $b",
    "-$a",
    "($a, $$$r)",
    "v![$$$r, $a]",
    "S { x: $b, y: $a }",
];

fn code() -> impl Strategy<Value = String> {
    let gaps = &["", " ", "\n", " /* c */ ", " // c\n", "\r\n// c\r\n"];
    let leaves = &["x", "1 + 2", "&x", "|| x", "x as u8", "1..2", "x == 1"];
    expression(leaves, gaps).prop_map(|code| format!("fn main() {{ let _ = {code}; }}"))
}

proptest! {
    #![proptest_config(crate::testing::seeded())]

    #[test]
    fn rewriting_a_pattern_to_itself_changes_nothing(text in code()) {
        for pattern in PATTERNS {
            let result = run(pattern, pattern, &file(&text));
            prop_assert_eq!(&result.text, &text, "{}", pattern);
        }
    }

    #[test]
    fn every_result_parses(
        text in code(),
        pattern in prop::sample::select(PATTERNS),
        template in expression(&["$a", "$a * 2", "$a.h()", "!$a", "$a < 1"], &["", "\n"]),
    ) {
        let result = run(pattern, &template, &file(&text));
        let trees = Tree::parse_all(&result.text, false, &|_, _| true);
        prop_assert!(trees[0].errors.is_empty(), "{}", result.text);
    }
}
