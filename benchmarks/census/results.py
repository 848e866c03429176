"""The results so far. They are stored in a file, so that an interrupted run can resume."""

import json
import threading
from pathlib import Path
from typing import NamedTuple


class CaseResult(NamedTuple):
    status: str
    """`ok`, `fallback`, `wrong`, `export error`, `build error`, `run error` or `crash`."""
    detail: str = ""


class CaseKey(NamedTuple):
    operator: str
    call: str
    route: str
    sizes: str
    """`fixed`, or which axes vary: `batch`, `image` or `all`."""


class ResultLog(dict[CaseKey, CaseResult]):
    def __init__(self, file: Path) -> None:
        self._file, self._lock = file, threading.Lock()
        for line in file.read_text().splitlines() if file.exists() else []:
            key, result = json.loads(line)
            self[CaseKey(*key)] = CaseResult(*result)

    def has_passed(self, key: CaseKey) -> bool:
        return key in self and self[key].status == "ok"

    def record_result(self, key: CaseKey, result: CaseResult) -> None:
        with self._lock, self._file.open("a") as stream:
            self[key] = result
            stream.write(json.dumps([key, result]) + "\n")
