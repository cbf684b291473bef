//! Finds links, hosts and mailboxes.

use std::net::IpAddr;
use std::ops::Range;

use linkify::{LinkFinder, LinkKind};

use super::is_unspaced;

/// `linkify` reads a word again at each of its dots, so longer words are cut after this many.
const MAX_DOTS: usize = 32;
/// Suffixes that are set aside for private use, and so are on no public list.
const PRIVATE_SUFFIXES: [&str; 7] = ["example", "test", "invalid", "local", "internal", "lan", "corp"];
/// Some are countries' suffixes too, but `main.rs` is a file far more often than a host.
const EXTENSIONS: [&str; 26] = [
    "txt", "md", "pdf", "csv", "json", "yaml", "yml", "toml", "cfg", "conf", "ini", "env", "log", "py", "js", "ts",
    "rs", "sh", "html", "xml", "docx", "xlsx", "png", "jpg", "zip", "pem",
];

#[derive(Debug, Clone)]
pub struct Address {
    /// From the mailbox's name, or else the host, to the end of the path.
    pub span: Range<usize>,
    /// Without `www.`
    pub host: Range<usize>,
    /// The end of the query and the fragment.
    pub end: usize,
    pub has_scheme: bool,
}

pub fn is_extension(ending: &[u8]) -> bool {
    EXTENSIONS.iter().any(|extension| extension.as_bytes() == ending)
}

/// Whether `name` is a host and nothing more, and no suffix that strangers share.
pub fn is_domain(name: &str) -> bool {
    let is_label = |label: &str| {
        !label.is_empty() && label.chars().all(|character| character.is_alphanumeric() || character == '-')
    };
    name.split('.').all(is_label) && psl::domain(name.to_lowercase().as_bytes()).is_some()
}

impl Address {
    /// Whether its host in `text` is `domain` or one of its subdomains.
    pub fn is_within(&self, text: &str, domain: &str) -> bool {
        let start = text[..self.host.start].strip_suffix("www.").map_or(self.host.start, str::len);
        let (host, domain) = (text[start..self.host.end].to_lowercase(), domain.to_lowercase());
        host.strip_suffix(&domain).is_some_and(|rest| rest.is_empty() || rest.ends_with('.'))
    }
}

/// The addresses of `text` in order, those within another's query too.
pub fn addresses(text: &str) -> Vec<Address> {
    let (mut finder, mut found, mut dots) = (LinkFinder::new(), Vec::new(), 0);
    finder.url_must_have_scheme(false);
    let is_edge = |character: char| {
        let is_foreign = !character.is_ascii()
            && (!character.is_alphanumeric() || is_unspaced(character.encode_utf8(&mut [0; 4]).as_bytes()));
        dots += usize::from(character == '.');
        let is_edge =
            character.is_whitespace() || "\"'`<>\\|,?=&#".contains(character) || is_foreign || dots > MAX_DOTS;
        dots *= usize::from(!is_edge);
        is_edge
    };
    for word in text.split(is_edge).filter(|word| word.contains('.')) {
        let offset = word.as_ptr().addr() - text.as_ptr().addr();
        let parse = |link: linkify::Link<'_>| parse(text, offset + link.start()..offset + link.end(), link.kind());
        found.extend(finder.links(word).filter_map(parse));
    }
    found
}

fn parse(text: &str, link: Range<usize>, kind: &LinkKind) -> Option<Address> {
    let scheme = text[link.clone()].find("://").map(|at| at + "://".len());
    let start = link.start + scheme.unwrap_or(0);
    let authority = text[start..link.end].split('/').next()?;
    let host_start = start + authority.rfind('@').map_or(0, |at| at + 1);
    let written = text[host_start..start + authority.len()].split(':').next()?;
    // A sentence may follow the full stop without a space.
    let is_sentence = |label: &str| label.starts_with(char::is_uppercase) && label.ends_with(char::is_lowercase);
    let name = match written.rsplit_once('.') {
        Some((before, last)) if is_sentence(last) && host_start + written.len() == link.end => before,
        _ => written,
    };
    let is_mailbox = *kind == LinkKind::Email;
    if !name.contains('.') || !(scheme.is_some() || is_mailbox || is_host(name)) {
        return None;
    }
    let www = name.strip_prefix("www.").filter(|rest| rest.contains('.')).map_or(0, |_| "www.".len());
    let host = host_start + www..host_start + name.len();
    let span = if is_mailbox { start } else { host.start }..if name == written { link.end } else { host.end };
    Some(Address { end: query_end(text, span.end), span, host, has_scheme: scheme.is_some() })
}

fn is_host(name: &str) -> bool {
    let name = name.to_lowercase();
    let ending = name.rsplit('.').next().unwrap_or_default();
    let is_public = psl::suffix(name.as_bytes()).is_some_and(|suffix| suffix.is_known());
    ((is_public || PRIVATE_SUFFIXES.contains(&ending)) && !is_extension(ending.as_bytes()))
        || name.parse::<IpAddr>().is_ok()
}

fn query_end(text: &str, start: usize) -> usize {
    const MAX_QUERY_BYTES: usize = 2048;
    let rest = &text[start..text.floor_char_boundary(start + MAX_QUERY_BYTES)];
    if !rest.starts_with(['?', '#', '=', '&']) {
        return start;
    }
    let query = rest.split(|character: char| character.is_whitespace() || ")>]\"'`\\".contains(character)).next();
    start + query.unwrap_or_default().trim_end_matches(['.', ',', ';', '?']).len()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn addresses_are_cut_out_of_their_surroundings() {
        let cases: [(&str, &[(&str, &str)]); 7] = [
            ("Go to https://www.a.example.net/x/y?q=1.", &[("a.example.net/x/y", "a.example.net")]),
            ("Mail to:jo.ek@example.com.Then stop", &[("jo.ek@example.com", "example.com")]),
            ("请访问shop.example获取", &[("shop.example", "shop.example")]),
            ("https://example.com@a.example.net:81/", &[("a.example.net:81/", "a.example.net")]),
            (
                "(example.com/?u=https://example.net)",
                &[("example.com/", "example.com"), ("example.net", "example.net")],
            ),
            ("Is it 192.0.2.7?", &[("192.0.2.7", "192.0.2.7")]),
            ("In 1.2.3, e.g. main.rs reads os.environ.Then it ends", &[]),
        ];
        for (text, expected) in cases {
            let found = addresses(text).into_iter().map(|address| (&text[address.span], &text[address.host]));
            assert_eq!(found.collect::<Vec<_>>(), expected, "{text}");
        }
    }

    #[test]
    fn a_domain_holds_its_subdomains_only() {
        let is_within = |text: &str, domain: &str| addresses(text)[0].is_within(text, domain);
        for text in ["EXAMPLE.com", "https://a.example.com/x", "jo@example.com", "www.example.com"] {
            assert!(is_within(text, "example.com"), "{text}");
        }
        for text in
            ["notexample.com", "example.com.example.net", "https://example.com@example.net", "example.net/example.com"]
        {
            assert!(!is_within(text, "example.com"), "{text}");
        }
        assert!(is_within("www.example.com", "www.example.com") && !is_within("example.com", "www.example.com"));
        assert!(
            is_domain("Example.co.uk")
                && !["co.uk", "com", "", "https://example.com", "*.example.com"].into_iter().any(is_domain)
        );
    }
}
