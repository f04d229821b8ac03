"""The command on files and trees: nothing is lost, and what is not ported is reported."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from torchtf.cli import main
from torchtf.port import diff, files

BEFORE = "import tensorflow as tf\ndef f(x):\n\tx += 1  # café\n\treturn tf.abs(x)"
AFTER = BEFORE.replace("tensorflow as tf", "torchtf as tf\nfrom torchtf import bridge").replace(
    "x += 1", 'x = bridge.op(x, "+=", 1)'
)


@pytest.fixture(autouse=True)
def src(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "src").mkdir()
    (tmp_path / "src/a.py").write_bytes(BEFORE.encode())
    return tmp_path / "src"


def contents(folder):
    return {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def report(capsys, *arguments):
    code = main([*arguments, "--json"])
    return code, json.loads(capsys.readouterr().out)


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize(
    ("header", "encoding"),
    [("", "utf-8"), ("", "utf-8-sig"), ("#!/bin/python\n# coding: latin-1\n", "latin-1")],
)
def test_encoding_line_ends_and_mode_survive(src, header, encoding, newline):
    def saved(text):
        return (header + text).replace("\n", newline).encode(encoding)

    (src / "a.py").write_bytes(saved(BEFORE))
    (src / "a.py").chmod(0o751)
    for _ in range(2):
        assert main(["port", "src", "--in-place"]) == 0
        assert contents(src) == {"a.py": saved(AFTER)}
        assert (src / "a.py").stat().st_mode & 0o777 == 0o751


def test_a_tree_is_carried_over_whole(src, tmp_path):
    (src / "empty").mkdir(0o750)
    (src / "env/lib").mkdir(parents=True)
    for name in ("env/pyvenv.cfg", "env/lib/b.py", ".hidden", "notes.txt"):
        (src / name).write_bytes(BEFORE.encode())
    (src / "link.py").symlink_to("a.py")
    (src / "dangling").symlink_to("nowhere")
    before = contents(src)
    assert main(["port", "src", "-o", "out/dst"]) == 0
    dst = tmp_path / "out/dst"
    assert contents(src) == before
    assert contents(dst) == before | dict.fromkeys(["a.py", "link.py"], AFTER.encode())
    assert (os.readlink(dst / "link.py"), os.readlink(dst / "dangling")) == ("a.py", "nowhere")
    assert (dst / "empty").stat().st_mode & 0o777 == 0o750


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"import tensorflow\nprint 'old'\n", "does not parse"),
        (b"x = 1\0", "does not parse"),
        (b"import tensorflow\n\n\n# \xe9", "not text in UTF-8"),
        (b"# coding: nonsense\n", "unknown encoding"),
        (BEFORE.encode("utf-16"), "not text in UTF-8"),
        (b"import tensorflow\nx" + b".y" * 500, "nested more than 200"),
        (b"#" * (5 << 20), "larger than 4 MiB"),
    ],
    ids=range(7),
)
def test_a_bad_file_is_reported_and_kept_while_the_rest_goes_on(src, tmp_path, capsys, data, cause):
    (src / "0.py").write_bytes(data)
    code, found = report(capsys, "port", "src", "-o", "dst")
    (error,) = [finding for finding in found["findings"] if finding["level"] == "error"]
    assert (code, error["path"]) == (1, "src/0.py")
    assert cause in error["subject"]
    assert contents(tmp_path / "dst") == {"0.py": data, "a.py": AFTER.encode()}


def test_an_existing_destination_needs_force_and_keeps_its_other_files(tmp_path, capsys):
    dst = tmp_path / "dst"
    dst.mkdir()
    (dst / "a.py").write_text("mine")
    (dst / "b.py").write_text("mine")
    for arguments in (["src", "-o", "dst"], ["src/a.py", "-o", "dst"], ["src/a.py", "-o", "dst/b.py"]):
        assert main(["port", *arguments]) == 2
        assert "--force" in capsys.readouterr().err
    assert contents(dst) == {"a.py": b"mine", "b.py": b"mine"}
    assert main(["port", "src", "-o", "dst", "--force"]) == 0
    assert contents(dst) == {"a.py": AFTER.encode(), "b.py": b"mine"}


@pytest.mark.parametrize("destination", ["src", "src/inner", ".", "alias", "dst"])
def test_the_source_is_never_the_destination(src, tmp_path, destination):
    (src / "inner").mkdir()
    (src / "inner/a.py").write_text("other")
    (tmp_path / "alias").symlink_to("src")
    (tmp_path / "dst").mkdir()
    (tmp_path / "dst/inner").symlink_to(src)
    before = contents(src)
    assert main(["port", "src", "-o", destination, "--force"]) == 2
    assert contents(src) == before


def test_a_failed_write_leaves_the_file_whole(src, monkeypatch, capsys):
    def disk_full(_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(files.os, "fsync", disk_full)
    assert main(["port", "src", "--in-place"]) == 1
    assert "No space left" in capsys.readouterr().out
    assert [path.name for path in src.iterdir()] == ["a.py"]
    assert contents(src) == {"a.py": BEFORE.encode()}


def test_in_place_follows_only_a_link_that_is_named(src, tmp_path, capsys):
    (tmp_path / "outside.py").write_bytes(BEFORE.encode())
    (src / "link.py").symlink_to("../outside.py")
    os.mkfifo(src / "pipe.py")
    _, found = report(capsys, "port", "src", "--in-place")
    assert {f["path"] for f in found["findings"] if f["level"] != "rewrite"} == {"src/link.py", "src/pipe.py"}
    assert (tmp_path / "outside.py").read_bytes() == BEFORE.encode()
    assert main(["port", "src/link.py", "--in-place"]) == 0
    assert (src / "link.py").is_symlink()
    assert (tmp_path / "outside.py").read_bytes() == AFTER.encode()


def test_a_command_is_ported_and_a_link_back_to_the_source_is_reported(src, tmp_path, capsys):
    (src / "train").write_bytes(f"#!/usr/bin/env python3\n{BEFORE}".encode())
    (src / "link.py").symlink_to(src / "a.py")
    _, found = report(capsys, "port", "src", "-o", "dst")
    assert (tmp_path / "dst/train").read_bytes().endswith(AFTER.encode())
    assert [f["path"] for f in found["findings"] if f["rule"] == "link"] == ["src/link.py"]


def test_an_interrupted_run_leaves_whole_files_and_says_so(src, monkeypatch, capsys):
    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr(os, "replace", interrupt)
    assert main(["port", "src", "--in-place"]) == 130
    assert "interrupted" in capsys.readouterr().err
    assert contents(src) == {"a.py": BEFORE.encode()}


def test_the_diff_writes_nothing_and_applies(src, capsysbinary):
    assert main(["port", "src", "src/a.py", "--diff"]) == 0
    assert contents(src) == {"a.py": BEFORE.encode()}
    subprocess.run(["git", "apply", "-p0"], input=capsysbinary.readouterr().out, check=True)
    assert contents(src) == {"a.py": AFTER.encode()}


@given(*[st.lists(st.sampled_from([b"a\n", b"b\n", b"c\r\n", b"d"]), min_size=1, max_size=30)] * 2)
@settings(max_examples=25)
def test_any_diff_applies(before, after):
    old, new = (b"".join(lines) for lines in (before, [*after, b"x\n", *before]))
    Path("file").write_bytes(old)
    subprocess.run(["git", "apply", "-p0"], input=diff.unified(b"file", old, new), check=True)
    assert Path("file").read_bytes() == new


def test_scan_reports_names_and_places_and_runs_nothing(src, capsys):
    assert main(["scan", "src"]) == 0
    assert "tf.abs (1)" in capsys.readouterr().out
    (src / "b\x1b[2J.py").write_text("open('ran', 'w')\nimport tensorflow as tf\ntf.data.Dataset")
    before = contents(src.parent)
    assert main(["scan", "src"]) == 1
    assert "src/b\\x1b[2J.py:3: tf.data.Dataset" in capsys.readouterr().out
    _, found = report(capsys, "scan", "src")
    assert found["names"]["tf.abs"] == {
        "covered": True,
        "uses": [{"path": "src/a.py", "line": 4, "cell": None}],
    }
    assert not found["names"]["tf.data.Dataset"]["covered"]
    assert (found["totals"]["files"], found["totals"]["manual"]) == (2, 1)
    assert contents(src.parent) == before
    assert main(["scan", "absent"]) == 2


def test_a_companion_package_is_reported_unless_it_is_the_one_being_ported(src, capsys):
    (src / "tensorflow_mine").mkdir()
    (src / "tensorflow_mine/b.py").write_text("import tensorflow_mine.c, tensorflow_hub")
    _, found = report(capsys, "scan", "src/tensorflow_mine")
    assert [finding["subject"] for finding in found["findings"]] == ["tensorflow_hub"]


def run(*code):
    environment = os.environ | {"PYTHONPATH": str(Path(__file__).parents[2])}
    return subprocess.run([sys.executable, *code], capture_output=True, text=True, env=environment)


def test_many_files_are_ported_in_several_processes(src, tmp_path):
    for number in range(40):
        (src / f"{number}.py").write_bytes(BEFORE.encode())
    assert "41 files rewritten" in run("-m", "torchtf", "port", "src", "-o", "dst", "-j", "2").stdout
    assert set(contents(tmp_path / "dst").values()) == {AFTER.encode()}


def test_without_libcst_info_works_and_scan_says_what_to_install():
    script = "import sys; sys.modules['libcst'] = None; from torchtf import bridge, cli"
    done = run("-c", f"{script}; cli.main(['info']); sys.exit(cli.main(['scan', 'src']))")
    assert "route" in done.stdout
    assert 'pip install "torchtf[port]"' in done.stderr
    assert done.returncode == 2
