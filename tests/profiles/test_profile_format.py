import json
import re
from pathlib import Path

import pytest
from profile_support import ERROR, SPLIT, TOOLCHAIN, WRONG, build_measurement, build_results, invoke_cli, save_profile

from trt_codemod.cli import compatibility
from trt_codemod.core.errors import CodemodError
from trt_codemod.profiles.model import Profile
from trt_codemod.profiles.serialization import read_profile
from trt_codemod.verifier.probe.runner import merge_results


@pytest.fixture(scope="module")
def rules():
    return {
        "index-add": build_measurement("index-add", build_results(dynamo=WRONG, trace=SPLIT), build_results(onnx=ERROR))
    }


def test_a_profile_round_trips(rules):
    assert read_profile(Path(save_profile(rules))) == Profile(TOOLCHAIN, rules)


def test_the_table_has_a_row_for_each_variant(rules):
    _, *rows = compatibility.build_rows(Profile(TOOLCHAIN, rules), list(build_results()))
    labels = {row[0] for row in rows}
    assert len(labels) == len(rules["index-add"].fix_variants)
    assert labels >= {"index-add", "index-add for dynamo", "index-add for onnx"}
    assert rows[0][1:] == ["right", "fallback -> right", "wrong -> right", "right -> error!", "right"]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (None, "cannot read the profile"),
        (b"", "not a profile"),
        (b"\xff\x00\x01", "not a profile"),
        (b"[" * 100_000, "not a profile"),
        (b"[]", "the document: Expected `object`, got `array`"),
        (b'{"format": true}', "format: Expected `int`, got `bool`"),
        (b'{"format": 2}', "has format 2, and this version reads format 1; upgrade"),
    ],
    ids=range(7),
)
def test_an_invalid_profile_gives_a_one_line_error(content, cause):
    if content is not None:
        Path("bad.json").write_bytes(content)
    result = invoke_cli("check", "--profile", "bad.json")
    assert result.exit_code == 2
    (line,) = result.stderr.splitlines()
    assert line.startswith("error: bad.json: ")
    assert cause in line


def test_a_value_of_the_wrong_type_is_reported_with_its_key(rules):
    path = Path(save_profile(rules))
    document = json.loads(path.read_text())

    def corrupt_values(container, prefix):
        for key, value in list(container.items() if isinstance(container, dict) else enumerate(container)):
            full_key = f"{prefix}[{key}]" if isinstance(key, int) else f"{prefix}.{key}".lstrip(".")
            container[key] = 0.5
            path.write_text(json.dumps(document))
            with pytest.raises(CodemodError, match=rf"profile\.json: not a profile: {re.escape(full_key)}: Expected"):
                read_profile(path)
            container[key] = value
            if isinstance(value, (dict, list)):
                corrupt_values(value, full_key)

    corrupt_values(document, "")


@pytest.mark.parametrize(
    ("old", "new", "key", "cause"),
    [
        ('"status": "wrong"', '"status": "bad"', "before.dynamo.status", "'bad'"),
        ('"trace": {', '"tflite": {', "before", "'tflite'"),
        ('"targets": ["', '"targets": ["tflite,', "fixes[0].targets[0][0]", "'tflite'"),
        ('"engines": 1, ', "", "before.script", "missing required field `engines`"),
    ],
)
def test_an_unknown_name_or_a_missing_field_is_reported_with_its_key(rules, old, new, key, cause):
    path = Path(save_profile(rules))
    path.write_text(path.read_text().replace(old, new, 1))
    with pytest.raises(CodemodError, match=f"{re.escape(f'rules.index-add.{key}')}: .*{cause}"):
        read_profile(path)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_profile_may_have_a_byte_order_mark(rules, encoding):
    path = Path(save_profile(rules))
    path.write_text(path.read_text(), encoding=encoding)
    assert read_profile(path) == Profile(TOOLCHAIN, rules)


def test_the_setting_must_be_a_path():
    Path("pyproject.toml").write_text("[tool.trt-codemod]\nprofile = true\n")
    assert "'profile' must be the path of a file" in invoke_cli("check").stderr


def test_a_partial_run_preserves_the_current_results():
    old = {
        "chunk": build_measurement("chunk", build_results(script=WRONG)),
        "gone": build_measurement("chunk", build_results()),
    }
    new = build_measurement("chunk", {"trace": ERROR}, {"trace": SPLIT})
    both = build_measurement("chunk", build_results(script=WRONG, trace=ERROR), build_results(trace=SPLIT))
    assert merge_results(old, {"chunk": new}) == old | {"chunk": both}
    changed = new._replace(digest="of a newer sample")
    assert merge_results(old, {"chunk": changed})["chunk"] == changed
