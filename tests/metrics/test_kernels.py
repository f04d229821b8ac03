"""The kernels, on every instruction set, against numpy in float64."""

import contextlib

import numpy as np
import pytest
import torch

from torchtf import _native, metrics

pytestmark = pytest.mark.routes

# Around each vector width, the unrolled width and the size of one thread's task.
SIZES = [1, 3, 8, 9, 31, 32, 33, 100, 2**15 + 5, 2**17 + 3]


@pytest.fixture(params=_native.instruction_sets() or [None], autouse=True)
def instruction_set(request):
    with _native.use_instruction_set(request.param) if request.param else contextlib.nullcontext():
        torch.manual_seed(0)
        yield


def assert_state(metric, terms, weights, group=1):
    weights = np.broadcast_to(weights.double().numpy(), terms.shape)
    expected = [(terms * weights).sum() / group, weights.sum() / group]
    np.testing.assert_allclose([metric.total, metric.count], expected, rtol=1e-12)


@pytest.mark.parametrize(
    "dtype",
    [torch.float32, torch.float64, torch.float16, torch.bfloat16, torch.bool, torch.int32, torch.int64]
    + [torch.uint8, torch.int16, torch.uint32],
    ids=str,
)
def test_every_dtype_of_values_and_weights(dtype):
    for size in SIZES:
        values = (torch.rand(size) * 100).floor().to(dtype)
        for weights in (None, torch.rand(size), torch.rand(size).double(), values, torch.tensor(0.3)):
            metric = metrics.Mean()
            metric.update_state(values, weights)
            assert_state(metric, values.double().numpy(), torch.ones(()) if weights is None else weights)


@pytest.mark.parametrize("columns", [1, 3, 8, 17, 1000, 40_000])
def test_rows_that_share_a_weight(columns):
    y_true, y_pred = torch.rand(2, 140_000 // columns + 1, columns)
    y_true, weights = y_true.round(), torch.rand(len(y_true))
    errors = y_pred.double().numpy() - y_true.double().numpy()
    for metric, terms, group in [
        (metrics.MeanAbsoluteError(), abs(errors), columns),
        (metrics.MeanSquaredError(), errors**2, columns),
        (metrics.RootMeanSquaredError(), errors**2, 1),
        (metrics.BinaryAccuracy(), y_true.numpy() == (y_pred.numpy() > 0.5), 1),
    ]:
        metric.update_state(y_true, y_pred, weights)
        assert_state(metric, terms, weights[:, None], group)


@pytest.mark.parametrize(("dtype", "tolerance"), [(torch.float32, 1e-6), (torch.float64, 1e-13)], ids=str)
@pytest.mark.parametrize(
    ("kind", "name", "options"),
    [
        (metrics.Hinge, "hinge", {}),
        (metrics.SquaredHinge, "squared_hinge", {}),
        (metrics.Poisson, "poisson", {}),
        (metrics.KLDivergence, "kl_divergence", {}),
        (metrics.LogCoshError, "log_cosh", {}),
        (metrics.MeanAbsolutePercentageError, "mean_absolute_percentage_error", {}),
        (metrics.MeanSquaredLogarithmicError, "mean_squared_logarithmic_error", {}),
        (metrics.BinaryCrossentropy, "binary_crossentropy", {}),
        (metrics.BinaryCrossentropy, "binary_crossentropy", {"label_smoothing": 0.2}),
        (metrics.BinaryCrossentropy, "binary_crossentropy", {"from_logits": True, "label_smoothing": 0.2}),
    ],
)
def test_fused_terms_agree_with_their_functions(kind, name, options, dtype, tolerance):
    def check(y_true, y_pred, weights):
        metric = kind(dtype=dtype, **options)
        metric.update_state(y_true, y_pred, weights)
        # Where the others clip or overflow depends on the dtype.
        wide = torch.float64 if name in ("hinge", "squared_hinge", "poisson") else dtype
        terms = getattr(metrics, name)(y_true.to(wide), y_pred.to(wide), **options).double()
        expected = (terms if weights is None else terms * weights).sum()
        torch.testing.assert_close(metric.total, expected, rtol=tolerance, atol=0, equal_nan=True)

    for rows in (1, 7, 30_000):
        y_true, y_pred = torch.rand(2, rows, 5, dtype=dtype)
        y_true, y_pred = y_true.round(), y_pred * 3
        check(y_true, y_pred, None)
        y_true[-1, -1] = 0.5  # One label changes the meaning of all.
        check(y_true, y_pred, torch.rand(rows))
    for special in (0, 1e-30, 1e-3, 0.7, 1.5, 1e18, -1, torch.inf, -torch.inf, torch.nan):
        pair = torch.tensor([[[2.0]], [[special]]], dtype=dtype)
        check(*pair, None), check(*pair.flip(0), None)


@pytest.mark.parametrize("size", [1, 2**17 + 3])
@pytest.mark.parametrize("reduction", list(metrics.Reduction))
def test_a_python_number_weighs_as_a_tensor_does(reduction, size):
    values = torch.rand(size)
    for weight in (0, 32, -0.1, torch.inf):
        number, tensor = metrics.Reduce(reduction), metrics.Reduce(reduction)
        number.update(values, weight), tensor.update(values, torch.tensor(weight, dtype=torch.float64))
        torch.testing.assert_close(number.metric_state, tensor.metric_state, rtol=1e-13, atol=0)


def test_a_threshold_is_rounded_as_the_predictions_are():
    assert np.float32(0.1) > np.float64(0.1)
    assert metrics.BinaryAccuracy(threshold=0.1)(y_true=[0.0], y_pred=torch.tensor([0.1])) == 1


def test_strided_and_lazily_negated_input():
    base, weights = torch.rand(2, 6, 10)
    negated = torch.complex(base, base).conj().imag
    for values, weight in [
        (base.T, weights.T),
        (base[:, ::2], weights[:, 1::2]),
        (base[:1].expand(6, 10), weights[:, :1]),
        (base, weights[:1]),
        (torch.rand(30_000, 10), weights[:1]),
        (negated, weights),
    ]:
        metric = metrics.Mean()
        metric.update_state(values, weight)
        assert_state(metric, values.resolve_neg().double().numpy(), weight)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64, torch.bfloat16], ids=str)
