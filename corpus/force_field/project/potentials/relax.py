"""Geometry optimisation with the fast inertial relaxation engine."""

import dataclasses

import numpy as np


@dataclasses.dataclass
class Fire:
    time_step: float = 0.05
    longest_step: float = 0.3
    mixing: float = 0.1
    downhill_steps: int = 0

    def steer(self, velocity, forces):
        if np.vdot(velocity, forces) < 0:
            self.time_step *= 0.5
            self.downhill_steps = 0
            return np.zeros_like(velocity)
        self.downhill_steps += 1
        if self.downhill_steps > 5:
            self.time_step = min(1.1 * self.time_step, self.longest_step)
        direction = forces / np.sqrt(np.vdot(forces, forces))
        return (1 - self.mixing) * velocity + self.mixing * np.sqrt(np.vdot(velocity, velocity)) * direction


def relax(energy_and_forces, positions, threshold=1e-3, limit=200):
    fire, velocity = Fire(), np.zeros_like(positions)
    for _ in range(limit):
        energy, forces = energy_and_forces(positions)
        if np.abs(forces).max() < threshold:
            break
        velocity = fire.steer(velocity, forces) + fire.time_step * forces
        positions = positions + fire.time_step * velocity
    return energy, positions
