import subprocess

from hypothesis import given, settings
from hypothesis import strategies as st

from trt_codemod.files.unified_diff import build_file_patch

LINES = [b"\n", b"same\n", b"crlf\r\n", b"cr\r", b"\xe9\n", b"\f", b"-- a/x\n", *(b"%d\n" % n for n in range(30))]
contents = st.lists(st.sampled_from(LINES), max_size=25).map(b"".join)


@settings(derandomize=True, deadline=None, max_examples=100)
@given(st.lists(st.tuples(contents, contents, contents), min_size=1, max_size=3))
def test_git_applies_any_patch(tmp_path_factory, parts):
    before = b"".join(common + old for common, old, _ in parts) + b"a"
    after = b"".join(common + new for common, _, new in parts) + b"\n"
    path = tmp_path_factory.mktemp("patch") / "m.py"
    path.write_bytes(before)
    subprocess.run(["git", "apply"], input=build_file_patch("m.py", before, after), cwd=path.parent, check=True)
    assert path.read_bytes() == after


def test_patch_contains_only_the_change_and_its_context():
    before = b"".join(b"%d\n" % number for number in range(1, 100))
    assert build_file_patch("m.py", before, before.replace(b"50\n", b"L\n")) == (
        b"--- a/m.py\n+++ b/m.py\n@@ -47,7 +47,7 @@\n 47\n 48\n 49\n-50\n+L\n 51\n 52\n 53\n"
    )