@pytest.mark.parametrize("classes", [1, 2, 5, 16, 17, 33, 300])
def test_ranking(dtype, classes):
    rows = 40_000 // classes
    scores, labels = torch.randint(-6, 0, (rows, classes)).to(dtype), torch.randint(classes, (rows,))
    scores[torch.rand(rows, classes) < 0.1 / classes] = torch.nan
    scores[torch.rand(rows, classes) < 0.1 / classes] = -torch.inf
    array, wanted = scores.double().numpy(), labels.numpy()
    best = np.where(np.isnan(array), -np.inf, array).argmax(-1)
    assert metrics.sparse_categorical_accuracy(best, scores).all()
    np.testing.assert_array_equal(metrics.sparse_categorical_accuracy(labels, scores), best == wanted)
    k = classes // 2 + 1
    among = ((array > array[np.arange(rows), wanted, None]).sum(-1) < k) & np.isfinite(array).all(-1)
    np.testing.assert_array_equal(metrics.sparse_top_k_categorical_accuracy(labels, scores, k), among)


@pytest.mark.parametrize("name", ["categorical_crossentropy", "categorical_hinge", "cosine_similarity"])
def test_row_measures_do_not_depend_on_needing_a_gradient(name):
    dtype, tolerance = torch.float32, 1e-6

    def check(y_true, y_pred):
        function = getattr(metrics, name)
        expected = function(y_true, y_pred.clone().requires_grad_()).detach()
        scale = max(y_true.nan_to_num(0, 0, 0).abs().sum(-1).max().item(), 1)
        torch.testing.assert_close(
            function(y_true, y_pred), expected, rtol=tolerance, atol=tolerance * scale, equal_nan=True
        )

    for classes in (1, 3, 8, 10, 17, 1000):
        y_true, y_pred = torch.rand(2, 70_001 // classes, classes, dtype=dtype)
        check(y_true, y_pred), check(y_true.round(), y_pred), check(y_true.T.contiguous().T, -y_pred)
    specials = torch.tensor([0, 1, -1, 1e-30, 1e30, torch.inf, -torch.inf, torch.nan], dtype=dtype)
    for label in (0, 1):
        check(
            *torch.cartesian_prod(specials[label : label + 1], specials[:2], specials, specials).split(2, 1)
        )
