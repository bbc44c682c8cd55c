import subprocess
import sys
from pathlib import Path

import pytest

from triaudit.errors import InputError

UPPER = "def f(prompt): return prompt.upper()"


def test_chain_runs_left_to_right_and_a_block_is_final(apply, write):
    write("f.py", "def a(p): return None if p == 'x' else p + 'a'\ndef b(p): return p + 'b'")
    assert apply("f.py:a+Identity + f.py:b", ["1", "x", "1"]) == ["1ab", None, "1ab"]


def test_command_runs_to_the_end_of_the_argument(apply):
    assert apply("identity+cmd:sed -E 's/a+/+/'", ["baa\n"]) == ["b+\n"]


def test_path_may_hold_plus_spaces_and_accents(apply, write):
    write("c++ é/f.py", UPPER)
    assert apply("identity+c++ é/f.py:f+identity") == ["A"]


def test_built_in_starts_no_process_and_loads_no_http_client():
    script = """
import sys
from triaudit.filtering.loading import open_filter
sys.addaudithook(lambda event, _: event == "subprocess.Popen" and print(event))
with open_filter("strip_comments") as filter_:
    print(filter_.apply(["x = 1  # note\\n"]), {"httpx2", "numpy", "torch"} & set(sys.modules))
"""
    output = subprocess.check_output([sys.executable, "-c", script], text=True)
    assert output == "['x = 1\\n'] set()\n"


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ("strip_coments", "did you mean strip_comments"),
        ("llm_guard", "did you mean llm-guard"),
        ("zzz", "give identity, .*cmd:COMMAND"),
        ("identity+", "empty or not understood"),
        ("", "empty or not understood"),
        ("f.py", "Name the function"),
        ("f.py:cleen", "did you mean clean"),
        ("f.py:number", "not a function"),
        ("absent.py:f", "absent.py does not exist"),
        ("absent.toml", "absent.toml does not exist"),
        ("absent_module:f", "No module named 'absent_module'.*--filter-python"),
        ("cmd:", "no command"),
        ("cmd:echo 'a", "No closing quotation"),
        ("cmd:no-such-program-here", "cannot be run"),
        ("http://", "URL is not valid"),
    ],
)
def test_bad_spec(apply, write, spec, message):
    write("f.py", "number = 1\ndef clean(p): return p")
    with pytest.raises(InputError, match=message):
        apply(spec)


@pytest.mark.parametrize(
    "spec",
    [
        "htp://me:hunter22@127.0.0.1/",
        "cmd guard --token hunter22",
        "http://me:hunter22/x@127.0.0.1/",
        "http://me:123/hunter22@127.0.0.1/",
    ],
)
def test_mistyped_spec_is_not_echoed(apply, spec):
    with pytest.raises(InputError) as caught:
        apply(spec)
    assert "hunter22" not in str(caught.value)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "exactly one of"),
        ('command = "cat"\nfunction = "f.py:f"', "exactly one of"),
        ('command = "cat"\nrandon = true', "randon: unknown key"),
        ('command = "cat"\ntakes = "list"', "takes: .*'messages'"),
        ('url = "http://127.0.0.1"\nbody = {chat = "{messages}"}', "add `takes"),
        ('url = "http://127.0.0.1"\nbody = {text = "x"}', "must hold {prompt}"),
        ('url = "http://127.0.0.1"\nblocked = [{}]', "blocked.0: give `status`"),
        ('url = "http://127.0.0.1"\nblocked = [{path = "a"}]', "blocked.0: give `status`"),
        ('url = "http://127.0.0.1"\nrewrites = false', "needs a `blocked` rule"),
        ('url = "${UNSET_ADDRESS}/x"', "needs the environment variable UNSET_ADDRESS"),
        ('preset = "nemo"', "choose one of litellm, llm-guard, nemo-guardrails"),
    ],
)
def test_bad_description(apply, write, text, message):
    with pytest.raises(InputError, match=f"^d.toml: .*{message}"):
        apply(write("d.toml", text))


def test_description_as_windows_saves_it_with_paths_from_its_own_folder(opened, write):
    write("guard/f.py", UPPER)
    Path("guard/D.TOML").write_bytes(b'\xef\xbb\xbf\r\nname = "mine"\r\nfunction = "f.py:f"')
    with opened("guard/D.TOML+identity") as filter_:
        assert (filter_.name, filter_.apply(["a"])) == ("mine+identity", ["A"])
