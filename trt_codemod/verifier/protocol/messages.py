"""Extracts a one-line summary, source locations and an operator name from the output of compilers."""

import functools
import os
import re
import sysconfig
import traceback
from collections.abc import Iterator

from trt_codemod.core.errors import CodemodError
from trt_codemod.verifier.protocol.jobs import Location

BRANCH_IN_PARTITION = r"ArrayRef: invalid index Index = 0; Length = 0"
_LIBRARIES = re.compile(r"/(torch|torch_tensorrt|functorch|onnx|onnx_ir|onnxscript|onnxruntime|numpy|sympy)/")
_PACKAGE_MARKERS = ("version.py", "_version.py", "py.typed")
VERIFIER_DIRECTORY = os.path.dirname(os.path.dirname(os.path.realpath(__file__)))
_IMPORT_HOOK_PATH = os.path.join(os.path.dirname(VERIFIER_DIRECTORY), "files", "import_hook.py")
_FRAME = re.compile(r'File "([^"\n]+)", line (\d+)')
_NODE = re.compile(r"# ([^\s#][^#\n]*?\.py):(\d+):\d+")
_OPERATOR = re.compile(r"\b(?:aten|prim)::\w+|\baten\.\w+")
_PREAMBLE = re.compile(
    r"\x1b\[[0-9;]*m|\[Error thrown at [^\]]*\] |^ERROR: \[[^\]]*\] - |^\[[^\]]*\] \[TRT\] \[E\] "
    r"|^ERROR:torch_tensorrt \[[^\]]*\]:|^.*INTERNAL ASSERT FAILED at .*?please report a bug to PyTorch\. ",
    re.MULTILINE,
)
_EMPTY_CHECK = re.compile(r"^Expected .* to be true but got false\n(?=\S)")
_EPILOGUE = re.compile(r'\n\s*(?:File "|Candidates:|While executing|The following variants|For more information)')


@functools.cache
def resolve_path(filename: str) -> str:
    return os.path.realpath(filename)


@functools.cache
def is_model_code(filename: str) -> bool:
    """Return False for files of Python, PyTorch, the compilers and the verifier."""
    path = resolve_path(filename)
    if not os.path.isfile(path) or path.startswith(VERIFIER_DIRECTORY + os.sep) or path == _IMPORT_HOOK_PATH:
        return False
    if installed := re.search(r"/(?:site|dist)-packages(/.*)", path):
        return not _LIBRARIES.match(installed[1])
    if path.startswith(resolve_path(sysconfig.get_path("stdlib")) + os.sep):
        return False
    # Installed with `--target`, or from source. A user's directory may be called onnx too.
    directories = [path[: match.end()] for match in _LIBRARIES.finditer(path)]
    return not any(os.path.isfile(directory + name) for directory in directories for name in _PACKAGE_MARKERS)


def summarise_message(text: str, limit: int = 240) -> str:
    text = _EMPTY_CHECK.sub("", _PREAMBLE.sub("", text).strip())
    if "Traceback of TorchScript" in text:
        text = text.rpartition("<--- HERE")[2].rpartition("Error: ")[2]
    text = _EPILOGUE.split(text)[0].split("\n\n")[0]
    line = " ".join(re.sub(r" at 0x[0-9a-f]+", "", _NODE.sub("", text)).split()).rstrip(":, ")
    return line if len(line) <= limit else line[: limit - 3] + "..."


def describe_exception(error: BaseException) -> str:
    """Return a one-line message. For errors of the ONNX exporter, it is that of the wrapped cause."""
    while error.__cause__ is not None and type(error).__module__.startswith(("torch.onnx", "onnx_ir")):
        error = error.__cause__
    text = summarise_message(error.msg if isinstance(error, SyntaxError) else str(error))
    return text if type(error) is RuntimeError and text else f"{type(error).__name__}: {text}".rstrip(": ")


def find_logged_errors(output: str) -> list[str]:
    """Return the error lines in `output`. TensorRT logs the causes of an error and omits them from the exception."""
    lines = re.findall(r"^(?:ERROR: \[Torch-TensorRT|ERROR:torch_tensorrt|\[[^\]]*\] \[TRT\] \[E\]).*", output, re.M)
    # On TensorRT-RTX, builds that succeed log these too.
    return [line for line in lines if not re.search("ILayer::(setOutputType|setName)|catchCudaError at", line)]


def parse_locations(text: str) -> list[Location]:
    """Return every source location in `text`, innermost first."""
    frames = _FRAME.findall(text)
    # TorchScript's compiler and a crash dump list callers last. Tracebacks list them first.
    if re.search("traceback|stack_trace", text, re.IGNORECASE) and "most recent call first" not in text:
        frames.reverse()
    return [Location(resolve_path(path), int(line)) for path, line in _NODE.findall(text) + frames]


def parse_model_frames(text: str) -> list[Location]:
    return list(dict.fromkeys(location for location in parse_locations(text) if is_model_code(location.path)))


def parse_crash_frames(output: str) -> list[Location]:
    """Parse the stack that faulthandler prints on a crash. Earlier output may name unrelated lines."""
    return parse_model_frames(output.partition("Fatal Python error")[2])


def get_exception_frames(error: BaseException) -> list[Location]:
    """Return the model's frames in the traceback and the message of `error`, innermost first."""
    frames: list[Location] = []
    for cause in reversed(list(walk_exception_chain(error))):
        if isinstance(cause, SyntaxError) and cause.filename and cause.lineno:
            frames.append(Location(resolve_path(cause.filename), cause.lineno))
        frames += parse_model_frames(str(cause))
        for frame, line in reversed(list(traceback.walk_tb(cause.__traceback__))):
            frames.append(Location(resolve_path(frame.f_code.co_filename), line))
    return list(dict.fromkeys(frame for frame in frames if is_model_code(frame.path)))


def parse_operator_name(text: str) -> str:
    match = _OPERATOR.search(text)
    return match[0].replace(".", "::") if match else ""


def format_relative_path(path: str) -> str:
    """Return `path` relative to the current directory, if it is inside it."""
    relative = os.path.relpath(path)
    return path if relative.startswith("..") else relative


def format_location(location: Location) -> str:
    return f"{format_relative_path(location.path)}:{location.line}"


def create_original_error(recipe: str, frames: list[Location], reason: str) -> CodemodError:
    """Return the error for an original that fails in eager PyTorch, located at the innermost of `frames`."""
    prefix = format_location(frames[0]) if frames else recipe
    return CodemodError(f"{prefix}: the original does not run in PyTorch: {reason}")


def walk_exception_chain(error: BaseException | None) -> Iterator[BaseException]:
    """Yield `error`, then each exception in its `__cause__` chain."""
    while error is not None:
        yield error
        error = error.__cause__
