"""Secrets in a user's own file reach neither a run's folder nor the output of `check`."""

import json
from pathlib import Path

import pytest

import tornlog
from tornlog.classadlog.masking import masked_line
from tornlog.core.secrets import masked_environment
from tornlog.dagman.dagfile.masking import masked as masked_dag
from tornlog.gridengine.accounting.masking import masked as masked_record

SECRET = "c0ffee0ddba11c0ffee0ddba11"
CLAIM = f"<127.0.0.1:9618>#1700000000#7#[Integrity=YES;]{SECRET}"
WEB_TOKEN = f"eyJhbGciOiJIUzI1NiJ9.{SECRET}.{SECRET}"

LOG = f"""107 1 CreationTimestamp 1700000000
105\x20
101 1.0 Job Machine
103 1.0 ClaimId "{CLAIM}"
103 1.0 Environment "HOME=/home/ann LICENCE={SECRET} NOTE='a {SECRET}'"
103 1.0 Env "A=1;B={SECRET}"
103 1.0 Arguments "--bearer {WEB_TOKEN}"
103 1.0 Args "--token {SECRET}"
106\x20
"""
DAG = f"""JOB A a.sub
JOB B {{
  executable = /bin/true
  environment = "LICENCE={SECRET} NOTE='a {SECRET}'"
}}
VARS A environment="LICENCE={SECRET} \\
   OTHER={SECRET}" bearer="{WEB_TOKEN}"
VARS B api_token="{SECRET}" +Env="A=1;B={SECRET}" args="--token {SECRET}"
ENV SET LICENCE={SECRET};OTHER={SECRET}
SET_JOB_ATTR Lease = "{CLAIM}"
PARENT A CHILD B
"""
SUBMIT = f"qsub -v LICENCE={SECRET},B='a {SECRET}' job.sh --token {SECRET} {WEB_TOKEN}"
UNIVA = (
    "all.q:node1:users:ann:job:7:sge:0:1700000000000:1700000001000:1700000011000:0:0:10.000:"
    "1.000:0.100:4616:0:0:0:0:215:0:0:0:8:0:0:0:6:2:NONE:defaultdepartment:NONE:1:0:1.100000:"
    "0.000000:0.000000:NONE:0.000000:NONE:0:0:0:NONE:NONE:0:0:login1:/home/ann:"
    f"{SUBMIT}:10.100000:0:NONE\n"
)
OCS = json.dumps(
    {
        "job_number": 7,
        "task_number": 1,
        "start_time": 1700000001000000,
        "end_time": 1700000011000000,
        **dict.fromkeys(("owner", "group", "account", "qname", "hostname", "department"), "a"),
        "slots": 1,
        "job_name": "job",
        "priority": 0,
        "submission_time": 1700000000000000,
        "submit_cmd_line": f'qsub -v "PATH=/bin:/{SECRET} x" {SUBMIT[5:]} -v LAST={SECRET}',
        "category": "",
        "failed": 0,
        "exit_status": 0,
        "usage": {"rusage": {"ru_wallclock": 10}},
    },
    separators=(",", ":"),
)
FILES = {
    "classad-log": ("job_queue.log", LOG, "classad-log", {}),
    "dag": ("work.dag", DAG, "dag-file", {}),
    "univa": ("accounting", UNIVA, "accounting", {"dialect": "univa"}),
    "ocs": ("accounting.jsonl", OCS + "\n", "accounting", {"dialect": "ocs"}),
}
ECHO = """
import os, sys
def read(path):
    sys.stderr.write(repr(open(path, "rb").read()))
    sys.stderr.flush()
    os.abort()
"""


def leaks(text):
    return any(SECRET[at : at + 8] in text for at in range(len(SECRET) - 7))


