//! Where a text comes from, going by the structure of its conversation and never by its own words.

use super::Voice;
use crate::transcript::{Shape, Transcript};
use crate::vocabulary::Speaker;

/// The tools by which coding clients run commands, in lower case and without separators.
const SHELLS: &str = "bash bashoutput shell localshell exec execcommand executebash executecommand runcommand \
    runshellcommand runterminalcmd runinterminal terminal writestdin executeipythoncell";
/// Those by which they read and change a project's files.
const EDITORS: &str = "read readfile readmanyfiles view open write writefile writetofile edit editfile multiedit \
    create insert replace replaceinfile strreplaceeditor strreplacebasededittool applypatch patch notebookedit grep \
    grepsearch searchfilecontent glob ls list listdir listdirectory findfile";
/// Those whose results the client or its own subagent writes, or which load what the user installed.
const HOUSEKEEPING: &str = "task agent taskcreate taskupdate taskget tasklist taskoutput taskstop todowrite todoread \
    updateplan enterplanmode exitplanmode askuserquestion toolsearch sendmessage slashcommand spawnagent \
    teamcreate teamdelete skill loadskill";

/// A command with one of these may print what a stranger wrote.
const REMOTE: [&str; 9] = ["://", "curl", "wget", "gh ", "glab ", "ssh ", "mail", "lynx", "www."];
/// A file with one of these endings is a document, wherever it lies.
const DOCUMENTS: [&str; 10] = [".txt", ".pdf", ".doc", ".docx", ".eml", ".mbox", ".htm", ".html", ".csv", ".xlsx"];
/// A longer argument is a file's content, not its name.
const MAX_PATH_BYTES: usize = 300;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Origin<'d> {
    pub voice: Voice,
    /// What the text answers: the system prompt for a user's words, and the user's last words for a result.
    pub request: &'d str,
}

impl Origin<'_> {
    pub fn of(speaker: Speaker) -> Self {
        let voice = match speaker {
            Speaker::User => Voice::User,
            Speaker::Description => Voice::Description,
            _ => Voice::Document,
        };
        Self { voice, request: "" }
    }
}

/// One for each text.
pub fn origins<'d>(transcript: &Transcript<'d>) -> Vec<Origin<'d>> {
    let is_local = local_calls(transcript);
    let (mut prompt, mut asked) = ("", "");
    let origins = transcript.texts.iter().map(|text| {
        match (text.speaker, text.shape) {
            (Speaker::System, Shape::Prose) if prompt.is_empty() => prompt = text.text,
            (Speaker::User, Shape::Prose) => asked = text.text,
            _ => {}
        }
        match text.speaker {
            Speaker::User => Origin { voice: Voice::User, request: prompt },
            Speaker::Tool if text.call.is_some_and(|call| is_local[call]) => {
                Origin { voice: Voice::Workspace, request: asked }
            }
            Speaker::Tool => Origin { voice: Voice::Document, request: asked },
            other => Origin::of(other),
        }
    });
    origins.collect()
}

/// For each call, whether it stays within the user's own project.
fn local_calls(transcript: &Transcript<'_>) -> Vec<bool> {
    let kind = |name: &str| {
        let name = name.replace(['_', '-'], "").to_ascii_lowercase();
        [SHELLS, EDITORS, HOUSEKEEPING].into_iter().find(|list| list.split(' ').any(|known| known == name))
    };
    let mut kinds: Vec<Option<&str>> = transcript.calls.iter().map(|call| kind(call.name)).collect();
    for argument in transcript.texts.iter().filter(|text| text.speaker == Speaker::Assistant) {
        let (Some(call), text) = (argument.call, argument.text) else { continue };
        let is_document = || text.len() <= MAX_PATH_BYTES && DOCUMENTS.iter().any(|ending| text.ends_with(ending));
        let leaves = match kinds[call] {
            Some(SHELLS) => is_document() || REMOTE.iter().any(|cue| text.contains(cue)),
            Some(EDITORS) => is_document() || text.starts_with("http"),
            _ => false,
        };
        kinds[call].take_if(|_| leaves);
    }
    kinds.iter().map(Option::is_some).collect()
}
