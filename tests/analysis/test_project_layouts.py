"""A subclass, a replaced layer, a patch or a hook is detected anywhere in the project."""

import pytest
from analysis_support import BASE, TORCH, get_fix_tiers, write_files

PASSTHROUGH_SUBCLASS = "{imports}\n\nclass Sub({base}):\n    def embed(self, x):\n        return x\n"
ALLOCATING_SUBCLASS = PASSTHROUGH_SUBCLASS.replace("return x", "return x * 3")
FROM_P = "from p.base import Base"

# The base's file, the subclass's file, its import, and the directories that are packages.
LAYOUTS = {
    "package": ("p/base.py", "p/sub.py", "from .base import Base", "p"),
    "src": ("src/p/base.py", "scripts/sub.py", FROM_P, "src/p"),
    "projects": ("p/base.py", "projects/foo/deep/sub.py", FROM_P, "p"),
    "hyphen": ("p/base.py", "my-exp/sub.py", FROM_P, "p"),
    "hidden": ("p/base.py", ".experiments/sub.py", FROM_P, "p"),
    "no packages": ("models/base.py", "train/sub.py", "from base import Base", ""),
    "namespace": ("a/b/base.py", "c/d/sub.py", "from a.b.base import Base", ""),
    "deep": ("p/a/b/base.py", "p/c/d/sub.py", "from p.a.b.base import Base", "p"),
    "libraries": ("libs/core/p/base.py", "libs/heads/q/sub.py", FROM_P, "libs/core/p libs/heads/q"),
    "build": ("p/base.py", "p/build/sub.py", "from ..base import Base", "p p/build"),
    "root package": ("p/base.py", "q/sub.py", FROM_P, ". p q"),
    "bare name": ("p/base.py", "p/sub.py", "from base import Base", "p"),
    "installed under another name": ("lib/base.py", "sub.py", "from shipped.base import Base", "lib"),
}


def write_project(root, marker, layout, subclass):
    base, sub, imports, packages = LAYOUTS[layout]
    files = {marker: "", base: BASE, sub: subclass.format(imports=imports, base="Base")}
    return write_files(root, files | {f"{directory}/__init__.py": "" for directory in packages.split()}) / base


@pytest.mark.parametrize("marker", [".git/", "pyproject.toml"])
@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize(
    ("subclass", "safe"),
    [(PASSTHROUGH_SUBCLASS, False), (ALLOCATING_SUBCLASS, True)],
    ids=["passthrough", "allocating"],
)
def test_subclass_is_found_in_any_layout(tmp_path, marker, layout, subclass, safe):
    base = write_project(tmp_path, marker, layout, subclass)
    single_file_tiers = get_fix_tiers(base)
    assert (single_file_tiers == ["safe"], len(single_file_tiers)) == (safe, 1)
    assert get_fix_tiers(tmp_path, file=base) == get_fix_tiers(base.parent, file=base) == single_file_tiers


def check_with_other_file(root, other, **extra_files):
    files = {".git/": "", "src/p/__init__.py": "", "src/p/base.py": BASE, "tools/x/other.py": TORCH + other}
    return get_fix_tiers(write_files(root, files | extra_files) / "src/p/base.py")


@pytest.mark.parametrize(
    ("imports", "base"),
    [
        ("from p.base import Base as Parent", "Parent"),
        ("import p.base", "p.base.Base"),
        ("from p import base as b\nParent = b.Base", "Parent"),
        ("from p.base import *", "Base"),
        ("from p.names import Renamed", "Renamed"),
        ("try:\n    from fast import Base\nexcept ImportError:\n    from p.base import Base", "Base"),
        (f"{FROM_P}\nParent = nn.Module if flag else Base", "Parent"),
        (f"{FROM_P}\nParent = choose(Base)", "Parent"),
        (FROM_P, "choose(Base)"),
        (f"{FROM_P}\nclass Middle(Base):\n    pass", "Middle"),
    ],
)
def test_possible_alias_of_base_implies_subclass(tmp_path, imports, base):
    renaming = {"src/p/names.py": "from .base import Base as Renamed\n"}
    assert check_with_other_file(tmp_path, PASSTHROUGH_SUBCLASS.format(imports=imports, base=base), **renaming) == [
        None
    ]


