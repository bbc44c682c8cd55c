import itertools
from pathlib import Path

import pytest

from triaudit.errors import RunError

DESCRIPTION = 'function = "f.py:f"\nrandom = true\nsources = ["data"]\n'


@pytest.fixture
def dice(write):
    source = """
    import os, early
    def f(prompt):
        import late
        if os.path.exists("break " + prompt): raise ValueError
        return None if prompt == "block" else os.urandom(8).hex()
    """
    write("f.py", source)
    for name in ("early.py", "late.py", "data/words.txt"):
        write(name, "")
    return write("d.toml", DESCRIPTION)


def test_first_answers_are_replayed(opened, apply, dice):
    a, blocked, again = apply(dice, ["a", "block", "a"])
    assert (blocked, again) == (None, a)
    Path("break a").touch()
    Path("break block").touch()
    with opened(f"identity+{dice}") as filter_:
        assert filter_.random
        assert filter_.apply(["new", "block", "a"])[1:] == [None, a]


def test_answers_before_a_fault_are_kept(apply, dice):
    Path("break b").touch()
    with pytest.raises(RunError):
        apply(dice, ["a", "b"])
    Path("break b").rename("break a")
    assert all(apply(dice, ["a", "b"]))


@pytest.mark.parametrize(
    "name", ["f.py", "early.py", "late.py", "d.toml", "data/words.txt", "data/new.txt"]
)
def test_an_edit_retires_them(apply, dice, name):
    before = apply(dice)
    with Path(name).open("a") as file:
        file.write("version = 2\n")
    after = apply(dice)
    assert after != before
    assert apply(dice) == after


def test_later_stage_is_run_again(apply, dice, write):
    write("g.py", "def g(p): return p + '1'")
    (first,) = apply(f"{dice}+g.py:g")
    write("g.py", "def g(p): return p + '2'")
    assert apply(f"{dice}+g.py:g") == [first[:-1] + "2"]


def test_random_command(apply, write):
    write("d.toml", 'command = "sh f.sh"\nrandom = true\nsources = ["lib"]')
    write("f.sh", ". lib/x.sh")
    write("lib/x.sh", "echo $$")
    assert apply("d.toml") == apply("d.toml")
    write("lib/x.sh", "echo edited")
    assert apply("d.toml") == ["edited\n"]
    write("f.sh", "echo again")
    assert apply("d.toml") == ["again\n"]


def test_random_service(apply, write, serve):
    count = itertools.count()
    url = serve(lambda _: (200, {"prompt": str(next(count))}))
    for version, expected in [(1, "0"), (1, "0"), (2, "1")]:
        write("d.toml", f'url = "{url}"\nrandom = true\nversion = {version}')
        assert apply("d.toml") == [expected]
