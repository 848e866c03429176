import pytest
import torch

from trt_codemod.verifier.runtime_facts.dynamic_dimensions import SizeLog


@pytest.mark.parametrize(
    ("calls", "expected_dims"),
    [
        ([[torch.empty(2, 3, 8)], [torch.empty(4, 3, 9)]], (0, 2)),
        ([[(2, 3)], [(2, 5)]], (1,)),
        ([[7, 9], [7, 9]], ()),
        ([[7, 9], [7, 8]], (0,)),
        ([[7]], None),
        ([[7], []], None),
        ([[torch.empty(2)], [torch.empty(2, 3)]], None),
        ([["text"], ["other"]], None),
    ],
)
def test_only_sizes_that_differ_between_calls_are_dynamic(calls, expected_dims):
    log = SizeLog()
    for values in calls:
        log.start_call()
        for value in values:
            log.record_value(0, value)
    assert log.find_dynamic_dims(0) == expected_dims
