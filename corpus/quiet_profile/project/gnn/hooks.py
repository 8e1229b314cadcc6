"""Observers of the training loop."""

import contextlib
import os

import jax

# How much of the host's activity goes into a trace. Traces of long runs get too large to open.
TRACE_DETAIL = {
    "compact": {"host": 0, "python": 1},
    "native": {"host": 2, "python": 0},
    "full": {"host": 2, "python": 1},
}


class Observer:
    def around(self, epoch):
        return contextlib.nullcontext()

    def after(self, epoch, scalars):
        pass

    def close(self):
        pass


class Reporter(Observer):
    def __init__(self, every):
        self.every = every

    def after(self, epoch, scalars):
        if epoch % self.every == 0:
            print(f"epoch {epoch}:", ", ".join(f"{name} {value:.3f}" for name, value in scalars.items()))


class BestEpoch(Observer):
    def __init__(self):
        self.best = (0.0, 0)

    def after(self, epoch, scalars):
        self.best = max(self.best, (scalars["accuracy"], epoch))

    def close(self):
        accuracy, epoch = self.best
        print(f"best accuracy {accuracy:.3f} in epoch {epoch}")


class Profiler(Observer):
    def __init__(self, logdir, settings):
        self.folder = os.path.join(logdir, settings["folder"])
        self.first = settings["first"]
        self.last = settings["last"]
        self.levels = TRACE_DETAIL[settings["detail"]]
        self.active = False

    def start(self):
        options = jax.profiler.ProfileOptions()
        options.host_tracer_level = self.levels["host"]
        options.python_tracer_level = self.levels["python"]
        jax.profiler.start_trace(self.folder, profiler_options=options)
        self.active = True

    def around(self, epoch):
        if epoch == self.first:
            self.start()
        return jax.profiler.StepTraceAnnotation("epoch", step_num=epoch)

    def after(self, epoch, scalars):
        if epoch == self.last:
            self.close()

    def close(self):
        if self.active:
            jax.profiler.stop_trace()
            self.active = False
