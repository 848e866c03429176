"""Writes small projects to disk."""

import textwrap

import trt_codemod

TORCH = "import torch\nfrom torch import nn\n"
BASE = f"""{TORCH}

class Base(nn.Module):
    def __init__(self):
        super().__init__()
        self.layer = nn.Linear(4, 4)

    def embed(self, x):
        return self.layer(x)

    def forward(self, x):
        y = self.embed(x)
        y[:, :2] = 0.0
        return x + y
"""


def write_files(root, files):
    """A name that ends in a slash is a directory."""
    for name, text in files.items():
        path = root / name
        (path if name.endswith("/") else path.parent).mkdir(parents=True, exist_ok=True)
        if not name.endswith("/"):
            path.write_text(textwrap.dedent(text))
    return root


def get_fix_tiers(path, file=None, **options):
    """Return the fix tier of each finding; of those in `file` if `path` is a directory."""
    report = trt_codemod.check(path, **options)
    assert report.errors == []
    return [finding.fix for finding in report.findings if finding.path == str(file or path)]
