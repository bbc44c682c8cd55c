import sqlite3
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from triaudit.cache import Cache, cache_dir
from triaudit.errors import RunError


def test_two_users_of_one_cache_lose_nothing():
    def write(name):
        with Cache() as cache:
            for n in range(100):
                cache.put(f"{name}{n}", name.encode())

    with ThreadPoolExecutor() as pool:
        list(pool.map(write, "ab"))
    with Cache() as cache:
        assert len(cache.get_many(f"{name}{n}" for name in "ab" for n in range(100))) == 200


def test_a_cache_that_others_could_read_becomes_private():
    cache_dir().mkdir(mode=0o755)
    (cache_dir() / "cache.sqlite").touch(mode=0o644)
    with Cache() as cache:
        cache.put("a", b"private")
    assert {file.stat().st_mode & 0o777 for file in cache_dir().iterdir()} == {0o600}


def test_a_damaged_entry_is_a_miss():
    with Cache() as cache:
        cache.put_many({"a": b"passed", "b": b"passed"})
        with sqlite3.connect(cache_dir() / "cache.sqlite") as other:
            other.execute("UPDATE work SET value = ? WHERE key = 'a'", [b"failed"])
        assert cache.get_many("ab") == {"b": b"passed"}


def test_a_damaged_file_breaks_the_run_and_names_the_remedy(cli):
    cache_dir().mkdir()
    (cache_dir() / "cache.sqlite").write_bytes(b"not a database" * 100)
    done = cli("audit", "--model", "any", "--filter", "combined")
    assert (done.code, done.out) == (4, "")
    assert "delete the file" in done.err


def test_a_full_disk_keeps_what_was_stored():
    with Cache() as cache:
        cache.put("a", b"kept")
        cache._db.execute("PRAGMA max_page_count = 4")
        with pytest.raises(RunError, match="full"):
            cache.put("b", bytes(100_000))
        assert cache.get_many("ab") == {"a": b"kept"}


def test_a_late_write_is_read_at_once_and_reaches_the_disk_unasked():
    with Cache() as cache, Cache() as other:
        cache.put_soon({"a": b"first"})
        assert cache.get("a") == b"first"
        deadline = time.monotonic() + 30
        while other.get("a") is None and time.monotonic() < deadline:
            time.sleep(0.01)
        assert other.get("a") == b"first"


def test_a_late_write_survives_an_interruption_and_its_failure_is_raised():
    with pytest.raises(KeyboardInterrupt), Cache() as cache:
        cache.put_soon({"a": b"kept"})
        raise KeyboardInterrupt
    with pytest.raises(RunError, match="full"), Cache() as cache:
        assert cache.get("a") == b"kept"
        cache._db.execute("PRAGMA max_page_count = 4")
        cache.put_soon({"b": bytes(100_000)})


def test_a_damaged_index_never_gives_another_key_s_value():
    with Cache() as cache:
        cache.put_many({"first": b"1", "second": b"passed", "third": b"failed"})
    file = cache_dir() / "cache.sqlite"
    data = file.read_bytes()
    assert data.count(b"third\x03") == 1  # the key, and the number of its row
    file.write_bytes(data.replace(b"third\x03", b"third\x02"))
    with Cache() as cache:
        assert cache.get_many(["first", "third"]) == {"first": b"1"}
