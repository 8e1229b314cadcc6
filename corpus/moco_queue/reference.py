import torch
import torch_xla
from torch_xla.debug import metrics

queue = torch.zeros(4).to("xla")
keys = torch.ones(1).to("xla")
for pointer in range(4):
    queue[pointer : pointer + 1] = keys
    torch_xla.sync()
print(metrics.counter_value("UncachedCompile"))
