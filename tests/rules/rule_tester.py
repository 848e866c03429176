"""Assertions about one rule: its findings, its rewrites, and the results of its fix on edge-case inputs."""

import ast
import textwrap

from harness import (
    assert_same,
    build_model_source,
    capture_model,
    clone_inputs,
    collect_findings,
    instantiate_model,
    record_behaviour,
    rewrite_body,
    rewrite_source,
)


def _normalise_source(body):
    """Return the syntax tree and the comments of `body`, so that a comparison ignores line wrapping."""
    code = textwrap.dedent(body)
    return ast.dump(ast.parse(code)), [line.partition("#")[2] for line in code.splitlines() if "#" in line]


class RuleTester:
    def __init__(self, rule, arguments="x: Tensor"):
        self._arguments = arguments
        self._options = {"select": frozenset({rule}), "profile": None, "unsafe_fixes": True}

    def check_body(self, body, **parts):
        return collect_findings(build_model_source(body, self._arguments, **parts), **self._options)

    def assert_rewrite(self, body, expected, assumes="", **parts):
        actual = rewrite_body(body, self._arguments, **parts, **self._options)
        assert _normalise_source(actual) == _normalise_source(expected), actual
        for finding in self.check_body(body, **parts):
            assert finding.fix == ("unsafe" if assumes else "safe")
            assert assumes in finding.reason
        assert (
            collect_findings(
                rewrite_source(build_model_source(body, self._arguments, **parts), **self._options), **self._options
            )
            == []
        )

    def assert_unfixable(self, body, reason, **parts):
        (finding,) = self.check_body(body, **parts)
        assert finding.fix is None
        assert reason in finding.reason

    def assert_equivalent(self, body, inputs, routes=("script", "trace", "export"), tolerance=0.0, **parts):
        """The rewrite equals the original: bit for bit in eager PyTorch, and within `tolerance` once captured."""
        before = build_model_source(body, self._arguments, inputs=inputs, **parts)
        after = rewrite_source(before, **self._options)
        assert after != before
        assert_same(record_behaviour(after), record_behaviour(before))
        original, values = instantiate_model(before)
        for route in routes:
            captured = capture_model(route, instantiate_model(after)[0], values)
            assert_same(captured(*clone_inputs(values)), original(*clone_inputs(values)), tolerance)

    def capture_rewrite(self, body, inputs, route, **parts):
        model, values = instantiate_model(
            rewrite_source(build_model_source(body, self._arguments, inputs=inputs, **parts), **self._options)
        )
        return capture_model(route, model, values)
