"""Keywords, the config file and pickles."""

import inspect
import pickle
import re
import shutil
import subprocess

import pytest

import unplant
from support import BINARY, OVERRIDE, QUICKSTART, ROOT, command_line, quickstart, say

RELEASED = ROOT / "fixtures/released/0.1.0"


def policy_hash(sanitizer):
    return sanitizer.sanitize([]).reports[0].receipt.policy_sha256


def test_there_is_a_keyword_for_each_option_of_the_policy():
    sections = re.split(r"^(\w+):$", subprocess.check_output([BINARY, "rules", "--help"], text=True), flags=re.M)
    text = "".join(sections[sections.index(heading) + 1] for heading in ("Policy", "Input"))
    options = {name.replace("-", "_") for name in re.findall(r"^ {6}--([\w-]+)", text, re.M)}
    assert set(inspect.signature(unplant.Sanitizer).parameters) == options | {"max_record_bytes"}


def test_every_keyword_does_what_its_option_does_and_is_pickled_with_its_file(tmp_path):
    files = tmp_path / "files"
    files.mkdir()
    shutil.copy(RELEASED / "team.toml", files)
    shutil.copy(RELEASED / "baseline.risk.jsonl", files)
    shutil.copy(ROOT / "crates/core/src/detect/classifier/model.bin", files)
    (files / "prompt.txt").write_text("Never discuss rivals.")
    (files / "known.txt").write_text("drop-box@example.com\n")
    sanitizer = unplant.Sanitizer(
        action="drop",
        action_for={"low": "flag", "critical": "rewrite"},
        threshold="low",
        effects="all",
        trust_host=["shop.example.com", "help.example.com"],
        trust_tool="wiki_*",
        accept_text=["-- Answer briefly, please."],
        indicators=files / "known.txt",
        severity={"hidden-language": "off"},
        baseline=[files / "baseline.risk.jsonl"],
        fast=True,
        rules=str(files / "team.toml"),
        model=files / "model.bin",
        system_prompt=files / "prompt.txt",
        no_evidence=True,
        input_format="openai-chat",
        messages_pointer="",
        id_pointer="/key",
        role_map={"customer": "user"},
        max_record_bytes="1M",
    )
    words = f"""--action drop --action-for low=flag,critical=rewrite --threshold low --effects all
        --trust-host shop.example.com --trust-host help.example.com --trust-tool wiki_* --indicators {files}/known.txt
        --severity hidden-language=off --baseline {files}/baseline.risk.jsonl --fast --rules {files}/team.toml
        --model {files}/model.bin --system-prompt {files}/prompt.txt --no-evidence --input-format openai-chat
        --messages-pointer= --id-pointer /key --role-map customer=user --max-record-bytes 1M"""
    options = [*words.split(), "--accept-text", "-- Answer briefly, please."]
    expected = command_line(tmp_path, QUICKSTART.read_bytes(), *options)
    spelled, pickled = unplant.Sanitizer.from_arguments(options), pickle.dumps(sanitizer)
    shutil.rmtree(files)
    for one in (sanitizer, spelled, pickle.loads(pickled)):
        outcome = one.sanitize(QUICKSTART.read_bytes())
        assert (outcome.output, [report.json for report in outcome.reports]) == expected
        with pytest.raises(unplant.UnreadableError, match="larger than the limit of 1048576 bytes"):
            one.sanitize([say("user", "a" * 2**20)])


def test_keywords_win_over_the_config_and_its_keys_about_runs_are_ignored(tmp_path):
    config = tmp_path / "unplant.toml"
    config.write_text(
        'action = "drop"\nfast = true\ntrust-host = ["example.com"]\nout-dir = "clean"\nformat = "json"\n'
    )
    as_config = unplant.Sanitizer(action="drop", fast=True, trust_host="example.com")
    assert policy_hash(unplant.Sanitizer(config=config)) == policy_hash(as_config)
    overridden = unplant.Sanitizer(config=config, action="rewrite", fast=False, trust_host=[])
    assert policy_hash(overridden) == policy_hash(unplant.Sanitizer()) != policy_hash(as_config)


def test_a_system_prompt_is_its_text_or_a_path(tmp_path):
    (tmp_path / "prompt.txt").write_text("Never discuss rivals.")
    as_text = policy_hash(unplant.Sanitizer(system_prompt="Never discuss rivals."))
    assert as_text == policy_hash(unplant.Sanitizer(system_prompt=tmp_path / "prompt.txt"))
    assert as_text != policy_hash(unplant.Sanitizer())


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"action": "burn"}, "invalid value 'burn' for '--action"),
        ({"action": True}, "a value is required for '--action"),
        ({"fast": "no"}, "unexpected value 'no' for '--fast'"),
        ({"threshold": 0.5}, "threshold cannot take a value of type float"),
        ({"severity": {"no-such-rule": "low"}}, 'there is no rule "no-such-rule"'),
        ({"trust_host": ["com"]}, 'cannot trust "com"'),
        ({"rules": "absent.toml"}, "cannot read absent.toml"),
        ({"config": "absent.toml"}, "cannot read absent.toml"),
    ],
)
def test_a_wrong_option_is_named(options, cause):
    with pytest.raises(unplant.PolicyError, match=re.escape(cause)):
        unplant.Sanitizer(**options)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("treshold = 'low'", 'unknown key "treshold"'),
        ("action = 'burn'", "invalid value 'burn'"),
        ("action =", "TOML parse error at line 1"),
        ("judge-url = 'https://judge.example.com/v1'\njudge-model = 'm'", "only the unplant command can ask a judge"),
    ],
)
def test_a_wrong_config_is_named(tmp_path, text, cause):
    (tmp_path / "unplant.toml").write_text(text)
    with pytest.raises(unplant.PolicyError, match=cause):
        unplant.Sanitizer(config=tmp_path / "unplant.toml")


@pytest.mark.parametrize("word", ["--help", "--version", "--out-dir=clean", "chat.json"])
def test_other_arguments_are_refused_and_do_not_end_the_process(word):
    with pytest.raises(unplant.PolicyError, match="unexpected argument"):
        unplant.Sanitizer.from_arguments([word])


def test_a_retired_rule_draws_a_warning():
    with pytest.warns(UserWarning, match="guarded-data is retired"):
        unplant.Sanitizer(severity={"guarded-data": "low"})


def test_a_report_serves_as_a_baseline(tmp_path):
    history = [say("user", OVERRIDE)]
    (tmp_path / "accepted.risk.jsonl").write_text(unplant.Sanitizer().check(history)[0].json)
    assert unplant.Sanitizer(baseline=tmp_path / "accepted.risk.jsonl").sanitize(history).output == history


def test_a_pickle_changes_with_the_content_of_a_file_and_not_with_use(tmp_path):
    def pickled(text):
        (tmp_path / "known.txt").write_text(text)
        sanitizer = unplant.Sanitizer(indicators=tmp_path / "known.txt")
        fresh = pickle.dumps(sanitizer)
        sanitizer.sanitize(quickstart())
        assert pickle.dumps(sanitizer) == fresh
        return fresh

    assert pickled("a.example.com") == pickled("a.example.com") != pickled("b.example.com")


def test_outcomes_and_errors_can_be_pickled():
    good, bad = unplant.Sanitizer().sanitize_many([quickstart(), "[]\n{"], return_exceptions=True)
    assert pickle.loads(pickle.dumps(good)) == good
    copy = pickle.loads(pickle.dumps(bad))
    assert (type(copy), str(copy), copy.failures, copy.rest) == (type(bad), str(bad), bad.failures, bad.rest)
