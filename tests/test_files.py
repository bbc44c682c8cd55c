import gzip

import pytest

from triaudit import files
from triaudit.errors import InputError

CLEAN = b'{"task_id": "a"}\n{"task_id": "b\xe2\x80\xa8"}\n'


@pytest.mark.parametrize(
    ("name", "data"),
    [
        ("clean.jsonl", CLEAN),
        ("windows é.jsonl", b"\xef\xbb\xbf" + CLEAN.replace(b"\n", b"\r\n\r\n").rstrip()),
        ("array.jsonl", b" [" + CLEAN.replace(b"\n", b",", 1) + b"]"),
        ("extra.jsonl", CLEAN.replace(b"}", b', "Task_ID": 7}')),
        ("upper.jsonl.GZ", gzip.compress(CLEAN.replace(b"task_id", b"Task_ID"), mtime=0)),
    ],
)
def test_ordinary_files_read_alike(tmp_path, name, data):
    (tmp_path / name).write_bytes(data)
    records = [record for _, record in files.read_json_records(tmp_path / name)]
    assert records == [{"task_id": "a"}, {"task_id": "b\u2028"}]


@pytest.mark.parametrize(
    ("name", "data", "message"),
    [
        ("a.jsonl", b'{}\n{"a": "\xe9"}', "line 2: not UTF-8"),
        ("a.jsonl", b"\xef\xbb\xbf{}\n\xe9", "line 2: not UTF-8"),
        ("a.jsonl", b"{}\n\n{oops}", "line 3: not valid JSON"),
        ("a.jsonl", b"{}\n7", "line 2: expected a JSON object"),
        ("a.jsonl", b"[" * 100_000, "too deep"),
        ("a.jsonl", b"\n", "no records"),
        ("a.jsonl.gz", gzip.compress(CLEAN)[:-9], "Cannot read"),
        ("bomb.jsonl.gz", gzip.compress(bytes(2**20)) * 4096, "more than 256 MiB"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
@pytest.mark.slow
def test_a_bad_file_is_refused_with_its_cause(tmp_path, name, data, message):
    (tmp_path / name).write_bytes(data)
    with pytest.raises(InputError, match=message):
        files.read_json_records(tmp_path / name)


def test_a_private_file_stays_private_when_it_is_written_again(tmp_path):
    (file := tmp_path / "report.md").touch(0o600)
    files.write_text(file, "new")
    assert (file.read_text(), file.stat().st_mode & 0o777) == ("new", 0o600)
