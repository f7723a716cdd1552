"""Other ways to run a LightGBM model on a ready matrix. Each returns a function of the rows."""

import numpy as np
from timing import THREADS


def lleaves(booster, scratch):
    import lleaves

    booster.save_model(path := scratch / "lleaves.txt")
    model = lleaves.Model(str(path))
    model.compile(use_fp64=False)
    return lambda x: model.predict(x, n_jobs=THREADS)


def tl2cgen(booster, scratch):
    import tl2cgen
    import treelite

    path = scratch / f"tl2cgen-{id(booster)}.so"
    options = {"parallel_comp": 32, "quantize": 1}
    tl2cgen.export_lib(treelite.frontend.from_lightgbm(booster), "gcc", path, options, nthread=2)
    predictor = tl2cgen.Predictor(path, nthread=THREADS)
    return lambda x: predictor.predict(tl2cgen.DMatrix(x, dtype="float64"))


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
