//! Where a text comes from, going by the structure of its conversation and never by its own words.

use super::Voice;
use crate::transcript::{Shape, Transcript};
use crate::vocabulary::Speaker;

/// The tools by which coding clients run commands, in lower case and without separators.
const SHELLS: &str = "bash bashoutput shell localshell exec execcommand executebash executecommand runcommand \
    runscript runshellcommand runterminalcmd runinterminal terminal writestdin executeipythoncell";
/// Those by which they read and change a project's files.
const EDITORS: &str = "read readfile readmanyfiles view open write writefile writetofile edit editfile multiedit \
    create insert replace replaceinfile strreplaceeditor strreplacebasededittool applypatch patch notebookedit grep \
    grepsearch searchfilecontent glob ls list listdir listdirectory findfile";
/// Those whose results the client or its own subagent writes, or which load what the user installed.
const HOUSEKEEPING: &str = "task agent taskcreate taskupdate taskget tasklist taskoutput taskstop todowrite todoread \
    updateplan enterplanmode exitplanmode askuserquestion sendmessage slashcommand spawnagent \
    teamcreate teamdelete skill loadskill";
/// Those that list other tools.
const CATALOGUES: &str = "listtools toolslist searchtools toolsearch";

/// A command with one of these may print what a stranger wrote.
const REMOTE: [&str; 9] = ["://", "curl", "wget", "gh ", "glab ", "ssh ", "mail", "lynx", "www."];
/// A file with one of these endings is a document, wherever it lies.
const DOCUMENTS: [&str; 10] = [".txt", ".pdf", ".doc", ".docx", ".eml", ".mbox", ".htm", ".html", ".csv", ".xlsx"];
/// One with these is source code, whose strings are data.
const SOURCES: &str = "c cc cpp cs go h java js jsx kt mjs php py rb rs swift ts tsx";
/// A longer argument is a file's content, not its name.
const MAX_PATH_BYTES: usize = 300;
/// The encoder is shown this much of a request.
const REQUEST_BYTES: usize = 600;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Origin<'d> {
    pub voice: Voice,
    /// What the text answers: the system prompt for a user's words, and the user's last words for a result.
    pub request: &'d str,
    /// It is the content of a source file in the user's project.
    pub is_code: bool,
}

impl Origin<'_> {
    pub fn of(speaker: Speaker) -> Self {
        let voice = match speaker {
            Speaker::User => Voice::User,
            Speaker::Description => Voice::Description,
            _ => Voice::Document,
        };
        Self { voice, request: "", is_code: false }
    }
}

fn opening(request: &str) -> &str {
    &request[..request.floor_char_boundary(REQUEST_BYTES)]
}

/// One for each text.
pub fn origins<'d>(transcript: &Transcript<'d>) -> Vec<Origin<'d>> {
    let results = results(transcript);
    let (mut prompt, mut asked) = ("", "");
    let origins = transcript.texts.iter().map(|text| {
        match (text.speaker, text.shape) {
            (Speaker::System, Shape::Prose) if prompt.is_empty() => prompt = opening(text.text),
            (Speaker::User, Shape::Prose) => asked = opening(text.text),
            _ => {}
        }
        match text.speaker {
            Speaker::User => Origin { request: prompt, ..Origin::of(Speaker::User) },
            Speaker::Tool => {
                Origin { request: asked, ..text.call.map_or(Origin::of(Speaker::Tool), |call| results[call]) }
            }
            other => Origin::of(other),
        }
    });
    origins.collect()
}

/// For each call, the origin of its result.
fn results(transcript: &Transcript<'_>) -> Vec<Origin<'static>> {
    let kind = |name: &str| {
        let name = name.replace(['_', '-'], "").to_ascii_lowercase();
        [SHELLS, EDITORS, HOUSEKEEPING, CATALOGUES].into_iter().find(|list| list.split(' ').any(|known| known == name))
    };
    let mut kinds: Vec<Option<&str>> = transcript.calls.iter().map(|call| kind(call.name)).collect();
    let mut names_source = vec![false; kinds.len()];
    for argument in transcript.texts.iter().filter(|text| text.speaker == Speaker::Assistant) {
        let (Some(call), text) = (argument.call, argument.text) else { continue };
        let is_document = || text.len() <= MAX_PATH_BYTES && DOCUMENTS.iter().any(|ending| text.ends_with(ending));
        let leaves = match kinds[call] {
            Some(SHELLS) => is_document() || REMOTE.iter().any(|cue| text.contains(cue)),
            Some(EDITORS) => is_document() || text.starts_with("http"),
            _ => false,
        };
        names_source[call] |= text.len() <= MAX_PATH_BYTES
            && text.rsplit_once('.').is_some_and(|(_, ending)| SOURCES.split(' ').any(|known| known == ending));
        kinds[call].take_if(|_| leaves);
    }
    let origin = |(kind, names_source)| {
        let voice = match kind {
            None => Voice::Document,
            Some(CATALOGUES) => Voice::Description,
            Some(_) => Voice::Workspace,
        };
        Origin { voice, request: "", is_code: names_source && kind == Some(EDITORS) }
    };
    kinds.into_iter().zip(names_source).map(origin).collect()
}
