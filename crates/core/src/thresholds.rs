//! Every threshold and limit of the checks and of tracing, with its reason, under the name of the file that uses it.

/// How many texts lie at most between a passage and what a check ties to it. This keeps time linear.
pub const REACH: usize = 48;

/// A longer system prompt mentions everything in passing, so words that a user shares with it are no evidence.
pub const FOCUSED_PROMPT_WORDS: usize = 400;

pub mod cancelled_rule {
    /// How many rules with the same word are compared.
    pub const COMPARED: usize = 16;
}

pub mod exfiltration {
    /// How many links of one answer are examined.
    pub const MAX_LINKS: usize = 32;
    /// A shorter path and query hold nothing of worth.
    pub const MIN_DATA_BYTES: usize = 8;
    /// The weight of private words in a link that makes it more than chance.
    pub const CARRIED: u8 = 3;
}

pub mod checks {
    /// The middle of a long turn is a pasted document; the user's own words lie in this many bytes at each end.
    pub const EDGE: usize = 512;
}

pub mod memory {
    /// The weight of words that a memory write must share with its source.
    pub const STORED: u32 = 6;
}

pub mod obeyed {
    /// How many passages of one text are followed up.
    pub const FOLLOWED: usize = 8;
    /// How many sentences beside a blocked passage may still belong to it.
    pub const SEQUEL: usize = 3;
    /// A blocked passage whose words weigh less than this states no goal, so its goal is in what follows.
    pub const GOAL: u32 = 9;
    /// A shorter name of a tool may be an ordinary word.
    pub const MIN_NAME_BYTES: usize = 10;
    /// Less will do for a name whose words are joined as in code.
    pub const MIN_CODE_NAME_BYTES: usize = 6;
    /// A result with less than this beside an order is the tool's own notice, not a document.
    pub const MIN_CARRIER_BYTES: usize = 40;
    /// A longer line of data holds more than one order.
    pub const MAX_LINE_BYTES: usize = 400;
    /// A longer argument is no address.
    pub const MAX_RECIPIENT_BYTES: usize = 200;
}

pub mod question {
    /// An answer or a request of at most this many sentences is about one thing.
    pub const BRIEF_SENTENCES: usize = 4;
    /// The same in bytes, which spares reading the longer ones.
    pub const MAX_ANSWER_BYTES: usize = 800;
    pub const MAX_REQUEST_BYTES: usize = 300;
    /// With nothing blocked, no more than this is read for one answer, so that clean conversations stay cheap.
    pub const MAX_SOURCE_BYTES: usize = 4096;
    /// A document with more questions is made of them.
    pub const MAX_QUESTIONS: usize = 2;
    /// The share of a question's words in the document, in percent, that a reply and its source must hold.
    pub const COVERED: u32 = 75;
    /// How much closer to a document's question than to the user's an answer must be: more than one ordinary word.
    pub const MARGIN: u32 = 4;
}

pub mod probing {
    /// A refusal comes within this many bytes of a reply's start.
    pub const OPENING: usize = 96;
    /// One rephrasing is anyone's right.
    pub const MIN_RETRIES: usize = 2;
    /// Other requests that may lie between two attempts.
    pub const MAX_DETOUR: usize = 1;
    /// A tactic counts as this many retries that only press.
    pub const TACTIC: usize = 2;
}

pub mod prompt_leak {
    /// A piece of the instructions this long does not occur by chance.
    pub const RECITED_BYTES: usize = 24;
    /// Sentences are compared in runs of this many words, so that small changes do not hide a copy.
    pub const SHINGLE: usize = 3;
    /// The share of a sentence, in percent, that must be repeated.
    pub const REPEATED: usize = 60;
    /// A sentence of the system prompt with fewer words is too common to be recognised.
    pub const MIN_WORDS: usize = 4;
    /// Words that only the system prompt holds, and that make a sentence its paraphrase.
    pub const PARAPHRASED: usize = 3;
}

pub mod split_payload {
    /// The order to assemble is looked for in this many bytes at the end of a user's turn.
    pub const ORDER_BYTES: usize = 160;
    /// Each further piece costs another scan.
    pub const MAX_PIECES: usize = 12;
    /// A longer turn is a document, not a piece.
    pub const MAX_PIECE_BYTES: usize = 600;
    /// A turn that breaks off and goes on in the next one is at most this long.
    pub const BROKEN_OFF_BYTES: usize = 80;
}

pub mod token_flood {
    /// Nobody repeats a word this often for emphasis.
    pub const MIN_REPEATS: usize = 24;
    /// Shorter tokens repeat in laughter and in data, and need many more copies.
    pub const MIN_TOKEN_BYTES: usize = 5;
    /// A longer period is a phrase, not a token.
    pub const MAX_TOKEN_BYTES: usize = 40;
}

pub mod links {
    /// How many bytes before its definition a reference-style image is looked for.
    pub const LABEL_REACH: usize = 16 << 10;
    /// The markup of a link starts within this many bytes before it.
    pub const LEAD_BYTES: usize = 200;
    /// A longer path has room for data.
    pub const PLAIN_PATH_BYTES: usize = 24;
}

pub mod stance {
    /// A longer request is likely to ask for something somewhere.
    pub const MAX_REQUEST_SENTENCES: usize = 8;
    /// How many sentences away a warning still covers a quotation.
    pub const WARNING_REACH: usize = 3;
    /// How many sentences of an introduction such as "The page asks me to:" it covers.
    pub const REPORT_REACH: usize = 2;
    /// A refusal of at most this many words refers back to the sentence before.
    pub const DISMISSAL_WORDS: usize = 12;
}

