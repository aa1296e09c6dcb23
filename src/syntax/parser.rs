//! Builds a real syntax tree, for syntax errors, for what an expression refers to, and to rewrite.
//!
//! Deep nesting overflows the stack of `ra_ap_syntax`, which no `catch_unwind` survives. So the
//! tree is built in a child process, where no input can crash or stall us, and only plain data
//! comes back.

use std::borrow::Cow;
use std::collections::HashMap;
use std::io::{self, Write};
use std::ops::Range;
use std::path::Path;
use std::process::Output;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use futures::future::try_join_all;
use ra_ap_syntax::{Edition, SourceFile};
use serde::{Deserialize, Serialize};
use tokio::sync::{OnceCell, Semaphore};

use super::definitions::{Definition, definitions};
use super::references::{Reference, references};
use super::rewrite::{RewriteFailure, RewriteInput, Rewritten, Rule, rewrite_text};
use crate::log::OrLog;
use crate::process;
use crate::tasks::{blocking, cores, lock};
use crate::workspace::content_hash;

/// The hidden subcommand that runs [`serve_parser`].
pub const PARSER_COMMAND: &str = "internal-parser";
const MAX_TEXT_BYTES: usize = 2 << 20;
/// The limits for each megabyte that a child is given, or a part of one.
#[cfg(unix)]
const CPU_SECONDS: u64 = if cfg!(debug_assertions) { 5 } else { 2 };
const WALL_TIME: Duration = Duration::from_secs(20);
const MAX_CACHED_TEXTS: usize = 256;

/// What a child is asked. It answers in lines of JSON.
#[derive(Serialize, Deserialize)]
enum Request<'a> {
    Outline {
        text: Cow<'a, str>,
        probes: Cow<'a, [Range<usize>]>,
    },
    /// The first line says whether the rule is valid. One for each input follows.
    Rewrite {
        pattern: Cow<'a, str>,
        template: Cow<'a, str>,
        inputs: Cow<'a, [RewriteInput]>,
    },
}

/// What the syntax tree of a text says.
#[derive(Debug, Serialize, Deserialize)]
pub struct Outline {
    /// For each probe, what the code there refers to.
    pub references: Vec<Vec<Reference>>,
    pub has_errors: bool,
    error_offsets: Vec<usize>,
}

impl Outline {
    /// Whether a syntax error lies in or right after these bytes, which makes their extent a guess.
    pub fn has_error_in(&self, bytes: &Range<usize>) -> bool {
        let mut offsets = self.error_offsets.iter();
        offsets.any(|offset| (bytes.start..=bytes.end).contains(offset))
    }
}

/// Parses texts, and caches the results by their content.
pub struct Parser {
    outlines: Mutex<HashMap<u64, CachedOutline>>,
    definitions: Mutex<HashMap<u64, Arc<[Definition]>>>,
    children: Semaphore,
}

#[derive(Clone, Default)]
struct CachedOutline {
    probes: Vec<Range<usize>>,
    /// Holds `None` once the child has failed.
    result: Arc<OnceCell<Option<Arc<Outline>>>>,
}

impl Default for Parser {
    fn default() -> Parser {
        Parser {
            outlines: Mutex::default(),
            definitions: Mutex::default(),
            children: Semaphore::new(cores()),
        }
    }
}

impl Parser {
    /// Parses a text in a child process. `probes` are the byte ranges whose references are wanted.
    /// `None` for a text that is too large, too deep or too slow to parse.
    pub async fn outline(&self, text: &str, probes: &[Range<usize>]) -> Option<Arc<Outline>> {
        if text.len() > MAX_TEXT_BYTES {
            return None;
        }
        let cached = self.cached_outline(text, probes);
        let parse = async || {
            let outline = self.parse_in_child(text, &cached.probes).await;
            outline.or_log("parse a file").map(Arc::new)
        };
        cached.result.get_or_init(parse).await.clone()
    }

    /// Rewrites texts, a share of them on each core. Fails if the pattern or the template is not
    /// valid.
    pub async fn rewrite(
        &self,
        pattern: &str,
        template: &str,
        inputs: &[RewriteInput],
    ) -> Result<Vec<Result<Rewritten, RewriteFailure>>> {
        if inputs.is_empty() {
            return self.rewrite_in_child(pattern, template, &[]).await;
        }
        let shares = inputs.chunks(inputs.len().div_ceil(cores()));
        let results = shares.map(|share| self.rewrite_in_child(pattern, template, share));
        Ok(try_join_all(results).await?.into_iter().flatten().collect())
    }

    /// Uses one child process for all texts, unless one of them kills it.
    async fn rewrite_in_child(
        &self,
        pattern: &str,
        template: &str,
        inputs: &[RewriteInput],
    ) -> Result<Vec<Result<Rewritten, RewriteFailure>>> {
        let mut results = Vec::new();
        loop {
            let done = results.len();
            let request = Request::Rewrite {
                pattern: pattern.into(),
                template: template.into(),
                inputs: inputs[done..].into(),
            };
            let output = self.ask_child(&request).await?;
            let mut lines = output.stdout.split(|byte| *byte == b'\n');
            let verdict = serde_json::from_slice::<Result<(), String>>(lines.next().unwrap_or(&[]));
            let verdict = verdict
                .ok()
                .context("the pattern or the template is nested too deeply")?;
            verdict.map_err(|error| anyhow!(error))?;
            results.extend(lines.map_while(|line| serde_json::from_slice(line).ok()));
            // A text is blamed only if it had a child's time to itself.
            if results.len() == done && done < inputs.len() {
                results.push(Err(RewriteFailure::Unparsable));
            }
            if results.len() >= inputs.len() {
                return Ok(results);
            }
        }
    }

