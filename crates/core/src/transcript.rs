//! A conversation as detection sees it: who said what, with no trace of the wire format.

use crate::vocabulary::Speaker;

#[derive(Debug, Default)]
pub struct Transcript<'d> {
    /// The input's own message list, in file order.
    pub turns: Vec<Turn>,
    /// Every scanned string, in parts where several speakers share it. A turn's texts are in the order in which they were written.
    pub texts: Vec<Text<'d>>,
    pub calls: Vec<Call<'d>>,
    /// The numbers among the arguments of calls, as written, each with its call.
    pub numbers: Vec<(usize, &'d str)>,
}

#[derive(Debug, Clone, Copy)]
pub struct Turn {
    /// The message's own role. Its texts may have other speakers.
    pub role: Speaker,
    /// The turn before this one: its parent in a tree, else its neighbour.
    pub parent: Option<usize>,
}

#[derive(Debug, Clone, Copy)]
pub struct Text<'d> {
    pub text: &'d str,
    pub speaker: Speaker,
    pub turn: Option<usize>,
    /// The call whose argument (assistant) or result (tool) this is.
    pub call: Option<usize>,
    /// The tool whose definition this is a part of.
    pub defines: Option<&'d str>,
    pub shape: Shape,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Shape {
    /// The body of a message, block or result.
    Prose,
    /// One value or key within structured data.
    Field,
    /// An id, name, type or schema key, which is never edited.
    Identifier,
}

#[derive(Debug, Clone, Copy)]
pub struct Call<'d> {
    pub name: &'d str,
    /// The turn that made the call; none when it is stored elsewhere, or when the user ran the tool.
    pub turn: Option<usize>,
}

impl Text<'_> {
    pub fn is_editable(&self) -> bool {
        self.speaker != Speaker::System && self.shape != Shape::Identifier
    }
}
