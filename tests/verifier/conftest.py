import pytest

from trt_codemod.verifier.process.executor import ONNX_IMPORTS, Batch


@pytest.fixture(scope="session")
def cpu_batch():
    """Shared, because starting a batch imports PyTorch. The GPU is hidden, so the tests pass with or without one."""
    with Batch(2, cpu=True, reuse=True, preload=ONNX_IMPORTS) as batch:
        yield batch


@pytest.fixture
def project(tmp_path, monkeypatch):
    """An empty current directory."""
    monkeypatch.chdir(tmp_path)
    return tmp_path
