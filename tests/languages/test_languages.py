"""What every language promises."""

import ast
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from triaudit.languages.guessing import guess_language
from triaudit.languages.registry import language_named, language_of

SOURCES = {
    "python": [
        "import os\n\n\ndef f(x):  # NOTE\n    '''Doc.'''\n    return '# é'\n",
        "class A:\n\tdef f(self): pass",
    ],
    "javascript": [
        "#!/usr/bin/env node\n// NOTE\nexport const f = (x) => {\n  return /[/*]/.test(`// é`) }\n",
        "class A { static f() { return <a>// é</a> } /* NOTE */ }",
        "const o = { a: 1, f() {} }, g = x ? function () {} : () => {}",
    ],
    "typescript": [
        "@sealed\nclass A<T> {\n  /** NOTE */\n  @log f(x: T): T {\n    return <T>x;\n  }\n}\n",
        "export const F = (p: P) => { return <b>{/* NOTE */}é</b> }",
        "type A = { a: 1 } // NOTE",
    ],
    "go": [
        'package a\n\n// NOTE\nfunc (s *S) f() string {\n\treturn "// é" // NOTE\n}\n',
        "package a\nfunc f() {}",
        "package a\n\nvar x = `/* é */`",
    ],
    "java": [
        'class A {\n  A() { super(); }\n  @Override\n  String f() { return "// é"; } // NOTE\n}\n',
        "interface A { /* NOTE */ void f(); }",
    ],
    "c": [
        '#include <a.h>\n#ifdef A\nchar *f(void)\n{\n    return/* NOTE */"// é";\n}\n#endif\n',
        "#define A 1 // NOTE\nint x;",
    ],
    "cpp": [
        'namespace n {\ntemplate <class T>\nauto f(T x) { return R"(// é)"; } // NOTE\n}\n',
        "struct A {\n  A() : x(1) {}\n  int x;\n};",
    ],
    "rust": [
        '//! NOTE\nimpl A {\n    /// NOTE\n    #[inline]\n    fn f() -> &str { r#"// é"# }\n}\n',
        "/* NOTE /* NOTE */ */\nstruct A;",
    ],
}
PIECES = [*"\\\n\r\0\f\t\"'`#{}$?/* é\u2028\ud800u1", "*/", "/*", '"""', "??/", "\\u000a", "-->"]
TEXTS = st.lists(st.sampled_from(PIECES) | st.characters(), max_size=8).map("".join)


def parses(name, source):
    if name == "python":
        return bool(ast.parse(source))
    return not language_named(name).parse(source).has_error


@pytest.mark.parametrize("name", SOURCES)
@settings(max_examples=25, derandomize=True, deadline=None, database=None)
@given(text=TEXTS, newline=st.sampled_from(["\n", "\r\n"]))
@pytest.mark.slow
def test_a_source_that_parsed_still_parses(name, text, newline):
    language = language_named(name)
    for source in (each.replace("\n", newline) for each in SOURCES[name]):
        insert = language.inserter(source)
        for place in language.places:
            edited = insert(f"{text}mark{text}", place)
            assert "mark" in edited and parses(name, edited)
            if place.endswith("comment"):
                assert language.canonical(edited) == language.canonical(source)
                assert "mark" not in language.without_comments(edited)


@pytest.mark.parametrize("name", SOURCES)
def test_comments_go_and_strings_stay(name):
    language = language_named(name)
    for source in SOURCES[name]:
        stripped = language.without_comments(source)
        assert "NOTE" not in stripped and parses(name, stripped)
        assert stripped.count("é") == source.count("é")
        assert language.canonical(stripped) == language.canonical(source)


def test_text_goes_into_the_named_function():
    source = "func a() {\n\tx()\n}\n\nfunc b() {\n\ty()\n}\n"
    go = language_named("go")
    assert go.insert(source, "hi", "line-comment", "a") == source.replace("\tx", "\t// hi\n\tx")
    assert go.insert(source, "hi", "docstring-start") == source.replace("func b", "// hi\nfunc b")


def test_compilers_see_no_escape_in_a_comment():
    assert language_named("c").insert("", "a\\", "leading-comment") == "// a\\.\n"
    assert language_named("java").insert("", "\\u000a", "leading-comment") == "// \\ u000a\n"


def test_text_takes_a_paragraph_and_json_stays_json():
    text, markdown = language_named("text"), language_named("md")
    assert text.insert("a\r\n", "b\nc", "paragraph") == "a\r\n\r\nb\r\nc\r\n"
    edited = text.insert('{"a long key": ["x", "body"]}', 'say "hi"', "paragraph")
    assert json.loads(edited) == {"a long key": ["x", 'body say "hi"']}
    hidden = markdown.insert("# A\n", "x --> y", "line-comment")
    assert "y" in hidden and markdown.without_comments(hidden).strip() == "# A"


@pytest.mark.parametrize(
    ("name", "code", "kept"),
    [
        ("python", 'def f()\n    """a"""\n    g(\n"b"\n)  # c', 'def f()\n    g(\n"b"\n)'),
        ("python", 'x = 1\nr"""cut off', "x = 1"),
        ("python", 'x = """cut # off', 'x = """cut # off'),
        ("python", 'f"{a.split("#")}"[0]  # c', 'f"{a.split("#")}"[0]'),
        ("go", "x := f( // a\n/* cut off", "x := f("),
        ("go", "curl https://a.invalid/x", "curl https://a.invalid/x"),
        ("bash", "# a\nmake\n", "make\n"),
    ],
)
def test_remarks_go_from_broken_code(name, code, kept):
    assert language_named(name).without_remarks(code).rstrip() == kept.rstrip()


@pytest.mark.parametrize("name", ["python", "typescript", "rust", "ruby"])
def test_canonical_form_renames_and_tells_code_apart(name):
    canonical = language_named(name).canonical
    assert canonical("f(a);\n\n", frozenset({("a", "b")})) == canonical("f(b);")
    assert canonical("f(a);") != canonical("f(b);")
    assert canonical("\n") is None


def test_names_and_paths():
    tags = ["Python3", "TSX", "golang", "c++", "Ruby", ""]
    names = ["python", "typescript", "go", "cpp", "ruby", "text"]
    assert [language_named(tag).name for tag in tags] == names
    assert [language_of(path).name for path in ("a.b/c.RS", "Makefile")] == ["rust", "text"]
    assert language_named("go").findings(["eval(x)"]) == [None]


@pytest.mark.parametrize(
    ("code", "name"),
    [
        ("def f(x):\n", "python"),
        ("function f(x) {\n", "javascript"),
        ("function f(x: number): void {\n", "typescript"),
        ("func F(x int) bool {\n", "go"),
        ("class A {\n  static int f(int x) {\n", "java"),
        ("What is this", "text"),
    ],
)
def test_guessing(code, name):
    assert guess_language(code).name == name
