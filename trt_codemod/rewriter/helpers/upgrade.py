"""Upgrades the helpers in a text that no rule may change, such as the result of a saved patch."""

from pathlib import Path

from trt_codemod.analysis.index.module_summary import Module
from trt_codemod.config.options import Options
from trt_codemod.project.boundaries import ProjectBounds
from trt_codemod.project.summary_index import ProjectFiles
from trt_codemod.rewriter.helpers.inline_definitions import find_inline_helpers
from trt_codemod.rewriter.patcher import Patcher, ProjectFile


def upgrade_helpers(path: Path, text: str, module: Module) -> str:
    """Return `text`, whose summary is `module`, with each outdated helper in its current text for the same targets."""
    file = ProjectFile(path, text, module, ProjectFiles(ProjectBounds(path.parent, "nothing"), None))
    # A released text can equal the current text for other targets, if the correction is a branch for one target.
    targets = {
        inlined.helper.name: inlined.released_targets
        for inlined in find_inline_helpers(module).values()
        if inlined.current_selections
    }
    patcher = Patcher(Options(), lambda name: targets.get(name, ()))
    upgrades = {finding: upgrade for finding, upgrade in patcher.check_helpers(file).items() if upgrade}
    return patcher.apply_fixes(file, upgrades, [], shared=False, layout=False).text if upgrades else text
