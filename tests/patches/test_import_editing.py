"""New imports are inserted in isort's order, and a name that a fix leaves unused does not become a finding."""

import pytest
from patch_support import (
    CLASS,
    apply_and_check,
    build_model_source,
    collect_ruff_errors,
    read_file,
    run_ruff,
    write_files,
)

PAD = "if x.size(1) > 2:\n    x = F.pad(x, (0, 1))\nreturn x"
WITH_F = "import torch\nimport torch.nn.functional as F\nfrom torch import nn\n"


def rewrite_header(header):
    write_files({"model.py": f"{header}\n\n{CLASS}"})
    apply_and_check()
    return read_file("model.py").partition("\n\ndef _")[0]


@pytest.mark.parametrize(
    "header",
    [
        "from torch import nn\n",
        '"""Doc."""\n\nfrom __future__ import annotations\n\nfrom torch import nn\n',
        "# Licence.\n\nimport os\nfrom uuid import UUID\n\nimport numpy\nfrom torch import nn\n\n"
        "print(os, UUID, numpy)\n",
        "from typing import TYPE_CHECKING, Any, cast\n\nfrom torch import nn\n\nprint(TYPE_CHECKING, Any, cast)\n",
        "from typing import (\n    Any,\n    Tuple,\n)\n\nfrom torch import nn\n\nprint(Any, Tuple)\n",
        "from typing import (\n    Any,  # why\n    Tuple,\n)\n\nfrom torch import nn\n\nprint(Any, Tuple)\n",
        "from typing import AbstractSet, AsyncContextManager, AsyncGenerator, AsyncIterable\n\nfrom torch import nn\n\n"
        "print(AbstractSet, AsyncContextManager, AsyncGenerator, AsyncIterable)\n",
        "import os\n\nprint(os)\n\nfrom torch import nn  # noqa: E402\n",
        "try:\n    from torch import nn\nexcept ImportError:\n    nn = None\n",
    ],
)
def test_sorted_imports_stay_sorted(header):
    write_files({"model.py": f"{header}\n\n{CLASS}"})
    assert collect_ruff_errors() == ""
    assert "Optional" in rewrite_header(header)
    assert collect_ruff_errors() == ""


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (
            "import sys\nimport os\n\nfrom torch import nn\nimport numpy\n",
            "import sys\nimport os\nfrom typing import Optional\n\nimport torch\nfrom torch import nn\nimport numpy\n",
        ),
        (
            "import torch\nfrom torch import nn\n\nfrom typing import Tuple, Any\n",
            "import torch\nfrom torch import nn\n\nfrom typing import Optional, Tuple, Any\n",
        ),
    ],
)
def test_the_order_of_unsorted_imports_is_preserved(before, after):
    assert rewrite_header(before) == after


def test_torch_is_not_imported_before_the_code_that_prepares_for_it():
    header = rewrite_header('import os\n\nos.environ["OMP_NUM_THREADS"] = "1"\n\nfrom torch import nn\n')
    assert header.index("typing") < header.index("OMP_NUM_THREADS") < header.index("import torch")


@pytest.mark.parametrize(
    ("header", "expected"),
    [
        (WITH_F, "import torch\nfrom torch import nn\n"),
        ("from torch import nn\nfrom torch.nn import functional as F\n", "import torch\nfrom torch import nn\n"),
    ],
)
def test_import_that_only_the_replaced_code_used_is_removed(header, expected):
    write_files({"model.py": build_model_source(PAD, header)})
    assert apply_and_check().fixed
    assert read_file("model.py").startswith(f"{expected}\n\n") and collect_ruff_errors() == ""


@pytest.mark.parametrize(
    "files",
    [
        {"other.py": "from model import *  # noqa: F403\n\nF.relu  # noqa: F405\n"},
        {"other.py": "from model import F\n\nF.relu\n"},
        {"other.py": "import model as m\n\n\ndef get():\n    return m.F.relu\n"},
        {"model.py": build_model_source(PAD, WITH_F) + '\n\nactivation = eval("F.relu")\n'},
        {
            "model.py": build_model_source(
                PAD, "import torch\nfrom torch import nn\n\nif torch:\n    import torch.nn.functional as F\n"
            )
        },
    ],
)
def test_import_with_a_possible_indirect_use_gets_noqa(files):
    write_files({"model.py": build_model_source(PAD, WITH_F), **files})
    apply_and_check()
    assert "import torch.nn.functional as F  # noqa: F401\n" in read_file("model.py") and collect_ruff_errors() == ""


def test_used_or_previously_unused_import_is_preserved():
    header = f"import os\n\n{WITH_F}"
    write_files({"model.py": build_model_source(PAD, header) + "\n\nrelu: F.Tensor = None\n"})
    apply_and_check()
    assert read_file("model.py").startswith(header)
    assert run_ruff("check", "--select", "F", "--output-format", "concise").count("F401") == 1
