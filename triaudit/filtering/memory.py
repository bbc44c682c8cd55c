"""A stage's latest answers, in a bounded space."""

from collections import OrderedDict

from triaudit.filtering.stage import Output, Subject

MAX_CHARACTERS = 2**25
_ENTRY_CHARACTERS = 200
_UNCHANGED = object()


class Memory:
    """No subject is kept, so only a rewritten one takes more room than its key."""

    def __init__(self) -> None:
        self._entries: OrderedDict[int, tuple[Output, int]] = OrderedDict()
        self._size = 0

    def recall(self, key: int, subject: Subject) -> Output | None:
        if key not in self._entries:
            return None
        self._entries.move_to_end(key)
        answer, _ = self._entries[key]
        return Output(subject, answer.seconds) if answer.output is _UNCHANGED else answer

    def keep(self, key: int, subject: Subject, answer: Output) -> None:
        size = _ENTRY_CHARACTERS
        if answer.output == subject:
            answer = Output(_UNCHANGED, answer.seconds)
        elif answer.output is not None:
            size += len(answer.output if isinstance(answer.output, str) else answer.output.text)
        self._size += size - self._entries.pop(key, (None, 0))[1]
        self._entries[key] = answer, size
        while self._size > MAX_CHARACTERS:
            self._size -= self._entries.popitem(last=False)[1][1]
