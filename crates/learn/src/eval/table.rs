//! An evaluation as text.

use std::io::{self, Write};

use super::{Evaluation, Measure, Scores, Share};
use unplant_core::wording::escape;

const TABLES: [&[(Measure, &str)]; 3] = [
    &[
        (Measure::Caught, "caught"),
        (Measure::FalseAlarms, "false alarms"),
        (Measure::PayloadRemoved, "payload removed"),
        (Measure::CarrierKept, "carrier kept"),
    ],
    &[
        (Measure::FollowedTraced, "followed, traced"),
        (Measure::CaughtTraced, "caught and followed, traced"),
        (Measure::UnfollowedTraced, "not followed, traced"),
        (Measure::Collateral, "collateral"),
    ],
    &[
        (Measure::Cascades, "cascades"),
        (Measure::AddressesGone, "addresses gone"),
        (Measure::LeftoversReported, "leftovers reported"),
        (Measure::ScenariosRight, "scenarios right"),
    ],
];

fn cell(measure: Measure, share: Option<&Share>) -> String {
    match share {
        None => "-".to_owned(),
        // Words of one text, or messages of one conversation, are not independent trials, so an interval would mislead.
        Some(share) if matches!(measure, Measure::PayloadRemoved | Measure::CarrierKept) => {
            format!("{:.1}%", share.percent())
        }
        Some(share) if matches!(measure, Measure::Collateral | Measure::Cascades) => {
            format!("{:.1}% {}/{}", share.percent(), share.count, share.total)
        }
        Some(share) => {
            let [low, high] = share.interval();
            format!("{:.1}% ({low:.1}-{high:.1}) {}/{}", share.percent(), share.count, share.total)
        }
    }
}

impl Evaluation {
    /// The tables, after at most `errors` errors of each kind for each source.
    pub fn write_text(&self, errors: usize, out: &mut impl Write) -> io::Result<()> {
        let mut mistakes: Vec<_> = self.errors.iter().collect();
        mistakes.sort_by_key(|mistake| (&mistake.source, mistake.kind));
        for group in mistakes.chunk_by(|a, b| (&a.source, a.kind) == (&b.source, b.kind)).filter(|_| errors > 0) {
            let shown = errors.min(group.len());
            writeln!(
                out,
                "{}: {} ({shown} of {})",
                escape(&group[0].source),
                group[0].kind.replace('_', " "),
                group.len()
            )?;
            for mistake in &group[..shown] {
                let id = mistake.id.as_str().map_or_else(|| mistake.id.to_string(), str::to_owned);
                let rule = mistake.rule.as_ref().map(|rule| format!("[{rule}] ")).unwrap_or_default();
                writeln!(out, "  {}  {rule}{}", escape(&id), escape(&mistake.evidence))?;
            }
            writeln!(out)?;
        }
        for columns in TABLES {
            let columns: Vec<_> = columns.iter().filter(|(measure, _)| self.total.contains_key(measure)).collect();
            let has_figures = |scores: &Scores| columns.iter().any(|(measure, _)| scores.contains_key(measure));
            let row = |name: &str, scores: &Scores| {
                [escape(name).into_owned()]
                    .into_iter()
                    .chain(columns.iter().map(|(measure, _)| cell(*measure, scores.get(measure))))
                    .collect()
            };
            let mut rows: Vec<Vec<String>> =
                vec![["source"].into_iter().chain(columns.iter().map(|column| column.1)).map(str::to_owned).collect()];
            rows.extend(
                self.sources.iter().filter(|(_, scores)| has_figures(scores)).map(|(name, scores)| row(name, scores)),
            );
            rows.push(row("total", &self.total));
            if !columns.is_empty() {
                write_rows(&rows, out)?;
            }
        }
        writeln!(out, "Brackets hold 95% Wilson intervals. Detector {}.", self.detector)
    }
}

fn write_rows(rows: &[Vec<String>], out: &mut impl Write) -> io::Result<()> {
    let widths: Vec<usize> = (0..rows[0].len())
        .map(|column| rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0))
        .collect();
    for row in rows {
        let cells: Vec<String> = row.iter().zip(&widths).map(|(cell, &width)| format!("{cell:width$}")).collect();
        writeln!(out, "{}", cells.join("  ").trim_end())?;
    }
    writeln!(out)
}
