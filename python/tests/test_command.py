"""The wheel's `unplant` command behaves as the binary does."""

import json
import os
import shutil
import signal
import subprocess
import sys
import sysconfig

import pytest

from support import BINARY, OVERRIDE, QUICKSTART, say

COMMAND = shutil.which("unplant", path=sysconfig.get_path("scripts"))
LINE = json.dumps({"messages": [say("user", OVERRIDE)]}).encode() + b"\n"
on_unix = pytest.mark.skipif(os.name != "posix", reason="needs Unix")
both = pytest.mark.parametrize("program", [BINARY, COMMAND], ids=["binary", "wheel"])


def run(program, folder, *words):
    folder.mkdir()
    shutil.copy(QUICKSTART, folder)
    ended = subprocess.run([*program, *words], cwd=folder, input=LINE + b"\xff\r\n" + LINE[:-1], capture_output=True)
    return ended.returncode, ended.stdout, ended.stderr, {file.name: file.read_bytes() for file in folder.iterdir()}


@pytest.mark.parametrize(
    ("words", "exit_code"),
    [
        (["sanitize", "chat.json"], 13),
        (["check", "chat.json", "--format", "sarif", "--jobs", "2"], 13),
        (["sanitize", "-"], 1),
        (["check", "absent ü.json"], 1),
        pytest.param(["check", b"\xff.json"], 1, marks=on_unix),
        (["check", "chat.json", "--action", "burn"], 2),
        ([], 2),
        (["--version"], 0),
        (["sanitize", "--help"], 0),
        (["completions", "bash"], 0),
    ],
)
def test_output_files_and_exit_code(tmp_path, words, exit_code):
    expected = run([BINARY], tmp_path / "binary", *words)
    assert expected[0] == exit_code
    assert run([COMMAND], tmp_path / "wheel", *words) == expected
    assert run([sys.executable, "-m", "unplant"], tmp_path / "module", *words) == expected


def streaming(program, command, **options):
    """A process that has answered a first line, and waits for more."""
    words = [program, command, "-", *(["--format", "json"] if command == "check" else [])]
    process = subprocess.Popen(words, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.PIPE, **options)
    process.stdin.write(LINE)
    process.stdin.flush()
    assert process.stdout.readline().startswith(b"{")
    return process


@on_unix
@both
@pytest.mark.parametrize(
    ("command", "sent", "exit_code"),
    [
        ("sanitize", signal.SIGINT, 130),
        ("sanitize", signal.SIGTERM, 143),
        ("check", signal.SIGINT, -signal.SIGINT),
    ],
)
def test_a_signal_ends_it_quietly(program, command, sent, exit_code):
    with streaming(program, command, preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)) as process:
        process.send_signal(sent)
        assert (process.wait(), process.stderr.read()) == (exit_code, b"")


@on_unix
@both
def test_a_check_in_the_background_goes_on_ignoring_ctrl_c(program):
    with streaming(program, "check", preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_IGN)) as process:
        process.send_signal(signal.SIGINT)
        process.stdin.close()
        assert process.wait() == 13


@both
def test_a_closed_pipe_ends_it_quietly(program):
    with streaming(program, "sanitize") as process:
        process.stdout.close()
        process.stdin.write(LINE)
        process.stdin.close()
        assert (process.wait(), process.stderr.read()) == (1, b"")


@on_unix
@both
def test_no_file_takes_the_place_of_a_closed_stream(tmp_path, program):
    ended = subprocess.run(["sh", "-c", '"$0" sanitize - --report r.jsonl >&- 2>&-', program], input=LINE, cwd=tmp_path)
    assert ended.returncode == 13
    assert json.loads((tmp_path / "r.jsonl").read_bytes())["risk_level"] == "critical"
