"""Fourier transforms, framing and windows."""

import functools

import torch

from tests.harness import ALL, COMPLEX, FLOATING, Difference, DType, call, floats, gradient_of, record

# Each output sums up to 64 rounded products of size up to 1.
fourier = functools.partial(record, ulps=32, large=512)


def complex_sample(n):
    return call(floats(n, n, dtype="complex64"))


def signals(d, dtypes, low=0):
    x = d.tensor(
        d.shape(0 if d.rarely() else 1, 3, low, 8),
        d.choice(FLOATING[2:]) if d.rarely() else d.dtype(dtypes),
        -1,
        1,
    )
    return (
        x
        if x.dtype == "float16" or not x.array.size
        else d.choice([x, x, x.array if x.dtype in dtypes else x])
    )


@fourier("signal.fft", sample=complex_sample, torch=torch.fft.fft)
@fourier("signal.ifft", sample=complex_sample, torch=torch.fft.ifft)
@fourier("signal.fft2d", sample=complex_sample, torch=torch.fft.fft2)
@fourier("signal.ifft2d", sample=complex_sample, torch=torch.fft.ifft2)
def fft(d):
    if d.rarely():
        return call(d.choice([[[1.0, 2.0]], [[1j, 2]], [[1, 2]], d.tensor([2, 2], "float32")]))
    return call(signals(d, COMPLEX))


def real_transform(d, dtypes):
    if d.bool():
        x = signals(d, dtypes)
        return call(x, [2] if x.shape[-1:] == (1,) and dtypes != COMPLEX and 0 not in x.shape else None)
    length = d.choice([[-1], [2, 2]]) if d.rarely() else d.spell_ints([d.int(2, 9)], ["int32"])
    return call(signals(d, dtypes, low=1), length)


@fourier("signal.rfft", sample=lambda n: call(floats(n, n)), torch=torch.fft.rfft)
def rfft(d):
    return real_transform(d, FLOATING[:2])


@fourier("signal.irfft", sample=complex_sample, torch=torch.fft.irfft)
def irfft(d):
    return real_transform(d, COMPLEX)


@fourier("signal.irfft:one", gradient=False)
def irfft_of_length_one(d):
    return call(signals(d, COMPLEX, low=1), [1])


@fourier("signal.rfft:one", gradient=False)
def rfft_of_length_one(d):
    return call(signals(d, FLOATING[:2], low=1), [1])


# TensorFlow rounds the angle, of up to 2 pi, three times in the window's own dtype.
@record("signal.hamming_window", sample=lambda n: call(n * n), torch=torch.hamming_window, ulps=8, large=512)
@record("signal.hann_window", sample=lambda n: call(n * n), torch=torch.hann_window, ulps=8, large=512)
def window(d):
    length = d.choice([-1, 2.0, [2]]) if d.rarely() else d.spell_int(d.int(0, 12), ["int32"])
    return call(length, d.bool(), DType("int32" if d.rarely() else d.dtype(FLOATING)))


@record(
    "signal.frame",
    sample=lambda n: call(floats(2, n * n), 8, 4),
    torch=lambda x, length, step: x.unfold(-1, length, step).contiguous(),
    fresh=True,
    large=512,
)
def frame(d):
    x = d.tensor(d.shape(0 if d.rarely() else 1, 3, high=7), d.dtype(ALL))
    length, step = (d.spell_int(d.int(1, 5), ["int32"]) for _ in range(2))
    if d.rarely() and x.shape:
        return call(x, *d.choice([(-1, 1), (2, 0), (0, 2), ([2], 1)]))
    value = d.choice([0, d.tensor([], x.dtype)])
    return call(x, length, step, d.bool(), value, d.axis(len(x.shape)))


def run_stft(tf, x, *args, window, **kwargs):
    windows = {
        "hamming": tf.signal.hamming_window,
        "ramp": lambda length, dtype: tf.cast(tf.range(length), dtype) / 8,
        None: None,
    }
    return tf.signal.stft(x, *args, window_fn=windows[window], **kwargs)


def stft_call(d, **kwargs):
    x = d.tensor(
        [*d.shape(0, 2, 1, 2), d.int(8, 20)], "int32" if d.rarely() else d.dtype(FLOATING[:2]), -1, 1
    )
    length = 0 if d.rarely() else d.spell_int(d.int(2, 8), ["int32"])
    return call(x, length, d.int(1, 5), d.choice([None, None, 0, 2, 3, 5, 8, 12]), pad_end=d.bool(), **kwargs)


def plain_stft(x, length, step):
    return torch.stft(x, length, step, window=torch.hann_window(length), center=False, return_complex=True).mT


@fourier("signal.stft", sample=lambda n: call(floats(2, n * n), 16, 8), torch=plain_stft, large=256)
def stft(d):
    return stft_call(d)


@fourier("signal.stft:windows", run=run_stft)
def stft_with_window(d):
    return stft_call(d, window=d.choice(["hamming", "ramp", None]))


Difference(
    "tf.shape(tf.signal.rfft(tf.zeros([0, 2]), 8))",
    "TypeError",
    "[0, 5]",
    "`fft_length` may be a scalar, and an empty signal is padded like any other.",
)
Difference(
    "tf.signal.frame([1, 2, 3], 1, -1)",
    "[]",
    "InvalidArgumentError",
    "A negative `frame_step` is refused.",
)
Difference(
    gradient_of("tf.signal.rfft(x, [1])", "[1.0, 1.0]"),
    "[1.5, 1.5]",
    "[1.0, 0.0]",
    "TensorFlow's gradients for real transforms of length 1 are wrong.",
)
