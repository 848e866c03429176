import codecs
import json

import pytest
from cli_support import MODEL, invoke_cli, write_file

from trt_codemod.config.loader import Configuration, load_settings

BOTH = ["int-remainder", "slice-write"]


def write_configuration(body, path="pyproject.toml"):
    write_file(path, f"[project]\nname = 'p'\n\n[tool.trt-codemod]\n{body}\n")


def list_findings(*arguments, field="rule", **options):
    result = invoke_cli("check", "--format", "json", *arguments, **options)
    assert result.exit_code < 2, result.stderr
    return [finding[field] for finding in json.loads(result.stdout)["findings"]]


@pytest.mark.parametrize(
    ("body", "arguments", "rules"),
    [
        ("", [], BOTH),
        ("select = ['slice-write']", [], ["slice-write"]),
        ("select = []", [], []),
        ("select = ['ALL']\nignore = ['slice-write']", [], ["int-remainder"]),
        ("select = ['slice-write']", ["--extend-select", "int-remainder"], BOTH),
        ("ignore = ['slice-write']", ["--select", "slice-write"], ["slice-write"]),
        ("ignore = ['slice-write']", ["--extend-select", "slice-write"], BOTH),
        ("ignore = ['slice-write']", ["--ignore", "int-remainder"], []),
        ("target = 'trace'", [], ["slice-write"]),
        ("target = ['trace']", ["--target", "script"], BOTH),
        ("", ["--select", "slice-write, int-remainder"], BOTH),
    ],
)
def test_options_override_the_file(body, arguments, rules):
    write_configuration(body)
    write_file("m.py")
    assert list_findings(*arguments) == rules


def test_unsafe_fixes_can_be_disabled_again():
    write_configuration("unsafe-fixes = true")
    assert load_settings(["."]).options.unsafe_fixes
    assert not load_settings(["."], unsafe_fixes=False).options.unsafe_fixes


def test_the_deployment_is_unset_until_the_file_or_an_option_sets_it():
    def load_deployment(**choices):
        options = load_settings(["."], **choices).options
        return options.named_targets, options.dynamic, options.precision, options.opset, options.cache

    assert load_deployment() == (False, None, None, None, True)
    assert load_deployment(target="script,trace,dynamo,onnx")[0] is True
    write_configuration("target = 'onnx'\ndynamic = true\nprecision = 'bf16'\nopset = 17\ncache = false")
    assert load_deployment() == (True, True, "bf16", 17, False)
    assert load_deployment(dynamic=False, precision="fp32", opset=18, cache=True) == (True, False, "fp32", 18, True)


def test_an_unknown_keyword_is_a_type_error():
    with pytest.raises(TypeError, match="unexpected keyword argument 'targets'"):
        Configuration(targets="onnx")


def test_build_settings_are_typed_and_merge_key_by_key():
    write_configuration("[tool.trt-codemod.settings]\nmin_block_size = 5\nops = ['a', 'b']\ntf32 = true")
    options = load_settings(["."], settings=["tf32=False", "name = a=b", "share=0.5", "more={'y', 'x'}"]).options
    expected = {"min_block_size": 5, "ops": ("a", "b"), "tf32": False, "name": "a=b", "share": 0.5, "more": ("x", "y")}
    assert dict(options.settings) == expected


def test_the_helper_module_is_relative_to_the_directory_of_its_setting(tmp_path):
    write_configuration("helper-module = 'p._trt'", "a/pyproject.toml")
    assert "the helper module 'p._trt' has no directory" in invoke_cli("check", "a").stderr
    write_file("a/p/m.py")
    options = load_settings(["a/p/m.py"]).options
    assert (options.helper_module, options.helper_root) == ("p._trt", tmp_path / "a")
    options = load_settings(["a/p/m.py"], helper_module="a/p/h.py").options
    assert (options.helper_module, options.helper_root) == ("a/p/h.py", tmp_path)


