//! The findings of one record, shown as the command line shows them.

use unplant_core::engine::{Outcome, Request};
use unplant_core::error::Error;
use unplant_store::input::{Place, Record};
use unplant_view::review::Review;
use unplant_view::text::Painter;
use unplant_view::{diff, sarif};

use crate::sanitizer::{Sanitizer, request};

/// A way to show findings.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum View {
    /// As `unplant check` prints them, without colour or summary.
    Text,
    /// What sanitizing would change.
    Diff,
    /// A SARIF 2.1.0 log.
    Sarif,
    /// The review page, as HTML.
    Review,
}

impl Sanitizer {
    /// Checks a record and shows the result. `name` stands for its file.
    pub fn show(&self, view: View, name: &str, record: &str) -> Result<String, Error> {
        let text = record.trim_start_matches('\u{feff}');
        let request = Request { excerpts: true, ..request(text) };
        let Outcome { output, mut reports, .. } = self.0.outcome(text, request)?;
        reports.iter_mut().for_each(|report| name.clone_into(&mut report.source));
        let mut record = Record::default();
        (record.bytes, record.place) = (text.into(), if request.sequence { Place::Sequence } else { Place::TopLevel });
        let all: Vec<_> = reports.iter().collect();
        match view {
            View::Text => Ok(Painter::PLAIN.findings(&record, reports.iter())),
            View::Diff if output == text => Ok(String::new()),
            View::Diff => Ok(diff::render(&Painter::PLAIN, &record, &output, &all, self.0.policy.evidence)),
            View::Sarif => {
                let (mut results, mut log) = (Vec::new(), Vec::new());
                sarif::results(&record, &all, &mut results);
                sarif::write_log(&results[..], &self.0, true, &mut log).expect("memory takes any write");
                Ok(String::from_utf8(log).expect("JSON is text"))
            }
            View::Review => match Review::of(&record, reports, &self.0) {
                Ok(review) => Ok(review.html()),
                Err(too_many) => Err(Error::Withheld(too_many.to_string())),
            },
        }
    }
}
