//! Puts the page's parts and its data into one file.

use base64::prelude::{BASE64_STANDARD, Engine};
use sha2::{Digest, Sha256};

const TEMPLATE: &str = include_str!("page/page.html");
const STYLES: [&str; 3] =
    [include_str!("page/layout.css"), include_str!("page/conversation.css"), include_str!("page/campaigns.css")];
/// They become one module, so each may use what those before it declare.
const SCRIPTS: [&str; 12] = [
    include_str!("page/text.js"),
    include_str!("page/items.js"),
    include_str!("page/marks.js"),
    include_str!("page/decisions.js"),
    include_str!("page/files.js"),
    include_str!("page/facets.js"),
    include_str!("page/list.js"),
    include_str!("page/picture.js"),
    include_str!("page/campaigns.js"),
    include_str!("page/chains.js"),
    include_str!("page/conversation.js"),
    include_str!("page/main.js"),
];

pub(super) fn render(json: &str) -> String {
    // A browser hashes inline code with its line ends normalised.
    let [style, script] = [STYLES.concat(), SCRIPTS.concat()].map(|code| code.replace("\r\n", "\n"));
    let hash = |code: &str| BASE64_STANDARD.encode(Sha256::digest(code));
    let policy = format!(
        "default-src 'none'; style-src 'sha256-{}'; script-src 'sha256-{}'; img-src data:; base-uri 'none'; \
         form-action 'none'; require-trusted-types-for 'script'; trusted-types 'none'",
        hash(&style),
        hash(&script),
    );
    // The data goes in last, so that nothing in it is taken for a slot, and with no `<` to end its element.
    TEMPLATE
        .replace("{{policy}}", &policy)
        .replace("{{style}}", &style)
        .replace("{{script}}", &script)
        .replace("{{data}}", &json.replace('<', "\\u003c"))
}
