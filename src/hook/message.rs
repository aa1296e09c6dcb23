//! Joins the reports of one event into the one text that the host gets, within its budget.

use anyhow::{Error, anyhow};
use serde_json::Value;

use super::event::Event;
use super::reply::HookReply;
use crate::options::{Budget, Format};
use crate::report::format;
use crate::text::counted;

/// Hosts cut a hook's text at 10,000 characters.
const TEXT_BYTES: usize = 8_000;
/// The room for the reason of a block, and for the count of the reports that were left out.
const RESERVED_BYTES: usize = 400;

pub struct Message<'a> {
    event: &'a Event,
    format: Format,
    texts: Vec<String>,
    left_out: usize,
    block_reason: Option<String>,
    /// Whether a stop goes through without a verdict, which the user should know.
    is_unverified: bool,
}

impl<'a> Message<'a> {
    pub fn new(event: &'a Event, format: Format) -> Message<'a> {
        Message {
            event,
            format,
            texts: Vec::new(),
            left_out: 0,
            block_reason: None,
            is_unverified: false,
        }
    }

    fn room(&self) -> usize {
        let used: usize = self.texts.iter().map(|text| text.len() + 1).sum();
        (TEXT_BYTES - RESERVED_BYTES).saturating_sub(used)
    }

    /// The next project's share of the room. Once there is none, a report only counts its
    /// diagnostics, which stay unreported until a later event.
    pub fn budget(&self, projects_left: usize) -> Budget {
        const MAX_RECORDS: usize = 5;
        // However many projects there are, one may take a quarter of the room.
        const MAX_SHARES: usize = 4;
        let room = self.room();
        Budget {
            records: if room < Budget::MIN_BYTES {
                0
            } else {
                MAX_RECORDS
            },
            bytes: (room / projects_left.min(MAX_SHARES)).max(Budget::MIN_BYTES),
        }
    }

    pub fn add_reply(&mut self, reply: HookReply) {
        match reply {
            HookReply::News(report) => self.add(&format::render(self.format, &report, "")),
            HookReply::Block(report, reason) => {
                self.add(&format::render(self.format, &report, ""));
                self.block_reason.get_or_insert(reason);
            }
            HookReply::Unverified => self.is_unverified = true,
        }
    }

    pub fn add_error(&mut self, error: &Error) {
        self.add(&format::error(self.format, error));
    }

    fn add(&mut self, text: &str) {
        let text = self.event.protect(text, self.format);
        if text.len() <= self.room() {
            self.texts.push(text);
        } else {
            self.left_out += 1;
        }
    }

    /// The host's answer, if there is anything to say.
    pub fn into_response(mut self) -> Option<Value> {
        if self.left_out > 0 {
            let error = anyhow!(
                "no room for the news of {}: run `cargo diag` in each that you have changed",
                counted(self.left_out, "more workspace")
            );
            self.texts.push(format::error(self.format, &error));
        }
        if !self.texts.is_empty() {
            let text = self.texts.join("\n");
            Some(self.event.response(&text, self.block_reason.as_deref()))
        } else if self.is_unverified {
            self.event.notice_for_user(
                "cargo diag: the check did not end in time, so it is not known whether the Rust code compiles.",
            )
        } else {
            None
        }
    }
}
