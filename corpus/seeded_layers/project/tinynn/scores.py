"""How well the reconstruction error picks out the faults."""

import numpy as np


def reconstruction_error(windows, rebuilt):
    return np.mean((windows - np.asarray(rebuilt)) ** 2, axis=1)


def area_under_curve(errors, is_anomaly):
    return np.mean(errors[is_anomaly][:, None] > errors[~is_anomaly][None, :])


def precision_at_count(errors, is_anomaly):
    flagged = np.argsort(-errors)[: is_anomaly.sum()]
    return is_anomaly[flagged].mean()


def summarise(errors, is_anomaly):
    if not is_anomaly.any():
        return "no anomalies to find"
    return f"AUC {area_under_curve(errors, is_anomaly):.3f}, precision {precision_at_count(errors, is_anomaly):.3f}"


def alarm_threshold(errors, deviations=4):
    median = np.median(errors)
    return median + deviations * np.median(np.abs(errors - median))
