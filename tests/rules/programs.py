"""Generates small tensor programs that mix writes with every kind of aliasing.

Each statement is run as it is drawn and dropped if it raises, so nearly every program is valid.
"""

import contextlib
import re
import textwrap

import torch
from harness import build_model_source, load_module, unload_module
from torch.utils._python_dispatch import TorchDispatchMode

ARGUMENTS = "x, i"
INPUTS = "torch.randn(3, 4, 6, dtype=torch.float64), torch.tensor([2, -3, 1])"
INIT = """\
self.linear = nn.Linear(6, 6).double()
self.row = nn.Embedding(1, 6).double()
self.same = nn.Identity()
self.relu = nn.ReLU(inplace=True)
self.register_buffer("memory", torch.ones(3, 4, 6, dtype=torch.float64))
self.k = 2"""
MODULE_FUNCTIONS = """\
def doubled(t):
    return t * 2


def tail(t):
    return t[1:]


def _marked(t):
    t[0] = 7.0
    return t"""

NAMES = ["a", "b", "c"]
ALLOCATING_EXPRESSIONS = [
    *("{t} * 2", "{t}.clone()", "{t} + x.sum()", "torch.zeros_like({t})", "torch.ones_like({t})", "doubled({t})"),
    *(
        "({t} * 3).long()",
        "({t} * 2).float()",
        "({t} + 1).half()",
        "{t} > 0",
        "self.linear(x)",
        "x.transpose(0, 2).exp()",
    ),
    *("x.new_zeros(x.shape)", "torch.cat([{t}, {t}])", "_marked({t} * 2)", "x[0] - 1", "x[0, 0] * 3"),
    "({t} * 3).long().clamp(-2, n)",
]
ALIASING_EXPRESSIONS = [
    *("{t}", "{t}[1:]", "{t}[0]", "{t}.view(-1)", "{t}.reshape(-1)", "{t}.transpose(0, -1)", "{t}.contiguous()"),
    *("{t}.double()", "{t}.detach()", "tail({t})", "self.same({t})", "self.relu({t})", "self.memory", "+{t}"),
    *("{t}[:1].expand_as({t})", "{t} if n > 2 else {u}", "{t} if n < 2 else {u}", "({t}, {u})[0]", "[{t}, {u}][-1]"),
    *("{t}.chunk(2)[0]", "{t}.unbind(0)[-1]", "F.dropout({t}, 0.5, False)", "_marked({t})", "{t}[..., 1:]"),
]
READ_EXPRESSIONS = [
    "x[i, :, i]",
    "x[:, i, i]",
    "{t}[..., 1:3]",
    "{t}[[1, 0], [0, -1]]",
    "{t}[..., ::2, :n]",
    "x * (-n % 4)",
]
OTHER_STATEMENTS = [
    *("kept.append({t})", "self.last = {t}", "{t} += 1", "{t}.mul_(2)", "{t}, {u} = {u}, {t}", "_marked({t})"),
    *("{t}, {u} = {t}.chunk(2, -1)", "peek = lambda: {t}.sum()", "kept.append({t}.sum())", "n %= 2", "n += 1"),
    *("{t}.index_add_(0, i.abs() - 1, {u})", "{t}[1:].index_add_(0, i[:2].abs() % 2, {u}[:2])"),
    *("{t}.clamp_(-1, 1)", "{t}[1:].clamp_(max=n - 2)", "{t} = {u}.clamp_(min=0)"),
]
BOUNDS = ["", "", "0", "1", "2", "3", "-1", "-2", "9", "-9", "n", "n - 3", "-n", "self.k", "step"]
INTS = ["0", "1", "2", "-1", "-2", "n - 4", "self.k", "step"]
NUMBERS = ["0", "1", "-2.5", "0.25", "n", "True"]