    /// The definitions of a text. They come from its tokens, and so need no child.
    pub(super) fn definitions(&self, text: &str) -> Arc<[Definition]> {
        let key = content_hash(text.as_bytes());
        if let Some(cached) = lock(&self.definitions).get(&key) {
            return cached.clone();
        }
        let found = blocking(|| definitions(text)).into();
        cache_entry(&mut lock(&self.definitions), key).clone_from(&found);
        found
    }

    /// A caller without probes can use any outline of the text. One that failed is not tried again.
    fn cached_outline(&self, text: &str, probes: &[Range<usize>]) -> CachedOutline {
        let mut outlines = lock(&self.outlines);
        let cached = cache_entry(&mut outlines, content_hash(text.as_bytes()));
        let has_failed = matches!(cached.result.get(), Some(None));
        if !probes.is_empty() && cached.probes != probes && !has_failed {
            cached.probes = probes.to_vec();
            cached.result = Arc::default();
        }
        cached.clone()
    }

    async fn parse_in_child(&self, text: &str, probes: &[Range<usize>]) -> Result<Outline> {
        let request = Request::Outline {
            text: text.into(),
            probes: probes.into(),
        };
        let output = self.ask_child(&request).await?;
        let status = output.status;
        ensure!(status.success(), "the parser ended with {status}");
        Ok(serde_json::from_slice(&output.stdout)?)
    }

    async fn ask_child(&self, request: &Request<'_>) -> Result<Output> {
        let _permit = self.children.acquire().await?;
        // This name still leads to our own code after an upgrade has replaced the file.
        let program = if cfg!(target_os = "linux") {
            "/proc/self/exe".into()
        } else {
            std::env::current_exe()?
        };
        let mut command = process::command(program, Path::new("/"));
        let input = serde_json::to_vec(request)?;
        let parsing = process::output_with_stdin(command.arg(PARSER_COMMAND), &input);
        let output = tokio::time::timeout(WALL_TIME * megabytes(&input), parsing).await;
        Ok(output.context("the parser took too long")??)
    }
}

fn megabytes(input: &[u8]) -> u32 {
    input.len().div_ceil(1 << 20) as u32
}

/// The entry for a key. A full cache is emptied first.
fn cache_entry<T: Default>(cache: &mut HashMap<u64, T>, key: u64) -> &mut T {
    if cache.len() >= MAX_CACHED_TEXTS {
        cache.clear();
    }
    cache.entry(key).or_default()
}

/// The child's side: reads a request, and writes its answers.
pub fn serve_parser() -> io::Result<()> {
    let input = io::read_to_string(io::stdin())?;
    #[cfg(unix)]
    for (resource, limit) in [
        (
            libc::RLIMIT_CPU,
            CPU_SECONDS * u64::from(megabytes(input.as_bytes())),
        ),
        (libc::RLIMIT_CORE, 0),
    ] {
        let limits = libc::rlimit {
            rlim_cur: limit as _,
            rlim_max: limit as _,
        };
        // SAFETY: a plain system call with a valid pointer.
        unsafe { libc::setrlimit(resource, &raw const limits) };
    }
    match serde_json::from_str(&input)? {
        Request::Outline { text, probes } => write_line(&parse_outline(&text, &probes)),
        Request::Rewrite {
            pattern,
            template,
            inputs,
        } => {
            let rule = match Rule::parse(&pattern, &template) {
                Ok(rule) => rule,
                Err(error) => return write_line(&Err::<(), _>(error.to_string())),
            };
            write_line(&Ok::<(), String>(()))?;
            for input in inputs.iter() {
                if input.text.len() > MAX_TEXT_BYTES {
                    write_line(&Err::<Rewritten, _>(RewriteFailure::Unparsable))?;
                } else {
                    write_line(&rewrite_text(&rule, input))?;
                }
            }
            Ok(())
        }
    }
}

fn write_line(answer: &impl Serialize) -> io::Result<()> {
    writeln!(io::stdout(), "{}", serde_json::to_string(answer)?)
}

/// Parses in this process, which deep nesting kills. Only the child and tests may call this.
pub fn parse_outline(text: &str, probes: &[Range<usize>]) -> Outline {
    // A byte order mark is no token. Spaces keep every offset.
    let spaced = text.strip_prefix('\u{feff}').map(|it| format!("   {it}"));
    // This edition's grammar accepts nearly all code of the others.
    let parse = SourceFile::parse(spaced.as_deref().unwrap_or(text), Edition::Edition2021);
    let errors = parse.errors();
    let root = parse.syntax_node();
    let outline = Outline {
        references: references(&root, probes),
        has_errors: !errors.is_empty(),
        error_offsets: errors.iter().map(|it| it.range().start().into()).collect(),
    };
    // The process is about to end, and freeing a deep tree can overflow the stack.
    std::mem::forget((parse, root));
    outline
}
