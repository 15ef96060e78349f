import time

import native_kernels as kernels


def test_the_work_clock_counts_work_but_not_loading():
    work, cpu = kernels.work_clock(), time.thread_time()
    with kernels.loading():
        with kernels.loading():
            sum(range(1_000_000))
        sum(range(1_000_000))
    assert kernels.work_clock() - work < (time.thread_time() - cpu) / 2
    work, cpu = kernels.work_clock(), time.thread_time()
    sum(range(1_000_000))
    assert kernels.work_clock() - work > (time.thread_time() - cpu) / 2
