"""What the report says about kernel classes and ranges."""

import io

from tests.sketch import Sketch

US = 1000


def shown(sketch, full=False, **options):
    sketch.analyze(**options).show(text := io.StringIO(), full=full)
    return " ".join(text.getvalue().split())


def training():
    """Steps of 1 ms inside an epoch. `forward` has three layers, of which the second is the longest."""
    sketch = Sketch()
    sketch.range("epoch 1", 0, 4000 * US)
    for step in range(4):
        at = 1000 * US * step
        sketch.range(f"step {step}", at, at + 990 * US)
        sketch.range("forward", at + 1, at + 100)
        for layer, (start, length) in enumerate([(1, 50), (51, 500), (551, 50)]):
            sketch.range(f"layer {layer}", at + 10 * layer + 5, at + 10 * layer + 12)
            sketch.kernel(at + 10 * layer + 6, at + start * US, at + (start + length) * US, "volta_h884gemm_64x128_nn")
        sketch.range("optimizer", at + 200, at + 300)
        sketch.kernel(at + 250, at + 601 * US, at + 801 * US, "void multi_tensor_apply_kernel<AdamFunctor<float>>(int)")
    return sketch


def test_the_first_screen_splits_kernel_time_by_class_and_by_the_ranges_that_divide_it():
    text = shown(training(), request=r"step \d+")
    assert "800 µs per step. Of that: matmul 75.0%, optimizer 25.0%. Matrix work is in FP16." in text
    assert "Most kernel time is in forward. 600 µs per step (75.0%). Then optimizer 200 µs (25.0%)." in text


def test_the_tables_hold_only_what_the_chosen_range_launches():
    text = shown(training(), full=True, request="forward", scope="range")
    assert "multi_tensor_apply_kernel" not in text
    assert "Most kernel time is in layer #. 600 µs per step (100%), of which layer 1 500 µs." in text
    assert "· · · layer # 3.00 21 ns 600 µs 600 µs" in text


def test_a_capture_with_no_gpu_work_splits_its_host_time():
    sketch = Sketch()
    for at in range(0, 5000, 1000):
        sketch.range(f"step {at}", at, at + 900)
        sketch.range("read", at + 10, at + 210)
        sketch.range("infer", at + 300, at + 800)
    assert "Most host time is in infer. 500 ns per step. Then read 200 ns." in shown(sketch, request=r"step \d+")
