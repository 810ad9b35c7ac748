import os
import shutil
import subprocess
import sys

from tests.support import ROOT

CALLEE = "from wtsne_dask.kernels.jit import kernel\n@kernel()\ndef value(): return {}\n"
CALLER = """
from wtsne_dask.kernels.callee import kernel, value
@kernel()
def twice(): return 2 * value()
print(twice(), len(twice.stats.cache_hits))
"""


def test_the_cache_is_kept_until_a_called_kernel_changes(tmp_path):
    kernels = tmp_path / "wtsne_dask/kernels"
    kernels.mkdir(parents=True)
    (kernels.parent / "__init__.py").touch()
    shutil.copy(ROOT / "wtsne_dask/kernels/jit.py", kernels)
    (kernels / "caller.py").write_text(CALLER)

    def output(number):
        (kernels / "callee.py").write_text(CALLEE.format(number))
        command = [sys.executable, "-B", "-m", "wtsne_dask.kernels.caller"]
        return subprocess.check_output(command, cwd=tmp_path, text=True).split()

    assert [output(1), output(1), output(5)] == [["2", "0"], ["2", "1"], ["10", "0"]]


def test_kernels_run_where_no_cache_can_be_written(tmp_path):
    shutil.copy(ROOT / "wtsne_dask/kernels/jit.py", tmp_path)
    blocked = tmp_path / "__pycache__"
    blocked.touch()  # a file in the folder's place stops even root
    (tmp_path / "user.py").write_text("import jit\nprint(jit.kernel()(lambda: 7)())")
    environment = {**os.environ, "HOME": str(blocked), "XDG_CACHE_HOME": str(blocked)}
    environment.pop("NUMBA_CACHE_DIR", None)
    output = subprocess.check_output([sys.executable, tmp_path / "user.py"], env=environment)
    assert output.strip() == b"7"
    assert not list(tmp_path.rglob("*.nbi"))
