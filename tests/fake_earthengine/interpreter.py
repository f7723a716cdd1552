"""Evaluates the client's serialised expressions. Functions take the service's argument names."""

import operator
import re
from dataclasses import replace
from functools import partial

import numpy as np
import shapely
from affine import Affine

from fake_earthengine import images as pixelwise
from fake_earthengine.images import NO_PROJECTION, Image, Projection, Refusal


def evaluate(expression, assets):
    functions = FUNCTIONS | {
        "Image.load": partial(_load, assets, "Image", Image),
        "ImageCollection.load": partial(_load, assets, "ImageCollection", list),
    }

    def value(node, scope):
        ((kind, content),) = node.items()
        match kind:
            case "constantValue":
                return content
            case "valueReference":
                return value(expression["values"][content], scope)
            case "argumentReference":
                return scope[content]
            case "arrayValue":
                return [value(item, scope) for item in content["values"]]
            case "dictionaryValue":
                return {key: value(item, scope) for key, item in content["values"].items()}
            case "functionDefinitionValue":
                body, names = expression["values"][content["body"]], content["argumentNames"]
                return lambda *given: value(body, scope | dict(zip(names, given, strict=True)))
        arguments = {name: value(item, scope) for name, item in content["arguments"].items()}
        return functions[content["functionName"]](**arguments)

    return value(expression["values"][expression["result"]], {})


def _load(assets, kind, expected, id):
    if id not in assets:
        raise Refusal(
            f"{kind}.load: {kind} asset '{id}' not found (does not exist or caller does not "
            "have access)."
        )
    if not isinstance(assets[id], expected):
        raise Refusal(f"{kind}.load: Asset '{id}' is not an {kind}.")
    return assets[id]


def _select(input, bandSelectors):
    chosen = []
    for pattern in bandSelectors:
        if not (found := [band for band in input.bands if re.fullmatch(pattern, band.name)]):
            raise Refusal(f"Image.select: Band pattern '{pattern}' did not match any bands.")
        chosen += found
    return input.with_bands(chosen)


def _rename(input, names):
    if len(names) != len(input.bands) or not all(re.fullmatch(r"[A-Za-z]\w*", n) for n in names):
        raise Refusal(f"Image.rename: {names} do not fit the bands {input.names}.")
    return input.with_bands(replace(b, name=n) for b, n in zip(input.bands, names, strict=True))


def _add_bands(dstImg, srcImg, overwrite=False):
    bands = {band.name: band for band in dstImg.bands}
    for band in srcImg.bands:
        name = band.name + "_1" * (band.name in bands and not overwrite)
        bands[name] = replace(band, name=name)
    return dstImg.with_bands(bands.values())


def _each_band(image, function, dtype=None):
    """`function` turns values and a mask into new ones."""

    def changed(band):
        def pixels(grid):
            with np.errstate(all="ignore"):
                return function(*band.pixels(grid))

        return replace(band, dtype=dtype or band.dtype, pixels=pixels)

    return image.with_bands(map(changed, image.bands))


def _each_pair(first, second, function, dtype=None):
    if len(second.bands) not in (1, len(first.bands)):
        raise Refusal("Images must contain the same number of bands or only 1 band.")

    def paired(index, band):
        other = second.bands[index % len(second.bands)]

        def pixels(grid):
            with np.errstate(all="ignore"):
                return function(*band.pixels(grid), *other.pixels(grid))

        return replace(band, dtype=dtype or band.dtype, pixels=pixels)

    return first.with_bands(paired(*item) for item in enumerate(first.bands))


def _unary(function, dtype):
    return lambda value: _each_band(value, lambda values, mask: (function(values), mask), dtype)


def _binary(function, dtype):
    def combine(left, left_mask, right, right_mask):
        return function(left, right).astype("f4"), np.minimum(left_mask, right_mask)

    return lambda image1, image2: _each_pair(image1, image2, combine, dtype)


def _update_mask(image, mask):
    def combine(values, old, new, known):
        return values, np.where((old > 0) & (known > 0), np.clip(new, 0, 1), np.float32(0))

    return _each_pair(image, mask, combine)


def _unmask(input, value, sameFootprint=True):
    def combine(values, mask, fill, fill_mask):
        return np.where(mask > 0, values, fill), np.where(mask > 0, mask, fill_mask)

    filled = _each_pair(input, value, combine, "float64")
    return filled if sameFootprint else replace(filled, footprint=value.footprint)