class _StatementGenerator:
    def __init__(self, random):
        self.choose_item = random.choice
        self.draw_bool = lambda probability: random.random() < probability
        self.draw_int = random.randint

    def fill_template(self, template):
        return template.format(t=self.choose_item([*NAMES, *NAMES, "x"]), u=self.choose_item(NAMES))

    def generate_index_item(self):
        if self.draw_bool(0.3):
            return ":"
        if self.draw_bool(0.4):
            return self.choose_item(INTS)
        start, stop = self.choose_item(BOUNDS), self.choose_item(BOUNDS)
        return f"{start}:{stop}{self.choose_item(['', '', '', ':2', ':3'])}"

    def generate_index(self, target):
        if self.draw_bool(0.15):
            return self.choose_item(
                [f"{target} > 0", "x > 0.5", "x[:, :, 0] < 0", ":, x[0, :, 0] > 0", "..., x[0, 0] > 0"]
            )
        items = [self.generate_index_item() for _ in range(self.draw_int(1, 3))]
        if self.draw_bool(0.15):
            position = self.draw_int(0, len(items) - 1)
            items[position : position + 1] = self.choose_item(
                [["i"], ["i.long()"], ["[1, 0]"], ["i.long()", "i.long()"], ["i[0]"]]
            )
        if self.draw_bool(0.2):
            items.insert(self.draw_int(0, len(items)), "...")
        return ", ".join(items)

    def generate_write(self):
        target = self.choose_item([*NAMES, *NAMES, *NAMES, "x"])
        index, other = self.generate_index(target), self.choose_item([*NAMES, "x"])
        subscript = f"{target}[{index}]" if self.draw_bool(0.9) else f"{target}[{self.generate_index_item()}][{index}]"
        values = [
            f"{other}[{index}]",
            f"{other}[{index}] * 2",
            f"{subscript} + 1",
            f"{subscript}.exp()",
            f"{other}.sum()",
        ]
        values += [
            f"{other}[{self.generate_index(other)}]",
            "self.row.weight",
            f"x[{index}].abs().sqrt() * {subscript}",
        ]
        value = self.choose_item(NUMBERS if self.draw_bool(0.35) else values)
        if self.draw_bool(0.15):
            calls = [f"mul_({value})", f"copy_({value})", f"add_({value})", "zero_()", "fill_(3)"]
            return f"{subscript}.{self.choose_item(calls)}"
        return f"{subscript} {self.choose_item(['=', '=', '=', '+=', '*=', '-=', '/='])} {value}"

    def generate_adjacent_writes(self):
        target, prefix = self.choose_item(NAMES), self.choose_item([":, ", "..., ", ""])
        indices = self.choose_item([["0", "1", "2"], ["1", "0"], [":1", "1:3", "3:"], ["2:", ":2"]])
        sources = [*NAMES, "x"]
        return "\n".join(
            f"{target}[{prefix}{index}] {self.choose_item(['=', '+='])} "
            f"{self.choose_item(sources)}[{prefix}{self.choose_item(indices)}] * 2"
            for index in indices
        )

    def generate_statement(self, depth=0):
        roll = self.draw_int(0, 99)
        if roll < 12 and depth < 2:
            header = self.choose_item(
                ["for step in range(2):"] * 3
                + [
                    "if n > 2:",
                    "if n < 2:",
                    "with torch.no_grad():",
                    f"for {self.choose_item(NAMES)} in {self.choose_item(NAMES)}:",
                ]
            )
            block = "\n".join(self.generate_statement(depth + 1) for _ in range(self.draw_int(1, 3)))
            return f"{header}\n{textwrap.indent(block, '    ')}"
        if roll < 58:
            return self.generate_write()
        if roll < 64:
            return self.generate_adjacent_writes()
        if roll < 90:
            templates = ALLOCATING_EXPRESSIONS if roll < 73 else READ_EXPRESSIONS if roll < 77 else ALIASING_EXPRESSIONS
            return f"{self.choose_item(NAMES)} = {self.fill_template(self.choose_item(templates))}"
        return self.fill_template(self.choose_item(OTHER_STATEMENTS))


def _build_source(lines, result):
    return build_model_source("\n".join([*lines, f"return {result}"]), ARGUMENTS, INIT, MODULE_FUNCTIONS, INPUTS)


class _IndexBoundsCheck(TorchDispatchMode):
    """PyTorch lets an index that is out of range pass when nothing is selected. docs/safety.md lists that limit."""

    def __torch_dispatch__(self, func, types, args=(), kwargs=None):
        if func.overloadpacket in (torch.ops.aten.index, torch.ops.aten.index_put_):
            for size, index in zip(args[0].shape, args[1], strict=False):
                if index is not None and index.dtype == torch.long and ((index < -size) | (index >= size)).any():
                    raise IndexError
        return func(*args, **(kwargs or {}))


def _is_valid_program(lines):
    indexed = re.search(r"\bi\b|\[1, 0\]", lines[-1])
    module = load_module(_build_source(lines, "x"))
    try:
        torch.manual_seed(0)
        model, inputs = module.Model(), module.inputs()
        with torch.no_grad(), _IndexBoundsCheck() if indexed else contextlib.nullcontext():
            model(*inputs)
    except (RuntimeError, IndexError, TypeError, ValueError):
        return False
    finally:
        unload_module(module)
    return True


def generate_program(random):
    generator = _StatementGenerator(random)
    lines = ["n, step, kept = x.size(0), 0, [x.sum()]"]
    lines += [f"{name} = {generator.choose_item(ALLOCATING_EXPRESSIONS[:11]).format(t='x')}" for name in NAMES]
    line_count = len(lines) + generator.draw_int(1, 6)
    for _ in range(14):
        candidate = [*lines, generator.generate_statement()]
        if len(lines) < line_count and _is_valid_program(candidate):
            lines = candidate
    returned = [name for name in NAMES if generator.draw_bool(0.6)] or ["a"]
    peeks = ["peek()"] if any(line.startswith("peek") for line in lines) else []
    return _build_source(lines, f"{', '.join(returned + peeks)}, kept")
