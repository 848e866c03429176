"""Differential cases for helpers/data.py and helpers/sizes.py."""

from differential import Case

from trt_codemod.core.routes import EXPORT_TARGETS

EXPORT_ROUTES = ("eager", "dynamo", "onnx", "onnx-dynamo")
SIZES = "b, c, w = x.shape\n"
SELECTED = "out = torch.zeros_like(x)\nrows, columns = torch.where(x[:, :3] > 0)\n"
MASKED = "mask = x[:, 0] > 0\nindex = -1 - torch.arange(6)\n"
ROWS = "torch.randn(6, 8)"


def build_case(name, rule, body, **fields):
    return Case(name, rule, body, **{"routes": EXPORT_ROUTES, "options": {"targets": EXPORT_TARGETS}, **fields})


def build_size_case(name, rule, expression, **fields):
    return build_case(name, rule, f"{SIZES}return {expression}", **{"arguments": "x: Tensor", **fields})


CASES = [
    build_case("select-branch", "value-branch", "return x.log() if x.min() > -9 else -x", real_routes=("export",)),
    build_case("select-other-branch", "value-branch", "return x.log() if x.min() > 0 else -x"),
    *(
        build_case(
            f"between-{start}-{end}",
            "value-slice",
            "start, end = bounds.tolist()\nx[:, start:end] = 2.0\nreturn x",
            inputs=f"torch.randn(3, 6, 8), torch.tensor([{start}, {end}])",
            arguments="x, bounds",
        )
        for start, end in [(1, 4), (4, 1), (-2, 9), (-9, -1), (0, 0), (2, -2)]
    ),
    build_case("add-selected", "selected-rows", SELECTED + "out.index_add_(0, rows, x[rows])\nreturn out", inputs=ROWS),
    build_case(
        "add-selected-repeated-rows",
        "selected-rows",
        SELECTED + "out[rows] += x[rows] * columns[:, None]\nreturn out",
        inputs=ROWS,
    ),
    build_case(
        "add-selected-nonzero",
        "selected-rows",
        "out = torch.zeros_like(x)\n(rows,) = (x[:, 0] > 0).nonzero(as_tuple=True)\nout[rows] += x[rows]\nreturn out",
        inputs=ROWS,
    ),
    build_case(
        "place-rows",
        "masked-rows",
        MASKED + "out = x.new_zeros(6, 8)\nout[index[mask]] = x[mask]\nreturn out",
        inputs=ROWS,
    ),
    build_case(
        "place-columns",
        "masked-rows",
        MASKED + "out = x.new_zeros(8, 6)\nout[:, index[mask]] = x[mask].t()\nreturn out",
        inputs=ROWS,
    ),
    *(
        build_case(
            f"unique-{name}",
            "unique-inverse",
            "values, inverse, counts = torch.unique(x, return_inverse=True, return_counts=True)\n"
            "return values[inverse], inverse, counts[inverse]",
            inputs=inputs,
            arguments=arguments,
            assumptions=assumptions,
        )
        for name, inputs, arguments, assumptions in [
            ("ints", "torch.randint(-3, 3, (4, 5))", "x: torch.LongTensor", {}),
            ("large-ints", "torch.randint(0, 3, (9,)) + 2**60", "x: torch.LongTensor", {}),
            ("scalar", "torch.tensor(3)", "x: torch.LongTensor", {}),
            ("empty", "torch.zeros(0, 2).long()", "x: torch.LongTensor", {}),
            ("floats", "torch.randn(4, 5).round()", "x: Tensor", {"no value is NaN": lambda m: m.variant == "nan"}),
        ]
    ),
    *(
        build_case(
            f"grouped-matmul-{index}",
            "grouped-matmul",
            "return torch._grouped_mm(rows, matrices, offs=ends)",
            inputs=f"torch.randn(24, 16), torch.randn(3, 16, 8), torch.tensor({ends}, dtype=torch.int32)",
            arguments="rows, matrices, ends",
        )
        for index, ends in enumerate([[8, 16, 24], [0, 24, 24]])
    ),
    build_size_case("scaled-size", "int-size", "x[..., : int(w * 0.3)]", inputs="torch.randn(2, 2, 30)"),
    *(
        build_size_case(f"offset-range-{name}", "size-range", f"torch.arange(0.1, w{arguments})")
        for name, arguments in [
            ("default", ""),
            ("dtype", ", 1, dtype=x.dtype, device=x.device"),
            ("int", ", dtype=torch.long"),
        ]
    ),
    *(
        build_size_case(f"linspace-{name}", "size-range", f"torch.linspace({arguments})", callee="torch.linspace")
        for name, arguments in [
            ("default", "-1, 1, w"),
            ("dtype", "0.1, w - 1, w, dtype=x.dtype"),
            ("large-offset", "1.7e9, 1.7e9 + 60, w, dtype=torch.float64"),
            ("int", "0, 10, w, dtype=torch.long"),
            ("descending", "3.0, -60000.0, w, dtype=x.dtype"),
            ("one-step", "2, 5, w - 7"),
            ("no-steps", "2, 5, w - 8"),
        ]
    ),
    build_size_case("size-tensor", "size-tensor", "torch.tensor([c, w])", real_routes=("export",), dynamic_axes=(2,)),
    build_size_case("size-tensor-dtype", "size-tensor", "torch.as_tensor(x.shape[1:], dtype=x.dtype)"),
    build_size_case(
        "size-tensor-empty", "size-tensor", "torch.tensor(x.shape[3:])", replacement="return _size_tensor([])"
    ),
    *(
        build_size_case(f"split-sizes-{name}", "size-split", call, callee=callee, parameters=parameters)
        for name, call, callee, parameters in [
            ("method", "x.split([1, 0, w - 1], 2)", "x.split", "split_size dim"),
            ("function", "torch.split(x, (w - 3, 3), -1)", "torch.split", ""),
        ]
    ),
    build_case(
        "split-into",
        "size-split",
        SIZES + "p, q, r = x.split(w // 2 - 1, 2)\nreturn p, q, r",
        arguments="x: Tensor",
        callee="x.split",
        parameters="split_size dim",
    ),
    build_size_case("chunk-into", "size-split", "x.chunk(3, -1)", replacement="return _chunk_into(x, 3, -1)"),
    build_case(
        "cropped",
        "size-crop",
        SIZES + "return x[:, : c - 1, :w]",
        arguments="x: Tensor",
        assumptions={"nothing writes to the result": lambda mismatch: mismatch.aspect in ("aliasing", "layout")},
    ),
    build_size_case("fixed-axis", "inferred-axis", "x.reshape(b, -1, w)"),
    build_size_case("from-end", "size-tail", "x[:, -3:, :]", real_routes=("export",), dynamic_axes=(1,)),
    *(
        build_size_case(f"unflatten-{index}", "size-unflatten", call, callee=callee, parameters=parameters)
        for index, (call, callee, parameters) in enumerate(
            [
                ("x.unflatten(1, (2, -1))", "x.unflatten", "dim sizes"),
                ("torch.unflatten(x, -1, [4, 2])", "torch.unflatten", ""),
            ]
        )
    ),
]
