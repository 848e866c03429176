"""Errors that reach the user as one line."""


class CodemodError(Exception):
    """Bad input or usage. The message names the cause."""


class SourceError(CodemodError):
    """A file that cannot be read, analysed or written. Other files are still processed."""

    def __init__(self, path: str, message: str, line: int | None = None) -> None:
        super().__init__(path, message, line)
        self.path = path
        self.message = message
        self.line = line

    def __str__(self) -> str:
        location = self.path if self.line is None else f"{self.path}:{self.line}"
        return f"{location}: {self.message}"
