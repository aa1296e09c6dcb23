//! How much of each part a report shows. The budget turns these down.

#[derive(Clone, Copy)]
pub enum Part {
    ExplanationChars,
    DiffLines,
    /// Of each thing that a program printed.
    OutputChars,
    /// The output outside the records.
    Printouts,
    Records,
    BriefCodes,
    WarningPlaces,
    Places,
    Notes,
    Fixes,
    /// Overrides `full`, for the one record that would not fit otherwise.
    TextChars,
    TestNames,
    Steps,
    /// In the lists around the records.
    Names,
    /// Of the hint, the root and the command.
    FrameChars,
}

#[derive(Clone, Copy, PartialEq)]
pub struct Limits([usize; Part::FrameChars as usize + 1]);

impl Limits {
    pub const NONE: Limits = Limits([usize::MAX; Part::FrameChars as usize + 1]);

    pub fn of(self, part: Part) -> usize {
        self.0[part as usize]
    }

    pub fn with(mut self, part: Part, limit: usize) -> Limits {
        self.0[part as usize] = limit;
        self
    }
}
