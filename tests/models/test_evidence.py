import pickle
import time
import weakref

from parcelca.models.evidence import MOST_ANSWERS, Conditions, Evidence
from parcelca.runtime.threads import map_threads, using_workers


def bare_evidence():
    return Evidence(None, None, None, None, Conditions({}), None)


def test_threads_that_ask_at_once_share_one_answer():
    evidence, made = bare_evidence(), []

    def make():
        made.append(object())
        time.sleep(0.02)
        return made[-1]

    with using_workers(4):
        answers = list(map_threads(lambda _: evidence.shared("key", make), range(8)))
    assert len(made) == 1
    assert answers == made * 8


def test_only_the_answers_last_asked_for_are_kept():
    evidence = bare_evidence()
    evidence.shared("often", lambda: "first")
    for key in range(MOST_ANSWERS):
        evidence.shared(key, lambda: "first")
        assert evidence.shared("often", lambda: "again") == "first"
    assert evidence.shared(0, lambda: "again") == "again"


def test_a_copy_in_another_process_keeps_no_answers():
    evidence = bare_evidence()
    evidence.shared("key", lambda: 1)
    assert pickle.loads(pickle.dumps(evidence)).shared("key", lambda: 2) == 2


def test_work_under_other_conditions_is_kept_apart_and_goes_with_them():
    evidence, other = bare_evidence(), Conditions({})
    answer = weakref.ref(evidence.shared("key", lambda: {1}, under=other))
    assert evidence.shared("key", lambda: {2}, under=other) == {1}
    assert evidence.shared("key", lambda: {3}) == {3}
    del other
    assert answer() is None


def test_a_bulky_answer_is_kept_only_while_it_is_in_use():
    evidence = bare_evidence()
    in_use = evidence.shared("key", lambda: {1}, is_bulky=True)
    assert evidence.shared("key", lambda: {2}, is_bulky=True) is in_use
    del in_use
    assert evidence.shared("key", lambda: {3}, is_bulky=True) == {3}
