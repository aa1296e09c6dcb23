//! A report shows the code that must be edited, and each location once.

use serde_json::json;

use crate::support::report::places;
use crate::support::*;

const TUPLE: &str = "\
pub fn f(width: u8, height: u8) -> u8 {
    (
        width + 1, height + 2,
    )
}
";

#[test]
fn marked_code_is_whole_in_text_in_json_and_in_a_saved_report() {
    let project = Project::lib(TUPLE);
    assert_has(project.text(&[]), "\n3 width + 1, height + 2,\n4 )»\n");
    let source = "«(\nwidth + 1, height + 2,\n)»";
    let report = project.report(&[]);
    assert_eq!(report["diagnostics"][0]["source"], source);
    project.write("saved.json", report.to_string());
    let again = project.report(&["--from", "saved.json"]);
    assert_eq!(again["diagnostics"][0]["source"], source);
}

#[test]
fn a_chain_is_whole_and_each_match_has_its_patterns_and_its_item() {
    let project = Project::lib(
        "\
pub enum Size { Small, Large }
pub fn total(sizes: &[Size]) -> usize {
    sizes
        .iter()
        .path()
}
pub fn price(size: Size) -> u8 {
    match size {
        Size::Small => {
            100
        }
    }
}
pub fn weight(size: Size) -> u8 {
    match size {
        Size::Small => 2,
    }
}
",
    );
    let text = project.text(&[]);
    assert_has(&text, "\n3 sizes\n4 .iter()\n5 .«path»()");
    assert_has(
        &text,
        "\n8 match «size» {\n9 Size::Small => {\n15 match «size» { ← in weight\n16 Size::Small => 2,\n",
    );
}

#[test]
fn a_failed_bound_shows_the_function_or_the_closure() {
    let project = Project::lib(
        "\
mod handlers;
pub trait Handler {}
fn route(_: impl Handler) {}
fn each<F: Fn(&str) -> usize>(f: F) -> usize { f(\"a\") }
pub fn create() {}
pub fn app() {
    route(handlers::create);
}
pub fn run() -> usize {
    let count = |_word| 1;
    each(count)
}
",
    );
    project.write(
        "src/handlers.rs",
        "pub fn create(\n    body: String,\n) -> String {\n    body\n}\n",
    );
    let text = project.text(&[]);
    assert_has(
        &text,
        "src/handlers.rs:1 pub fn create(body: String) -> String ← `create` is defined here",
    );
    assert_has(&text, "10 let count = «|_word| 1;» ← the closure is");
}

#[test]
fn a_bound_that_fails_at_each_enclosing_call_shows_its_innermost_locations() {
    let project = Project::lib(
        "\
pub trait Input {}
pub trait Parser {}
pub struct Tag<T>(T);
impl<T: Input> Parser for Tag<T> {}
fn tag<T: Input>(text: T) -> Tag<T> { Tag(text) }
fn opt<P: Parser>(parser: P) -> P { parser }
pub fn date() {
    opt(opt(tag(b\"-\")));
    opt(tag(b\":\"));
}
",
    );
    let report = project.report(&[]);
    let record = &report["diagnostics"][0];
    assert_eq!(record["at"], "src/lib.rs:8:17");
    assert_eq!(record["count"], report["errors"]);
    assert_eq!(
        record["also"],
        json!({"src/lib.rs": ["8:9", "8:13", "9:9", "9:13"]})
    );
    let text = project.text(&[]);
    assert_has(&text, "\n9 opt(tag(«b\":\"»));\n");
    assert_has(&text, "\nalso 3 more at or around these places");

    // A saved report leads with the same location, which alone has a line and notes.
    project.write("saved.json", report.to_string());
    let again = project.report(&["--from", "saved.json"]);
    assert_eq!(places(&again["diagnostics"][0]), places(record));
}

#[test]
fn fields_have_their_types_and_a_failed_conversion_is_named_once() {
    let project = Project::lib(
        "\
pub struct Item {
    pub id: u32,
    pub tags: Vec<String>,
}
pub fn title(item: &Item) -> u8 { item.unrelated }
pub fn parse(text: &str) -> Result<u32, Item> { Ok(text.parse::<u32>()?) }
",
    );
    let text = project.text(&[]);
    assert_has(&text, "fields are: `id: u32`, `tags: Vec<String>`");
    assert_eq!(text.matches("ParseIntError").count(), 1, "{text}");
}

#[test]
fn a_rename_lists_each_location_once() {
    let uses = "pub fn a() -> u8 { total() }\npub fn b() -> u8 { total() }\n";
    let project = Project::lib(&format!("fn total() -> u8 {{ 1 + 2 }}\n{uses}")).committed();
    project.write("src/lib.rs", format!("fn sum() -> u8 {{ 1 + 2 }}\n{uses}"));
    let text = project.text(&[]);
    assert_has(&text, "\n3= pub fn b() -> u8 { sum() }");
    assert!(!text.contains("also"), "{text}");
}