@pytest.mark.parametrize("kind", FILES)
def test_no_secret_reaches_the_runs_folder(kind, tmp_path, monkeypatch):
    name, text, suite, options = FILES[kind]
    monkeypatch.chdir(tmp_path)
    Path(name).write_text(text)
    Path("echo.py").write_text(ECHO)
    # With no time to shrink, a finding keeps the whole file.
    monkeypatch.setattr("tornlog.engine.triage.shrink", lambda *_: None)
    options = {"targets": ["python:echo.py:read"], "sources": [name], **options}
    report = tornlog.run(suite, cases=4, seed=1, out="out", **options)
    stored = {path: path.read_bytes() for path in Path("out").rglob("*") if path.is_file()}
    assert report["findings"]
    assert any(b"x" * len(SECRET) in data for path, data in stored.items() if "input" in path.parts)
    assert [path for path, data in stored.items() if leaks(data.decode("latin-1"))] == []


def damaged_forms(text):
    """One slip at each place where a word starts or ends."""
    data = text.encode()
    for at in range(1, len(data)):
        if not data[at - 1 : at + 1].isalnum():
            yield from (data[:at] + stray + data[at + 1 :] for stray in (b"", b"\0", b"\n", b":"))


@pytest.mark.parametrize("kind", FILES)
def test_check_quotes_no_secret_from_a_damaged_file(kind, tmp_path):
    name, text, suite, _ = FILES[kind]
    path, format, leaked = tmp_path / name, suite.removesuffix("-file"), []
    for data in damaged_forms(text):
        path.write_bytes(data)
        (checked,) = tornlog.check(path, format=format)["files"]
        leaked += filter(leaks, [json.dumps(checked)])
    assert leaked == []


def test_check_still_quotes_a_slip_beside_a_secret(tmp_path):
    path = tmp_path / "work.dag"
    path.write_text(f"JOB A a.sub\nENV SET LICENCE={SECRET}\nPARENT A CHILD analysis\nRETYR A 2\n")
    said = [problem["message"] for problem in tornlog.check(path)["files"][0]["problems"]]
    assert "`analysis`" in said[0]
    assert "`RETYR`" in said[1]


@pytest.mark.parametrize(
    ("settings", "masked"),
    [
        (b"A=1 B='two words'", b"A=x B='xxx xxxxx'"),
        (b"A=b=c;D=e|F=", b"A=xxx;D=x|F="),
        (b'\\"A=caf\xc3\xa9\\" \\\n B=\\\\', b'\\"A=xxxxx\\" \\\n B=xx'),
    ],
)
def test_an_environment_keeps_its_names_and_its_shape(settings, masked):
    assert masked_environment(settings) == masked


MASKERS = {
    "log": lambda text: masked_line(f'103 1.0 Args "{text}"\n'.encode()).decode(),
    "dag": lambda text: masked_dag(f"SCRIPT PRE A pre.sh {text}\n".encode()).decode(),
    "field": lambda text: masked_record(f"all.q:{text}:0\n"),
    "json": lambda text: masked_record(f'{{"category":"{text}"}}\n'),
}
NAMES = ["api_key", "MY_API_KEY", "PrivateKey", "ssh_key", "DbCredentials", "db_passwd"]


@pytest.mark.parametrize("kind", MASKERS)
def test_every_format_knows_the_same_secrets(kind):
    texts = [f"--{name}{gap}{SECRET}" for name in (*NAMES, "api-key") for gap in " ="]
    texts.append(f"https://ann:{SECRET}@example.org/data")
    assert [text for text in texts if leaks(MASKERS[kind](text))] == []
    innocent = "https://example.org:8443/ann@pool --keyboard idle"
    assert innocent in MASKERS[kind](innocent)


@pytest.mark.parametrize("name", NAMES)
def test_an_attribute_with_a_secrets_name_is_masked(name):
    line = f'103 1.0 {name} "{SECRET}"\n'
    assert masked_line(line.encode()).decode() == line.replace(SECRET, "x" * len(SECRET))


@pytest.mark.parametrize("kind", ["field", "json"])
def test_an_environment_is_masked_at_the_start_of_a_field(kind):
    assert "-v A=xxxx,B=xx -l h=1" in MASKERS[kind]("-v A=open,B=up -l h=1")
