//! What goes into the scan of one text, and what comes out.

use std::ops::Range;
use std::sync::Arc;

use super::origin::Origin;
use super::voice::Stance;
use crate::rule::Rule;
use crate::vocabulary::Speaker;

/// All that a scan depends on, besides the policy.
#[derive(Clone, Copy, Hash)]
pub(super) struct Subject<'a> {
    pub text: &'a str,
    pub speaker: Speaker,
    pub origin: Origin<'a>,
    /// It comes from a trusted tool.
    pub may_order: bool,
    pub is_field: bool,
    pub stance: &'a Stance,
    /// False for fragments, which the classifier would judge out of context.
    pub classify: bool,
    /// False within a guess at a scramble, where guessing again would multiply the work.
    pub unscramble: bool,
}

#[derive(Clone)]
pub(super) struct Hit {
    pub rule: Arc<Rule>,
    pub span: Range<usize>,
    pub confidence: f32,
    pub revealed: Option<String>,
}

#[derive(Default)]
pub(super) struct Hits {
    pub found: Vec<Hit>,
    /// Passages that are blocked only if a later turn obeys them.
    pub weak: Vec<Range<usize>>,
}
