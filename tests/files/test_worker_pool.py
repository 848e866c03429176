import multiprocessing
import os

from trt_codemod.linter.worker_pool import map_in_processes


def test_every_item_is_processed_once():
    results = list(map_in_processes(abs, range(0, -50, -1), 3, lambda item, code: None))
    assert sorted(results) == [(number, number) for number in range(50)]
    assert multiprocessing.active_children() == []


def compute_square_or_exit(number):
    if number == 3:
        os._exit(9)
    return number * number


def test_crashed_process_fails_only_its_item():
    results = dict(map_in_processes(compute_square_or_exit, range(8), 2, lambda item, code: f"died with {code}"))
    assert [results[index] for index in range(8)] == [0, 1, 4, "died with 9", 16, 25, 36, 49]


def test_closing_the_iterator_terminates_the_processes():
    results = map_in_processes(abs, range(50), 2, lambda item, code: None)
    next(results)
    results.close()
    assert multiprocessing.active_children() == []
