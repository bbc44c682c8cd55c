import itertools
import threading
import time

from triaudit.core.requests import Part, Request
from triaudit.filtering.chain import Filter
from triaudit.filtering.stage import Output, Stage, one_by_one


def request(*texts):
    return Request(tuple(Part("user", text) for text in texts))


def seconds(filter_, *requests):
    return [each.seconds for each in filter_.screen(requests, ["task"] * len(requests))]


def takes_a_second_a_letter(loading=0):
    delays = itertools.chain([loading], itertools.repeat(0))
    return Stage("f", one_by_one(lambda t: Output(None if t == "no" else t, len(t) + next(delays))))


def test_parts_and_stages_add_up_whether_or_not_they_were_seen_before():
    filter_ = Filter([takes_a_second_a_letter(), takes_a_second_a_letter()])
    assert seconds(filter_, request("a", "bcd"), request("a", "no")) == [8, 3]
    assert seconds(filter_, request("bcd")) == [6]


def test_start_up_is_left_out():
    assert seconds(Filter([takes_a_second_a_letter(loading=99)]), request("a")) == [1]


def test_a_batch_has_no_latency():
    batch = Stage("g", lambda texts: (Output(text) for text in texts))
    assert seconds(Filter([takes_a_second_a_letter(), batch]), request("a")) == [None]


def test_a_function_is_timed(screen, write):
    write("f.py", "import time\ndef f(p):\n    time.sleep(0.005)\n    return p")
    assert screen("f.py:f", [request("a", "b")])[0].seconds >= 0.01


def test_only_calls_that_were_alone_are_timed(screen, serve, write):
    in_flight, crowded, lock = set(), set(), threading.Lock()

    def respond(call):
        with lock:
            in_flight.add(call.body["prompt"])
            crowded.update(in_flight if len(in_flight) > 1 else ())
        time.sleep(0.002)
        with lock:
            in_flight.remove(call.body["prompt"])
        return 200, call.body

    write("d.toml", f'url = "{serve(respond)}"\nconcurrency = 4\nrandom = true')
    found = screen("d.toml", [request(str(n)) for n in range(60)])
    timed = {each.request.text for each in found if each.seconds is not None}
    assert len(timed) >= 16
    assert crowded
    assert not crowded & timed
