import pickle
import time

from parcelca.models.memo import MOST_ANSWERS, Memo
from parcelca.runtime.threads import map_threads, using_workers


def test_threads_that_ask_at_once_share_one_answer():
    memo, made = Memo(), []

    def make():
        made.append(object())
        time.sleep(0.02)
        return made[-1]

    with using_workers(4):
        answers = list(map_threads(lambda _: memo.get("key", make), range(8)))
    assert len(made) == 1
    assert answers == made * 8


def test_only_the_answers_last_asked_for_are_kept():
    memo = Memo()
    memo.get("often", lambda: "first")
    for key in range(MOST_ANSWERS):
        memo.get(key, lambda: "first")
        assert memo.get("often", lambda: "again") == "first"
    assert memo.get(0, lambda: "again") == "again"


def test_a_pickled_memo_is_empty():
    memo = Memo()
    memo.get("key", lambda: 1)
    assert pickle.loads(pickle.dumps(memo)).get("key", lambda: 2) == 2