def _reduce(image, reducer):
    assert reducer == "min"

    def pixels(grid):
        values, masks = zip(*(band.pixels(grid) for band in image.bands), strict=True)
        return np.min(values, axis=0), np.max(masks, axis=0)

    return image.with_bands([replace(image.bands[0], name="min", pixels=pixels)])


def _projection(image):
    if len({band.projection for band in image.bands}) != 1:
        raise Refusal("Image.projection: The bands of the image have different projections.")
    return image.bands[0].projection


def _resample(image, mode):
    assert mode == "bilinear"
    if any(band.projection == NO_PROJECTION for band in image.bands):
        raise Refusal("Image.resample: A composite has no meaningful projection.")
    return image.with_bands(map(pixelwise.interpolated, image.bands))


def _set_projection(image, crs, crsTransform):
    projection = Projection(crs.crs, Affine(*crsTransform))
    return image.with_bands(replace(band, projection=projection) for band in image.bands)


def _reduce_resolution(image, reducer, maxPixels=64):
    assert reducer == "mean"
    if maxPixels > 65536:
        raise Refusal("Image.reduceResolution: Bad maxPixels arg.")
    return image.with_bands(pixelwise.averaged(band, maxPixels) for band in image.bands)


def _polygons(coordinates, geodesic=True, evenOdd=True):
    assert not geodesic, "an outline's edges are straight in degrees"
    shape = shapely.MultiPolygon([(rings[0], rings[1:]) for rings in coordinates])
    if not (shape.is_valid and shapely.box(-180, -90, 180, 90).covers(shape)):
        raise Refusal("GeometryConstructors.MultiPolygon: Invalid geometry.")
    return shape


def _comparing(test):
    """A missing property passes no filter."""

    def make(leftField, rightValue):
        def passes(element):
            found = element.properties.get(leftField)
            return found is not None and test(found, rightValue)

        return passes

    return make


def _intersects(leftField, rightValue):
    assert leftField == ".all"
    return lambda image: image.footprint.intersects(rightValue["geometry"])


def _list_contains(leftValue, rightField):
    assert rightField == "item"
    return lambda item: item in leftValue


FUNCTIONS = {
    "Collection.filter": lambda collection, filter: [one for one in collection if filter(one)],
    "Collection.map": lambda collection, baseAlgorithm: list(map(baseAlgorithm, collection)),
    "DateRange": lambda start, end: range(start, end),
    "Element.get": lambda object, property: object.properties.get(property),
    "Feature": lambda geometry=None, metadata=None: {"geometry": geometry, "properties": metadata},
    "Filter.dateRangeContains": lambda leftValue, rightField: _comparing(
        lambda time, period: time in period
    )(rightField, leftValue),
    "Filter.equals": _comparing(operator.eq),
    "Filter.greaterThan": _comparing(operator.gt),
    "Filter.intersects": _intersects,
    "Filter.listContains": _list_contains,
    "Filter.not": lambda filter: lambda element: not filter(element),
    "GeometryConstructors.MultiPolygon": _polygons,
    "Image.addBands": _add_bands,
    "Image.bandNames": lambda image: image.names,
    "Image.constant": pixelwise.constant,
    "Image.eq": _binary(np.equal, "uint8"),
    "Image.exp": _unary(np.exp, "float64"),
    "Image.gt": _binary(np.greater, "uint8"),
    "Image.log10": _unary(np.log10, "float64"),
    "Image.mask": lambda image: _each_band(image, lambda _, m: (m, np.ones_like(m)), "float32"),
    "Image.multiply": _binary(np.multiply, "float64"),
    "Image.neq": _binary(np.not_equal, "uint8"),
    "Image.projection": _projection,
    "Image.reduce": _reduce,
    "Image.reduceResolution": _reduce_resolution,
    "Image.rename": _rename,
    "Image.reproject": lambda image, crs: image.with_bands(
        pixelwise.reprojected(band, crs) for band in image.bands
    ),
    "Image.resample": _resample,
    "Image.select": _select,
    "Image.setDefaultProjection": _set_projection,
    "Image.toFloat": _unary(np.float32, "float32"),
    "Image.toUint16": _unary(lambda values: np.trunc(np.clip(values, 0, 65535)), "uint16"),
    "Image.unmask": _unmask,
    "Image.updateMask": _update_mask,
    "ImageCollection.fromImages": lambda images: images,
    "ImageCollection.mosaic": lambda collection: pixelwise.mosaic(collection),
    "List.filter": lambda list, filter: [item for item in list if filter(item)],
    "Projection": lambda crs: Projection(crs, Affine.identity()),
    "Reducer.mean": lambda: "mean",
    "Reducer.min": lambda: "min",
}
