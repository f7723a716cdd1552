"""Other ways to run a LightGBM model on a ready matrix. Each returns a function of the rows."""

import os
import subprocess
import sys
from unittest import mock

import numpy as np
from timing import THREADS

_COMPILE = "import sys, lleaves; lleaves.Model(sys.argv[1]).compile(sys.argv[2], use_fp64=False)"


def lleaves(booster, scratch):
    """It compiles only with llvmlite before 0.45: LLEAVES_PYTHON names a Python that has both."""
    import lleaves

    booster.save_model(path := scratch / "lleaves.txt")
    (compiled := scratch / "lleaves.o").unlink(missing_ok=True)
    python = os.environ.get("LLEAVES_PYTHON", sys.executable)
    if subprocess.run([python, "-c", _COMPILE, path, compiled], capture_output=True).returncode:
        raise RuntimeError("set LLEAVES_PYTHON")
    model = lleaves.Model(str(path))
    with mock.patch("llvmlite.binding.initialize"):  # now done on import, and an error to call
        model.compile(cache=compiled, use_fp64=False)
    return lambda x: model.predict(x, n_jobs=THREADS)


def tl2cgen(booster, scratch):
    import tl2cgen
    import treelite

    path = scratch / f"tl2cgen-{id(booster)}.so"
    options = {"parallel_comp": 32, "quantize": 1}
    tl2cgen.export_lib(treelite.frontend.from_lightgbm(booster), "gcc", path, options, nthread=2)
    predictor = tl2cgen.Predictor(path, nthread=THREADS)
    return lambda x: predictor.predict(tl2cgen.DMatrix(x.astype(float)))


def onnx_runtime(booster, _):
    import onnxmltools
    import onnxruntime
    from onnxmltools.convert.common.data_types import FloatTensorType

    inputs = [("x", FloatTensorType([None, booster.num_feature()]))]
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = THREADS, 3
    content = onnxmltools.convert_lightgbm(booster, initial_types=inputs).SerializeToString()
    session = onnxruntime.InferenceSession(content, options)
    # It is quickest in batches that stay in cache.
    return lambda x: np.concatenate(
        [session.run(None, {"x": x[top : top + 4096]})[0] for top in range(0, len(x), 4096)]
    )
