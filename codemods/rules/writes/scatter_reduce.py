"""`scatter_add` and `scatter_reduce`."""

from trt_codemod.codemods.rules.writes._scatter import SCATTER_ADD, SCATTER_REDUCE, find_scatter_violation
from trt_codemod.core.rule import Rule

RULE = Rule(
    name="scatter-reduce",
    priority=370,
    trigger="repeated-index",
    summary="`scatter_add` and `scatter_reduce` fail on ONNX, and a scattered mean is silently wrong on dynamo",
    description="""\
TensorRT's ONNX parser has no scatter that reduces. The dynamo frontend decomposes one, but rounds a mean towards zero
and refuses `include_self=False`.

The fix keeps the operator in eager PyTorch and TorchScript, and wherever dynamo compiles it correctly. Otherwise the
exporter sees a masked reduction, which needs memory for every row of the source at every position. A scatter whose
index is smaller than its source is left as it is at run time.""",
    advice="scatter into a local tensor with the out-of-place method, and return or store the result",
    effects={"dynamo": "wrong", "onnx": "error"},
    callees=("scatter_add", "scatter_reduce"),
    check=find_scatter_violation,
    helpers=(SCATTER_ADD, SCATTER_REDUCE),
    errors=(r"include_self False for scatter reduce", r"ScatterElements|ScatterReduction"),
)
