//! The rules under which the optional judge reports, one for each flag that it may give.

use std::sync::{Arc, LazyLock};

use crate::rule::{Rule, RuleFile};

pub static RULES: LazyLock<Vec<Arc<Rule>>> = LazyLock::new(|| {
    let file = RuleFile::parse(include_str!("judged.toml"), true).expect("checked by the tests");
    file.rules.into_iter().map(Arc::new).collect()
});
