"""The finding for a helper that an earlier run wrote. It is not in `RULES`, as it has no sample to compile."""

from typing import NamedTuple


class Notice(NamedTuple):
    name: str
    summary: str
    description: str
    """Markdown."""
    advice: str


OUTDATED = Notice(
    name="outdated-helper",
    summary="a helper that an earlier run wrote is out of date",
    description="""\
A fix may add a helper function to your code. This finding reports such a helper when

- an earlier release wrote it, and this release has corrected it;
- it was written for fewer targets than are selected now;
- it is a copy in one file, and `helper-module` names a module that should hold it;
- it has been edited, so that trt-codemod can no longer guarantee its behaviour.

`apply` upgrades the first three kinds, and the calls of the helper keep working. It never changes an edited helper. A
new layout, a changed comment and annotations that pyupgrade has rewritten do not count as edits.

The finding is on whichever rules are selected. `--ignore outdated-helper` turns it off, and so does a suppression
comment on the helper.""",
    advice="undo the edit so that `apply` can upgrade the helper, or suppress this finding to keep your version",
)
