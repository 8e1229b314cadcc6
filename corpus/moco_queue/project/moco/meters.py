"""Averages for the progress line."""


class AverageMeter:
    def __init__(self, name):
        self.name = name
        self.last = 0.0
        self.total = 0.0
        self.count = 0

    def update(self, value):
        self.last = value
        self.total += value
        self.count += 1

    def __str__(self):
        return f"{self.name} {self.last:.3f} ({self.total / max(self.count, 1):.3f})"


class ProgressPrinter:
    def __init__(self, steps, meters):
        self.steps = steps
        self.meters = meters

    def show(self, step):
        digits = len(str(self.steps))
        print(f"[{step:{digits}d}/{self.steps}]", *self.meters, sep="  ")
