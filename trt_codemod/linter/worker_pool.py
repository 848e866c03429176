"""Maps a function over many items in several processes.

Each process takes a contiguous range of items, since adjacent files import the same modules and a process parses those
once. The standard pools interleave the items, and lose all pending work when one process dies.
"""

import multiprocessing
import signal
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from multiprocessing.connection import Connection, wait
from multiprocessing.process import BaseProcess
from typing import Any


@dataclass
class _Worker:
    process: BaseProcess
    queue: deque[int]
    current_index: int = -1


def map_in_processes[Item, Result](
    function: Callable[[Item], Result],
    items: Sequence[Item],
    count: int,
    on_crash: Callable[[Item, int | None], Result],
) -> Iterator[tuple[int, Result]]:
    """Yield (index, result) in order of completion. `on_crash` returns the result for an item whose process died."""
    queues = [deque(range(len(items) * shard // count, len(items) * (shard + 1) // count)) for shard in range(count)]
    workers: dict[Any, _Worker] = {}

    def start_worker(queue: deque[int]) -> None:
        # Forking saves each process its imports, but is only safe without threads.
        forks = sys.platform == "linux" and threading.active_count() == 1 and "torch" not in sys.modules
        context: Any = multiprocessing.get_context("fork" if forks else "spawn")
        parent_end, child_end = context.Pipe()
        process = context.Process(
            target=_serve_requests, args=(function, child_end, [parent_end, *workers] if forks else []), daemon=True
        )
        process.start()
        child_end.close()
        workers[parent_end] = _Worker(process, queue)
        dispatch_next_item(parent_end)

    def dispatch_next_item(connection: Any) -> None:
        worker = workers[connection]
        if not worker.queue:
            longest = max(queues, key=len)
            worker.queue.extendleft(longest.pop() for _ in range((len(longest) + 1) // 2))
        if worker.queue:
            worker.current_index = worker.queue.popleft()
            with suppress(OSError):  # A dead process is detected at the next read.
                connection.send(items[worker.current_index])
        else:
            stop_worker(connection)

    def stop_worker(connection: Any) -> None:
        process = workers.pop(connection).process
        process.kill()
        process.join()
        connection.close()

    try:
        for queue in queues:
            start_worker(queue)
        while workers:
            ready: Any
            for ready in wait(list(workers)):
                worker = workers[ready]
                index = worker.current_index
                try:
                    result = ready.recv()
                except (EOFError, OSError):
                    worker.process.join()
                    result = on_crash(items[index], worker.process.exitcode)
                    stop_worker(ready)
                    start_worker(worker.queue)
                else:
                    dispatch_next_item(ready)
                yield index, result
    finally:
        for connection in list(workers):
            stop_worker(connection)


def _serve_requests[Item, Result](
    function: Callable[[Item], Result], connection: Connection, inherited: list[Connection]
) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The parent handles Ctrl-C.
    for parent_connection in inherited:  # Otherwise this process would not get EOF when the parent exits.
        parent_connection.close()
    with suppress(EOFError, OSError):
        while True:
            connection.send(function(connection.recv()))
