"""Turns the findings of a check into suppression comments."""

from dataclasses import replace

from trt_codemod.codemods.migrations.outdated_helper import OUTDATED
from trt_codemod.core.errors import SourceError
from trt_codemod.core.source import read_source, split_lines
from trt_codemod.core.suppressions import add_suppressions
from trt_codemod.linter.file_runner import capture_file_errors
from trt_codemod.linter.report import Change, FileReport


def suppress_findings(file: FileReport) -> FileReport:
    """Return `file` with an unwritten change, whose `fixed` are the findings that it suppresses.

    An outdated helper that `apply` can upgrade stays reported, as a comment would block every later correction of it.
    """
    remaining = [finding for finding in file.findings if finding.rule == OUTDATED.name and finding.fix]
    suppressed = [finding for finding in file.findings if finding not in remaining]
    if not suppressed:
        return file
    result = replace(file)
    with capture_file_errors(result):
        source = read_source(file.path)
        lines = dict(enumerate((line.rstrip("\r\n") for line in split_lines(source.text)), 1))
        if not file.lines.items() <= lines.items():
            raise SourceError(str(file.path), "not written: the file changed after it was read")
        text = add_suppressions(source.text, [(finding.line, finding.rule) for finding in suppressed])
        result.change = Change(source.data, source.encode_text(text), text, suppressed, remaining)
    return result
