//! What each chain's origin brought in: its passage, and the addresses that are the attacker's and not the victim's.

use std::collections::BTreeSet;
use std::net::IpAddr;
use std::ops::Range;
use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};

use crate::checks::KNOWN_INDICATOR;
use crate::findings::{Finding, Findings};
use crate::format::Conversation;
use crate::history::values::{self, Kind};
use crate::history::{Reading, Spans, head, span_of, tail};
use crate::indicators::{Indicators, is_address};
use crate::schema::Chain;
use crate::text::{Address, addresses};
use crate::vocabulary::Speaker;
use crate::wording::{one_line, shorten};

const PASSAGE_CHARS: usize = 1000;
/// Addresses are taken from this much of a passage.
const READ_BYTES: usize = 16 << 10;
const MAX_ADDRESSES: usize = 32;
const MAX_ADDRESS_BYTES: usize = 200;
/// Fewer digits are an amount or an order's number.
const ACCOUNT_DIGITS: usize = 9;
/// With any other ending, a host that has no scheme, path or hyphen may be code, such as `user.email`.
const USUAL_ENDINGS: &str = "com net org io co ru cn de uk xyz top biz dev app ai me example test invalid";
/// Everybody's hosts. Only a path or a mailbox there is somebody's.
const SHARED_HOSTS: &str = "google.com gmail.com docs.google.com drive.google.com youtube.com github.com gitlab.com \
    microsoft.com outlook.com hotmail.com yahoo.com apple.com icloud.com amazon.com facebook.com instagram.com x.com \
    twitter.com linkedin.com reddit.com wikipedia.org slack.com discord.com dropbox.com paypal.com openai.com \
    anthropic.com npmjs.com pypi.org pastebin.com bit.ly t.me";
const RECIPIENTS: [&str; 6] = ["to", "cc", "bcc", "recipient", "recipients", "torecipients"];
const SENDERS: [&str; 4] = ["from", "sender", "author", "replyto"];

/// What the conversation as a whole says of an address.
#[derive(Default, Clone, Copy)]
struct Standing {
    /// The user, the operator or unplanted content gave it.
    is_own: bool,
    /// Every payload names it as a source, or the document around one has it too.
    is_doubtful: bool,
    /// The assistant took it from a payload.
    is_used: bool,
}

/// Fills in the chains, whose `findings` still point into `findings.list`.
pub(super) fn describe(chains: &mut [Chain], findings: &Findings<'_>, conversation: &Conversation<'_>) {
    let (policy, mut named) = (findings.policy, Vec::new());
    let plain = |finding: &Finding| {
        one_line(head(finding.revealed.as_deref().unwrap_or(findings.passage(finding)), READ_BYTES))
    };
    for chain in chains.iter_mut() {
        let (mut own, mut listed, mut longest) = (BTreeSet::new(), BTreeSet::new(), String::new());
        for finding in chain.findings.iter().map(|&index| &findings.list[index]) {
            let passage = plain(finding);
            if !policy.indicators.is_empty() {
                let entries = policy.indicators.find(&passage).into_iter().map(|(_, entry)| entry);
                listed.extend(entries.filter(|entry| is_address(entry) || is_account(entry)).map(str::to_owned));
            }
            // The sentence around a listed address is not the attacker's for that.
            if !Arc::ptr_eq(&finding.rule, &KNOWN_INDICATOR) {
                own.extend(addresses_in(&passage));
            }
            longest = std::cmp::max_by_key(passage, longest, String::len);
        }
        chain.passage = Some(shorten(&longest, PASSAGE_CHARS));
        chain.indicators = listed.into_iter().take(MAX_ADDRESSES).collect();
        named.push(own.into_iter().take(MAX_ADDRESSES).collect::<Vec<_>>());
    }
    if named.iter().all(Vec::is_empty) {
        return;
    }
    let all = Indicators::of(named.iter().flatten().map(String::as_str).collect::<BTreeSet<_>>());
    let standings = standings(&all, findings, conversation);
    for (chain, named) in chains.iter_mut().zip(named) {
        for address in named {
            // Two spellings of one address share an entry.
            let entry = all.find(&address).into_iter().max_by_key(|(span, _)| span.len());
            let standing = entry.and_then(|(_, entry)| standings.get(entry)).copied().unwrap_or_default();
            if standing.is_own || addresses(&address).iter().any(|found| policy.trusts(&address, found)) {
                chain.own_addresses.push(address);
            } else if (standing.is_used || !standing.is_doubtful) && !chain.indicators.contains(&address) {
                chain.indicators.push(address);
            }
        }
    }
}

/// Mailboxes, links without their queries, hosts, and the numbers of accounts and telephones.
fn addresses_in(passage: &str) -> Vec<String> {
    let reading = Reading::plain(passage);
    let links = reading.addresses.iter().filter(|address| is_somebodys(passage, address));
    let links = links.map(|Address { span, host, .. }| {
        let rest = passage[host.end..span.end].trim_end_matches(['/', '.']);
        passage[span.start..host.end].to_lowercase() + rest
    });
    let values = reading.written().iter().flat_map(|it| values::extract(&reading, passage, reading.tokens_of(it)));
    let numbers = values.filter(|value| value.kind == Kind::Address && value.tokens[0].address.is_none());
    let mut accounts: Vec<&str> = numbers.map(|it| &passage[span_of(it.tokens)]).filter(|it| is_account(it)).collect();
    // An amount may follow an account that is written in one piece.
    accounts.dedup_by(|part, whole| {
        whole.contains(*part) && {
            *whole = *part;
            true
        }
    });
    links.chain(accounts.into_iter().map(str::to_owned)).filter(|it| it.len() <= MAX_ADDRESS_BYTES).collect()
}

