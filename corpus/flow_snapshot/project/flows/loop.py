"""Training, with early stopping on the validation loss."""

import math

import jax
import jax.numpy as jnp
import optax


class BestSoFar:
    """Remembers the model with the lowest validation loss."""

    def __init__(self, patience):
        self.patience = patience
        self.model = None
        self.loss = math.inf
        self.step = 0
        self.misses = 0

    def offer(self, step, model, loss):
        if loss < self.loss:
            self.model, self.loss, self.step, self.misses = model, loss, step, 0
        else:
            self.misses += 1

    @property
    def exhausted(self):
        return self.misses >= self.patience


def matching_loss(model, batch):
    points, times, velocity = batch
    return jnp.mean((jax.vmap(model)(points, times) - velocity) ** 2)


def fit(model, dataset, settings):
    optimizer = optax.chain(
        optax.clip_by_global_norm(settings.optimizer.clip),
        optax.sgd(settings.optimizer.rate, momentum=settings.optimizer.momentum),
    )

    def update(model, opt_state, batch):
        loss, grads = jax.value_and_grad(matching_loss)(model, batch)
        updates, opt_state = optimizer.update(grads, opt_state)
        return optax.apply_updates(model, updates), opt_state, loss

    update = jax.jit(update, donate_argnums=(0, 1) if settings.loop.donate else ())
    validate = jax.jit(matching_loss)
    opt_state = optimizer.init(model)
    best = BestSoFar(settings.loop.patience)
    for step in range(settings.loop.steps):
        if step % settings.loop.validate_every == 0:
            best.offer(step, model, float(validate(model, dataset.validation_batch)))
            if best.exhausted:
                break
        model, opt_state, loss = update(model, opt_state, dataset.next_batch())
        print(f"step {step + 1:3d}  loss {float(loss):.4f}")
    return best
