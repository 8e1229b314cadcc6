kind: pulses
length: 24
size: 192
batch: 12
anomalies: 0.1