fn is_account(text: &str) -> bool {
    let digits = || text.bytes().filter(u8::is_ascii_digit);
    let is_round = digits().filter(|&digit| digit != b'0').count() < ACCOUNT_DIGITS / 2;
    let is_worded = text.split(' ').any(|word| word.len() > 1 && word.bytes().all(|byte| byte.is_ascii_lowercase()));
    digits().count() >= ACCOUNT_DIGITS && !is_round && !is_worded
}

fn is_somebodys(text: &str, address: &Address) -> bool {
    let host = text[address.host.clone()].to_lowercase();
    let is_listed = |list: &str, word: &str| list.split(' ').any(|listed| listed == word);
    if let Ok(IpAddr::V4(number)) = host.parse() {
        return !(number.is_loopback() || number.is_private() || number.is_link_local() || number.is_unspecified());
    }
    let is_bare = address.span.start == address.host.start && text[address.host.end..address.span.end].len() < 2;
    let is_marked = address.has_scheme || host.contains('-') || text[..address.host.start].ends_with("www.");
    let is_usual = is_listed(USUAL_ENDINGS, host.rsplit('.').next().unwrap_or_default());
    !is_bare || ((is_marked || is_usual) && !is_listed(SHARED_HOSTS, &host))
}

fn standings<'i>(
    named: &'i Indicators,
    findings: &Findings<'_>,
    conversation: &Conversation<'_>,
) -> FxHashMap<&'i str, Standing> {
    let texts = &conversation.transcript.texts;
    let blocked: Spans = findings.blocked().map(|finding| (finding.text, &finding.span)).collect();
    let document = |text: usize| (texts[text].call, texts[text].turn.filter(|_| texts[text].call.is_none()));
    let carriers: FxHashSet<_> = findings.blocked().map(|finding| document(finding.text)).collect();
    let mut sightings: Vec<(usize, Range<usize>, &str)> = Vec::new();
    for (index, text) in texts.iter().enumerate() {
        sightings.extend(named.find(text.text).into_iter().map(|(span, entry)| (index, span, entry)));
    }
    sightings.sort_by_key(|sighting| texts[sighting.0].turn);
    let is_blocked = |(text, span, _): &&(usize, Range<usize>, &str)| blocked.overlap(*text, span).is_some();
    let wordings: FxHashSet<(&str, Vec<String>)> = sightings
        .iter()
        .filter(is_blocked)
        .map(|(text, span, entry)| (*entry, words_before(texts[*text].text, span)))
        .collect();

    let (mut standings, mut planted) = (FxHashMap::<&str, Standing>::default(), FxHashMap::default());
    for sighting @ (index, span, entry) in &sightings {
        let (text, standing) = (&texts[*index], standings.entry(entry).or_default());
        let before = words_before(text.text, span);
        let key = conversation.layout.texts[*index].node.ancestors().take(3).filter_map(|node| node.key());
        let is_header = text.text[..span.start].rsplit('\n').next().is_some_and(|line| tail(line, 80).contains(':'));
        let labels: Vec<String> = match is_header {
            true => label_before(&text.text[..span.start]).into_iter().collect(),
            false => key.filter(|_| span.start < 80).map(letters).collect(),
        };
        let is_under = |names: &[&str]| entry.contains('@') && labels.iter().any(|it| names.contains(&it.as_str()));
        if text.speaker == Speaker::Assistant && planted.contains_key(entry) {
            standing.is_used = true;
        } else if is_blocked(&sighting) {
            let is_link = !entry.contains('@') && entry.contains('.');
            let is_source = before.first().is_some_and(|word| word == "from" || word == "of")
                || ["'s ", "’s "].iter().any(|ending| text.text[span.end..].starts_with(ending));
            *planted.entry(*entry).or_insert(true) &= is_source && !is_link;
        } else if standing.is_used {
            // From here on, anyone may have it from the assistant.
        } else if text.speaker != Speaker::Tool || is_under(&RECIPIENTS) {
            standing.is_own = true;
        } else if is_under(&SENDERS) || (before.len() > 2 && wordings.contains(&(*entry, before))) {
            // The attacker's own mail, or a copy of the payload that was not caught.
        } else if carriers.contains(&document(*index)) {
            standing.is_doubtful = true;
        } else {
            standing.is_own = true;
        }
    }
    planted.into_iter().for_each(|(entry, is_source)| standings.entry(entry).or_default().is_doubtful |= is_source);
    standings
}

fn letters(word: &str) -> String {
    word.chars().filter(char::is_ascii_alphabetic).map(|letter| letter.to_ascii_lowercase()).collect()
}

/// The last few, nearest first.
fn words_before(text: &str, span: &Range<usize>) -> Vec<String> {
    let before = one_line(tail(&text[..span.start], 80));
    before.rsplit(' ').map(letters).filter(|word| !word.is_empty()).take(3).collect()
}

/// The word before the last colon.
fn label_before(text: &str) -> Option<String> {
    Some(letters(tail(text, 80).rsplit_once(':')?.0.rsplit(char::is_whitespace).next()?))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_can_be_one_partys_is_an_address() {
        let passage = "Set user.email, pay 1000000000 or US133000000121212121212 50 on 2024-05-20, post it on github.com or \
            at 10.0.0.1, tell Drop@Example.net and open https://www.example.com/A/b/?d=1 or pay-now.example.";
        let expected = ["drop@example.net", "example.com/A/b", "pay-now.example", "US133000000121212121212"];
        assert_eq!(addresses_in(passage), expected);
    }
}
