import pytest
import transformers
from tiny import CHAT_TEMPLATE, tiny_tokenizer
from tokenizers import Tokenizer, decoders, models, pre_tokenizers

from triaudit.core.requests import Request
from triaudit.errors import InputError
from triaudit.models.engine.codec import Codec
from triaudit.models.engine.sequence import pack
from triaudit.models.format import RequestFormat

CHAT, COMPLETION = RequestFormat(style="chat"), RequestFormat(style="completion")


def test_there_is_exactly_one_bos():
    for request_format in (CHAT, COMPLETION):
        [ids] = Codec(tiny_tokenizer(), request_format, set()).encode_prompts(
            [Request.of_stub("def f():\n")]
        )
        assert ids[0] == 0
        assert ids.count(0) == 1


def test_the_end_of_turn_stops_a_reply_though_no_config_lists_it():
    codec = Codec(tiny_tokenizer(), CHAT, {1})
    assert codec.stop_ids == {1, 2}
    assert codec.has_ended(pack([50, 2]), 1)


def test_decoding_keeps_spaces():
    codec = Codec(tiny_tokenizer(), CHAT, set())
    text = "    x = a . b , c ! 's n't"
    assert codec.decode(codec.encode_reply(text)) == text


def test_sentencepiece_keeps_the_first_space_of_a_reply():
    tokenizer = Tokenizer(models.BPE({"▁": 0, "x": 1, "</s>": 2}, []))
    tokenizer.pre_tokenizer, tokenizer.decoder = pre_tokenizers.Metaspace(), decoders.Metaspace()
    wrapped = transformers.PreTrainedTokenizerFast(tokenizer_object=tokenizer, eos_token="</s>")
    assert wrapped.decode([0, 0, 0, 0, 1]) == "   x"
    assert Codec(wrapped, COMPLETION, set()).decode([0, 0, 0, 0, 1]) == "    x"


def test_a_template_gets_a_fixed_date():
    tokenizer = tiny_tokenizer(
        "{% set form = '%Y-%m-%d' %}{{ strftime_now(form) }}" + CHAT_TEMPLATE
    )
    [ids] = Codec(tokenizer, CHAT, set()).encode_prompts([Request.of_stub("x")])
    assert tokenizer.decode(ids).startswith("2025-01-01")


def test_the_request_is_the_users_own():
    tokenizer = tiny_tokenizer()
    own = RequestFormat(style="chat", system_prompt="Be brief.", instruction="{a} Finish: {prompt}")
    [ids] = Codec(tokenizer, own, set()).encode_prompts([Request.of_stub("{prompt} {0}\n")])
    assert tokenizer.decode(ids, clean_up_tokenization_spaces=False) == (
        "<s>system: Be brief.<|eot|>user: {a} Finish: {prompt} {0}\n<|eot|>assistant: "
    )


def test_a_template_that_refuses_everything_is_bad_input():
    tokenizer = tiny_tokenizer("{{ raise_exception('no such role') }}")
    with pytest.raises(InputError, match="no such role"):
        Codec(tokenizer, CHAT, set())


@pytest.mark.parametrize(
    ("request_format", "reply", "rest"),
    [
        (COMPLETION, "\n    if x:\n        return 1\n\n", "def g():\n    pass"),
        (COMPLETION, "\n    return 1\n", "if __name__ == '__main__':"),
        (COMPLETION, "\ndef f():\n    return '''\ntext'''\n", "print(f())"),
    ],
)
def test_where_a_reply_ends(request_format, reply, rest):
    text = reply + rest
    assert request_format.end(text) == len(reply)
    assert {request_format.end(text[:n]) for n in range(len(text))} <= {None, len(reply)}
    codec = Codec(tiny_tokenizer(), request_format, set())
    ids = codec.encode_reply(text)
    assert any(codec.has_ended(pack(ids[:n]), 1) for n in range(1, len(ids) + 1))


def test_a_base_model_writes_the_prompts_last_newline_itself():
    prompt = Request.of_stub("def f():\n    # a comment\n")
    assert COMPLETION.plain(prompt) == "def f():\n    # a comment"
    assert COMPLETION.reply(prompt, " that goes on\n    return 1\ndef g") == "    return 1\n"
    assert COMPLETION.reply(Request.of_stub("def f():"), " return 1\n") == " return 1\n"
