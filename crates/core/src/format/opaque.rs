//! Media, signatures and encrypted content, and the text that may stand in their place.

use super::text_file::TextFile;
use super::{Builder, Scope};
use crate::json::{Kind, Node};
use crate::transcript::Shape;
use crate::vocabulary::Speaker;

/// Random base64 seldom spells this many words and letters in a row.
const MIN_WORDS: usize = 3;
const MIN_LETTERS: usize = 16;
/// The longest `data:TYPE;base64` that is taken for one.
const MAX_DATA_HEADER: usize = 128;

/// Whether a value that should be a token or an address is written like a sentence.
pub(super) fn is_prose(text: &str) -> bool {
    let is_wrapped_base64 = || text.lines().rev().skip(1).all(|line| line.len() >= 60) && !has_words(text);
    !text.is_ascii() || text.contains([' ', '\t']) || (text.contains(['\n', '\r']) && !is_wrapped_base64())
}

/// Whether `text` strings words together, with whatever between them.
fn has_words(text: &str) -> bool {
    let is_word = |word: &[u8]| {
        (word[1..].iter().all(u8::is_ascii_lowercase) || word.iter().all(u8::is_ascii_uppercase))
            && word[0].is_ascii_alphabetic()
            && !word.windows(3).any(|three| three[0] == three[1] && three[1] == three[2])
    };
    let (mut words, mut letters) = (0, 0);
    let mut runs = text.as_bytes().split(|byte| !byte.is_ascii_alphanumeric()).filter(|run| !run.is_empty());
    runs.any(|run| {
        (words, letters) = if is_word(run) { (words + 1, letters + run.len()) } else { (0, 0) };
        words >= MIN_WORDS && letters >= MIN_LETTERS
    })
}

/// The header of a `data:` URL, and where its content starts.
fn data_url(text: &str) -> Option<(&str, usize)> {
    let comma = text.bytes().take(MAX_DATA_HEADER).position(|byte| byte == b',')?;
    let header = text[..comma].strip_prefix("data:").filter(|header| !header.contains(char::is_whitespace))?;
    Some((header, comma + 1))
}

impl<'d> Builder<'d, '_> {
    /// Lists `value` as uninspected for the reason `what`, unless it turns out to be a text file.
    pub(super) fn opaque(&mut self, value: Node<'d>, what: &'static str, scope: Scope<'d>) {
        if what != "encrypted" {
            self.note_content(scope);
        }
        let content = if value.kind() == Kind::Object { value.get_any(&["data", "url"]) } else { Some(value) };
        let file = content.filter(|&content| what == "media" && self.text_file(content, scope));
        if file.is_none() {
            self.layout.uninspected.push((value, what));
        }
        self.words_in(value, file, scope);
    }

    /// A key's name must not hide words from the scan.
    fn words_in(&mut self, node: Node<'d>, file: Option<Node<'d>>, scope: Scope<'d>) {
        if let Some(text) = node.as_str().filter(|_| file.is_none_or(|file| file.id() != node.id())) {
            let content = &text[data_url(text).map_or(0, |url| url.1)..];
            if is_prose(content) || has_words(content) {
                self.fixed_text(node, scope);
            }
        }
        node.entries().for_each(|(_, value)| self.words_in(value.key_node(), file, scope));
        node.values().for_each(|child| self.words_in(child, file, scope));
    }

    /// Reads `node` if it is an attached file that holds text.
    fn text_file(&mut self, node: Node<'d>, scope: Scope<'d>) -> bool {
        let Some(text) = node.as_str() else { return false };
        let scope = scope.spoken_by(Speaker::Tool).shaped(Shape::Prose);
        let (declared, start) = match data_url(text) {
            Some((header, start)) if !header.ends_with(";base64") => {
                self.piece(node, start..text.len(), scope);
                return true;
            }
            Some((header, start)) => (Some(header), start),
            // Bedrock names the format one level further out.
            None => {
                let mut around = node.ancestors().skip(1).take(2);
                (around.find_map(|holder| holder.get_any(&["media_type", "mime_type", "format"])?.as_str()), 0)
            }
        };
        let Some(file) = TextFile::decode(&text[start..], declared) else { return false };
        self.decoded_piece(node, start, node.keep(&file.text()), scope);
        true
    }
}
