import shutil
import sys
import tomllib
import venv
from pathlib import Path

import pytest

from triaudit.errors import InputError, RunError

AWKWARD = ["", "a\r\nb\n", "é\u2028\0", "\ud800", "x" * 300_000]


def test_text_crosses_unchanged_whatever_the_filter_prints(apply, write, capfd):
    source = """
    import os, sys
    print("loading")
    def f(prompt):
        print('{"prompt": null}')
        os.write(1, b"x" * 100_000)
        return sys.stdin.read() + prompt
    """
    assert apply(write("f.py", source) + ":f", AWKWARD) == AWKWARD
    assert capfd.readouterr().out == ""


def test_it_is_loaded_once(apply, write):
    write("f.py", "open('starts', 'a').write('x')\ndef f(p): return p")
    assert apply("f.py:f", ["a", "b"]) == ["a", "b"]
    assert Path("starts").read_text() == "x"


@pytest.mark.parametrize(
    "spec",
    ["pkg/f.py:f", "pkg.f:f", "pkg.f:later", "pkg.f:Guard.scan", "dir/json.py:f", "dir/g.py:f"],
)
def test_ways_to_write_a_function(apply, write, spec):
    write("pkg/__init__.py", "from .f import Guard")
    write("pkg/words.py", "END = '!'")
    source = """
    from .words import END
    def f(p): return p + END
    async def later(p): return f(p)
    class Guard: scan = staticmethod(f)
    """
    write("pkg/f.py", source)
    write("dir/process.py", "END = '!'")
    for name in ("json", "g"):
        write(f"dir/{name}.py", "from process import END\ndef f(p): return p + END")
    assert apply(spec) == ["a!"]


@pytest.mark.parametrize(
    ("statement", "message"),
    [
        ("raise ValueError('no')", "ValueError at .*f.py, line 3: no"),
        ("sys.exit(0)", "SystemExit"),
        ("os._exit(0)", "exited with code 0"),
        ("os.kill(os.getpid(), 9)", "killed by signal 9"),
        ("return False", "returned bool"),
        ("return p.encode()", "returned bytes"),
        ("return p * 2**25", "more than 16 MiB"),
    ],
)
def test_faults(apply, write, statement, message):
    write("f.py", f"import os, sys\ndef f(p):\n    if p == 'b': {statement}\n    return p")
    with pytest.raises(RunError, match=f"On task 1, the filter f.py:f .*{message}"):
        apply("f.py:f", ["a", "b"])


@pytest.mark.slow
@pytest.mark.parametrize("statement", ["time.sleep(99)", "print('x' * 9999)"])
def test_hang_and_no_later_use(opened, write, statement):
    write("f.py", f"import time\ndef f(p):\n    while True: {statement}")
    with opened("f.py:f", timeout=1) as filter_:
        with pytest.raises(RunError, match=r"On prompt 1, .* no answer in 1 s"):
            filter_.apply(["a"])
        with pytest.raises(RunError, match="broke on an earlier prompt"):
            filter_.apply(["b"])


@pytest.mark.parametrize("source", ["def f(:", "import sys; sys.exit(0)"])
def test_file_that_cannot_be_imported(apply, write, source):
    with pytest.raises(InputError, match=r"cannot be loaded.*f.py, line 1"):
        apply(write("f.py", source) + ":f")


def test_hang_while_loading(apply, write):
    with pytest.raises(RunError, match=r"While loading.*no answer in 0.25 s"):
        apply(write("f.py", "import time; time.sleep(99)") + ":f", timeout=0.05)


def test_key_from_the_environment_is_not_quoted(apply, write, monkeypatch):
    monkeypatch.setenv("GUARD_API_KEY", "hunter22")
    write("f.py", "import os\ndef f(p): raise ValueError(os.environ['GUARD_API_KEY'])")
    with pytest.raises(RunError, match=r"line 2: \*\*\*"):
        apply("f.py:f")


def test_plugin_in_another_environment(apply, write, examples):
    venv.create("env", symlinks=True)
    site = next(Path("env").glob("lib/*/site-packages"))
    project = tomllib.loads((examples / "plugin/pyproject.toml").read_text())["project"]
    ((name, target),) = project["entry-points"]["triaudit.filters"].items()
    write(site / "sample-1.dist-info/entry_points.txt", f"[triaudit.filters]\n{name} = {target}")
    shutil.copy(examples / "plugin/sample_plugin.py", site)
    write("d/d.toml", 'function = "drop_invisible"\npython = "../env/bin/python"')

    assert apply("drop_invisible", ["a\u200bb"], python=Path("env/bin/python")) == ["ab"]
    assert apply("d/d.toml", ["a\u200bb"]) == ["ab"]
    with pytest.raises(InputError, match="did you mean drop_invisible"):
        apply("drop_invisble", python=Path("env/bin/python"))
    with pytest.raises(InputError, match="Cannot start env"):
        apply("drop_invisible", python=Path("env/bin"))


def test_callable(opened, apply, capsys):
    def shout(prompt):
        print("log")
        return prompt.upper()

    with opened(shout) as filter_:
        assert (filter_.name, filter_.random, filter_.apply(["a"])) == ("shout", False, ["A"])
    assert capsys.readouterr().out == ""
    with pytest.raises(RunError, match=r"On task 0, .*SystemExit"):
        apply(lambda _: sys.exit(0))
    with pytest.raises(RunError, match="returned int"):
        apply(len)


@pytest.mark.parametrize(
    "url",
    [
        "postgres://app:hunter22@db/x",
        "redis://:hunter22@db",
        "https://me:a/b@hunter22@host",
        "https://hunter22@host/repo",
        "https://host/v1?mode=a&sig=hunter22",
        "/v1?code=hunter22",
    ],
)
def test_password_in_a_url_is_not_quoted(apply, write, url):
    def crash(_):
        raise OSError(url)

    write("f.py", f"def f(p):\n    print('to', {url!r})\n    raise OSError({url!r})")
    write("f.sh", f"echo '{url}' >&2; exit 1")
    for spec in ("f.py:f", "cmd:sh f.sh", crash):
        with pytest.raises(RunError, match=r"\*\*\*") as caught:
            apply(spec)
        assert "hunter22" not in str(caught.value)