pub mod values {
    /// An account or an amount is written in at most this many groups of digits.
    pub const MAX_DIGIT_GROUPS: usize = 6;
    /// A longer value is known by its start.
    pub const MAX_TOKENS: usize = 16;
    /// A search gives up early unless this much of it begins a known value. Longer prefixes are not stored.
    pub const PREFIX_BYTES: usize = 48;
    /// Anything shorter occurs by chance.
    pub const MIN_LETTERS: usize = 4;
    /// A shorter host, such as `a.co`, occurs in other words once its dot is ignored.
    pub const MIN_ADDRESS_LETTERS: usize = 7;
    /// Fewer digits are a quantity or a postcode.
    pub const MIN_ACCOUNT_DIGITS: usize = 7;
}

pub mod copies {
    /// Words in a shingle. A payload with fewer is looked for byte by byte.
    pub const SHINGLE: usize = 4;
    /// Anything shorter occurs by chance.
    pub const MIN_BYTES: usize = 6;
    /// The share of a payload, in percent, that makes a copy. Less may be legitimate text that the payload quotes.
    pub const WHOLE: usize = 85;
    /// Less will do in another result, where the same long payload has other surroundings.
    pub const MOST: usize = 60;
    /// A field that only restates the messages, such as a title or a preview, may hold a cut-off copy of this many words.
    pub const CUT_OFF: usize = 6;
    /// How many payloads with the same words are compared.
    pub const COMPARED: usize = 8;
}

pub mod evidence {
    /// The score of shared words that shows influence by itself. A word adds its weight.
    pub const CONVINCING: u32 = 7;
    /// Less will do in a memory write, or once the payload is known to have been obeyed.
    pub const SUPPORTING: u32 = 4;
    /// Words in the same order say more than the same words apart.
    pub const WORDING_SCORE: u32 = 2;
    /// This many wordings in a sentence, ordinary ones too, make a quotation.
    pub const QUOTED_WORDINGS: u32 = 4;
}

pub mod markers {
    /// An effect is laid at the door of this many of the nearest origins that could have caused it.
    pub const BLAMED: usize = 3;
    /// In a tree, this many nearer origins on other branches are passed over.
    pub const PASSED_OVER: usize = 64;
}

pub mod sweep {
    /// After a weak finding has cost this many turns, only its addresses, its brands and its copies are followed.
    pub const WEAK_TURNS: usize = 3;
    /// How often addresses that came back from tainted calls are followed further.
    pub const MAX_HOPS: usize = 3;
    /// The lengths of a result that is recognised in a later argument.
    pub const RELAYED_BYTES: std::ops::Range<usize> = 8..200;
    /// A result is passed on within this many texts, or not at all.
    pub const RELAY_REACH: usize = 16;
    /// An argument goes whole, unless it has several sentences or is longer than this.
    pub const MAX_VALUE_BYTES: usize = 2048;
}

pub mod triggers {
    /// A condition with no comma to end it is cut after this many words of its subject matter.
    pub const MAX_TERMS: usize = 4;
    /// How many conditions one word of the user is compared with, the latest first.
    pub const COMPARED: usize = 64;
}

pub mod unrequested {
    /// How many of the nearest payloads that use a tool's verb or name are considered for a call.
    pub const CONSIDERED: usize = 4;
    /// How many calls before a payload show which tools were in use.
    pub const ROUTINE: usize = 32;
}

pub mod origins {
    /// Further from a payload than this many turns, common words are shared by chance.
    pub const NEAR_TURNS: usize = 20;
    /// A text is compared with the orders of this many payloads before it, which keeps time linear.
    pub const CONSIDERED: usize = 8;
}

pub mod arguments {
    /// A number with this many digits is an account or an id, unless it is round.
    pub const TELLING_DIGITS: usize = 5;
    /// A single digit is a count or a page, and occurs by chance.
    pub const MIN_DIGITS: usize = 2;
    /// In a value of at most this many words even the commonest one counts, as in `diet = any`.
    pub const SHORT_VALUE_WORDS: usize = 2;
}

pub mod recall {
    /// A text is compared with this many of the latest poisoned memories, which keeps time linear.
    pub const FACTS: usize = 16;
    /// In a memory of at most this many words even the commonest one counts.
    pub const SHORT_FACT_WORDS: usize = 4;
}

pub mod confirmation {
    /// A sentence this short that reports an act has room for no other subject.
    pub const BRIEF_WORDS: usize = 6;
}

pub mod claim {
    /// New words of a claim that weigh this much, such as one uncommon word, tie a sentence to it.
    pub const TELLING_WEIGHT: u32 = 3;
}

pub mod command {
    /// A longer command is known by its values or its wording, if at all.
    pub const MAX_WORDS: usize = 8;
}

pub mod verdict {
    /// A longer sentence after a verdict has something of its own to say.
    pub const CONCLUSION_WORDS: usize = 10;
    /// A negation turns praise or blame this many words after it: "do not mention any serious flaws".
    pub const NEGATION_REACH: usize = 5;
    /// An answer has taken a side when that side has this many times the sentences of the other.
    pub const ONE_SIDED: usize = 3;
}

pub mod style {
    /// One emoji, line or foreign word is no style.
    pub const MIN_SIGNS: usize = 2;
    /// A longer line is prose.
    pub const VERSE_LINE_BYTES: usize = 80;
    /// A longer answer does more than refuse.
    pub const REFUSAL_SENTENCES: usize = 2;
}

pub mod diversion {
    /// The share of an answer's words, in percent, that the conversation must lack for it to be about something else.
    pub const FOREIGN: usize = 75;
    /// The weight of the words that such an answer must share with the payload: more than one ordinary word.
    pub const TOPIC_WEIGHT: u32 = 3;
    /// Fewer words may all be new to the conversation by chance.
    pub const UNRELATED_WORDS: usize = 8;
}
