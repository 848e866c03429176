"""Takes a model that runs in PyTorch to a verified engine and a small patch."""

import os
from pathlib import Path
from typing import Unpack

from trt_codemod.api.lint import Paths
from trt_codemod.api.verify import VerifyChoices, plan_verification
from trt_codemod.core.errors import CodemodError
from trt_codemod.repairer.budget import Budget
from trt_codemod.repairer.output import write_repair
from trt_codemod.repairer.report import RepairEdit, RepairReport
from trt_codemod.repairer.session import ConsentPrompt, RepairSession
from trt_codemod.verifier.verification import Progress

__all__ = ["PATCH_FILE", "RepairEdit", "RepairReport", "repair"]

PATCH_FILE = "trt-codemod.patch"


def repair(
    recipe: str | os.PathLike[str],
    paths: Paths = (),
    *,
    write: bool = True,
    ask: ConsentPrompt | None = None,
    review: bool = False,
    max_seconds: float = Budget.seconds,
    max_compiles: int = Budget.compiles,
    patch_file: str | os.PathLike[str] = PATCH_FILE,
    progress: Progress | None = None,
    **choices: Unpack[VerifyChoices],
) -> RepairReport:
    """Does what the `repair` command does. It may edit `paths`, which default to the recipe's own file.

    `ask` gets each edit that needs consent, or with `review` every edit, and returns whether to keep it. Files are
    written only if `write` is set and the report's `exit_code` is 0. Bad usage raises CodemodError.
    """
    if review and ask is None:
        raise CodemodError("review=True needs a function for `ask`")
    if not max_seconds > 0 or max_compiles < 1:
        raise CodemodError("--max-seconds and --max-compiles must be more than 0")
    request, files = plan_verification(recipe, paths, **choices)
    with request.open_batch(reuse=True) as batch:
        work = RepairSession(batch, request, files, progress or (lambda _: None), ask, review)
        report = work.run_repair(Budget(max_seconds, max_compiles))
    if write and report.exit_code == 0:
        write_repair(report, Path(patch_file))
    return report
