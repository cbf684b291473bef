//! Pydantic AI's histories, in which one request holds the parts of the operator, the user and the tools.

use super::{Builder, Format, Place, Scope};
use crate::json::Node;
use crate::vocabulary::Speaker;

pub(super) const FORMAT: Format = Format {
    name: "pydantic-ai",
    is_dialect: false,
    recognise: |site| site.messages().take(2).any(|message| role(message).is_some()),
    read: |site, builder| builder.request(site),
};

fn author(part: Node<'_>) -> Speaker {
    match part.get_str("part_kind").unwrap_or_default() {
        "system-prompt" | "instruction" | "instruction-baseline" => Speaker::System,
        "user-prompt" | "speech" => Speaker::User,
        _ => Speaker::Tool,
    }
}

pub(super) fn role(message: Node<'_>) -> Option<&'static str> {
    let kind = message.get_str("kind")?;
    message.list("parts").next()?.get("part_kind")?;
    let authors = || message.list("parts").map(author);
    Some(match kind {
        "response" => "assistant",
        _ if authors().any(|author| author == Speaker::User) => "user",
        _ if authors().all(|author| author == Speaker::System) => "system",
        _ => "tool",
    })
}

impl<'d> Builder<'d, '_> {
    /// If `message` is a request, gives each part to its author. A turn with words of the operator is never removed.
    pub(super) fn request_parts(&mut self, message: Node<'d>, scope: Scope<'d>) {
        let Some(turn) = scope.turn.filter(|_| role(message).is_some_and(|role| role != "assistant")) else { return };
        let earlier = turn.checked_sub(2).and_then(|earlier| self.layout.turns[earlier].node.get_str("instructions"));
        let mut is_pinned = message.get_str("instructions").is_some_and(|own| Some(own) != earlier);
        self.claim_fields(message, &["instructions"], Scope::outside(Speaker::System));
        self.claim_fields(message, &["kind"], Scope { speaker: Speaker::Metadata, ..scope });
        for part in message.list("parts") {
            let speaker = author(part);
            is_pinned |= speaker == Speaker::System;
            let scope = match speaker {
                Speaker::System if self.first_spoken == Some(turn) => Scope::outside(speaker),
                _ => Scope { speaker: self.voice(speaker), ..scope },
            };
            self.claim(part, scope);
        }
        if is_pinned && self.layout.turns[turn].place == Place::Listed {
            self.layout.turns[turn].place = Place::Pinned;
        }
    }
}