def test_each_file_uses_the_nearest_configuration_table(monkeypatch):
    write_configuration("select = ['slice-write']")
    write_configuration("select = ['int-remainder']", "a/pyproject.toml")
    write_file("b/pyproject.toml", "[tool.other]\nnot even = toml")
    write_file("a/deep/m.py")
    write_file("b/m.py")
    assert list_findings() == BOTH
    assert list_findings("--stdin-filename", "a/new.py", input=MODEL) == ["int-remainder"]
    monkeypatch.chdir("b")
    assert list_findings() == ["slice-write"]
    assert list_findings("../a/deep/m.py") == ["int-remainder"]


def test_exclude_is_relative_to_the_file(monkeypatch):
    write_configuration("exclude = ['src/old']\nselect = ['slice-write']", "p[1]/pyproject.toml")
    write_file("p[1]/src/old/m.py")
    write_file("p[1]/src/new/m.py")
    monkeypatch.chdir("p[1]/src")
    assert list_findings(field="path") == ["new/m.py"]
    assert list_findings("--exclude", "new") == []
    assert list_findings("old/m.py", field="path") == ["old/m.py"]
    assert list_findings("old/m.py", "--force-exclude") == []
    assert list_findings("--stdin-filename", "old/m.py", "--force-exclude", input=MODEL) == []


def test_a_named_file_needs_no_table_and_may_have_a_byte_order_mark():
    write_configuration("select = []")
    write_file("ci.toml", codecs.BOM_UTF8 + b"ignore = ['slice-write']\r\n")
    write_file("m.py")
    assert list_findings("--config", "ci.toml") == ["int-remainder"]
    assert "gone.toml: cannot read" in invoke_cli("check", "--config", "gone.toml").stderr


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("[tool.trt-codemod]\nunsafe_fixes = true", "unknown key 'unsafe_fixes'; did you mean 'unsafe-fixes'?"),
        ("[tool.trt-codemod]\nignore = ['zzz']", "unknown rule 'zzz'; choose from "),
        ("[tool.trt-codemod]\ntarget = ['tflite']", "unknown target 'tflite'"),
        ("[tool.trt-codemod]\ntarget = []", "'target' is empty"),
        ("[tool.trt-codemod]\nselect = [1]", "'select' must be a list of strings"),
        ("[tool.trt-codemod]\nunsafe-fixes = 'no'", "must be true or false"),
        ("[tool.trt-codemod]\nprecision = 'fp8'", "unknown precision 'fp8'; choose from fp32, fp16, bf16, mixed"),
        ("[tool.trt-codemod]\ndynamic = 1", "'dynamic' must be true or false, not 1"),
        ("[tool.trt-codemod]\nopset = true", "'opset' must be an integer"),
        ("[tool.trt-codemod]\nopset = 0", "the opset must be an integer above 0"),
        ("[tool.trt-codemod]\nhelper-module = 'my-pkg.h'", "the helper module 'my-pkg.h' cannot be imported"),
        ("[tool.trt-codemod]\nsettings = ['tf32']", "write the setting 'tf32' as KEY=VALUE"),
        ("[tool.trt-codemod]\nsettings.a.b = 1", "the setting 'a' must be a number"),
        ("[tool.trt-codemod]\nselect = [", "invalid TOML"),
        ("[tool.trt_codemod]\n", "as the table [tool.trt-codemod]"),
        ("[tool.trt-codemod]\n".encode("utf-16"), "save it as UTF-8"),
    ],
)
def test_an_invalid_configuration_aborts_before_any_write(content, message):
    path = write_file("m.py")
    write_file("z/pyproject.toml", content)
    result = invoke_cli("apply")
    assert result.exit_code == 2
    assert message in result.stderr
    assert "pyproject.toml: " in result.stderr
    assert result.stderr.count("\n") == 1
    assert path.read_text() == MODEL
