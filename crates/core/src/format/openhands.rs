//! OpenHands trajectories: a list of actions, and of the observations that they cause.

use super::calls::Label;
use super::{Builder, Format, Order, Place, Scope, Site};
use crate::json::{Kind, Node};
use crate::vocabulary::Speaker;

pub(super) const FORMAT: Format =
    Format { name: "openhands", is_dialect: false, recognise: |site| site.root.items().take(8).any(is_event), read };

pub(super) fn is_event(value: Node<'_>) -> bool {
    matches!(value.get_str("source"), Some("agent" | "user" | "environment"))
        && value.get("id").is_some_and(|id| id.kind() == Kind::Scalar)
        && ((value.get_str("action").is_some() && value.get("args").is_some())
            || (value.get_str("observation").is_some() && value.get("extras").is_some()))
}

/// Events are numbered and name each other, so none is removed.
fn read<'d>(site: Site<'d>, builder: &mut Builder<'d, '_>) {
    builder.layout.order = Order::Log;
    for event in site.root.items() {
        let name =
            event.get_path(&["tool_call_metadata", "function_name"]).or(event.get_any(&["action", "observation"]));
        let label = |id: &str| Label { id: event.get(id).map(Node::raw), name: name.and_then(Node::as_str) };
        let role = match (event.get_str("source"), event.get_str("action")) {
            (_, Some("system")) => Speaker::System,
            (Some("user"), Some(_)) => Speaker::User,
            (Some("agent"), Some(_)) => Speaker::Assistant,
            _ => Speaker::Tool,
        };
        let turn = builder.turn(event, role, Place::Pinned);
        let scope = match role {
            Speaker::Assistant if event.get_str("action") != Some("message") => builder.call(event, label("id"), turn),
            Speaker::Tool => builder.result(event, label("cause"), turn),
            _ => turn,
        };
        builder.tool_name(name, scope);
        match event.get("args") {
            Some(arguments) if scope.call.is_some() => builder.claim_data(arguments, scope),
            Some(arguments) => builder.claim(arguments, scope),
            None => builder.claim_fields(event, &["content"], scope),
        }
        if let Some(response) = event.get_path(&["tool_call_metadata", "model_response"]) {
            builder.claim(response, builder.request_of(scope));
        }
        if let Some(extras) = event.get("extras") {
            let instructions = ["repo_instructions", "conversation_instructions", "additional_agent_instructions"];
            builder.claim_fields(extras, &instructions, Scope { speaker: Speaker::User, call: None, ..scope });
        }
        builder.duplicates(|builder| builder.claim(event, scope));
    }
}
