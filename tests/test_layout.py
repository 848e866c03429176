"""A package imports only from those below it. docs/architecture.md gives the reasons.

An import inside a function counts. One under `if TYPE_CHECKING` does not, as it never runs.
"""

import ast
import functools
import graphlib
import tomllib
from collections import defaultdict
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
TOP_LEVEL_DIRECTORIES = ("cli", "codemods", "samples")
"""The build maps these into `trt_codemod`."""

PACKAGES = [
    *("cli", "api", "repairer", "verifier", "scaffold", "linter", "rewriter"),
    *("config", "profiles", "files", "project", "codemods", "analysis", "core", "samples"),
]
VERIFIER_LAYERS = [
    *("probe", "diagnosis.worker.tasks", "compilation", "audit", "diagnosis", "runtime_facts", "routes", "checks"),
    *("batchnorm", "sizes", "model", "sources", "process", "protocol"),
]
"""A module belongs to the first entry that contains it. The verifier's other top-level modules are above all."""
EMITTED_CODE = ("codemods.helpers", "samples")
DIAGNOSIS_WORKER = "verifier.diagnosis.worker"
TORCH_LIBRARIES = ("torch", "tensorrt")


def is_inside(module, *packages):
    return any(f"{module}.".startswith(f"{package}.") for package in packages)


@functools.cache
def parse_modules():
    """Map each module's name, without the `trt_codemod.` prefix, to its syntax tree. The root package's is empty."""
    package = ROOT / "trt_codemod"
    paths = [path.relative_to(package) for path in package.rglob("*.py")]
    files = {path: package / path for path in paths if path.parts[0] not in TOP_LEVEL_DIRECTORIES}
    files |= {path.relative_to(ROOT): path for name in TOP_LEVEL_DIRECTORIES for path in (ROOT / name).rglob("*.py")}
    return {
        ".".join(path.with_suffix("").parts).removesuffix("__init__").removesuffix("."): ast.parse(file.read_bytes())
        for path, file in sorted(files.items())
    }


def iterate_imported_names(node):
    """Yield the full dotted name of everything that `node` imports at run time."""
    if isinstance(node, ast.Import):
        yield from (alias.name for alias in node.names)
    elif isinstance(node, ast.ImportFrom):
        yield from (f"{node.module}.{alias.name}" for alias in node.names)
    is_typing_only = isinstance(node, ast.If) and ast.unparse(node.test).endswith("TYPE_CHECKING")
    for child in node.orelse if is_typing_only else ast.iter_child_nodes(node):
        if not isinstance(child, ast.expr):
            yield from iterate_imported_names(child)


@functools.cache
def find_imported_modules(module):
    """Return the modules of `trt_codemod` that `module` imports directly."""
    imported = set()
    for name in iterate_imported_names(parse_modules()[module]):
        library, _, target = name.partition(".")
        if library == "trt_codemod":
            imported.add(target if target in parse_modules() else target.rpartition(".")[0])
    return imported


def find_transitive_imports(module):
    modules = [module]
    for importer in modules:
        modules += find_imported_modules(importer).difference(modules)
    return modules


def list_modules(package):
    modules = [module for module in parse_modules() if is_inside(module, package)]
    assert modules, f"{package} does not exist"
    return modules


def list_imports(package):
    return [(module, target) for module in list_modules(package) for target in sorted(find_imported_modules(module))]


def list_subpackages(directory):
    return sorted(path.parent.name for path in directory.glob("*/__init__.py"))


def get_verifier_layer(module):
    return next((index for index, layer in enumerate(VERIFIER_LAYERS) if is_inside(module, f"verifier.{layer}")), -1)


def imports_torch(module):
    return any(name.startswith(TORCH_LIBRARIES) for name in iterate_imported_names(parse_modules()[module]))


def test_every_package_has_a_layer():
    assert sorted({*list_subpackages(ROOT / "trt_codemod"), *TOP_LEVEL_DIRECTORIES}) == sorted(PACKAGES)
    assert set(list_subpackages(ROOT / "trt_codemod" / "verifier")) <= set(VERIFIER_LAYERS)


def test_imports_are_absolute():
    nodes = ((module, node) for module, tree in parse_modules().items() for node in ast.walk(tree))
    assert [(module, node.lineno) for module, node in nodes if isinstance(node, ast.ImportFrom) and node.level] == []


@pytest.mark.parametrize("package", PACKAGES)
def test_a_package_imports_only_from_lower_layers(package):
    allowed = PACKAGES[PACKAGES.index(package) :]
    # The root package exports the functions of `api`.
    assert [
        (module, target) for module, target in list_imports(package) if not is_inside(target or "api", *allowed)
    ] == []


def test_the_root_package_does_not_import_the_cli():
    assert [target for target in find_imported_modules("") if is_inside(target, "cli")] == []


@pytest.mark.parametrize("layer", VERIFIER_LAYERS)
def test_a_verifier_package_imports_only_from_lower_layers(layer):
    imports = [
        (module, target) for module, target in list_imports(f"verifier.{layer}") if is_inside(target, "verifier")
    ]
    assert [
        (module, target) for module, target in imports if get_verifier_layer(target) < get_verifier_layer(module)
    ] == []


def test_only_type_inference_has_import_cycles():
    graph = {
        module: {
            target
            for target in find_imported_modules(module)
            if not (is_inside(module, "analysis.inference") and is_inside(target, "analysis.inference"))
        }
        for module in parse_modules()
    }
    graphlib.TopologicalSorter(graph).prepare()


def test_only_the_verifier_and_the_emitted_code_import_torch():
    modules = [module for module in parse_modules() if not is_inside(module, "verifier", *EMITTED_CODE)]
    assert list(filter(imports_torch, modules + list_modules("verifier.protocol"))) == []


def list_parent_diagnosis_modules():
    return [module for module in list_modules("verifier.diagnosis") if not is_inside(module, DIAGNOSIS_WORKER)]


def test_diagnosis_in_the_parent_process_loads_no_torch_or_worker_module():
    imports = [
        (module, target) for module in list_parent_diagnosis_modules() for target in find_transitive_imports(module)
    ]
    assert [
        (module, target) for module, target in imports if imports_torch(target) or is_inside(target, DIAGNOSIS_WORKER)
    ] == []


def test_diagnosis_imports_no_rule():
    """The `codemods` package itself is the rule registry, and `linter.linter` runs the rules."""
    imports = list_imports("verifier.diagnosis")
    assert [
        (module, target)
        for module, target in imports
        if target == "codemods" or is_inside(target, "codemods.rules", "linter.linter")
    ] == []


def test_rules_do_not_import_each_other():
    """A module whose name starts with `_` is shared code, and no rule."""
    imports = [pair for name in list_subpackages(ROOT / "codemods") for pair in list_imports(f"codemods.{name}")]
    assert [
        (module, target) for module, target in imports if is_inside(target, "codemods.rules") and "._" not in target
    ] == []


def test_the_build_discovers_packages():
    setuptools = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["tool"]["setuptools"]
    assert not isinstance(setuptools.get("packages"), list)
    assert sorted(setuptools["package-dir"].values()) == sorted(["trt_codemod", *TOP_LEVEL_DIRECTORIES])


def test_a_class_name_has_one_definition():
    modules_by_class = defaultdict(set)
    for module, tree in parse_modules().items():
        for node in () if is_inside(module, *EMITTED_CODE) else tree.body:
            if isinstance(node, ast.ClassDef):
                modules_by_class[node.name].add(module)
    assert {name: modules for name, modules in modules_by_class.items() if len(modules) > 1} == {}
