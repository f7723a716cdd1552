"""A DataFrame's values as the text that a file would hold."""

import numpy as np
import pandas as pd


def as_text(values: pd.Series) -> np.ndarray:
    try:
        codes, distinct = pd.factorize(values)
    except TypeError:  # lists and dictionaries, as GeoJSON properties may be
        codes, distinct = pd.factorize(values.map(str, na_action="ignore"))
    # One gap turns a column of whole numbers into floats.
    text = [str(v).removesuffix(".0") if isinstance(v, float) else str(v) for v in distinct]
    return np.array([*text, ""], object)[codes]
