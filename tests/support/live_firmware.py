"""Keeps an emulated machine's tables changing in real time, and knows the true energy."""

import os
import struct
import threading
import time

from support.amd import device_folder


class Firmware(threading.Thread):
    """watts() gives GPU 0's draw; counts(joules) what its counter says. Other GPUs keep a frozen counter."""

    def __init__(self, root, watts, counts=lambda joules: 1000 + joules):
        super().__init__()
        self.table = os.open(device_folder(root, 0) / "gpu_metrics", os.O_WRONLY)
        self.watts, self.counts, self.joules, self.running = watts, counts, 0.0, True

    def publish(self, watts):
        os.pwrite(self.table, struct.pack("<HQ", watts, int(self.counts(self.joules))), 22)

    def run(self):
        last = time.monotonic()
        while self.running:
            watts = self.watts()
            now = time.monotonic()
            self.joules += watts * (now - last)
            last = now
            self.publish(watts)
            time.sleep(0.002)

    def __enter__(self):
        self.publish(self.watts())
        self.start()
        return self

    def __exit__(self, *error):
        self.running = False
        self.join()
        os.close(self.table)
