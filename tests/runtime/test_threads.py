from parcelca.runtime.threads import map_threads, thread_count, using_workers


def test_answers_come_in_order_and_few_are_worked_out_ahead():
    items = iter(range(1000))
    with using_workers(3):
        answers = map_threads(lambda item: item**2, items)
        assert [next(answers) for _ in range(4)] == [0, 1, 4, 9]
        answers.close()
    assert next(items) <= 10


def test_work_on_a_thread_spreads_only_over_idle_threads():
    with using_workers(6):
        assert list(map_threads(lambda _: thread_count(), range(2))) == [3, 3]
