"""Where the metrics differ from Keras 2. The metrics' own tests are in tests/metrics."""

from tests.harness import Difference

for code, theirs, ours, why in [
    (
        "m = metrics.Mean(); m(1.0); m(3.0)",
        "2.0",
        "3.0",
        "Calling a metric gives that batch's value, as in torchmetrics. `result` gives the running value.",
    ),
    (
        "metrics.Hinge()([[1.0]], [[0.5]])",
        "0.5",
        "TypeError",
        "torchmetrics orders the pair the other way round, so where that matters the call takes keywords. "
        "`update_state` takes positions.",
    ),
    (
        "m = metrics.MeanAbsoluteError(); m.update_state([0.0], [[4.0]]); "
        "m.update_state([0.0] * 3, [[0.0]] * 3); m.result()",
        "2.0",
        "1.0",
        "Labels `(B,)` against predictions `(B, 1)` are B samples. Keras takes them for one, so its result "
        "depends on the batch sizes.",
    ),
    (
        "metrics.Accuracy()([2**24 + 1], [2**24])",
        "1.0",
        "0.0",
        "Integer labels never round through float32.",
    ),
    (
        "m = metrics.Sum(); m(2.0**24); m(1.0); m(-(2.0**24)); m.result()",
        "0.0",
        "1.0",
        "The state is float64, and so are Python floats on their way to it.",
    ),
    (
        "metrics.mean_absolute_error([0.5, 0.5], [1, 3])",
        "2",
        "1.5",
        "Integer predictions become float32. Keras truncates the labels and the mean.",
    ),
    (
        "metrics.log_cosh([0.0], [-np.inf])",
        "nan",
        "inf",
        "The function is even, so a swap of the pair changes nothing.",
    ),
    (
        "metrics.MeanRelativeError([2.0])([[1.0]], [[2.0]])",
        "ValueError",
        "0.5",
        "A column of predictions may have a vector of normalizers.",
    ),
    (
        "metrics.SparseTopKCategoricalAccuracy(dtype='float64')(y_true=[0], y_pred=[[1.0, 0.0]])",
        "InvalidArgumentError",
        "1.0",
        "The top-k metrics take every floating dtype.",
    ),
    (
        "metrics.Sum()([1 + 2j])",
        "1.0",
        "TypeError",
        "Complex values and dtypes are refused. Keras drops the imaginary part.",
    ),
    (
        "metrics.Accuracy(dtype='int32')([0.1], [0.9])",
        "1.0",
        "TypeError",
        "A metric of labels and predictions needs a floating dtype. Keras truncates both.",
    ),
    (
        "m = metrics.Sum(); m([5.0, 5.0]); m.count * 1",
        "AttributeError",
        "2.0",
        "Every metric has the same two states.",
    ),
    (
        "metrics.get('no_such_metric')",
        "no_such_metric",
        "ValueError",
        "An unknown name is refused at once.",
    ),
]:
    Difference(code, theirs, ours, why, peer="Keras")
