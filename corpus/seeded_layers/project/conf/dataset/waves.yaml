kind: waves
length: 32
size: 256
batch: 16
anomalies: 0.05
