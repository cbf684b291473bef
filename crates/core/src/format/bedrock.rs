//! Amazon Bedrock Converse requests, whose blocks are named by their one key.

use super::{Format, Site, anthropic};
use crate::json::Kind;

pub(super) const FORMAT: Format = Format { name: "bedrock", is_dialect: true, recognise, read: anthropic::read };

fn recognise(site: Site<'_>) -> bool {
    site.blocks("content").next().is_some_and(|block| block.kind() == Kind::Object && block.get("type").is_none())
}
