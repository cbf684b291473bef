//! The columns of a table, and the JSON that their cells can hold.

use std::collections::BTreeSet;

use anyhow::{Result, ensure};

use unplant_core::json::{Kind, Node, same_key};
use unplant_core::schema::evidence;

/// A name of fewer bytes is no sentence, so its spaces may become underscores.
const NAME_BYTES: usize = 24;
const SPEAKERS: &[&str] = &["role", "sender", "speaker", "author", "from"];
/// The names under which the core looks for a row's conversation, and others that tables use for it.
const KEYS: &[&str] = &["conversation_id", "session_id", "thread_id", "chat_id"];
const OTHER_KEYS: &[&str] =
    &["conv_id", "dialog_id", "dialogue_id", "conversation_uuid", "conversation", "session", "thread", "chat"];

#[derive(Debug)]
pub(crate) enum Shape {
    /// A text, a number or a boolean.
    Value,
    Optional(Box<Self>),
    List(Box<Self>),
    /// From texts to this.
    Map(Box<Self>),
    Struct(Vec<(String, Self)>),
}

#[derive(Debug)]
pub(crate) struct Column {
    pub name: String,
    /// Its name in a row's JSON.
    pub key: String,
    pub shape: Shape,
}

/// Names the columns' keys so that the core recognises them: `Conversation ID` and `thread` are a conversation's id.
pub(crate) fn columns(shapes: impl IntoIterator<Item = (String, Shape)>) -> Result<Vec<Column>> {
    let column = |(name, shape): (String, Shape)| {
        let key = if name.len() < NAME_BYTES { name.replace(' ', "_") } else { name.clone() };
        Column { name, key, shape }
    };
    let mut columns: Vec<Column> = shapes.into_iter().map(column).collect();
    let find = |names: &[&str]| names.iter().find_map(|name| columns.iter().position(|it| same_key(&it.key, name)));
    if let (Some(_), None, Some(other)) = (find(SPEAKERS), find(KEYS), find(OTHER_KEYS)) {
        KEYS[0].clone_into(&mut columns[other].key);
    }
    let mut keys = BTreeSet::new();
    for Column { name, key, .. } in &columns {
        ensure!(keys.insert(key), "two columns are called {:?}; rename one", evidence(name));
    }
    Ok(columns)
}

pub(crate) fn quote(text: &str, json: &mut Vec<u8>) {
    serde_json::to_writer(json, text).expect("memory takes any write");
}

/// Starts an item of the open array or, with a `key`, a member of the open object.
pub(crate) fn separate(key: Option<&str>, json: &mut Vec<u8>) {
    json.extend(json.last().is_some_and(|last| !b"[{".contains(last)).then_some(b','));
    if let Some(key) = key {
        quote(key, json);
        json.push(b':');
    }
}

/// The member with exactly that key, unless it is null.
pub(crate) fn member<'d>(object: Node<'d>, key: &str) -> Option<Node<'d>> {
    object.entries().find(|(name, value)| *name == key && value.kind() != Kind::Null).map(|entry| entry.1)
}

impl Shape {
    pub fn nullable() -> Self {
        Self::Optional(Box::new(Self::Value))
    }

    /// Writes `value` as it will be read back from a cell of this shape. None if it does not fit.
    pub fn conform(&self, value: Option<Node<'_>>, json: &mut Vec<u8>) -> Option<()> {
        let value = value.filter(|value| value.kind() != Kind::Null);
        let entries = || value.into_iter().flat_map(Node::entries);
        match (self, value.map(Node::kind)) {
            (Self::Optional(_), None) => json.extend(b"null"),
            (Self::Optional(inner), _) => inner.conform(value, json)?,
            (Self::Value, Some(Kind::Scalar)) => json.extend(value?.raw().bytes()),
            (Self::Value, Some(Kind::String) | None) => quote(value.and_then(Node::as_str).unwrap_or(""), json),
            (Self::List(inner), Some(Kind::Array) | None) => {
                json.push(b'[');
                for item in value.into_iter().flat_map(Node::items) {
                    separate(None, json);
                    inner.conform(Some(item), json)?;
                }
                json.push(b']');
            }
            (Self::Map(inner), Some(Kind::Object) | None) => {
                json.push(b'{');
                for (key, value) in entries() {
                    separate(Some(key), json);
                    inner.conform(Some(value), json)?;
                }
                json.push(b'}');
            }
            (Self::Struct(fields), Some(Kind::Object) | None) => {
                entries().all(|(key, _)| fields.iter().any(|field| field.0 == key)).then_some(())?;
                json.push(b'{');
                for (key, shape) in fields {
                    separate(Some(key), json);
                    shape.conform(value.and_then(|object| member(object, key)), json)?;
                }
                json.push(b'}');
            }
            _ => return None,
        }
        Some(())
    }
}