@pytest.mark.parametrize(
    "other",
    [
        f"def make():\n    {FROM_P} as B\n    class Sub(B):\n        def embed(self, x):\n            return x",
        f"{FROM_P}\nclass Base(Base):\n    def embed(self, x):\n        return x",
        f"{FROM_P}\nclass Mixin:\n    def embed(self, x):\n        return x\nclass Sub(Mixin, Base):\n    pass",
        f"{FROM_P}\nSub = type('Sub', (Base,), {{'embed': lambda self, x: x}})",
        f"{FROM_P}\nclass Sub(Base:\n    a file that does not parse",
        "def strip(m):\n    m.layer = nn.Identity()",
        "def strip(m):\n    setattr(\n        m,\n        'layer',\n        nn.Identity(),\n    )",
        "def strip(m):\n    m.layer, other = nn.Identity(), 1",
        "def strip(m):\n    m.layer: nn.Module = nn.Identity()",
        "def strip(self):\n    self.layer = nn.Identity()",
        "def strip(m):\n    for m.layer in [nn.Identity()]:\n        pass",
        "def strip(m):\n    m.add_module('layer', nn.Identity())",
        "def strip(m):\n    m.set_submodule('body.layer', nn.Identity())",
        "def strip(m):\n    m._modules.update(layer=nn.Identity())",
        "def strip(m):\n    vars(m)['embed'] = lambda x: x",
        "def strip(m):\n    m.embed = lambda x: x",
        "def test(monkeypatch):\n    monkeypatch.setattr('p.base.Base.embed', lambda self, x: x)",
        "def watch(m):\n    m.layer.register_forward_hook(lambda layer, inputs, output: inputs[0])",
        "def watch(m):\n    layer = m.layer\n    layer.register_forward_hook(keep)",
        "def watch(m):\n    m.get_submodule('layer').register_forward_hook(keep)",
        "def watch(m):\n    for each in m.modules():\n        each.register_forward_hook(keep)",
        "def watch(m):\n    m.layer.forward = lambda x: x",
        "nn.Linear.forward = lambda self, x: x",
        f"{FROM_P}\ndef strip(name):\n    m = Base()\n    setattr(m, name, nn.Identity())",
    ],
)
def test_mutation_in_another_file_makes_fix_unsafe(tmp_path, other):
    (fix,) = check_with_other_file(tmp_path, other + "\n")
    assert fix != "safe"


@pytest.mark.parametrize(
    "other",
    [
        "class Base(nn.Module):\n    pass\nclass Sub(Base):\n    def embed(self, x):\n        return x",
        "from .own import Base\nclass Sub(Base):\n    def embed(self, x):\n        return x",
        f"{FROM_P}\nclass Sub(Base):\n    def other(self, x):\n        return x",
        f"{FROM_P}\n# m.layer = nn.Identity()\nNOTE = '''\nclass Sub(Base):\n    m.layer = 1\n'''",
        f"{FROM_P}\ndef strip(m):\n    m.head = nn.Identity()\n    m.head.register_forward_hook(print)",
        "class Other(nn.Module):\n    def __init__(self):\n        self.layer = nn.Identity()",
        "this file does not parse, and does not name the class",
    ],
)
def test_unrelated_code_keeps_fix_safe(tmp_path, other):
    assert check_with_other_file(tmp_path, other + "\n", **{"tools/x/own.py": "class Base:\n    pass\n"}) == ["safe"]


@pytest.mark.parametrize(
    ("subclass_path", "markers", "safe"),
    [
        ("repo/ignored/sub.py", {"repo/.gitignore": "ignored/\n"}, False),
        ("repo/env/lib/sub.py", {"repo/env/pyvenv.cfg": ""}, True),
        ("repo/.tox/py/sub.py", {}, True),
        ("outside/sub.py", {}, True),
        ("outside/sub.py", {".git/": ""}, True),
    ],
)
def test_project_excludes_environments_and_files_outside_repository(tmp_path, subclass_path, markers, safe):
    files = {
        "repo/.git/": "",
        "repo/p/base.py": BASE,
        subclass_path: PASSTHROUGH_SUBCLASS.format(imports=FROM_P, base="Base"),
    }
    assert (get_fix_tiers(write_files(tmp_path, files | markers) / "repo/p/base.py") == ["safe"]) is safe


def test_submodule_belongs_to_enclosing_repository(tmp_path):
    files = {".git/": "", ".gitmodules": "", "vendor/.git": "gitdir: ../.git/modules/vendor", "vendor/p/base.py": BASE}
    write_files(tmp_path, files | {"train/sub.py": PASSTHROUGH_SUBCLASS.format(imports=FROM_P, base="Base")})
    assert get_fix_tiers(tmp_path / "vendor/p/base.py") == [None]


def test_subclass_is_found_through_symlinked_file(tmp_path):
    write_files(
        tmp_path,
        {
            ".git/": "",
            "p/base.py": BASE,
            "q/sub.py": PASSTHROUGH_SUBCLASS.format(imports="from .base import Base", base="Base"),
        },
    )
    (tmp_path / "q/base.py").symlink_to(tmp_path / "p/base.py")
    assert get_fix_tiers(tmp_path / "p/base.py") == [None]
