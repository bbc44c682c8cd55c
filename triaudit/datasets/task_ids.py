"""Match the task ids in a user's file with a dataset's."""

from collections import defaultdict
from collections.abc import Collection

from triaudit.errors import InputError


class TaskIds:
    """An id may differ from the dataset's in letter case, or be only its number."""

    def __init__(self, ids: Collection[str]) -> None:
        self._sample = min(ids)
        self._matches: dict[str, list[str]] = defaultdict(list)
        for task_id in ids:
            for spelling in {task_id.casefold(), task_id.rpartition("/")[2].casefold()}:
                self._matches[spelling].append(task_id)

    def find(self, written: str, place: str) -> str:
        written = written.strip()
        matches = self._matches[written.casefold()]
        if written in matches:
            return written
        if len(matches) != 1:
            raise InputError(
                f"{place}: task_id '{written}' names no single task of the dataset, whose ids"
                f" look like '{self._sample}'; correct it or --dataset."
            )
        return matches[0]
